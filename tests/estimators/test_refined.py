"""The shipped network behind NMF."""

import numpy as np
import pytest
from scipy.signal import lfilter
from voices import snr, speech, speech_model

from sknmfsep import load_denoiser, load_model, save_model


def test_the_shipped_weights_improve_on_nmf():
    truth = speech()[0][:8].reshape(4, 2, -1)
    plain, refined = (
        snr(truth, speech_model(kind).transform(truth.sum(axis=1))) for kind in ("plain", "refined")
    )
    assert speech_model("refined").refines_ and refined > plain + 1


@pytest.mark.parametrize("with_example", [False, True])
def test_the_denoiser_needs_no_training(with_example, tmp_path):
    clean = np.concatenate(speech()[0][:2])
    noise = lfilter([1], [1, -0.8], np.random.default_rng(0).standard_normal((2, len(clean))))
    noise *= clean.std() / noise.std() / 2
    save_model(load_denoiser(noise[1] if with_example else None), tmp_path / "denoiser.npz")
    found = load_model(tmp_path / "denoiser.npz").transform([clean + noise[0]])[0]
    assert snr(clean, found[0]) > snr(clean, clean + noise[0]) + 5


def test_the_denoiser_leaves_clean_speech_alone():
    clean = np.concatenate(speech()[0][:2])
    assert snr(clean, load_denoiser().transform([clean])[0][0]) > 20


def test_refining_a_block_in_pieces_changes_nothing(monkeypatch):
    mixture = np.concatenate(speech()[0][:2]) + np.concatenate(speech()[0][3:1:-1])
    whole = speech_model("refined").transform([mixture])[0]
    monkeypatch.setattr("sknmfsep._stages.refined._PIECE_REACHES", 1)
    assert snr(whole, speech_model("refined").transform([mixture])[0]) > 80


def test_a_silent_noise_example_is_refused():
    with pytest.raises(ValueError, match="noise recording is silent"):
        load_denoiser(np.zeros(16000))
