"""Conversations with known sources, for trying and scoring."""

from typing import Any

import numpy as np

from .._audio.mixing import rms_of
from .._audio.pauses import without_pauses
from .._audio.validation import check_clips, check_labels, load
from .._utils.arrays import to_numpy
from .._utils.parameters import check_number, check_rate, check_seed

_RMS, _LONGEST_GAP_SECONDS = 0.05, 0.5


def make_conversation(
    clips: Any,
    labels: Any,
    *,
    overlap: float = 0.15,
    sample_rate: int = 16000,
    random_state: Any = None,
) -> tuple[np.ndarray, np.ndarray, list[tuple[float, float, Any]]]:
    """Lay clean clips out as turns, in their order and at equal loudness.

    Parameters
    ----------
    clips : array of shape (n_clips, n_samples), or list of 1-D arrays
        One turn each.
    labels : array of shape (n_clips,)
        Who talks in each.
    overlap : float, default=0.15
        About the share of a turn by which the next person starts early, at most a half.
    sample_rate : int, default=16000
        The clips' rate.
    random_state : int or RandomState, default=None
        Seeds the overlaps and the gaps.

    Returns
    -------
    recording : ndarray of shape (n_samples,)
        The conversation.
    sources : ndarray of shape (n_sources, n_samples)
        Each person's track, in the order of the sorted labels. They sum to the recording.
    turns : list of (start, end, label)
        In seconds.

    Examples
    --------
    >>> from sknmfsep.datasets import load_demo_speech, make_conversation
    >>> clips, labels = load_demo_speech(return_X_y=True)
    >>> recording, sources, turns = make_conversation(clips[:4], labels[:4], random_state=0)
    >>> len(sources), [name for _, _, name in turns]
    (2, ['man', 'woman', 'man', 'woman'])
    """
    items, rate = check_clips(clips, "clips").items, check_rate(sample_rate)
    names, owners = np.unique(check_labels(labels, len(items)), return_inverse=True)
    rng, share = np.random.default_rng(check_seed(random_state)), check_number(overlap, "overlap")
    placed, free, now = [], np.zeros(len(names), int), 0
    for clip, owner in zip(items, owners):
        audio = without_pauses(to_numpy(load(clip)), rate).audio
        start = max(now, int(free[owner]))
        placed.append((start, audio * (_RMS / (rms_of(audio) or 1)), owner))
        free[owner] = start + len(audio)
        # A third of the turns end in a gap, so the others overlap by half as much again.
        early = (
            rng.uniform(0, 3 * share) * len(audio)
            if rng.random() < 2 / 3
            else -rng.uniform(0, _LONGEST_GAP_SECONDS) * rate
        )
        now = int(free[owner] - min(early, len(audio)))
    sources = np.zeros((len(names), free.max()), np.float32)
    for start, audio, owner in placed:
        sources[owner, start : start + len(audio)] = audio
    turns = [
        (start / rate, (start + len(audio)) / rate, names[owner].item())
        for start, audio, owner in placed
    ]
    return sources.sum(axis=0), sources, turns
