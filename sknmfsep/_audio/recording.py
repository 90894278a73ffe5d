"""The one reader for all input."""

import hashlib
import os
import shutil
import stat
import tempfile
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from .._utils.files import FileBytes, PathLike
from .._utils.parameters import check_integer
from .decoding import Decoder
from .metadata import Metadata
from .packets import NotAudio
from .resampling import Resampler, regroup

_PIECE = 2**21


class BaseRecording(ABC):
    """Audio that can be read any number of times, in blocks of (n_samples, n_channels)."""

    path: Path
    sample_rate: int
    n_channels: int
    #: For progress bars: a header's figure can be an estimate, or 0.
    seconds: float
    metadata: Metadata
    _stack: ExitStack

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @abstractmethod
    def __iter__(self) -> Iterator[np.ndarray]: ...

    @abstractmethod
    def digest(self) -> str:
        """Return text that identifies the content."""

    def pieces(self, sample_rate: int) -> Iterator[np.ndarray]:
        """Yield the audio at another rate, in pieces of a few minutes' worth of samples."""
        resample = Resampler(self.sample_rate, sample_rate, self.n_channels)
        return regroup(map(resample, chain(self, [None])), _PIECE // self.n_channels)


class Recording(BaseRecording):
    """An audio file.

    A pipe is read once, into a temporary file. `track` counts the audio tracks from 1.
    """

    def __init__(self, path: PathLike, track: int | None = None) -> None:
        self.path, self._warned = Path(path), False
        self._number = None if track is None else check_integer(track, "track") - 1
        with ExitStack() as self._stack, self._errors():
            self._data = FileBytes(self._stack.enter_context(self._seekable()))
            if not len(self._data):
                raise NotAudio("the file is empty")
            self._decoder = Decoder(self._data, self.path.suffix, self._number)
            self._start()
            self._stack = self._stack.pop_all()

    @contextmanager
    def _seekable(self) -> Iterator[Any]:
        with self.path.open("rb") as file:
            mode = os.fstat(file.fileno()).st_mode
            if stat.S_ISREG(mode):
                yield file
            elif stat.S_ISCHR(mode) or stat.S_ISBLK(mode):
                raise NotAudio("it is a device; give a file or a pipe")
            else:
                with tempfile.TemporaryFile() as copy:
                    shutil.copyfileobj(file, copy)
                    yield copy

    @contextmanager
    def _errors(self) -> Iterator[None]:
        import av

        try:
            yield
        except (av.FFmpegError, ValueError) as error:
            kind = NotAudio if isinstance(error, NotAudio) else ValueError
            reason = getattr(error, "strerror", None) or error
            raise kind(f"{self.path} cannot be read as audio: {reason}") from error

    def _start(self) -> None:
        """Learn the recording's form from its first block, and keep that pass for the reader."""
        decoder = self._decoder
        blocks = decoder.blocks()
        self._stack.callback(blocks.close)
        if (first := next(blocks, None)) is None:
            raise ValueError("it holds no audio samples. Remove it.")
        self.sample_rate, self.n_channels = decoder.sample_rate, decoder.n_channels
        self.seconds, self.comment = decoder.seconds, decoder.comment
        self.metadata = decoder.metadata
        self._begun: Iterator[np.ndarray] | None = chain([first], blocks)

    @property
    def flawless_so_far(self) -> bool:
        """Whether no gap has been met."""
        return not self._decoder.gaps

    def digest(self) -> str:
        """Return text that identifies the file's content and the track."""
        total = hashlib.sha256(str(self._number).encode())
        for start in range(0, len(self._data), 2**20):
            total.update(self._data[start : start + 2**20])
        return total.hexdigest()

    def __iter__(self) -> Iterator[np.ndarray]:
        blocks, self._begun = self._begun or self._decoder.blocks(), None
        with self._errors():
            yield from blocks
        if not self._warned and (notes := self._decoder.report()):
            warnings.warn(f"{self.path}: {notes}", stacklevel=2)
        self._warned = True
