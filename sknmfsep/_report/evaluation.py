"""One page with a model's scores, and examples to see and hear."""

import io
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from .._scoring.evaluation import ScoreTable, heading, mean_scores, target_name
from .._training.trials import Trial
from .._utils.arrays import to_numpy
from .._utils.files import PathLike, write_text
from .._utils.pages import audio_uri, data_uri, fill, scrolling, table
from ..plotting import SpectrogramDisplay
from ..plotting._base import needs_plot_extra

_EXAMPLES, _SECONDS = 4, 15
_MEANINGS = {
    "sdr": "Signal-to-distortion ratio: the source against all errors. Higher is better.",
    "sir": "Signal-to-interference ratio: the source against the other sources. Higher is better.",
    "sar": "Signal-to-artefact ratio: the sources against what separation added. Higher is better.",
    "si_sdr": "Scale-invariant SDR, which forgives only a change of level. Higher is better.",
    "stoi": "Predicted intelligibility, up to 1. Higher is better.",
    "estoi": "Predicted intelligibility under fluctuating noise, up to 1. Higher is better.",
    **dict.fromkeys(
        ("pesq", "pesq_nb", "pesq_raw"), "Predicted quality, up to about 4.5. Higher is better."
    ),
    "leakage": "The output of a source that is absent, against the mixture. Lower is better.",
    "leakage_alone": "How much of the source, heard alone, lands in the other outputs. Lower is "
    "better.",
}


def check_report_extras() -> None:
    """Refuse before the work if the report could not be drawn."""
    with needs_plot_extra():
        import matplotlib  # noqa: F401


def _example(trial: Trial, clip: int, rate: int) -> str:
    from matplotlib.figure import Figure

    mixture, references, estimates = (
        to_numpy(audio[clip])[..., : _SECONDS * rate]
        for audio in (trial.mixtures, trial.references, trial.estimates)
    )
    figure, picture = Figure((10, 2.2 * len(trial.names) + 2.6), layout="constrained"), io.BytesIO()
    display = SpectrogramDisplay(
        mixture, estimates, references, names=trial.names, sample_rate=rate
    )
    display.plot(figure)
    figure.savefig(picture, format="jpeg", dpi=100)
    sounds = [("Mixture", mixture)]
    for name, truth, estimate in zip(trial.names, references, estimates):
        sounds += [(f"{name}, truth", truth), (f"{name}, estimate", estimate)]
    # One gain for all keeps their levels comparable, and none clips.
    gain = 0.9 / (max(np.abs(audio).max() for _, audio in sounds) or 1)
    players = "".join(
        f"<figure><figcaption>{escape(name)}</figcaption>"
        f'<audio controls src="{audio_uri(gain * audio, rate)}"></audio></figure>'
        for name, audio in sounds
    )
    source = data_uri("image/jpeg", picture.getvalue())
    image = f'<img alt="Spectrograms of the mixture, truths and estimates" src="{source}">'
    return f'<div class="players">{players}</div>{scrolling(image, "Spectrograms")}'


def _table(scores: ScoreTable, level: str, name: str) -> str:
    columns = ["source", *(column for column in scores if column not in ("source", "clip"))]
    header, *rows = ScoreTable({column: scores[column] for column in columns}).cells()
    return table([[level if cell == "tmr_db" else heading(cell) for cell in header], *rows], name)


def _definitions(pairs: Sequence[tuple[str, object]]) -> str:
    items = (f"<dt>{escape(term)}</dt><dd>{escape(str(text))}</dd>" for term, text in pairs)
    return f"<dl>{''.join(items)}</dl>"


def _choose(scores: np.ndarray, metric: str) -> list[tuple[int, str]]:
    """Return the examples and their titles, from scores of shape (n_mixtures, n_sources)."""
    scored = np.flatnonzero(~np.isnan(scores).all(axis=1))
    if not len(scored):
        return [(0, f"A mixture with no {metric} score")]
    ranking, count = scored[np.nanmean(scores[scored], axis=1).argsort()], len(scored)
    if count == 1:
        return [(ranking[0], f"The only mixture scored by {metric}")]
    ends = {0: "Worst", count - 1: "Best"}
    return [
        (ranking[rank], f"{ends.get(rank, 'In between')}: {count - rank} of {count} by {metric}")
        for rank in np.unique(np.linspace(0, count - 1, _EXAMPLES).round().astype(int)).tolist()
    ]


def write_report(
    path: PathLike,
    trials: Sequence[tuple[float, Trial]],
    scores: ScoreTable,
    rate: int,
    *,
    model: PathLike | None = None,
    files: Sequence[PathLike] = (),
    clip_names: Sequence[PathLike] = (),
    target: Any = None,
    leakage: dict[Any, float] | None = None,
) -> None:
    """Write the mean scores, and examples that run from the worst mixture to the best.

    `files` are the held-out folder or files as the user gave them, and `clip_names` says where each
    clip came from. `target` is that of the trials, and `leakage` is from `leakage_alone`.
    """
    cases = [(trial, clip) for _, trial in trials for clip in range(len(trial.mixtures))]
    rows = np.arange(len(scores["clip"])).reshape(len(cases), -1)
    metric, reference = next(iter(scores.n_omitted)), target_name(scores, target)
    level = f"Level of {reference} (dB)"
    sections = []
    for case, title in _choose(scores[metric][rows], heading(metric).removesuffix(" (dB)")):
        trial, clip = cases[case]
        own = ScoreTable({name: column[rows[case]] for name, column in scores.items()})
        facts: list[tuple[str, object]] = [("Clip", clip)]
        if len(clip_names):
            facts += [(str(n), clip_names[i]) for n, i in zip(trial.names, trial.origins[clip])]
        sections.append(
            f"<section><h3>{escape(title)}</h3>{_definitions(facts)}"
            f"{_table(own, level, 'Scores')}{_example(trial, clip, rate)}</section>"
        )
    means = mean_scores(scores, leakage)
    shown = means.cells()[0]
    terms = [(heading(name), _MEANINGS[name]) for name in shown if name in _MEANINGS]
    if any(name.endswith("_improvement") for name in shown):
        terms.append(("Improvement", "The estimate's score minus that of the untouched mixture."))
    if "tmr_db" in shown:
        meaning = (
            f"How far {reference} is above the rest of the mixture, in the rows of every source."
        )
        terms.insert(0, (level, meaning))
    about = {"Model": model, "Audio": ", ".join(map(str, files)), "Mixtures": len(cases)}
    page = fill(
        Path(__file__).with_suffix(".html"),
        about=_definitions([(term, fact) for term, fact in about.items() if fact]),
        means=_table(means, level, "Mean scores"),
        omissions=escape(scores.omissions()),
        terms=_definitions(terms),
        seconds=str(_SECONDS),
        examples="".join(sections),
    )
    write_text(path, page)
