"""Where atoms start, which decides the minimum that they end in."""

import numpy as np

from .._runtime.arrays import Array, cast, take, to_numpy
from .frames import norms
from .sampling import Sample
from .updates import Objective

_PART_FRAMES = 8192
# Parts come from the features' products, whose number is the square of this.
_MOST_PART_FEATURES = 2049


def random_atoms(sample: Sample, n_atoms: int, rng: np.random.Generator) -> Array:
    """Return uniform noise of unit norm."""
    noise = cast(rng.uniform(0.1, 1, (n_atoms, sample.frames.shape[1])), sample.frames)
    return noise / norms(noise)


def _parts(sample: Sample, n_atoms: int, rng: np.random.Generator) -> np.ndarray:
    """Return up to `n_atoms` non-negative directions, each explaining most of what is left."""
    rows = rng.choice(len(sample.weights), _PART_FRAMES, p=sample.weights / sample.weights.sum())
    frames = to_numpy(take(sample.frames, rows))
    residual = frames.T @ frames
    enough = 1e-5 * residual.diagonal().max()
    parts: list[np.ndarray] = []
    while len(parts) < n_atoms and residual.diagonal().max() > enough:
        part = np.maximum(residual[residual.diagonal().argmax()], 0)
        for _ in range(3):
            part = np.maximum(residual @ part, 0)
            part /= np.linalg.norm(part)
        explained = residual @ part
        residual -= np.outer(explained, explained / (part @ explained))
        parts.append(part)
    return np.array(parts)


def initial_atoms(
    sample: Sample, n_atoms: int, objective: Objective, rng: np.random.Generator
) -> Array:
    """Return unit-norm atoms: frames drawn by weight, or noise for the plain updates.

    Without sparsity, the best Euclidean atoms are small parts of frames, so they start as such.
    """
    (frames, weights), noise = sample, random_atoms(sample, n_atoms, rng)
    if not objective.accelerated:
        return noise
    ranking = np.argsort(rng.exponential(size=len(weights)) / (weights + 1e-30))
    atoms = take(frames, np.resize(ranking, n_atoms))
    if (
        objective.divergence.beta == 2
        and not objective.sparsity
        and frames.shape[1] <= _MOST_PART_FEATURES
    ):
        parts = _parts(sample, n_atoms, rng)
        atoms[: len(parts), :] = cast(parts, atoms)
    mean = cast(weights / weights.sum(), frames)[None, :] @ frames
    # The noise lifts the zeros, and tells apart atoms that start from one frame.
    atoms += 0.06 * frames.shape[1] ** 0.5 * noise * mean
    return atoms / norms(atoms)
