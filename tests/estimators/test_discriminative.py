"""What discriminative training promises."""

import signal
from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from voices import RATE, discriminative, fitted, interrupt_at, labelled, snr, sources

from sknmfsep import DiscriminativeNMFSeparator
from sknmfsep.datasets import load_demo_speech

MIXTURE = sources().sum(axis=0)


@pytest.mark.parametrize("divergence", ["euclidean", "kullback-leibler", "itakura-saito"])
def test_training_beats_its_start_with_three_sources(divergence):
    names = "high", "low", "mid"
    model = discriminative(divergence=divergence, max_iter=40).fit(*labelled(names))
    truth = sources(names=names)
    trained = snr(truth, model.predict([truth.sum(axis=0)])[0])
    assert model.components_.min() > 0 and model.activations([MIXTURE])[0].min() >= 0
    model.model_ = model.start_
    assert trained > snr(truth, model.predict([truth.sum(axis=0)])[0]) + 0.5


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_ruinous_training_falls_back_on_the_start():
    with pytest.warns(UserWarning, match="Kept the supervised start"):
        model = discriminative(learning_rate=3.0, n_layers=1, max_iter=3).fit(*labelled())
    assert model.best_step_ is None and model.start_score_ >= np.nanmax(model.validation_scores_)
    assert snr(sources(), model.predict([MIXTURE])[0]) > 8


def test_little_audio_is_varied_enough_to_survive_another_microphone():
    truth = sources()
    truth[1] = 16 * np.diff(truth[1], prepend=truth[1, 0])

    def thin_score(speed_change, seed):
        model = discriminative(speed_change=speed_change, max_iter=60, random_state=seed)
        assert model.fit(*labelled()).best_step_
        return snr(truth, model.predict([truth.sum(axis=0)])[0])

    # The gain varies by 2 dB with the seed.
    assert np.mean([thin_score(0.01, seed) - thin_score(0, seed) for seed in range(5)]) > 1


def test_a_lone_source_stays_in_its_output():
    for index, alone in enumerate(sources()):
        assert snr(alone, fitted("stft-discriminative").predict([alone])[0][index]) > 15


def test_a_heavier_source_loses_less():
    def share(weight):
        model = discriminative(source_weights={"high": weight, "low": 1}, max_iter=30)
        return model.fit(*labelled()).masks([MIXTURE])[0][0].mean()

    assert share(30) > share(1 / 30) + 0.05


def test_a_causal_model_ignores_the_future():
    changed = MIXTURE.copy()
    changed[RATE // 2 :] *= 5

    def past_change(name):
        masks = fitted(name)[-1].masks(np.stack([MIXTURE, changed]))[:, :, :29]
        return np.abs(masks[0] - masks[1]).max()

    assert past_change("stft-causal") < 1e-6 < 1e-3 < past_change("stft-discriminative")


def test_warm_start_continues(capsys):
    model = discriminative(warm_start=True, max_iter=10, verbose=True).fit(*labelled())
    assert "held out" in capsys.readouterr().err
    first = model.validation_scores_.max()
    model.fit(*labelled())
    assert_array_equal(model.validation_steps_, [0, 10, 20])
    assert model.validation_scores_[-1] > first and len(model.loss_curve_) == model.n_iter_ == 20
    with pytest.raises(ValueError, match="cannot change n_layers"):
        model.set_params(n_layers=2).fit(*labelled())


def test_a_warm_start_on_little_audio_keeps_the_network():
    model = discriminative(warm_start=True).fit(*labelled())
    before = model.predict([MIXTURE])
    with pytest.warns(UserWarning, match="earlier model is kept"):
        model.fit(*labelled(count=1))
    assert_array_equal(model.predict([MIXTURE]), before)


@pytest.mark.parametrize(
    "change",
    [{"sparsity": 0.5}, {"resolution": 8}, {"mask_power": 1}, {"random_state": 1}],
    ids=str,
)
def test_a_warm_start_refuses_what_it_could_not_follow(change):
    model = deepcopy(fitted("stft-discriminative")[-1]).set_params(warm_start=True, **change)
    with pytest.raises(ValueError, match=f"cannot change {next(iter(change))}"):
        model.fit(*labelled())


def test_ctrl_c_keeps_the_best_step_so_far(monkeypatch):
    interrupt_at(25, signal.SIGINT, monkeypatch)
    with pytest.warns(UserWarning, match="interrupted"):
        model = discriminative(max_iter=60).fit(*labelled())
    assert model.interrupted_ and model.n_iter_ == 25 and 0 < model.best_step_ <= 25
    assert snr(sources(), model.predict([MIXTURE])[0]) > 10


def test_the_default_settings_beat_their_start_on_speech():
    clips, labels = load_demo_speech(return_X_y=True)
    model = DiscriminativeNMFSeparator(max_iter=100, random_state=0).fit(clips[8:], labels[8:])
    trained = model.score(clips[:8], labels[:8])
    model.model_ = model.start_
    assert trained > model.score(clips[:8], labels[:8]) + 0.5
