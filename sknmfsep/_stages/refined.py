"""A first stage's estimates, corrected by the pretrained network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._audio.blocks import Block
from .._refiner.inputs import N_BINS, padded
from .._refiner.network import Design, Refiner
from .._utils.arrays import TINY, Array, namespace, spans
from ..frontends import STFTTransformer
from .base import Wrapper

# A first stage that sees far makes blocks long, and the network's memory grows with its input.
_PIECE_REACHES = 14


@dataclass(frozen=True)
class RefinedStage(Wrapper):
    """Holds the weights that it was fitted with, and each source's pitch profile."""

    kind = "refined"
    refiner: Refiner
    profiles: np.ndarray

    def state(self) -> dict[str, Any]:
        network = {"weights": self.refiner.weights, "design": self.refiner.design._asdict()}
        return {"inner": self.inner, "profiles": self.profiles, **network}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        refiner = Refiner(state["weights"], Design(**state["design"]))
        return cls(state["inner"], refiner, state["profiles"])

    def restricted(self, sources: Sequence[int]) -> Self:
        profiles = self.profiles[list(sources)]
        return replace(self, inner=self.inner.restricted(sources), profiles=profiles)

    @cached_property
    def _stft(self) -> STFTTransformer:
        hop = max(1, round(self.refiner.design.hop_seconds * self.sample_rate))
        return STFTTransformer(self.sample_rate, n_fft=4 * hop, hop_length=hop).fit()

    @property
    def own_reach(self) -> int:
        return (self.refiner.design.reach + 5) * self._stft.hop_lengths_[0]

    @property
    def grid(self) -> int:
        return math.lcm(self.inner.grid, self._stft.hop_lengths_[0])

    def separate(self, block: Block) -> Array:
        hop, length = self._stft.hop_lengths_[0], block.stop - block.first
        wide = block.widened(self.own_reach, hop)
        estimates, pieces = self.inner.separate(wide), []
        n_pieces = math.ceil(length / (_PIECE_REACHES * self.own_reach))
        for span in spans(length, math.ceil(length / n_pieces)):
            piece = block.wanting(block.first + span.start, block.first + span.stop)
            near = piece.widened(self.own_reach, hop)
            own = estimates[..., near.first - wide.first : near.stop - wide.first]
            refined = self.refine(near.audio[:, near.own], own)
            pieces.append(refined[..., piece.first - near.first : piece.stop - near.first])
        return namespace(estimates).concat(pieces, axis=2)

    def refine(self, audio: Array, estimates: Array) -> Array:
        """Correct estimates of shape (n_sources, n_channels, n_samples), so that they sum up."""
        xp, channels = namespace(audio), range(audio.shape[0])
        estimates = estimates + (audio - xp.sum(estimates, axis=0)) / self.n_outputs
        return estimates + xp.stack(
            [self._changes(audio[i, :], estimates[:, i, :]) for i in channels], axis=1
        )

    def _changes(self, mixture: Array, estimates: Array) -> Array:
        """Return what to add to each estimate of one channel; together they add nothing."""
        xp, count, whole = namespace(mixture), self.n_outputs, self._spectra(mixture)

        def change(source: int) -> Array:
            pair = self.profiles[source], np.delete(self.profiles, source, 0).mean(axis=0)
            return self.refiner.change(whole, self._spectra(estimates[source, :]), np.array(pair))

        # Of two sources, the second gets the opposite of the first.
        spectra = xp.stack([change(source) for source in range(count if count > 2 else 1)])
        if count > 2:
            # A source that the network left alone takes no part of the others' disagreement.
            sizes = xp.abs(spectra) + TINY**2
            spectra = (spectra - xp.sum(spectra, axis=0) * (sizes / xp.sum(sizes, axis=0)))[
                :-1, ...
            ]
        n_bins = min(len(self._stft.frequencies_), N_BINS)
        audio = self._stft.from_spectra(spectra[..., :n_bins], mixture.shape[0])
        return xp.concat([audio, -xp.sum(audio, axis=0, keepdims=True)])

    def _spectra(self, waveform: Array) -> Array:
        spectra = self._stft.spectra(waveform)[0]
        missing = N_BINS - spectra.shape[1]
        return padded(spectra, 1, 0, missing) if missing > 0 else spectra[:, :N_BINS]
