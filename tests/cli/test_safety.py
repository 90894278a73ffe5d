"""The command line loses no work, and ends in no traceback."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
from encoding import encode
from voices import RATE, interrupt_at, sources

from sknmfsep import load_model
from sknmfsep._cli.main import main

MIXTURE = sources().sum(axis=0)
COMMAND = [sys.executable, "-m", "sknmfsep"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    return main(line.split())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_interrupted_training_is_saved_beside_a_finished_model(
    stop, folder, model_file, monkeypatch
):
    finished = model_file.read_bytes()
    interrupt_at(3, stop, monkeypatch)
    assert run("train voices --discriminative --n-components 2 --max-iter 9999 --force") == 130
    assert model_file.read_bytes() == finished
    assert load_model("model.interrupted.npz")[-1].separator_.separator_.n_iter_ == 3


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train voices -o model.npz/inside.npz", "cannot be written"),
        ("train voices -o new.npz", "both be written"),
        ("train voices -o new.npz --sample-rate 16", "16000"),
        ("evaluate model.npz voices --metrics pesq", "[pesq]"),
        ("evaluate model.npz voices --report r.html", "[plot]"),
        ("separate model.npz loop", "loop"),
        ("separate model.npz voices/low/1.wav -o loop", "loop"),
    ],
)
def test_mistakes_are_found_before_the_work(line, cause, folder, model_file, monkeypatch, capsys):
    (folder / "high").rename(folder / "LOW")
    Path("loop").symlink_to("loop")
    monkeypatch.setattr("sknmfsep.SupervisedNMFSeparator.transform", None)
    monkeypatch.setattr("sknmfsep.SupervisedNMFSeparator.fit", None)
    for package in ("pesq", "matplotlib"):
        monkeypatch.setitem(sys.modules, package, None)
    assert run(line) == 1
    (error,) = capsys.readouterr().err.splitlines()
    assert cause in error


def test_an_impossible_divergence_keeps_the_old_model(folder, model_file):
    before = model_file.read_bytes()
    assert run("train voices --divergence -5 --force") == 1 and model_file.read_bytes() == before


@pytest.mark.parametrize("inputs", ["talks", "talks/*.wav", "expanded"])
def test_separating_twice_does_nothing_more(inputs, model_file, folder, capsys):
    def separate(model="model.npz"):
        expanded = " ".join(map(str, Path("talks").iterdir()))
        return run(f"separate {model} {inputs.replace('expanded', expanded)}")

    Path("talks").mkdir()
    soundfile.write("talks/a.wav", MIXTURE, RATE)
    assert separate() == separate() == 0 and len(os.listdir("talks")) == 3
    assert "skipped talks/a.wav" in capsys.readouterr().err
    assert run("train voices -o other.npz --n-components 4") == 0 and separate("other.npz") == 1
    soundfile.write("talks/a.wav", MIXTURE[::-1], RATE)
    assert separate() == 1 and "--force" in capsys.readouterr().err
    assert run("separate other.npz talks/a.low.wav") == 0 and Path("talks/a.low.low.wav").exists()


def test_a_track_can_be_chosen(model_file):
    encode("a.mkv", MIXTURE[:, None], RATE, "matroska", "flac", tracks=2)
    assert run("separate model.npz a.mkv") == run("separate model.npz a.mkv --track 1 -o one") == 0
    assert soundfile.read("a.low.wav")[0].any() and not soundfile.read("one/a.low.wav")[0].any()


def test_any_name_survives_any_terminal(folder):
    (folder / "high").rename(folder / "Łucja")
    (folder / "low").rename(folder / os.fsdecode(b"Jos\xe9"))
    legacy = {"env": os.environ | {"PYTHONIOENCODING": "cp1252"}, "capture_output": True}
    subprocess.run([*COMMAND, "train", "voices", "--n-components", "4"], check=True, **legacy)
    done = subprocess.run([*COMMAND, "evaluate", "model.npz", "voices", "--csv", "s.csv"], **legacy)
    assert done.returncode == 0 and b"trained on 6 of these 6 clips" in done.stderr
    table = Path("s.csv").read_text(encoding="utf-8")
    assert table.startswith("\ufeff") and "Łucja" in table and "José" in table
    assert run("separate model.npz voices") == 0


def test_the_work_goes_on_when_nobody_reads(folder, model_file):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [*COMMAND, "separate", "model.npz", "voices", "-o", "out"], **pipes
    ) as job:
        job.stdout.close()
        assert not job.stderr.read()
    assert job.returncode == 0 and len(os.listdir("out")) == 12


def test_ctrl_c_during_start_up_takes_one_line():
    script = (
        "import sys, signal; from sknmfsep._cli.main import main;"
        "sys.addaudithook(lambda e, a: a[:1] == ('numpy',) and signal.raise_signal(2));"
        "sys.exit(main(['demo']))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "sknmfsep: error: interrupted\n")
