"""Reading one file as a clip."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .._audio.recording import Recording
from .._audio.resampling import downmix
from .._audio.validation import DeferredClip
from .._utils.files import PathLike
from .._utils.parameters import check_rate


def load_audio(
    path: PathLike, sample_rate: int | None = 16000, *, mono: bool = True, track: int | None = None
) -> tuple[np.ndarray, int]:
    """Read an audio file: WAV, FLAC, MP3, M4A, Ogg, Opus, WebM, AIFF, NIST SPHERE and more.

    Audio that is missing or damaged becomes silence, with a warning that says where.

    Parameters
    ----------
    path : str or path
        The file. Its content decides the format, not its name.
    sample_rate : int or None, default=16000
        The rate to resample to; None keeps the file's.
    mono : bool, default=True
        Whether to average the channels. A channel in antiphase is inverted first.
    track : int, default=None
        The audio track to read, counted from 1. None means the file's default track.

    Returns
    -------
    audio : ndarray of shape (n_samples,), or (n_channels, n_samples) if not mono
        In float32, with a full scale of 1.
    sample_rate : int
        Its rate.
    """
    rate = None if sample_rate is None else check_rate(sample_rate)
    with Recording(path, track) as recording:
        rate = rate or recording.sample_rate
        pieces = [downmix(piece) if mono else piece.T for piece in recording.pieces(rate)]
    if not pieces:
        raise ValueError(f"{path} is empty at {rate} Hz: it is shorter than one sample. Remove it.")
    return np.concatenate(pieces, axis=-1), rate


@dataclass(frozen=True)
class AudioFile(DeferredClip):
    """A mono clip that stays on disk; ``numpy.asarray`` reads it."""

    path: Path
    sample_rate: int
    track: int | None = None

    def read(self) -> np.ndarray:
        return load_audio(self.path, self.sample_rate, track=self.track)[0]

    def pieces(self) -> Iterator[np.ndarray]:
        with Recording(self.path, self.track) as recording:
            yield from map(downmix, recording.pieces(self.sample_rate))
