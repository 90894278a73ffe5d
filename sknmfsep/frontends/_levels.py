"""Moving frames between the frame rates of a pyramid. Frame `t` is centred on `t * hop`."""

from collections.abc import Sequence

import numpy as np

from .._utils.arrays import Array, cast, extend, full, namespace, window


def upsample(frames: Array, factor: int, axis: int = 0) -> Array:
    """Interpolate linearly along the first or the last axis, to `factor` times the length."""
    if factor == 1:
        return frames
    xp = namespace(frames)
    if axis == 0:
        return upsample(frames.T, factor, -1).T
    pairs = xp.stack([frames, window(frames, 1, frames.shape[-1] + 1, -1)], axis=-1)
    ramp = np.arange(factor) / factor
    blended = xp.reshape(pairs, (-1, 2)) @ cast(np.stack([1 - ramp, ramp]), frames)
    return xp.reshape(blended, (*frames.shape[:-1], -1))


def downsample(frames: Array, factor: int, n_frames: int) -> Array:
    """Average rows under a triangle around every `factor`-th one."""
    if factor == 1:
        return frames
    padded = window(extend(frames, factor, 0), 0, (n_frames + 1) * factor)
    return sum(
        padded[lag : lag + (n_frames - 1) * factor + 1 : factor, :]
        * ((factor - abs(lag - factor)) / factor**2)
        for lag in range(1, 2 * factor)
    )


def stack_levels(levels: Sequence[Array], hops: Sequence[int], at: int = 0) -> Array:
    """Lay all levels side by side, at the frame rate of level `at` (counted from zero)."""
    if len(levels) == 1:
        return levels[0]
    hop, n_frames = hops[at], levels[at].shape[0]
    parts = [
        upsample(level, own // hop)[:n_frames, :]
        if own >= hop
        else downsample(level, hop // own, n_frames)
        for level, own in zip(levels, hops)
    ]
    return namespace(levels[0]).concat(parts, axis=1)


def pad_with_means(waveform: Array, before: int, after: int, reach: int) -> Array:
    """Continue a clip at the mean of its first and last samples, so an offset makes no step."""
    xp, size = namespace(waveform), waveform.shape[0]
    padded, count = full((before + size + after,), 0.0, waveform), min(reach, size)
    padded[:before] = xp.sum(waveform[:count]) / count
    padded[before : before + size] = waveform
    padded[before + size :] = xp.sum(waveform[size - count :]) / count
    return padded


def stacking_reach(hops: Sequence[int]) -> int:
    """Return how many first-level frames away `stack_levels` reaches."""
    return 0 if len(hops) == 1 else 2 * hops[-1] // hops[0]
