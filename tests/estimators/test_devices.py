"""Other array libraries give NumPy's results, and get their own arrays back."""

import os
import weakref

import array_api_strict
import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose
from voices import (
    ALL_MODELS,
    RATE,
    build,
    conversation,
    fitted,
    snr,
    sources,
    speech_model,
    training_data,
)

from sknmfsep import SparseNMF, load_model, save_model
from sknmfsep._cli.main import main
from sknmfsep._utils.arrays import resident
from sknmfsep.metrics import bss_eval, sdr, si_sdr

TRUTH = sources()
MIXTURES = TRUTH.sum(axis=0)[None]


def import_torch():
    torch = __import__("torch") if os.environ.get("CI") else pytest.importorskip("torch")
    torch.set_num_threads(1)  # its threads spin, which crawls beside other test workers
    return torch


@pytest.fixture(params=["torch", "array_api_strict"])
def convert(request):
    return import_torch().asarray if request.param == "torch" else array_api_strict.asarray


@pytest.mark.parametrize("name", ALL_MODELS)
def test_training_and_separating(name, convert, tmp_path):
    clips, labels = training_data(name)
    model, expected = build(name).fit(convert(clips), labels), fitted(name).predict(MIXTURES)
    estimates = model.predict(convert(MIXTURES))
    kind = type(convert(MIXTURES))
    assert type(estimates) is type(model[-1].components_) is kind
    assert type(model[0].transform(convert(MIXTURES))[0]) is kind
    assert type(model[-1].activations(convert(MIXTURES))) is kind
    assert snr(expected, np.from_dlpack(estimates)) > 40
    assert snr(expected, np.from_dlpack(fitted(name).predict(convert(MIXTURES)))) > 70
    score = model.score(convert(MIXTURES), convert(TRUTH[None]))
    assert score == pytest.approx(fitted(name).score(MIXTURES, TRUTH[None]), abs=0.05)
    save_model(model, tmp_path / "m.npz")
    assert snr(np.from_dlpack(estimates), load_model(tmp_path / "m.npz").predict(MIXTURES)) > 70


@pytest.mark.parametrize("beta", [0, 1, 2])
def test_sparse_nmf(beta, convert):
    X = np.random.default_rng(0).gamma(1, size=(600, 20))
    model = SparseNMF(3, divergence=beta, max_iter=10, random_state=0)
    activations = model.fit_transform(convert(X))
    assert type(activations) is type(convert(X))
    assert_allclose(np.from_dlpack(activations), model.fit_transform(X), atol=1e-6)


@pytest.mark.parametrize("metric", [sdr, si_sdr, lambda *pair: bss_eval(*pair).sir])
def test_metrics(metric, convert):
    estimates = TRUTH + 0.1 * TRUTH[::-1] + 0.01 * np.cos(np.arange(12000) ** 2, dtype=np.float32)
    scores = metric(convert(TRUTH), convert(estimates))
    assert type(scores) is type(convert(TRUTH))
    assert_allclose(np.from_dlpack(scores), metric(TRUTH, estimates), atol=1e-6)


def test_the_command_line_takes_a_device(folder, tmp_path, monkeypatch, capsys):
    import_torch()
    monkeypatch.chdir(tmp_path)
    soundfile.write("m.wav", MIXTURES[0], RATE)
    for line in (
        "train voices --n-components 8",
        "separate model.npz m.wav",
        "evaluate model.npz voices",
    ):
        assert main([*line.split(), "--device", "cpu:0"]) == 0
    assert snr(TRUTH[1], soundfile.read("m.low.wav")[0]) > 7
    assert main(["separate", "model.npz", "m.wav", "--device", "cuda:99"]) == 1
    assert "cannot use the device" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["stft-discriminative", "pyramid-top_down", "stft-free"])
def test_a_device_without_float64(name):
    def convert(array):
        return array_api_strict.asarray(array, device=array_api_strict.Device("no_float64"))

    clips, labels = training_data(name)
    score = build(name).fit(convert(clips), labels).score(convert(MIXTURES), convert(TRUTH[None]))
    assert score == pytest.approx(fitted(name).score(MIXTURES, TRUTH[None]), abs=0.05)


@pytest.mark.parametrize("kind", ["refined", "conversation"])
def test_the_refiner_gives_the_same_in_pytorch(kind):
    recording = conversation()[0][None, : 11 * RATE]
    found = speech_model(kind).predict(import_torch().asarray(recording))
    assert snr(speech_model(kind).predict(recording), found.numpy()) > 60


def test_a_constant_goes_to_a_device_once_and_leaves_with_its_array(convert):
    constant, like = np.arange(4.0), convert(MIXTURES)
    first = resident(constant, like)
    assert resident(constant, like) is first and first.dtype == like.dtype
    gone = weakref.ref(first)
    del constant, first
    assert gone() is None
