"""Cutting audio into overlapping blocks, the same way for arrays, files and streams."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice, pairwise
from typing import Any, TypeVar

import numpy as np

from .._utils.arrays import Array, by_device, is_array, move, namespace
from .._utils.threads import parallel_map, thread_count

Result = TypeVar("Result")

BLOCK_SAMPLES = 2**17


def round_up(value: int, unit: int) -> int:
    """Return the next multiple of `unit`."""
    return -(-value // unit) * unit


def count_frames(n_samples: int, hop: int) -> int:
    """Return how many frames it takes for the last to lie at or after the last sample."""
    return (n_samples + hop - 2) // hop + 1


def batches(clips: Sequence[Any]) -> list[range]:
    """Group consecutive short clips into blocks, the same way for any number of threads."""
    # A clip that is read on demand has no known length, and stays alone.
    lengths = [clip.shape[0] if is_array(clip) else math.inf for clip in clips]
    most = min(BLOCK_SAMPLES, sum(lengths) / 8)
    starts, room = [], 0.0
    for index, length in enumerate(lengths):
        if length > room:
            starts.append(index)
            room = most
        room -= length
    return [range(*pair) for pair in pairwise([*starts, len(lengths)])]


@dataclass(frozen=True)
class Block:
    """A stretch of a recording, of which the samples `first` to `stop` are wanted."""

    #: (n_channels, n_samples), from `start` on. Places count from the recording's start.
    audio: Array
    start: int
    first: int
    stop: int
    #: Whether `audio` reaches the end of the recording.
    last: bool
    #: The whole recording's features, if a front end has computed them.
    levels: list[Array] | None = None
    index: int = 0

    @property
    def end(self) -> int:
        """The place after the last sample of `audio`."""
        return self.start + self.audio.shape[1]

    @property
    def own(self) -> slice:
        """The wanted part of `audio`."""
        return slice(self.first - self.start, self.stop - self.start)

    def own_frames(self, hop: int) -> slice:
        """Return the frames of the wanted part; a recording's last keeps those past its end."""
        final = self.last and self.stop == self.end
        stop = count_frames(self.own.stop, hop) if final else self.own.stop // hop
        return slice(self.own.start // hop, stop)

    def wanting(self, first: int, stop: int) -> "Block":
        """Return the block with another wanted part, as far as the audio goes."""
        return replace(self, first=max(first, self.start), stop=min(stop, self.end))

    def widened(self, reach: int, grid: int) -> "Block":
        """Want `reach` more samples on either side, from a multiple of `grid` on."""
        return self.wanting((self.first - reach) // grid * grid, self.stop + reach)

    def cropped(self, reach: int, grid: int, after: int | None = None) -> "Block":
        """Keep `reach` samples on either side of the wanted part, from a multiple of `grid` on."""
        start = max((self.first - reach) // grid * grid, self.start)
        end = min(self.stop + (reach if after is None else after), self.end)
        audio = self.audio[:, start - self.start : end - self.start]
        return replace(self, audio=audio, start=start, last=self.last and end == self.end)


@dataclass
class Cutter:
    """Takes consecutive chunks of any size, and gives each block as soon as its margins are there.

    Blocks end at `phase` plus a multiple of `step`, and are at most `most` steps long.
    """

    step: int
    before: int
    after: int
    grid: int
    phase: int = 0
    most: int = 1

    def __post_init__(self) -> None:
        self._held, self._count = list[Array](), count()
        self._start, self._end, self._done = 0, 0, -(-self.phase % self.step)

    def feed(self, chunk: Array, last: bool = False, levels: Any = None) -> list[Block]:
        """Return the blocks that a chunk of shape (n_channels, n_samples) completes."""
        self._held.append(chunk)
        self._end += chunk.shape[1]
        n_steps = (self._end - self.after - self._done) // self.step
        stop = self._end if last else self._done + n_steps * self.step
        if stop <= max(self._done, 0):
            return []
        audio = chunk if len(self._held) == 1 else namespace(chunk).concat(self._held, axis=1)
        whole, size = Block(audio, self._start, 0, 0, last, levels), self.most * self.step
        parts = (whole.wanting(at, min(at + size, stop)) for at in range(self._done, stop, size))
        rest = whole.wanting(stop, self._end).cropped(self.before, self.grid)
        self._held, self._start, self._done = [rest.audio], rest.start, stop
        cut = (part.cropped(self.before, self.grid, self.after) for part in parts)
        return [replace(block, index=next(self._count)) for block in cut]


@dataclass
class Signal:
    """A recording in memory, as (n_channels, n_samples), with its features if they are known."""

    audio: Array
    levels: list[Array] | None = None

    @property
    def whole(self) -> Block:
        """The recording as one block."""
        return Block(self.audio, 0, 0, self.audio.shape[1], True, self.levels)

    def _step(self, reach: int, grid: int) -> int:
        return round_up(max(by_device(self.audio, BLOCK_SAMPLES, 16), 8 * reach), grid)

    def _blocks(self, reach: int, grid: int) -> Iterator[Block]:
        size = self.audio.shape[1]
        # Equal blocks keep the threads equally busy, and leave no stub with full margins.
        n_blocks = round(size / self._step(reach, grid))
        # A second thread is worth wider margins than further ones are.
        n_blocks = max(
            n_blocks, 1 + (size > 2 * max(by_device(self.audio, BLOCK_SAMPLES), 2 * reach))
        )
        if n_blocks == 1:
            return iter([self.whole])
        cutter = Cutter(round_up(-(-size // n_blocks), grid), reach, reach, grid)
        return iter(cutter.feed(self.audio, last=True, levels=self.levels))

    def map(self, function: Callable[[Block], Result], reach: int, grid: int) -> list[Result]:
        """Apply a function to every block of audio in memory, on all threads."""
        return parallel_map(function, self._blocks(reach, grid))

    def stream(
        self, function: Callable[[Block], Result], reach: int, grid: int
    ) -> Iterator[Result]:
        """Yield the results in order, holding only a few blocks at a time."""
        blocks = self._blocks(reach, grid)
        while wave := list(islice(blocks, min(thread_count(), 4))):
            yield from parallel_map(function, wave)


@dataclass(kw_only=True)
class ChunkedSignal(Signal):
    """A recording that is read anew for every pass. `audio` is empty, and shows only its form."""

    chunks: Callable[[], Iterable[np.ndarray]]

    def _blocks(self, reach: int, grid: int) -> Iterator[Block]:
        cutter = Cutter(self._step(reach, grid), reach, reach, grid)
        for chunk in self.chunks():
            yield from cutter.feed(move(np.ascontiguousarray(chunk.T), self.audio))
        yield from cutter.feed(self.audio, last=True)
