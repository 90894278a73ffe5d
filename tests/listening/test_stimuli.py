"""What a listening test plays."""

import base64
import io
import json
import re
from collections import Counter

import numpy as np
import pytest
import soundfile
from voices import PITCHES, RATE, fitted, labelled, sources

from sknmfsep.listening import write_listening_test


def write(tmp_path, X, y, **options):
    model, path = fitted("stft-supervised"), tmp_path / "test.html"
    key = write_listening_test(model, X, y, path, random_state=0, **options)
    test = re.search(r'id="test">(.*?)</script>', path.read_text())[1]
    return json.loads(test), list(json.loads(key.read_text()).values())


def decoded(uri):
    return soundfile.read(io.BytesIO(base64.b64decode(uri.partition(",")[2])))[0]


@pytest.mark.parametrize("count", [2, 5, 13])
def test_no_level_has_the_sentences_that_are_heard_clean(count, tmp_path):
    _, key = write(tmp_path, *labelled(count=count, n_samples=4000))
    clean = {entry["clip"] for entry in key if entry["condition"] == "clean"}
    rated = [entry for entry in key if entry["condition"] != "clean"]
    assert clean and not clean & {entry["clip"] for entry in rated}
    assert len({entry["clip"] for entry in rated}) == min(count - 1, 10)
    cells = Counter((entry["condition"], entry["source"], entry["tmr_db"]) for entry in rated)
    assert list(cells.values()) == [min(count - 1, 2)] * 20


def test_a_source_with_few_clips_keeps_its_clean_sentence_out_too(tmp_path):
    X, y = labelled(count=8, n_samples=4000)
    kept = (y == "high") | (np.arange(16) < 4)
    _, key = write(tmp_path, X[kept], y[kept], tmr_db=0)
    # The two clips of "low" alternate through the mixtures.
    sentences = {(entry["condition"] == "clean", entry["clip"] % 2) for entry in key}
    assert sentences in ({(True, 0), (False, 1)}, {(True, 1), (False, 0)})


def test_one_clip_per_source_is_warned_of(tmp_path):
    with pytest.warns(UserWarning, match="two clips per source"):
        assert len(write(tmp_path, *labelled(count=1), tmr_db=0)[1]) == 6


def test_an_absent_source_is_not_rated(tmp_path):
    truth = np.stack([sources(seed=seed) for seed in range(2)])
    truth[0, 1] = 0
    _, key = write(tmp_path, truth.sum(axis=1), truth)
    assert {entry["source"] for entry in key if entry["condition"] != "clean"} == {"high"}


def test_samples_are_of_the_right_voice_and_all_is_at_one_level(tmp_path):
    test, _ = write(tmp_path, *labelled(count=4), tmr_db=[-10, 10], n_mixtures=1)
    for uri, name in zip(test["voices"], ["high", "low"], strict=True):
        audio = decoded(uri)
        lowest = np.argmax((spectrum := np.abs(np.fft.rfft(audio))) > spectrum.max() / 3)
        assert lowest * RATE / len(audio) == pytest.approx(PITCHES[name], rel=0.06)
    rated = [entry["audio"] for entry in test["stimuli"]]
    assert not set(rated) & set(test["voices"])
    assert np.allclose([decoded(uri).std() for uri in rated + test["voices"]], 0.05, rtol=0.01)
