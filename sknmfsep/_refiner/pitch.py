"""The pitches in a source's examples, which tell the network whose harmonics are whose."""

import numpy as np
from scipy.fft import irfft, rfft

N_PITCHES = 12
_LOWEST, _HIGHEST = 65.0, 400.0
#: The logarithm of the ratio between neighbouring pitches.
PITCH_STEP = np.log(_HIGHEST / _LOWEST) / (N_PITCHES - 1)
_FRAMES, _SECONDS = 1500, 0.048
_VOICED = 0.3
# In steps of the profile: about three and a half semitones.
_CLOSE = 1.2
#: The profiles of an unknown voice and of unknown noise.
ANY_VOICE_IN_NOISE = np.outer([1 / N_PITCHES, 0], np.ones(N_PITCHES)).astype(np.float32)


def pitch_profile(audio: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return the share of the louder frames that are voiced near each of `N_PITCHES` pitches."""
    size = round(_SECONDS * sample_rate)
    count = len(audio) // size
    shortest, longest = int(sample_rate / _HIGHEST), int(sample_rate / _LOWEST) + 1
    if not count or shortest < 2:
        return np.zeros(N_PITCHES, np.float32)
    frames = audio[: count * size].reshape(count, size)[:: -(-count // _FRAMES)]
    frames = frames - frames.mean(axis=1, keepdims=True)
    loudness = frames.std(axis=1)
    frames = frames[loudness >= np.median(loudness)] * np.hanning(size).astype(np.float32)
    # Unsquared magnitudes of the lower harmonics let no single formant or rumble decide.
    spectra = np.abs(rfft(frames, 2 * size))
    spectra *= np.interp(
        np.fft.rfftfreq(2 * size, 1 / sample_rate), [40, 90, 900, 2500], [0, 1, 1, 0]
    )
    correlations = irfft(spectra)
    lags = shortest + correlations[:, shortest:longest].argmax(axis=1)
    voiced = correlations[np.arange(len(lags)), lags] > _VOICED * correlations[:, 0]
    places = np.log(sample_rate / lags[voiced] / _LOWEST) / PITCH_STEP
    nearness = np.maximum(1 - np.abs(places[:, None] - np.arange(N_PITCHES)), 0)
    return (nearness.sum(axis=0) / len(lags)).astype(np.float32)


def orders(own: np.ndarray, rest: np.ndarray) -> tuple[bool, ...]:
    """Tell whether the network takes a source first, or the rest; close voices go both ways.

    Speech comes before noise, and the higher voice before the lower.
    """
    voiced = np.array([own.sum(), rest.sum()])
    if voiced.min() <= voiced.max() / 3:
        return (bool(voiced[0] >= voiced[1]),)
    interval = (own / voiced[0] - rest / voiced[1]) @ np.arange(N_PITCHES)
    return (True, False) if abs(interval) < _CLOSE else (bool(interval > 0),)
