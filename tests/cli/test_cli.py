"""The command line, and the pages that it writes."""

import subprocess
import sys

import pytest
import soundfile
from voices import RATE, snr, sources, voice

from sknmfsep import load_model
from sknmfsep._cli.main import main


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    return main(line.split())


def test_help_loads_nothing_slow():
    script = "import sys, sknmfsep._cli.main as m; m.parse(['demo']); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_demo(tmp_path, capsys):
    (tmp_path / "sknmfsep-demo").mkdir()
    assert run("demo") == 0 and "sdr_improvement" in capsys.readouterr().out
    truth, estimate = (
        soundfile.read(f"sknmfsep-demo-2/man.{k}.wav")[0] for k in ("truth", "estimate")
    )
    assert snr(truth, estimate) > 6
    assert run("demo -o sknmfsep-demo-2") == 1


@pytest.mark.parametrize(
    "options",
    [
        "--n-components 8",
        "--n-components 8 --front-end scattering --divergence 1.5",
        "--n-components 4 --discriminative --causal --max-iter 2",
        "--n-components 4 --tune",
    ],
)
def test_train_then_separate(options, folder, capsys):
    soundfile.write("m.flac", sources().sum(axis=0), RATE)
    assert run(f"train voices -o m.npz {options}") == run("separate m.npz m.flac") == 0
    assert snr(sources()[1], soundfile.read("m.low.wav")[0]) > 7
    capsys.readouterr()
    assert run("info m.npz") == 0
    assert "low (" in capsys.readouterr().out


def test_train_from_labels(tmp_path):
    soundfile.write("talk.wav", sources(16000).ravel(), RATE)
    (tmp_path / "talk.txt").write_text("0\t1\tana\n1\t2\traj\n")
    assert run("train talk.wav --labels talk.txt --n-components 4") == 0
    assert load_model("model.npz")[-1].sources_.tolist() == ["ana", "raj"]
    assert run("train talk.wav --labels talk.txt -o talk.txt --force") == 1


def test_one_bad_file_does_not_stop_the_rest(model_file, tmp_path, capsys):
    soundfile.write("good.wav", sources()[0], RATE)
    (tmp_path / "bad.mp3").write_text("not audio")
    assert run("separate model.npz bad.mp3 missing.wav good.wav -o out") == 1
    errors = capsys.readouterr().err.splitlines()
    assert len(errors) == 2 and "bad.mp3" in errors[0] and "missing.wav" in errors[1]
    assert sorted(p.name for p in (tmp_path / "out").iterdir()) == ["good.high.wav", "good.low.wav"]


def test_one_input_cannot_replace_another_or_its_outputs(model_file, tmp_path, capsys):
    for name in ("a.wav", "a.flac", "a.low.wav"):
        soundfile.write(name, sources()[0], RATE)
    before = (tmp_path / "a.low.wav").read_bytes()
    assert (
        run("separate model.npz a.wav a.flac -f")
        == run("separate model.npz a.wav a.low.wav -f")
        == 1
    )
    assert (tmp_path / "a.low.wav").read_bytes() == before and not (
        tmp_path / "a.high.wav"
    ).exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train nowhere", "nowhere"),
        ("train voices -o model.npz", "--force"),
        ("train voices -o new.npz --sparsity -1", "sparsity"),
        ("info voices/low/1.wav", "not a model"),
        ("evaluate model.npz voices --target nobody", "nobody"),
        ("evaluate model.npz voices --csv model.npz -f", "is an input"),
    ],
)
def test_errors_take_one_line(line, cause, folder, model_file, capsys):
    assert run(line.replace("nowhere", "nowhere -o new.npz")) == 1
    (error,) = capsys.readouterr().err.splitlines()
    assert cause in error


def test_a_source_is_added_to_a_saved_model(folder):
    assert run("train voices --n-components 8") == 0
    (folder.parent / "mid").mkdir()
    soundfile.write("mid/a.wav", voice("mid", 48000, 0), RATE)
    assert run("train model.npz --add mid") == 0
    truth = sources(names=("high", "low", "mid"))
    assert snr(truth, load_model("model.npz").transform([truth.sum(axis=0)])[0]) > 7


def test_the_rate_follows_the_audio(folder, capsys):
    for path in folder.glob("*/*.wav"):
        soundfile.write(path, soundfile.read(path)[0], 12 * RATE)
    assert run("train voices --n-components 8") == 0
    model = load_model("model.npz")
    assert model[-1].sample_rate_ >= 96000 and "Chose a rate" in capsys.readouterr().out
    soundfile.write("m.wav", sources().sum(axis=0), 12 * RATE)
    assert run("separate model.npz m.wav") == 0
    assert snr(sources()[1], soundfile.read("m.low.wav")[0]) > 7
