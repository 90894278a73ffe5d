"""Several channels help where they can, and never harm."""

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose
from scipy.signal import fftconvolve
from voices import RATE, conversation, snr, speech, speech_model

from sknmfsep._audio.blocks import Signal
from sknmfsep._stages.base import separate_signal

AUDIO = {
    "conversation": conversation()[1][:, : 22 * RATE],
    "plain": speech()[0][:8].reshape(4, 2, -1).swapaxes(0, 1).reshape(2, -1),
}
GAINS = {
    "identical": [[1, 1], [1, 1]],
    "antiphase": [[1, -1], [1, -1]],
    "dead": [[0, 1], [0, 1]],
    "panned": [[0.9, 0.4], [0.4, 0.9]],
}
kinds = pytest.mark.parametrize("kind", list(AUDIO))


def in_room(tracks, seats, n_channels=2):
    """Each track as the microphones hear it from its seat: a delay, and a short echo."""
    images = []
    for track, seat in zip(tracks, seats):
        rng = np.random.default_rng(seat)
        echo = 0.03 * rng.standard_normal((n_channels, 1200)) * np.exp(-np.arange(1200) / 200)
        echo[range(n_channels), rng.integers(0, 10, n_channels)] += 1
        images.append(fftconvolve(track[None], echo)[:, : len(track)])
    return np.array(images, np.float32)


def gain_over_one_mask(kind, images, recording=None):
    model, recording = speech_model(kind), images.sum(axis=0) if recording is None else recording
    found = model.transform_channels(recording)
    assert_allclose(found.sum(axis=0), recording, atol=1e-5)
    one_mask = separate_signal(model.model_, Signal(recording.astype(np.float32)))
    return snr(images, found) - snr(images, one_mask)


@kinds
@pytest.mark.parametrize("n_channels", [2, 4])
def test_different_seats_help(kind, n_channels):
    assert gain_over_one_mask(kind, in_room(AUDIO[kind], [0, 1], n_channels)) > 2


@kinds
@pytest.mark.parametrize("case", list(GAINS))
def test_studio_mixes_come_to_no_harm(kind, case):
    images = np.array(GAINS[case], np.float32)[:, :, None] * AUDIO[kind][:, None]
    assert gain_over_one_mask(kind, images) > -0.1


@kinds
def test_sources_in_one_place_come_to_no_harm(kind):
    assert gain_over_one_mask(kind, in_room(AUDIO[kind], [0, 0])) > -0.1


@kinds
def test_joint_stereo_mp3_comes_to_no_harm(kind, tmp_path):
    images = np.array([[1, 0.9], [0.9, 1]], np.float32)[:, :, None] * AUDIO[kind][:, None]
    soundfile.write(tmp_path / "talk.mp3", images.sum(axis=0).T, RATE, compression_level=0.8)
    assert gain_over_one_mask(kind, images, soundfile.read(tmp_path / "talk.mp3")[0].T) > -0.1


def test_a_talker_who_changes_seat_is_followed():
    tracks = conversation()[1]
    before, after = (in_room(tracks, [seat, 1]) for seat in (0, 2))
    moved = np.arange(tracks.shape[1]) > 6 * RATE
    assert gain_over_one_mask("conversation", np.where(moved, after, before)) > 4
