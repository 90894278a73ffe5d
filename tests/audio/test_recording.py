"""Decoded audio keeps the recording's timeline, whatever has happened to the file."""

import io
import os
import signal
import struct
import threading
import warnings
from functools import cache

import numpy as np
import pytest
import soundfile
import soxr
from encoding import encode
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import correlate
from voices import RATE, fitted, snr

from sknmfsep import separate_file
from sknmfsep._utils.files import FileBytes
from sknmfsep.datasets import load_audio, load_sources

SECONDS = 12
# Band-limited noise has one sharp peak of correlation, and fills a codec's frames evenly.
NOISE = soxr.resample(0.1 * np.random.default_rng(0).standard_normal(SECONDS * 6000), 6000, RATE)
WIDE = soxr.resample(NOISE, RATE, 48000)[:, None]
FORMATS = {
    "flac": ("flac", "flac"),
    "m4a": ("ipod", "aac"),
    "aac": ("adts", "aac"),
    "wma": ("asf", "wmav2"),
    "wv": ("wv", "wavpack"),
    "opus": ("ogg", "libopus"),
    "webm": ("webm", "libopus"),
    "ac3": ("ac3", "ac3"),
    "ts": ("mpegts", "mp2"),
    "mp3": ("MP3", "MPEG_LAYER_III"),
    "ogg": ("OGG", "VORBIS"),
    "wav": ("WAV", "PCM_16"),
}


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    @cache
    def encoded(name, rate=48000, channels=1):
        path, (container, codec) = tmp_path_factory.mktemp(name) / "a", FORMATS[name]
        audio = np.repeat(soxr.resample(WIDE, 48000, rate), channels, axis=1)
        if container.isupper():
            soundfile.write(path, audio, rate, codec, format=container)
        else:
            encode(path, audio, rate, container, codec)
        return path.read_bytes()

    return encoded


@pytest.fixture
def read(tmp_path):
    """Return a file's audio and its warnings."""

    def read(data, name="file", **options):
        (tmp_path / name).write_bytes(data)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            audio = load_audio(tmp_path / name, **options)[0]
        return audio, [str(warning.message) for warning in caught]

    return read


def delay(audio, start):
    """Return how late, in seconds, half a second of the noise from `start` on is heard."""
    first = round(start * RATE)
    return (correlate(audio, NOISE[first : first + RATE // 2], "valid").argmax() - first) / RATE


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("seed", range(3))
def test_a_file_cut_short_is_read_as_far_as_it_goes(name, seed, content, read):
    (whole, notes), share = read(content(name)), np.random.default_rng(seed).uniform(0.3, 0.9)
    assert not notes and len(whole) / RATE == pytest.approx(SECONDS, abs=0.06)
    audio, notes = read(content(name)[: int(share * len(content(name)))])
    assert -2 < len(audio) / RATE - share * SECONDS < 0.3
    assert_allclose(audio[:-2000], whole[: len(audio) - 2000], atol=1e-4)
    if name not in ("ac3", "ts"):  # these say nothing of their length
        assert len(notes) == 1 and "ends early" in notes[0]


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "wav"])
@pytest.mark.parametrize("seed", range(4))
def test_damage_becomes_silence_and_moves_nothing(name, seed, content, read):
    data, whole = bytearray(content(name)), read(content(name))[0]
    start = int(np.random.default_rng(seed).uniform(0.25, 0.45) * len(data))
    data[start : start + 4096] = bytes(4096)
    audio, notes = read(data)
    # Raw AAC has neither a clock nor a length, so a loss is judged by its bytes.
    slack = 0.05 if name == "aac" else 0.003
    assert len(audio) / RATE == pytest.approx(len(whole) / RATE, abs=slack + 0.025)
    assert delay(audio, 0.5) == delay(whole, 0.5)
    assert delay(audio, 11) == pytest.approx(delay(whole, 11), abs=slack)
    assert len(notes) == 1 and "missing or damaged at" in notes[0]
    first, last = map(float, notes[0].split(" at ")[1].split(" s")[0].split(" to "))
    assert np.abs(audio[int((first + 0.01) * RATE) : int((last - 0.01) * RATE)]).max() < 0.02


@pytest.mark.parametrize("name", ["mp3", "flac", "ogg", "opus", "wv", "ts"])
def test_lost_bytes_move_nothing(name, content, read):
    data, whole = content(name), read(content(name))[0]
    audio, notes = read(data[: len(data) // 2] + data[len(data) // 2 + 700 :])
    assert delay(audio, 11) == pytest.approx(delay(whole, 11), abs=0.003) and len(notes) == 1


@pytest.mark.parametrize("name", ["mp3", "aac", "ogg", "opus", "ts"])
@pytest.mark.parametrize("second", [(48000, 1), (24000, 2)])
def test_joined_files_play_one_after_the_other(name, second, content, read):
    cover = b"ID3\3\0\0\0\1\0\0" + np.random.default_rng(0).bytes(2**14)
    between = cover if name == "mp3" else b""
    audio, _ = read(content(name) + between + content(name, *second))
    later = audio[round((SECONDS - 0.4) * RATE) :]
    assert len(audio) / RATE == pytest.approx(2 * SECONDS, abs=0.25)
    assert delay(later, 1) == pytest.approx(0.4, abs=0.2)
    assert delay(later, 11) == pytest.approx(delay(later, 1), abs=0.001)
    assert later[2 * RATE : -RATE].std() == pytest.approx(NOISE.std(), rel=0.15)


def test_an_mp3_with_trailing_zeros_or_another_name_is_the_same(content, read):
    whole = read(content("mp3"))[0]
    for data, name in [(content("mp3") + bytes(5000), "a.mp3"), (content("mp3"), "a.ul")]:
        audio, notes = read(data, name)
        assert_allclose(audio[: len(whole) - 200], whole[:-200], atol=1e-6)
        assert len(audio) == pytest.approx(len(whole), abs=400) and not notes


@pytest.mark.parametrize("container", ["mp4", "matroska", "mpegts"])
def test_gaps_and_late_sound_keep_their_place(container, tmp_path, read):
    options = {"start": 2, "gap": (6, 8), "picture": True}
    audio, (note,) = read(
        encode(tmp_path / "a", WIDE, 48000, container, "aac", **options).read_bytes()
    )
    assert [delay(audio, 1), delay(audio, 9)] == pytest.approx([2, 2], abs=0.025)
    assert "0.00 to " in note and note.count(" to ") == 2
    assert not audio[int(6.1 * RATE) : int(7.9 * RATE)].any()


def test_the_default_track_is_read_and_the_others_are_named(tmp_path, read):
    data = encode(tmp_path / "a", WIDE, 48000, "matroska", "flac", tracks=2).read_bytes()
    audio, (note,) = read(data)
    assert snr(NOISE, audio) > 40 and "track 2 and left out 1" in note
    audio, notes = read(data, track=1)
    assert not audio.any() and not notes
    with pytest.raises(ValueError, match="no track 3"):
        read(data, track=3)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_32", "FLOAT", "extensible"])
def test_big_endian_wav(subtype, read):
    file, stereo = io.BytesIO(), np.stack([NOISE, NOISE[::-1]], axis=1)
    coding = "PCM_24" if subtype == "extensible" else subtype
    soundfile.write(file, stereo, RATE, coding, "BIG", "WAV")
    data = file.getvalue()
    if subtype == "extensible":  # as sox writes more than 16 bits
        form = struct.pack(">IH", 40, 0xFFFE) + data[22:36] + struct.pack(">HHIH14x", 22, 24, 3, 1)
        data = data[:16] + form + data[36:]
    audio, notes = read(data, mono=False)
    assert snr(stereo, audio.T) > 60 and not notes


@pytest.mark.parametrize("claimed", [0, 96000])
def test_a_wav_that_holds_more_than_it_claims_is_read_whole(claimed, content, read):
    data = content("wav")
    audio, (note,) = read(data[:40] + struct.pack("<I", claimed) + data[44:])
    assert_array_equal(audio, read(data)[0])
    assert f"12.00 s though its header claims {claimed / 96000:.2f} s" in note
    assert not read(data + b"LIST\4\0\0\0INFO")[1]


def test_errors_name_the_coding_the_rate_or_the_missing_index(content, read):
    fields = "sample_rate -i 8000\nchannel_count -i 1\nsample_n_bytes -i 1\n"
    header = f"NIST_1A\n   1024\n{fields}sample_coding -s27 ulaw,embedded-shorten-v2.00\nend_head\n"
    with pytest.raises(ValueError, match=r"ulaw,embedded-shorten.*sph2pipe"):
        read(header.encode().ljust(1024) + bytes(range(256)) * 9)
    with pytest.raises(ValueError, match="sample rate must be"):
        read(content("wav")[:24] + struct.pack("<II", 1, 2) + content("wav")[32:])
    with pytest.raises(ValueError, match="index is missing"):
        read(content("m4a").replace(b"moov", b"junk"))


def test_a_pipe_is_read_once_even_for_free_atoms(content, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "file").write_bytes(content("mp3"))
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[content("mp3")]).start()
    piped, plain = (separate_file(fitted("stft-free"), tmp_path / n) for n in ("pipe", "file"))
    assert_array_equal(soundfile.read(piped[0])[0], soundfile.read(plain[0])[0])


def test_a_training_folder_uses_whatever_decodes(folder, content):
    for name, kind in {"a.mts": "ts", "b.wmv": "wma", "c.dat": "mp3", "d": "flac"}.items():
        (folder / "low" / name).write_bytes(content(kind))
    (folder / "low" / "notes.bin").write_bytes(np.random.default_rng(0).bytes(200_000))
    assert sum(load_sources(folder).target == "low") == 3 + 4


def test_ctrl_c_while_ffmpeg_reads_is_not_lost(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "a.wav", NOISE, RATE, "FLOAT")
    read, calls = FileBytes.__getitem__, []

    def interrupting(data, part):
        if 300_000 < (part.start or 0) < 600_000 and not calls:
            calls.append(part)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return read(data, part)

    monkeypatch.setattr(FileBytes, "__getitem__", interrupting)
    with pytest.raises(KeyboardInterrupt):
        load_audio(tmp_path / "a.wav")
