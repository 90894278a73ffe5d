"""Turns, on a conversation of the demo voices."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.signal import butter, sosfilt
from voices import RATE, conversation, snr, speech, speech_model, supervised, turn_error

from sknmfsep import ConversationSeparator

RECORDING, TRACKS, TURNS = conversation()


def test_the_conversation_has_its_sources_within_its_turns():
    for track, name in zip(TRACKS, ["man", "woman"]):
        inside = np.zeros(len(track), bool)
        for start, stop, who in TURNS:
            inside[round(start * RATE) : round(stop * RATE)] |= who == name
        assert not track[~inside].any() and track[inside].std() == pytest.approx(0.05, rel=0.01)
    assert any(late[0] < early[1] for early, late in pairwise(TURNS))


def test_a_lone_talker_passes_more_cleanly_than_through_masks():
    refined, gated = (
        speech_model(kind).transform([RECORDING])[0] for kind in ("refined", "conversation")
    )
    alone = np.convolve(TRACKS[1] != 0, np.ones(4000), "same") == 0
    masked, whole = (snr(RECORDING[alone], found[0, alone]) for found in (refined, gated))
    assert whole > max(masked + 5, 35) and snr(TRACKS, gated) > 12


def test_turns_and_activity_say_who_talks():
    model = speech_model("conversation")
    assert turn_error(model.predict_turns([RECORDING])[0], TURNS) < 0.15
    activity = model.predict_activity([RECORDING])[0]
    for start, stop, name in TURNS:
        frames = activity[round(start / 0.016) : round(stop / 0.016)]
        assert frames[:, model.sources_.tolist().index(name)].mean() > 0.7


def test_breath_on_the_microphone_is_nobody_talking():
    rng, low_pass = np.random.default_rng(0), butter(6, 100, fs=RATE, output="sos")
    breath = sosfilt(low_pass, rng.standard_normal(3 * RATE)) * np.hanning(3 * RATE)
    recording = np.r_[RECORDING, 0.03 * breath / breath.std()]
    turns = speech_model("conversation").predict_turns([recording])[0]
    assert max(stop for _, stop, _ in turns) < len(RECORDING) / RATE + 0.5


def test_voices_are_found_without_labels_and_named_in_order():
    model = ConversationSeparator(supervised(n_components=32), n_speakers=2).fit([RECORDING])
    assert turn_error(model.predict_turns([RECORDING])[0], TURNS, ["speaker1", "speaker2"]) < 0.2
    assert snr(TRACKS, model.transform([RECORDING])[0]) > 9


@pytest.mark.parametrize("short", [False, True])
def test_a_short_clip_or_one_that_overlaps_throughout_is_not_gated(short):
    mixtures = speech()[0][:6].reshape(3, 2, -1).sum(axis=1).reshape(1, -1)
    mixtures = speech()[0][:1] if short else mixtures
    refined, gated = (speech_model(k).transform(mixtures) for k in ("refined", "conversation"))
    assert snr(refined, gated) > 55


@pytest.mark.parametrize(
    ("n_speakers", "y", "message"),
    [(7, None, "n_speakers"), (1, None, "n_speakers"), (3, ["a", "b"], "y has the sources")],
)
def test_a_wrong_count_is_refused(n_speakers, y, message):
    with pytest.raises(ValueError, match=message):
        ConversationSeparator(n_speakers=n_speakers).fit(speech()[0][:2], y)
