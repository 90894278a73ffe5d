"""Keeping silence out of training: long pauses, and clips far under their source's level."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._audio.pauses import PAUSE_DB, Sound, fingerprint, without_pauses
from .._audio.validation import pieces
from .._utils.arrays import Array

Result = TypeVar("Result")

# Clips within 40 dB of the usual level train; the rest is room for how a level is measured.
_FAINT_DB = 45
# Steady sound this far under the loudest clip is hiss, however much of it there is.
_HISS_DB = 48


class Screening(NamedTuple):
    """A source's usual root mean square, how many clips were skipped, and their fingerprints."""

    usual_rms: float
    n_skipped: int
    fingerprints: np.ndarray

    def warn(self, name: Any) -> None:
        """Say how many clips were skipped, if any."""
        if self.n_skipped:
            warnings.warn(
                f"Skipped {self.n_skipped} silent training clip(s) of source {name!r}: they hold "
                "no sound within 40 dB of its usual level.",
                stacklevel=2,
            )


def require_sound(heard: bool, name: Any) -> None:
    """Refuse a source with nothing to learn from."""
    if not heard:
        raise ValueError(
            f"Every training clip of source {name!r} is silent; give at least one with sound. "
            "A constant counts as silence, and so does a clip of 1 sample (n_features = 1)."
        )


class SourceAudio:
    """One source's clips, as the pieces of sound that are worth learning from."""

    def __init__(self, clips: Sequence[Array], sample_rate: int, usual_rms: float = 0.0) -> None:
        self.clips, self.sample_rate, self._earlier = clips, sample_rate, usual_rms
        self._measured: dict[tuple[int, int], tuple[float, bool, int]] = {}
        self._fingerprints: dict[int, int] = {}
        self.most_pieces: int | None = None
        self._faint: set[tuple[int, int]] = set()

    def sounds(self, index: int) -> Iterator[tuple[int, Sound]]:
        """Yield a clip's numbered pieces, as far as they are not known to be faint."""
        for number, piece in enumerate(islice(pieces(self.clips[index]), self.most_pieces)):
            if not number:
                self._fingerprints[index] = fingerprint(piece)
            if (index, number) not in self._faint:
                sound = without_pauses(piece, self.sample_rate)
                if sound.rms:
                    self._measured[index, number] = sound.rms, sound.steady, sound.audio.shape[0]
                    yield number, sound

    def screened(self, use: Callable[[], Result]) -> tuple[Result, Screening]:
        """Run what reads every clip, and again if some then turn out faint.

        Most sources have no such clips, and are then decoded only once.
        """
        result, usual = use(), self._earlier
        if keys := list(self._measured):
            rms, steady, lengths = map(np.array, zip(*self._measured.values()))
            decibels, owners = 20 * np.log10(rms), np.array(keys)[:, 0]
            weights = lengths * ~(steady & (decibels < decibels.max() - _HISS_DB))
            usual = usual or float(np.quantile(rms, 0.5, weights=weights, method="inverted_cdf"))
            loudest = np.full(len(self.clips), -np.inf)
            np.maximum.at(loudest, owners, decibels)
            faint = (rms < usual * 10 ** (-_FAINT_DB / 20)) | (
                decibels < loudest[owners] - PAUSE_DB
            )
            self._faint = {key for key, flag in zip(keys, faint) if flag}
        if self._faint:
            result = use()
        used = {index for index, _ in set(self._measured) - self._faint}
        prints = np.array(sorted({self._fingerprints[index] for index in used} - {0}), np.int64)
        return result, Screening(usual, len(self.clips) - len(used), prints)
