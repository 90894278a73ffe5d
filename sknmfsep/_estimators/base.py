"""What both separators share: taking input, and separating with a fitted model."""

import warnings
from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._audio.validation import (
    check_clip_rates,
    check_clips,
    check_labels,
    check_sources,
    holds_sources,
    load,
)
from .._measures.bss import sdr
from .._utils.arrays import Array, full, namespace
from .._utils.parameters import UntabulatedOutput
from .._utils.threads import parallel_map, threads
from ..frontends import Features, FrontEnd, STFTTransformer
from .blocks import framewise, separate_clip
from .mask_model import MaskModel
from .sampling import Clip
from .trials import FOLD_ADVICE, mean_score, run_trial


class BaseSeparator(UntabulatedOutput, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Separation, for any estimator that can give a `MaskModel`."""

    sample_rate: int | None
    n_jobs: int | None
    front_end_: FrontEnd
    sources_: np.ndarray
    fingerprints_: np.ndarray

    def mask_model(self) -> MaskModel:
        """Return the fitted model, as files and streams use it.

        Returns
        -------
        model : MaskModel
            Maps a block's features to masks.
        """
        raise NotImplementedError

    @property
    def sample_rate_(self) -> int:
        """The rate of the audio that the separator was fitted on."""
        return int(self.front_end_.sample_rate)

    @property
    def output_names_(self) -> list[Any]:
        """The name of each output: `sources_`, then ``"other"`` for any free source."""
        names = self.sources_.tolist()
        free = "other"
        while free in names:
            free += "_"
        return names + [free] * (self.mask_model().n_outputs - len(names))

    @property
    def components_(self) -> Array:
        """Every source's atoms, stacked."""
        return self.mask_model().components()[0]

    @property
    def component_sources_(self) -> np.ndarray:
        """The source of each atom."""
        return np.repeat(self.sources_, self.mask_model().sizes)

    def _features(self, X: Any, fitted: FrontEnd | None) -> Features:
        """Return the input with its front end; waveforms are analysed later, block by block."""
        if fitted is not None and self.sample_rate not in (None, fitted.sample_rate):
            raise ValueError(
                f"The separator was fitted at {fitted.sample_rate} Hz, but now has sample_rate="
                f"{self.sample_rate}; fit it afresh."
            )
        if not isinstance(X, Features):
            clips = check_clips(X)
            _warn_if_not_audio(clips.items)
            rate = getattr(clips.items[0], "sample_rate", 16000)
            front_end = (
                fitted
                or STFTTransformer(rate if self.sample_rate is None else self.sample_rate).fit()
            )
            check_clip_rates(clips.items, front_end.sample_rate)
            return Features(clips, front_end)
        if self.sample_rate not in (None, X.sample_rate):
            raise ValueError(
                f"The separator has sample_rate={self.sample_rate} but its features have "
                f"{X.sample_rate}; set the rate on the front end alone."
            )
        if fitted is not None:
            fitted.check_same(X.front_end)
        return X

    @staticmethod
    def _training_clips(features: Features, y: Any) -> tuple[np.ndarray, list[list[Clip]]]:
        """Return the source names, and each one's clean clips with any levels at hand."""
        waveforms = features.clips.items
        if y is None:
            raise ValueError(
                "Training requires y to be passed, but the target y is None; give a label for "
                "each clean clip, or the sources of each mixture."
            )
        if holds_sources(y):
            groups = check_sources(y, waveforms)
            count = groups[0].shape[0]
            return np.arange(count), [[Clip(group[i, :]) for group in groups] for i in range(count)]
        labels = check_labels(y, len(waveforms))
        clips = [Clip(waveform, features.stored_levels(i)) for i, waveform in enumerate(waveforms)]
        names = np.unique(labels)
        return names, [list(compress(clips, labels == name)) for name in names]

    def _map_clips(
        self, features: Features, function: Callable[[MaskModel, Clip, int], Array]
    ) -> list[Array]:
        model = self.mask_model()

        def apply(index: int) -> Array:
            clip = Clip(load(features.clips.items[index]), features.stored_levels(index))
            return function(model, clip, index)

        with threads(self.n_jobs, features.clips.items[0]):
            return parallel_map(apply, range(len(features)))

    def _fitted_features(self, X: Any) -> Features:
        check_is_fitted(self, "front_end_")
        require_sources(np.array(self.output_names_), 2)
        return self._features(X, self.front_end_)

    def transform(self, X: Any) -> Array | list[Array]:
        """Separate mixtures.

        Parameters
        ----------
        X : Features, array of shape (n_clips, n_samples), or list of 1-D arrays
            The mixtures. Waveforms go through the front end that was fitted.

        Returns
        -------
        estimates : array of shape (n_clips, n_sources, n_samples), or list of 2-D arrays
            Audio in float32, in the order of `output_names_`; a list for a list.
        """
        features = self._fitted_features(X)
        if not features.clips.stacked:
            return self._map_clips(features, lambda model, clip, _: separate_clip(model, clip))
        first = features.clips.items[0]
        out = full((len(features), self.mask_model().n_outputs, first.shape[0]), 0.0, first)
        self._map_clips(features, lambda model, clip, i: separate_clip(model, clip, out[i, ...]))
        return out

    def predict(self, X: Any) -> Array | list[Array]:
        """Separate mixtures; the same as `transform`.

        Parameters
        ----------
        X : Features, array of shape (n_clips, n_samples), or list of 1-D arrays
            The mixtures.

        Returns
        -------
        estimates : array of shape (n_clips, n_sources, n_samples), or list of 2-D arrays
            Audio.
        """
        return self.transform(X)

    def _framewise(self, X: Any, compute: Callable[[MaskModel, list[Array]], Array]) -> Any:
        features = self._fitted_features(X)
        results = self._map_clips(features, lambda model, clip, _: framewise(model, clip, compute))
        return features.clips.pack(results)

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
        return self._framewise(X, lambda model, levels: model.activations(levels))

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
        return self._framewise(X, lambda model, levels: model.masks(levels))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the mean SDR in dB.

        Parameters
        ----------
        X : Features, array of shape (n_clips, n_samples), or list of 1-D arrays
            Mixtures, or clean clips, which are then mixed at equal levels.
        y : sources or labels
            As for `fit`.
        sample_weight : array of shape (n_clips,), default=None
            The weight of each clip's scores.

        Returns
        -------
        score : float
            Over clips and sources, silent references left out.
        """
        check_is_fitted(self, "front_end_")
        trial = run_trial(self.predict, self.output_names_, len(self.sources_), X, y)
        with threads(self.n_jobs, trial.mixtures[0]):
            return mean_score(trial.measure(sdr), trial.weights(sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _warn_if_not_audio(clips: list[Array]) -> None:
    in_memory = [clip for clip in clips if hasattr(clip, "shape")]
    lows = (float(namespace(clip).min(clip)) for clip in in_memory)
    if all(low >= 0 for low in lows) and any(namespace(c).max(c) > 0 for c in in_memory):
        warnings.warn(
            "X has no negative value, so it looks like features, not audio. A separator takes "
            "waveforms, or Features straight from a front end.",
            stacklevel=4,
        )


def require_sources(names: np.ndarray, minimum: int) -> None:
    """Refuse training data with too few sources."""
    if len(names) < minimum:
        raise ValueError(
            f"The training clips hold one class of source, {names.tolist()}, but separation needs "
            f"two. {FOLD_ADVICE} To separate one known source from unknown ones, use "
            "SupervisedNMFSeparator(n_free_components=8)."
        )
