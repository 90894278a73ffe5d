"""The solver applied to a plain matrix, whose rows count by their size."""

from collections.abc import Callable

import numpy as np

from .._utils.arrays import Array, full, move, namespace, spans, take, to_numpy
from .._utils.threads import parallel_map
from .frames import block_rows, normalise
from .learning import Learned, learn
from .sampling import Sample, weigh
from .starts import best_fitting_atoms, initial_atoms
from .updates import ATOM_FLOOR, Objective


def _shuffled_sample(matrix: Array, beta: float, rng: np.random.Generator) -> Sample:
    order = rng.permutation(matrix.shape[0])
    frames = full(tuple(matrix.shape), 0.0, matrix)

    def fill(rows: slice) -> np.ndarray:
        frames[rows, :], lengths = normalise(take(matrix, order[rows]))
        return to_numpy(lengths)[:, 0].astype(float)

    lengths = np.concatenate(parallel_map(fill, spans(len(order), block_rows(matrix))))
    if not lengths.any():
        return Sample(frames, np.ones(len(lengths)))
    return Sample(frames, weigh(lengths / lengths.max(), beta))


def unit_atoms(atoms: Array, like: Array) -> Array:
    """Return given atoms as the solver needs them: of unit norm, and above zero."""
    atoms = move(atoms, like, like.dtype)
    xp = namespace(atoms)
    return atoms / xp.sqrt(xp.sum(atoms * atoms, axis=1, keepdims=True)) + ATOM_FLOOR


def factorise(
    matrix: Array,
    n_atoms: int,
    fixed: Array | None,
    objective: Objective,
    *,
    max_iter: int,
    tol: float,
    seed: int,
    on_pass: Callable[[], object],
) -> Learned:
    """Learn `n_atoms` atoms, of which the first are `fixed`."""
    rng = np.random.default_rng(seed)
    sample = _shuffled_sample(matrix, objective.divergence.beta, rng)
    n_fixed = 0 if fixed is None else fixed.shape[0]
    start = best_fitting_atoms if fixed is None else initial_atoms
    atoms = start(sample, n_atoms, objective, rng)
    if fixed is not None:
        atoms[:n_fixed, :] = unit_atoms(fixed, matrix)
    if n_fixed == n_atoms:
        return Learned(atoms, np.zeros(n_atoms), [])
    return learn(
        sample, atoms, objective, max_iter=max_iter, tol=tol, n_fixed=n_fixed, on_pass=on_pass
    )
