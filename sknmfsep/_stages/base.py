"""The interface of a fitted stage."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from .._audio.blocks import Block, Cutter, Signal, round_up
from .._utils.arrays import Array, full


class Stage(ABC):
    """Maps a block of a recording to its sources. A wrapper holds the stage inside it."""

    #: What the model file calls this stage.
    kind: ClassVar[str]
    #: Whether the sources sum to the recording.
    conserves = True
    #: Whether the last output is whatever the trained sources leave.
    has_free_source = False

    @property
    @abstractmethod
    def sample_rate(self) -> int:
        """Samples per second."""

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """How many sources come out."""

    @property
    @abstractmethod
    def reach(self) -> int:
        """How many samples on either side an output sample can depend on."""

    @property
    @abstractmethod
    def grid(self) -> int:
        """Blocks must start at a multiple of this many samples."""

    @abstractmethod
    def separate(self, block: Block) -> Array:
        """Return the wanted part of a block as (n_sources, n_channels, n_samples)."""

    def separate_clips(self, clips: Sequence[Signal], outputs: Sequence[Array]) -> None:
        """Write each clip's sources into its output. Several clips fit in one block together."""
        for clip, out in zip(clips, outputs):
            separate_signal(self, clip, out)

    def state(self) -> dict[str, Any]:
        """Return the named arrays, settings and inner stages that decide the output."""
        raise NotImplementedError("This stage exists for one recording only, and is never saved.")

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """Return the stage that gave a state."""
        return cls(**state)

    def restricted(self, sources: Sequence[int]) -> "Stage":
        """Return the stage for audio that holds only these of its sources."""
        raise NotImplementedError

    def around_core(self, wrap: Callable[["Stage"], "Stage"]) -> "Stage":
        """Return the chain with a wrapper put around its innermost stage."""
        return wrap(self)

    def surveyed(self, signal: Signal) -> "Stage":
        """Return the stage for one recording, which it may first read in bounded memory."""
        return self

    def live(self) -> tuple["Stage", Cutter]:
        """Return a stage for one stream, and the cutter for its blocks; or say why not."""
        # Every block pays for its margins, so shorter ones would cost much and save little delay.
        step = round_up(self.reach // 4, self.grid)
        return self, Cutter(step, self.reach, self.reach, self.grid, most=32)


@dataclass(frozen=True)
class Wrapper(Stage):
    """A stage that works on the sources of the one inside it."""

    inner: Stage

    @property
    @abstractmethod
    def own_reach(self) -> int:
        """How many samples of the inner stage's output it needs on either side."""

    @property
    def has_free_source(self) -> bool:  # type: ignore[override]
        return self.inner.has_free_source

    @property
    def front_end(self) -> Any:
        """The front end of the NMF stage."""
        return self.inner.front_end  # type: ignore[attr-defined]

    @property
    def sample_rate(self) -> int:
        return self.inner.sample_rate

    @property
    def n_outputs(self) -> int:
        return self.inner.n_outputs

    @property
    def reach(self) -> int:
        return self.inner.reach + self.own_reach

    @property
    def grid(self) -> int:
        return self.inner.grid

    def restricted(self, sources: Sequence[int]) -> Stage:
        return replace(self, inner=self.inner.restricted(sources))

    def around_core(self, wrap: Callable[[Stage], Stage]) -> Stage:
        return replace(self, inner=self.inner.around_core(wrap))

    def surveyed(self, signal: Signal) -> Stage:
        inner = self.inner.surveyed(signal)
        return self if inner is self.inner else replace(self, inner=inner)


def separate_signal(stage: Stage, signal: Signal, out: Array | None = None) -> Array:
    """Return (n_sources, n_channels, n_samples) for audio in memory, in `out` if that is given."""
    stage, audio = stage.surveyed(signal), signal.audio
    sources = full((stage.n_outputs, *audio.shape), 0.0, audio) if out is None else out

    def separate(block: Block) -> None:
        sources[..., block.first : block.stop] = stage.separate(block)

    signal.map(separate, stage.reach, stage.grid)
    return sources
