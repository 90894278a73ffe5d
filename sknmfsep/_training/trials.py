"""Separating held-out data of either kind, and averaging the scores."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._audio.mixing import draw_pairs, mix
from .._audio.validation import check_labels, check_sources, holds_sources, load, rows
from .._utils.arrays import Array, is_array, to_numpy
from .._utils.threads import parallel_map
from ..frontends._features import clips_of

FOLD_ADVICE = (
    "In cross-validation, pass cv=StratifiedKFold() so that every fold has every source. A halving "
    "search draws a few clips whatever their source: give it resource='max_iter' (with the step's "
    "prefix in a pipeline) and max_resources=10, or search over mixtures from make_mixtures."
)


@dataclass(frozen=True)
class Trial:
    """Mixtures, their true sources and a model's estimates."""

    names: list[Any]
    mixtures: list[Array]
    references: list[Array]
    estimates: list[Array]
    #: The clip that each reference came from, as (n_mixtures, n_sources).
    origins: np.ndarray

    def weights(self, sample_weight: Any) -> np.ndarray | None:
        """Return the weight of each score, from those of the clips."""
        if sample_weight is None:
            return None
        weights = np.asarray(to_numpy(sample_weight), dtype=float)
        if (
            weights.shape != (self.origins.max() + 1,)
            or not (weights >= 0).all()
            or not weights.any()
        ):
            raise ValueError("sample_weight must hold one non-negative weight per clip.")
        return weights[self.origins]

    def measure(
        self, metric: Callable[[Array, Array], Any], share_out: Callable[..., Any] = parallel_map
    ) -> np.ndarray:
        """Return a metric for every clip, with clips on the first axis and sources on the last."""
        pairs = zip(self.references, self.estimates)
        return np.array(share_out(lambda pair: _as_numpy(metric(*pair)), pairs))


def _as_numpy(values: Any) -> np.ndarray:
    return (
        np.array([to_numpy(v) for v in values]) if isinstance(values, tuple) else to_numpy(values)
    )


def _order_like(found: list[Any], names: list[Any], n_trained: int) -> list[Any]:
    """Return the held-out labels in the order of the model's outputs."""
    trained = names[:n_trained]
    unknown = [label for label in found if label not in trained]
    if any(label not in found for label in trained) or len(unknown) > len(names) - n_trained:
        free = " and one unknown source" if len(names) > n_trained else ""
        raise ValueError(
            f"The model separates {trained}{free}, but the held-out clips hold {found}. "
            + FOLD_ADVICE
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
        pairs = np.arange(len(clips))[:, None].repeat(references[0].shape[0], axis=1)
    else:
        labels = check_labels(y, len(clips))
        ordered = _order_like(np.unique(labels).tolist(), names, n_trained)
        members = [np.flatnonzero(labels == label) for label in ordered]
        pairs = draw_pairs(members, max(map(len, members)), None)
        if target >= len(members):
            raise ValueError(f"The held-out clips hold none of the source {names[target]!r}.")
        mixtures, references = mix(clips, pairs, target, [tmr_db] * len(pairs))
        X = mixtures
    predicted = predict(X)
    estimates = rows(predicted) if is_array(predicted) else list(predicted)
    if references[0].shape[0] == n_trained < len(names):  # nothing is known of the free source
        names, estimates = names[:n_trained], [own[:n_trained, :] for own in estimates]
    if tuple(estimates[0].shape) != tuple(references[0].shape):
        raise ValueError(
            f"The model returns the shape {tuple(estimates[0].shape)} for a clip whose sources "
            f"have {tuple(references[0].shape)}; give one reference for each of {names}."
        )
    return Trial(names, mixtures, references, estimates, pairs)


def mean_score(values: Sequence[Any] | np.ndarray, weights: np.ndarray | None = None) -> float:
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
            "silent or too short, or have nothing to interfere with them.",
            stacklevel=2,
        )
    return float(np.ma.average(np.ma.masked_invalid(scores), weights=weights))
