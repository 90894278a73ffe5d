"""One page with a model's scores, and examples to see and hear."""

import io
from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np

from .._scoring.evaluation import ScoreTable
from .._training.trials import Trial
from .._utils.arrays import to_numpy
from .._utils.files import PathLike, write_text
from .._utils.pages import audio_uri, data_uri, fill, table
from ..plotting import SpectrogramDisplay
from ..plotting._base import needs_plot_extra

_EXAMPLES, _SECONDS = 4, 15


def check_report_extras() -> None:
    """Refuse before the work if the report could not be drawn."""
    with needs_plot_extra():
        import matplotlib  # noqa: F401
        import parselmouth  # noqa: F401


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
    return f'<div class="players">{players}</div><img alt="Spectrograms" src="{source}">'


def write_report(
    path: PathLike, trials: Sequence[tuple[float, Trial]], scores: ScoreTable, rate: int
) -> None:
    """Write the mean scores, and examples that run from the worst mixture to the best."""
    cases = [(ratio, trial, clip) for ratio, trial in trials for clip in range(len(trial.mixtures))]
    rows = np.arange(len(scores["clip"])).reshape(len(cases), -1)
    metric = next(iter(scores.n_omitted))
    ranking = np.ma.masked_invalid(scores[metric][rows]).mean(axis=1).argsort()
    sections = []
    for rank in np.unique(np.linspace(0, len(cases) - 1, _EXAMPLES).round().astype(int)):
        _, trial, clip = cases[ranking[rank]]
        own = ScoreTable({name: column[rows[ranking[rank]]] for name, column in scores.items()})
        title = f"<h2>Mixture {clip}: number {len(cases) - rank} of {len(cases)}</h2>"
        sections.append(title + table(own.cells()) + _example(trial, clip, rate))
    summary = (
        f"Mean scores over {len(cases)} mixtures. The examples run from the worst by {metric} to "
        f"the best, and show at most {_SECONDS} s. {scores.omissions()}"
    )
    means = table(scores.mean("tmr_db", "source").cells())
    write_text(
        path,
        fill(
            Path(__file__).with_suffix(".html"),
            summary=escape(summary),
            means=means,
            examples="".join(sections),
        ),
    )
