"""Telling a clip's sound from its long pauses."""

import hashlib
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from .._utils.arrays import Array, namespace, to_numpy
from .._utils.parameters import at_rate
from .mixing import rms_of

#: What lies this far under a clip's loud stretches is a pause.
PAUSE_DB = 27
# In frames of 32 ms: the shortest pause that is cut out, and what is left of it on either side.
_LONG_PAUSE, _MARGIN = 31, 4
# So many of the loudest frames may be a bump or a click.
_OUTLIERS = 16
_STEADY_RATIO = 2.0


class Sound(NamedTuple):
    """A clip without its long pauses, its root mean square, and whether that hardly varies."""

    audio: Array
    rms: float
    steady: bool


def without_pauses(clip: Array, sample_rate: int) -> Sound:
    """Cut out digital silence at the ends, and pauses of a second; else return the same array."""
    size = at_rate(512, sample_rate)
    samples = to_numpy(clip)
    if not (samples[:size].any() and samples[-size:].any()) and (heard := samples != 0).any():
        start, stop = int(heard.argmax()), len(heard) - int(heard[::-1].argmax())
        if len(samples) - (stop - start) >= _MARGIN * size:
            clip, samples = clip[start:stop], samples[start:stop]
    if not (rms := rms_of(clip)) or len(samples) < 2 * size:
        return Sound(clip, rms, False)
    frames = samples[: len(samples) // size * size].reshape(-1, size) / np.float32(rms)
    frames -= frames.mean(axis=1, keepdims=True)
    powers = np.vecdot(frames, frames)
    ranked = np.sort(powers[powers > 1e-12 * powers.max()])
    if not len(ranked):
        return Sound(clip, rms, False)
    capped = np.minimum(ranked, ranked[-1 - min(_OUTLIERS, len(ranked) // 4)])
    # Weighed by their own power, the frames of a pause count for nothing, however many they are.
    loud = float(capped @ capped / capped.sum())
    steady = bool(loud < _STEADY_RATIO * ranked[len(ranked) // 4])
    quiet = powers < loud * 10 ** (-PAUSE_DB / 10)
    cores = minimum_filter1d(quiet, _LONG_PAUSE, mode="constant")
    if not cores.any():
        return Sound(clip, rms, steady)
    kept = ~maximum_filter1d(cores, _LONG_PAUSE) | maximum_filter1d(~quiet, 2 * _MARGIN + 1)
    edges = np.flatnonzero(np.diff(kept, prepend=False, append=False)) * size
    audio = namespace(clip).concat([clip[a:b] for a, b in edges.reshape(-1, 2).tolist()])
    return Sound(audio, rms_of(audio), steady)


def fingerprint(clip: Array) -> int:
    """Return a number by which the same clip can be recognised later; zero for silence."""
    samples = to_numpy(clip[: min(2**18, clip.shape[0]) : 16])
    digest = hashlib.blake2b(samples.tobytes(), digest_size=7).digest()
    return int.from_bytes(digest) if samples.any() else 0
