"""What one dictionary sees of a front end's features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._nmf.frames import norms
from .._utils.arrays import Array, cast, namespace, resident, take
from .._utils.parameters import check_number
from ..frontends._analyser import Analyser
from ..frontends._levels import stack_levels


@dataclass(frozen=True)
class View:
    """The lowest `n_levels` side by side, at the frame rate of `level` (counted from zero).

    Runs of first-level features are summed into bands of the given `widths`. High harmonics move
    too fast for atoms to follow, so this costs no quality and saves most of the work.
    """

    level: int
    n_levels: int
    context: int
    widths: tuple[int, ...]

    @classmethod
    def of(
        cls, front_end: Analyser, level: int, n_levels: int, context: int, resolution: float | None
    ) -> "View":
        """Return the view whose bands are at most ``frequency / resolution`` wide."""
        frequencies = front_end.frequencies_[front_end.orders_ == 1]
        if resolution is None or level or len(frequencies) < 2:
            return cls(level, n_levels, context, (1,) * len(frequencies))
        check_number(resolution, "resolution", positive=True)
        spacings = np.abs(np.gradient(frequencies)) + 1e-9
        allowed = np.maximum(frequencies / (resolution * spacings) + 1e-6, 1)
        widths, start = [], 0
        while start < len(frequencies):
            widths.append(int(min(allowed[start], len(frequencies) - start)))
            start += widths[-1]
        return cls(level, n_levels, context, tuple(widths))

    @property
    def n_bands(self) -> int:
        """How many bands the first level becomes."""
        return len(self.widths)

    @cached_property
    def _band_of(self) -> np.ndarray:
        return np.repeat(np.arange(self.n_bands), self.widths)

    @cached_property
    def _sums(self) -> tuple[int, np.ndarray]:
        """How many features lead that stay alone, and the matrix that sums the others."""
        alone = int(np.argmax(np.array(self.widths) > 1))
        return alone, (self._band_of[alone:, None] == np.arange(alone, self.n_bands)).astype("f4")

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return View, (self.level, self.n_levels, self.context, self.widths)

    def pool(self, frames: Array) -> Array:
        """Sum first-level features into bands."""
        if self.n_bands == len(self._band_of):
            return frames
        alone, sums = self._sums
        summed = frames[:, alone:] @ resident(sums, frames)
        return namespace(frames).concat([frames[:, :alone], summed], axis=1)

    def spread(self, values: Array) -> Array:
        """Give every first-level feature its band's value; later columns stay as they are."""
        if self.n_bands == len(self._band_of):
            return values
        later = np.arange(self.n_bands, values.shape[-1])
        return take(values, np.concatenate([self._band_of, later]), axis=values.ndim - 1)

    def frames(self, levels: Sequence[Array], hops: Sequence[int]) -> Array:
        """Return the view's frames, before any context is added."""
        return stack_levels([self.pool(levels[0]), *levels[1 : self.n_levels]], hops, self.level)

    def components(self, atoms: Array) -> tuple[Array, Array]:
        """Return unit-norm atoms over the front end's own features, and the norms they had."""
        xp = namespace(atoms)
        by_lag = xp.reshape(atoms, (atoms.shape[0], self.context, -1))
        widths = np.concatenate([self.widths, np.ones(by_lag.shape[2] - self.n_bands)])
        atoms = xp.reshape(self.spread(by_lag / cast(widths, atoms)), (atoms.shape[0], -1))
        lengths = norms(atoms)
        return atoms / lengths, lengths[:, 0]
