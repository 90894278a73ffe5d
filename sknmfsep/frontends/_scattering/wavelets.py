"""The Morlet filter banks: kymatio's design, as functions of frequency in cycles a sample."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..._utils.state import borrowed_warnings

# Gaussians end this many deviations from their centre, which is what makes the bands narrow.
WIDTH = 4.0
_SIGMA_0, _ALPHA = 0.1, 5.0


def gaussian(frequencies: np.ndarray, sigma: float) -> np.ndarray:
    """Return a bell of height one that falls to zero without a step, so its tails in time die."""
    pedestal = np.exp(-(WIDTH**2) / 2)
    return np.maximum(np.exp(-0.5 * (frequencies / sigma) ** 2) - pedestal, 0) / (1 - pedestal)


def _periodic(frequencies: np.ndarray, sigma: float) -> np.ndarray:
    wrapped = (frequencies + 0.5) % 1 - 0.5
    shifts = (0,) if WIDTH * sigma < 0.5 else (-1, 0, 1)
    return np.sum([gaussian(wrapped + shift, sigma) for shift in shifts], axis=0)


def bandwidth(scale: float) -> float:
    """Return the deviation in frequency of a filter that averages over `scale` samples."""
    return _SIGMA_0 / scale


def duration(sigma: float) -> float:
    """Return the deviation in time of a filter of that deviation in frequency."""
    return 1 / (2 * np.pi * sigma)


@dataclass(frozen=True)
class Wavelet:
    """A bell at `xi`, less one at zero that cancels its mean."""

    xi: float
    sigma: float
    octave: int = 0
    gain: float = 1.0

    @property
    def _correction(self) -> float:
        at_xi, at_zero = _periodic(np.array([self.xi, 0.0]), self.sigma)
        return float(at_xi / at_zero)

    def support(self, width: float = WIDTH) -> tuple[float, float]:
        """Return the lowest and highest frequency within `width` deviations."""
        centre = 0.0 if self.xi < width * self.sigma else self.xi
        return centre - width * self.sigma, self.xi + width * self.sigma

    def response(self, frequencies: np.ndarray) -> np.ndarray:
        """Return the real frequency response."""
        bell = _periodic(frequencies - self.xi, self.sigma)
        if correction := self._correction:
            bell -= correction * _periodic(frequencies, self.sigma)
        return self.gain * bell


@lru_cache(maxsize=32)
def design(J: int, Q: int) -> tuple[Wavelet, ...]:
    """Return a bank from high to low frequency, each wavelet of unit L1 norm in time."""
    with borrowed_warnings():
        from kymatio.scattering1d import filter_bank

    def gain(xi: float, sigma: float) -> float:
        if xi > WIDTH * sigma:
            return 1.0
        # The norm depends only on xi / sigma, so a short, dilated filter gives it.
        zoom = max(1.0, 0.02 / sigma)
        xi, sigma = xi * zoom, sigma * zoom
        ours = Wavelet(xi, sigma).response(np.arange(512) / 512)
        return float(filter_bank.morlet_1d(512, xi, sigma).max() / ours.max())

    parameters = filter_bank.compute_params_filterbank(bandwidth(2**J), Q, _ALPHA)
    return tuple(Wavelet(xi, sigma, j, gain(xi, sigma)) for xi, sigma, j in zip(*parameters))


@dataclass(frozen=True)
class Bank:
    """Everything that defines a scattering transform."""

    J: int
    Q: tuple[int, int]
    scales: tuple[float, ...]
    hops: tuple[int, ...]

    @property
    def first(self) -> tuple[Wavelet, ...]:
        """The first-order wavelets."""
        return design(self.J, self.Q[0])

    @property
    def second(self) -> tuple[Wavelet, ...]:
        """The second-order wavelets, if there is a second level."""
        return design(self.J, self.Q[1]) if len(self.hops) > 1 else ()

    @property
    def paths(self) -> np.ndarray:
        """Whether each (first, second) pair is kept: only slower modulations carry energy."""
        first = np.array([wavelet.octave for wavelet in self.first])
        return first[:, None] < np.array([wavelet.octave for wavelet in self.second])

    @property
    def reach(self) -> int:
        """The samples beyond which a coefficient no longer feels the signal."""
        spreads = [duration(bandwidth(2**self.J))] * len(self.hops)
        return int(
            np.ceil(WIDTH * np.linalg.norm([*spreads, duration(bandwidth(max(self.scales)))]))
        )
