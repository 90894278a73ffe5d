"""Decoding, folders, label files and mixtures."""

import pickle
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from encoding import LOSSLESS, LOSSY, write
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from voices import RATE, discriminative, labelled, snr, supervised, voice

from sknmfsep import STFTTransformer
from sknmfsep.datasets import (
    load_audio,
    load_demo_speech,
    load_labeled_audio,
    load_sources,
    make_mixtures,
)

VOICE = voice("mid", 16000, 0)


@pytest.mark.parametrize("name", LOSSLESS | LOSSY)
def test_every_format_gives_the_same_clip(name, tmp_path):
    write(tmp_path / name, np.stack([soxr.resample(VOICE, RATE, 48000)] * 2, axis=1), 48000)
    audio, rate = load_audio(tmp_path / name)
    assert rate == RATE and audio.dtype == np.float32 and audio.shape == VOICE.shape
    assert snr(VOICE, audio) > (15 if name in LOSSY or "u8" in name else 45)


def test_channels_cannot_cancel_or_hide(tmp_path):
    soundfile.write(tmp_path / "anti.wav", np.stack([VOICE, -VOICE], axis=1), RATE, "FLOAT")
    soundfile.write(tmp_path / "5.1.wav", np.outer(VOICE, np.arange(6) == 2), RATE, "FLOAT")
    assert_allclose(load_audio(tmp_path / "anti.wav")[0], VOICE)
    assert_allclose(6 * load_audio(tmp_path / "5.1.wav")[0], VOICE, atol=1e-6)
    assert_array_equal(load_audio(tmp_path / "5.1.wav", None, mono=False)[0][2], VOICE)


@pytest.mark.parametrize("kind", ["empty", "header", "text", "nan", "playlist"])
def test_a_bad_file_is_named(kind, folder):
    path = folder / "low" / "bad.wav"
    if kind in ("header", "nan"):
        soundfile.write(path, np.full(9 * (kind == "nan"), np.nan), RATE, "FLOAT")
    else:
        contents = {
            "empty": "",
            "text": "hello " * 99,
            "playlist": "ffconcat version 1.0\nfile 1.wav",
        }
        path.write_text(contents[kind])
    with pytest.raises(ValueError, match=r"bad\.wav"):
        load_sources(folder)


def test_folders_as_users_have_them(folder):
    (folder / "low" / "raj" / "day 1").mkdir(parents=True)
    write(folder / "low" / "raj" / "day 1" / "16.WAV", soxr.resample(VOICE, RATE, 44100), 44100)
    for junk in (".DS_Store", "low/._1.wav", "low/1.txt", "high/0.PHN", "__MACOSX/x.wav", "a.txt"):
        (folder / junk).parent.mkdir(exist_ok=True)
        (folder / junk).write_text("junk")
    data = load_sources(folder)
    assert data.target.tolist() == ["low", "high", "low", "high", "low", "high", "low"]
    assert data.groups[-1] == "low/raj" and len(set(data.groups)) == 7
    assert data.paths[-1].endswith("16.WAV") and snr(VOICE, data.data[-1]) > 35
    with pytest.raises(ValueError, match="no subfolders"):
        load_sources(folder / "high")
    (folder / "nobody").mkdir()
    with pytest.raises(ValueError, match="nobody holds no audio"):
        load_sources(folder)


@pytest.mark.parametrize("make", [supervised, discriminative])
def test_clips_on_demand_give_the_same_model(folder, make):
    eager, lazy = (load_sources(folder, on_demand=flag, return_X_y=True) for flag in (False, True))
    assert_array_equal(np.asarray(lazy[0][1]), eager[0][1])
    expected = make().fit(*eager)
    model = make().fit(STFTTransformer().fit_transform(lazy[0]), lazy[1])
    assert_allclose(model.components_, expected.components_, atol=1e-6)
    assert model.score(*lazy) == pytest.approx(expected.score(*eager))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_clips_on_demand_train_in_bounded_memory(tmp_path, method):
    for name in ("high", "low"):
        (tmp_path / name).mkdir()
        soundfile.write(tmp_path / name / "a.wav", voice(name, 200_000, 0), RATE)
    clips, labels = load_sources(tmp_path, on_demand=True, return_X_y=True)

    def peak(copies):
        model = supervised(max_frames=300, n_jobs=1, speed_change=0)
        tracemalloc.start()
        getattr(model, method)(clips * copies, np.tile(labels, copies))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(30) < 1.2 * peak(3)


LABELS = "0.000000\t0.400000\tana\n0.300000\t0.750000\traj b\n0.500000\t0.500000\tcough\n"
LABEL_FORMS = {
    "clean": LABELS,
    "windows": "\ufeff" + LABELS.replace("\n", "\r\n"),
    "commas": LABELS.replace(".", ","),
    "spaces": "\n " + LABELS.replace("\t", " \t ").replace("\n", "  \n\n"),
    "spectral": LABELS.replace("ana\n", "ana\n\\\t100.0\t2000.0\n"),
    "comments": LABELS.replace("ana\n", "ana\tlaughs\n"),
    "quoted": LABELS.replace("raj b", '"raj b"'),
    "split": LABELS.replace("0.400000\tana", "0.2\tana\n0.1\t0.4\tana"),
}


@pytest.mark.parametrize("form", LABEL_FORMS)
def test_label_files_give_the_stretches_where_one_source_is_alone(form, tmp_path):
    soundfile.write(tmp_path / "a.wav", VOICE, RATE, "FLOAT")
    (tmp_path / "a.txt").write_bytes(LABEL_FORMS[form].encode())
    clips, labels = load_labeled_audio(tmp_path / "a.wav", tmp_path / "a.txt", return_X_y=True)
    assert labels.tolist() == ["ana", "raj b"]
    assert_array_equal(clips[0], VOICE[:4800])
    assert_array_equal(clips[1], VOICE[6400:12000])


@pytest.mark.parametrize(
    "line",
    [
        b"start\tend\tana",
        b"0.9\t0.8\tana",
        b"0.8\t0.9",
        b"0.8\t60\tana",
        b"0.8\t0.9\tAna",
        b"0.8\t0.9\t\xe9",
        b"0.1\t0.2\tnew",
    ],
)
def test_a_bad_label_names_its_line(line, tmp_path):
    soundfile.write(tmp_path / "a.wav", VOICE, RATE)
    (tmp_path / "a.txt").write_bytes(LABELS.encode() + line)
    with pytest.raises(ValueError, match=r"a\.txt, line 4"):
        load_labeled_audio(tmp_path / "a.wav", tmp_path / "a.txt")


def test_mixtures_have_their_level_and_use_no_clip_twice():
    clips, labels = labelled(("high", "low", "mid"), count=4, ragged=True)
    X, y, used = make_mixtures(
        clips, labels, tmr_db=[-6, 6], target="low", random_state=0, return_indices=True
    )
    assert len(set(used.ravel())) == 12 and (labels[used] == ["high", "low", "mid"]).all()
    for mixture, truth, row, ratio in zip(X, y, used, [-6, 6, -6, 6]):
        assert_allclose(mixture, truth.sum(axis=0))
        assert_array_equal(truth[1], clips[row[1]][: min(len(clips[i]) for i in row)])
        powers = truth.var(axis=1)
        assert 10 * np.log10(powers[1] / (powers[0] + powers[2])) == pytest.approx(ratio, abs=1e-3)


def test_mixtures_from_pairs_with_a_length_or_with_reuse():
    clips, labels = labelled(count=2, ragged=True)
    X, y = make_mixtures(clips, labels, pairs=[(3, 0)], length=20000)
    assert X.shape == (1, 20000) and not X[0, 12501:].any()
    assert_array_equal(y[0, 0, :12000], clips[0])
    assert len(make_mixtures(clips, labels, n_mixtures=5, replace=True)[0]) == 5
    with pytest.raises(ValueError, match="replace=True"):
        make_mixtures(clips, labels, n_mixtures=3)
    with pytest.raises(ValueError, match="one clip of each"):
        make_mixtures(clips, labels, pairs=[(0, 2)])


def test_the_demo_is_labelled_as_synthetic():
    demo = load_demo_speech()
    assert "Synthetic" in demo.DESCR and demo.data.std(axis=1).min() > 0.03


def test_a_tag_that_is_not_utf8_does_not_matter(tmp_path):
    path, audio = tmp_path / "tagged.wav", np.linspace(-0.5, 0.5, 1000, dtype=np.float32)
    with soundfile.SoundFile(path, "w", 16000, 1, "FLOAT") as file:
        file.title = "Jose's talk"
        file.write(audio)
    path.write_bytes(path.read_bytes().replace(b"Jose", "José".encode("latin-1")))
    assert_allclose(load_audio(path)[0], audio)


def test_clips_on_demand_keep_their_rate(folder):
    data = load_sources(folder, sample_rate=8000, on_demand=True, return_X_y=True)
    assert supervised().fit(*data).sample_rate_ == 8000
    for model in (supervised(sample_rate=16000), make_pipeline(STFTTransformer(), supervised())):
        with pytest.raises(ValueError, match="loaded with sample_rate=8000"):
            model.fit(*data)


def test_loaded_clips_are_pickled_as_they_now_are(folder):
    clips = load_sources(folder).data
    for change in (lambda: clips[0].fill(1), clips.reverse, clips.pop):
        change()
        copied = pickle.loads(pickle.dumps(clips))
        assert [clip.tolist() for clip in copied] == [clip.tolist() for clip in clips]
