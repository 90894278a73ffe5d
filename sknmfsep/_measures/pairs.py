"""What every metric does with its two arguments."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._audio.validation import as_float, check_finite, check_time_last, is_ragged, rows
from .._utils.arrays import Array, has_float64, move, namespace, take, to_numpy
from .._utils.threads import parallel_map, threads


def check_pair(reference: Any, estimate: Any) -> tuple[Array, Array]:
    """Return both as floats of one shape; only the estimate may be non-finite."""
    for name, audio in (("reference", reference), ("estimate", estimate)):
        if is_ragged(audio) and len({getattr(clip, "shape", None) for clip in audio}) > 1:
            raise ValueError(f"The clips in {name} differ in length; score them one at a time.")
    reference = as_float(reference, "reference", keep_double=True)
    if not has_float64(reference):
        reference = to_numpy(reference)
    estimate = move(as_float(estimate, "estimate", keep_double=True), reference)
    if tuple(reference.shape) != tuple(estimate.shape):
        raise ValueError(
            f"reference has shape {tuple(reference.shape)} but estimate has "
            f"{tuple(estimate.shape)}; trim or pad them to the same length."
        )
    if reference.ndim == 0 or 0 in reference.shape:
        raise ValueError("reference is empty; pass audio with time on the last axis.")
    check_time_last(reference.shape, "reference")
    check_finite(reference, "reference")
    return reference, estimate


def _peaks(audio: Array) -> Array:
    xp = namespace(audio)
    return xp.maximum(xp.max(audio, axis=-1, keepdims=True), -xp.min(audio, axis=-1, keepdims=True))


def usable(audio: Array) -> np.ndarray:
    """Tell, for each row, whether it is finite and not silent."""
    peaks = to_numpy(_peaks(audio))[..., 0]
    return np.isfinite(peaks) & (peaks > 0)


def unit_peak(audio: Array) -> Array:
    """Return usable rows in float64, with a peak of one."""
    xp = namespace(audio)
    return audio / xp.astype(_peaks(audio), xp.float64)


def by_the_rule(
    measure: Callable[..., Any], reference: Array, estimate: Array, floor: float
) -> np.ndarray:
    """Score rows so that a silent reference gives NaN, and a failed estimate gives the floor.

    `measure` gets the rows with sound, and returns one score for each on its last axis. A failed
    estimate is replaced by its reference, so NaN there shows that the reference is unfit.
    """
    xp, heard, answered = namespace(reference), usable(reference), usable(estimate)
    if not answered.all():
        estimate = xp.where(
            move(answered[:, None], reference), estimate, xp.astype(reference, estimate.dtype)
        )
    if not heard.all():
        reference, estimate = (take(one, np.flatnonzero(heard)) for one in (reference, estimate))
    found = np.asarray(measure(reference, estimate) if heard.any() else np.zeros(0), dtype=float)
    scores = np.full((*found.shape[:-1], len(heard)), np.nan)
    scores[..., heard] = found
    return np.where(answered | np.isnan(scores), scores, floor)


def score_each(
    measure: Callable[[Array, Array], float],
    reference: Array,
    estimate: Array,
    floor: float,
    share_out: Callable[..., list[float]] = parallel_map,
) -> np.ndarray:
    """Apply a measure of two signals, by the rule, to audio of shape (..., n_samples)."""
    xp, flat = namespace(reference), (-1, reference.shape[-1])

    def each(references: Array, estimates: Array) -> list[float]:
        return share_out(lambda pair: measure(*pair), zip(rows(references), rows(estimates)))

    with threads(like=reference):
        return by_the_rule(each, xp.reshape(reference, flat), xp.reshape(estimate, flat), floor)


def unflatten(scores: Array, shape: tuple[int, ...]) -> Array:
    """Return one score per signal in the signals' shape; a scalar for one signal."""
    scores = namespace(scores).reshape(scores, tuple(shape))
    return scores if scores.ndim else scores[()]
