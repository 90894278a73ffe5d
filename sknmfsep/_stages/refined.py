"""A first stage's estimates, corrected by the pretrained network."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._audio.blocks import Block
from .._refiner.inputs import N_BINS, padded
from .._refiner.network import Design, Weights, correction
from .._refiner.pitch import orders
from .._utils.arrays import TINY, Array, cast, namespace
from ..frontends import STFTTransformer
from .base import Wrapper


@dataclass(frozen=True)
class RefinedStage(Wrapper):
    """Holds the weights that it was fitted with, and each source's pitch profile."""

    kind = "refined"
    weights: Weights
    profiles: np.ndarray
    design: Design = Design()  # noqa: RUF009

    def state(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self)} | {
            "design": self.design._asdict()
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        state["design"] = Design(**state["design"])
        return cls(**state)

    @cached_property
    def _stft(self) -> STFTTransformer:
        hop = max(1, round(self.design.hop_seconds * self.sample_rate))
        return STFTTransformer(self.sample_rate, n_fft=4 * hop, hop_length=hop).fit()

    @cached_property
    def _single_precision(self) -> Weights:
        return {name: array.astype(np.float32) for name, array in self.weights.items()}

    @property
    def own_reach(self) -> int:
        return (self.design.reach + 5) * self._stft.hop_lengths_[0]

    @property
    def grid(self) -> int:
        return math.lcm(self.inner.grid, self._stft.hop_lengths_[0])

    def separate(self, block: Block) -> Array:
        wide = block.widened(self.own_reach, self._stft.hop_lengths_[0])
        refined = self.refine(wide.audio[:, wide.own], self.inner.separate(wide))
        return refined[..., block.first - wide.first : block.stop - wide.first]

    def refine(self, audio: Array, estimates: Array, sources: Any = slice(None)) -> Array:
        """Correct (n_sources, n_channels, n_samples), the estimates of all sources or of some."""
        xp, profiles = namespace(audio), self.profiles[sources]
        estimates = estimates + (audio - xp.sum(estimates, axis=0)) / len(profiles)
        channels = range(audio.shape[0])
        changes = [self._changes(audio[i, :], estimates[:, i, :], profiles) for i in channels]
        return estimates + xp.stack(changes, axis=1)

    def _changes(self, mixture: Array, estimates: Array, profiles: np.ndarray) -> Array:
        """Return what to add to each estimate of one channel; together they add nothing."""
        xp, count, size = namespace(mixture), len(profiles), mixture.shape[0]
        whole = self._spectra(mixture)
        changes = [
            self._change(
                whole, self._spectra(estimates[i, :]), profiles[i], np.delete(profiles, i, 0)
            )
            for i in range(count if count > 2 else 1)
        ]
        spectra = xp.stack(changes)
        if count > 2:
            # A source that the network left alone takes no part of the others' disagreement.
            sizes = xp.abs(spectra) + TINY**2
            spectra = (spectra - xp.sum(spectra, axis=0) * (sizes / xp.sum(sizes, axis=0)))[
                :-1, ...
            ]
        audio = self._stft.from_spectra(spectra[..., : len(self._stft.frequencies_)], size)
        return xp.concat([audio, -xp.sum(audio, axis=0, keepdims=True)])

    def _spectra(self, waveform: Array) -> Array:
        spectra = self._stft.spectra(waveform)[0]
        spectra = spectra[None, :, : min(N_BINS, spectra.shape[1])]
        return (
            spectra
            if spectra.shape[2] == N_BINS
            else padded(spectra, 2, 0, N_BINS - spectra.shape[2])
        )

    def _change(self, whole: Array, own: Array, profile: np.ndarray, others: np.ndarray) -> Array:
        xp, pair = namespace(whole), np.array([profile, others.mean(axis=0)])
        like = xp.real(whole)
        weights = {name: cast(array, like) for name, array in self._single_precision.items()}
        total, ways = 0, orders(*pair)
        for first in ways:
            estimate, profiles = (own, pair) if first else (whole - own, pair[::-1])
            parts = correction(weights, whole, estimate, profiles[None], self.design)
            real, imaginary = (xp.astype(part[0, ...], whole.dtype) for part in parts)
            total = total + (real + 1j * imaginary) * ((1 if first else -1) / len(ways))
        return total
