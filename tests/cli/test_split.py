"""The commands that need no model: split and denoise."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from voices import RATE, conversation, snr, speech, turn_error

from sknmfsep import DiscriminativeNMFSeparator, load_model
from sknmfsep._cli.main import main

RECORDING, TRACKS, TURNS = conversation()
QUICK = "--set n_components=32 --set max_iter=20"


@pytest.fixture(autouse=True)
def talk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("talk.wav", RECORDING, RATE)
    Path("labels.txt").write_text("".join(f"{a}\t{b}\tthe {who}\n" for a, b, who in TURNS[:4]))


def run(line):
    return main(line.split())


def tracks(*names, stem="talk", suffix="wav"):
    return np.array([soundfile.read(f"{stem}.{name}.{suffix}")[0] for name in names])


def test_labels_give_tracks_turns_a_page_and_a_model(capsys):
    assert run(f"split talk.wav --labels labels.txt --report --save-model m.npz {QUICK}") == 0
    found, printed = tracks("the man", "the woman"), capsys.readouterr().out
    assert snr(TRACKS, found) > 8 and "the man: 0:" in printed and "Overlap" in printed
    rows = [line.split() for line in Path("talk.rttm").read_text().splitlines()]
    assert {(row[0], row[1]) for row in rows} == {("SPEAKER", "talk")}
    turns = [(float(row[3]), float(row[3]) + float(row[4]), row[7]) for row in rows]
    assert turn_error(turns, TURNS, ["the_man", "the_woman"]) < 0.2
    assert "the%20man.wav" in Path("talk.html").read_text()
    assert isinstance(load_model("m.npz")[-1].separator_.separator_, DiscriminativeNMFSeparator)
    assert run("separate m.npz talk.wav -o again") == 0
    assert snr(found, tracks("the man", "the woman", stem="again/talk")) > 55


def test_corrected_labels_are_left_alone():
    assert run(f"split talk.wav --speakers 2 {QUICK}") == 0
    assert snr(TRACKS, tracks("speaker1", "speaker2")) > 11
    labels = Path("talk.turns.txt")
    labels.write_text(corrected := labels.read_text().replace("speaker1", "ana"))
    assert run(f"split talk.wav --labels talk.turns.txt {QUICK}") == 1
    assert run(f"split talk.wav --labels talk.turns.txt --force {QUICK}") == 0
    assert labels.read_text() == corrected and snr(TRACKS, tracks("ana", "speaker2")) > 11


def test_examples_and_discriminative_training():
    for index in range(12, 20):
        (folder := Path("voices", speech()[1][index])).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{index}.wav", speech()[0][index], RATE)
    assert run(f"split talk.wav --examples voices --discriminative {QUICK}") == 0
    assert snr(TRACKS, tracks("man", "woman")) > 11


def test_a_file_per_microphone_gives_each_talker_from_their_own():
    for name, gains in [("a", [1, 0.2]), ("b", [0.2, 1])]:
        soundfile.write(f"{name}.wav", soxr.resample(gains @ TRACKS, RATE, 48000), 48000)
    assert run(f"split --channels a.wav b.wav --speakers 2 --mono --format flac {QUICK}") == 0
    found = tracks("speaker1", "speaker2", stem="a", suffix="flac")
    assert snr(TRACKS, soxr.resample(found.T, 48000, RATE).T) > 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("talk.wav --speakers 9", "n_speakers"),
        ("--speakers 2", "Give a recording"),
        ("talk.wav --speakers 2 --set colour=1", "no parameter 'colour'"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(options, message, capsys):
    assert run(f"split {options}") == 1 and message in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["labels.txt", "talk.wav"]


@pytest.mark.parametrize("options", ["", "--noise noise.wav"])
def test_denoise(options):
    clean, noise = RECORDING[:96000], np.random.default_rng(0).normal(0, 0.02, (2, 96000))
    soundfile.write("memo.wav", clean + noise[0], RATE)
    soundfile.write("noise.wav", noise[1], RATE)
    assert run(f"denoise memo.wav {options}") == 0
    assert snr(clean, tracks("speech", stem="memo")[0]) > snr(clean, clean + noise[0]) + 5
