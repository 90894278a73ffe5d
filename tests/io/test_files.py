"""Separating files."""

import resource
import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from encoding import LOSSLESS, LOSSY, write
from numpy.testing import assert_allclose
from voices import ALL_MODELS, RATE, fitted, labelled, snr, sources, supervised

from sknmfsep import separate_file
from sknmfsep.datasets import load_audio

TRUTH = sources(20000)
MIXTURE = TRUTH.sum(axis=0)
MODEL = "stft-supervised"


def read(paths):
    return np.stack([soundfile.read(path, dtype="float32", always_2d=True)[0] for path in paths])


@pytest.mark.parametrize("name", ALL_MODELS)
def test_a_file_separates_as_the_whole_clip_does(name, tmp_path):
    mixture = sources(1_700_001 if "free" in name or "discriminative" in name else 300_001).sum(
        axis=0
    )
    soundfile.write(tmp_path / "m.wav", mixture, RATE, "FLOAT")
    found = read(separate_file(fitted(name), tmp_path / "m.wav"))[..., 0]
    assert snr(fitted(name).predict([mixture])[0], found) > 55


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
