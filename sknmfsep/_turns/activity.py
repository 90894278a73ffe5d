"""From a classifier's evidence to who talks when."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from .._utils.arrays import TINY
from .classes import membership, smoothed, transitions


class Settings(NamedTuple):
    """What shapes the classes' probabilities besides the classifier. Times are in frames."""

    stay: float = 0.99
    #: Neighbouring frames repeat each other's evidence, so each counts for this much.
    weight: float = 0.25
    #: A missed overlap costs more than a false one.
    overlap_bias: float = 0.3
    #: Speech lies within this of the loud frames, and evidence fades out over `fade_db` above.
    range_db: float = 30.0
    fade_db: float = 12.0
    #: Less likely classes get nothing, so that a lone talker passes whole.
    least: float = 0.03
    #: The last bands, which are the lowest, where breath and knocks can be as loud as speech.
    rumble_bands: int = 0
    #: In speech, even of a deep voice, those bands add less than this.
    rumble_db: float = 14.0


def decibels(frames: np.ndarray, settings: Settings) -> np.ndarray:
    """Return each frame's loudness, lowered where nearly all of it is rumble."""
    powers = np.square(frames, dtype=float)
    whole, upper = (
        10 * np.log10(powers[:, : powers.shape[1] - n_left_out].sum(axis=1) + TINY**4)
        for n_left_out in (0, settings.rumble_bands)
    )
    return whole - 2 * np.maximum(whole - upper - settings.rumble_db, 0)


def audibility(loudness: np.ndarray, settings: Settings) -> np.ndarray:
    """Return 0 for frames in the background, rising to 1 for those clearly above it."""
    heard = loudness[loudness > loudness.max() - 90]
    background, loud = np.percentile(heard, [4, 95])
    floor = np.clip(background + 1, loud - settings.range_db, loud - settings.fade_db - 4)
    return np.clip((loudness - floor) / settings.fade_db, 0, 1) * (
        loudness > 20 * np.log10(TINY**1.9)
    )


def is_speech(audible: np.ndarray) -> np.ndarray:
    """Tell the frames that are loud enough to learn from, and to count as talking."""
    return audible > 0.35


def class_probabilities(
    evidence: np.ndarray, audible: np.ndarray, n_talkers: int, settings: Settings
) -> np.ndarray:
    """Return (n_frames, n_classes) from a classifier's log probabilities."""
    bias = settings.overlap_bias * (np.arange(evidence.shape[1]) >= n_talkers)
    weighted = (evidence + bias) * (settings.weight * audible[:, None])
    found = np.maximum(
        smoothed(weighted, transitions(n_talkers, settings.stay)) - settings.least, 0
    )
    return found / found.sum(axis=1, keepdims=True)


def lone_frames(probabilities: np.ndarray, n_talkers: int) -> list[np.ndarray]:
    """Tell, for each talker, the frames that are surely theirs alone for 0.1 s on either side."""
    return [minimum_filter1d(probabilities[:, talker] > 0.8, 13) for talker in range(n_talkers)]


def talking(probabilities: np.ndarray, audible: np.ndarray, n_talkers: int) -> np.ndarray:
    """Return (n_frames, n_talkers): the probability that each talks. Short pauses are talk."""
    speech = minimum_filter1d(maximum_filter1d(is_speech(audible), 25), 15)
    return np.minimum(probabilities @ membership(n_talkers), 1) * speech[:, None]


def runs(flags: np.ndarray) -> list[list[int]]:
    """Return the start and stop of each run of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()


def overlap_seconds(turns: Sequence[tuple[float, float, object]]) -> float:
    """Return for how long more than one turn is under way."""
    changes = sorted(change for start, stop, _ in turns for change in ((start, 1), (stop, -1)))
    times, steps = np.array(changes).reshape(-1, 2).T
    return float(np.diff(times) @ (np.cumsum(steps)[:-1] > 1))
