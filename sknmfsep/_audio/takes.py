"""Several simultaneous files as the channels of one recording."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import combinations, zip_longest

import numpy as np

from .._utils.files import PathLike
from .offsets import RATE, ROOM_SECONDS, delay, fingerprint
from .recording import BaseRecording, Recording
from .resampling import downmix
from .timeline import BLOCK

_SLACK_SECONDS = 0.5
# A whole stretch shows a large offset or faint shared sound, and its parts show drift.
_STRETCH_SECONDS, _PARTS = 60, 4


def _exact(blocks: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """Yield blocks of exactly `size` samples, the last aside."""
    rest = None
    for block in blocks:
        rest = block if rest is None or not len(rest) else np.concatenate([rest, block])
        while len(rest) >= size:
            yield rest[:size]
            rest = rest[size:]
    if rest is not None and len(rest):
        yield rest


def _side_by_side(streams: Iterable[Iterable[np.ndarray]], size: int) -> Iterator[list[np.ndarray]]:
    """Yield the same stretch of every stream; one that has ended gives an empty block."""
    empty = np.zeros((0, 1), np.float32)
    return map(list, zip_longest(*(_exact(s, size) for s in streams), fillvalue=empty))


def _padded(blocks: Sequence[np.ndarray]) -> list[np.ndarray]:
    length = max(map(len, blocks))
    return [np.pad(b, ((0, length - len(b)), (0, 0))) if len(b) < length else b for b in blocks]


def _delays(first: np.ndarray, second: np.ndarray) -> list[tuple[float, float]]:
    """Return each delay that two fingerprints show, after its place as a share of their length."""
    parts = zip(np.array_split(first, _PARTS, axis=1), np.array_split(second, _PARTS, axis=1))
    found = [((n + 0.5) / _PARTS, delay(*part)) for n, part in enumerate(parts)]
    if all(seconds is None for _, seconds in found):
        found = [(0.5, delay(first, second))]
    return [(place, seconds) for place, seconds in found if seconds is not None]


def _refuse_delays(first: Recording, second: Recording, delays: list[tuple[float, float]]) -> None:
    if all(abs(seconds) <= ROOM_SECONDS for _, seconds in delays):
        return

    def amount(seconds: float) -> str:
        return f"{abs(seconds):.2f} s {'earlier' if seconds < 0 else 'later'}"

    start = delays[0]
    furthest = max(delays, key=lambda found: abs(found[1] - start[1]))
    if abs(furthest[1] - start[1]) <= ROOM_SECONDS * 0.7:
        seconds = float(np.median([seconds for _, seconds in delays]))
        raise ValueError(
            f"The files are not in step: the same sound comes {amount(seconds)} in {second.path} "
            f"than in {first.path}. Line them up in an editor, and export the same stretch of each."
        )
    raise ValueError(
        f"The files are not in step, as they drift apart: the same sound comes {amount(start[1])} "
        f"in {second.path} than in {first.path} near {start[0]:.0f} s, but {amount(furthest[1])} "
        f"near {furthest[0]:.0f} s. Line up both ends in an editor by changing one file's speed, "
        "or use one file alone."
    )


class JoinedRecording(BaseRecording):
    """Files that were recorded together, with their channels side by side in the order given.

    They are read through once, and refused unless they are in step. `path`, the title and the time
    reference are the first file's.
    """

    def __init__(self, paths: Sequence[PathLike], track: int | None = None) -> None:
        if not paths:
            raise ValueError("There are no files to join; give at least one.")
        with ExitStack() as stack:
            self._takes = [stack.enter_context(Recording(path, track)) for path in paths]
            first, *others = self._takes
            self.path, self.sample_rate = first.path, first.sample_rate
            self.n_channels = sum(take.n_channels for take in self._takes)
            self.metadata = first.metadata._replace(channel_mask=0) if others else first.metadata
            for take in others:
                if take.sample_rate != first.sample_rate:
                    raise ValueError(
                        f"The files are not in step: {first.path} is at {first.sample_rate} Hz and "
                        f"{take.path} at {take.sample_rate} Hz. Export them at one rate."
                    )
            self.seconds = self._survey() if others else first.seconds
            self._stack = stack.pop_all()

    def _survey(self) -> float:
        """Refuse files that are not in step, and return the length of the longest."""
        takes = self._takes
        delays: dict[tuple[int, int], list[tuple[float, float]]]
        delays = {pair: [] for pair in combinations(range(len(takes)), 2)}
        lengths = np.zeros(len(takes))
        streams = [(downmix(piece)[:, None] for piece in take.pieces(RATE)) for take in takes]
        for blocks in _side_by_side(streams, _STRETCH_SECONDS * RATE):
            start = lengths.max()
            lengths += [len(block) / RATE for block in blocks]
            prints = [fingerprint(block[:, 0]) for block in _padded(blocks)]
            for (a, b), found in delays.items():
                for place, seconds in _delays(prints[a], prints[b]):
                    found.append((start + place * (lengths.max() - start), seconds))
        if np.ptp(lengths) > _SLACK_SECONDS:
            raise ValueError(
                f"The files are not in step: {takes[lengths.argmax()].path} lasts "
                f"{lengths.max():.2f} s, which is {np.ptp(lengths):.2f} s longer than "
                f"{takes[lengths.argmin()].path}. Line them up in an editor, and export the same "
                "stretch of each."
            )
        for (a, b), found in delays.items():
            _refuse_delays(takes[a], takes[b], found)
        return float(lengths.max())

    def digest(self) -> str:
        """Return text that identifies the files' content, their order and the track."""
        return hashlib.sha256("".join(take.digest() for take in self._takes).encode()).hexdigest()

    def __iter__(self) -> Iterator[np.ndarray]:
        edges = np.cumsum([0] + [take.n_channels for take in self._takes])
        for blocks in _side_by_side(self._takes, BLOCK):
            joined = np.zeros((max(map(len, blocks)), self.n_channels), np.float32)
            for block, left, right in zip(blocks, edges, edges[1:]):
                joined[: len(block), left:right] = block
            yield joined
