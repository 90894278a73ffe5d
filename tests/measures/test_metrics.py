"""Metrics against mir_eval, pystoi and pesq, and the scorers and tables built on them."""

import csv
import pickle
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pesq as pesq_package
import pystoi
import pytest
import soxr
from mir_eval.separation import bss_eval_sources
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from voices import fitted, labelled, sources, supervised

from sknmfsep import STFTTransformer
from sknmfsep._measures import perceptual
from sknmfsep._utils.threads import process_map, threads
from sknmfsep.datasets import load_demo_speech
from sknmfsep.metrics import (
    bss_eval,
    evaluate,
    make_multimetric_scorer,
    make_separation_scorer,
    pesq,
    sdr,
    sdr_scorer,
    si_sdr,
    stoi,
)

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
SPEECH = load_demo_speech().data[:3].astype(float)


def degraded(truth, seed=0):
    rng = np.random.default_rng(seed)
    mixing = np.eye(len(truth)) + 0.2 * rng.standard_normal((len(truth),) * 2)
    return mixing @ (truth + 0.3 * np.roll(truth, 9, axis=1)) + 0.004 * rng.standard_normal(
        truth.shape
    )


@pytest.mark.parametrize(("count", "length"), [(2, 64000), (3, 20001), (2, 140_000), (2, 3000)])
def test_bss_eval_matches_mir_eval(count, length):
    truth = np.tile(SPEECH, 3)[:count, 4000 : 4000 + length]
    estimates = degraded(truth)
    expected = bss_eval_sources(truth, estimates, compute_permutation=False)[:3]
    assert_allclose(bss_eval(truth, estimates), expected, atol=1e-6, rtol=0)
    assert_allclose(sdr(truth, estimates), expected[0], atol=1e-6, rtol=0)


@pytest.mark.parametrize("backend", ["native", "mir_eval"])
def test_permutation_matches_mir_eval(backend):
    truth = SPEECH[:, :12000]
    estimates = degraded(truth)[[2, 0, 1]]
    found = bss_eval(truth, estimates, permute=True, backend=backend)
    assert_allclose(found, bss_eval_sources(truth, estimates)[:3], atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_sdr_follows_from_sir_and_sar_at_any_level_and_shape(seed):
    truth = SPEECH[:2, :9000]
    estimates = degraded(truth, seed)
    scores = bss_eval(truth, estimates)
    a, c = 10 ** (-scores.sir / 10), 10 ** (-scores.sar / 10)
    assert_allclose(scores.sdr, -10 * np.log10(a + c + a * c), atol=1e-8)
    batch = sdr(np.stack([truth, 1e-20 * truth]), np.stack([1e-8 * estimates, 1e20 * estimates]))
    assert_allclose(batch, [scores.sdr] * 2, atol=1e-7)


def test_degenerate_references_give_finite_scores():
    tone = np.sin(0.3 * np.arange(4000)) * np.hanning(4000)
    noise = np.random.default_rng(0).standard_normal(4000)
    assert sdr(tone, tone + 0.04 * noise) == pytest.approx(20.8, abs=1)
    assert np.isfinite(bss_eval([tone, tone], [tone + noise, tone])).all()
    assert 100 < sdr(noise, noise) <= 150


def test_si_sdr_matches_its_definition():
    truth, estimates = SPEECH[:2], degraded(SPEECH[:2])
    target = truth * ((truth * estimates).sum(axis=1) / (truth**2).sum(axis=1))[:, None]
    expected = 10 * np.log10((target**2).sum(axis=1) / ((estimates - target) ** 2).sum(axis=1))
    assert_allclose(si_sdr(truth, estimates), expected)
    assert_allclose(si_sdr(truth, estimates + 1, zero_mean=True), expected, atol=1e-2)


@pytest.mark.parametrize("extended", [False, True])
def test_stoi_matches_pystoi(extended):
    truth, estimates = SPEECH[:2], degraded(SPEECH[:2])
    expected = [pystoi.stoi(*pair, 16000, extended) for pair in zip(truth, estimates)]
    assert_allclose(
        stoi(truth, estimates, sample_rate=16000.0, extended=extended), expected, atol=1e-9
    )
    assert np.isnan(stoi(truth[:, 9000:9300], estimates[:, 9000:9300])).all()
    assert np.isnan(stoi(np.pad(truth[0, 9000:11000], 9000), estimates[0, :20000]))


def test_pesq_matches_its_package():
    truth, estimate = SPEECH[0], degraded(SPEECH[:2])[0]
    for mode in ("wb", "nb"):
        assert pesq(truth, estimate, mode=mode) == pesq_package.pesq(16000, truth, estimate, mode)
    assert pesq(truth, truth, raw=True) == pytest.approx(4.5, abs=1e-3)
    high = [soxr.resample(audio, 16000, 48000) for audio in (truth, estimate)]
    assert pesq(*high, sample_rate=48000) == pytest.approx(pesq(truth, estimate), abs=0.1)
    assert np.isnan(pesq(truth[:2000], estimate[:2000]))
    with pytest.raises(ValueError, match="narrow-band"):
        pesq(truth, estimate, mode="wb", raw=True)


def test_pesq_survives_more_utterances_than_its_c_code():
    burst = np.pad(SPEECH[0, 8000:12000], (0, 4000))
    noisy = burst + 0.002 * np.random.default_rng(0).standard_normal(8000)
    few = pesq_package.pesq(16000, np.tile(burst, 20), np.tile(noisy, 20))
    assert pesq(np.tile(burst, 70), np.tile(noisy, 70)) == pytest.approx(few, abs=0.15)


@pytest.mark.parametrize("metric", [sdr, si_sdr, bss_eval, stoi, pesq])
def test_bad_pairs(metric):
    with pytest.raises(ValueError, match="same length"):
        metric(SPEECH, SPEECH[:, 1:])
    with pytest.raises(ValueError, match="time must be the last axis"):
        metric(SPEECH.T, SPEECH.T)
    with pytest.raises(ValueError, match="NaN"):
        metric(np.nan * SPEECH, SPEECH)


def test_a_custom_metric_gets_the_rate_the_source_and_the_level():
    def level(reference, estimate, sample_rate):
        assert sample_rate == 8000
        return 10 * np.log10(reference.var(axis=1) / reference[::-1].var(axis=1))

    clips, labels = labelled(count=2)
    model = FrozenEstimator(make_pipeline(STFTTransformer(8000), supervised()).fit(clips, labels))
    scorer = make_separation_scorer(level, source="low", tmr_db=[3, 7], greater_is_better=False)
    assert scorer(model, clips, labels) == pytest.approx(-5, abs=1e-3)
    with pytest.raises(ValueError, match="sample_rate=16000 but the model has 8000"):
        make_separation_scorer("stoi", sample_rate=16000)(model, clips, labels)


def test_several_metrics_separate_once(monkeypatch):
    model, calls = fitted("stft-supervised")[-1], []
    predict, data = model.predict, labelled(count=2)
    monkeypatch.setattr(model, "predict", lambda X: calls.append(1) or predict(X))
    scorer = pickle.loads(pickle.dumps(make_multimetric_scorer(["sdr", "sar", "stoi", si_sdr])))
    scores = scorer(model, *data)
    assert len(calls) == 1 and list(scores) == ["sdr", "sar", "stoi", "si_sdr"]
    assert scores["sdr"] == sdr_scorer(model, *data)


def test_evaluate_gives_improvement_and_leakage(tmp_path):
    model, truth = fitted("stft-supervised"), np.stack([sources(), sources(seed=5)])
    truth[1, 0] = 0
    mixtures = truth.sum(axis=1)
    estimates, table = model.predict(mixtures), evaluate(model, mixtures, truth)
    frame = pd.DataFrame(table).set_index(["clip", "source"])
    gain = sdr(truth[0, 1], estimates[0, 1]) - sdr(truth[0, 1], mixtures[0])
    assert frame.sdr_improvement[0, "low"] == pytest.approx(gain)
    leak = 10 * np.log10((estimates[1, 0] ** 2).sum() / (mixtures[1] ** 2).sum())
    assert frame.leakage.dropna().to_dict() == {(1, "high"): pytest.approx(leak, abs=1e-3)}
    assert table.n_omitted["sdr"] == 1 and "1 sdr" in str(table)
    table["source"] = np.array(["=1+1", "-2", "@x", "a,b"])
    table.to_csv(tmp_path / "t.csv")
    with open(tmp_path / "t.csv", encoding="utf-8-sig") as file:
        assert [row["source"] for row in csv.DictReader(file)] == ["'=1+1", "'-2", "'@x", "a,b"]


def test_a_source_with_no_rival_has_no_sir():
    truth = np.stack([SPEECH[0], 0 * SPEECH[0]])
    scores = bss_eval(truth, degraded(truth))
    assert np.isnan(scores.sir).all() and np.isfinite(scores.sdr[0])


@pytest.mark.parametrize("metric", [sdr, si_sdr, bss_eval, stoi])
def test_channels_last_is_refused_with_any_number_of_axes(metric):
    stereo = np.stack([SPEECH[:2]] * 2, axis=-1)
    with pytest.raises(ValueError, match="time must be the last axis"):
        metric(stereo, stereo)


def test_pesq_weighs_segments_by_their_speech():
    rng, speech = np.random.default_rng(0), np.resize(SPEECH, 15 * 16000)
    truth = np.r_[speech, 1e-4 * rng.standard_normal(len(speech))]
    estimate = truth + 5e-4 * rng.standard_normal(len(truth))
    assert pesq(truth, estimate) == pytest.approx(
        pesq_package.pesq(16000, truth, estimate), abs=0.15
    )


def test_evaluate_keeps_every_function_and_knows_its_training_audio():
    metrics = [lambda a, b: np.ones(len(a)), lambda a, b: np.zeros(len(a))]
    with pytest.warns(UserWarning, match="trained on 4 of these 4 clips"):
        table = evaluate(fitted("stft-supervised"), *labelled(count=2), metrics=metrics)
    assert (table["<lambda>"] == 1).all() and (table["<lambda>_2"] == 0).all()
    with warnings.catch_warnings(action="error"):
        evaluate(fitted("stft-supervised"), sources(), ["high", "low"])


def test_a_built_in_metric_can_be_minimised_and_failure_still_loses():
    model, data = fitted("stft-supervised"), labelled(count=2)
    scorer = make_separation_scorer("sdr", greater_is_better=False)
    assert scorer(model, *data) == -sdr_scorer(model, *data)
    mute = SimpleNamespace(predict=lambda X: np.zeros((len(X), 2, 12000)))
    assert scorer(mute, *data) < scorer(model, *data)


def test_a_model_with_free_atoms_is_scored_on_its_own_labels():
    model = supervised(n_free_components=1).fit(*labelled())
    expected = sdr(sources(), model.predict([sources().sum(axis=0)])[0][:2]).mean()
    assert model.score(sources(), ["high", "low"]) == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("likeness", [0, 1, 1e2, 1e4])
def test_references_may_resemble_each_other(likeness):
    first, second, noise = np.random.default_rng(0).normal(size=(3, 6000))
    first[-40:] = 0
    truth = np.array([first, second + likeness * np.convolve(first, noise[:40] / 6)[:6000]])
    found = truth + 0.3 * truth[::-1] + 0.1 * noise + 0.2 * second
    with warnings.catch_warnings(action="ignore"):
        expected = bss_eval_sources(truth, found, compute_permutation=False)[:3]
    assert_allclose(bss_eval(truth, found), expected, atol=5e-3)


@pytest.mark.parametrize("metric", [stoi, pesq])
def test_worker_processes_give_the_same_perceptual_scores(metric, monkeypatch):
    assert perceptual.mapping_for(metric, 3600) is process_map
    truth = np.array([*load_demo_speech().data[:3], np.zeros(64000)])[:, :32000]
    found = truth + 0.3 * truth[::-1] + 0.1 * truth[[1, 0, 1, 0]]
    expected = metric(truth, found)
    monkeypatch.setattr(perceptual, "mapping_for", lambda *_: process_map)
    with threads(2):
        assert_allclose(metric(truth, found), expected)
