"""A blind listening test as one page, with a key that stays with the experimenter."""

import hashlib
import json
import warnings
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from .._audio.mixing import rms_of
from .._estimators.composition import require_separator
from .._scoring.scorers import run_trials
from .._training.trials import Trial
from .._utils.arrays import to_numpy
from .._utils.files import PathLike, atomic, refuse_overwriting, refuse_unwritable
from .._utils.pages import audio_uri, fill
from .._utils.parameters import check_integer, check_seed

_SECONDS = 10
# 26 dB under full scale, as is usual for speech.
_RMS = 0.05


def _excerpt(audio: Any, rate: int) -> np.ndarray:
    """Return the start of a clip, with a root mean square of one."""
    audio = to_numpy(audio)[: _SECONDS * rate]
    return (audio - audio.mean()) / (rms_of(audio) or 1)


def _audible(trial: Trial, clip: int, rate: int) -> np.ndarray:
    return np.count_nonzero(to_numpy(trial.references[clip])[:, : _SECONDS * rate], axis=1) > 0


def _share_out(
    trial: Trial, order: list[int], n_wanted: int, n_anchors: int
) -> tuple[list[int], list[int]]:
    """Return the mixtures whose sentences are heard clean, and those that are rated at a level.

    Words that were heard clean are easier to make out, so the two share none where possible.
    """
    count = min(max(len(order) - n_wanted, 1), n_anchors + 1)
    # A source with fewer clips than another repeats them.
    for size in range(count, 0, -1):
        clean = order[:size]
        rest = [c for c in order if not np.isin(trial.origins[c], trial.origins[clean]).any()]
        if len(rest) >= n_wanted or (rest and size == 1):
            return clean, rest
    warnings.warn(
        "A source has only one clip, so listeners hear its words clean before they rate them, and "
        "intelligibility will be too high; give at least two clips per source.",
        stacklevel=4,
    )
    return order[:1], order[1:] or order


def _stimuli(
    trials: Sequence[tuple[float, Trial]], n_mixtures: int, rate: int, rng: np.random.Generator
) -> tuple[list[np.ndarray], list[Any]]:
    """Return a sample of each voice, and (audio, voice, condition) for all that is to be rated.

    Each level takes other sentences while there are any.
    """
    first = trials[0][1]
    order = rng.permutation(len(first.mixtures)).tolist()
    order.sort(key=lambda clip: -_audible(first, clip, rate).sum())
    clean, rated = _share_out(first, order, len(trials) * n_mixtures, n_mixtures)
    voices = []
    for source in range(len(first.names)):
        clip = next((c for c in order if _audible(first, c, rate)[source]), order[0])
        voices.append(_excerpt(first.references[clip][source, :], rate))
    stimuli = []

    def add(kind: str, ratio: float, clip: int, sounds: Any) -> None:
        for source in np.flatnonzero(_audible(first, clip, rate)).tolist():
            name, tmr_db = str(first.names[source]), None if np.isnan(ratio) else ratio
            condition = {"condition": kind, "source": name, "tmr_db": tmr_db, "clip": clip}
            audio = sounds[source, :] if sounds.ndim == 2 else sounds
            stimuli.append((_excerpt(audio, rate), source, condition))

    for clip in clean[1:] or clean:
        add("clean", np.nan, clip, first.references[clip])
    clips = cycle(rated)
    for ratio, trial in trials:
        for clip in islice(clips, min(n_mixtures, len(rated))):
            add("mixture", ratio, clip, trial.mixtures[clip])
            add("estimate", ratio, clip, trial.estimates[clip])
    if not stimuli:
        raise ValueError(f"The clips are silent for their first {_SECONDS} s; trim them.")
    return voices, stimuli


def key_path(page: PathLike) -> Path:
    """Return where a page's key is written."""
    return Path(page).with_suffix(".key.json")


def write_listening_test(
    estimator: Any,
    X: Any,
    y: Any,
    path: PathLike,
    *,
    tmr_db: float | Sequence[float] = (-10, -5, 0, 5, 10),
    target: Any = None,
    n_mixtures: int = 2,
    random_state: Any = None,
    overwrite: bool = False,
) -> Path:
    """Write a self-contained page on which listeners rate quality and intelligibility.

    It holds the estimates, with the mixtures and clean sources as anchors, all at one level and
    at most 10 s long. Each comes with a clean sample of the voice to rate, so a mixture is rated
    once per source. The samples and clean anchors are sentences that no level uses. Each listener
    gets another order. The page does not say what a stimulus is: a key beside it does, which
    listeners must not get.

    Parameters
    ----------
    estimator : estimator
        A fitted separator, or a pipeline or search that holds one.
    X, y, tmr_db, target
        As for :func:`~sknmfsep.metrics.evaluate`.
    path : str or path
        The page.
    n_mixtures : int, default=2
        Mixtures at each level.
    random_state : int or RandomState, default=None
        Seeds the choice of mixtures and the stimuli's names.
    overwrite : bool, default=False
        Whether to replace an existing page and key.

    Returns
    -------
    key : Path
        The key, ``<page>.key.json``, for :func:`summarize_ratings`.
    """
    paths = Path(path), key_path(path)
    refuse_overwriting(paths, overwrite=overwrite)
    refuse_unwritable(paths)
    rate, rng = (
        require_separator(estimator).sample_rate_,
        np.random.default_rng(check_seed(random_state)),
    )
    count = check_integer(n_mixtures, "n_mixtures")
    voices, stimuli = _stimuli(run_trials(estimator, X, y, tmr_db, target), count, rate, rng)
    sounds = [*voices, *(audio for audio, _, _ in stimuli)]
    gain = min(_RMS, 0.99 / (max(np.abs(audio).max() for audio in sounds) or 1))
    entries, key = [], {}
    for index in rng.permutation(len(stimuli)):
        audio, voice, condition = stimuli[index]
        uri = audio_uri(gain * audio, rate)
        # The letter keeps a spreadsheet from reading the name as a number.
        name = "x" + hashlib.sha256(rng.bytes(8) + uri.encode()).hexdigest()[:10]
        entries.append({"id": name, "voice": voice, "audio": uri})
        key[name] = condition
    samples = [audio_uri(gain * audio, rate) for audio in voices]
    test = json.dumps({"id": entries[0]["id"], "voices": samples, "stimuli": entries})
    with atomic(*paths, overwrite=overwrite) as (page, answers):
        page.write_text(fill(Path(__file__).with_name("page.html"), test=test), encoding="utf-8")
        answers.write_text(json.dumps(key, indent=1), encoding="utf-8")
    return paths[1]
