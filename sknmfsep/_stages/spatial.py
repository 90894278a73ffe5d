"""Stages that filter across channels, for sources whose places a survey has found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from .._audio.blocks import Block
from .._spatial.wiener import Basis, against_the_rest, normalised, powers
from .._utils.arrays import Array, cast, namespace, spans, to_numpy
from ..frontends import STFTTransformer
from .base import Stage, Wrapper

#: Sources keep their seats for a piece of this many frames, about 8 s.
PIECE_FRAMES = 64


@lru_cache
def long_stft(sample_rate: int) -> STFTTransformer:
    """Return a transform whose window of half a second spans a room's echo."""
    return STFTTransformer(sample_rate, n_fft=32 * max(1, round(0.016 * sample_rate))).fit()


def spectra_of(stft: STFTTransformer, audio: Array, scale: float) -> np.ndarray:
    """Return (n_channels, n_frames, n_bins); frame ``t + 2`` is centred on hop ``t``."""
    return np.stack([stft.spectra(row / np.float32(scale))[0] for row in to_numpy(audio)])


@dataclass(frozen=True)
class Room:
    """Each source's covariances, its seat in each piece, and the recording's loudness."""

    stft: STFTTransformer
    covariances: Sequence[Sequence[np.ndarray]]
    seats: np.ndarray
    scale: float
    sources: tuple[int, ...]
    _bases: dict[Any, Basis] = field(default_factory=dict)

    @property
    def hop(self) -> int:
        """Samples between frames."""
        return self.stft.hop_lengths_[0]

    def restricted(self, sources: Sequence[int]) -> Self:
        """Return the room with only some of its sources; the bases are shared."""
        return replace(self, sources=tuple(self.sources[index] for index in sources))

    def _basis(self, source: int, piece: int) -> Basis:
        seats = self.seats[min(max(piece, 0), len(self.seats) - 1)]
        key = source, *((other, seats[other]) for other in self.sources)
        if key not in self._bases:
            if len(self._bases) > 64:
                self._bases.clear()
            known = {
                other: normalised(self.covariances[other][seats[other]]) for other in self.sources
            }
            self._bases[key] = basis = Basis.of(
                known.pop(source), np.sum([*known.values()], axis=0)
            )
            return basis
        return self._bases[key]

    def filter(self, block: Block, estimates: Array | None, n_steps: int) -> Array:
        """Return the sources of a block's wanted part, which starts on a frame."""
        audio, count = to_numpy(block.audio[:, block.own]), len(self.sources)
        spectra, guesses = spectra_of(self.stft, audio, self.scale), None
        if estimates is not None:
            first = spectra_of(self.stft, estimates[0, ...], self.scale)
            others = (
                [spectra - first]
                if count == 2
                else [spectra_of(self.stft, estimates[i, ...], self.scale) for i in range(1, count)]
            )
            guesses = np.array([powers(own).mean(axis=0) for own in (first, *others)])
        pieces = (block.first // self.hop - 2 + np.arange(spectra.shape[1])) // PIECE_FRAMES
        found = np.empty((count if count > 2 else 1, *spectra.shape), np.complex64)
        for index, piece in np.ndindex(len(found), pieces[-1] - pieces[0] + 1):
            rows = np.flatnonzero(pieces == pieces[0] + piece)
            basis = self._basis(self.sources[index], pieces[0] + piece)
            for part in (
                slice(rows[0] + cut.start, rows[0] + cut.stop) for cut in spans(len(rows), 8)
            ):
                pair = None if guesses is None else against_the_rest(guesses[:, part], index)
                found[index, :, part] = basis.filter(spectra[:, part], pair, n_steps)
        if count > 2:
            sizes = powers(found) + 1e-20
            found = (found + (spectra - found.sum(axis=0)) * (sizes / sizes.sum(axis=0)))[:-1]
        sources = np.array(
            [self.stft.from_spectra(own, audio.shape[1]) for own in found]
        ) * np.float32(self.scale)
        # The spectra leave out any offset, which is shared equally.
        whole = self.stft.from_spectra(spectra, audio.shape[1]) * np.float32(self.scale)
        sources += (audio - whole) / count
        return cast(
            np.concatenate([sources, audio - sources.sum(axis=0, keepdims=True)]), block.audio
        )


def _filtered(room: Room, block: Block, inner: Stage | None, n_steps: int) -> Array:
    wide = block.widened(4 * room.hop, room.hop)
    sources = room.filter(wide, None if inner is None else inner.separate(wide), n_steps)
    return sources[..., block.first - wide.first : block.stop - wide.first]


@dataclass(frozen=True)
class Demixing(Stage):
    """Separates by place alone, where that is a better first guess than NMF's."""

    room: Room
    n_steps: int = 3

    @property
    def sample_rate(self) -> int:
        return self.room.stft.sample_rate

    @property
    def n_outputs(self) -> int:
        return len(self.room.sources)

    @property
    def reach(self) -> int:
        return 5 * self.room.hop

    @property
    def grid(self) -> int:
        return self.room.hop

    def restricted(self, sources: Sequence[int]) -> Self:
        return replace(self, room=self.room.restricted(sources))

    def separate(self, block: Block) -> Array:
        return _filtered(self.room, block, None, self.n_steps)


@dataclass(frozen=True)
class WienerStage(Wrapper):
    """The multichannel Wiener filter, driven by the inner stage's estimates."""

    room: Room
    n_steps: int = 2

    @property
    def own_reach(self) -> int:
        return 5 * self.room.hop

    @property
    def grid(self) -> int:
        return math.lcm(self.inner.grid, self.room.hop)

    def restricted(self, sources: Sequence[int]) -> Self:
        return replace(
            self, inner=self.inner.restricted(sources), room=self.room.restricted(sources)
        )

    def separate(self, block: Block) -> Array:
        return _filtered(self.room, block, self.inner, self.n_steps)


@dataclass(frozen=True)
class OneSignal(Wrapper):
    """For channels that are copies of one signal at these gains, which is separated once."""

    gains: np.ndarray
    own_reach = 0

    @property
    def conserves(self) -> bool:  # type: ignore[override]
        return self.inner.conserves

    def separate(self, block: Block) -> Array:
        gains, xp = cast(self.gains[:, None], block.audio), namespace(block.audio)
        signal = xp.sum(gains * block.audio, axis=0, keepdims=True) / xp.sum(gains * gains)
        rest = (block.audio - gains * signal)[:, block.own] / self.n_outputs
        return gains * self.inner.separate(replace(block, audio=signal)) + rest
