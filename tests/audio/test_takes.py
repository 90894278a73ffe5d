"""Simultaneous files as one recording."""

import numpy as np
import pytest
import soundfile
import soxr
from numpy.testing import assert_array_equal
from scipy.signal import fftconvolve

from sknmfsep._audio.takes import JoinedRecording
from sknmfsep.datasets import load_demo_speech

RATE = 16000


@pytest.fixture(scope="module")
def alone():
    """Two voices that take turns of two seconds."""
    demo = load_demo_speech()
    voices = [
        demo.data[demo.target == name].ravel()[: 24 * RATE] for name in np.unique(demo.target)
    ]
    turn = np.arange(24 * RATE) // (2 * RATE) % 2
    return voices[0] * turn, voices[1] * (1 - turn)


@pytest.fixture(scope="module")
def microphones(alone):
    """Each hears the other voice 15 dB down, 10 ms late and with reverberation."""
    rng = np.random.default_rng(0)
    heard = []
    for own, other in (alone, alone[::-1]):
        room = np.r_[np.zeros(160), 1, 0.05 * rng.normal(size=4000) * np.geomspace(1, 1e-3, 4000)]
        bleed = 0.18 * fftconvolve(other, room / np.linalg.norm(room))[: len(own)]
        heard.append((own + bleed + 3e-4 * rng.normal(size=len(own))).astype(np.float32))
    return heard


def saved(folder, *takes, rates=(RATE,) * 3):
    paths = [folder / f"{name}.wav" for name in "abc"[: len(takes)]]
    for path, take, rate in zip(paths, takes, rates):
        soundfile.write(path, take, rate, "FLOAT")
    return paths


def test_channels_lie_side_by_side_and_a_short_file_is_padded(microphones, tmp_path):
    a, b = microphones
    paths = saved(tmp_path, a[:-3000], np.stack([b, -b], axis=1))
    expected = np.stack([np.r_[a[:-3000], np.zeros(3000)], b, -b], axis=1)
    with JoinedRecording(paths) as joined, JoinedRecording(paths[::-1]) as swapped:
        assert (joined.path, joined.sample_rate, joined.n_channels) == (paths[0], RATE, 3)
        assert joined.seconds == pytest.approx(24) and joined.digest() != swapped.digest()
        for _ in range(2):
            assert_array_equal(np.concatenate(list(joined)), expected)
        assert np.concatenate(list(joined.pieces(8000))).shape == (24 * 8000, 3)


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0.2, r"0\.(19|2\d) s later"), (-3, r"(2\.99|3\.0\d) s earlier"), (8, "later")],
)
def test_an_offset_is_measured(seconds, words, microphones, tmp_path):
    a, b = microphones
    with pytest.raises(ValueError, match=rf"{words} in .*c\.wav than in .*b\.wav.*Line them up"):
        JoinedRecording(saved(tmp_path, 0 * a, a, np.roll(b, round(seconds * RATE))))


def test_drift_is_told_from_an_offset(microphones, tmp_path):
    a, b = microphones
    with pytest.raises(ValueError, match=r"drift apart.*but 0\.1\d s later"):
        JoinedRecording(saved(tmp_path, a, soxr.resample(b, RATE, RATE * 1.006)))


def test_other_rates_and_lengths_are_refused(microphones, tmp_path):
    a, b = microphones
    with pytest.raises(ValueError, match=r"16000 Hz.*8000 Hz"):
        JoinedRecording(saved(tmp_path, a, b, rates=(RATE, 8000)))
    with pytest.raises(ValueError, match=r"2\.00 s longer than .*b\.wav"):
        JoinedRecording(saved(tmp_path, a, b[: -2 * RATE]))


@pytest.mark.parametrize("kind", ["apart", "dead", "loop", "tiny", "far"])
def test_files_that_are_not_clearly_out_of_step_are_accepted(kind, alone, microphones, tmp_path):
    a, b = microphones
    takes = {
        "apart": alone,
        "dead": (a, 0 * b),
        "loop": (np.tile(a[:RATE], 20), np.tile(b[:RATE], 20)),
        "tiny": (a[:1], b[:1]),
        "far": (a, np.roll(b, 400)),
    }[kind]
    with JoinedRecording(saved(tmp_path, *takes)) as joined:
        assert sum(map(len, joined)) == len(takes[0])
