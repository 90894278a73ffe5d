"""Separating held-out data of either kind, and averaging the scores."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._clips.mixing import draw_pairs, mix
from .._clips.validation import check_labels, check_sources, holds_sources, load, rows
from .._runtime.arrays import Array, is_array, to_numpy
from .._runtime.threads import parallel_map
from ..frontends._base import clips_of


@dataclass(frozen=True)
class Trial:
    """Mixtures, their true sources and a model's estimates."""

    names: list[Any]
    mixtures: list[Array]
    references: list[Array]
    estimates: list[Array]

    def measure(self, metric: Callable[[Array, Array], Any]) -> np.ndarray:
        """Return a metric for every clip, with clips on the first axis and sources on the last."""
        return np.array(
            parallel_map(
                lambda pair: _as_numpy(metric(*pair)), zip(self.references, self.estimates)
            )
        )


def _as_numpy(values: Any) -> np.ndarray:
    return (
        np.array([to_numpy(v) for v in values]) if isinstance(values, tuple) else to_numpy(values)
    )


def _order_like(found: list[Any], names: list[Any], n_trained: int) -> list[Any]:
    """Return the held-out labels in the order of the model's outputs."""
    trained = names[:n_trained]
    unknown = [label for label in found if label not in trained]
    if any(label not in found for label in trained) or len(unknown) != len(names) - n_trained:
        free = " and one unknown source" if len(names) > n_trained else ""
        raise ValueError(
            f"The model separates {trained}{free}, but the held-out clips hold {found}. In "
            "cross-validation, pass cv=StratifiedKFold() so that every fold has every source."
        )
    return trained + unknown


def run_trial(
    predict: Callable[[Any], Any],
    names: list[Any],
    n_trained: int,
    X: Any,
    y: Any,
    *,
    tmr_db: float = 0.0,
    target: int = 0,
) -> Trial:
    """Separate mixtures or, given labels, clean clips mixed in their order with no randomness."""
    clips = clips_of(X).items
    if y is None:
        raise ValueError("Scoring needs y: each mixture's sources, or each clean clip's label.")
    if holds_sources(y):
        mixtures = [load(clip) for clip in clips]
        references = check_sources(y, mixtures)
    else:
        labels = check_labels(y, len(clips))
        ordered = _order_like(np.unique(labels).tolist(), names, n_trained)
        members = [np.flatnonzero(labels == label) for label in ordered]
        pairs = draw_pairs(members, max(map(len, members)), None)
        mixtures, references = mix(clips, pairs, target, [tmr_db] * len(pairs))
        X = mixtures
    predicted = predict(X)
    estimates = rows(predicted) if is_array(predicted) else list(predicted)
    if tuple(estimates[0].shape) != tuple(references[0].shape):
        raise ValueError(
            f"The model returns the shape {tuple(estimates[0].shape)} for a clip whose sources "
            f"have {tuple(references[0].shape)}; give one reference for each of {names}."
        )
    return Trial(names, mixtures, references, estimates)


def mean_score(values: Sequence[Any] | np.ndarray) -> float:
    """Average the scores that exist, and say how many do not."""
    scores = np.asarray(values, dtype=float)
    omitted = int(np.isnan(scores).sum())
    if omitted == scores.size:
        raise ValueError(
            "Every reference is silent or too short for this metric; score longer clips with sound."
        )
    if omitted:
        warnings.warn(
            f"Left {omitted} of {scores.size} scores out of the mean, as their references are "
            "silent or too short.",
            stacklevel=2,
        )
    return float(np.nanmean(scores))
