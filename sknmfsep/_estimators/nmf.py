"""What the two NMF separators show of their model."""

from typing import Any

import numpy as np

from .._audio.blocks import Signal
from .._audio.validation import load
from .._utils.arrays import Array
from .._utils.threads import parallel_map, threads
from .base import BaseSeparator


class NMFSeparator(BaseSeparator):
    """A separator whose stage has atoms, activations and masks."""

    @property
    def components_(self) -> Array:
        """Every source's atoms, stacked."""
        return self.model_.components()[0]

    @property
    def component_sources_(self) -> np.ndarray:
        """The source of each atom."""
        return np.repeat(self.sources_, self.model_.sizes)

    def _framewise(self, X: Any, method: str) -> Any:
        features, stage = self._fitted_features(X), self.model_

        def of_clip(index: int) -> Array:
            clip = Signal(load(features.clips.items[index])[None, :], features.levels[index])
            return stage.framewise(clip, getattr(stage, method))

        with threads(self.n_jobs, features.clips.items[0]):
            return features.clips.pack(parallel_map(of_clip, range(len(features))))

    def activations(self, X: Any) -> Array | list[Array]:
        """Return how strongly each atom sounds in each frame.

        Parameters
        ----------
        X : Features, array of shape (n_clips, n_samples), or list of 1-D arrays
            The mixtures.

        Returns
        -------
        activations : array of shape (n_clips, n_frames, n_atoms), or list of 2-D arrays
            Columns follow the rows of `components_`, then any free atoms.
        """
        return self._framewise(X, "activations")

    def masks(self, X: Any) -> Array | list[Array]:
        """Return the gains that split each mixture.

        Parameters
        ----------
        X : Features, array of shape (n_clips, n_samples), or list of 1-D arrays
            The mixtures.

        Returns
        -------
        masks : array of shape (n_clips, n_sources, n_frames, n_features), or list of 3-D arrays
            On the front end's first level.
        """
        return self._framewise(X, "masks")
