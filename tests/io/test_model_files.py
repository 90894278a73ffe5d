"""Saving and loading models."""

import copy
import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from voices import ALL_MODELS, build, fitted, labelled, snr, sources, supervised

from sknmfsep import load_model, save_model

TRUTH = sources(20000)
MIXTURE = TRUTH.sum(axis=0)
MODEL = "stft-supervised"


def test_killing_save_model_keeps_the_old_file(model_file):
    before = model_file.read_bytes()
    script = (
        "import os, sys, numpy, sknmfsep; model = sknmfsep.load_model(sys.argv[1]);"
        "numpy.lib.format.write_array = lambda *a, **k: os.kill(os.getpid(), 9);"
        "sknmfsep.save_model(model, sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, model_file]).returncode == -9
    assert model_file.read_bytes() == before


@pytest.mark.parametrize("name", ALL_MODELS)
def test_a_reloaded_model_is_the_same(name, tmp_path):
    save_model(fitted(name), tmp_path / "m.model")
    model = load_model(tmp_path / "m.model")
    assert (
        repr(model) == repr(fitted(name))
        and vars(model[-1]).keys() == vars(fitted(name)[-1]).keys()
    )
    assert_array_equal(model.predict([MIXTURE]), fitted(name).predict([MIXTURE]))


def test_a_search_with_integer_labels_saves_its_best_model_which_can_learn_on(tmp_path):
    clips, labels = labelled()
    labels = np.where(labels == "low", 7, 3)
    grid = {"n_components": [{3: 2, 7: 4}], "sparsity": np.array([0.1])}
    search = GridSearchCV(supervised(), grid, cv=2).fit(clips, labels)
    save_model(search, tmp_path / "m.npz")
    model = load_model(tmp_path / "m.npz")
    assert model.get_params() == search.best_estimator_.get_params()
    expected = search.best_estimator_.partial_fit(clips, labels).components_
    assert_array_equal(model.partial_fit(clips, labels).components_, expected)


@pytest.mark.parametrize("name", ["supervised", "discriminative"])
def test_version_1_files_always_open(name):
    folder = Path(__file__).parents[1] / "data"
    model = load_model(folder / f"v1_{name}.npz")
    mixture, *expected = np.load(folder / f"v1_{name}_output.npy")
    assert model[-1].sources_.tolist() == ["high", "low"] and model[-1].loss_curve_.size
    assert snr(np.array(expected), model.predict([mixture])[0]) > 60


@pytest.mark.parametrize(
    "name",
    ["scattering", "top_down", "context", "free", "partial", "causal", "untrained", "command"],
)
@pytest.mark.filterwarnings("ignore:Kept the supervised")
def test_every_kind_of_version_1_model_opens_and_learns_on(name, tmp_path):
    folder = Path(__file__).parents[1] / "data"
    model, outputs = load_model(folder / f"v1_{name}.npz"), np.load(folder / "v1_outputs.npz")
    save_model(model, tmp_path / "again.npz")
    found = load_model(tmp_path / "again.npz").predict([outputs["mixture"]])[0]
    if name == "free":  # its atoms now come from the pauses
        assert_allclose(found.sum(axis=0), outputs[name].sum(axis=0), atol=1e-6)
    else:
        assert snr(outputs[name], found) > 60
    separator = model[-1] if hasattr(model, "steps") else model
    before, (clips, _) = separator.components_, labelled()
    labels = np.resize(separator.sources_, len(clips))
    if hasattr(separator, "partial_fit"):
        separator.partial_fit(clips, labels)
    else:
        separator.set_params(warm_start=True, max_iter=20, validation_fraction=0.2).fit(
            clips, labels
        )
    assert 0 < np.abs(separator.components_ - before).mean() < 0.5 * before.mean()


def test_the_file_names_no_private_class_and_its_constants_count(tmp_path):
    path = tmp_path / "m.npz"
    save_model(fitted("stft-discriminative"), path)
    text = zipfile.ZipFile(path).read("model.json").decode()
    assert "Stage" not in text and '_"' not in text and "1/model/weights/0/step.npy" in text
    rewritten(path, "model.json", lambda text: text.replace(b'"knee": 3.0', b'"knee": 90.0'))
    assert (
        snr(
            fitted("stft-discriminative").predict([MIXTURE])[0],
            load_model(path).predict([MIXTURE])[0],
        )
        < 60
    )


def test_a_model_that_could_not_be_loaded_is_not_saved(model_file):
    model, before = copy.deepcopy(fitted(MODEL)), model_file.read_bytes()
    model[-1].model_.codebooks[0].atoms[0, 0] = np.nan
    with pytest.raises(ValueError, match="could not be loaded again"):
        save_model(model, model_file)
    assert model_file.read_bytes() == before


def rewritten(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, change(content) if member == name else content)


def test_bad_model_files_are_refused(model_file, monkeypatch):
    good = model_file.read_bytes()

    def refused(message):
        with pytest.raises(ValueError, match=rf"model\.npz.*{message}"):
            load_model(model_file)
        model_file.write_bytes(good)

    for damaged in (b"", good[: len(good) // 2], good[:5000] + b"xxxx" + good[5004:]):
        model_file.write_bytes(damaged)
        refused("damaged")
    np.savez(model_file, a=1)
    refused("not written by save_model")
    rewritten(model_file, "model.json", lambda text: json.dumps(json.loads(text) | {"version": 3}))
    refused("upgrade")
    rewritten(
        model_file,
        "1/model/codebooks/0/atoms.npy",
        lambda data: data.replace(b"(16, ", b"(99999999999, "),
    )
    refused("shorter than its header")
    buffer = io.BytesIO()
    np.save(buffer, np.array([print]))
    rewritten(model_file, "1/model/codebooks/0/atoms.npy", lambda _: buffer.getvalue())
    refused("allow_pickle")
    monkeypatch.setattr("sknmfsep._io.model_files.MAX_BYTES", 1000)
    refused("too large")


def test_unsupported_models_are_refused_at_saving(tmp_path):
    with pytest.raises(ValueError, match=r"FunctionTransformer.*joblib.*skops"):
        save_model(make_pipeline(FunctionTransformer(), *fitted(MODEL)), tmp_path / "m.npz")
    with pytest.raises(ValueError, match="not fitted"):
        save_model(build(MODEL), tmp_path / "m.npz")
    assert not list(tmp_path.iterdir())
