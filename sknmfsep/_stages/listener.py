"""Working out who talks when in a recording, from a classifier of scattering frames."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._audio.blocks import Block, Signal
from .._audio.excerpts import Excerpt, excerpt_of
from .._audio.pauses import fingerprint
from .._spatial.seats import directions
from .._turns.activity import (
    Settings,
    audibility,
    class_probabilities,
    decibels,
    is_speech,
    runs,
    talking,
)
from .._turns.classifier import OFFSETS, Layers, log_probabilities
from .._turns.learning import Voices, example_pools, learn_voices
from .._utils.arrays import to_numpy
from ..frontends import STFTTransformer
from ..frontends._analyser import Analyser
from .spatial import spectra_of

# Shorter recordings hold too little of anyone to learn from.
_ADAPTING_SECONDS = 30
_MOST_PLACING_CHANNELS = 6


class Timeline(NamedTuple):
    """Each frame's class probabilities and audibility, from the frame `first` on."""

    probabilities: np.ndarray
    audible: np.ndarray
    first: int = 0

    def overlap(self, n_talkers: int) -> float:
        """Return the share of the speech in which two talk."""
        speech = is_speech(self.audible)
        return float(self.probabilities[speech, n_talkers:].sum(dtype=float) / max(speech.sum(), 1))


def frames_of(front_end: Analyser, audio: np.ndarray) -> np.ndarray:
    """Return the magnitudes of (n_channels, n_samples), averaged over the channels."""
    return front_end.block_levels(Block(audio, 0, 0, audio.shape[1], True), cached=False)[0]


def places_of(audio: np.ndarray, sample_rate: int, n_frames: int) -> np.ndarray | None:
    """Describe where each frame's sound comes from, if there are several channels."""
    if len(audio) == 1:
        return None
    stft, scale = STFTTransformer(sample_rate).fit(), float(np.abs(audio).max()) or 1.0

    def described(block: Block) -> np.ndarray:
        spectra = spectra_of(stft, block.audio[:_MOST_PLACING_CHANNELS], scale)[:, 2:]
        return directions(spectra[:, block.own_frames(stft.hop_lengths_[0])])

    return np.concatenate(Signal(audio).map(described, stft.reach_, stft.hop_lengths_[0]))[
        :n_frames
    ]


def warn_of_doubts(voices: Voices, seconds_of: Any) -> None:
    """Say what went wrong in learning voices; `seconds_of` gives a frame's time."""
    if voices.confusable:
        warnings.warn(
            "The voices can hardly be told apart, so the tracks may be mixed up; check the number "
            "of speakers, or label a few stretches of each.",
            stacklevel=2,
        )
    if voices.stranger is not None:
        breaks = np.flatnonzero(np.diff(voices.stranger) > 100) + 1
        longest = max(np.split(voices.stranger, breaks), key=len)
        warnings.warn(
            f"Some stretches, such as {seconds_of(longest[0]):.1f} to {seconds_of(longest[-1]):.1f}"
            " s, match none of the voices well. If someone else talks there, add that speaker.",
            stacklevel=2,
        )


@dataclass(frozen=True)
class Listener:
    """A classifier with the examples that it goes on from, and the recordings that it knows."""

    front_end: Analyser
    layers: Layers
    #: Each talker's frames, in float16 at a mean of one.
    examples: tuple[np.ndarray, ...]
    fingerprints: np.ndarray
    seed: int
    settings: Settings = Settings()  # noqa: RUF009

    @property
    def hop(self) -> int:
        """Samples between frames."""
        return self.front_end.hop_lengths_[0]

    @property
    def reach(self) -> int:
        """How many samples on either side a frame's evidence depends on."""
        return self.front_end.reach_ + int(OFFSETS.max() + 1) * self.hop

    def _timeline(self, evidence: np.ndarray, loudness: np.ndarray, first: int = 0) -> Timeline:
        audible = audibility(loudness, self.settings)
        probabilities = class_probabilities(evidence, audible, len(self.examples), self.settings)
        return Timeline(probabilities, audible.astype(np.float16), first)

    def heard_in(self, block: Block) -> Timeline:
        """Return the timeline of a block alone, as a stream must."""
        frames = frames_of(self.front_end, to_numpy(block.audio))
        evidence = log_probabilities(self.layers, frames)
        return self._timeline(evidence, decibels(frames, self.settings), block.start // self.hop)

    def _adapted(self, excerpt: Excerpt, frames: np.ndarray) -> "Listener":
        short = excerpt.audio.shape[1] < _ADAPTING_SECONDS * self.front_end.sample_rate
        if short or fingerprint(excerpt.audio[0]) in self.fingerprints:
            return self
        pools = example_pools([own.astype(np.float32) for own in self.examples], self.settings)
        rng = np.random.default_rng(self.seed)
        places = places_of(excerpt.audio, self.front_end.sample_rate, len(frames))
        voices = learn_voices(
            frames, places, len(pools), pools, list(self.layers), self.settings, rng
        )
        warn_of_doubts(
            voices, lambda row: excerpt.place(row * self.hop) / self.front_end.sample_rate
        )
        return replace(self, layers=voices.layers)

    def survey(self, signal: Signal) -> Timeline:
        """Learn from a recording that is new, and return its timeline."""
        excerpt = excerpt_of(signal)
        frames = frames_of(
            self.front_end, excerpt.audio if excerpt.audio.size else np.zeros((1, 1), "f4")
        )
        layers = self._adapted(excerpt, frames).layers
        if excerpt.stride == 1:
            return self._timeline(
                log_probabilities(layers, frames), decibels(frames, self.settings)
            )
        del excerpt, frames

        def listen(block: Block) -> tuple[np.ndarray, np.ndarray]:
            frames, own = (
                frames_of(self.front_end, to_numpy(block.audio)),
                block.own_frames(self.hop),
            )
            return log_probabilities(layers, frames)[own], decibels(frames[own], self.settings)

        evidence, loudness = map(np.concatenate, zip(*signal.stream(listen, self.reach, self.hop)))
        return self._timeline(evidence, loudness)

    def activity(self, timeline: Timeline) -> np.ndarray:
        """Return (n_frames, n_talkers): the probability that each talks."""
        return talking(timeline.probabilities, timeline.audible, len(self.examples))

    def turns(
        self, timeline: Timeline, n_samples: int | None = None
    ) -> list[tuple[float, float, int]]:
        """Return each stretch of talk as its start and end in seconds and its talker, in order."""
        step, activity = self.hop / self.front_end.sample_rate, self.activity(timeline)
        end = (len(activity) - 1) * step if n_samples is None else n_samples * step / self.hop
        return sorted(
            (max(start - 0.5, 0) * step, min((stop - 0.5) * step, end), talker)
            for talker, own in enumerate(activity.T)
            for start, stop in runs(own > 0.5)
            if stop - start > 6
        )
