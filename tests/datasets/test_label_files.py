"""Every kind of label file, and clips cut from long recordings."""

import tracemalloc

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_array_equal
from praatio import textgrid

from sknmfsep._audio.labels import audacity_text, read_regions, rttm_text
from sknmfsep._audio.recording import Recording
from sknmfsep.datasets._labels import label_names, labeled_clips

TURNS = [(0.0, 1.5, "ana"), (1.25, 3.0, "José"), (4.0, 5.5, "ana")]
RTTM = "".join(f"SPEAKER talk 1 {a} {b - a} <NA> <NA> {name} <NA> <NA>\n" for a, b, name in TURNS)
SRT = "".join(
    f"{n}\n00:00:{a:06.3f} --> 00:00:{b:06.3f}\n{name}\n\n".replace(".", ",")
    for n, (a, b, name) in enumerate(TURNS, start=1)
)
VTT = "WEBVTT\n\n" + SRT.replace(",", ".")


def rows(pattern):
    return "".join(pattern.format(a=a, b=b, d=b - a, name=name) + "\n" for a, b, name in TURNS)


FORMS = {
    "audacity": rows("{a}\t{b}\t{name}"),
    "tabs with a header": "Start\tEnd\tLabel\n" + rows("{a}\t{b}\t{name}"),
    "tabs with a title": "Interview 3, 2024\n\n" + rows("{a}\t{b}\t{name}"),
    "units": "start\tend\tname\n(s)\t(s)\t\n" + rows("{a}\t{b}\t{name}"),
    "commas": rows("{a},{b},{name}"),
    "commas and spaces": rows("{a:g}, {b:g}, {name}"),
    "quoted decimal commas": rows('"{a}"|"{b}"|{name}').replace(".", ",").replace("|", ","),
    "semicolons": "Sitzung;;\nAnfang;Ende;Wer\n" + rows("{a};{b};{name}").replace(".", ",") + ";;",
    "other order": ",Speaker,Text,End (s),Start (s)\n" + rows('7,{name},"a,\nb",{b},{a}'),
    "durations": "onset\tduration\ttrial_type\n" + rows("{a}\t{d}\t{name}"),
    "durations and spaces": "start duration speaker\n" + rows("{a} {d} {name}"),
    "rttm": ";; note\nSPKR-INFO talk 1 <NA> <NA> <NA> unknown ana <NA>\n" + RTTM,
    "rttm of another name": RTTM.replace("talk", "waveform"),
    "rttm of several": RTTM.replace("talk", "talk2").replace("ana", "eve") + RTTM,
    "srt": SRT,
    "vtt": VTT.replace("\n2\n", "\nNOTE checked\n\nsecond\n"),
    "vtt voices": VTT.replace("ana", "<v ana>How are you?").replace("José", "<v.loud José>Well."),
}


def turns_in(path, content=None):
    if content is not None:
        path.write_text(content, encoding="utf-8")
    return sorted(region[:3] for region in read_regions(path, "talk"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("form", FORMS)
def test_the_content_tells_the_format(form, encoding, tmp_path):
    (tmp_path / "a.txt").write_text(FORMS[form], encoding, newline="\r\n")
    assert turns_in(tmp_path / "a.txt") == TURNS
    assert label_names(tmp_path / "a.txt", "talk") == ["José", "ana"]


def grid(path, tiers, format="long_textgrid"):
    content = textgrid.Textgrid()
    for name, entries in tiers.items():
        content.addTier(textgrid.IntervalTier(name, entries, 0, 6))
    content.addTier(textgrid.PointTier("bell", [(1.0, "ding")], 0, 6))
    content.save(str(path), format, includeBlankSpaces=True)
    return path


APART = [(0.0, 1.0, "ana"), (1.25, 3.0, "José"), (4.0, 5.5, "ana"), (5.5, 6.0, "José")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize(
    "tiers",
    [
        {"ana": [(0, 1, 'a "b"\nc'), (4, 5.5, "d")], "José": [(1.25, 3, "x"), (5.5, 6, "x")]},
        {"Mary": APART, "John": []},
        {"words": [(0, 6, "all that was said")], "Speaker": APART},
    ],
)
def test_textgrids(tiers, format, tmp_path):
    path = grid(tmp_path / "a", tiers, format)
    assert turns_in(path) == APART
    path.write_text(path.read_text("utf-8").strip(), "utf-16")
    assert turns_in(path) == APART


def test_doubtful_textgrids(tmp_path):
    with pytest.warns(UserWarning, match="rename that tier"):
        assert label_names(grid(tmp_path / "a", {"x": APART, "y": APART}), "") == ["x", "y"]
    with pytest.raises(ValueError, match="transcript"):
        turns_in(grid(tmp_path / "a", {"x": [(0, 1, "this is what she said")]}))
    for format in ("long_textgrid", "short_textgrid"):
        text = grid(tmp_path / "a", {"x": APART}, format).read_text("utf-8")
        with pytest.raises(ValueError, match="not a whole TextGrid"):
            turns_in(tmp_path / "a", text[: text.index("José") + 2])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("0.1\tx\tana\n" + FORMS["audacity"], "line 1: expected"),
        ("O.1 0.2 ana\n" + FORMS["audacity"], "line 1: expected"),
        ("0.1 ana\n" + FORMS["audacity"], "line 1: expected"),
        ("start,end,name\nsoon,late,ana\n" + FORMS["commas"], "line 2: expected"),
        ("0:01,0:02,ana\n", "line 1: expected.*seconds"),
        ("0,5,1,5,ana\n", "line 1: it is not clear"),
        (rows("1;{a};{b};{name}"), "line 1: it is not clear"),
        ('0,1,"ana\n1,2,raj\n', "line 1: expected"),
        (RTTM + "SPEAKER talk 1 7.0\n", "line 4: expected"),
        (RTTM.replace("José", "<NA>"), "line 2: the region has no label"),
        (RTTM.replace("talk", "a") + RTTM.replace("talk", "b"), r"several recordings \(a, b\)"),
        (SRT.replace("00:00:03,000", "3"), "line 6: expected"),
        (SRT.replace("ana", "So what did you do then").replace("José", "Me?"), "transcript"),
        ("WEBVTT\n", "marks no region"),
        ("start,end,name\n", "marks no region"),
        ("", "marks no region"),
    ],
)
def test_doubtful_files_are_refused(content, words, tmp_path):
    with pytest.raises(ValueError, match=words):
        turns_in(tmp_path / "a.txt", content)


@pytest.mark.parametrize("name", ["raj b", "7", '"x"', "a,b;c", "start, end", "a --> b"])
def test_written_turns_read_back(name, tmp_path):
    turns = [(0.0, 1.5, name), (1.25, 3.0, "ana")]
    assert turns_in(tmp_path / "a", audacity_text(turns)) == turns
    text = rttm_text(turns, "my talk")
    assert [len(line.split()) for line in text.splitlines()] == [10, 10]
    assert turns_in(tmp_path / "a", text) == [(a, b, n.replace(" ", "_")) for a, b, n in turns]


def ramp(folder, seconds, turns):
    """Return a recording whose samples tell their own place, and its labels."""
    audio = np.arange(seconds * 8000, dtype=np.float32) / 2**24
    soundfile.write(folder / "a.wav", audio, 8000, "FLOAT")
    (folder / "a.rttm").write_text(rttm_text(turns, "a"))
    return Recording(folder / "a.wav"), folder / "a.rttm"


def test_clips_cross_the_pieces_that_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr("sknmfsep._audio.recording._PIECE", 1)
    recording, labels = ramp(tmp_path, 40, [(1, 30, "a"), (29, 40.3, "b")])
    with recording:
        clips = labeled_clips(recording, labels, 8000).data
    assert_array_equal(clips[0] * 2**24, np.arange(8000, 29 * 8000))
    assert_array_equal(clips[1] * 2**24, np.arange(30 * 8000, 40 * 8000))


def test_a_diarisers_speaker_who_is_never_alone_is_left_out(tmp_path):
    recording, labels = ramp(tmp_path, 4, [(0, 2, "a"), (0.5, 1, "ghost"), (2, 4, "b")])
    with recording, pytest.warns(UserWarning, match="left out ghost"):
        data = labeled_clips(recording, labels, 8000)
    assert sorted(set(data.target)) == label_names(labels, "a") == ["a", "b"]
    assert sum(map(len, data.data)) == 3.5 * 8000


@pytest.mark.parametrize("turn", [0.5, 7, 290])
def test_an_allowance_is_spread_over_the_recording(turn, tmp_path):
    turns = [(t, t + turn, "ab"[n % 2]) for n, t in enumerate(np.arange(0, 581 - turn, turn))]
    recording, labels = ramp(tmp_path, 600, [*turns, (590, 593, "rare")])
    with recording:
        data = labeled_clips(recording, labels, 8000, max_seconds=40)
    clips = [clip for clip, name in zip(data.data, data.target) if name == "a"]
    assert 35 <= sum(map(len, clips)) / 8000 <= 45
    starts = np.array([clip[0] for clip in clips]) * 2**24 / 8000
    assert starts.min() < 80 and starts.max() > (250 if turn == 290 else 500)
    assert [len(c) for c, name in zip(data.data, data.target) if name == "rare"] == [24000]


def test_the_recording_is_never_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("sknmfsep._audio.recording._PIECE", 2**17)
    recording, labels = ramp(tmp_path, 1000, [(0, 1000, "a")])
    with recording:
        tracemalloc.start()
        labeled_clips(recording, labels, 8000, max_seconds=20)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < recording.path.stat().st_size / 5
