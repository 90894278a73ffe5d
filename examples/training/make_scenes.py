"""Fit first stages on random casts, and store what they make of other mixtures.

    python examples/training/make_scenes.py speech/ noise/ scenes/ --count 1200

`speech` has a subfolder per speaker, and `noise` holds recordings. Each scene is a file of
examples: a mixture, one of its sources and the first stage's estimate of that source, with the
pitches of the source and of the rest. Scenes that exist are kept, so the script can be stopped
and run again.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from sklearn.pipeline import make_pipeline
from sounds import RATE, Sounds, band_pass, echo, equaliser, filtered, room, stretch, unit

from sknmfsep import (
    DiscriminativeNMFSeparator,
    ScatteringTransformer,
    SupervisedNMFSeparator,
    load_denoiser,
)
from sknmfsep._refiner.pitch import ANY_VOICE_IN_NOISE, N_PITCHES, pitch_profile

LENGTH, EXAMPLES = 192 * 256, 40
EXAMPLE = np.dtype([("audio", np.float16, (3, LENGTH)), ("pitches", np.float32, (2, N_PITCHES))])


class Talker:
    """A voice or a group of voices, as heard in one place through one microphone."""

    def __init__(self, voices, sounds, rng, channel, reverberation):
        self.voices, self.rng, self.sounds = voices, rng, sounds
        self.speed = np.exp(rng.uniform(-0.13, 0.13) * (1 if len(voices) == 1 else 0.5))
        self.cut = rng.random()
        self.tone = np.convolve(channel, equaliser(rng, rng.uniform(0, 3)))
        self.room = room(rng, reverberation, rng.uniform(-4, 10)) if reverberation else None
        self.hiss = (
            10 ** rng.uniform(-2.2, -1) * sounds.noise(4 * RATE, rng) * (rng.random() < 0.15)
        )

    def speech(self, length, *, held_out, envelope=1):
        """Examples and mixtures take different halves of a voice, or different voices."""
        if len(self.voices) > 1:
            voice = self.voices[2 * self.rng.integers(len(self.voices) // 2) + held_out]
        else:
            (voice,), half = self.voices, len(self.voices[0]) // 2
            first = int(self.cut * half)
            inside = voice[first : first + half]
            voice = max(voice[:first], voice[first + half :], key=len) if held_out else inside
        speed = self.speed * np.exp(self.rng.normal(0, 0.015))
        audio = stretch(voice, length, self.rng, speed) * envelope
        if self.room is not None:
            audio = filtered(audio, self.room)
        return filtered(audio + stretch(self.hiss, length, self.rng), self.tone)

    def examples(self, seconds):
        return [unit(self.speech(5 * RATE, held_out=False)) for _ in range(round(seconds / 5))]


def microphone(rng):
    """Return a response shared by all the sources: mostly wide, at times a telephone's."""
    tone, lot = equaliser(rng, rng.uniform(0, 3)), rng.random()
    if lot < 0.07:
        return np.convolve(tone, band_pass(rng.choice([0, 300]), rng.uniform(3300, 3900)))
    return np.convolve(tone, band_pass(0, rng.uniform(5000, 7500))) if lot < 0.12 else tone


def cast(sounds, rng, count, *, groups=False, rooms=0.3):
    """Return talkers; half of the time their pitches are close, as with voices of one gender."""
    if groups:
        middle, size = len(sounds.voices) // 2, 2 * rng.integers(4, 60)
        halves = [sounds.voices[:middle], sounds.voices[middle:]][:: rng.choice([-1, 1])]
        voices = [[half[i] for i in rng.permutation(middle)[:size]] for half in halves]
    else:
        pool = sounds.long_voices
        if rng.random() < 0.3:
            size = max(len(pool) // 3, count)
            pool = pool[(start := rng.integers(len(pool) - size + 1)) : start + size]
        voices = [[pool[i]] for i in rng.permutation(len(pool))[:count]]
    channel, reverberation = microphone(rng), rng.uniform(0.15, 0.65) * (rng.random() < rooms)
    return [Talker(own, sounds, rng, channel, reverberation) for own in voices]


def fitted(examples, rng, steps=0):
    """Return a first stage, mostly with the default settings, and each source's pitches."""
    settings = {"random_state": int(rng.integers(2**31))}
    if steps:
        separator = DiscriminativeNMFSeparator(max_iter=steps, **settings)
    else:
        if rng.random() < 0.15:
            settings |= {
                "n_components": int(rng.choice([24, 64, 128])),
                "sparsity": rng.uniform(0.03, 0.3),
                "divergence": rng.choice([1.0, 1.0, 2.0]),
            }
        separator = SupervisedNMFSeparator(**settings)
    if rng.random() < 0.2:
        separator = make_pipeline(ScatteringTransformer(), separator)
    labels = [index for index, own in enumerate(examples) for _ in own]
    separator.fit([clip for own in examples for clip in own], labels)
    return separator, np.array([pitch_profile(np.concatenate(own), RATE) for own in examples])


def turn(rng):
    """Return when a talker is heard: from the start, to the end, or in between."""
    start, stop = np.sort(rng.integers(LENGTH, size=2))
    start, stop = [(0, stop), (start, LENGTH), (start, stop), (0, LENGTH)][rng.integers(4)]
    time = np.arange(LENGTH)
    return (start <= time) & (time < max(stop, start + RATE // 2))


def gated(mixture, estimates, talking, rng):
    """Return the first source's estimate as turn detection leaves it, with loose boundaries."""
    width, lag = rng.integers(1, RATE // 3), rng.integers(-RATE // 12, RATE // 12)
    heard = [np.roll(maximum_filter1d(flags, width), lag).astype(np.float32) for flags in talking]
    doubt = 10 ** rng.uniform(-4, -1)
    own, other = (uniform_filter1d(flags, rng.integers(256, 2048)) + doubt for flags in heard)
    own, other = np.minimum(own, 1), np.minimum(other, 1)
    weights = np.array([own * (1 - other), other * (1 - own), own * other]) + 1e-6
    return (weights[0] * mixture + weights[2] * estimates[0]) / weights.sum(axis=0)


def separated(first_stage, talkers, rng, count, turns):
    """Return examples of a model at work; `turns` is the share in which talkers start and stop."""
    (model, pitches), examples = first_stage, []
    for _ in range(count):
        taking_turns = rng.random() < turns
        talking = [turn(rng) if taking_turns else np.ones(LENGTH, bool) for _ in talkers]
        spread = 5 if rng.random() < 0.8 else 14
        sources = []
        for talker, flags in zip(talkers, talking):
            envelope = uniform_filter1d(flags.astype(np.float32), 200)
            audio = talker.speech(LENGTH, held_out=True, envelope=envelope)
            gain = 10 ** (rng.uniform(-spread, spread) / 20) / (audio[flags].std() + 0.02)
            sources.append(audio * gain)
        if rng.random() < 0.03 * (len(talkers) - 1):
            sources[rng.integers(len(talkers))] *= 0
        mixture = np.sum(sources, axis=0, dtype=np.float32)
        estimates = model.predict([mixture])[0]
        if taking_turns and len(talkers) == 2 and rng.random() < 0.7:
            index, estimate = 0, gated(mixture, estimates, talking, rng)
        else:
            estimate = estimates[index := rng.integers(len(talkers))]
        rest = np.delete(pitches, index, axis=0).mean(axis=0)
        examples.append(([mixture, sources[index], estimate], [pitches[index], rest]))
    return examples


def voices(sounds, rng, count=2, turns=0.1, rooms=0.2):
    talkers, seconds = cast(sounds, rng, count, rooms=rooms), 10 * 15 ** rng.beta(2, 1.2)
    model = fitted([talker.examples(seconds) for talker in talkers], rng)
    return separated(model, talkers, rng, EXAMPLES, turns)


def conversation(sounds, rng):
    return voices(sounds, rng, turns=0.85, rooms=0.9)


def trio(sounds, rng):
    return voices(sounds, rng, count=3, turns=0.4, rooms=0.5)


def groups(sounds, rng):
    talkers = cast(sounds, rng, 2, groups=True, rooms=0.1)
    model = fitted([talker.examples(rng.uniform(100, 260)) for talker in talkers], rng)
    return separated(model, talkers, rng, 2 * EXAMPLES, 0.05)


def discriminative(sounds, rng):
    talkers = cast(sounds, rng, 2, groups=rng.random() < 0.4)
    model = fitted([talker.examples(250) for talker in talkers], rng, steps=rng.integers(200, 600))
    turns = 0.05 if talkers[0].room is None else 0.7
    return separated(model, talkers, rng, 6 * EXAMPLES, turns)


def spatial(sounds, rng):
    """Estimates as from several microphones: each source loses a faint echo to the other."""
    examples, frequencies = [], np.arange(257)
    for _ in range(EXAMPLES):
        talkers = cast(sounds, rng, 2, rooms=0.9)
        talking = [turn(rng) if rng.random() < 0.7 else np.ones(LENGTH, bool) for _ in talkers]
        sources = [
            unit(talker.speech(LENGTH, held_out=True, envelope=uniform_filter1d(1.0 * flags, 200)))
            * 10 ** rng.uniform(-0.5, 0.5)
            for talker, flags in zip(talkers, talking)
        ]
        tilt = np.fft.irfft(1 + rng.uniform(0, 2) * np.exp(-frequencies / 12))
        depth, leaks = rng.uniform(-28, -7), []
        for source in sources:
            response = np.convolve(echo(rng, rng.uniform(0.15, 0.6)), np.roll(tilt, 256))
            gain = 10 ** ((depth + rng.uniform(-3, 3)) / 20) * source.std()
            leaks.append(gain * unit(filtered(source, response[256 + rng.integers(300) :])))
        mixture, estimate = sum(sources), sources[0] - leaks[0] + leaks[1]
        if rng.random() < 0.7:
            estimate = gated(mixture, [estimate], talking, rng)
        pitches = [pitch_profile(np.concatenate(talker.examples(15)), RATE) for talker in talkers]
        examples.append(([mixture, sources[0], estimate], pitches))
    return examples


def noisy(speech, noise, rng):
    ratio = rng.uniform(-7, 20) if rng.random() < 0.9 else rng.uniform(20, 60)
    return speech + unit(noise) * np.float32(speech.std() * 10 ** (-ratio / 20))


def known_noise(sounds, rng):
    """Speech, and a few noises of which other stretches were among the examples."""
    channel = microphone(rng)
    talker = Talker(sounds.voices[rng.integers(2) :: rng.integers(2, 9)], sounds, rng, channel, 0)
    talker.hiss *= 0
    noises = [filtered(sounds.noise(24 * RATE, rng), channel) for _ in range(rng.integers(2, 9))]
    model, pitches = fitted([talker.examples(150), [noise[: 14 * RATE] for noise in noises]], rng)
    examples = []
    for _ in range(EXAMPLES):
        speech = unit(talker.speech(LENGTH, held_out=True))
        noise = stretch(noises[rng.integers(len(noises))][14 * RATE :], LENGTH, rng)
        mixture = speech + unit(noise) * 10 ** (rng.uniform(-12, 8) / 20)
        examples.append(([mixture, speech, model.predict([mixture])[0][0]], pitches))
    return examples


def unknown_noise(sounds, rng):
    examples, model = [], load_denoiser().separator_
    while len(examples) < EXAMPLES:
        pool = sounds.long_voices if rng.random() < 0.4 else sounds.voices
        length, channel = LENGTH * rng.integers(1, 4), microphone(rng)
        speech = stretch(pool[rng.integers(len(pool))], length, rng, np.exp(rng.normal(0, 0.09)))
        if rng.random() < 0.2:
            speech *= uniform_filter1d(np.resize(turn(rng), length).astype(np.float32), 200)
        if rng.random() < 0.15:
            speech = filtered(speech, room(rng, rng.uniform(0.15, 0.7), rng.uniform(-2, 12)))
        speech = unit(filtered(speech, np.convolve(channel, equaliser(rng, 3))))
        mixture = noisy(speech, filtered(sounds.noise(length, rng), channel), rng)
        signals = np.array([mixture, speech, model.predict([mixture])[0][0]])
        examples += [
            (part, ANY_VOICE_IN_NOISE) for part in np.split(signals, length // LENGTH, 1)[:2]
        ]
    return examples


# How many of every 128 scenes are of each kind.
KINDS = {
    voices: 39,
    conversation: 20,
    trio: 4,
    groups: 11,
    discriminative: 1,
    spatial: 5,
    known_noise: 16,
    unknown_noise: 32,
}


def make_scenes(sounds, folder, indices):
    kinds = np.random.default_rng(0).permutation(np.repeat(list(KINDS), list(KINDS.values())))
    folder.mkdir(parents=True, exist_ok=True)
    for index in indices:
        kind = kinds[index % len(kinds)]
        path = folder / f"{kind.__name__}-{index}.npy"
        if not path.exists():
            audio, pitches = map(np.array, zip(*kind(sounds, np.random.default_rng(index))))
            examples = np.empty(len(audio), EXAMPLE)
            examples["audio"] = audio / (audio[:, :1].std(axis=2, keepdims=True) + 1e-6)
            examples["pitches"] = pitches
            with path.with_suffix(".part").open("wb") as file:
                np.save(file, examples)
            path.with_suffix(".part").replace(path)
            print(path.name, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("speech", "noise", "scenes"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--first", type=int, default=0, help="the first scene's seed")
    parser.add_argument("--count", type=int, default=1280)
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    indices = range(args.first, args.first + args.count)
    make_scenes(Sounds(args.speech, args.noise), args.scenes, indices)
