"""What the refined and the conversation separator both promise, on speech."""

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from voices import RATE, conversation, labelled, snr, speech, speech_model, supervised, voice

from sknmfsep import (
    ConversationSeparator,
    RefinedSeparator,
    ScatteringTransformer,
    StreamingSeparator,
    load_model,
    save_model,
    separate_file,
)

kinds = pytest.mark.parametrize("kind", ["refined", "conversation"])
wrappers = pytest.mark.parametrize("wrapper", [RefinedSeparator, ConversationSeparator])
RECORDING = conversation()[0][: 12 * RATE]


def separate(model, mixture=RECORDING):
    return model.transform([mixture])[0]


@kinds
@pytest.mark.filterwarnings("ignore:X has no negative value")
def test_estimates_sum_to_the_mixture_at_any_length(kind):
    mixtures = [RECORDING[8000:][:size] for size in (1, 255, 257, 5000, 70_001)]
    for mixture, estimates in zip(mixtures, speech_model(kind).transform(mixtures)):
        assert_allclose(estimates.sum(axis=0), mixture, atol=1e-5)


@kinds
def test_estimates_scale_with_the_mixture_and_silence_gives_silence(kind):
    model = speech_model(kind)
    for gain in (1e-6, 1e6):
        assert snr(separate(model), separate(model, gain * RECORDING) / gain) > 50
    assert not separate(model, np.zeros(9000)).any()


@kinds
def test_one_seed_gives_one_result_on_any_number_of_threads(kind):
    again = clone(speech_model(kind)).set_params(n_jobs=2).fit(*(p[12:28] for p in speech()))
    beside_another = again.transform([RECORDING[:9000], RECORDING])[1]
    assert snr(separate(speech_model(kind)), beside_another) > 60


@kinds
def test_a_saved_model_and_a_file_give_the_same_audio(kind, tmp_path):
    save_model(speech_model(kind), tmp_path / "model.npz")
    loaded, expected = load_model(tmp_path / "model.npz"), separate(speech_model(kind))
    assert_array_equal(separate(loaded), expected)
    soundfile.write(tmp_path / "talk.wav", RECORDING, RATE, "FLOAT")
    tracks = [soundfile.read(path)[0] for path in separate_file(loaded, tmp_path / "talk.wav")]
    assert snr(expected, np.array(tracks)) > 55


@pytest.mark.parametrize(("kind", "agreement"), [("refined", 55), ("conversation", 20)])
def test_a_stream_keeps_its_stated_latency(kind, agreement):
    stream, parts, recording = StreamingSeparator(speech_model(kind)), [], conversation()[0]
    for start in range(0, len(recording) - 8000, 8000):
        parts.append(stream.process(recording[start : start + 8000]))
        assert start + 8000 - sum(part.shape[1] for part in parts) <= stream.latency
    assert parts[-1].size or parts[-2].size or stream.latency < len(recording) / 2
    found = np.hstack([*parts, stream.process(recording[start + 8000 :]), stream.flush()])
    assert snr(separate(speech_model(kind), recording), found) > agreement


@kinds
def test_a_source_can_be_added(kind, tmp_path):
    save_model(speech_model(kind), tmp_path / "model.npz")
    model = load_model(tmp_path / "model.npz")
    model.partial_fit([voice("high", 64000, seed) for seed in range(3)], ["tone"] * 3)
    assert model.sources_.tolist() == ["man", "tone", "woman"]
    truth = np.array([speech()[0][0], voice("high", 64000, 9), speech()[0][1]])
    assert snr(truth, separate(model, truth.sum(axis=0))) > 6


@wrappers
def test_sources_that_are_not_speech_come_to_no_harm(wrapper):
    truth = np.array([voice(name, 48000, 50) for name in ("high", "low")])
    plain, wrapped = (
        snr(truth, separate(model.fit(*labelled(n_samples=32000)), truth.sum(axis=0)))
        for model in (supervised(), wrapper(supervised()))
    )
    assert wrapped > plain - 0.3


@wrappers
def test_a_frozen_separator_is_not_fitted_again(wrapper):
    model = wrapper(FrozenEstimator(speech_model("plain"))).fit(*(p[:6] for p in speech()))
    assert_array_equal(model.separator_.components_, speech_model("plain").components_)
    with pytest.raises(ValueError, match="frozen separator has the sources"):
        model.fit(speech()[0][:4], ["a", "b"] * 2)


@wrappers
def test_a_search_reaches_the_wrapped_separator(wrapper):
    model = make_pipeline(ScatteringTransformer(Q=8), wrapper(supervised()))
    name = f"{wrapper.__name__.lower()}__separator__n_components"
    search = GridSearchCV(model, {name: [1, 24]}, cv=[(range(8), range(8, 12))], refit=False)
    assert search.fit(*speech()).best_params_ == {name: 24}
