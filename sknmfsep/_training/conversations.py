"""Learning the voices of a conversation from examples, from unlabelled audio, or from both."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._audio.blocks import Signal
from .._audio.excerpts import excerpt_of
from .._audio.pauses import fingerprint
from .._audio.resampling import downmix
from .._refiner.pitch import pitch_profile
from .._stages.listener import Listener, frames_of, places_of, warn_of_doubts
from .._turns.activity import Settings, runs
from .._turns.learning import example_pools, first_classifier, learn_voices
from .._utils.threads import parallel_map
from ..frontends import ScatteringTransformer

#: How much of each talker's examples the classifier learns from, and how much a model keeps.
EXAMPLE_SECONDS, _KEPT_FRAMES = 240, 4000
_MOST_FRAMES, _SHORTEST_STRETCH = 45_000, 20
_RUMBLE_HZ = 200
# Speech is voiced in at least this share of its louder frames.
VOICED_SHARE = 0.25


def are_voices(audio: Sequence[np.ndarray], sample_rate: int) -> bool:
    """Tell whether all the sources could be talkers. Noise does not take turns."""
    return all(pitch_profile(own, sample_rate).sum() > VOICED_SHARE for own in audio)


def _kept(frames: np.ndarray) -> np.ndarray:
    """Return stretches from all through a talker's frames, as a model stores them."""
    stride = -(-len(frames) // _KEPT_FRAMES)
    frames = frames[np.arange(len(frames)) // 100 % stride == 0]
    return (frames / frames.mean()).astype(np.float16)


def learn_listener(
    examples: Sequence[np.ndarray],
    recordings: Sequence[Signal],
    n_talkers: int,
    sample_rate: int,
    seed: int,
) -> tuple[Listener, list[list[np.ndarray]]]:
    """Return a listener, and the stretches of the recordings in which each talker is alone."""
    front_end = ScatteringTransformer(sample_rate).fit()
    rumble = front_end.frequencies_ < min(_RUMBLE_HZ, sample_rate / 20)
    settings = Settings(rumble_bands=int(rumble.sum()))
    rng, hop = np.random.default_rng(seed), front_end.hop_lengths_[0]
    known = parallel_map(lambda own: frames_of(front_end, own[None]), examples)
    pools = example_pools(known, settings)
    layers = first_classifier(pools, rng, 1 if recordings else 3) if pools else None
    stretches: list[list[np.ndarray]] = [[] for _ in range(n_talkers)]
    excerpts, parts, monos = [], [], []
    for signal in recordings:
        excerpts.append(excerpt := excerpt_of(signal))
        count = min(-(-excerpt.audio.shape[1] // hop), max(_MOST_FRAMES // len(recordings), 250))
        frames = frames_of(front_end, excerpt.audio[:, : count * hop])[:count]
        # Each recording has its own microphones, so only a single one's places can be compared.
        places = places_of(excerpt.audio, sample_rate, count) if len(recordings) == 1 else None
        parts.append(frames / (frames.mean() or 1))
        monos.append(np.pad(downmix(excerpt.audio.T), (0, hop))[: count * hop])
        excerpts[-1] = excerpt._replace(audio=excerpt.audio[:1, : 2**18].copy())
    if recordings:
        frames, audio = np.concatenate(parts), np.concatenate(monos)
        voices = learn_voices(frames, places, n_talkers, pools, layers, settings, rng)
        starts = np.cumsum([0, *map(len, parts)])

        def seconds_of(row: int) -> float:
            index = np.searchsorted(starts, row, "right") - 1
            return excerpts[index].place((row - starts[index]) * hop) / sample_rate

        warn_of_doubts(voices, seconds_of)
        layers = voices.layers
        for own, flags in zip(stretches, voices.alone):
            own += [audio[a * hop : b * hop] for a, b in runs(flags) if b - a >= _SHORTEST_STRETCH]
            own[:] = [stretch for stretch in own if stretch.any()]
        if not (known or all(stretches)):
            raise ValueError(
                f"Found fewer than {n_talkers} voices that are ever alone; ask for fewer."
            )
        found = [frames[flags] for flags in voices.alone]
        known = [np.concatenate([own / own.mean(), new]) for own, new in zip(known, found)] or found
    assert layers is not None
    prints = np.array([fingerprint(excerpt.audio[0]) for excerpt in excerpts], np.int64)
    return Listener(front_end, layers, tuple(map(_kept, known)), prints, seed, settings), stretches


def with_more_examples(
    listener: Listener, known: list[Any], names: list[Any], audio: dict[Any, np.ndarray]
) -> Listener:
    """Train a listener anew, on the frames that it has kept and on more audio."""
    frames = {name: [own.astype(np.float32)] for name, own in zip(known, listener.examples)}
    for name, own in audio.items():
        new = frames_of(listener.front_end, own[None])
        frames.setdefault(name, []).append(new / new.mean())
    examples = [np.concatenate(frames[name]) for name in names]
    layers = first_classifier(
        example_pools(examples, listener.settings), np.random.default_rng(listener.seed), 3
    )
    return replace(
        listener,
        layers=layers,
        examples=tuple(map(_kept, examples)),
        fingerprints=listener.fingerprints[:0],
    )
