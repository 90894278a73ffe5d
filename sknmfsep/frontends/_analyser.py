"""What a front end does to one block, and the checks and the cache around that."""

import inspect
import pickle
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from math import isfinite
from typing import Any, TypeAlias

import joblib
import numpy as np
from sklearn.base import BaseEstimator

from .._audio.blocks import Block, Signal, count_frames
from .._utils.arrays import Array, cast, join, namespace, power, runs
from .._utils.cache import cache, digest
from .._utils.threads import parallel_map

#: From the levels of each of some blocks to the masks of all their frames, end to end.
MasksOf: TypeAlias = Callable[[list[list[Array]]], Array]


class Analyser(BaseEstimator, ABC):
    """The part of a front end that `Features` and the stages use."""

    sample_rate: int
    hop_lengths_: tuple[int, ...]
    reach_: int
    frequencies_: np.ndarray
    orders_: np.ndarray

    #: Whether an analysis costs so much more than a hash of the samples that it is cached.
    cache_analyses = False
    #: The atoms per source that a supervised separator takes by default.
    default_n_components = 192
    #: The features are magnitudes to this power.
    power: float = 1.0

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

    def n_frames(self, n_samples: int, level: int = 1) -> int:
        """Return how many frames `analyse` must give: the last lies at or after the last sample.

        Parameters
        ----------
        n_samples : int
            The length of the block.
        level : int, default=1
            The level, from 1.

        Returns
        -------
        n_frames : int
            Frame ``t`` is centred on sample ``t * hop``.
        """
        return count_frames(n_samples, self.hop_lengths_[level - 1])

    def frames_per_stream_step(self) -> int:
        """Return how many new frames a stream waits for; more cost latency and save work.

        Returns
        -------
        count : int
            One by default.
        """
        return 1

    def _fault(self, method: str, problem: str) -> ValueError:
        return ValueError(f"{type(self).__name__}.{method} returned {problem}.")

    def _finite(self, values: Array, method: str) -> Array:
        if not isfinite(float(namespace(values).max(values))):
            raise self._fault(method, "NaN or values that overflowed; scale the audio down")
        return values

    def analyse_block(self, waveform: Array) -> list[Array]:
        """Return what `analyse` gives, checked and in the waveform's type."""
        levels = [cast(level, waveform) for level in self.analyse(waveform)]
        shapes, widths = [tuple(level.shape) for level in levels], np.bincount(self.orders_)[1:]
        expected = [(self.n_frames(waveform.shape[0], i), int(n)) for i, n in enumerate(widths, 1)]
        if shapes != expected:
            raise self._fault("analyse", f"the shapes {shapes}, not {expected}; see n_frames")
        if any(namespace(level).min(self._finite(level, "analyse")) < 0 for level in levels):
            raise self._fault("analyse", "negative values; NMF needs magnitudes")
        return levels

    def filter_block(self, waveform: Array, masks: Array, offset_share: float) -> Array:
        """Return what `synthesise` gives, checked and in the waveform's type."""
        audio = cast(self.synthesise(waveform, masks, offset_share), waveform)
        if tuple(audio.shape) != (expected := (masks.shape[0], waveform.shape[0])):
            raise self._fault("synthesise", f"the shape {tuple(audio.shape)}, not {expected}")
        return self._finite(audio, "synthesise")

    def filter_channels(self, block: Block, masks: Array, offset_share: float) -> Array:
        """Return every channel of a block under every mask: (n_masks, n_channels, n_samples)."""
        channels = (block.audio[index, :] for index in range(block.audio.shape[0]))
        return join([self.filter_block(c, masks, offset_share)[:, None, :] for c in channels], 1)

    def mask_blocks(self, blocks: list[Block], masks_of: MasksOf, share: float) -> list[Array]:
        """Analyse blocks, ask for all their masks at once, and filter each block's channels."""
        levels = [self.block_levels(block) for block in blocks]
        masks, own = masks_of(levels), runs([level[0].shape[0] for level in levels])
        return [self.filter_channels(b, masks[:, rows, :], share) for b, rows in zip(blocks, own)]

    def clip_levels(self, waveform: Array, *, cached: bool = True) -> list[Array]:
        """Return the read-only levels of a checked clip of any length."""
        if cached and self.cache_analyses and (key := self.cache_key(waveform)):
            return cache.get(key, lambda: self.clip_levels(waveform, cached=False))

        def analysed(block: Block) -> list[Array]:
            levels = zip(self.analyse_block(block.audio[0, :]), self.hop_lengths_)
            return [level[block.own_frames(hop), :] for level, hop in levels]

        blocks = Signal(waveform[None, :]).map(analysed, self.reach_, self.hop_lengths_[-1])
        levels = [join(parts) for parts in zip(*blocks)]
        for level in levels if namespace(waveform) is np else ():
            level.flags.writeable = False
        return levels

    def block_levels(self, block: Block, *, cached: bool = True) -> list[Array]:
        """Return a block's levels, with magnitudes averaged over channels so that none cancel."""
        n_channels, size = block.audio.shape
        if block.levels is not None:
            return [
                frames[block.start // hop : block.start // hop + count_frames(size, hop), :]
                for frames, hop in zip(block.levels, self.hop_lengths_)
            ]
        # The blocks of a long recording would only push out what a search could use again.
        cached = cached and block.last and not block.start
        by_channel = [self.clip_levels(block.audio[i, :], cached=cached) for i in range(n_channels)]
        if n_channels == 1:
            return by_channel[0]
        return [
            power(sum(power(one, 1 / self.power) for one in levels) / n_channels, self.power)
            for levels in zip(*by_channel)
        ]

    @cached_property
    def _key(self) -> str | None:
        try:
            return joblib.hash(self.settings())
        except pickle.PicklingError:  # a function among the parameters, which could do anything
            return None

    def cache_key(self, *waveforms: Array) -> tuple[Any, ...] | None:
        """Return what identifies the analysis of waveforms, or None if it is not to be kept."""
        if self._key and cache.size and all(isinstance(one, np.ndarray) for one in waveforms):
            return type(self), self._key, *parallel_map(digest, waveforms)
        return None

    def signature(self) -> str:
        """Return text that two front ends share only if they give the same features.

        Returns
        -------
        signature : str
            The class and its settings.
        """
        with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
            listed = ", ".join(f"{name}={value!r}" for name, value in self.settings().items())
        return f"{type(self).__name__}({listed})"

    def settings(self) -> dict[str, Any]:
        """Return the parameters in force, with defaults filled in.

        Returns
        -------
        settings : dict
            By name.
        """
        return {key: value for key, value in self.get_params().items() if key != "n_jobs"}

    def _added_parameters(self, base: type) -> dict[str, Any]:
        """Return the parameters that a subclass has beyond those of `base`."""
        known = inspect.signature(base).parameters if type(self) is not base else None
        return {k: v for k, v in self.get_params().items() if k not in known} if known else {}

    def check_same(self, other: "Analyser") -> None:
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
