"""What the network sees of a mixture and of one source's estimate."""

from typing import NamedTuple

import numpy as np

from .._utils.arrays import TINY, Array, cast, full, namespace

#: Spectra have this many bins, 15.6 Hz apart, from windows of 64 ms every 16 ms.
N_BINS = 512
#: The lower half is corrected bin by bin, in patches that widen upwards: (start, stop, bins).
ZONES = (0, 64, 2), (64, 128, 4), (128, 256, 8)
#: The upper half gets one gain for each of this many bands.
N_LOW, N_HIGH_BANDS = 256, 32
N_FEATURES = 10
# In one hop of a quarter window, the phase of each bin advances a quarter turn more than the last.
_ADVANCE = (1j ** np.arange(N_LOW)).astype(np.complex64)


class Inputs(NamedTuple):
    """Arrays that start with (n_clips, n_frames)."""

    #: (..., N_FEATURES, N_LOW) and (..., 4 * N_HIGH_BANDS)
    low: Array
    high: Array
    #: The logit of the estimate's share of each low bin, and of each high band.
    low_odds: Array
    high_odds: Array
    #: Each low bin of the mixture, then its neighbours in frequency and in time.
    taps: list[Array]


def padded(array: Array, axis: int, before: int, after: int) -> Array:
    """Lengthen an axis with zeros."""
    ends = [
        full((*array.shape[:axis], n, *array.shape[axis + 1 :]), 0.0, array)
        for n in (before, after)
    ]
    return namespace(array).concat([ends[0], array, ends[1]], axis=axis)


def _moving_sum(values: Array, reach: int) -> Array:
    # Sums of sums, as a running total would lose quiet frames after loud ones.
    values, width = padded(values, 1, reach, reach - 1), 1
    while width < 2 * reach:
        values, width = values[:, width:, :] + values[:, :-width, :], 2 * width
    return values


def _log_powers(spectra: Array, floor: float) -> tuple[Array, Array]:
    xp = namespace(spectra)
    powers = xp.real(spectra) * xp.real(spectra) + xp.imag(spectra) * xp.imag(spectra)
    bands = xp.reshape(powers[..., N_LOW:], (*powers.shape[:2], N_HIGH_BANDS, -1))
    high = (bands @ full((bands.shape[3], 1), 1 / bands.shape[3], bands))[..., 0]
    return xp.log(powers[..., :N_LOW] + floor), xp.log(high + floor)


def sigmoid(values: Array) -> Array:
    """Squash values to between zero and one."""
    return 0.5 + 0.5 * namespace(values).tanh(0.5 * values)


def describe(mixture: Array, estimate: Array, reach: int, floor: float) -> Inputs:
    """Return the inputs for complex spectra of shape (n_clips, n_frames, N_BINS), at any scale.

    Powers count against the mean over `reach` frames on either side, down to `floor`.
    """
    xp = namespace(mixture)
    means = xp.mean(xp.abs(mixture[..., :N_LOW]), axis=2, keepdims=True)
    means += xp.mean(xp.abs(mixture[..., N_LOW::8]), axis=2, keepdims=True)
    # Rounding can leave an estimate where the mixture is exactly silent.
    means += 1e-3 * xp.mean(xp.abs(estimate[..., ::16]), axis=2, keepdims=True)
    gain = _moving_sum(xp.ones_like(means), reach) / (_moving_sum(means, reach) + TINY**2)
    whole, own = mixture * gain, estimate * gain
    low, high = zip(*(_log_powers(z, floor) for z in (whole, own, whole - own)))
    low_odds, high_odds = (low[1] - low[2]) / 2, (high[1] - high[2]) / 2

    advance, bins = cast(_ADVANCE, mixture), mixture[..., :N_LOW]
    in_time, in_frequency = padded(bins, 1, 1, 1), padded(bins, 2, 1, 1)
    taps = [bins, in_frequency[..., :-2], in_frequency[..., 2:]]
    taps += [in_time[:, :-2, :] * advance, in_time[:, 2:, :] * xp.conj(advance)]

    phases = whole[..., :N_LOW] * xp.exp(-0.5 * low[0])
    turn = own[..., :N_LOW] * xp.exp(-0.5 * low[1]) * xp.conj(phases)
    # The phase of a faint bin is noise, so its steps are played down.
    weighted, conjugates = phases * sigmoid(0.5 * low[0] + 1), xp.conj(phases)
    time_step = weighted * padded(conjugates[:, :-1, :], 1, 1, 0) * xp.conj(advance)
    frequency_step = weighted * padded(conjugates[..., :-1], 2, 1, 0)
    features = [0.2 * logs + 0.4 for logs in low] + [xp.tanh(0.5 * low_odds)]
    features += [part(z) for z in (turn, time_step, frequency_step) for part in (xp.real, xp.imag)]
    summary = [0.2 * logs + 0.8 for logs in high] + [xp.tanh(0.5 * high_odds)]
    return Inputs(xp.stack(features, axis=2), xp.concat(summary, axis=2), low_odds, high_odds, taps)
