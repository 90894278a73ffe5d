"""Measuring by how much the same sound comes later in one file than in another."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

RATE = 8000
#: Sound travels 17 m in this time.
ROOM_SECONDS = 0.05
_HOP, _WINDOW, _STEP = 80, 256, 3
_BAND_EDGES = np.unique(np.geomspace(2, _WINDOW // 2, 40).astype(int))
# In standard deviations of the correlation between unrelated sounds.
_CERTAIN = 8


def fingerprint(audio: np.ndarray) -> np.ndarray:
    """Return whether each band gains or loses on its neighbour, as (n_bands, n_frames).

    Signs ignore the level and the microphone's colour, and keep a few loud events from deciding.
    """
    audio = np.pad(audio / (np.abs(audio).max() or 1), (0, _WINDOW))
    frames = sliding_window_view(audio, _WINDOW)[::_HOP] * np.hanning(_WINDOW).astype(np.float32)
    bands = np.add.reduceat(np.abs(fft.rfft(frames)) ** 2, _BAND_EDGES, axis=1)[:, :-1]
    slopes = np.diff(np.log(np.maximum(bands, 1e-7)), axis=1)
    return np.sign(slopes[_STEP:] - slopes[:-_STEP]).T


def delay(first: np.ndarray, second: np.ndarray) -> float | None:
    """Return the seconds by which one fingerprint trails another, or None if they share nothing."""
    if (length := first.shape[1]) < RATE // _HOP // 2:
        return None
    size, lags = fft.next_fast_len(2 * length, real=True), np.arange(1 - length, length)

    def correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return fft.irfft((fft.rfft(a, size).conj() * fft.rfft(b, size)).sum(axis=0), size)[lags]

    # Chance agreement grows with the number of signs that meet, and digital silence has none.
    meeting = correlation(np.abs(first), np.abs(second))
    if not (heard := meeting > 500).any():
        return None
    lags, scores = lags[heard], correlation(first, second)[heard] / np.sqrt(meeting[heard])
    if scores.max() < _CERTAIN * max(scores.std(), 1):
        return None
    seconds = lags * _HOP / RATE
    # Sound that repeats also matches at other delays.
    scores[np.abs(seconds) <= ROOM_SECONDS] *= 1.5
    return float(seconds[scores.argmax()])
