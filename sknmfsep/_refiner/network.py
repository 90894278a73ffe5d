"""The network: convolutions over time and frequency, and a path that sees each frame whole.

The convolutions share their weights across frequency, and follow harmonics through time. The
full-band path ties the harmonics of one voice together, and carries identity over a second.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from .._utils.arrays import Array, cast, full, namespace, spans
from .inputs import (
    N_FEATURES,
    N_HIGH_BANDS,
    N_LOW,
    ZONES,
    describe,
    padded,
    sigmoid,
)
from .pitch import N_PITCHES, orders

Weights: TypeAlias = Mapping[str, Array]
Convolve: TypeAlias = Callable[[Array, Array, Array, int], Array]


class Design(NamedTuple):
    """What shapes the network's output besides its weights."""

    hop_seconds: float = 0.016
    #: The dilation in time of each convolution, in the runs that the full-band passes lie between.
    local: tuple[tuple[int, ...], ...] = (1, 2), (1, 2), (1, 1)
    full_band: tuple[tuple[int, ...], ...] = (1, 3, 9, 27), (1, 4, 16)
    loudness_frames: int = 32
    power_floor: float = 1e-5

    @property
    def reach(self) -> int:
        """How many frames on either side a correction depends on."""
        return self.loudness_frames + 1 + sum(map(sum, self.local + self.full_band))


_N_PATCHES = sum((stop - start) // size for start, stop, size in ZONES)
# A mask, how far to trust it over the estimate, and a complex gain for each of five taps.
_N_OUTPUTS = 12
_TILE_FRAMES = 16


def initial_weights(rng: np.random.Generator, channels: int = 48, width: int = 224) -> Weights:
    """Return untrained weights."""

    def noise(*shape: int, gain: float = 1.0) -> np.ndarray:
        return rng.standard_normal(shape) * gain / np.sqrt(np.prod(shape[:-1]))

    weights: dict[str, np.ndarray] = {
        "place": np.zeros((_N_PATCHES, channels)),
        "pitch_local": noise(2 * N_PITCHES, _N_PATCHES * channels, gain=0.3),
        "pitch_band": noise(2 * N_PITCHES, width),
        "high_in": noise(4 * N_HIGH_BANDS, width),
        "high_out": np.zeros((width, 2 * N_HIGH_BANDS)),
    }
    for zone, (*_, size) in enumerate(ZONES):
        weights[f"in_{zone}"] = noise(N_FEATURES * size, channels)
        weights[f"out_{zone}"] = np.zeros((channels, _N_OUTPUTS * size))
        weights[f"out_bias_{zone}"] = np.zeros(_N_OUTPUTS * size)
    for run, dilations in enumerate(Design().local):
        for layer in range(len(dilations)):
            weights[f"local_{run}_{layer}"] = noise(3, 3, channels, channels, gain=0.5)
            weights[f"local_bias_{run}_{layer}"] = np.zeros(channels)
    for run, dilations in enumerate(Design().full_band):
        weights[f"squeeze_{run}"] = noise(channels, 8)
        weights[f"gather_{run}"] = noise(8 * _N_PATCHES, width)
        weights[f"scatter_{run}"] = noise(width, 8 * _N_PATCHES, gain=0.3)
        weights[f"expand_{run}"] = noise(8, channels)
        for layer in range(len(dilations)):
            weights[f"band_{run}_{layer}"] = noise(3 * width, width, gain=0.7)
            weights[f"band_bias_{run}_{layer}"] = np.zeros(width)
    return {name: value.astype(np.float32) for name, value in weights.items()}


def _dense(values: Array, matrix: Array) -> Array:
    """Multiply the last axis, as one large product."""
    xp = namespace(values)
    rows = xp.reshape(values, (-1, values.shape[-1])) @ matrix
    return xp.reshape(rows, (*values.shape[:-1], -1))


def _rectified(values: Array) -> Array:
    return namespace(values).maximum(values, full((1,), 0.0, values))


def _normalised(state: Array) -> Array:
    xp = namespace(state)
    return state / xp.sqrt(xp.mean(state * state, axis=-1, keepdims=True) + 1e-3)


def rectify_and_convolve(values: Array, kernel: Array, bias: Array, dilation: int) -> Array:
    """Apply a 3 by 3 kernel to the positive part of (n_clips, n_frames, n_patches, channels)."""
    xp, (n_clips, n_frames, n_patches, channels) = namespace(values), values.shape
    kernel, result = xp.reshape(kernel, (3, 3 * channels, -1)), xp.empty_like(values)
    wide = full((n_clips, n_frames + 2 * dilation, n_patches + 2, channels), 0.0, values)
    wide[:, dilation:-dilation, 1:-1, :] = _rectified(values)
    for clip in range(n_clips):
        for tile in spans(n_frames, _TILE_FRAMES):
            part = wide[clip, tile.start : tile.stop + 2 * dilation, ...]
            columns = xp.concat([part[:, lag : lag + n_patches, :] for lag in range(3)], axis=2)
            total = bias
            for lag in range(3):
                rows = columns[lag * dilation : lag * dilation + tile.stop - tile.start, ...]
                total = total + _dense(rows, kernel[lag, ...])
            result[clip, tile, ...] = total
    return result


def _full_band(
    weights: Weights, design: Design, run: int, local: Array, state: Array
) -> tuple[Array, Array]:
    """Return both states after a pass through the full-band path."""
    xp, (n_clips, n_frames, _) = namespace(state), state.shape
    squeezed = xp.reshape(_dense(local, weights[f"squeeze_{run}"]), (n_clips, n_frames, -1))
    state = state + _dense(squeezed, weights[f"gather_{run}"])
    for layer, dilation in enumerate(design.full_band[run]):
        long = padded(_normalised(state), 1, dilation, dilation)
        lags = [long[:, lag * dilation : lag * dilation + n_frames, :] for lag in range(3)]
        mixed = _dense(xp.concat(lags, axis=2), weights[f"band_{run}_{layer}"])
        state = state + _rectified(mixed + weights[f"band_bias_{run}_{layer}"])
    scattered = _dense(_normalised(state), weights[f"scatter_{run}"])
    scattered = xp.reshape(scattered, (n_clips, n_frames, _N_PATCHES, -1))
    return local + _dense(scattered, weights[f"expand_{run}"]), state


def _outputs(
    weights: Weights, design: Design, low: Array, high: Array, pitches: Array, convolve: Convolve
) -> tuple[Array, Array]:
    """Return (n_clips, n_frames, _N_OUTPUTS, N_LOW), and two values for each high band."""
    xp, lead = namespace(low), low.shape[:2]

    def exchanged(values: Array, *shape: int) -> Array:
        """Split the last axes into three, and exchange the first two of those."""
        return xp.permute_dims(xp.reshape(values, (*lead, *shape)), (0, 1, 3, 2, 4))

    patches = []
    for zone, (start, stop, size) in enumerate(ZONES):
        zone_patches = exchanged(low[..., start:stop], N_FEATURES, -1, size)
        zone_patches = xp.reshape(zone_patches, (*lead, -1, N_FEATURES * size))
        patches.append(_dense(zone_patches, weights[f"in_{zone}"]))
    places = xp.reshape(pitches @ weights["pitch_local"], (lead[0], 1, _N_PATCHES, -1))
    local = xp.concat(patches, axis=2) + (places + weights["place"])
    state = _dense(high, weights["high_in"]) + (pitches @ weights["pitch_band"])[:, None, :]
    for run, dilations in enumerate(design.local):
        if run:
            local, state = _full_band(weights, design, run - 1, local, state)
        for layer, dilation in enumerate(dilations):
            kernel, bias = weights[f"local_{run}_{layer}"], weights[f"local_bias_{run}_{layer}"]
            local = local + convolve(local, kernel, bias, dilation)
    zones, first = [], 0
    for zone, (start, stop, size) in enumerate(ZONES):
        count = (stop - start) // size
        values = _dense(local[:, :, first : first + count, :], weights[f"out_{zone}"])
        values = exchanged(values + weights[f"out_bias_{zone}"], count, _N_OUTPUTS, size)
        zones.append(xp.reshape(values, (*lead, _N_OUTPUTS, -1)))
        first += count
    return xp.concat(zones, axis=3), _dense(_normalised(state), weights["high_out"])


def correction(
    weights: Weights,
    mixture: Array,
    estimate: Array,
    profiles: np.ndarray,
    design: Design,
    convolve: Convolve = rectify_and_convolve,
) -> tuple[Array, Array]:
    """Return what to add to an estimate's spectra, as real and imaginary parts.

    The spectra have the shape (n_clips, n_frames, N_BINS). `profiles` holds, for each clip, the
    pitch profiles of the source and of the rest, which must be in an order that `orders` gives.
    """
    xp, like = namespace(mixture), weights["place"]
    inputs = describe(mixture, estimate, design.loudness_frames, design.power_floor)
    pitches = cast(3 * np.sqrt(profiles).reshape(len(profiles), -1), like)
    low, high = _outputs(
        weights, design, cast(inputs.low, like), cast(inputs.high, like), pitches, convolve
    )
    mask, trust, *gains = xp.unstack(xp.astype(low, xp.float32, copy=False), axis=2)
    mask, trust = sigmoid(2 * mask + xp.clip(inputs.low_odds, -4, 4)), sigmoid(2 * trust)
    gains[0] = gains[0] + 4 * trust * mask
    taps = [(0.25 * xp.real(tap), 0.25 * xp.imag(tap)) for tap in inputs.taps]
    real, imaginary = (-trust * part(estimate[..., :N_LOW]) for part in (xp.real, xp.imag))
    for (a, b), c, d in zip(taps, gains[::2], gains[1::2]):
        real, imaginary = real + (a * c - b * d), imaginary + (a * d + b * c)

    high = xp.astype(high, xp.float32, copy=False)
    mask = sigmoid(2 * high[..., :N_HIGH_BANDS] + xp.clip(inputs.high_odds, -4, 4))[..., None]
    trust, bands = sigmoid(2 * high[..., N_HIGH_BANDS:])[..., None], (*mask.shape[:3], -1)

    def whole(part: Callable[[Array], Array], lower: Array) -> Array:
        old, new = (xp.reshape(part(z[..., N_LOW:]), bands) for z in (estimate, mixture))
        return xp.concat([lower, xp.reshape(trust * (mask * new - old), lower.shape)], axis=2)

    return whole(xp.real, real), whole(xp.imag, imaginary)


@dataclass(frozen=True)
class Refiner:
    """Weights in float16, as they are shipped and saved, with their design."""

    weights: Weights
    design: Design = Design()  # noqa: RUF009

    @cached_property
    def _single_precision(self) -> Weights:
        return {name: array.astype(np.float32) for name, array in self.weights.items()}

    def __reduce__(self) -> tuple[type, tuple[Weights, Design]]:
        return Refiner, (self.weights, self.design)

    def change(self, mixture: Array, estimate: Array, profiles: np.ndarray) -> Array:
        """Return what to add to (n_frames, N_BINS), given the source's and the rest's pitches."""
        xp, like = namespace(mixture), namespace(mixture).real(mixture[:1, :1])
        weights = {name: cast(array, like) for name, array in self._single_precision.items()}
        total, ways = 0, orders(*profiles)
        for first in ways:
            own, pair = (estimate, profiles) if first else (mixture - estimate, profiles[::-1])
            parts = correction(weights, mixture[None, ...], own[None, ...], pair[None], self.design)
            real, imaginary = (xp.astype(part[0, ...], mixture.dtype) for part in parts)
            total = total + (real + 1j * imaginary) * ((1 if first else -1) / len(ways))
        return total
