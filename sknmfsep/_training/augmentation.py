"""Varying training audio, so that a model learns a source and not its few recordings."""

import numpy as np
from scipy.fft import irfft, rfft

from .._utils.arrays import Array, move, to_numpy

#: With less audio than this, a source is learned by heart unless it is varied.
SCARCE_SECONDS = 240
_TONE_DB, _TONE_POINTS = 10.0, 10


def change_speed(clip: Array, speed: float) -> Array:
    """Play a clip faster or slower, which moves its pitch and formants alike."""
    import soxr

    return move(soxr.resample(to_numpy(clip), speed, 1, "QQ"), clip)


def equalised(audio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return audio through a random smooth filter, as loud as before."""
    spectrum = rfft(audio)
    # The points are even in log frequency, over the top seven octaves.
    points = len(spectrum) * np.geomspace(2**-7, 1, _TONE_POINTS)
    gains = 10 ** (rng.normal(0, _TONE_DB / 20, _TONE_POINTS))
    curve = np.interp(np.arange(len(spectrum)), points, gains).astype(np.float32)
    filtered = irfft(spectrum * curve, len(audio))
    return filtered * (audio.std() / (filtered.std() + np.float32(1e-12)))
