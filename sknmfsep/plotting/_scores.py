"""Scores against the mixing level, a search's parameters, or training time."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from .._audio.validation import holds_sources
from .._estimators.composition import require_separator
from .._estimators.discriminative import DiscriminativeNMFSeparator
from .._scoring.evaluation import ScoreTable, evaluate
from ._base import Display, grid, plain


def _metric_label(name: str) -> str:
    label = name.upper().replace("_IMPROVEMENT", " improvement").replace("_", "-")
    return f"{label} (dB)" if name.startswith(("sdr", "sir", "sar", "si_sdr")) else plain(label)


@dataclass(eq=False, repr=False)
class MixingLevelDisplay(Display):
    """Mean scores against the target-to-masker ratio.

    Parameters
    ----------
    tables : ScoreTable, or mapping of name to ScoreTable
        From :func:`~sknmfsep.metrics.evaluate` at several levels; a mapping compares models.
    metrics : sequence of str, default=("sdr",)
        The columns to draw, a panel each.
    source : label, default=None
        The only source to draw. None draws a line for each.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure.
    axes_ : ndarray of matplotlib Axes
        A column a metric.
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
                    ax.set(xlabel="Target-to-masker ratio (dB)", ylabel=_metric_label(metric))
                    ax.grid(alpha=0.3)
        columns = len(self.metrics) + 1
        self.figure_.legend(
            self.axes_[0, 0].lines, labels, loc="outside lower center", ncols=columns
        )


@dataclass(eq=False, repr=False)
class SearchDisplay(Display):
    """A search's mean scores over two parameters, each the best over any others.

    Parameters
    ----------
    scores : ndarray of shape (n_y_values, n_x_values)
        NaN where nothing was tried.
    x, y : (str, list)
        Each axis's parameter and values.
    label : str, default="Mean test score"
        The name of the scores.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure.
    ax_ : matplotlib Axes
        The heat map.
    """

    scores: np.ndarray
    x: tuple[str, list[Any]]
    y: tuple[str, list[Any]]
    label: str = "Mean test score"

    @classmethod
    def from_search(
        cls,
        search: Any,
        x: str = "n_components",
        y: str = "sparsity",
        *,
        metric: str | None = None,
        figure: Any = None,
    ) -> Self:
        """Plot a fitted search.

        Parameters
        ----------
        search : GridSearchCV or the like
            Fitted.
        x, y : str, default="n_components" and "sparsity"
            Parameters, with or without their step's prefix.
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

        def axis(name: str) -> tuple[list[Any], list[int]]:
            keys = [k for k in results if k == f"param_{name}" or k.endswith(f"__{name}")]
            if len(keys) != 1:
                searched = [key[6:] for key in results if key.startswith("param_")]
                raise ValueError(f"{name!r} must name one of the searched parameters {searched}.")
            tried = results[keys[0]].tolist()
            values = list({repr(value): value for value in tried}.values())
            if all(isinstance(value, int | float) for value in values):
                values.sort()
            return values, [values.index(value) for value in tried]

        (xs, columns), (ys, rows) = axis(x), axis(y)
        scores = np.full((len(ys), len(xs)), np.nan)
        np.fmax.at(scores, (rows, columns), results[f"mean_test_{metric}"])
        return cls(scores, (x, xs), (y, ys), f"Mean test {metric}").plot(figure)

    def _draw(self, figure: Any) -> None:
        self.figure_, ((self.ax_,),) = grid(figure, 1, 1, (4.4, 3.4))
        mesh = self.ax_.imshow(self.scores, origin="lower", aspect="auto")
        for (row, column), score in np.ndenumerate(self.scores):
            if np.isfinite(score):
                colour = "black" if mesh.norm(score) > 0.6 else "white"
                self.ax_.text(column, row, f"{score:.2f}", ha="center", va="center", color=colour)
        for axis, (name, values) in ((self.ax_.xaxis, self.x), (self.ax_.yaxis, self.y)):
            texts = [f"{v:.3g}" if isinstance(v, float) else plain(v) for v in values]
            axis.set_ticks(range(len(values)), texts)
            axis.set_label_text(name)
        self.figure_.colorbar(mesh, label=self.label)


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
            The separator, or a pipeline or search that holds it.
        figure : matplotlib Figure, default=None
            An empty figure to draw on.

        Returns
        -------
        display : TrainingCurveDisplay
            Already plotted.
        """
        separator = require_separator(estimator)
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
