"""A table of scores by clip and source."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._audio.pauses import fingerprint
from .._audio.validation import check_sources, holds_sources, pieces, rows, source_index
from .._estimators.composition import find_separator
from .._measures.bss import FLOOR_DB
from .._training.trials import Trial
from .._utils.arrays import namespace, to_numpy
from .._utils.files import PathLike, write_csv
from ..frontends._features import clips_of
from .scorers import named_metrics, outputs_of, run_trials

KEYS = ("tmr_db", "clip", "source")
_HEADINGS = {
    "source": "Source",
    **{name: f"{name.upper().replace('_', '-')} (dB)" for name in ("sdr", "sir", "sar", "si_sdr")},
    **{name: name.upper() for name in ("stoi", "estoi", "pesq")},
    "pesq_nb": "Narrow-band PESQ",
    "pesq_raw": "Raw PESQ",
    "leakage": "Output when absent (dB)",
    "leakage_alone": "Leakage when alone (dB)",
}


class ScoreTable(dict[str, np.ndarray]):
    """Columns of equal length by name, which ``pandas.DataFrame`` accepts as they are.

    Printing it shows each source's means, and counts the scores that were left out.
    """

    def mean(self, *by: str) -> "ScoreTable":
        """Average every score within groups of rows, leaving out those that do not exist.

        Parameters
        ----------
        *by : str
            The columns whose values make a group, such as "source" and "tmr_db".

        Returns
        -------
        means : ScoreTable
            One row per group.
        """
        groups = defaultdict(list)
        for row in range(len(next(iter(self.values())))):
            groups[tuple(str(self[name][row]) for name in by)].append(row)
        table = ScoreTable({name: self[name][[rows[0] for rows in groups.values()]] for name in by})
        for name in (name for name in self if name not in KEYS):
            masked = [np.ma.masked_invalid(self[name][rows]) for rows in groups.values()]
            table[name] = np.array([m.mean() if m.count() else np.nan for m in masked])
        return table

    @property
    def n_omitted(self) -> dict[str, int]:
        """For each metric, how many references were silent or too short."""
        names = [n for n in self if n not in (*KEYS, "leakage") and not n.endswith("_improvement")]
        return {name: int(np.isnan(self[name]).sum()) for name in names}

    def to_csv(self, path: PathLike) -> None:
        """Write the table; a label that a spreadsheet would run as a formula stays text.

        Parameters
        ----------
        path : str or path
            The file, which is replaced whole.
        """
        write_csv(path, list(self), zip(*(column.tolist() for column in self.values())))

    def cells(self) -> list[list[str]]:
        """Return the header and the rows as text, without the columns that are empty.

        Returns
        -------
        cells : list of list of str
            The header comes first.
        """
        columns = [
            [name, *(_text(value, name) for value in column.tolist())]
            for name, column in self.items()
            if column.dtype.kind != "f" or not np.isnan(column).all()
        ]
        return [list(row) for row in zip(*columns)]

    def __str__(self) -> str:
        by = [name for name in ("tmr_db", "source") if name in self]
        cells = (self.mean(*by) if "clip" in self else self).cells()
        widths = [max(map(len, column)) for column in zip(*cells)]
        lines = ["  ".join(cell.rjust(width) for cell, width in zip(row, widths)) for row in cells]
        return "\n".join([*lines, self.omissions() if "clip" in self else ""]).rstrip()

    def omissions(self) -> str:
        """Say how many scores were left out, if any.

        Returns
        -------
        text : str
            A sentence, or nothing.
        """
        counts = ", ".join(f"{count} {name}" for name, count in self.n_omitted.items() if count)
        return counts and f"Left out, as the reference is silent, too short or alone: {counts}."


def _text(value: Any, name: str) -> str:
    if not isinstance(value, float):
        return str(value)
    return "-" if np.isnan(value) else f"{value:g}" if name in KEYS else f"{value:.2f}"


def heading(column: str) -> str:
    """Return a column's name in words, with its unit."""
    metric = column.removesuffix("_improvement")
    words, bracket, unit = _HEADINGS.get(metric, metric).partition(" (")
    return words + column[len(metric) :].replace("_", " ") + bracket + unit


def _energy(audio: Any) -> np.ndarray:
    return np.square(to_numpy(audio), dtype=float).sum(axis=-1)


def _level(shares: Any) -> np.ndarray:
    return 10 * np.log10(np.maximum(shares, 10 ** (FLOOR_DB / 10)))


def _leakage(mixture: Any, references: Any, estimates: Any) -> np.ndarray:
    """Return the level, against the mixture's, of each output whose source is absent."""
    absent, total = ~to_numpy(references).any(axis=1), _energy(mixture)
    if not absent.any() or not total:
        return np.full(absent.shape, np.nan)
    return np.where(absent, _level(_energy(estimates) / total), np.nan)


def leakage_alone(estimator: Any, trials: Sequence[tuple[float, Trial]]) -> dict[Any, float]:
    """Separate each source's clips unmixed, and return the level of all other outputs in dB."""
    trial, levels = trials[0][1], {}
    for source, name in enumerate(trial.names):
        _, distinct = np.unique(trial.origins[:, source], return_index=True)
        clips = [clip for row in distinct if _energy(clip := trial.references[row][source, :])]
        # Shares are averaged before the logarithm, so a few perfect clips cannot hide the rest.
        shares = [
            np.delete(_energy(outputs), source).sum() / _energy(clip)
            for clip, outputs in zip(clips, estimator.predict(clips) if clips else [])
        ]
        levels[name] = float(_level(np.mean(shares))) if shares else np.nan
    return levels


def mean_scores(scores: ScoreTable, leakage: dict[Any, float] | None) -> ScoreTable:
    """Return the means by level and source, beside each source's `leakage_alone`."""
    means = scores.mean("tmr_db", "source")
    if leakage is not None:
        means["leakage_alone"] = np.array([leakage[name] for name in means["source"].tolist()])
    return means


def target_name(scores: ScoreTable, target: Any) -> str:
    """Return the source whose level `tmr_db` is."""
    names = list(dict.fromkeys(scores["source"].tolist()))
    return str(names[0 if target is None else source_index(target, names)])


def summarize_scores(scores: ScoreTable, leakage: dict[Any, float], target: Any = None) -> str:
    """Return the means and the leakage as text, with notes on how to read them."""
    lines = [
        str(mean_scores(scores, leakage)),
        f"tmr_db: the level of {target_name(scores, target)} against the rest in dB, in every row.",
        "leakage_alone: how much of the source, heard alone, lands in the other outputs, in dB.",
        scores.omissions(),
    ]
    return "\n".join(lines).rstrip()


def tabulate(trials: Sequence[tuple[float, Trial]], metrics: Any, rate: int | None) -> ScoreTable:
    """Score trials, each with its mixing level."""
    columns = defaultdict(list)
    for ratio, trial in trials:
        shape = len(trial.mixtures), len(trial.names)
        columns["tmr_db"].append(np.full(shape, ratio))
        columns["clip"].append(np.indices(shape)[0])
        mixed_kinds = len({type(name) for name in trial.names}) > 1
        columns["source"].append(
            np.resize(np.array(trial.names, object if mixed_kinds else None), shape)
        )
        pairs = zip(trial.mixtures, trial.references)
        untouched = replace(
            trial, estimates=[namespace(x).broadcast_to(x, y.shape) for x, y in pairs]
        )
        done: dict[Any, np.ndarray] = {}
        done_untouched: dict[Any, np.ndarray] = {}
        for name, metric in named_metrics(metrics, {}).items():
            scores = metric.measure(trial, rate, done)
            columns[name].append(scores)
            if name != "sar":  # a mixture has no artefacts to improve on
                before = metric.measure(untouched, rate, done_untouched)
                columns[f"{name}_improvement"].append(scores - before)
        leakage = map(_leakage, trial.mixtures, trial.references, trial.estimates)
        columns["leakage"].append(np.array(list(leakage)))
    return ScoreTable({name: np.concatenate(parts).ravel() for name, parts in columns.items()})


def warn_if_trained_on(estimator: Any, X: Any, y: Any) -> None:
    """Say when the audio to be scored is what the model learned from."""
    if (separator := find_separator(estimator)) is None or y is None:
        return
    clips = clips_of(X).items
    if holds_sources(y):
        clips = [source for group in check_sources(y, clips) for source in rows(group)]
    prints = [fingerprint(next(pieces(clip))) for clip in clips]
    if known := int(np.isin(prints, separator.fingerprints_).sum()):
        warnings.warn(
            f"The model was trained on {known} of these {len(clips)} clips, so the scores are too "
            "high; evaluate on other recordings.",
            stacklevel=3,
        )


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    metrics: Any = ("sdr", "sir", "sar", "si_sdr"),
    tmr_db: float | Sequence[float] = 0.0,
    target: Any = None,
) -> ScoreTable:
    """Separate held-out audio, and score every source of every clip.

    Parameters
    ----------
    estimator : estimator
        A fitted separator, or a pipeline or search that holds one.
    X : array of shape (n_clips, n_samples), or list of 1-D arrays
        Mixtures, or clean clips to be mixed.
    y : sources or labels
        The sources of each mixture, or the label of each clean clip.
    metrics : sequence or mapping, default=("sdr", "sir", "sar", "si_sdr")
        Names or functions, as for :func:`make_separation_scorer`.
    tmr_db : float or sequence of float, default=0.0
        The level or levels at which labelled clips are mixed.
    target : label or int, default=None
        The source that `tmr_db` refers to, in the rows of every source; by default the first.

    Returns
    -------
    table : ScoreTable
        A row for each level, clip and source. The columns are ``tmr_db``, ``clip``, ``source``;
        each metric, and its ``_improvement`` over the mixture; and ``leakage``, the level in dB
        against the mixture of an output whose source is absent. NaN marks what does not apply.

    Examples
    --------
    >>> from sknmfsep import SupervisedNMFSeparator
    >>> from sknmfsep.datasets import load_demo_speech
    >>> from sknmfsep.metrics import evaluate
    >>> clips, labels = load_demo_speech(return_X_y=True)
    >>> separator = SupervisedNMFSeparator(16, random_state=0).fit(clips[4:], labels[4:])
    >>> list(evaluate(separator, clips[:4], labels[:4], metrics=["sdr"]))
    ['tmr_db', 'clip', 'source', 'sdr', 'sdr_improvement', 'leakage']
    """
    for metric in named_metrics(metrics, {}).values():
        metric.check_extras()
    warn_if_trained_on(estimator, X, y)
    trials = run_trials(estimator, X, y, tmr_db, target)
    return tabulate(trials, metrics, outputs_of(estimator, y)[2])
