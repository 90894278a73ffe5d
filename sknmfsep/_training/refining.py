"""Finding out whether the refiner helps a model, on mixtures of its training audio."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.signal import lfilter
from scipy.stats import sem

from .._audio.blocks import Signal
from .._pretrained import shipped_refiner
from .._refiner.pitch import N_PITCHES, pitch_profile
from .._stages.base import Stage, separate_signal
from .._stages.refined import RefinedStage
from .._utils.parameters import at_rate
from .._utils.threads import parallel_map

_MIXTURES, _MOST_MIXTURES, _SAMPLES_AT_16_KHZ = 12, 48, 48000
# The gain must exceed this, as other audio will not give quite the same.
_LEAST_GAIN_DB = 0.15


def _unknown_noise(size: int, rng: np.random.Generator) -> np.ndarray:
    noise = lfilter([1], [1, -rng.uniform(0, 0.97)], rng.standard_normal(size))
    return (noise / noise.std() * 10 ** rng.uniform(-0.7, 0)).astype(np.float32)


def try_refiner(inner: Stage, audio: Sequence[np.ndarray], seed: int) -> tuple[Stage, float]:
    """Return the refined stage if it clearly helps, or else `inner`; and the gain in dB."""
    profiles = np.zeros((inner.n_outputs, N_PITCHES), np.float32)
    profiles[: len(audio)] = [pitch_profile(own, inner.sample_rate) for own in audio]
    refined = RefinedStage(inner, shipped_refiner(), profiles)
    size = min(at_rate(_SAMPLES_AT_16_KHZ, inner.sample_rate), *map(len, audio))

    def gain(index: int) -> float:
        rng = np.random.default_rng([seed, index])
        sources = [
            own[(start := rng.integers(len(own) - size + 1)) : start + size] for own in audio
        ]
        sources += [_unknown_noise(size + 1, rng)[1:] for _ in profiles[len(audio) :]]
        truth = np.array(sources)[:, None] * 10 ** rng.uniform(-0.2, 0.2, (len(sources), 1, 1))
        mixture = truth.sum(axis=0).astype(np.float32)
        before = separate_signal(inner, Signal(mixture))
        errors = [
            np.square(one - truth).sum(axis=2) + 1e-4 * size
            for one in (before, refined.refine(mixture, before))
        ]
        return float(np.mean(10 * np.log10(errors[0] / errors[1])))

    gains = np.array(parallel_map(gain, range(_MIXTURES)))
    # Sources of many kinds, such as a collection of noises, need more mixtures to be judged.
    while abs(gains.mean() - _LEAST_GAIN_DB) < 2 * sem(gains) and len(gains) < _MOST_MIXTURES:
        gains = np.append(gains, parallel_map(gain, range(len(gains), 2 * len(gains))))
    return refined if gains.mean() > _LEAST_GAIN_DB else inner, float(gains.mean())


def with_more_sources(
    stage: RefinedStage,
    inner: Stage,
    known: list[Any],
    names: list[Any],
    audio: dict[Any, np.ndarray],
) -> RefinedStage:
    """Return the stage around another, with the pitches of the sources that are new."""
    profiles = np.zeros((inner.n_outputs, N_PITCHES), np.float32)
    for row, name in zip(profiles, names):
        row[:] = (
            stage.profiles[known.index(name)]
            if name in known
            else pitch_profile(audio[name], inner.sample_rate)
        )
    return replace(stage, inner=inner, profiles=profiles)
