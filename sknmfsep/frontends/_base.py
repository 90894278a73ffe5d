"""What every front end shares, and the little that a new one must add."""

import inspect
import sys
from abc import ABC, abstractmethod
from copy import copy as shallow_copy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from .._audio.validation import Clips, DeferredClip, check_clip_rates, check_clips
from .._utils.arrays import Array, by_device, copy, namespace, spans
from .._utils.parameters import UntabulatedOutput, check_rate
from .._utils.threads import parallel_map, threads
from ._cache import analyses
from ._features import Features
from ._levels import count_frames


class FrontEnd(UntabulatedOutput, TransformerMixin, BaseEstimator, ABC, auto_wrap_output_keys=None):  # type: ignore[call-arg]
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
    """

    sample_rate: int
    hop_lengths_: tuple[int, ...]
    reach_: int
    frequencies_: np.ndarray
    orders_: np.ndarray

    #: Whether an analysis costs so much more than a hash of the samples that it is cached.
    costly = False
    #: The features are magnitudes to this power.
    power: float = 1.0

    def __init_subclass__(cls, **options: Any) -> None:
        # Otherwise set_output would try to make a data frame of a subclass's Features.
        super().__init_subclass__(**{"auto_wrap_output_keys": None, **options})

    @abstractmethod
    def prepare(self) -> None:
        """Check the parameters, and set the attributes listed above."""

    @abstractmethod
    def analyse(self, waveform: Array) -> list[Array]:
        """Return the non-negative features of one block.

        Parameters
        ----------
        waveform : array of shape (n_samples,)
            Samples in float32.

        Returns
        -------
        levels : list of arrays of shape (n_frames, n_features)
            One for each level.
        """

    @abstractmethod
    def synthesise(self, waveform: Array, masks: Array, offset_share: float) -> Array:
        """Return one block filtered by each mask.

        Parameters
        ----------
        waveform : array of shape (n_samples,)
            Samples in float32.
        masks : array of shape (n_masks, n_frames, n_features)
            Gains for the first level.
        offset_share : float
            The gain for what the features leave out, such as a DC offset.

        Returns
        -------
        filtered : array of shape (n_masks, n_samples)
            The input itself where the masks and the share are one.
        """

    def descend(self, frames: Array, masks: Array) -> Array:
        """Map masks on a two-level pyramid down to estimates of its first level.

        Parameters
        ----------
        frames : array of shape (n_frames, n_first_level_features)
            The mixture's first level.
        masks : array of shape (n_masks, n_second_level_frames, n_features)
            Gains for both levels side by side, at the second level's rate.

        Returns
        -------
        estimates : array of shape (n_masks, n_frames, n_first_level_features)
            Non-negative.
        """
        raise NotImplementedError(f"{type(self).__name__} cannot map one level to another.")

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
            One (n_frames, n_features) array a clip, with the waveforms. Clips that are read on
            demand are analysed on demand too.
        """
        clips, front_end = clips_of(X), self._prepared()
        check_clip_rates(clips.items, front_end.sample_rate)

        def snapshot(clip: Array) -> tuple[Array, list[Array] | None]:
            if isinstance(clip, DeferredClip):
                return clip, None
            return copy(clip), front_end.analyse_clip(clip)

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
        self._prepared().check_same(X.front_end)
        if masks is None:
            return X.clips.pack([copy(waveform) for waveform in X.waveforms])
        if len(masks) != len(X):
            raise ValueError(f"There are {len(X)} clips but {len(masks)} masks; give one a clip.")
        with threads(getattr(self, "n_jobs", None), X.clips.items[0]):
            return X.clips.pack(parallel_map(X.front_end._filter_clip, zip(X.waveforms, masks)))

    def _filter_clip(self, pair: tuple[Array, Array]) -> Array:
        waveform, masks = pair
        hop, xp = self.hop_lengths_[0], namespace(waveform)
        expected = count_frames(waveform.shape[0], hop), int(np.sum(self.orders_ == 1))
        if masks.ndim not in (2, 3) or tuple(masks.shape[-2:]) != expected:
            raise ValueError(f"A mask has shape {tuple(masks.shape)}; it must end in {expected}.")
        gains = xp.astype(xp.reshape(masks, (-1, *expected)), waveform.dtype, copy=False)

        def filtered(block: tuple[slice, slice]) -> Array:
            outer, inner = block
            first, count = outer.start // hop, count_frames(outer.stop - outer.start, hop)
            part = gains[:, first : first + count, :]
            return self.synthesise(waveform[outer], part, 1 / gains.shape[0])[:, inner]

        audio = xp.concat(parallel_map(filtered, self.blocks(waveform, self.reach_)), axis=1)
        return audio if masks.ndim == 3 else audio[0, :]

    def block_layout(self, reach: int, like: Array = None) -> tuple[int, int]:
        """Return the length of a block's own part and of its margins, in whole frames.

        Parameters
        ----------
        reach : int
            Samples that a margin must cover.
        like : array, default=None
            An array on the device that will do the work.

        Returns
        -------
        step, margin : int
            In samples.
        """
        hop = self.hop_lengths_[-1]
        margin = -(-reach // hop) * hop
        length = 2**17 if like is None else by_device(like, 2**17, 16)
        return max(-(-length // hop) * hop, 8 * margin), margin

    def blocks(self, waveform: Array, reach: int) -> list[tuple[slice, slice]]:
        """Cut a clip into overlapping blocks.

        Parameters
        ----------
        waveform : array of shape (..., n_samples)
            The clip.
        reach : int
            Samples that a margin must cover.

        Returns
        -------
        blocks : list of (slice, slice)
            Each block's place in the clip, and its own part's place in the block.
        """
        step, margin = self.block_layout(reach, waveform)
        size, blocks = waveform.shape[-1], []
        # Equal blocks keep the threads equally busy, and leave no stub with full margins.
        count, hop = max(1, round(size / step)), self.hop_lengths_[-1]
        for own in spans(size, -(-size // (count * hop)) * hop):
            start = max(own.start - margin, 0)
            outer = slice(start, min(own.stop + margin, size))
            blocks.append((outer, slice(own.start - start, own.stop - start)))
        return blocks

    def analyse_clip(self, waveform: Array, *, cached: bool = True) -> list[Array]:
        """Return the levels of a checked clip of any length.

        Parameters
        ----------
        waveform : array of shape (n_samples,)
            Samples in float32.
        cached : bool, default=True
            Whether a costly analysis may be kept for the next call.

        Returns
        -------
        levels : list of arrays of shape (n_frames, n_features)
            One for each level, read-only.
        """
        if cached and self.costly and isinstance(waveform, np.ndarray):
            return analyses.get(
                (type(self), self.signature()),
                waveform,
                lambda: self.analyse_clip(waveform, cached=False),
            )
        blocks = self.blocks(waveform, self.reach_)

        def analysed(block: tuple[slice, slice]) -> list[Array]:
            levels = zip(self.analyse(waveform[block[0]]), self.hop_lengths_)
            last = block is blocks[-1]
            return [level[own_frames(block[1], hop, last), :] for level, hop in levels]

        levels = [
            parts[0] if len(parts) == 1 else namespace(waveform).concat(list(parts))
            for parts in zip(*parallel_map(analysed, blocks))
        ]
        for level in levels:
            if isinstance(level, np.ndarray):
                level.flags.writeable = False
        return levels

    def signature(self) -> str:
        """Return text that two front ends share only if they give the same features.

        Returns
        -------
        signature : str
            The class and its settings.
        """
        settings = {key: value for key, value in self.settings().items() if key != "n_jobs"}
        with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
            listed = ", ".join(f"{name}={value!r}" for name, value in settings.items())
        return f"{type(self).__name__}({listed})"

    def settings(self) -> dict[str, Any]:
        """Return the parameters in force, with defaults filled in.

        Returns
        -------
        settings : dict
            By name.
        """
        return self.get_params()

    def _added_parameters(self, base: type) -> dict[str, Any]:
        """Return the parameters that a subclass has beyond those of `base`."""
        known = inspect.signature(base).parameters if type(self) is not base else None
        return {k: v for k, v in self.get_params().items() if k not in known} if known else {}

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

    def check_same(self, other: "FrontEnd") -> None:
        """Refuse features from another front end.

        Parameters
        ----------
        other : FrontEnd
            The front end that made the features.
        """
        if other.signature() != self.signature():
            raise ValueError(
                f"These features come from {other.signature()}, but the model was fitted with "
                f"the front end {self.signature()}; use that one, or fit again."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def own_frames(inner: slice, hop: int, last: bool) -> slice:
    """Return the frames of a block's own part; the last block keeps those past its end too."""
    stop = count_frames(inner.stop, hop) if last else inner.stop // hop
    return slice(inner.start // hop, stop)


def clips_of(X: Any) -> Clips:
    """Return the checked clips of waveforms or of `Features`."""
    return X.clips if isinstance(X, Features) else check_clips(X)
