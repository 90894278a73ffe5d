"""The multichannel Wiener filter (Duong, Vincent and Gribonval 2010) for a source and the rest.

Spectra have the shape (n_channels, n_frames, n_bins), and covariances (n_bins, n_channels,
n_channels). One change of basis makes both covariances diagonal, after which all is elementwise.
"""

from typing import NamedTuple

import numpy as np

from .._utils.arrays import TINY

_DIFFUSE, _VARIANCE_FLOOR = 1e-4, 1e-4
# Each step of expectation-maximisation is pulled this far back to the first variances.
_PULL = 0.1


def powers(spectra: np.ndarray) -> np.ndarray:
    """Return the squared magnitudes."""
    return spectra.real**2 + spectra.imag**2


def covariance(spectra: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Return the weighted sum over frames of the channels' products."""
    weighted, conjugates = spectra * weights, spectra.conj()
    return np.einsum("ctf,dtf->fcd", weighted, conjugates).astype(complex)


def normalised(covariances: np.ndarray) -> np.ndarray:
    """Return covariances with a mean diagonal of one."""
    traces = np.einsum("...cc->...", covariances).real[..., None, None]
    return covariances * (covariances.shape[-1] / (traces + TINY**8))


def resemblance(first: np.ndarray, second: np.ndarray) -> float:
    """Return 1 for sounds from one place and less for others, over the bins that both fill."""
    products = [
        np.einsum("fcd,fcd->f", a, b.conj()).real
        for a, b in ((first, second), (first, first), (second, second))
    ]
    sizes = np.sqrt(products[1] * products[2]) + TINY**16
    return float(np.average(products[0] / sizes, weights=sizes**0.15))


def against_the_rest(variances: np.ndarray, source: int) -> np.ndarray:
    """Return one source's variances, and the sum of the others'."""
    return np.stack([variances[source], np.delete(variances, source, axis=0).sum(axis=0)])


def _mixed(matrices: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    return sum(
        (matrices[:, c, None] * spectra[c] for c in range(1, len(spectra))),
        matrices[:, 0, None] * spectra[0],
    )


class Basis(NamedTuple):
    """The change of basis and its inverse, and the source's share of each new channel."""

    forward: np.ndarray
    backward: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, own: np.ndarray, rest: np.ndarray) -> "Basis":
        """Return the basis for two covariances."""
        own, rest = (normalised(one) + _DIFFUSE * np.eye(one.shape[1]) for one in (own, rest))
        factor = np.linalg.cholesky(own + rest)
        whitening = np.linalg.inv(factor)
        shares, vectors = np.linalg.eigh(whitening @ own @ whitening.conj().mT)
        matrices = vectors.conj().mT @ whitening, factor @ vectors
        forward, backward = (
            np.ascontiguousarray(m.transpose(1, 2, 0), np.complex64) for m in matrices
        )
        return cls(forward, backward, shares.T[:, None].clip(1e-5, 1 - 1e-5).astype(np.float32))

    def filter(self, spectra: np.ndarray, variances: np.ndarray | None, n_steps: int) -> np.ndarray:
        """Return the source in every channel.

        `variances` are first guesses of the power of the source and of the rest in each bin.
        """
        rotated, total = _mixed(self.forward, spectra), powers(spectra).mean(axis=0) + TINY
        observed, shares = powers(rotated) / total, np.stack([self.shares, 1 - self.shares])
        first = (
            np.full((2, 1, 1, 1), 0.5, np.float32)
            if variances is None
            else variances[:, None] / total + _VARIANCE_FLOOR
        )
        current = first
        for _ in range(n_steps):
            inverse = 1 / (current * shares).sum(axis=0)
            slope = (shares * ((observed * inverse - 1) * inverse)).mean(axis=1, keepdims=True)
            current = np.maximum(current + current * current * slope, TINY**0.5)
            current = current if variances is None else current + _PULL * (first - current)
        parts = current * shares
        return _mixed(self.backward, rotated * (parts[0] / (parts[0] + parts[1])))
