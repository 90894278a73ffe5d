"""Each frame beside its neighbours and its moving averages over several time scales."""

from functools import lru_cache

import numpy as np

from .._utils.arrays import Array, join, namespace, resident, spans

#: The first and last offset of each average, in frames.
Taps = tuple[tuple[int, int], ...]

_STRIDES, _SHORT, _LONG = (1, 2, 4), (2, 4, 8), (16, 32, 64)
_WHOLE, _TILE = 256, 64


def _around(half: int, causal: bool) -> tuple[int, int]:
    return (-2 * half, 0) if causal else (-half, half)


def time_scales(n_layers: int, causal: bool) -> tuple[Taps, ...]:
    """Return each layer's time scales, which grow over three layers and start again."""
    scales = [
        (
            (0, 0),
            (-step, -step),
            (-2 * step if causal else step,) * 2,
            _around(short, causal),
            _around(long, causal),
        )
        for step, short, long in zip(_STRIDES, _SHORT, _LONG)
    ]
    return tuple(scales[layer % 3] for layer in range(n_layers))


def loudness_span(causal: bool) -> Taps:
    """Return the span over which the local loudness is measured."""
    return (_around(_LONG[-1], causal),)


def taps_reach(taps: Taps) -> int:
    """Return the furthest offset."""
    return max(abs(offset) for span in taps for offset in span)


@lru_cache(maxsize=64)
def _operator(taps: Taps, n_inputs: int, first: int, count: int) -> np.ndarray:
    """Return the averages as a matrix, whose rows run over output frames and then taps."""
    offsets = np.arange(n_inputs) - np.arange(first, first + count)[:, None]
    inside = np.stack([(offsets >= low) & (offsets <= high) for low, high in taps], axis=1)
    weights = inside / np.maximum(inside.sum(axis=2, keepdims=True), 1)
    return weights.reshape(-1, n_inputs).astype(np.float32)


def spread(values: Array, taps: Taps, first: int = 0) -> Array:
    """Map (n_clips, n_frames, width) to the averages of frames from `first` on, side by side."""
    xp, (n_clips, n_frames, width) = namespace(values), values.shape
    reach, parts = taps_reach(taps), []
    for tile in spans(n_frames - first, n_frames if n_frames <= _WHOLE else _TILE):
        start, stop = max(first + tile.start - reach, 0), min(first + tile.stop + reach, n_frames)
        operator = _operator(taps, stop - start, first + tile.start - start, tile.stop - tile.start)
        parts.append(resident(operator, values) @ values[:, start:stop, :])
    return xp.reshape(join(parts, axis=1), (n_clips * (n_frames - first), len(taps) * width))


def spread_gradient(gradient: Array, taps: Taps, n_clips: int) -> Array:
    """Return the gradient of `spread`'s input, as rows, for clips short enough to train on."""
    xp, n_frames = namespace(gradient), gradient.shape[0] // n_clips
    by_clip = xp.reshape(gradient, (n_clips, n_frames * len(taps), -1))
    operator = resident(_operator(taps, n_frames, 0, n_frames), gradient)
    return xp.reshape(operator.T @ by_clip, (gradient.shape[0], -1))


class History:
    """The past frames that causal averages need, carried from one call to the next."""

    def __init__(self) -> None:
        self._past: dict[int, Array] = {}

    def spread(self, key: int, values: Array, taps: Taps) -> Array:
        """Return `spread` of the frames that follow those given before under this key."""
        count = values.shape[1]
        if key in self._past:
            values = namespace(values).concat([self._past[key], values], axis=1)
        self._past[key] = values[:, max(values.shape[1] - taps_reach(taps), 0) :, :]
        return spread(values, taps, values.shape[1] - count)
