"""A blind listening test as one page, with a key that stays with the experimenter."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._audio.mixing import rms_of
from .._estimators.composition import require_separator
from .._scoring.scorers import run_trials
from .._utils.arrays import to_numpy
from .._utils.files import PathLike, atomic, refuse_overwriting, refuse_unwritable
from .._utils.pages import audio_uri, fill
from .._utils.parameters import check_integer, check_seed

_SECONDS = 10
# 26 dB under full scale, as is usual for speech.
_RMS = 0.05


def _stimuli(trials: Any, n_mixtures: int, rate: int, rng: np.random.Generator) -> list[Any]:
    """Return (audio, condition) pairs; each level takes other sentences while there are any."""
    stimuli = []
    order = rng.permutation(len(trials[0][1].mixtures))
    clips = iter(np.resize(order, len(trials) * n_mixtures).tolist())
    for index, (ratio, trial) in enumerate(trials):
        tmr_db = None if np.isnan(ratio) else ratio
        for _ in range(min(n_mixtures, len(order))):
            clip = next(clips)
            found = [(trial.mixtures[clip], "mixture", "all", tmr_db)]
            for source, name in enumerate(trial.names):
                found.append((trial.estimates[clip][source, :], "estimate", name, tmr_db))
                if index == 0:
                    found.append((trial.references[clip][source, :], "clean", name, None))
            for audio, kind, name, shown in found:
                condition = {"condition": kind, "source": str(name), "tmr_db": shown, "clip": clip}
                stimuli.append((to_numpy(audio)[: _SECONDS * rate], condition))
    return stimuli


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
    at most 10 s long. Each listener gets another order. The page does not say what a stimulus is:
    a key beside it does, which listeners must not get.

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
    stimuli = _stimuli(run_trials(estimator, X, y, tmr_db, target), count, rate, rng)
    matched = [(audio - audio.mean()) / (rms_of(audio) or 1) for audio, _ in stimuli]
    gain = min(_RMS, 0.99 / (max(np.abs(audio).max() for audio in matched) or 1))
    entries, key = [], {}
    for index in rng.permutation(len(stimuli)):
        uri = audio_uri(gain * matched[index], rate)
        # The letter keeps a spreadsheet from reading the name as a number.
        name = "x" + hashlib.sha256(rng.bytes(8) + uri.encode()).hexdigest()[:10]
        entries.append({"id": name, "audio": uri})
        key[name] = stimuli[index][1]
    test = json.dumps({"id": entries[0]["id"], "stimuli": entries})
    with atomic(*paths, overwrite=overwrite) as (page, answers):
        page.write_text(fill(Path(__file__).with_name("page.html"), test=test), encoding="utf-8")
        answers.write_text(json.dumps(key, indent=1), encoding="utf-8")
    return paths[1]
