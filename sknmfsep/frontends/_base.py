"""The scikit-learn transformer that every front end is."""

from copy import copy as shallow_copy
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from .._audio.blocks import Block, Signal
from .._audio.validation import Clips, DeferredClip, check_clip_rates
from .._utils.arrays import Array, cast, copy, namespace
from .._utils.parameters import UntabulatedOutput, check_rate
from .._utils.threads import parallel_map, threads
from ._analyser import Analyser
from ._features import Features, clips_of


class FrontEnd(UntabulatedOutput, Analyser):
    """Base class of front ends: analysis and masked synthesis, a block at a time.

    A subclass takes a `sample_rate` parameter and implements `prepare`, `analyse` and
    `synthesise`. Long clips are cut into overlapping blocks for it.

    Attributes
    ----------
    hop_lengths_ : tuple of int
        Samples between frames, for each level; each is a multiple of the one before. Frame
        ``t`` is centred on sample ``t * hop``, and the last frame lies at or after the last sample.
    reach_ : int
        How many samples on each side of its centre a frame depends on, and its mask acts on.
    frequencies_ : ndarray of shape (n_features,)
        The acoustic frequency of each feature, in Hz.
    orders_ : ndarray of shape (n_features,)
        The level of each feature, from 1, in rising order.
    cache_analyses : bool
        A class attribute, false by default: whether analyses are slow enough to be cached.
    default_n_components : int
        A class attribute, 192 by default: a supervised separator's atoms per source.
    """

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Build the filters. Nothing is learned from the audio.

        Parameters
        ----------
        X : array of shape (n_clips, n_samples) or list of 1-D arrays, default=None
            Checked, if given.
        y : None
            Ignored.

        Returns
        -------
        self : FrontEnd
            The fitted front end.
        """
        if X is not None:
            clips_of(X)
        check_rate(self.sample_rate)
        self.prepare()
        self.__dict__.pop("_key", None)
        return self

    def _prepared(self) -> Self:
        """Return a fitted copy, which later changes of the parameters leave alone."""
        return shallow_copy(self).fit()

    def transform(self, X: Any) -> Features:
        """Analyse clips.

        Parameters
        ----------
        X : array of shape (n_clips, n_samples) or list of 1-D arrays
            Mono audio at `sample_rate`, float or integer PCM.

        Returns
        -------
        features : Features
            One (n_frames, n_features) array per clip, with the waveforms. Clips that are read on
            demand are analysed on demand too.
        """
        clips, front_end = clips_of(X), self._prepared()
        check_clip_rates(clips.items, front_end.sample_rate)

        def snapshot(clip: Array) -> tuple[Array, list[Array] | None]:
            if isinstance(clip, DeferredClip):
                return clip, None
            return copy(clip), front_end.clip_levels(clip)

        with threads(getattr(self, "n_jobs", None), clips.items[0]):
            waveforms, levels = zip(*parallel_map(snapshot, clips.items))
        return Features(Clips(list(waveforms), clips.stacked), front_end, levels)

    def inverse_transform(self, X: Features, masks: Any = None) -> Array | list[Array]:
        """Return the audio of features, filtered by masks if any are given.

        Parameters
        ----------
        X : Features
            What `transform` returned.
        masks : sequence of arrays, default=None
            For each clip, gains for the first level: (n_frames, n_features), or
            (n_sources, n_frames, n_features) to split the clip.

        Returns
        -------
        audio : array or list of arrays
            As the clips were given, with an axis of sources if the masks have one.
        """
        if not isinstance(X, Features):
            raise ValueError(
                "inverse_transform needs the Features that transform returned, as a plain array "
                "has lost the phases. To filter the audio, pass them together with masks=."
            )
        (front_end := self._prepared()).check_same(X.front_end)
        if masks is None:
            return X.clips.pack([copy(waveform) for waveform in X.waveforms])
        if len(masks) != len(X):
            raise ValueError(f"There are {len(X)} clips but {len(masks)} masks; give one per clip.")
        with threads(getattr(self, "n_jobs", None), X.clips.items[0]):
            return X.clips.pack(parallel_map(front_end._filter_clip, zip(X.waveforms, masks)))

    def _filter_clip(self, pair: tuple[Array, Array]) -> Array:
        waveform, masks = pair
        hop, xp = self.hop_lengths_[0], namespace(waveform)
        expected = self.n_frames(waveform.shape[0]), int(np.sum(self.orders_ == 1))
        if masks.ndim not in (2, 3) or tuple(masks.shape[-2:]) != expected:
            raise ValueError(f"A mask has shape {tuple(masks.shape)}; it must end in {expected}.")
        gains = cast(namespace(masks).reshape(masks, (-1, *expected)), waveform)

        def filtered(block: Block) -> Array:
            first = block.start // hop
            part = gains[:, first : first + self.n_frames(block.audio.shape[1]), :]
            return self.filter_block(block.audio[0, :], part, 1 / gains.shape[0])[:, block.own]

        blocks = Signal(waveform[None, :]).map(filtered, 2 * self.reach_, self.hop_lengths_[-1])
        audio = xp.concat(list(blocks), axis=1)
        return audio if masks.ndim == 3 else audio[0, :]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each feature by its index and frequency.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        names : ndarray of str
            Such as ``64_1000Hz``.
        """
        frequencies = self._prepared().frequencies_
        return np.array([f"{i}_{value:.0f}Hz" for i, value in enumerate(frequencies)], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
