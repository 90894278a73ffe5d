"""Preparing frames for the solvers: unit norms, blocks and context."""

import numpy as np

from .._utils.arrays import TINY, Array, by_device, extend, namespace, row_sums, take

# 140 dB under a frame's norm. Itakura-Saito has no value at zero.
FRAME_FLOOR = 1e-7


def block_rows(frames: Array) -> int:
    """Return how many frames to work on at once."""
    return by_device(frames, min(max(2**17 // frames.shape[-1] + 1, 512), 1024))


def norms(frames: Array) -> Array:
    """Return each row's Euclidean norm as a column, without squaring extreme values."""
    scale = row_sums(frames) + TINY**2
    scaled = frames / scale
    scaled *= scaled
    return namespace(frames).sqrt(row_sums(scaled)) * scale


def normalise(frames: Array) -> tuple[Array, Array]:
    """Return the frames at unit norm and above zero, and their norms as a column."""
    lengths = norms(frames)
    unit = frames / (lengths + TINY**2)
    unit += FRAME_FLOOR
    return unit, lengths


def context_reach(context: int) -> tuple[int, int]:
    """Return how many frames an atom spans before and after its own."""
    return context // 2, (context - 1) // 2


def stack_context(frames: Array, context: int, rows: np.ndarray | None = None) -> Array:
    """Lay each frame, or just the given rows, side by side with its neighbours."""
    xp, count = namespace(frames), frames.shape[0]
    padded = extend(frames, *context_reach(context))
    if rows is not None:
        return xp.concat([take(padded, rows + lag) for lag in range(context)], axis=1)
    if context == 1:
        return frames
    return xp.concat([padded[lag : lag + count, :] for lag in range(context)], axis=1)


def reconstruct(activations: Array, atoms: Array, context: int) -> Array:
    """Return the model of each frame: the mean of what the atoms that span it say."""
    if context == 1:
        return activations @ atoms
    width = atoms.shape[1] // context
    by_lag = [atoms[:, lag * width : (lag + 1) * width] for lag in reversed(range(context))]
    before, after = context_reach(context)
    padded, count = extend(activations, after, before), activations.shape[0]
    return sum(padded[lag : lag + count, :] @ part for lag, part in enumerate(by_lag)) / context
