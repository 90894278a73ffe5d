"""STOI and PESQ, through their packages, with our conventions for failure."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._utils.arrays import to_numpy
from .._utils.parameters import check_choice, check_integer
from .._utils.state import borrowed_generator, borrowed_warnings
from .._utils.threads import parallel_map, process_map
from .pairs import check_pair, score_each, unflatten, unit_peak

STOI_FLOOR, PESQ_FLOOR, RAW_PESQ_FLOOR = -1.0, 1.0, -0.5

# PESQ's C code overflows past 50 utterances, which cannot fit in less than 19 s.
_PESQ_SECONDS = 15
_STOI_SECONDS = 0.39


def mapping_for(metric: Callable[..., Any], seconds: float) -> Callable[..., list[Any]]:
    """Return how to share a metric's work on this much audio between cores."""
    # Neither package runs in threads, and processes pay only for a few seconds of work.
    worthwhile = seconds > {stoi: 600, pesq: 120}.get(metric, np.inf)
    return process_map if worthwhile else parallel_map


def _blamed(
    measure: Callable[[np.ndarray, np.ndarray], float],
    floor: float,
    clean: np.ndarray,
    degraded: np.ndarray,
) -> float:
    """Apply a measure that gives NaN on failure, and put the blame on the right signal."""
    if np.isfinite(value := measure(clean, degraded)):
        return max(value, floor)
    return floor if np.isfinite(measure(clean, clean)) else np.nan


def _score(
    metric: Callable[..., Any],
    measure: Callable[[np.ndarray, np.ndarray], float],
    pair: tuple[Any, Any],
    floor: float,
    rate: int,
) -> Any:
    reference, estimate = map(to_numpy, check_pair(*pair))
    share_out = mapping_for(metric, reference.size / rate if reference.ndim > 1 else 0)
    scores = score_each(measure, reference, estimate, floor, share_out)
    return unflatten(scores, reference.shape[:-1])


def stoi(reference: Any, estimate: Any, *, sample_rate: int = 16000, extended: bool = False) -> Any:
    """Return the short-time objective intelligibility (Taal and others 2011), from pystoi.

    Parameters
    ----------
    reference, estimate : array of shape (..., n_samples)
        The clean and the estimated speech.
    sample_rate : int, default=16000
        Samples per second.
    extended : bool, default=False
        Whether to give extended STOI (Jensen and Taal 2016).

    Returns
    -------
    stoi : ndarray of shape (...)
        At most 1. A reference with under about 0.4 s of sound gives NaN. A silent or non-finite
        estimate gives -1.
    """
    import pystoi

    rate = check_integer(sample_rate, "sample_rate")

    def measure(clean: np.ndarray, degraded: np.ndarray) -> float:
        if len(clean) < _STOI_SECONDS * rate:
            return np.nan
        with borrowed_warnings(), borrowed_generator():
            warnings.filterwarnings("error", "Not enough STFT frames")
            try:
                return pystoi.stoi(unit_peak(clean), unit_peak(degraded), rate, extended)
            except RuntimeWarning:
                return np.nan

    blamed = partial(_blamed, measure, STOI_FLOOR)
    return _score(stoi, blamed, (reference, estimate), STOI_FLOOR, rate)


def pesq_package() -> Any:
    """Return the pesq package, or say how to install it."""
    try:
        import pesq as package
    except ImportError as error:
        raise ImportError('PESQ needs an extra: run pip install ".[pesq]" in the clone.') from error
    return package


def _speech_weights(clean: np.ndarray, count: int, size: int) -> np.ndarray:
    """Count each segment's frames of `size` samples that are within 30 dB of the loud ones."""
    powers = unit_peak(clean)[: len(clean) // size * size].reshape(-1, size).var(axis=1)
    active = powers * powers.sum() > 1e-3 * (powers @ powers)
    return np.array([segment.sum() for segment in np.array_split(active, count)])


def pesq(
    reference: Any,
    estimate: Any,
    *,
    sample_rate: int = 16000,
    mode: str | None = None,
    raw: bool = False,
) -> Any:
    """Return the perceptual evaluation of speech quality (ITU-T P.862), from the pesq package.

    That package is an extra: it needs a C compiler, and its core is not free software. Audio over
    15 s is scored in equal segments, which are weighed by the speech in them.

    Parameters
    ----------
    reference, estimate : array of shape (..., n_samples)
        The clean and the estimated speech.
    sample_rate : int, default=16000
        Samples per second. Rates other than 8000 are resampled to 16000.
    mode : {"wb", "nb"}, default=None
        Wide or narrow band. None means narrow at 8000 Hz or with `raw`, and otherwise wide.
    raw : bool, default=False
        Whether to give the narrow-band score on its own scale, -0.5 to 4.5, and not as MOS-LQO.

    Returns
    -------
    pesq : ndarray of shape (...)
        A reference with no utterance gives NaN. A silent or non-finite estimate gives the
        bottom of the scale: 1, or -0.5 if raw.
    """
    given = check_integer(sample_rate, "sample_rate")
    rate = 8000 if given == 8000 else 16000
    mode = mode or ("nb" if raw or rate == 8000 else "wb")
    check_choice(mode, "mode", ("wb", "nb"))
    if mode == "wb" and (raw or rate == 8000):
        raise ValueError("Raw scores and 8000 Hz audio are narrow-band only; use mode='nb'.")
    package = pesq_package()
    import soxr

    def measure(clean: np.ndarray, degraded: np.ndarray) -> float:
        if given != rate:
            clean, degraded = (soxr.resample(audio, given, rate) for audio in (clean, degraded))
        if len(clean) < rate / 4:
            return np.nan
        value = package.pesq(rate, clean, degraded, mode, on_error=package.PesqError.RETURN_VALUES)
        if not value > 0.999:  # error codes are negative
            return np.nan
        return (4.6607 - np.log(4 / (value - 0.999) - 1)) / 1.4945 if raw else value

    floor = RAW_PESQ_FLOOR if raw else PESQ_FLOOR
    blamed = partial(_blamed, measure, floor)

    def score(clean: np.ndarray, degraded: np.ndarray) -> float:
        count = -(-len(clean) // (_PESQ_SECONDS * given))
        weights = _speech_weights(clean, count, given // 30) if count > 1 else np.ones(1)
        segments = zip(np.array_split(clean, count), np.array_split(degraded, count), weights)
        values = np.ma.masked_invalid(
            [score_each(blamed, a, b, floor)[0] if weight else np.nan for a, b, weight in segments]
        )
        return float(np.ma.average(values, weights=weights)) if values.count() else np.nan

    return _score(pesq, score, (reference, estimate), floor, given)
