"""Scorers for scikit-learn's searches and cross-validation."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count
from typing import Any

import numpy as np

from .._audio.mixing import check_ratios
from .._audio.validation import holds_sources, source_index
from .._estimators.composition import find_separator
from .._measures.bss import bss_eval, sdr, si_sdr
from .._measures.pairs import by_the_rule, usable
from .._measures.perceptual import mapping_for, pesq, pesq_package, stoi
from .._training.trials import Trial, mean_score, run_trial
from .._utils.arrays import to_numpy
from .._utils.parameters import check_choice
from .._utils.threads import threads

# Each name's function, and its place among that function's results if there are several.
_METRICS: dict[str, tuple[Callable[..., Any], int | None]] = {
    "sdr": (sdr, None),
    "sir": (bss_eval, 1),
    "sar": (bss_eval, 2),
    "si_sdr": (si_sdr, None),
    "stoi": (stoi, None),
    "estoi": (partial(stoi, extended=True), None),
    "pesq": (pesq, None),
    "pesq_nb": (partial(pesq, mode="nb"), None),
    "pesq_raw": (partial(pesq, raw=True), None),
}
_OURS = (sdr, si_sdr, bss_eval, stoi, pesq)
_CUSTOM_FLOOR = -1e12
TAKEN = ("tmr_db", "clip", "source", "leakage")


def _guarded(
    function: Callable[..., Any], sign: float, floor: float, reference: Any, estimate: Any
) -> np.ndarray:
    """Hold a user's metric to our conventions: NaN for silence, and the floor for failure."""

    def measure(truth: np.ndarray, found: np.ndarray) -> np.ndarray:
        values = sign * np.asarray(function(truth, found), dtype=float)
        return np.nan_to_num(values, nan=floor, neginf=floor, posinf=-_CUSTOM_FLOOR)

    return by_the_rule(measure, to_numpy(reference), to_numpy(estimate), floor)


@dataclass(frozen=True)
class Metric:
    """A metric by name or as a function, with its options."""

    metric: str | Callable[..., Any]
    options: dict[str, Any] = field(default_factory=dict)
    sign: float = 1.0
    floor: float = _CUSTOM_FLOOR

    def __post_init__(self) -> None:
        if self.metric is bss_eval:
            raise ValueError("bss_eval gives three metrics; name one: 'sdr', 'sir' or 'sar'.")
        if not callable(self.metric):
            check_choice(self.metric, "metric", tuple(_METRICS))

    def check_extras(self) -> None:
        """Refuse before the work a metric whose package is missing."""
        if self.metric is pesq or str(self.metric).startswith("pesq"):
            pesq_package()

    def measure(self, trial: Trial, rate: int | None, done: dict[Any, np.ndarray]) -> np.ndarray:
        """Return (n_clips, n_sources) scores; `done` shares one computation among its metrics."""
        function, part = (self.metric, None) if callable(self.metric) else _METRICS[self.metric]
        options = dict(self.options)
        if "sample_rate" in inspect.signature(function).parameters:
            given = options.setdefault("sample_rate", rate)
            if given is None or rate not in (None, given):
                raise ValueError(
                    f"The metric has sample_rate={given} but the model has {rate}; give it only "
                    "for a model that has no rate of its own."
                )
        bound = partial(function, **options)
        if bound.func not in _OURS:
            # A user's function may not be safe in threads.
            guarded = partial(_guarded, bound, self.sign, self.floor)
            return np.array(list(map(guarded, trial.references, trial.estimates)))
        key = function, repr(options)
        if key not in done:
            n_samples = sum(math.prod(sources.shape) for sources in trial.references)
            share_out = mapping_for(bound.func, n_samples / options.get("sample_rate", math.inf))
            with threads(like=trial.mixtures[0]):
                done[key] = trial.measure(bound, share_out)
        scores = done[key] if part is None else done[key][:, part]
        if self.sign < 0:  # a failed estimate's floor must not become the best score
            answered = np.array(list(map(usable, trial.estimates)))
            return np.where(answered | np.isnan(scores), -scores, self.floor)
        return scores


def named_metrics(metrics: Any, options: dict[str, Any]) -> dict[str, Metric]:
    """Return metrics by name, from a name, a sequence of names or functions, or a mapping."""
    if isinstance(metrics, str) or callable(metrics):
        metrics = [metrics]
    if not isinstance(metrics, Mapping):
        listed, metrics = metrics, {}
        for metric in listed:
            name = getattr(metric, "__name__", str(metric))
            names = chain([name], (f"{name}_{number}" for number in count(2)))
            metrics[
                next(n for n in names if n not in TAKEN and metrics.get(n, metric) == metric)
            ] = metric
    if taken := set(metrics) & set(TAKEN):
        raise ValueError(f"A table has columns named {sorted(taken)} already; rename the metric.")
    return {name: Metric(metric, options) for name, metric in metrics.items()}


def outputs_of(model: Any, y: Any) -> tuple[list[Any], int, int | None]:
    """Return a model's output names, how many of them were trained, and its sample rate."""
    if (separator := find_separator(model)) is not None:
        return separator.output_names_, len(separator.sources_), separator.sample_rate_
    names = list(range(len(y[0]))) if holds_sources(y) else np.unique(y).tolist()
    return names, len(names), None


def run_trials(model: Any, X: Any, y: Any, tmr_db: Any, target: Any) -> list[tuple[float, Trial]]:
    """Separate once for each mixing level; mixtures that are given have no level."""
    names, n_trained, _ = outputs_of(model, y)
    index = 0 if target is None else source_index(target, names)
    run = partial(run_trial, model.predict, names, n_trained, X, y, target=index)
    if holds_sources(y):
        return [(np.nan, run())]
    return [(ratio, run(tmr_db=ratio)) for ratio in check_ratios(tmr_db)]


@dataclass(frozen=True)
class Scorer:
    """A callable ``(estimator, X, y)`` that separates once and averages one metric or several."""

    metrics: Metric | dict[str, Metric]
    source: Any = None
    tmr_db: Any = 0.0

    def __call__(self, estimator: Any, X: Any, y: Any) -> Any:
        names, _, rate = outputs_of(estimator, y)
        metrics = self.metrics if isinstance(self.metrics, dict) else {"": self.metrics}
        for metric in metrics.values():
            metric.check_extras()
        scores: dict[str, list[np.ndarray]] = {name: [] for name in metrics}
        for _, trial in run_trials(estimator, X, y, self.tmr_db, self.source):
            done: dict[Any, np.ndarray] = {}
            name = None if self.source is None else names[source_index(self.source, names)]
            column = slice(None) if name is None else source_index(name, trial.names)
            for name, metric in metrics.items():
                scores[name].append(metric.measure(trial, rate, done)[:, column])
        means = {name: mean_score(values) for name, values in scores.items()}
        return means if isinstance(self.metrics, dict) else means[""]


def make_separation_scorer(
    metric: str | Callable[..., Any],
    *,
    source: Any = None,
    tmr_db: float | Sequence[float] = 0.0,
    greater_is_better: bool = True,
    floor: float = _CUSTOM_FLOOR,
    **options: Any,
) -> Scorer:
    """Make a scorer for a search or cross-validation, from one of our metrics or your own.

    The scorer takes either kind of `y`. Given labels, it mixes the held-out clips itself, the same
    way for every candidate. Silent references are left out of the mean, with a warning that counts
    them.

    Parameters
    ----------
    metric : str or callable
        One of "sdr", "sir", "sar", "si_sdr", "stoi", "estoi", "pesq", "pesq_nb" and "pesq_raw"; or
        a function of ``(reference, estimate)``, each (n_sources, n_samples), that returns one value
        per source. If it has a `sample_rate` parameter, it gets the model's.
    source : label or int, default=None
        The only source to score, which is also the target of `tmr_db`. None scores all.
    tmr_db : float or sequence of float, default=0.0
        The level or levels at which labelled clips are mixed.
    greater_is_better : bool, default=True
        False negates the metric, so that a search minimises it.
    floor : float, default=-1e12
        The score where an estimate is silent or non-finite, or your function gives NaN.
    **options
        Passed to the metric.

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y)`` returns the mean over clips and sources.

    Examples
    --------
    >>> import numpy as np
    >>> from sknmfsep.metrics import make_separation_scorer
    >>> def error(reference, estimate):
    ...     return np.abs(reference - estimate).mean(axis=-1)
    >>> scorer = make_separation_scorer(error, source="woman", greater_is_better=False)
    """
    check_ratios(tmr_db)
    return Scorer(
        Metric(metric, options, 1.0 if greater_is_better else -1.0, floor), source, tmr_db
    )


def make_multimetric_scorer(
    metrics: Any = ("sdr", "sir", "sar"),
    *,
    source: Any = None,
    tmr_db: float | Sequence[float] = 0.0,
) -> Scorer:
    """Make a scorer that separates once and returns several metrics.

    Parameters
    ----------
    metrics : sequence or mapping, default=("sdr", "sir", "sar")
        Names or functions as for :func:`make_separation_scorer`; a mapping names them.
    source, tmr_db
        As for :func:`make_separation_scorer`.

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y)`` returns a dict. Give a search ``refit="sdr"``, or another key.
    """
    check_ratios(tmr_db)
    return Scorer(named_metrics(metrics, {}), source, tmr_db)
