"""Output formats, their metadata, and failures on the way."""

import resource
import tracemalloc
import warnings
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile

from sknmfsep._audio.metadata import Metadata
from sknmfsep._audio.recording import Recording
from sknmfsep._audio.writing import FORMATS, TrackWriters

SUBTYPES = dict(float="FLOAT", wav16="PCM_16", wav24="PCM_24", flac="PCM_24", flac16="PCM_16")
INTEGERS = [name for name in FORMATS if name != "float"]
TAGGED = Metadata(channel_mask=0x7, time_reference=2**33 + 5, title="Entrevista ñ 声")


def noise(n_channels=2, length=30001):
    return np.random.default_rng(0).uniform(-0.4, 0.4, (2, length, n_channels)).astype(np.float32)


def written(folder, tracks, format="float", metadata=None, step=7000, **options):
    paths = [folder / f"{n}{FORMATS[format].suffix}" for n in range(len(tracks))]
    original = SimpleNamespace(
        sample_rate=44100, n_channels=tracks.shape[2], metadata=metadata or Metadata()
    )
    tracks = tracks[..., : options.get("n_channels")]
    with TrackWriters(paths, original, format, **options) as writers:
        for start in range(0, tracks.shape[1], step):
            writers.write(list(tracks[:, start : start + step]))
        writers.write(list(tracks[:, :0]))
    assert writers.seconds == tracks.shape[1] / 44100
    return paths


def read(paths):
    return np.array([soundfile.read(path, always_2d=True)[0] for path in paths])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 30001), (2, 1), (3, 30001), (8, 500)])
@pytest.mark.parametrize("format", FORMATS)
def test_every_reader_gets_the_samples(format, shape, tmp_path):
    tracks = noise(*shape)
    paths = written(tmp_path, tracks, format, comment="odd")
    assert soundfile.info(paths[0]).subtype == SUBTYPES[format]
    assert_allclose(read(paths), tracks, rtol=0, atol=2.0 ** -FORMATS[format].bits)
    with Recording(paths[0]) as recording:
        assert_array_equal(np.concatenate(list(recording)), read(paths)[0])
    if paths[0].suffix == ".wav":
        assert wavfile.read(paths[0])[1].size == tracks[0].size
    assert sorted(tmp_path.iterdir()) == paths


@pytest.mark.parametrize("format", FORMATS)
def test_metadata_survives_and_bytes_depend_on_nothing_else(format, tmp_path):
    path = written(tmp_path / "a", noise(3), format, TAGGED, comment="our mark")[0]
    again = written(tmp_path / "b", noise(3), format, TAGGED, step=999, comment="our mark")[0]
    assert path.read_bytes() == again.read_bytes() and b"our mark" in path.read_bytes()[:4096]
    assert b"PEAK" not in path.read_bytes()[:4096]  # it would hold the time of writing
    with Recording(path) as recording:
        assert recording.metadata == TAGGED
    with Recording(written(tmp_path, noise(3), format, TAGGED, n_channels=1)[0]) as mono:
        assert mono.metadata.channel_mask in (0, 0x4) and mono.metadata[1:] == TAGGED[1:]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("layout", ["3.0", "2.1", "quad", "5.1(side)", "7.1"])
def test_a_layout_is_kept(layout, format, tmp_path):
    with av.open(str(tmp_path / "in.wav"), "w") as file:
        stream = file.add_stream("pcm_f32le", 44100, layout=layout)
        frame = av.AudioFrame.from_ndarray(noise(stream.channels)[0].reshape(1, -1), "flt", layout)
        frame.sample_rate = 44100
        file.mux(stream.encode(frame))
    with (
        Recording(tmp_path / "in.wav") as recording,
        TrackWriters([tmp_path / "out"], recording, format) as writers,
    ):
        writers.write([np.concatenate(list(recording))])
    with av.open(str(tmp_path / "out")) as file:
        assert next(file.decode(audio=0)).layout.name == layout


@pytest.mark.parametrize("peak", [2, -2])
@pytest.mark.parametrize("format", INTEGERS)
def test_a_late_peak_lowers_all_tracks_alike(format, peak, tmp_path):
    tracks = noise()
    tracks[1, -1, 1] = peak
    with pytest.warns(UserWarning, match=r"lowered by 6\.02 dB"):
        paths = written(tmp_path, tracks, format)
    assert_allclose(read(paths), tracks / 2, atol=4e-5)


@pytest.mark.filterwarnings("error")
def test_what_fits_keeps_its_level(tmp_path):
    full = np.array([[[-1], [32767 / 32768]]], np.float32)
    assert_array_equal(read(written(tmp_path / "a", full, "wav16")), full)
    assert_array_equal(read(written(tmp_path / "b", 4 * full)), 4 * full)


@pytest.mark.parametrize("format", ["float", "wav24"])
def test_large_files_become_rf64(format, tmp_path, monkeypatch):
    small = written(tmp_path / "small", noise(3), format, TAGGED)
    monkeypatch.setattr("sknmfsep._audio.encoders.RIFF_BYTES", 100_000)
    large = written(tmp_path / "large", noise(3), format, TAGGED)
    assert [soundfile.info(p[0]).format for p in (small, large)] == ["WAVEX", "RF64"]
    assert_array_equal(read(large), read(small))
    with warnings.catch_warnings(action="error"), Recording(large[0]) as recording:
        assert recording.metadata == TAGGED and sum(map(len, recording)) == 30001


@pytest.mark.parametrize("limit", [10, 5000, 240_000])
@pytest.mark.parametrize("format", FORMATS)
def test_a_full_disk_gives_one_error_and_leaves_nothing(format, limit, tmp_path, capfd):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, before[1]))
    try:
        with pytest.raises(OSError, match=r"0\.\w+, .* could not be written.*disk full"):
            written(tmp_path, noise(), format)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not list(tmp_path.iterdir()) and not capfd.readouterr().err


@pytest.mark.parametrize("format", ["float", "flac"])
def test_the_callers_error_passes_through(format, tmp_path):
    original = SimpleNamespace(sample_rate=8000, n_channels=2, metadata=Metadata())
    with pytest.raises(FileNotFoundError), TrackWriters([tmp_path / "a"], original, format) as out:
        out.write([noise()[0]])
        (tmp_path / "missing").read_bytes()
    assert not list(tmp_path.iterdir())


def test_refusals(tmp_path):
    written(tmp_path, noise())
    with pytest.raises(FileExistsError, match="--force"):
        written(tmp_path, noise())
    with pytest.raises(ValueError, match="choose a WAV format"):
        written(tmp_path, noise(9), "flac")
    with pytest.raises(ValueError, match="wav16"):
        TrackWriters([], None, "mp3")


def test_memory_does_not_grow_with_length(tmp_path):
    def peak(length):
        tracks = noise(1, length)
        tracemalloc.start()
        written(tmp_path, tracks, "wav24", overwrite=True)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(2**22) < 1.1 * peak(2**20)
