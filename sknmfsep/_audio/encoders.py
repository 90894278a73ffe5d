"""The bytes of WAV and FLAC files, which depend on nothing but the samples and the metadata."""

import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .metadata import Metadata

# RIFF counts bytes in 32 bits; this leaves room for the header.
RIFF_BYTES = 2**32 - 2**16
_SEE_DS64 = 0xFFFFFFFF
_GUID_TAIL = bytes.fromhex("000000001000800000aa00389b71")
# The layouts that one and two channels have when a file names none.
_USUAL_MASKS = {1: 0x4, 2: 0x3}
_FLAC_CHANNELS, _FLAC_RATE = 8, 655350


class Form(NamedTuple):
    """All that a file says besides its samples, which are floats if they have 32 bits."""

    sample_rate: int
    n_channels: int
    bits: int
    metadata: Metadata
    comment: str

    @property
    def mask(self) -> int:
        """The channel mask to write."""
        return self.metadata.channel_mask or _USUAL_MASKS.get(self.n_channels, 0)

    @property
    def frame_bytes(self) -> int:
        """The size of one sample of every channel."""
        return self.n_channels * self.bits // 8


def _chunk(name: bytes, content: bytes) -> bytes:
    return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def _format_chunk(form: Form) -> bytes:
    floating, size = form.bits == 32, form.frame_bytes
    code = struct.pack("<H", 3 if floating else 1)
    fields = struct.pack(
        "<HIIHH", form.n_channels, form.sample_rate, form.sample_rate * size, size, form.bits
    )
    if form.mask != _USUAL_MASKS.get(form.n_channels):
        fields += struct.pack("<HHI", 22, form.bits, form.mask) + code + _GUID_TAIL
        code = b"\xfe\xff"
    # For floats sox expects an extension's size here, even after the extension itself.
    return _chunk(b"fmt ", code + fields + bytes(2 * floating))


def _tag_chunks(form: Form) -> bytes:
    texts = {b"ICMT": form.comment, b"INAM": form.metadata.title}
    info = b"".join(_chunk(name, text.encode() + b"\0") for name, text in texts.items() if text)
    chunks = _chunk(b"LIST", b"INFO" + info) if info else b""
    if (time := form.metadata.time_reference) is not None:
        chunks += _chunk(b"bext", struct.pack("<338xQH254x", time, 1))
    return chunks


def _wav_header(form: Form, n_samples: int) -> bytes:
    """Return all that precedes the samples. It is as long for RF64 as for WAV."""
    size = n_samples * form.frame_bytes
    large = size > RIFF_BYTES
    chunks = _format_chunk(form)
    if form.bits == 32:
        chunks += _chunk(b"fact", struct.pack("<I", _SEE_DS64 if large else n_samples))
    chunks += _tag_chunks(form) + b"data" + struct.pack("<I", _SEE_DS64 if large else size)
    sizes = struct.Struct("<QQQ4x")
    total = len(b"WAVE") + 8 + sizes.size + len(chunks) + size + size % 2
    if large:
        start = struct.pack("<4sI4s", b"RF64", _SEE_DS64, b"WAVE")
        return start + _chunk(b"ds64", sizes.pack(total, size, n_samples)) + chunks
    start = struct.pack("<4sI4s", b"RIFF", total, b"WAVE")
    return start + _chunk(b"JUNK", bytes(sizes.size)) + chunks


class WavEncoder:
    """Writes WAV, or RF64 past 4 GiB.

    libsndfile stamps float files with the time, and sox warns of its headers and of FFmpeg's.
    """

    def __init__(self, path: Path, form: Form) -> None:
        self._form, self._count = form, 0
        self._file = path.open("wb")
        self._file.write(_wav_header(form, 0))

    @staticmethod
    def check(form: Form) -> None:
        """Refuse audio that the format cannot hold."""
        if form.sample_rate * form.frame_bytes >= 2**32:
            raise ValueError("WAV holds less than 4 GiB per second; write fewer channels.")

    def write(self, block: np.ndarray) -> None:
        """Append floats, or integers in the range of the file's bits."""
        samples: Any = np.ascontiguousarray(
            block, {16: "<i2", 24: "<i4", 32: "<f4"}[self._form.bits]
        )
        if self._form.bits == 24:
            low_bytes = np.dtype({"names": ["low"], "formats": ["V3"], "itemsize": 4})
            samples = samples.view(low_bytes)["low"].copy()
        self._file.write(samples)
        self._count += len(block)

    def finish(self) -> None:
        """Complete the file."""
        self._file.write(bytes(self._count * self._form.frame_bytes % 2))
        self._file.seek(0)
        self._file.write(_wav_header(self._form, self._count))

    def close(self) -> None:
        """Release the file, complete or not."""
        self._file.close()


class FlacEncoder:
    """Writes FLAC, with the layout and the time reference as tags."""

    def __init__(self, path: Path, form: Form) -> None:
        import av

        self._form, self._count = form, 0
        self._layout = hex(form.mask) if form.mask else f"{form.n_channels}c"
        self._format = "s16" if form.bits == 16 else "s32"
        # FFmpeg could take the start of a relative path for a protocol.
        self._file = av.open(str(path.absolute()), "w", "flac", {"fflags": "+bitexact"})
        tags = {"comment": form.comment, "title": form.metadata.title}
        if form.metadata.time_reference is not None:
            tags["time_reference"] = str(form.metadata.time_reference)
        if not form.mask:  # else FLAC assigns loudspeakers by the number of channels
            tags["WAVEFORMATEXTENSIBLE_CHANNEL_MASK"] = "0x0"
        self._file.metadata.update({key: text for key, text in tags.items() if text})
        self._stream: Any = self._file.add_stream(
            "flac", form.sample_rate, layout=self._layout, format=self._format
        )
        self._file.start_encoding()

    @staticmethod
    def check(form: Form) -> None:
        """Refuse audio that the format cannot hold."""
        if form.n_channels > _FLAC_CHANNELS or form.sample_rate > _FLAC_RATE:
            raise ValueError(
                f"FLAC holds up to {_FLAC_CHANNELS} channels at up to {_FLAC_RATE} Hz, but this is "
                f"{form.n_channels} at {form.sample_rate} Hz; choose a WAV format."
            )

    def write(self, block: np.ndarray) -> None:
        """Append integers in the range of the file's bits."""
        import av

        samples: Any = block.astype(np.int16) if self._form.bits == 16 else block << 8
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), self._format, self._layout)
        frame.sample_rate, frame.pts = self._form.sample_rate, self._count
        self._file.mux(self._stream.encode(frame))
        self._count += len(block)

    def finish(self) -> None:
        """Complete the file."""
        self._file.mux(self._stream.encode(None))

    def close(self) -> None:
        """Release the file, complete or not."""
        self._file.close()
