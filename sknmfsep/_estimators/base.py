"""What all separators share: taking input, and separating with a fitted stage."""

import warnings
from collections.abc import Callable
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._audio.blocks import Signal, batches
from .._audio.validation import (
    Clips,
    check_channels,
    check_clip_rates,
    check_clips,
    check_labels,
    check_sources,
    holds_sources,
    load,
)
from .._measures.bss import sdr
from .._stages.base import separate_signal
from .._stages.channels import surveyed_in_channels
from .._training.trials import FOLD_ADVICE, mean_score, run_trial
from .._utils.arrays import Array, full, namespace
from .._utils.parameters import UntabulatedOutput
from .._utils.threads import parallel_map, threads
from ..frontends import Features, STFTTransformer
from ..frontends._analyser import Analyser


class BaseSeparator(UntabulatedOutput):
    """Separation, for any estimator that stores a fitted stage as `model_`."""

    #: The fitted attributes that a model file holds.
    _saved: ClassVar[tuple[str, ...]] = ("sources", "model", "fingerprints")
    sample_rate: int | None
    n_jobs: int | None
    model_: Any
    _fit: Callable[..., Any]
    sources_: np.ndarray
    fingerprints_: np.ndarray

    @property
    def front_end_(self) -> Analyser:
        """The front end that was used."""
        return self.model_.front_end

    @property
    def sample_rate_(self) -> int:
        """The rate of the audio that the separator was fitted on."""
        return self.model_.sample_rate

    @property
    def output_names_(self) -> list[Any]:
        """The name of each output: `sources_`, then ``"other"`` for any free source."""
        names = self.sources_.tolist()
        free = "other"
        while free in names:
            free += "_"
        return names + [free] * (self.model_.n_outputs - len(names))

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the sources.

        Parameters
        ----------
        X : Features, array of shape (n_clips, n_samples), or list of 1-D arrays
            Clean clips, or mixtures.
        y : array of shape (n_clips,) or (n_clips, n_sources, n_samples), or list of 2-D arrays
            The label of each clean clip, or the sources of each mixture.

        Returns
        -------
        self : estimator
            The fitted separator.
        """
        return self._fit(X, y)

    def _features(self, X: Any, fitted: Analyser | None) -> Features:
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
    def _clips_by_source(features: Features, y: Any) -> dict[Any, Features]:
        """Return each source's clean clips, in the order of the sorted labels."""
        if y is None:
            raise ValueError(
                "Training requires y to be passed, but the target y is None; give a label for "
                "each clean clip, or the sources of each mixture."
            )
        if holds_sources(y):
            groups = check_sources(y, features.clips.items)
            rows = ([group[i, :] for group in groups] for i in range(groups[0].shape[0]))
            return {
                i: Features(Clips(own, False), features.front_end) for i, own in enumerate(rows)
            }
        labels = check_labels(y, len(features))
        return {name: features[labels == name] for name in np.unique(labels).tolist()}

    def _fitted_features(self, X: Any) -> Features:
        check_is_fitted(self, "sources_")
        require_sources(self.output_names_, 2)
        return self._features(X, self.front_end_)

    def transform(self, X: Any) -> Array | list[Array]:
        """Separate mixtures; `predict` and `transform` are the same.

        Parameters
        ----------
        X : Features, array of shape (n_clips, n_samples), or list of 1-D arrays
            The mixtures. Waveforms go through the front end that was fitted.

        Returns
        -------
        estimates : array of shape (n_clips, n_sources, n_samples), or list of 2-D arrays
            Audio in float32, in the order of `output_names_`; a list for a list.
        """
        features, stage = self._fitted_features(X), self.model_
        items = features.clips.items
        if features.clips.stacked:
            stacked = full((len(items), stage.n_outputs, 1, items[0].shape[0]), 0.0, items[0])

        def separate(batch: range) -> list[Array]:
            clips = [Signal(load(items[i])[None, :], features.levels[i]) for i in batch]
            outputs = [
                stacked[i, ...]
                if features.clips.stacked
                else full((stage.n_outputs, *clip.audio.shape), 0.0, clip.audio)
                for i, clip in zip(batch, clips)
            ]
            stage.separate_clips(clips, outputs)
            return [out[:, 0, :] for out in outputs]

        with threads(self.n_jobs, items[0]):
            done = parallel_map(separate, batches(items))
        return stacked[:, :, 0, :] if features.clips.stacked else list(chain(*done))

    def predict(self, X: Any) -> Array | list[Array]:
        """Separate mixtures, under the name that scorers call.

        Parameters
        ----------
        X : Features, array of shape (n_clips, n_samples), or list of 1-D arrays
            As for `transform`.

        Returns
        -------
        estimates : array of shape (n_clips, n_sources, n_samples), or list of 2-D arrays
            What `transform` returns.
        """
        return self.transform(X)

    def transform_channels(self, recording: Any) -> Array:
        """Separate a recording of several channels, using where the sources are.

        The recording is surveyed first. If the sources are in different places, a multichannel
        Wiener filter follows the separation; otherwise every channel gets the same masks.

        Parameters
        ----------
        recording : array of shape (n_channels, n_samples)
            Simultaneous channels at the model's rate.

        Returns
        -------
        estimates : array of shape (n_sources, n_channels, n_samples)
            Each source as it sounds in each channel.
        """
        check_is_fitted(self, "sources_")
        require_sources(self.output_names_, 2)
        signal = Signal(check_channels(recording, "recording"))
        with threads(self.n_jobs, signal.audio):
            return separate_signal(surveyed_in_channels(self.model_, signal), signal)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the mean SDR in dB.

        Parameters
        ----------
        X, y
            As for `fit`. Clean clips are mixed at equal levels.
        sample_weight : array of shape (n_clips,), default=None
            The weight of each clip's scores.

        Returns
        -------
        score : float
            Over clips and sources, silent references left out.
        """
        check_is_fitted(self, "sources_")
        trial = run_trial(self.predict, self.output_names_, len(self.sources_), X, y)
        with threads(self.n_jobs, trial.mixtures[0]):
            return mean_score(trial.measure(sdr), trial.weights(sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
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


def require_sources(names: list[Any], minimum: int) -> None:
    """Refuse training data with too few sources."""
    if len(names) < minimum:
        raise ValueError(
            f"The training clips hold one class of source, {names}, but separation needs "
            f"two. {FOLD_ADVICE} To separate one known source from unknown ones, use "
            "SupervisedNMFSeparator(n_free_components=4)."
        )
