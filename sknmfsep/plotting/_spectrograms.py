"""Spectrograms of a mixture, its sources and their estimates."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from importlib.util import find_spec
from typing import Any, Self

import numpy as np

from .._audio.blocks import count_frames
from .._estimators.composition import require_separator
from .._utils.arrays import to_numpy
from ..frontends import STFTTransformer
from ._base import RANGE_DB, decibels, frequency_axis, grid, image, plain, pooled

_LOWEST_PITCH, _HIGHEST_PITCH = 60, 500


def pitch_track(audio: np.ndarray, sample_rate: int) -> tuple[np.ndarray, np.ndarray]:
    """Return times, and the pitch in Hz by Praat's method; NaN where there is no voice."""
    import parselmouth

    if len(audio) < 4 * sample_rate / _LOWEST_PITCH:
        return np.zeros(0), np.zeros(0)
    sound = parselmouth.Sound(audio.astype(float), sample_rate)
    pitch = sound.to_pitch(pitch_floor=_LOWEST_PITCH, pitch_ceiling=_HIGHEST_PITCH)
    frequencies = pitch.selected_array["frequency"]
    return pitch.xs(), np.where(frequencies > 0, frequencies, np.nan)


@dataclass(eq=False, repr=False)
class SpectrogramDisplay:
    """Spectrograms of a mixture and of each source's truth and estimate.

    Parameters
    ----------
    mixture : array of shape (n_samples,)
        The mixture.
    estimates : array of shape (n_sources, n_samples)
        The separated sources.
    references : array of shape (n_sources, n_samples), default=None
        The true sources.
    names : sequence, default=None
        The name of each source.
    sample_rate : int, default=16000
        Samples per second.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure.
    axes_ : ndarray of matplotlib Axes
        The mixture in the first row, then one row per source.
    """

    mixture: Any
    estimates: Any
    references: Any = None
    _: KW_ONLY
    names: Sequence[Any] | None = None
    sample_rate: int = 16000

    @classmethod
    def from_estimator(
        cls, estimator: Any, mixture: Any, references: Any = None, **options: Any
    ) -> Self:
        """Separate one mixture, and plot it.

        Parameters
        ----------
        estimator : estimator
            A fitted separator, or a pipeline or search that holds one.
        mixture : array of shape (n_samples,)
            The mixture.
        references : array of shape (n_sources, n_samples), default=None
            The true sources.
        **options
            Passed to `plot`.

        Returns
        -------
        display : SpectrogramDisplay
            Already plotted.
        """
        separator = require_separator(estimator)
        names, rate = separator.output_names_, separator.sample_rate_
        estimates = estimator.predict([mixture])[0]
        return cls(mixture, estimates, references, names=names, sample_rate=rate).plot(**options)

    def plot(self, figure: Any = None, *, pitch: bool = False) -> Self:
        """Draw the panels, all on one scale.

        Parameters
        ----------
        figure : matplotlib Figure, default=None
            An empty figure to draw on.
        pitch : bool, default=False
            Whether to draw each source's pitch, as Praat tracks it in speech. Without Parselmouth,
            the panels are drawn with no pitch and a warning.

        Returns
        -------
        self : SpectrogramDisplay
            With `figure_` and `axes_`.
        """
        if pitch and find_spec("parselmouth") is None:
            warnings.warn(
                "The pitch tracks are left out; run pip install praat-parselmouth to draw them.",
                stacklevel=2,
            )
            pitch = False
        columns = {"truth": self.references, "estimate": self.estimates}
        columns = {kind: to_numpy(audio) for kind, audio in columns.items() if audio is not None}
        names = range(len(columns["estimate"])) if self.names is None else self.names
        panels = {(0, 0): ("Mixture", to_numpy(self.mixture))}
        for column, (kind, sources) in enumerate(columns.items()):
            for row, (name, audio) in enumerate(zip(names, sources), start=1):
                panels[row, column] = f"{plain(name)}, {kind}", audio
        if len(columns) == 2:
            panels[0, 1] = panels[0, 0]
        self.figure_, self.axes_ = grid(
            figure, len(names) + 1, len(columns), (4.6, 2.2), sharex=True, sharey=True
        )
        stft = STFTTransformer(self.sample_rate).fit()
        spectra = [pooled(frames) for frames in stft.transform([a for _, a in panels.values()])]
        n_frames = count_frames(len(panels[0, 0][1]), stft.hop_lengths_[0])
        times = pooled(np.arange(n_frames) * stft.hop_lengths_[0] / self.sample_rate)
        for (place, (title, audio)), frames in zip(panels.items(), spectra):
            ax, levels = self.axes_[place], decibels(frames, spectra[0].max())
            mesh = image(ax, times, stft.frequencies_, levels, cmap="magma", vmin=-RANGE_DB, vmax=0)
            if pitch and place[0]:
                ax.plot(*pitch_track(audio, self.sample_rate), color="#0090ff", linewidth=2)
            ax.set(title=title, xlabel="Time (s)")
            frequency_axis(ax, self.sample_rate / 2)
        self.figure_.colorbar(mesh, ax=self.axes_, label="Level (dB)", aspect=40)
        return self
