"""Each source's sound as one array of bounded length, to draw mixtures from."""

import heapq
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._utils.arrays import to_numpy
from .._utils.threads import parallel_map
from ..frontends import Features
from .screening import SourceAudio, require_sound

_PIECE_SECONDS, _MOST_CLIPS, _MOST_PIECES = 6, 100, 16
# Bounds each source's audio in memory, to 40 minutes at 16 kHz.
_POOL_SAMPLES = 2400 * 16000


def _joined(entries: Sequence[tuple[float, int, np.ndarray]]) -> np.ndarray:
    ordered = sorted(entries, key=lambda entry: entry[1])
    return np.concatenate([np.zeros(0, np.float32), *(entry[2] for entry in ordered)])


def _split(
    source: SourceAudio, fraction: float, seed: int, size: int
) -> tuple[np.ndarray, np.ndarray]:
    rng, kept = np.random.default_rng(seed), list[tuple[float, int, np.ndarray]]()
    total = count = 0
    for index in range(len(source.clips)):
        for _, (stretch, rms, _) in source.sounds(index):
            n_pieces = max(1, round(stretch.shape[0] / (_PIECE_SECONDS * source.sample_rate)))
            for piece in np.array_split(to_numpy(stretch), n_pieces):
                count, total = count + 1, total + len(piece)
                heapq.heappush(
                    kept, (rng.random(), count, (piece - piece.mean()) / np.float32(rms))
                )
                while total > size and len(kept) > 1:
                    total -= len(heapq.heappop(kept)[2])
    kept.sort()
    held, rest = kept[: round(fraction * len(kept))], kept[round(fraction * len(kept)) :]
    if held and rest:
        return _joined(rest), _joined(held)
    audio = _joined(kept)
    cut = round((1 - fraction) * len(audio))
    return audio[:cut], audio[cut:]


def hold_out(
    clips: Mapping[Any, Features], fraction: float, seed: int, size: int = _POOL_SAMPLES
) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
    """Return each source's training and held-out audio at unit loudness, and the fingerprints."""

    def split(own: Features) -> Any:
        audio = SourceAudio(own.clips.items, own.sample_rate)
        return audio.screened(partial(_split, audio, fraction, seed, size))

    splits, screenings = zip(*parallel_map(split, clips.values()))
    for name, (training, _), screening in zip(clips, splits, screenings):
        screening.warn(name)
        require_sound(len(training) > 0, name)
    training, held_out = map(list, zip(*splits))
    return training, held_out, np.concatenate([one.fingerprints for one in screenings])


def sample_audio(clips: Mapping[Any, Features], seconds: float, seed: int) -> list[np.ndarray]:
    """Return up to so much of each source's sound at unit loudness, from a spread of its clips."""

    def sample(own: Features, stride: int) -> np.ndarray:
        audio = SourceAudio(own.clips.items[:: stride or 1], own.sample_rate)
        # Of hours on disk, the start of each file will do.
        audio.most_pieces = max(1, _MOST_PIECES // len(audio.clips)) if stride else None
        found = audio.screened(partial(_split, audio, 0, seed, int(seconds * own.sample_rate)))[0][
            0
        ]
        return found if len(found) or not stride else sample(own, 0)

    audio = parallel_map(lambda own: sample(own, -(-len(own) // _MOST_CLIPS)), clips.values())
    for name, own in zip(clips, audio):
        require_sound(len(own) > 0, name)
    return audio
