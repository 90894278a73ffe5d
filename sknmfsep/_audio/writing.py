"""Writing float WAV files of any size."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from .._utils.files import PathLike, atomic

# RIFF counts bytes in 32 bits; this leaves room for the header.
RIFF_BYTES = 2**32 - 2**16


def _native(path: Path) -> str | bytes:
    """soundfile refuses a name that is not UTF-8, unless it is given as bytes."""
    return os.fsencode(path) if os.name == "posix" else str(path)


class WavWriter:
    """Writes blocks of shape (n_samples, n_channels) to a temporary file, as WAV or RF64."""

    def __init__(
        self, path: Path, final: Path, sample_rate: int, n_channels: int, comment: str = ""
    ) -> None:
        self._path, self._final, self._comment = path, final, comment
        self._rate, self._n_channels, self._count = sample_rate, n_channels, 0
        with self._errors():
            self._file = self._open("WAV")

    def _open(self, container: str) -> Any:
        import soundfile

        file = soundfile.SoundFile(
            _native(self._path), "w", self._rate, self._n_channels, "FLOAT", format=container
        )
        if self._comment:
            file.comment = self._comment
        return file

    @contextmanager
    def _errors(self) -> Iterator[None]:
        import soundfile

        try:
            yield
        # soundfile reports a short write with an assertion.
        except (soundfile.SoundFileError, AssertionError) as error:
            raise OSError(
                f"{self._final} could not be written; is the disk full, or the folder read-only?"
            ) from error

    def _become_rf64(self) -> None:
        """Copy what is written into an RF64 file; no decoder tells the length in advance."""
        import soundfile

        self._file.close()
        small = self._path.replace(self._path.with_suffix(".riff"))
        try:
            self._file = self._open("RF64")
            for block in soundfile.blocks(_native(small), 2**18, dtype="float32"):
                self._file.write(block)
        finally:
            small.unlink()

    @property
    def seconds(self) -> float:
        """How much has been written."""
        return self._count / self._rate

    def write(self, block: np.ndarray) -> None:
        """Append samples."""
        self._count += len(block)
        with self._errors():
            if self._count * self._n_channels * 4 > RIFF_BYTES and self._file.format == "WAV":
                self._become_rf64()
            self._file.write(block)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._errors():
            self._file.close()


def write_wav(path: PathLike, audio: np.ndarray, sample_rate: int) -> None:
    """Write one mono clip atomically."""
    with (
        atomic(Path(path)) as (temporary,),
        WavWriter(temporary, Path(path), sample_rate, 1) as out,
    ):
        out.write(audio[:, None])
