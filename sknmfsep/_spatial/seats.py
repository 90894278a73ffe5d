"""Following where each talker is, and describing where a frame's sound comes from."""

import numpy as np

from .._utils.arrays import TINY
from .wiener import covariance, powers, resemblance

_MOST_SEATS, _FEWEST_FRAMES = 4, 10
# A new seat resembles the known ones less than this share of what a stretch at one seat does.
_SAME_SEAT = 0.75
_BANDS, _BAND_BINS = 32, 8


class Seats:
    """One talker's covariance at each place they have been, and their place in each piece."""

    def __init__(self) -> None:
        self.covariances: list[np.ndarray] = []
        self._seen: dict[int, int] = {}

    def add(self, piece: int, spectra: np.ndarray) -> None:
        """Take the frames of a piece in which the talker is alone."""
        if not spectra.shape[1] or (self.covariances and spectra.shape[1] < _FEWEST_FRAMES):
            return
        halves = [covariance(half) for half in np.array_split(spectra, 2, axis=1)]
        found, seat = halves[0] + halves[1], 0
        if self.covariances:
            scores = [resemblance(found, known) for known in self.covariances]
            seat = int(np.argmax(scores))
            if scores[seat] < _SAME_SEAT * resemblance(*halves) and len(scores) < _MOST_SEATS:
                seat = len(scores)
        if seat == len(self.covariances):
            self.covariances.append(0 * found)
        self.covariances[seat] += found
        self._seen[piece] = seat

    def at(self, piece: int) -> int:
        """Return the seat of the nearest piece in which the talker was heard."""
        return self._seen[min(self._seen, key=lambda seen: abs(seen - piece))]


def directions(spectra: np.ndarray) -> np.ndarray:
    """Return, for each frame and band, the channels' balance and phase against the first."""
    spectra = np.pad(spectra, ((0, 0), (0, 0), (0, _BANDS * _BAND_BINS)))[
        ..., : _BANDS * _BAND_BINS
    ]
    shares = powers(spectra)
    total = shares.sum(axis=0) + TINY
    crossed = spectra[1:] * spectra[0].conj() / total
    values = np.concatenate([shares[1:] / total, crossed.real, crossed.imag])
    return np.hstack(list(values.reshape(*values.shape[:2], _BANDS, -1).mean(axis=3)))


def seat_evidence(energies: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each class's log likelihood of how a frame's energy lies among the talkers' seats.

    The classes are measured on the frames that `weights` gives them, so seats that say nothing
    give them all the same.
    """
    logs = np.log(energies / (energies.sum(axis=1, keepdims=True) + TINY**4) + 1e-6)
    evidence = np.empty(weights.shape, np.float32)
    for index, own in enumerate(weights.T + 1e-4 * weights.mean(axis=1) + TINY):
        distances = np.abs(logs - own @ logs / own.sum())
        spreads = own @ distances / own.sum() + 0.1
        evidence[:, index] = -(distances / spreads + np.log(spreads)).mean(axis=1) * 2
    return np.maximum(evidence - evidence.max(axis=1, keepdims=True), -8)
