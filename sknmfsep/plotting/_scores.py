"""Scores against the mixing level, a search's parameters, or training time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from textwrap import fill
from typing import Any, Self

import numpy as np

from .._audio.validation import holds_sources
from .._estimators.composition import require_separator
from .._estimators.discriminative import DiscriminativeNMFSeparator
from .._estimators.wrapper import innermost
from .._scoring.evaluation import ScoreTable, evaluate, heading
from ._base import Display, grid, plain


@dataclass(eq=False, repr=False)
class MixingLevelDisplay(Display):
    """Mean scores against the target-to-masker ratio.

    Parameters
    ----------
    tables : ScoreTable, or mapping of name to ScoreTable
        From :func:`~sknmfsep.metrics.evaluate` at several levels; a mapping compares models.
    metrics : sequence of str, default=("sdr",)
        The columns to draw, one panel each.
    source : label, default=None
        The only source to draw. None draws a line for each.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure.
    axes_ : ndarray of matplotlib Axes
        One column per metric.
    """

    tables: ScoreTable | Mapping[str, ScoreTable]
    metrics: Sequence[str] = ("sdr",)
    _: KW_ONLY
    source: Any = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        clips: Any,
        labels: Any,
        *,
        tmr_db: Sequence[float] = (-10, -5, 0, 5, 10),
        metrics: Sequence[str] = ("sdr",),
        target: Any = None,
        figure: Any = None,
    ) -> Self:
        """Mix held-out clips at each level, and plot the scores.

        Parameters
        ----------
        estimator : estimator
            A fitted separator, or a pipeline or search that holds one.
        clips, labels : clean clips and their sources
            Not used in training.
        tmr_db, metrics, target
            As for :func:`~sknmfsep.metrics.evaluate`.
        figure : matplotlib Figure, default=None
            An empty figure to draw on.

        Returns
        -------
        display : MixingLevelDisplay
            Already plotted.
        """
        if holds_sources(labels):
            raise ValueError("Mixtures have their level already; pass clean clips and labels.")
        table = evaluate(estimator, clips, labels, metrics=metrics, tmr_db=tmr_db, target=target)
        return cls(table, metrics).plot(figure)

    def _draw(self, figure: Any) -> None:
        tables = {"": self.tables} if isinstance(self.tables, ScoreTable) else self.tables
        self.figure_, self.axes_ = grid(figure, 1, len(self.metrics), (3.4, 3.0))
        labels = []
        for model, table in tables.items():
            means = table.mean("source", "tmr_db")
            for source in dict.fromkeys(means["source"]) if self.source is None else [self.source]:
                rows = np.flatnonzero(means["source"] == source)
                rows = rows[np.argsort(means["tmr_db"][rows])]
                alone = model and self.source is not None
                labels.append(plain(model if alone else f"{model} {source}".strip()))
                for ax, metric in zip(self.axes_[0], self.metrics):
                    ax.plot(means["tmr_db"][rows], means[metric][rows], marker="o")
                    ax.set(xlabel="Target-to-masker ratio (dB)", ylabel=plain(heading(metric)))
                    ax.grid(alpha=0.3)
        columns = len(self.metrics) + 1
        self.figure_.legend(
            self.axes_[0, 0].lines, labels, loc="outside lower center", ncols=columns
        )


@dataclass(eq=False, repr=False)
class SearchDisplay(Display):
    """A search's mean scores over one or two parameters, each the best over any others.

    Parameters
    ----------
    scores : ndarray of shape (n_y_values, n_x_values), or (n_x_values,) without `y`
        NaN where nothing was tried.
    x : (str, list)
        The horizontal axis's parameter and values.
    y : (str, list), default=None
        Those of the vertical axis of a heat map. None draws the scores as a curve.
    label : str, default="Mean test score"
        The name of the scores.
    others : sequence of str, default=()
        The parameters over which each score is the best. The title names them.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure.
    ax_ : matplotlib Axes
        The heat map or the curve.
    """

    scores: np.ndarray
    x: tuple[str, list[Any]]
    y: tuple[str, list[Any]] | None = None
    label: str = "Mean test score"
    _: KW_ONLY
    others: Sequence[str] = ()

    @classmethod
    def from_search(
        cls,
        search: Any,
        x: str = "auto",
        y: str | None = "auto",
        *,
        metric: str | None = None,
        figure: Any = None,
    ) -> Self:
        """Plot a fitted search.

        Parameters
        ----------
        search : GridSearchCV or the like
            Fitted.
        x : str, default="auto"
            A parameter, with or without its step's prefix. "auto" is ``n_components`` if that was
            searched, and otherwise the first parameter that is not `y`.
        y : str or None, default="auto"
            A second parameter for a heat map, or None for a curve. "auto" is ``sparsity`` if that
            was searched and is not `x`, and otherwise None.
        metric : str, default=None
            Which score of a multi-metric search; by default the one that it refits on.
        figure : matplotlib Figure, default=None
            An empty figure to draw on.

        Returns
        -------
        display : SearchDisplay
            Already plotted.
        """
        results = search.cv_results_
        metric = metric or (search.refit if isinstance(search.refit, str) else "score")

        tried = {key[6:]: results[key].tolist() for key in results if key.startswith("param_")}
        varied = [key for key in tried if len(_distinct(tried[key])) > 1]
        if x == "auto":
            free = [key for key in varied or tried if key not in _matches(str(y), tried)]
            x = "n_components" if _matches("n_components", free) else next(iter(free), x)
        if y == "auto":
            y = "sparsity" if _matches("sparsity", tried) not in ([], _matches(x, tried)) else None
        axes, places, shown = [], [], []
        for name in [x] if y is None else [y, x]:
            if len(keys := _matches(name, tried)) != 1:
                raise ValueError(f"{name!r} must name one of the searched parameters {[*tried]}.")
            values = _distinct(tried[keys[0]])
            axes.append((name, values))
            places.append([values.index(value) for value in tried[keys[0]]])
            shown += keys
        scores = np.full([len(values) for _, values in axes], np.nan)
        np.fmax.at(scores, tuple(places), results[f"mean_test_{metric}"])
        others = [key for key in varied if key not in shown]
        vertical = None if y is None else axes[0]
        return cls(scores, axes[-1], vertical, f"Mean test {metric}", others=others).plot(figure)

    def _draw(self, figure: Any) -> None:
        self.figure_, ((self.ax_,),) = grid(figure, 1, 1, (4.4, 3.4))
        _name_ticks(self.ax_.xaxis, *self.x)
        if self.others:
            self.ax_.set_title(fill(f"Best over {plain(', '.join(self.others))}", 45), size=10)
        if self.y is None:
            ordered = _are_numbers(self.x[1])
            self.ax_.plot(self.scores, marker="o", linestyle="-" if ordered else "none")
            self.ax_.set(ylabel=plain(self.label), xlim=(-0.5, len(self.scores) - 0.5))
            self.ax_.grid(alpha=0.3)
            return
        mesh = self.ax_.imshow(self.scores, origin="lower", aspect="auto")
        for (row, column), score in np.ndenumerate(self.scores):
            if np.isfinite(score):
                colour = "black" if mesh.norm(score) > 0.6 else "white"
                self.ax_.text(column, row, f"{score:.2f}", ha="center", va="center", color=colour)
        _name_ticks(self.ax_.yaxis, *self.y)
        self.figure_.colorbar(mesh, label=plain(self.label))


def _matches(name: str, parameters: Iterable[str]) -> list[str]:
    return [key for key in parameters if key == name or key.endswith(f"__{name}")]


def _are_numbers(values: list[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values)


def _distinct(tried: list[Any]) -> list[Any]:
    values = list({repr(value): value for value in tried}.values())
    return sorted(values) if _are_numbers(values) else values


def _name_ticks(axis: Any, name: str, values: list[Any]) -> None:
    texts = [f"{value:.3g}" if isinstance(value, float) else plain(value) for value in values]
    axis.set_ticks(range(len(values)), texts)
    axis.set_label_text(plain(name))


@dataclass(eq=False, repr=False)
class TrainingCurveDisplay(Display):
    """The validation curve of discriminative training, against its supervised start.

    Parameters
    ----------
    steps, scores : ndarray of shape (n_checks,)
        The held-out score, in dB, at each step that was checked.
    start_score : float
        That of the supervised model.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure.
    ax_ : matplotlib Axes
        The curve.
    """

    steps: np.ndarray
    scores: np.ndarray
    start_score: float

    @classmethod
    def from_estimator(cls, estimator: Any, *, figure: Any = None) -> Self:
        """Plot a fitted :class:`~sknmfsep.DiscriminativeNMFSeparator`.

        Parameters
        ----------
        estimator : estimator
            The separator, or a pipeline, search or wrapping separator that holds it.
        figure : matplotlib Figure, default=None
            An empty figure to draw on.

        Returns
        -------
        display : TrainingCurveDisplay
            Already plotted.
        """
        separator = innermost(require_separator(estimator))
        if not isinstance(separator, DiscriminativeNMFSeparator):
            raise ValueError("Only a DiscriminativeNMFSeparator has a validation curve.")
        curve = separator.validation_steps_, separator.validation_scores_
        return cls(*curve, separator.start_score_).plot(figure)

    def _draw(self, figure: Any) -> None:
        self.figure_, ((self.ax_,),) = grid(figure, 1, 1, (4.4, 3.0))
        self.ax_.plot(self.steps, self.scores, marker=".", label="Discriminative")
        self.ax_.axhline(self.start_score, color="grey", linestyle="--", label="Supervised start")
        self.ax_.set(xlabel="Step", ylabel="Held-out error under the mixture (dB)")
        self.ax_.legend()
