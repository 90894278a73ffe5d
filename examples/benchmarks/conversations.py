"""Score simulated conversations, easy and hard, with one microphone and with several.

FOLDER holds a subfolder per speaker, and in that a subfolder per day, as LibriSpeech does. It needs
five speakers with two minutes from one day; the first two also need a second day.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pyroomacoustics
from common import RATE, compare, row, timed
from rooms import room_responses
from scipy.signal import fftconvolve, istft, lfilter, stft

from sknmfsep import ConversationSeparator, SupervisedNMFSeparator
from sknmfsep._audio.blocks import Signal
from sknmfsep._stages.base import separate_signal
from sknmfsep._utils.threads import threads
from sknmfsep.datasets import load_audio, make_conversation

TURN_SECONDS, N_TURNS = 4, 22
ONE_MICROPHONE = {
    "two talkers": {},
    "examples from another day": {"other_day": True},
    "10 s of labels": {"seconds": 5},
    "a talker 10 dB quieter": {"quieter_db": 10},
    "one talks a tenth of the time": {"rare": True},
    "noise at 15 dB": {"noise_db": 15},
    "five talkers": {"n_talkers": 5},
}
SEVERAL_MICROPHONES = {
    "stereo": {"microphones": [1, 2]},
    "a microphone each": {"microphones": [3, 4]},
    "four microphones": {"microphones": [1, 2, 5, 6]},
    "stereo, a talker moves": {"microphones": [1, 2], "moves": True},
    "stereo, overlapped throughout": {"microphones": [1, 2], "overlapped": True},
}


def read_days(speaker):
    """Return a speaker's audio from each day, the longest first."""
    days = [sorted(day.glob("*.flac")) for day in sorted(speaker.iterdir())]
    audio = [np.concatenate([load_audio(path)[0] for path in day]) for day in days]
    return sorted(audio, key=len, reverse=True)


def heard(track, responses, turn_samples):
    """Return a track at the microphones, in another posture for each stretch."""
    image = np.zeros((responses.shape[1], len(track) + responses.shape[2]), np.float32)
    for index, start in enumerate(range(0, len(track), turn_samples)):
        part = fftconvolve(
            track[None, start : start + turn_samples], responses[index % len(responses)], axes=1
        )
        image[:, start : start + part.shape[1]] += part
    return image[:, : len(track)]


def scene(
    voices,
    seed,
    *,
    n_talkers=2,
    microphones=(0,),
    seconds=30,
    quieter_db=0,
    noise_db=35,
    other_day=False,
    rare=False,
    moves=False,
    overlapped=False,
):
    """Return the recording, each talker's sound in it, and an example of each."""
    rng, size = np.random.default_rng(seed), TURN_SECONDS * RATE
    room = room_responses(seed, n_talkers + 1)[:, :, microphones]
    clips, labels = [], []
    for turn, who in np.ndindex(N_TURNS, n_talkers):
        if not (rare and who and turn % 8):
            clips.append(voices[who][0][30 * RATE + turn * size :][:size])
            labels.append(who)
    tracks = make_conversation(clips, labels, random_state=seed)[1]
    if overlapped:
        tracks = np.array([voices[who][0][30 * RATE :][: N_TURNS * size] for who in (0, 1)])
    images = np.array([heard(track, own, size) for track, own in zip(tracks, room)])
    if moves:
        half = images.shape[2] // 2
        images[0, :, half:] = heard(tracks[0], room[-1], size)[:, half:]
    for image, track in zip(images, tracks):
        image *= 0.02 / image[:, track != 0].std()
    images[1] *= 10 ** (-quieter_db / 20)
    noise = lfilter([1], [1, -0.9], rng.standard_normal(images.shape[1:]))
    noise *= images.sum(axis=0).std() / noise.std() * 10 ** (-noise_db / 20)
    examples = [
        heard(voices[who][int(other_day)][: seconds * RATE], room[who], size).mean(axis=0)
        for who in range(n_talkers)
    ]
    examples = [
        one * 0.02 / one.std() + noise[0, : len(one)].astype(np.float32) for one in examples
    ]
    return (images.sum(axis=0) + noise).astype(np.float32), images, examples


def snr(images, tracks):
    """Return the mean over talkers, each at a microphone of their own if there are several."""
    talkers = np.arange(len(images))
    truth, found = (one[talkers, talkers % images.shape[1]] for one in (images, tracks))
    return np.mean(10 * np.log10(np.sum(truth**2, axis=1) / np.sum((truth - found) ** 2, axis=1)))


def blind(method, recording, images):
    """Score 30 iterations of a method, on its best outputs in their best order."""
    frames = {"nperseg": 4096, "noverlap": 3072}
    mixture = stft(recording, **frames)[2]
    parts = method(mixture.T, n_iter=30, proj_back=False).T[:, None]
    gains = (mixture * parts.conj()).sum(axis=-1) / np.square(np.abs(parts)).sum(axis=-1)
    tracks = istft(gains[..., None] * parts, **frames)[1][..., : recording.shape[1]]
    return max(snr(images, tracks[[a, b]]) for a, b in np.ndindex(2 * (len(tracks),)) if a != b)


def ours(recording, examples):
    separator = ConversationSeparator(random_state=0)
    return separator.fit(examples, range(len(examples)), unlabeled=[recording])


def one_microphone(voices, seed):
    row("SNR in dB", ["NMF alone", "conversation"])
    for name, options in ONE_MICROPHONE.items():
        recording, images, examples = scene(voices, seed, **options)
        plain = SupervisedNMFSeparator(random_state=0).fit(examples, range(len(examples)))
        found = (one.transform_channels(recording) for one in (plain, ours(recording, examples)))
        row(name, [f"{snr(images, tracks):.1f}" for tracks in found])


def several_microphones(voices, seed):
    row("SNR in dB, and seconds", ["AuxIVA", "ILRMA", "conversation"])
    for name, options in SEVERAL_MICROPHONES.items():
        recording, images, examples = scene(voices, seed, **options)
        model, bss = ours(recording, examples), pyroomacoustics.bss
        results = [timed(partial(blind, m, recording, images)) for m in (bss.auxiva, bss.ilrma)]
        seconds, tracks = timed(partial(model.transform_channels, recording))
        row(name, [f"{db:.1f}, {s:.1f}" for s, db in [*results, (seconds, snr(images, tracks))]])


def spatial_cost(voices, seed):
    recording, images, examples = scene(voices, seed, microphones=[1, 2])
    recording, images = (
        np.concatenate([one, one], -1)[..., : 240 * RATE] for one in (recording, images)
    )
    model = ours(recording, examples)
    with threads():
        one_mask = timed(lambda: separate_signal(model.model_, Signal(recording)), 2)[0]
    extra = timed(lambda: model.transform_channels(recording), 2)[0] - one_mask
    peer = timed(lambda: blind(pyroomacoustics.bss.auxiva, recording, images))[0]
    compare(f"4 min of stereo, beyond one mask's {one_mask:.2f} s", extra, peer, "AuxIVA")


def main():
    parts = {part.__name__: part for part in (one_microphone, several_microphones, spatial_cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    voices = [read_days(speaker) for speaker in sorted(args.folder.iterdir())[:5]]
    for name in args.parts:
        parts[name](voices, args.seed)


if __name__ == "__main__":
    main()
