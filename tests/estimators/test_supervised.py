"""What the supervised separator's parameters do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from voices import build, fitted, labelled, snr, sources, supervised, voice

from sknmfsep import STFTTransformer
from sknmfsep._utils.cache import cache
from sknmfsep.datasets import load_demo_speech

TRUTH = sources()
MIXTURE = TRUTH.sum(axis=0)


@pytest.mark.parametrize("divergence", ["euclidean", "kullback-leibler", "itakura-saito", 0.5, 1.5])
@pytest.mark.parametrize("settings", [{"sparsity": 0}, {"sparsity": 1}, {"solver": "mu"}], ids=str)
def test_every_divergence_separates_over_the_whole_range_of_sparsity(divergence, settings):
    model = supervised(divergence=divergence, max_iter=30, **settings).fit(*labelled(count=3))
    assert snr(TRUTH, model.predict([MIXTURE])[0]) > 7


def test_both_kinds_of_y_give_one_model():
    clips, labels = labelled()
    stacked = clips.reshape(-1, 2, clips.shape[1])
    from_sources = supervised().fit(stacked.sum(axis=1), stacked)
    assert_array_equal(from_sources.sources_, [0, 1])
    assert_array_equal(from_sources.components_, supervised().fit(clips, labels).components_)


def test_settings_by_source_and_by_level():
    settings = {"nmf__n_components": ({"high": 3, "low": 5}, 7), "nmf__sparsity": (0.1, 0.4)}
    separator = build("pyramid-top_down").set_params(**settings).fit(*labelled(count=2))[-1]
    assert separator.component_sources_.tolist() == ["high"] * 3 + ["low"] * 5
    assert [stage.sizes for stage in separator.model_.codebooks] == [(3, 5), (7, 7)]
    assert_allclose([stage.penalty[0] for stage in separator.model_.codebooks], [0.1, 0.4])
    with pytest.raises(ValueError, match="no entry for source 'low'"):
        supervised(sparsity={"high": 0.1}).fit(*labelled(count=1))


def test_what_was_learned_can_be_read():
    separator = supervised(sparsity=0, max_iter=20).fit(*labelled())
    frames = STFTTransformer().fit_transform([MIXTURE])[0]
    assert separator.components_.shape == (16, 513) and separator.components_.min() > 0
    assert_allclose(np.linalg.norm(separator.components_, axis=1), 1, rtol=1e-5)
    assert snr(frames, separator.activations([MIXTURE])[0] @ separator.components_) > 10
    masks = separator.masks([MIXTURE])
    assert_allclose(masks[0].sum(axis=0), 1, rtol=1e-5)
    rebuilt = separator.front_end_.inverse_transform(
        separator.front_end_.transform([MIXTURE]), masks
    )
    assert_allclose(rebuilt, separator.predict([MIXTURE]), atol=1e-6)
    assert separator.loss_curve_[-1] < separator.loss_curve_[0]


@pytest.mark.parametrize("power", [1, 2])
def test_without_a_mask_sources_come_from_the_model(power):
    features = STFTTransformer(power=power).fit_transform(labelled()[0])
    separator = supervised(mask_power=None, sparsity=0, resolution=None).fit(
        features, labelled()[1]
    )
    estimates = separator.predict([MIXTURE])[0]
    assert snr(TRUTH, estimates) > 8 and snr(MIXTURE, estimates.sum(axis=0)) < 40


def test_continuity_smooths_the_activations():
    def roughness(continuity):
        h = supervised(continuity=continuity).fit(*labelled()).activations([MIXTURE])[0]
        return np.linalg.norm(np.diff(h, axis=0)) / np.linalg.norm(h)

    assert roughness(3) < 0.8 * roughness(0)


@pytest.mark.parametrize("seconds", [2, 40])
@pytest.mark.parametrize("ratio_db", [0, 15])
def test_free_atoms_take_a_noise_that_was_never_heard_and_changes(seconds, ratio_db):
    clips, labels = load_demo_speech(return_X_y=True)
    speech, training = (
        clips[labels == "man"][:10].ravel()[: seconds * 16000],
        clips[labels == "man"][10:],
    )
    model = supervised(n_components=64, n_free_components=8).fit(training, ["man"] * 14)
    noise = np.random.default_rng(0).standard_normal(len(speech))
    noise[300_000:] = np.sin(0.2 * np.arange(len(noise)))[300_000:] * 2**0.5
    noise *= speech.std() * 10 ** (-ratio_db / 20)
    assert model.output_names_ == ["man", "other"]
    assert snr(speech, model.predict([speech + noise])[0][0]) > ratio_db + 1
    assert model.score([speech, noise], ["man", "noise"]) > 3


def test_remembered_frames_give_the_model_of_fresh_ones():
    clips, labels = labelled()
    changes = [{"sparsity": 0.3}, {"random_state": 1}, {"speed_change": 0}, {"max_frames": 50}]
    changes += [{"context": 2}, {"resolution": 8}, {"solver": "mu", "divergence": "euclidean"}]
    for settings, audio in [*((change, clips) for change in changes), ({}, clips[:, ::-1])]:
        cache.shrink()
        fresh = supervised(**settings).fit(audio, labels).components_
        cache.shrink()
        supervised().fit(clips, labels)
        assert cache.n_bytes
        assert_allclose(supervised(**settings).fit(audio, labels).components_, fresh, atol=1e-5)


def test_partial_fit_learns_source_by_source_and_does_not_forget():
    model = supervised()
    model.partial_fit([voice("low", 30000, 0)], ["a"])
    with pytest.raises(ValueError, match="one class of source"):
        model.predict([MIXTURE])
    model.partial_fit([voice("high", 30000, 0)], ["b"])
    for seed in range(3):  # source a now also has another voice
        model.partial_fit([voice("mid", 10000, seed)], ["a"])
    for name in ("low", "mid"):
        truth = sources(names=(name, "high"))
        assert snr(truth, model.predict([truth.sum(axis=0)])[0]) > 9


def test_a_failed_fit_keeps_the_model():
    model = supervised().fit(*labelled())
    with pytest.raises(ValueError, match="silent"), pytest.warns(UserWarning):
        model.fit([MIXTURE, 0 * MIXTURE], ["x", "y"])
    assert_array_equal(model.predict([MIXTURE]), fitted("stft-supervised").predict([MIXTURE]))


def test_verbose_shows_a_bar(capsys):
    supervised(verbose=True).fit(*labelled(count=1))
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    "setting",
    [
        {"n_components": 0},
        {"divergence": "kl?"},
        {"sparsity": -1},
        {"mask_power": 0},
        {"context": 1.5},
        {"continuity": np.nan},
        {"pyramid": "up"},
        {"solver": "cd"},
        {"n_jobs": 0},
        {"n_components": 10**6},
        {"context": 10**5},
        {"n_free_components": 10**6},
        {"continuity": 1e40},
        {"divergence": -5},
        {"random_state": "x"},
    ],
    ids=str,
)
def test_bad_parameters_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        supervised(**setting).fit(*labelled(count=1))


@pytest.mark.parametrize(
    "change", [{"n_components": 4}, {"normalization": 0.1}, {"sample_rate": 8000}], ids=str
)
def test_partial_fit_refuses_what_it_could_not_follow(change):
    model = supervised().partial_fit(*labelled(count=1)).set_params(**change)
    with pytest.raises(ValueError, match=next(iter(change))):
        model.partial_fit(*labelled(count=1))


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
def test_a_missing_label_is_no_source(missing):
    with pytest.raises(ValueError, match="label every clip"):
        supervised().fit([*TRUTH, MIXTURE], ["a", "b", missing])


def test_bytes_are_labels_too():
    assert supervised().fit(TRUTH, [b"a", "é".encode()]).sources_.tolist() == ["a", "é"]


@pytest.mark.parametrize(
    "setting",
    [
        {"divergence": -2},
        {"divergence": 6},
        {"continuity": 1e6},
        {"sparsity": 1e6},
        {"mask_power": 1e3},
    ],
    ids=str,
)
def test_the_ends_of_each_range_give_audio(setting):
    estimates = supervised(**setting).fit(*labelled(count=2)).predict([np.pad(MIXTURE, 3000)])
    assert np.isfinite(estimates).all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_overflow_is_an_error_and_never_nan():
    with pytest.raises(ValueError, match="scale the audio down"):
        fitted("stft-supervised").predict([np.r_[MIXTURE, 3e38]])
    squared = supervised().fit(STFTTransformer(power=2).fit_transform(TRUTH), [0, 1])
    with pytest.raises(ValueError, match="overflowed"):
        squared.predict([1e25 * MIXTURE])
