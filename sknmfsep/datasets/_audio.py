"""The one decoder for all input."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from .._clips.validation import DeferredClip, check_finite
from .._runtime.files import PathLike
from .._runtime.parameters import check_integer

_BLOCK = 2**16
_PIECE = 2**21
_LONGEST_FRAME = 4096


def _decode(path: Path) -> Iterator[tuple[np.ndarray, int, int | None]]:
    """Yield blocks of (n_samples, n_channels) float32, each with the rate and rough duration."""
    import av

    # A name such as "take:1.wav" would be taken for a protocol, so FFmpeg gets the open file.
    # With no protocol allowed, a playlist cannot make it open anything else.
    options = {"protocol_whitelist": "none"}
    with path.open("rb") as file, av.open(file, "r", options=options) as box:
        if not box.streams.audio:
            raise ValueError("it has no audio track")
        stream = box.streams.audio[0]
        converter = av.AudioResampler("flt", frame_size=_BLOCK)
        seconds = round(box.duration / av.time_base) if box.duration else None
        # The last two blocks wait, as their end may turn out to be the encoder's padding.
        held: list[np.ndarray] = []
        count = 0
        for frame in chain(box.decode(stream), [None]):
            if frame is not None:
                frame.pts = None
            for block in converter.resample(frame):
                held.append(block.to_ndarray().reshape(block.samples, -1))
                count, rate = count + block.samples, block.sample_rate
                if len(held) > 2:
                    yield held.pop(0), rate, seconds
        if held:
            tail = np.concatenate(held)
            yield tail[: len(tail) - _padding(box, stream, count, rate)], rate, seconds


def _padding(container: Any, stream: Any, count: int, rate: int) -> int:
    """Return the samples that fill an MP4 file's last frame; a greater excess is real audio."""
    if "mp4" not in container.format.name or not stream.duration:
        return 0
    excess = count - round(stream.duration * stream.time_base * rate)
    return excess if 0 < excess <= _LONGEST_FRAME else 0


class AudioReader:
    """A file's rate, channel count, rough duration and blocks of shape (n_samples, n_channels)."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._blocks = self._checked()
        first = next(self._blocks, None)
        if first is None:
            raise ValueError(f"{self.path} is empty: it holds no audio samples. Remove it.")
        self._first, self.sample_rate, self.seconds = first
        self.n_channels = self._first.shape[1]

    def _checked(self) -> Any:
        import av

        try:
            for block, *facts in _decode(self.path):
                check_finite(block, "it")
                if len(block):
                    yield block, *facts
        except (av.FFmpegError, ValueError, OSError) as error:
            if (
                isinstance(error, OSError)
                and not isinstance(error, av.FFmpegError)
                and error.filename
            ):
                raise
            reason = getattr(error, "strerror", None) or error
            if self.path.stat().st_size == 0:
                reason = "the file is empty"
            raise ValueError(f"{self.path} cannot be read as audio: {reason}") from error

    def __iter__(self) -> Iterator[np.ndarray]:
        yield self._first
        yield from (block for block, *_ in self._blocks)

    def close(self) -> None:
        """Close the file."""
        self._blocks.close()


class Resampler:
    """Changes the rate of consecutive blocks of shape (n_samples, n_channels)."""

    def __init__(self, source_rate: int, target_rate: int, n_channels: int) -> None:
        import soxr

        same = source_rate == target_rate
        self._stream = None if same else soxr.ResampleStream(source_rate, target_rate, n_channels)
        self._empty = np.zeros((0, n_channels), np.float32)

    def __call__(self, block: np.ndarray | None) -> np.ndarray:
        """Return what is ready after a block; None ends the signal and returns the rest."""
        samples = self._empty if block is None else np.ascontiguousarray(block)
        if self._stream is None:
            return samples
        return self._stream.resample_chunk(samples, last=block is None)


def regroup(blocks: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """Join consecutive blocks into ones of at least `size` samples, the last aside."""
    held: list[np.ndarray] = []
    count = 0
    for block in blocks:
        held.append(block)
        count += len(block)
        if count >= size:
            yield np.concatenate(held)
            held, count = [], 0
    if count:
        yield np.concatenate(held)


def read_pieces(reader: AudioReader, sample_rate: int) -> Iterator[np.ndarray]:
    """Yield a file at another rate, in pieces of a few minutes' worth of samples."""
    resample = Resampler(reader.sample_rate, sample_rate, reader.n_channels)
    return regroup(map(resample, chain(reader, [None])), _PIECE // reader.n_channels)


def downmix(audio: np.ndarray) -> np.ndarray:
    """Average the channels, first inverting any that would cancel the loudest."""
    if audio.shape[1] == 1:
        return audio[:, 0]
    products = audio.T @ audio
    energies = np.diag(products)
    loudest = energies.argmax()
    opposed = products[loudest] < -0.5 * np.sqrt(energies) * np.sqrt(energies[loudest])
    signs = np.where(opposed == opposed[0], 1, -1)
    return audio @ (signs / audio.shape[1]).astype(np.float32)


def load_audio(
    path: PathLike, sample_rate: int | None = 16000, *, mono: bool = True
) -> tuple[np.ndarray, int]:
    """Read an audio file: WAV, FLAC, MP3, M4A, Ogg, Opus, WebM, AIFF, NIST SPHERE and more.

    Parameters
    ----------
    path : str or path
        The file. Its content decides the format, not its name.
    sample_rate : int or None, default=16000
        The rate to resample to; None keeps the file's.
    mono : bool, default=True
        Whether to average the channels. A channel in antiphase is inverted first.

    Returns
    -------
    audio : ndarray of shape (n_samples,), or (n_channels, n_samples) if not mono
        In float32, with a full scale of 1.
    sample_rate : int
        Its rate.
    """
    with closing(AudioReader(path)) as reader:
        rate = check_integer(
            reader.sample_rate if sample_rate is None else sample_rate, "sample_rate"
        )
        pieces = [downmix(piece) if mono else piece.T for piece in read_pieces(reader, rate)]
    if not pieces:
        raise ValueError(f"{path} is empty at {rate} Hz: it is shorter than one sample. Remove it.")
    return np.concatenate(pieces, axis=-1), rate


@dataclass(frozen=True)
class AudioFile(DeferredClip):
    """A mono clip that stays on disk; ``numpy.asarray`` reads it."""

    path: Path
    sample_rate: int

    def read(self) -> np.ndarray:
        return load_audio(self.path, self.sample_rate)[0]

    def pieces(self) -> Iterator[np.ndarray]:
        with closing(AudioReader(self.path)) as reader:
            yield from map(downmix, read_pieces(reader, self.sample_rate))
