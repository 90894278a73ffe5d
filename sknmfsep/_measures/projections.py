"""The energy of an estimate's projection on delayed copies of references.

That energy is ``c' R^-1 c``, for the references' correlations ``R`` and the estimate's ``c``, so no
projected signal is ever formed.
"""

from collections.abc import Callable

import numpy as np
from scipy import fft, linalg

_MOST_STEPS = 60


def _least_squares_energy(gram: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    """For references whose delayed copies are not independent."""
    values, vectors = linalg.eigh(gram)
    kept = values > values[-1] * 1e-13
    return ((vectors[:, kept].T @ correlations) ** 2 / values[kept, None]).sum(axis=0)


def _cholesky_energy(gram: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    try:
        # The transpose of a symmetric matrix is itself, in the order that LAPACK wants.
        factor, _ = linalg.cho_factor(gram.T, lower=True, check_finite=False)
    except linalg.LinAlgError:
        return _least_squares_energy(gram, correlations)
    whitened = linalg.solve_triangular(factor, correlations, lower=True, check_finite=False)
    return (whitened**2).sum(axis=0)


def _levinson(autocorrelation: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve a Toeplitz system, or return NaN if it is singular."""
    try:
        # SciPy 1.14 refuses read-only memory.
        return linalg.solve_toeplitz(autocorrelation, right.copy(), check_finite=False)
    except linalg.LinAlgError:
        return np.full(len(right), np.nan)


def own_energy(autocorrelation: np.ndarray, correlation: np.ndarray, total: float) -> float:
    """Return the energy of an estimate's projection on one reference."""
    taps = _levinson(autocorrelation, correlation)
    energy = float(correlation @ taps)
    # Levinson's recursion loses its accuracy as the taps blow up.
    if 0 <= energy <= total * (1 + 1e-9) and taps @ taps * autocorrelation[0] < 1e6 * total:
        return energy
    return float(_cholesky_energy(linalg.toeplitz(autocorrelation), correlation[:, None])[0])


def _own_inverses(autocorrelations: np.ndarray) -> Callable[[np.ndarray], np.ndarray] | None:
    """Return what solves each reference's own system by FFT (Gohberg and Semencul 1972)."""
    n_lags = autocorrelations.shape[1]
    columns = np.array([_levinson(own, np.eye(1, n_lags)[0]) for own in autocorrelations])
    conditions = columns[:, 0] * autocorrelations[:, 0]
    if not ((conditions > 0) & (conditions < 1e7)).all():
        return None
    mirrored = np.pad(columns[:, :0:-1], ((0, 0), (1, 0)))
    filters = fft.rfft(np.array([columns, mirrored]) / np.sqrt(columns[:, :1]), 2 * n_lags)[:, None]

    def solve(right: np.ndarray) -> np.ndarray:
        halfway = fft.irfft(filters.conj() * fft.rfft(right, 2 * n_lags))[..., :n_lags]
        added, removed = filters * fft.rfft(halfway, 2 * n_lags)
        return fft.irfft(added - removed)[..., :n_lags]

    return solve


def _iterated_energy(lags: np.ndarray, right: np.ndarray, totals: np.ndarray) -> np.ndarray | None:
    """Use conjugate gradients, or return None if they do not settle.

    Different sources hardly correlate, so their own systems leave few steps to be taken.
    """
    n_lags = right.shape[2]
    if (precondition := _own_inverses(lags.diagonal()[n_lags - 1 :].T)) is None:
        return None
    spectra = fft.rfft(lags, 2 * n_lags)
    residual, direction = right.copy(), np.zeros_like(right)
    energy, size = np.zeros(len(right)), np.ones(len(right))
    for _ in range(_MOST_STEPS):
        step = precondition(residual)
        before, size = size, np.einsum("eil,eil->e", residual, step) + 1e-300
        direction = step + (size / before)[:, None, None] * direction
        product = np.einsum("ijf,ejf->eif", spectra, fft.rfft(direction, 2 * n_lags))
        product = fft.irfft(product)[..., n_lags - 1 : -1]
        length = size / (np.einsum("eil,eil->e", direction, product) + 1e-300)
        # So short a step shows references that are near copies, which the steps cannot tell apart.
        if (length[size > 1e-6 * totals] < 0.55).any():
            return None
        residual -= length[:, None, None] * product
        energy += length * size
        if (np.abs(length * size) < 1e-15 * totals).all():
            return energy
    return None


def joint_energy(correlations: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return the energy of each estimate's projection on all references.

    `correlations` has a row per reference, and a column for each reference and then each estimate.
    """
    n_sources, _, n_lags = correlations.shape
    among, right = correlations[:, :n_sources], correlations[:, n_sources:].transpose(1, 0, 2)
    lags = np.concatenate([among.transpose(1, 0, 2)[..., :0:-1], among], axis=2)
    if (energy := _iterated_energy(lags, right, totals)) is not None:
        return energy
    blocks = np.lib.stride_tricks.sliding_window_view(lags, n_lags, axis=2)[..., ::-1]
    gram = blocks.transpose(0, 2, 1, 3).reshape(n_sources * n_lags, -1)
    return _cholesky_energy(np.array(gram), right.reshape(len(right), -1).T)
