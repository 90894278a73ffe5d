"""The filter banks sampled for one length of block."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count, groupby

import numpy as np
from scipy.fft import next_fast_len

from ..._utils.arrays import spans
from .wavelets import WIDTH, Bank, Wavelet, bandwidth, gaussian

# Second-order bands are never inverted, so they can be cut closer.
_SECOND_WIDTH = 3.0
# Each rate costs a call for every second-order wavelet, so the slowest bands share one.
_SLOWEST_ENVELOPE = 1 / 64


@dataclass(frozen=True)
class Group:
    """Neighbouring bands with one sampling rate, of `rate` samples per frame."""

    rows: slice
    rate: int
    #: Each band's first bin, and its response from there on, padded with zeros.
    starts: np.ndarray
    responses: np.ndarray

    @classmethod
    def of(cls, first: int, rate: int, bands: list[tuple[int, np.ndarray]]) -> "Group":
        """Return the group of bands, each a first bin and a response, from row `first` on."""
        responses = np.zeros((len(bands), max(len(own) for _, own in bands)), np.float32)
        for row, (_, own) in enumerate(bands):
            responses[row, : len(own)] = own
        starts = np.array([start for start, _ in bands], np.int32)
        return cls(slice(first, first + len(bands)), rate, starts, responses)

    @property
    def span(self) -> tuple[int, int]:
        """The first bin of any band, and the one after the last."""
        return int(self.starts.min()), int(self.starts.max()) + self.responses.shape[1]

    @property
    def offsets(self) -> np.ndarray:
        """Where in the span each entry of `responses` lies."""
        width = np.arange(self.responses.shape[1], dtype=np.int32)
        return (self.starts - self.span[0])[:, None] + width

    @cached_property
    def layers(self) -> np.ndarray:
        """For each bin of the span, the flat entries of `responses` that fall on it.

        Bands far enough apart share a layer. Where there is none, the index is one past the end.
        """
        (n_bands, width), (low, high) = self.responses.shape, self.span
        depth = next(
            n for n in count(1) if (np.abs(self.starts[n:] - self.starts[:-n]) >= width).all()
        )
        layers = np.full((depth, high - low), self.responses.size, np.int32)
        entries = np.arange(self.responses.size).reshape(n_bands, width)
        layers[np.arange(n_bands)[:, None] % depth, self.offsets] = entries
        return layers


def fast_length(value: float) -> int:
    """Return the next length among few that are fast to transform, so that plans are reused."""
    unit = 2 ** max(int(np.log2(max(value, 1))) - 3, 0)
    return unit * next_fast_len(int(np.ceil(value / unit)), real=True)


class Plan:
    """The filters sampled for blocks of `size` samples."""

    def __init__(self, bank: Bank, size: int, group_samples: int) -> None:
        self.bank, self.size, self.n_frames = bank, size, size // bank.hops[0]
        self.groups = []
        for rate, members in groupby(range(len(bank.first)), self._rate):
            rows = list(members)
            for cut in spans(len(rows), max(1, group_samples // (rate * self.n_frames))):
                bands = [self._sample(bank.first[row]) for row in rows[cut]]
                self.groups.append(Group.of(rows[cut.start], rate, bands))
        self._second: dict[tuple[int, int], tuple[int, np.ndarray]] = {}

    def _rate(self, row: int) -> int:
        low, high = self.bank.first[row].support()
        slowest = _SLOWEST_ENVELOPE if self.bank.second else 0
        needed = min(max(high - low, slowest), 1) * self.bank.hops[0]
        power_of_two = 2 ** int(np.ceil(np.log2(max(needed, 1))))
        return (
            power_of_two * 3 // 4
            if power_of_two >= 4 and needed <= power_of_two * 0.75
            else power_of_two
        )

    def _sample(
        self, wavelet: Wavelet, width: float = WIDTH, limit: int | None = None
    ) -> tuple[int, np.ndarray]:
        low, high = wavelet.support(width)
        start, stop = int(np.floor(low * self.size)) + 1, int(np.floor(high * self.size))
        if limit is not None and stop - start >= self.size:
            start, stop = -limit, limit
        elif limit is not None:
            start, stop = max(start, -limit), min(stop, limit)
        bins = np.arange(start, min(stop, start + self.size))
        return start, wavelet.response(bins / self.size).astype(np.float32)

    def second(self, index: int, length: int) -> tuple[int, np.ndarray]:
        """Return a second-order wavelet on the spectrum of an envelope of `length` samples."""
        if (index, length) not in self._second:
            wavelet = self.bank.second[index]
            self._second[index, length] = self._sample(wavelet, _SECOND_WIDTH, (length - 1) // 2)
        return self._second[index, length]

    @cached_property
    def lowpasses(self) -> list[tuple[int, np.ndarray]]:
        """For each level, how much finer than its hop the average is sampled, and the filter."""
        filters = []
        for scale, hop in zip(self.bank.scales, self.bank.hops):
            finer = int(np.ceil(2 * WIDTH * bandwidth(scale) * hop))
            frequencies = np.arange(finer * self.size // hop // 2 + 1) / self.size
            filters.append((finer, gaussian(frequencies, bandwidth(scale)).astype(np.float32)))
        return filters

    @cached_property
    def duals(self) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of the bank's summed squared response, and the offset band's share of it.

        One more band at zero, and the highest band's mask at Nyquist, cover what no wavelet does.
        """
        total = np.zeros(self.size)
        for group in [self.nyquist, *self.groups]:
            bins = (group.offsets + group.span[0]) % self.size
            total += np.bincount(bins.ravel(), group.responses.ravel() ** 2, self.size)
        half = np.arange(self.size // 2 + 1)
        offset = gaussian(half / self.size, self.bank.first[-1].xi / 2) ** 2
        inverse = 1 / (total[half] + total[-half] + offset)
        return inverse.astype(np.float32), (offset * inverse).astype(np.float32)

    @cached_property
    def nyquist(self) -> Group:
        """The band that covers the top of the spectrum."""
        top = self.bank.first[0]
        band = self._sample(Wavelet(0.5, min(top.sigma, 0.1), gain=0.5))
        return Group.of(0, self.groups[0].rate, [band])


@lru_cache(maxsize=24)
def plan_for(bank: Bank, size: int, group_samples: int) -> Plan:
    return Plan(bank, size, group_samples)
