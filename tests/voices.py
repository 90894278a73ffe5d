"""Small synthetic sources and models that the tests share."""

import signal
from functools import cache

import numpy as np
from sklearn.pipeline import Pipeline

from sknmfsep import (
    ConversationSeparator,
    DiscriminativeNMFSeparator,
    RefinedSeparator,
    ScatteringTransformer,
    STFTTransformer,
    SupervisedNMFSeparator,
)
from sknmfsep.datasets import load_demo_speech, make_conversation

RATE = 16000
PITCHES = {"high": 340.0, "low": 125.0, "mid": 215.0}


def voice(name, n_samples, seed):
    """A harmonic tone with vibrato and syllables, over faint noise."""
    rng = np.random.default_rng([seed, int(PITCHES[name])])
    time = np.arange(n_samples) / RATE
    pitch = PITCHES[name] * (
        1 + 0.01 * np.sin(2 * np.pi * (rng.uniform(2, 5) * time + rng.random()))
    )
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    tone = sum(
        rng.uniform(0.5, 1) / k * np.sin(k * phase + rng.uniform(0, 6)) for k in range(1, 12)
    )
    syllables = 0.55 + 0.45 * np.sin(2 * np.pi * (rng.uniform(2, 4) * time + rng.random()))
    return (0.1 * tone * syllables + 1e-3 * rng.standard_normal(n_samples)).astype(np.float32)


def labelled(names=("high", "low"), count=6, n_samples=12000, ragged=False):
    clips = [voice(name, n_samples + ragged * 501 * i, i) for i in range(count) for name in names]
    return clips if ragged else np.stack(clips), np.array(list(names) * count)


def sources(n_samples=12000, seed=100, names=("high", "low")):
    return np.stack([voice(name, n_samples, seed) for name in names])


def snr(reference, estimate):
    return 10 * np.log10(np.sum(reference**2) / (np.sum((reference - estimate) ** 2) + 1e-30))


FRONT_ENDS = {
    "stft": STFTTransformer,
    "scattering": ScatteringTransformer,
    "pyramid": lambda: ScatteringTransformer(Q=12, max_order=2),
}


def supervised(**settings):
    return SupervisedNMFSeparator(
        **{"n_components": 8, "max_iter": 4, "random_state": 0, **settings}
    )


def discriminative(**settings):
    small = {"n_components": 2, "n_layers": 3, "prior_size": 8, "max_iter": 20, "batch_size": 2}
    steady = {"validation_fraction": 0.15, "learning_rate": 0.02, "speed_change": 0}
    return DiscriminativeNMFSeparator(**{**small, **steady, "random_state": 0, **settings})


SEPARATORS = {
    "supervised": supervised,
    "discriminative": discriminative,
    "causal": lambda: discriminative(causal=True),
    "top_down": lambda: supervised(pyramid="top-down", divergence="euclidean", normalization=1e-3),
    "rich": lambda: supervised(context=3, continuity=0.3, divergence="itakura-saito"),
    "free": lambda: supervised(n_free_components=2),
}

MAIN_MODELS = [f"{f}-{s}" for f in ("stft", "scattering") for s in ("supervised", "discriminative")]
ALL_MODELS = [*MAIN_MODELS, "pyramid-supervised", "pyramid-top_down", "stft-rich", "stft-free"]


def build(name):
    front_end, separator = name.split("-")
    return Pipeline([("front", FRONT_ENDS[front_end]()), ("nmf", SEPARATORS[separator]())])


def training_data(name):
    """With free atoms, one trained source is enough."""
    return labelled(["high"] if "free" in name else ["high", "low"])


@cache
def fitted(name):
    model = build(name).fit(*training_data(name))
    # Otherwise the tests would exercise the supervised start, and not the trained layers.
    assert getattr(model[-1], "best_step_", 1)
    return model


def interrupt_at(step, stop, monkeypatch):
    """Have a signal arrive in a step of discriminative training."""

    def interrupting(current, n_steps):
        if current == step:
            signal.raise_signal(stop)
        return 1.0

    monkeypatch.setattr("sknmfsep._training.loop.schedule", interrupting)


@cache
def speech():
    return load_demo_speech(return_X_y=True)


@cache
def speech_model(kind):
    """A model of the demo voices: plain, refined or conversation."""
    model = supervised(n_components=32)
    model = model if kind == "plain" else RefinedSeparator(model)
    model = ConversationSeparator(model) if kind == "conversation" else model
    return model.fit(*(part[12:28] for part in speech()))


@cache
def conversation():
    """The recording, tracks and turns of sentences that `speech_model` has not heard."""
    return make_conversation(*(part[:10] for part in speech()), random_state=0)


def turn_error(turns, truth, names=None):
    """The share of the talking time on which two lists of turns disagree."""
    times = np.arange(0, truth[-1][1], 0.01)

    def active(spans, name):
        return np.any([(a <= times) & (times < b) & (who == name) for a, b, who in spans], axis=0)

    pairs = zip(names or ["man", "woman"], ["man", "woman"])
    found, real = np.array([(active(turns, a), active(truth, b)) for a, b in pairs]).swapaxes(0, 1)
    return np.sum(found != real) / real.sum()
