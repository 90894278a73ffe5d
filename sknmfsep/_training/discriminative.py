"""Setting discriminative training up: the held-out audio, and the start."""

import heapq
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._audio.validation import Clips
from .._stages.supervised import SupervisedStage
from .._stages.unrolled import UnrolledStage
from .._unrolled.network import Network, initial_parameters
from .._unrolled.time_scales import loudness_span, time_scales
from .._utils.arrays import Array, cast, to_numpy
from .._utils.threads import parallel_map
from ..frontends import Features
from ..frontends._analyser import Analyser
from .dictionaries import Recipe, learn_dictionaries
from .screening import SourceAudio, require_sound

_PIECE_SECONDS = 6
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


def supervised_start(
    audio: Mapping[Any, Array], front_end: Analyser, recipe: Recipe, like: Array
) -> SupervisedStage:
    """Return the stage that training must beat."""
    clips = {k: Features(Clips([cast(own, like)], False), front_end) for k, own in audio.items()}
    return SupervisedStage(front_end, learn_dictionaries(clips, recipe).codebooks, recipe.objective)


def unroll(
    start: SupervisedStage, n_layers: int, width: int, causal: bool, mask_power: float, seed: int
) -> UnrolledStage:
    """Return a network whose layers are plain updates on the start's atoms."""
    (codebook,), divergence = start.codebooks, start.objective.divergence
    scales = time_scales(n_layers, causal)
    parameters = initial_parameters(
        codebook.atoms,
        codebook.penalty,
        scales,
        n_bands=start.view.n_bands,
        width=width,
        step=1.5 * divergence.safe_exponent,
        mask_power=mask_power / start.front_end.power,
        rng=np.random.default_rng(seed),
    )
    network = Network(parameters, start.sizes, divergence, scales, loudness_span(causal))
    return UnrolledStage(start.front_end, start.view, network)
