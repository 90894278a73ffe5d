"""What the displays share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

RANGE_DB = 60
_MOST_FRAMES = 800


class Display:
    """Holds the numbers of a figure, and draws them."""

    _draw: Callable[..., None]

    def plot(self, figure: Any = None) -> Self:
        """Draw the figure.

        Parameters
        ----------
        figure : matplotlib Figure, default=None
            An empty figure to draw on.

        Returns
        -------
        self : display
            With `figure_` and its axes.
        """
        self._draw(figure)
        return self


@contextmanager
def needs_plot_extra() -> Iterator[None]:
    """Say how to install what an import lacks."""
    try:
        yield
    except ImportError as error:
        raise ImportError('Plots need an extra: run pip install ".[plot]" in the clone.') from error


def grid(
    figure: Any, n_rows: int, n_columns: int, size: tuple[float, float], **sharing: Any
) -> Any:
    """Return a figure, new unless given, and its 2-D array of axes; `size` is that of a panel."""
    if figure is None:
        with needs_plot_extra():
            import matplotlib.pyplot as plt
        figure = plt.figure(layout="constrained")
        figure.set_size_inches(size[0] * n_columns + 1, size[1] * n_rows + 0.4)
    return figure, figure.subplots(n_rows, n_columns, squeeze=False, **sharing)


def plain(label: object) -> str:
    """Return a label that matplotlib will not read as mathematics."""
    return str(label).replace("$", r"\$")


def decibels(magnitudes: np.ndarray, peak: float) -> np.ndarray:
    """Return levels against a peak, down to the bottom of the colour scale."""
    return 20 * np.log10(np.maximum(magnitudes / (peak or 1), 10 ** (-RANGE_DB / 20)))


def pooled(frames: np.ndarray) -> np.ndarray:
    """Average runs of frames, the first axis, down to about as many as a panel has pixels."""
    if len(frames) <= _MOST_FRAMES:
        return frames
    return np.array([run.mean(axis=0) for run in np.array_split(frames, _MOST_FRAMES)])


def image(ax: Any, x: np.ndarray, y: np.ndarray, values: np.ndarray, **style: Any) -> Any:
    """Draw values of shape (len(x), len(y)) on axes that may be uneven."""
    return ax.pcolormesh(x, y, values.T, shading="nearest", rasterized=True, **style)


def frequency_axis(ax: Any, highest: float) -> None:
    """Give the low frequencies, where speech has its energy, most of the height."""
    ax.set_yscale("function", functions=(lambda f: np.arcsinh(f / 300), lambda y: 300 * np.sinh(y)))
    ticks = [tick for tick in (0, 250, 500, 1000, 2000, 4000, 8000, 16000) if tick <= highest]
    ax.set(yticks=ticks, ylim=(0, highest), ylabel="Frequency (Hz)")
    ax.label_outer()
