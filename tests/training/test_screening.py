"""Silence in training audio changes nothing."""

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose
from voices import RATE, discriminative, labelled, snr, sources, supervised

from sknmfsep._audio.pauses import without_pauses
from sknmfsep._training.screening import SourceAudio
from sknmfsep.datasets import load_sources

CLIPS, LABELS = labelled()
MIXTURE = sources().sum(axis=0)
both = pytest.mark.parametrize("make", [supervised, discriminative])


def hiss(n_samples, dbfs, seed=0):
    return 10 ** (dbfs / 20) * np.random.default_rng(seed).standard_normal(n_samples, np.float32)


def separated(make, clips, labels=LABELS):
    return make().fit(clips, labels).predict([MIXTURE])[0]


@both
def test_zeros_around_a_clip_give_the_same_model(make):
    padded = [np.pad(clip, (i * RATE, 40 * RATE)) for i, clip in enumerate(CLIPS)]
    assert_allclose(separated(make, padded), separated(make, CLIPS), atol=1e-6)


@both
@pytest.mark.parametrize("dbfs", [-200, -80, -58])
def test_long_pauses_cost_nothing(make, dbfs):
    tracks = [np.concatenate(CLIPS[name == LABELS]) for name in ("high", "low")]
    paused = [np.insert(track, 36000, hiss(100 * RATE, dbfs)) for track in tracks]
    plain, found = (snr(sources(), separated(make, X, LABELS[:2])) for X in (tracks, paused))
    assert found > plain - 1


@both
@pytest.mark.parametrize("count", [6, 40])
def test_clips_of_dither_are_skipped(make, count):
    clips = [*CLIPS, *(hiss(12000, -90, seed) for seed in range(count))]
    with pytest.warns(UserWarning, match=f"Skipped {count} silent training clip.*'low'"):
        found = separated(make, clips, [*LABELS, *["low"] * count])
    assert_allclose(found, separated(make, CLIPS), atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_one_loud_clip_or_click_silences_nothing():
    clips = CLIPS * np.where(np.arange(12) == 0, 1e4, 1)[:, None]
    assert snr(separated(supervised, CLIPS), separated(supervised, clips)) > 45
    track = np.concatenate(CLIPS[::2])
    track[500] = 3000
    assert without_pauses(track, RATE).audio is track


def test_partial_fit_judges_a_batch_by_the_earlier_ones():
    model = supervised().partial_fit(CLIPS, LABELS)
    before = model.components_
    with pytest.warns(UserWarning, match="Skipped 1"):
        model.partial_fit([hiss(12000, -90)], ["low"])
    assert_allclose(model.components_, before)


def test_minutes_of_hiss_in_a_file_on_disk_are_left_out(folder):
    soundfile.write(
        folder / "low" / "1.wav", np.r_[CLIPS[1::2].ravel(), hiss(300 * RATE, -60)], RATE
    )
    clips, labels = load_sources(folder, on_demand=True, return_X_y=True)
    source = SourceAudio([clips[list(labels).index("low")]], RATE)
    heard, _ = source.screened(lambda: sum(len(sound.audio) for _, sound in source.sounds(0)))
    assert 72000 <= heard < 75000
