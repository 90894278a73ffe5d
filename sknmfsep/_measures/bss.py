"""BSS Eval, which projects an estimate on delayed copies of the references; and SI-SDR."""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize
from scipy.fft import next_fast_len

from .._utils.arrays import Array, fft_namespace, full, move, namespace, spans, take, to_numpy
from .._utils.parameters import check_choice, check_integer
from .._utils.state import borrowed_warnings
from .._utils.threads import parallel_map, threads
from .pairs import by_the_rule, check_pair, score_each, unflatten, unit_peak, usable
from .projections import joint_energy, own_energy

FLOOR_DB, CEILING_DB = -100.0, 150.0
_CHUNK, _MOST_TAPS = 2**17, 2**14


class BSSEval(NamedTuple):
    """Signal-to-distortion, -interference and -artefact ratios in dB, one value per source."""

    sdr: Array
    sir: Array
    sar: Array


def _decibels(signal: np.ndarray, noise: np.ndarray) -> np.ndarray:
    ratio = np.maximum(signal, 1e-300) / np.maximum(noise, 1e-200)
    return np.clip(10 * np.log10(ratio), FLOOR_DB, CEILING_DB)


def _correlate(references: Array, signals: Array, n_lags: int) -> np.ndarray:
    """Return ``out[i, j, lag] = sum(references[i, t] * signals[j, t + lag])``.

    `signals` follow the references themselves on the second axis. Short transforms, summed
    before their one inverse, stay in cache and cost less than one long one.
    """
    xp, fft = namespace(references), fft_namespace(references)
    n_references, length = references.shape
    hop = next_fast_len(2 * n_lags, real=True)
    alternating = move((-1.0) ** np.arange(hop + 1), references)
    total = None
    for chunk in spans(length, _CHUNK // hop * hop or hop):
        count, stop = -(-(chunk.stop - chunk.start) // hop), min(chunk.stop + hop, length)
        padded = full((n_references + signals.shape[0], (count + 1) * hop), 0.0, references)
        padded[:n_references, : stop - chunk.start] = references[:, chunk.start : stop]
        padded[n_references:, : stop - chunk.start] = signals[:, chunk.start : stop]
        spectra = fft.rfft(xp.reshape(padded, (-1, count + 1, hop)), n=2 * hop)
        # A block followed by the next, which is a delay of half the transform.
        doubled = spectra[:, 1:, :] * alternating
        doubled += spectra[:, :-1, :]
        conjugates = xp.conj(spectra[:n_references, :-1, :])
        part = xp.stack([xp.sum(conjugates[i, ...] * doubled, axis=1) for i in range(n_references)])
        total = part if total is None else total + part
    return to_numpy(fft.irfft(total, n=2 * hop)[..., :n_lags])


def _energies(audio: Array) -> np.ndarray:
    return to_numpy(namespace(audio).vecdot(audio, audio))


def _sdr_of_one(n_lags: int, reference: Array, estimate: Array) -> float:
    reference, estimate = unit_peak(reference), unit_peak(estimate)
    correlations = _correlate(reference[None, :], estimate[None, :], n_lags)[0]
    total = float(_energies(estimate))
    target = np.array(own_energy(correlations[0], correlations[1], total))
    return float(_decibels(target, total - target))


def _ratios(n_lags: int, reference: Array, estimate: Array, every_pair: bool = False) -> np.ndarray:
    """Return SDR, SIR and SAR for each source, or for every reference with every estimate."""
    reference, estimate, count = unit_peak(reference), unit_peak(estimate), reference.shape[0]
    correlations, totals = _correlate(reference, estimate, n_lags), _energies(estimate)

    def own(i: int, j: int) -> float:
        return own_energy(correlations[i, i], correlations[i, count + j], totals[j])

    rows, columns = np.arange(count), np.arange(len(totals))
    target = np.vectorize(own, [float])(rows[:, None] if every_pair else rows, columns)
    joint = joint_energy(correlations, totals) + 0 * target
    return _decibels(
        np.array([target, target, joint]),
        np.array([totals - target, joint - target, totals - joint]),
    )


def _mir_eval_ratios(n_lags: int, reference: Array, estimate: Array) -> np.ndarray:
    if n_lags != 512:
        raise ValueError("mir_eval's filter has 512 taps; leave filter_length at that.")
    with borrowed_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        from mir_eval.separation import bss_eval_sources

        found = bss_eval_sources(
            *(to_numpy(unit_peak(one)) for one in (reference, estimate)), False
        )
    return np.clip(found[:3], FLOOR_DB, CEILING_DB)


def _best_order(n_lags: int, reference: Array, estimate: Array) -> np.ndarray:
    """Return the order of the estimates that gives the best mean SIR."""
    heard, answered = (np.flatnonzero(usable(audio)) for audio in (reference, estimate))
    gains = np.zeros((reference.shape[0],) * 2)
    if len(heard) and len(answered):
        ratios = _ratios(n_lags, take(reference, heard), take(estimate, answered), True)
        gains[np.ix_(heard, answered)] = ratios[1 if len(heard) > 1 else 0] - FLOOR_DB
    return optimize.linear_sum_assignment(-gains)[1]


def bss_eval(
    reference: Any,
    estimate: Any,
    *,
    permute: bool = False,
    filter_length: int = 512,
    backend: str = "native",
) -> BSSEval:
    """Return BSS Eval's SDR, SIR and SAR (Vincent, Gribonval and Févotte 2006).

    Parameters
    ----------
    reference, estimate : array of shape (..., n_sources, n_samples)
        The true and the estimated sources.
    permute : bool, default=False
        Whether to match estimates to references by the best mean SIR. That hides swapped outputs.
    filter_length : int, default=512
        The taps of the filter that an estimate may apply to its source without penalty.
    backend : {"native", "mir_eval"}, default="native"
        mir_eval gives the same values more slowly, for those who must cite it.

    Returns
    -------
    sdr, sir, sar : array of shape (..., n_sources)
        In dB, from -100 to 150. A silent reference gives NaN, and so does the SIR of a source
        whose rivals are all silent. A silent or non-finite estimate gives -100.

    Examples
    --------
    >>> import numpy as np
    >>> from sknmfsep.metrics import bss_eval
    >>> sources = np.random.default_rng(0).normal(size=(2, 64000))
    >>> bss_eval(sources, sources + 0.1 * sources[::-1]).sir.round()
    array([20., 20.])
    """
    check_choice(backend, "backend", ("native", "mir_eval"))
    n_lags = check_integer(filter_length, "filter_length")
    reference, estimate = check_pair(reference, estimate)
    xp, shape = namespace(reference), tuple(reference.shape)
    flat = (-1, shape[-2] if len(shape) > 1 else 1, shape[-1])
    if flat[1] * n_lags > _MOST_TAPS:
        raise ValueError(
            f"{flat[1]} sources times filter_length={n_lags} is over {_MOST_TAPS:,}. The shape "
            "must end in (n_sources, n_samples); to score separate clips, use sdr."
        )
    references, estimates = xp.reshape(reference, flat), xp.reshape(estimate, flat)
    measure = partial(_ratios if backend == "native" else _mir_eval_ratios, n_lags)

    def of_clip(index: int) -> np.ndarray:
        truth, found = references[index, ...], estimates[index, ...]
        found = take(found, _best_order(n_lags, truth, found)) if permute else found
        scores = by_the_rule(measure, truth, found, FLOOR_DB) + np.zeros((3, 1))
        if flat[1] > 1 and np.sum(~np.isnan(scores[0])) == 1:  # nothing is there to interfere
            scores[1] = np.nan
        return scores

    with threads(like=reference):
        scores = parallel_map(of_clip, range(references.shape[0]))
    return BSSEval(*(unflatten(move(one, reference), shape[:-1]) for one in np.stack(scores, 1)))


def sdr(
    reference: Any,
    estimate: Any,
    *,
    permute: bool = False,
    filter_length: int = 512,
    backend: str = "native",
) -> Array:
    """Return BSS Eval's signal-to-distortion ratio alone, which is quicker than `bss_eval`.

    Parameters
    ----------
    reference, estimate : array of shape (..., n_samples)
        The true and the estimated sources.
    permute, filter_length, backend
        As for :func:`bss_eval`.

    Returns
    -------
    sdr : array of shape (...)
        In dB, with the conventions of `bss_eval`.

    Examples
    --------
    >>> import numpy as np
    >>> from sknmfsep.metrics import sdr
    >>> voice, noise = np.random.default_rng(0).normal(size=(2, 64000))
    >>> round(float(sdr(voice, voice + 0.1 * noise)))
    20
    """
    if permute or backend != "native":
        return bss_eval(
            reference, estimate, permute=permute, filter_length=filter_length, backend=backend
        ).sdr
    n_lags = check_integer(filter_length, "filter_length")
    reference, estimate = check_pair(reference, estimate)
    scores = score_each(partial(_sdr_of_one, n_lags), reference, estimate, FLOOR_DB)
    return unflatten(move(scores, reference), reference.shape[:-1])


def si_sdr(reference: Any, estimate: Any, *, zero_mean: bool = False) -> Array:
    """Return the scale-invariant SDR (Le Roux, Wisdom, Erdogan and Hershey 2019).

    Parameters
    ----------
    reference, estimate : array of shape (..., n_samples)
        The true and the estimated sources.
    zero_mean : bool, default=False
        Whether to remove each signal's mean first.

    Returns
    -------
    si_sdr : array of shape (...)
        In dB, with the conventions of `bss_eval`.

    Examples
    --------
    >>> from sknmfsep.metrics import si_sdr
    >>> round(float(si_sdr([1.0, 0.0], [10.0, 1.0])))
    20
    """
    reference, estimate = check_pair(reference, estimate)
    xp, flat = namespace(reference), (-1, reference.shape[-1])
    pair = [xp.reshape(audio, flat) for audio in (reference, estimate)]
    if zero_mean:
        pair = [xp.astype(audio, xp.float64) for audio in pair]
        with np.errstate(invalid="ignore"):
            pair = [audio - xp.mean(audio, axis=-1, keepdims=True) for audio in pair]

    def measure(truth: Array, found: Array) -> np.ndarray:
        truth, found = unit_peak(truth), unit_peak(found)
        target = to_numpy(xp.vecdot(truth, found)) ** 2 / _energies(truth)
        return _decibels(target, _energies(found) - target)

    scores = by_the_rule(measure, pair[0], pair[1], FLOOR_DB)
    return unflatten(move(scores, reference), reference.shape[:-1])
