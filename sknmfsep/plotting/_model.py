"""What a separator has learned, and how it splits a mixture."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._estimators.composition import require_separator, sole_separator
from .._estimators.wrapper import innermost
from .._utils.arrays import to_numpy
from ._base import RANGE_DB, Display, decibels, frequency_axis, grid, image, plain, pooled


def _first_level(separator: Any) -> np.ndarray:
    return separator.front_end_.frequencies_[separator.front_end_.orders_ == 1]


@dataclass(eq=False, repr=False)
class ComponentsDisplay(Display):
    """Each source's atoms, ordered by their strongest frequency.

    Parameters
    ----------
    atoms : ndarray of shape (n_atoms, n_features)
        The atoms.
    sources : ndarray of shape (n_atoms,)
        The source of each.
    frequencies : ndarray of shape (n_features,)
        In Hz.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure.
    axes_ : ndarray of matplotlib Axes
        One column per source.
    """

    atoms: np.ndarray
    sources: np.ndarray
    frequencies: np.ndarray

    @classmethod
    def from_estimator(cls, estimator: Any, *, figure: Any = None) -> Self:
        """Plot the first level of a separator's atoms; with context, their middle frame.

        Parameters
        ----------
        estimator : estimator
            A fitted separator, or a pipeline or search that holds one. Of a separator that wraps
            another, the NMF separator inside is shown.
        figure : matplotlib Figure, default=None
            An empty figure to draw on.

        Returns
        -------
        display : ComponentsDisplay
            Already plotted.
        """
        separator = innermost(require_separator(estimator))
        atoms, frequencies = to_numpy(separator.components_), _first_level(separator)
        context = separator.model_.view.context
        atoms = atoms.reshape(len(atoms), context, -1)[:, context // 2, : len(frequencies)]
        return cls(atoms, separator.component_sources_, frequencies).plot(figure)

    def _draw(self, figure: Any) -> None:
        names = np.unique(self.sources)
        self.figure_, self.axes_ = grid(figure, 1, len(names), (4.6, 3.2), sharey=True)
        for ax, name in zip(self.axes_[0], names):
            atoms = self.atoms[self.sources == name]
            atoms = atoms[np.argsort(self.frequencies[atoms.argmax(axis=1)], kind="stable")]
            levels = decibels(atoms, self.atoms.max())
            mesh = image(
                ax, np.arange(len(atoms)), self.frequencies, levels, cmap="magma", vmin=-RANGE_DB
            )
            ax.set(title=plain(name), xlabel="Atom")
            frequency_axis(ax, self.frequencies.max())
        self.figure_.colorbar(mesh, ax=self.axes_, label="Level (dB)")


@dataclass(eq=False, repr=False)
class SeparationDisplay(Display):
    """Each source's activations and mask for one mixture.

    A long mixture is drawn with neighbouring frames averaged. Activations are in dB against a
    level that 2% of them exceed.

    Parameters
    ----------
    activations : list of ndarray of shape (n_frames, n_atoms)
        One for each source.
    masks : ndarray of shape (n_sources, n_frames, n_features)
        The gains.
    names : list
        The name of each source.
    times, frequencies : ndarray
        Of the frames in seconds, and of the features in Hz.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure.
    axes_ : ndarray of matplotlib Axes
        Activations above masks, one column per source.
    """

    activations: list[np.ndarray]
    masks: np.ndarray
    names: list[Any]
    times: np.ndarray
    frequencies: np.ndarray

    @classmethod
    def from_estimator(cls, estimator: Any, mixture: Any, *, figure: Any = None) -> Self:
        """Separate one mixture, and plot how.

        Parameters
        ----------
        estimator : estimator
            A fitted separator, alone or behind a front end, or a search over one. Of a separator
            that wraps another, the NMF separator inside is shown, before any refining or turns.
        mixture : array of shape (n_samples,)
            The mixture.
        figure : matplotlib Figure, default=None
            An empty figure to draw on.

        Returns
        -------
        display : SeparationDisplay
            Already plotted.
        """
        separator = innermost(sole_separator(estimator, "SeparationDisplay"))
        masks, names = to_numpy(separator.masks([mixture])[0]), separator.output_names_
        ends = np.cumsum(separator.model_.sizes)[: len(names) - 1]
        activations = np.split(to_numpy(separator.activations([mixture])[0]), ends, axis=1)
        times = np.arange(masks.shape[1]) * separator.front_end_.hop_lengths_[0]
        seconds = times / separator.sample_rate_
        return cls(activations, masks, names, seconds, _first_level(separator)).plot(figure)

    def _draw(self, figure: Any) -> None:
        self.figure_, self.axes_ = grid(figure, 2, len(self.names), (4.6, 2.6), sharex=True)
        times, activations = pooled(self.times), list(map(pooled, self.activations))
        # A few activations are far above the rest, so the largest would leave the panel black.
        values = np.concatenate(activations, axis=1)
        strong = float(np.quantile(values[values > 0], 0.98)) if values.any() else 1.0
        style = {"cmap": "magma", "vmin": -RANGE_DB, "vmax": 0}
        for (top, bottom), name, own, mask in zip(
            self.axes_.T, self.names, activations, self.masks
        ):
            levels = image(top, times, np.arange(own.shape[1]), decibels(own, strong), **style)
            top.set(title=f"{plain(name)}, activations", ylabel="Atom")
            top.yaxis.get_major_locator().set_params(integer=True)
            gains = image(bottom, times, self.frequencies, pooled(mask), vmin=0, vmax=1)
            bottom.set(title=f"{plain(name)}, mask", xlabel="Time (s)")
            frequency_axis(bottom, self.frequencies.max())
        self.figure_.colorbar(levels, ax=self.axes_[0], label="Level (dB)", extend="max")
        self.figure_.colorbar(gains, ax=self.axes_[1], label="Gain")
