"""What a file's own bytes say of its length, where FFmpeg would guess or keep silent."""

import re
import struct
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from .._utils.files import FileBytes

# A program that writes to a pipe cannot know the size, and claims about the most that fits.
_UNKNOWN_SIZE = 0x7FFF0000
_PADDING = 4096


class Claims(NamedTuple):
    """Whether a file has all its bytes (None if it cannot be told), and what its header says."""

    whole: bool | None = None
    seconds: float | None = None
    #: Whether audio goes on past the end that a WAV header gives.
    overruns: bool = False


def _is_chunk(data: FileBytes, start: int) -> bool:
    name, size = data[start : start + 4], int.from_bytes(data[start + 4 : start + 8], "little")
    fits = re.fullmatch(rb"\w[\w ]{3}", name) and start + size <= len(data)
    return bool(fits) or name.startswith((b"ID3", b"TAG", b"APET", b"LIST"))


def _chunks(data: FileBytes) -> Iterator[tuple[bytes, int, int]]:
    start, order = 12, ">" if data[:4] == b"RIFX" else "<"
    while start + 8 <= len(data):
        name, size = struct.unpack(f"{order}4sI", data[start : start + 8])
        yield name, start + 8, size
        start += 8 + size + size % 2


def _wav(data: FileBytes) -> Claims:
    byte_rate, long_size = 0, None
    for name, start, size in _chunks(data):
        if name == b"ds64":
            long_size = int.from_bytes(data[start + 8 : start + 16], "little")
        elif name == b"fmt ":
            field = data[start + 8 : start + 12]
            byte_rate = int.from_bytes(field, "big" if data[:4] == b"RIFX" else "little")
        elif name == b"data" and byte_rate:
            size = size if long_size is None else long_size
            end = start + size
            if end > len(data):
                unknown = long_size is None and size >= _UNKNOWN_SIZE
                return Claims() if unknown else Claims(False, size / byte_rate)
            padded = len(data) - end <= _PADDING and not any(data[end + 1 :])
            tagged = _is_chunk(data, end) or _is_chunk(data, end + 1)
            return Claims(True, size / byte_rate, not (padded or tagged))
    return Claims()


def _ogg(data: FileBytes) -> Claims:
    _, found, page = data[-(2**17) :].rpartition(b"OggS\0")
    if not found or len(page) < 22:
        return Claims(False)
    body = 22 + page[21]
    return Claims(bool(page[0] & 4) and body + sum(page[22:body]) <= len(page))


def _matroska(data: FileBytes) -> Claims:
    segment = re.search(rb"\x18\x53\x80\x67\x01(.{7})", data[:256], re.DOTALL)
    if segment is None or segment[1] == b"\xff" * 7:
        return Claims()
    return Claims(segment.end() + int.from_bytes(segment[1]) <= len(data))


def _windows_media(data: FileBytes) -> Claims:
    properties = re.search(rb"\xa1\xdc\xab\x8c.{36}(.{8})", data[:65536], re.DOTALL)
    size = int.from_bytes(properties[1], "little") if properties else 0
    return Claims(size <= len(data) if size else None)


def claims_of(data: FileBytes) -> Claims:
    """Return what the header of a WAV, Ogg, Matroska or Windows Media file claims."""
    if data[:4] in (b"RIFF", b"RIFX", b"RF64", b"BW64") and data[8:12] == b"WAVE":
        return _wav(data)
    readers = {b"OggS": _ogg, b"\x1aE\xdf\xa3": _matroska, b"0&\xb2u": _windows_media}
    return readers[data[:4]](data) if data[:4] in readers else Claims()


def big_endian_samples(data: FileBytes) -> tuple[slice, str, int, int]:
    """Return where a RIFX file's samples lie, and their format, rate and channel count."""
    chunks = {name: slice(start, start + size) for name, start, size in islice(_chunks(data), 99)}
    form = data[chunks.get(b"fmt ", slice(0))][:26].ljust(26)
    code, n_channels, rate, bits, extended_code = struct.unpack(">HHI6xH8xH", form)
    code = extended_code if code == 0xFFFE else code
    formats = {(1, 8): "u8", (6, 8): "alaw", (7, 8): "mulaw", (3, 32): "f32be", (3, 64): "f64be"}
    formats |= {(1, depth): f"s{depth}be" for depth in (16, 24, 32)}
    if (code, bits) not in formats or b"data" not in chunks:
        raise ValueError(f"its coding, number {code} in big-endian WAV, cannot be decoded.")
    stop = None if _wav(data).overruns else chunks[b"data"].stop
    return slice(chunks[b"data"].start, stop), formats[code, bits], rate, n_channels


def end_of_tags(data: FileBytes, start: int) -> int:
    """Return where any ID3 and APE tags that begin at `start` end."""
    head = data[start : start + 32]
    if head.startswith(b"ID3") and len(head) == 32:
        size = sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1]))
        return end_of_tags(data, start + 10 + size)
    if head.startswith(b"APETAGEX"):
        return end_of_tags(data, start + 32 + int.from_bytes(head[12:16], "little"))
    return end_of_tags(data, start + 128) if head.startswith(b"TAG") else start


def mp3_frames(data: FileBytes) -> int | None:
    """Return the frames that an MP3's length header counts, unless more files follow the first."""
    start = end_of_tags(data, 0)
    found = re.search(
        rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f](.{8})", data[start : start + 64], re.S
    )
    if found is None:
        return None
    n_frames, n_bytes = struct.unpack(">II", found[1])
    return n_frames if len(data) - start < 1.02 * n_bytes + 256 else None


def sphere_coding(data: FileBytes) -> str | None:
    """Return the coding that a NIST SPHERE header names."""
    found = re.search(rb"sample_coding -s\d+ ([\w,.-]+)", data[:1024])
    return found[1].decode() if found and data[:4] == b"NIST" else None
