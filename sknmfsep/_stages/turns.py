"""Passing a lone talker whole, and separating only where two overlap."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy.ndimage import maximum_filter1d

from .._audio.blocks import Block, Signal
from .._turns.activity import Settings, runs
from .._turns.classes import membership
from .._utils.arrays import Array, cast, namespace
from .base import Stage, Wrapper
from .listener import Listener, Timeline


def _gains(values: np.ndarray, hop: int, first_frame: int, block: Block) -> Array:
    """Return (n_frames, n) as (n, 1, n_samples) over a block's wanted part, with no steps."""
    places = np.arange(block.first, block.stop) / hop - first_frame
    near = slice(max(int(places[0]), 0), int(places[-1]) + 2)
    frames = np.arange(len(values))[near]
    return cast(
        np.array([np.interp(places, frames, own) for own in values[near].T])[:, None], block.audio
    )


@dataclass(frozen=True)
class _Gate(Wrapper):
    """Gives a pair's lone frames whole to their talker, so that later stages see clean context."""

    #: For each frame, the probability that the first is alone, and the second.
    alone: np.ndarray
    hop: int
    first_frame: int
    own_reach = 0

    def separate(self, block: Block) -> Array:
        gains, xp = _gains(self.alone, self.hop, self.first_frame, block), namespace(block.audio)
        both = 1 - xp.sum(gains, axis=0)
        return gains * block.audio[:, block.own] + both * self.inner.separate(block)


@dataclass(frozen=True)
class TurnStage(Wrapper):
    """Sums each class's split of the audio, weighted by the class's probability."""

    kind = "turns"
    listener: Listener
    #: False where the sources are not voices, and are separated throughout.
    gates: bool = True
    #: The seconds of context that the inner stage gets on either side of an overlap.
    context: float = 1.0
    #: A recording with more overlap than this is no conversation. Short ones give less evidence,
    #: so the limit rises from the first share to the second over the first minute.
    most_overlap: tuple[float, float] = (0.1, 0.5)
    #: In fewer seconds than this, an unfamiliar voice under another can pass for a lone talker.
    shortest: float = 10.0
    timeline: Timeline | None = None

    def state(self) -> dict[str, Any]:
        listener = vars(self.listener) | {"settings": self.listener.settings._asdict()}
        return {f.name: getattr(self, f.name) for f in fields(self)[:-1]} | {"listener": listener}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        state["listener"]["settings"] = Settings(**state["listener"]["settings"])
        state["listener"] = Listener(**state["listener"])
        return cls(**state)

    @property
    def conserves(self) -> bool:  # type: ignore[override]
        return self.inner.conserves

    @property
    def own_reach(self) -> int:
        # With no survey, the timeline comes from the block itself, and takes a while to settle.
        return self.gates * (self.timeline is None) * (self.listener.reach + self.sample_rate)

    @property
    def grid(self) -> int:
        return math.lcm(self.inner.grid, self.listener.hop)

    def surveyed(self, signal: Signal) -> "TurnStage":
        if self.timeline is not None:
            return self
        timeline = self.listener.survey(signal)
        minutes = len(timeline.audible) * self.listener.hop / self.sample_rate / 60
        limit = np.interp(minutes, [0, 1], self.most_overlap)
        gates = self.gates and timeline.overlap(len(self.listener.examples)) <= limit
        return replace(self, timeline=timeline, gates=bool(gates and 60 * minutes >= self.shortest))

    def separate_clips(self, clips: Sequence[Signal], outputs: Sequence[Array]) -> None:
        # The survey's result would not be used.
        if (
            not self.gates
            or max(c.audio.shape[1] for c in clips) < self.shortest * self.sample_rate
        ):
            return self.inner.separate_clips(clips, outputs)
        return super().separate_clips(clips, outputs)

    @cached_property
    def _pairs(self) -> list[list[int]]:
        return [
            np.flatnonzero(row).tolist() for row in membership(self.n_outputs)[self.n_outputs :]
        ]

    def separate(self, block: Block) -> Array:
        if not self.gates:
            return self.inner.separate(block)
        hop, count = self.listener.hop, self.n_outputs
        probabilities, _, first = self.timeline or self.listener.heard_in(block)
        context = round(self.context * self.sample_rate / hop)
        near = max(block.start // hop - context - first, 0)
        probabilities, first = (
            probabilities[near : block.end // hop + context + 2 - first],
            first + near,
        )
        sources = _gains(probabilities[:, :count], hop, first, block) * block.audio[:, block.own]
        for pair, both in zip(self._pairs, probabilities[:, count:].T):
            for start, stop in runs(maximum_filter1d(both > 0, 2 * context + 1)):
                frames = first + start + np.flatnonzero(both[start:stop])
                part = block.wanting((first + start) * hop, (first + stop) * hop).cropped(
                    0, self.grid
                )
                part = part.wanting(
                    max((frames[0] - 1) * hop, block.first), min((frames[-1] + 1) * hop, block.stop)
                )
                if part.first >= part.stop:
                    continue
                gate = partial(_Gate, alone=probabilities[:, pair], hop=hop, first_frame=first)
                split = self.inner.restricted(pair).around_core(gate).separate(part)
                split *= _gains(both[:, None], hop, first, part)
                for row, source in enumerate(pair):
                    sources[source, :, part.first - block.first : part.stop - block.first] += split[
                        row, ...
                    ]
        return sources


def timeline_of(stage: Stage) -> Timeline | None:
    """Return who talks when, from a chain that has surveyed its recording."""
    if isinstance(stage, TurnStage):
        return stage.timeline
    return timeline_of(stage.inner) if isinstance(stage, Wrapper) else None
