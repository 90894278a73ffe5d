"""The scattering transform of one block, and its masked inverse.

Each wavelet is narrow, so its band is cut from the block's spectrum and brought back to time by a
short inverse FFT. That drops the carrier, which neither a modulus nor a real mask needs.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby

import numpy as np
from scipy.fft import next_fast_len

from .._runtime.arrays import (
    Array,
    by_device,
    cast,
    fft_namespace,
    full,
    move,
    namespace,
    spans,
    take,
    window,
)
from .._runtime.threads import parallel_map
from ._levels import count_frames, pad_with_means, upsample
from ._wavelets import WIDTH, Bank, Wavelet, bandwidth, gaussian

# Second-order bands are never inverted, so they can be cut closer.
_SECOND_WIDTH = 3.0
# Each rate costs a call for every second-order wavelet, so the slowest bands share one.
_SLOWEST_ENVELOPE = 1 / 64


@dataclass(frozen=True)
class _Group:
    """Neighbouring bands with one sampling rate, of `rate` samples a frame."""

    rows: slice
    rate: int
    starts: list[int]
    responses: list[np.ndarray]


def _round_up(value: float) -> int:
    """Return the next length among few that are fast to transform, so that plans are reused."""
    unit = 2 ** max(int(np.log2(max(value, 1))) - 3, 0)
    return unit * next_fast_len(int(np.ceil(value / unit)), real=True)


class _Plan:
    """The filters sampled for blocks of `size` samples."""

    def __init__(self, bank: Bank, size: int, group_samples: int) -> None:
        self.bank, self.size, self.n_frames = bank, size, size // bank.hops[0]
        self.groups = []
        for rate, members in groupby(range(len(bank.first)), self._rate):
            rows = list(members)
            for cut in spans(len(rows), max(1, group_samples // (rate * self.n_frames))):
                starts, responses = zip(*(self._sample(bank.first[row]) for row in rows[cut]))
                first = rows[cut.start]
                self.groups.append(
                    _Group(slice(first, first + len(starts)), rate, list(starts), list(responses))
                )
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
        for group in self.groups:
            for start, response in zip(group.starts, group.responses):
                total[(start + np.arange(len(response))) % self.size] += response**2
        half = np.arange(self.size // 2 + 1)
        offset = gaussian(half / self.size, self.bank.first[-1].xi / 2) ** 2
        start, response = self.nyquist
        total[(start + np.arange(len(response))) % self.size] += response**2
        inverse = 1 / (total[half] + total[-half] + offset)
        return inverse.astype(np.float32), (offset * inverse).astype(np.float32)

    @cached_property
    def nyquist(self) -> tuple[int, np.ndarray]:
        """The band that covers the top of the spectrum."""
        top = self.bank.first[0]
        return self._sample(Wavelet(0.5, min(top.sigma, 0.1), gain=0.5))


@lru_cache(maxsize=12)
def _plan(bank: Bank, size: int, group_samples: int) -> _Plan:
    return _Plan(bank, size, group_samples)


def _prepare(bank: Bank, waveform: Array) -> tuple[_Plan, Array, int]:
    """Pad a block against wrap-around. Return its plan, its spectrum and the samples in front."""
    hop, reach, length = bank.hops[-1], bank.reach, waveform.shape[0]
    before = -(-reach // hop) * hop
    size = hop * _round_up((length + 2 * before) / hop + 1)
    padded = pad_with_means(waveform, before, size - before - length, reach)
    spectrum = fft_namespace(padded).rfft(padded, norm="forward")
    return _plan(bank, size, by_device(waveform, 2**19, 8)), spectrum, before


def _bins(spectrum: Array, size: int, start: int, stop: int) -> Array:
    """Return any run of bins of a real signal's periodic spectrum, from its lower half."""
    if start >= 0 and stop <= spectrum.shape[-1]:
        return spectrum[..., start:stop]
    xp, parts = namespace(spectrum), []
    while start < stop:
        first = start % size
        if first <= size // 2:
            count = min(stop - start, size // 2 + 1 - first)
            parts.append(spectrum[..., first : first + count])
        else:
            count = min(stop - start, size - first)
            mirrored = spectrum[..., size - first - count + 1 : size - first + 1]
            parts.append(xp.conj(xp.flip(mirrored, axis=-1)))
        start += count
    return xp.concat(parts, axis=-1)


def _subbands(plan: _Plan, group: _Group, spectrum: Array) -> Array:
    """Return a group's complex band signals, one a row."""
    bands = full((len(group.starts), group.rate * plan.n_frames), 0.0, spectrum)
    for row, (start, response) in enumerate(zip(group.starts, group.responses)):
        cut = _bins(spectrum, plan.size, start, start + len(response))
        bands[row, : len(response)] = cut * move(response, cut)
    return fft_namespace(bands).ifft(bands, norm="forward")


def _average(plan: _Plan, level: int, envelopes: list[tuple[Array, int]]) -> Array:
    """Low-pass envelopes, given as spectra with their lengths, and sample them at a level's hop."""
    finer, response = plan.lowpasses[level]
    length, row = finer * plan.size // plan.bank.hops[level], 0
    n_rows = sum(spectra.shape[0] for spectra, _ in envelopes)
    kept = full((n_rows, len(response)), 0.0, envelopes[0][0])
    for spectra, size in envelopes:
        rows, count = slice(row, row + spectra.shape[0]), min(len(response), spectra.shape[1])
        kept[rows, :count], row = spectra[:, :count], rows.stop
        if size < length and size % 2 == 0:
            kept[rows, count - 1] /= 2  # the envelope's Nyquist bin becomes a pair
    kept *= move(response, kept)
    return fft_namespace(kept).irfft(kept, n=length, norm="forward")[:, ::finer]


def _envelope_spectra(bands: Array) -> Array:
    return fft_namespace(bands).rfft(namespace(bands).abs(bands), norm="forward")


def _second_order(plan: _Plan, spectra: Array, length: int, index: int) -> tuple[Array, int]:
    """Return the spectra and length of the moduli of envelopes filtered by a second wavelet."""
    start, response = plan.second(index, length)
    size = _round_up(max(len(response), 2 * plan.size // plan.bank.hops[1]))
    bands = full((spectra.shape[0], size), 0.0, spectra)
    if len(response):
        cut = _bins(spectra, length, start, start + len(response))
        bands[:, : len(response)] = cut * move(response, cut)
    return _envelope_spectra(fft_namespace(bands).ifft(bands, norm="forward")), size


def analyse(bank: Bank, waveform: Array) -> list[Array]:
    """Return each level's coefficients as frames."""
    xp = namespace(waveform)
    plan, spectrum, before = _prepare(bank, waveform)
    paths = bank.paths

    def scatter(group: _Group) -> tuple[Array, list[Array], list[np.ndarray]]:
        spectra = _envelope_spectra(_subbands(plan, group, spectrum))
        length = group.rate * plan.n_frames
        second, keys = [], []
        for index, kept in enumerate(paths[group.rows].T):
            # Octaves rise along a bank, so the bands that keep a path come first.
            if count := int(kept.sum()):
                second.append(_second_order(plan, spectra[:count, :], length, index))
                keys.append((group.rows.start + np.arange(count)) * paths.shape[1] + index)
        averaged = [_average(plan, 1, second)] if second else []
        return _average(plan, 0, [(spectra, length)]), averaged, keys

    first, second, keys = zip(*parallel_map(scatter, plan.groups))
    levels = [xp.concat(list(first))]
    if len(bank.hops) > 1:
        order = np.argsort(np.concatenate([key for group in keys for key in group]))
        levels.append(take(xp.concat([rows for group in second for rows in group]), order))

    def frames(level: Array, hop: int) -> Array:
        kept = level[:, before // hop : before // hop + count_frames(waveform.shape[0], hop)]
        # Rounding leaves tiny negative values. Flattening makes the frames contiguous.
        return xp.maximum(xp.reshape(xp.reshape(kept.T, (-1,)), (-1, level.shape[0])), 0.0)

    return [frames(level, hop) for level, hop in zip(levels, bank.hops)]


def _add_periodic(total: Array, start: int, values: Array) -> None:
    size, count = total.shape[-1], values.shape[-1]
    start %= size
    head = min(count, size - start)
    total[:, start : start + head] += values[:, :head]
    if head < count:
        total[:, : count - head] += values[:, head:]


def synthesise(bank: Bank, waveform: Array, masks: Array, offset_share: float) -> Array:
    """Multiply the complex bands by each mask, and sum them through the dual filters."""
    xp, fft = namespace(waveform), fft_namespace(waveform)
    plan, spectrum, before = _prepare(bank, waveform)
    first = -before // bank.hops[0]
    gains = window(xp.permute_dims(masks, (0, 2, 1)), first, first + plan.n_frames, axis=2)
    start, response = plan.nyquist
    top = _Group(slice(0, 1), plan.groups[0].rate, [start], [response])

    def masked(group: _Group) -> Array:
        bands = upsample(gains[:, group.rows, :], group.rate, -1) * _subbands(plan, group, spectrum)
        return fft.fft(bands, norm="forward")

    groups = [top, *plan.groups]
    total = full((masks.shape[0], plan.size), 0.0, spectrum)
    for group, spectra in zip(groups, parallel_map(masked, groups)):
        for row, (start, response) in enumerate(zip(group.starts, group.responses)):
            _add_periodic(total, start, spectra[:, row, : len(response)] * move(response, total))
    half = plan.size // 2
    mirrored = xp.concat([total[:, :1], xp.flip(total[:, plan.size - half :], axis=-1)], axis=-1)
    inverse, offset = plan.duals
    combined = (total[:, : half + 1] + xp.conj(mirrored)) * move(inverse, total)
    combined += spectrum * move(offset * np.float32(offset_share), total)
    return fft.irfft(combined, n=plan.size, norm="forward")[:, before : before + waveform.shape[0]]


def descend(bank: Bank, frames: Array, masks: Array) -> Array:
    """Mask the mixture's second-order coefficients, phases kept, and return to level 1.

    What no second-order wavelet covers, the slow part above all, takes its band's own mask.
    """
    xp, fft = namespace(frames), fft_namespace(frames)
    (count, n_bands), (hop, coarse_hop) = frames.shape, bank.hops
    margin = -(-bank.reach // hop)
    size = _round_up(count + 2 * margin)
    envelopes = window(frames.T, -margin, size - margin, axis=1)
    spectra = fft.fft(xp.astype(envelopes, xp.complex64))
    frequencies = np.fft.fftfreq(size, hop)
    responses = np.array([wavelet.response(frequencies) for wavelet in bank.second])
    paths = bank.paths
    squares = paths @ responses**2
    lowpass = gaussian(frequencies, bandwidth(bank.scales[1])) ** 2
    coverage = (squares + squares[:, -np.arange(size)]) / 2 + lowpass
    columns = n_bands + np.cumsum(paths).reshape(paths.shape) - 1

    def gains(indices: np.ndarray) -> Array:
        chosen = xp.permute_dims(take(masks, indices, axis=2), (0, 2, 1))
        return window(upsample(chosen, coarse_hop // hop, -1), -margin, size - margin, axis=2)

    own = gains(np.arange(n_bands))
    change = full((masks.shape[0], n_bands, size), 0.0, spectra)
    for index, response in enumerate(responses):
        # Faster wavelets see nothing of level 1, which has been averaged.
        if (kept := int(paths[:, index].sum())) and np.abs(response).max() > 0.1:
            wavelet = cast(response, frames)
            coefficients = fft.ifft(spectra[:kept, :] * wavelet)
            difference = gains(columns[:kept, index]) - own[:, :kept, :]
            change[:, :kept, :] += fft.fft(difference * coefficients) * wavelet
    change *= cast(1 / np.maximum(coverage, 0.25), frames)
    estimates = (own * envelopes + xp.real(fft.ifft(change)))[..., margin : margin + count]
    return xp.maximum(xp.permute_dims(estimates, (0, 2, 1)), 0.0)
