"""Learning atoms, a cache-sized block of frames at a time."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Array, cast, namespace, row_sums, spans, to_numpy
from .._utils.threads import parallel_map
from .frames import block_rows, norms
from .sampling import Sample
from .updates import (
    Dictionary,
    Objective,
    atom_statistics,
    extrapolate,
    frame_losses,
    update_activations,
    update_atoms,
)

# Atoms are updated after about this many frames at first: fewer make the updates noisy.
_BATCH_FRAMES = 2048
# The threads meet after every batch, so after the first passes more cost more than they gain.
_MOST_BATCHES, _MOST_EUCLIDEAN_BATCHES, _FIRST_PASSES = 10, 4, 3
# Batches double once a pass gains less than this, so that the noise dies away.
_STALL = 2e-3
# With Gram matrices a Euclidean step costs a fraction of one product with the frames.
_EUCLIDEAN_STEPS = 12


class Learned(NamedTuple):
    """Atoms of unit norm, the weight of the frames that each explains, and the loss by pass."""

    atoms: Array
    usage: np.ndarray
    losses: list[float]


@dataclass
class _Block:
    frames: Array
    weights: Array
    activations: Array
    previous: Array
    monitored: bool
    # What earlier batches taught is rehearsed with its activations held.
    held: bool = False
    fitted_to: Dictionary | None = None


def _cut(sample: Sample, dictionary: Dictionary, objective: Objective) -> list[_Block]:
    size = block_rows(sample.frames)
    # Larger blocks cost fewer calls, and pay where there are still enough to share out evenly.
    if objective.divergence.beta == 2 or sample.frames.shape[0] > 32 * size:
        size *= 2
    weights = cast(sample.weights / sample.weights.mean(), sample.frames)[:, None]
    cuts = spans(sample.frames.shape[0], size)
    # A logarithm costs a quarter of a pass, so the loss of much data comes from a fixed part.
    stride = max(1, len(cuts) * size // 4096) if objective.accelerated else 1
    stride *= 1 + stride // 8

    def block(index: int) -> _Block:
        frames = sample.frames[cuts[index], :]
        start = dictionary.flat_start(frames)
        return _Block(frames, weights[cuts[index], :], start, start, index % stride == 0)

    return parallel_map(block, range(len(cuts)))


def _visit(
    block: _Block, dictionary: Dictionary, n_fixed: int, objective: Objective, n_pass: int
) -> tuple[Array, Array]:
    """Update a block's activations and, while it is in cache, return its share of the sums."""
    divergence = objective.divergence
    if not block.held:
        start = extrapolate(block.activations, block.previous, objective.momentum(n_pass))
        n_steps = math.ceil(_steps(objective) / (2 if objective.takes_squared_steps else 1))
        updated = update_activations(block.frames, start, dictionary, objective, n_steps)
        block.previous, block.activations = block.activations if n_pass else updated, updated
    block.fitted_to = dictionary
    weighted = block.activations[:, n_fixed:] * block.weights
    return atom_statistics(block.frames, block.activations, weighted, dictionary.atoms, divergence)


def _loss(block: _Block, objective: Objective) -> Array:
    assert block.fitted_to is not None
    losses = frame_losses(block.frames, block.activations, block.fitted_to, objective)
    return namespace(losses).sum(losses * block.weights)


def _steps(objective: Objective) -> int:
    return _EUCLIDEAN_STEPS if objective.accelerated and objective.divergence.beta == 2 else 1


def _total(parts: Sequence[Array]) -> Array:
    return sum(parts[1:], parts[0])


def _totals(pairs: Iterable[Sequence[Array]]) -> list[Array]:
    return [_total(parts) for parts in zip(*pairs)]


def _batches(blocks: list[_Block], n_batches: int) -> list[list[_Block]]:
    """Group the blocks; an even number in each group keeps two threads equally busy."""
    size = 2 * max(1, len(blocks) // (2 * n_batches))
    batches = [blocks[cut] for cut in spans(len(blocks), size)]
    if len(batches) > 1 and len(batches[-1]) < size:
        batches[-2:] = [batches[-2] + batches[-1]]
    return batches


def _rehearsal(earlier: Learned, sample: Sample, n_batches: int) -> _Block:
    """Stand for earlier data by the atoms themselves, each as heavy as what it explained."""
    identity = cast(np.eye(len(earlier.usage)), sample.frames)
    weights = cast(earlier.usage / sample.weights.mean() / n_batches, sample.frames)[:, None]
    return _Block(cast(earlier.atoms, identity), weights, identity, identity, False, held=True)


def learn(
    sample: Sample,
    atoms: Array,
    objective: Objective,
    *,
    max_iter: int,
    tol: float,
    n_fixed: int = 0,
    earlier: Learned | None = None,  # the result on other data, which keeps its say
    on_pass: Callable[[], object] = lambda: None,
) -> Learned:
    """Improve all atoms but the first `n_fixed`, until a pass gains less than `tol`."""
    xp, (n_frames, n_features) = namespace(atoms), sample.frames.shape
    penalty = objective.sparsity * objective.divergence.unit_penalty(n_features)
    blocks = _cut(sample, Dictionary(atoms, penalty), objective)
    monitored = [block for block in blocks if block.monitored]
    monitored_weight = sum(float(xp.sum(block.weights)) for block in monitored)
    euclidean = objective.divergence.beta == 2
    n_batches = max(1, n_frames // max(_BATCH_FRAMES, 8 * atoms.shape[0]))
    n_batches = n_batches if objective.accelerated else 1
    losses: list[float] = []
    sums: dict[int, list[Array]] = {}
    previous = atoms
    for n_pass in range(max_iter):
        if euclidean or n_pass >= _FIRST_PASSES:
            n_batches = min(n_batches, _MOST_EUCLIDEAN_BATCHES if euclidean else _MOST_BATCHES)
        batches = _batches(blocks, n_batches)
        extra = [] if earlier is None else [_rehearsal(earlier, sample, len(batches))]
        if len(batches) == 1 and not euclidean and not objective.sparsity:
            # On mini-batches this would amplify their noise.
            atoms, previous = extrapolate(atoms, previous, objective.momentum(n_pass) / 2), atoms
        else:
            previous = atoms
        for index, batch in enumerate(batches):
            visit = partial(
                _visit,
                dictionary=Dictionary(atoms, penalty),
                n_fixed=n_fixed,
                objective=objective,
                n_pass=n_pass,
            )
            # Euclidean sums do not depend on the atoms, so the other batches' still hold.
            sums[index if euclidean else 0] = _totals(parallel_map(visit, batch + extra))
            atoms = update_atoms(
                atoms, n_fixed, _totals(sums.values()), objective, _steps(objective)
            )
        loss = _total(parallel_map(partial(_loss, objective=objective), monitored))
        losses.append(float(loss) / monitored_weight)
        on_pass()
        gain = 1 - losses[-1] / losses[-2] if n_pass and losses[-2] > 0 else 1.0
        if n_batches > 1 and gain < _STALL and not euclidean:
            n_batches //= 2
        elif abs(gain) < tol:
            break
    lengths = norms(atoms)
    usage = _usage(blocks, lengths) * sample.weights.mean() + (
        0 if earlier is None else earlier.usage
    )
    return Learned(atoms / lengths, usage, losses)


def _usage(blocks: list[_Block], lengths: Array) -> np.ndarray:
    """Share each frame's weight among the atoms, in proportion to their activations."""

    def share(block: _Block) -> Array:
        parts = block.activations * lengths.T
        return (block.weights / row_sums(parts)).T @ parts

    return to_numpy(_total(parallel_map(share, blocks)))[0].astype(float)
