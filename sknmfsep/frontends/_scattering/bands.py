"""The scattering transform of one block, and its masked inverse.

Each wavelet is narrow, so its band is cut from the block's spectrum and brought back to time by a
short inverse FFT. That drops the carrier, which neither a modulus nor a real mask needs.
"""

import numpy as np

from ..._audio.blocks import count_frames
from ..._utils.arrays import (
    Array,
    by_device,
    cast,
    fft_namespace,
    full,
    move,
    namespace,
    take,
    window,
)
from ..._utils.threads import parallel_map
from .._levels import pad_with_means, upsample
from .plan import Group, Plan, fast_length, plan_for
from .wavelets import Bank, bandwidth, gaussian


def _prepare(bank: Bank, waveform: Array) -> tuple[Plan, Array, int]:
    """Pad a block against wrap-around. Return its plan, its spectrum and the samples in front."""
    hop, reach, length = bank.hops[-1], bank.reach, waveform.shape[0]
    before = -(-reach // hop) * hop
    size = hop * fast_length((length + 2 * before) / hop + 1)
    padded = pad_with_means(waveform, before, size - before - length, reach)
    spectrum = fft_namespace(padded).rfft(padded, norm="forward")
    return plan_for(bank, size, by_device(waveform, 2**19, 8)), spectrum, before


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


def _subbands(plan: Plan, group: Group, spectrum: Array) -> Array:
    """Return a group's complex band signals, one per row."""
    xp, cut = namespace(spectrum), _bins(spectrum, plan.size, *group.span)
    bands = xp.reshape(take(cut, group.offsets.ravel()), group.responses.shape)
    bands *= move(group.responses, bands)
    return fft_namespace(bands).ifft(bands, n=group.rate * plan.n_frames, norm="forward")


def _average(plan: Plan, level: int, envelopes: list[tuple[Array, int]]) -> Array:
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


def _second_order(plan: Plan, spectra: Array, length: int, index: int) -> tuple[Array, int]:
    """Return the spectra and length of the moduli of envelopes filtered by a second wavelet."""
    start, response = plan.second(index, length)
    size = fast_length(max(len(response), 2 * plan.size // plan.bank.hops[1]))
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

    def scatter(group: Group) -> tuple[Array, list[Array], list[np.ndarray]]:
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
    size, done = total.shape[-1], 0
    while done < values.shape[-1]:
        first = (start + done) % size
        count = min(values.shape[-1] - done, size - first)
        total[:, first : first + count] += values[:, done : done + count]
        done += count


def synthesise(bank: Bank, waveform: Array, masks: Array, offset_share: float) -> Array:
    """Multiply the complex bands by each mask, and sum them through the dual filters."""
    xp, fft = namespace(waveform), fft_namespace(waveform)
    plan, spectrum, before = _prepare(bank, waveform)
    first = -before // bank.hops[0]
    gains = window(xp.permute_dims(masks, (0, 2, 1)), first, first + plan.n_frames, axis=2)

    def masked(group: Group) -> Array:
        """Return the sum of a group's masked bands, filtered again, over its span of bins."""
        bands = upsample(gains[:, group.rows, :], group.rate, -1) * _subbands(plan, group, spectrum)
        spectra = fft.fft(bands, norm="forward")[..., : group.responses.shape[1]]
        flat = xp.reshape(spectra * move(group.responses, spectra), (masks.shape[0], -1))
        flat = xp.concat([flat, full((masks.shape[0], 1), 0.0, flat)], axis=1)
        return sum(take(flat, layer, axis=1) for layer in group.layers)

    groups = [plan.nyquist, *plan.groups]
    total = full((masks.shape[0], plan.size), 0.0, spectrum)
    for group, part in zip(groups, parallel_map(masked, groups)):
        _add_periodic(total, group.span[0], part)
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
    size = fast_length(count + 2 * margin)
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
