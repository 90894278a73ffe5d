"""Separating files, saving models and streaming."""

import copy
import io
import json
import resource
import signal
import subprocess
import sys
import time
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from encoding import LOSSLESS, LOSSY, write
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from voices import ALL_MODELS, MAIN_MODELS, RATE, build, fitted, labelled, snr, sources, supervised

from sknmfsep import StreamingSeparator, load_model, save_model, separate_file
from sknmfsep.datasets import load_audio

TRUTH = sources(20000)
MIXTURE = TRUTH.sum(axis=0)
MODEL = "stft-supervised"


def read(paths):
    return np.stack([soundfile.read(path, dtype="float32", always_2d=True)[0] for path in paths])


@pytest.mark.parametrize("name", ALL_MODELS)
def test_a_file_separates_as_the_whole_clip_does(name, tmp_path):
    mixture = sources(700_001 if "discriminative" in name else 300_001).sum(axis=0)
    soundfile.write(tmp_path / "m.wav", mixture, RATE, "FLOAT")
    found = read(separate_file(fitted(name), tmp_path / "m.wav"))[..., 0]
    assert snr(fitted(name).predict([mixture])[0], found) > (15 if "free" in name else 55)


@pytest.mark.parametrize(
    ("name", "rate", "gains"),
    [
        *((name, 48000, [1, 0.5]) for name in LOSSLESS | LOSSY),
        ("float.wav", 8000, [1]),
        ("float.wav", 22050, [9, -9]),
        ("24.wav", 96000, [0, 0, 1, 0, 0, 0]),
        ("a.m4a", 44100, [0, 0, 1, 0, 0, 0]),
        ("a.mp3", 16000, [1]),
    ],
)
def test_outputs_keep_the_form_of_the_input_and_sum_to_it(name, rate, gains, tmp_path):
    truth = soxr.resample(TRUTH.T, RATE, rate).T[..., None] * np.array(gains, np.float32)
    write(tmp_path / name, truth.sum(axis=0), rate)
    paths = separate_file(fitted(MODEL), tmp_path / name, tmp_path / "out")
    assert {(soundfile.info(p).samplerate, soundfile.info(p).subtype) for p in paths} == {
        (rate, "FLOAT")
    }
    estimates = read(paths)
    assert_allclose(
        estimates.sum(axis=0), load_audio(tmp_path / name, None, mono=False)[0].T, atol=1e-5
    )
    plain = snr(TRUTH, fitted(MODEL).predict([MIXTURE])[0])
    assert snr(truth, estimates) > plain - (1.5 if name in LOSSY or "u8" in name else 0.4)


@pytest.mark.parametrize("length", [1, 2, 100])
def test_a_tiny_file_keeps_its_length(length, tmp_path):
    soundfile.write(tmp_path / "m.wav", MIXTURE[:length], 48000, "FLOAT")
    estimates = read(separate_file(fitted(MODEL), tmp_path / "m.wav"))
    assert_allclose(estimates.sum(axis=0)[:, 0], MIXTURE[:length], atol=1e-7)


def test_the_band_above_the_model_follows_its_top_octave(tmp_path):
    rng, time = np.random.default_rng(0), np.arange(12 * 48000) / 48000
    hiss, hum = np.diff(rng.standard_normal(16001), 1), np.sin(2 * np.pi * 6000 * time)
    model = supervised().fit([hiss, hum[:48000:3]], ["hiss", "hum"])
    treble, first_half = 0.1 * np.sin(2 * np.pi * 15000 * time), time < 10
    audible = np.where(first_half, hum, soxr.resample(np.tile(hiss, 12), RATE, 48000))
    soundfile.write(tmp_path / "m.wav", audible + treble, 48000, "FLOAT")
    estimates = read(separate_file(model, tmp_path / "m.wav"))[..., 0]
    for stretch, expected in ((np.s_[48000:470000], [0, 1]), (np.s_[490000:570000], [1, 0])):
        shares = estimates[:, stretch] @ treble[stretch] / (treble[stretch] @ treble[stretch])
        assert_allclose(shares, expected, atol=0.1)


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(seconds):
        soundfile.write(tmp_path / "m.wav", np.resize(MIXTURE, seconds * 24000), 24000)
        tracemalloc.start()
        separate_file(model, tmp_path / "m.wav", overwrite=True)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    model = supervised(n_jobs=1).fit(*labelled(count=1))
    assert peak(200) < 1.1 * peak(40)


def test_big_outputs_become_rf64(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "m.wav", np.tile(MIXTURE, 20), RATE)
    expected = read(separate_file(fitted(MODEL), tmp_path / "m.wav", tmp_path / "small"))
    monkeypatch.setattr("sknmfsep._audio.writing.RIFF_BYTES", 700_000)
    paths = separate_file(fitted(MODEL), tmp_path / "m.wav", tmp_path / "big")
    assert soundfile.info(paths[0]).format == "RF64" and len(list(paths[0].parent.iterdir())) == 2
    assert_array_equal(read(paths), expected)


def test_nothing_is_overwritten_unasked_and_an_input_never(tmp_path):
    soundfile.write(tmp_path / "m.wav", MIXTURE, RATE)
    (tmp_path / "m.low.wav").write_text("mine")
    with pytest.raises(FileExistsError, match=r"m\.low\.wav"):
        separate_file(fitted(MODEL), tmp_path / "m.wav")
    assert (tmp_path / "m.low.wav").read_text() == "mine" and not (tmp_path / "m.high.wav").exists()
    assert len(read(separate_file(fitted(MODEL), tmp_path / "m.wav", overwrite=True))) == 2
    (tmp_path / "m.wav").unlink()
    (tmp_path / "m.wav").symlink_to("m.low.wav")
    with pytest.raises(ValueError, match="is an input"):
        separate_file(fitted(MODEL), tmp_path / "m.wav", overwrite=True)


def test_labels_stay_text_in_names_and_may_not_collide(tmp_path):
    soundfile.write(tmp_path / "m.wav", MIXTURE, RATE)
    model = supervised().fit([*TRUTH, MIXTURE], ["../x", "<b>", "=1+1"])
    paths = separate_file(model, tmp_path / "m.wav")
    assert paths == [tmp_path / name for name in ("m._x.wav", "m._b_.wav", "m.=1+1.wav")]
    with pytest.raises(ValueError, match="both be written"):
        separate_file(supervised().fit(TRUTH, ["A/b", "a:B"]), tmp_path / "m.wav")


def command(*arguments):
    return [sys.executable, "-m", "sknmfsep", *map(str, arguments)]


@pytest.mark.parametrize("job", ["separate", "train"])
def test_a_full_disk_harms_nothing(job, folder, model_file, tmp_path):
    soundfile.write(tmp_path / "m.wav", MIXTURE, RATE)
    (tmp_path / "m.low.wav").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    arguments = (
        [model_file, tmp_path / "m.wav"] if job == "separate" else [folder, "-o", model_file]
    )
    result = subprocess.run(
        command(job, *arguments, "--force"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 1
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
def test_killing_separate_leaves_no_partial_file(how, model_file, tmp_path):
    soundfile.write(tmp_path / "m.wav", np.tile(MIXTURE, 1000), RATE)
    (tmp_path / "m.low.wav").write_text("mine")
    with subprocess.Popen(command("separate", model_file, tmp_path / "m.wav", "-f")) as process:
        while process.poll() is None and not any(
            p.stat().st_size > 999 for p in tmp_path.glob(".*")
        ):
            time.sleep(0.002)
        process.send_signal(how)
    assert (tmp_path / "m.low.wav").read_text() == "mine" and not (tmp_path / "m.high.wav").exists()
    assert bool(list(tmp_path.glob(".*"))) == (how == signal.SIGKILL)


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
    folder = Path(__file__).parent / "data"
    model = load_model(folder / f"v1_{name}.npz")
    mixture, *expected = np.load(folder / f"v1_{name}_output.npy")
    assert model[-1].sources_.tolist() == ["high", "low"] and model[-1].loss_curve_.size
    assert snr(np.array(expected), model.predict([mixture])[0]) > 60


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
    rewritten(model_file, "model.json", lambda text: json.dumps(json.loads(text) | {"version": 2}))
    refused("upgrade")
    rewritten(model_file, "0.npy", lambda data: data.replace(b"(8, ", b"(99999999999, "))
    refused("shorter than its header")
    buffer = io.BytesIO()
    np.save(buffer, np.array([print]))
    rewritten(model_file, "0.npy", lambda _: buffer.getvalue())
    refused("allow_pickle")
    monkeypatch.setattr("sknmfsep._tools.model_files.MAX_BYTES", 1000)
    refused("too large")


def test_unsupported_models_are_refused_at_saving(tmp_path):
    with pytest.raises(ValueError, match=r"FunctionTransformer.*joblib.*skops"):
        save_model(make_pipeline(FunctionTransformer(), *fitted(MODEL)), tmp_path / "m.npz")
    with pytest.raises(ValueError, match="not fitted"):
        save_model(build(MODEL), tmp_path / "m.npz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name", [*MAIN_MODELS[::2], "pyramid-supervised", "stft-causal", "scattering-causal"]
)
def test_streaming_equals_transform_for_any_chunking_within_its_latency(name):
    stream, rng = StreamingSeparator(fitted(name)), np.random.default_rng(0)
    mixture = sources(50001).sum(axis=0)
    for cuts in ([], range(256, 50001, 256), np.sort(rng.integers(0, 50001, 60))):
        outputs, trailing = [], 0
        for block in np.split(mixture, cuts):
            outputs.append(stream.process(block))
            trailing += len(block) - outputs[-1].shape[1]
            assert trailing <= stream.latency
        streamed = np.hstack([*outputs, stream.flush()])
        assert snr(fitted(name).predict([mixture])[0], streamed) > (90 if "stft" in name else 55)


def test_a_short_or_bad_block_loses_nothing():
    stream = StreamingSeparator(fitted(MODEL))
    assert stream.latency_seconds <= 0.064 and stream.flush().shape == (2, 0)
    assert stream.process(MIXTURE[:3]).shape == (2, 0)
    for block in ([np.nan], np.zeros((256, 2))):
        with pytest.raises(ValueError, match=r"NaN|mono"):
            stream.process(block)
    assert_allclose(stream.flush(), fitted(MODEL).predict([MIXTURE[:3]])[0], atol=1e-7)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("stft-discriminative", "causal=True"),
        ("stft-rich", "continuity=0.*context=1"),
        ("stft-free", "n_free_components=0"),
        ("pyramid-top_down", "stacked"),
    ],
)
def test_streaming_refuses_to_read_the_future(name, reason):
    with pytest.raises(ValueError, match=reason):
        StreamingSeparator(fitted(name))


@pytest.mark.parametrize("name", [MODEL, "stft-causal"])
def test_a_copy_of_a_stream_goes_its_own_way(name):
    stream = StreamingSeparator(fitted(name))
    stream.process(MIXTURE[:9000])
    twin = copy.deepcopy(stream)
    assert_array_equal(stream.process(MIXTURE[9000:]), twin.process(MIXTURE[9000:]))
    for raw in (bytes(512), bytearray(512), memoryview(bytes(512))):
        with pytest.raises(ValueError, match="frombuffer"):
            stream.process(raw)
