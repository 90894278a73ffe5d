"""What every metric does with its two arguments."""

from typing import Any

from .._audio.validation import as_float, check_finite, check_time_last, is_ragged
from .._utils.arrays import Array, has_float64, move, namespace, to_numpy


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


def unit_peak(audio: Array) -> tuple[Array, Array]:
    """Return float64 rows with a peak of one, and which are usable; the others become zero."""
    xp = namespace(audio)
    peak = xp.astype(xp.max(xp.abs(audio), axis=-1, keepdims=True), xp.float64)
    usable = xp.isfinite(peak) & (peak > 0)
    if not bool(xp.all(usable)):
        audio, peak = xp.where(usable, audio, 0.0), xp.where(usable, peak, 1.0)
    scaled = xp.astype(audio, xp.float64)
    scaled /= peak
    return scaled, usable[..., 0]


def with_conventions(scores: Array, heard: Array, answered: Array, floor: float) -> Array:
    """Give a failed estimate the floor, and a silent reference NaN."""
    xp = namespace(scores)
    return xp.where(heard, xp.where(answered, scores, floor), xp.nan)


def unflatten(scores: Array, shape: tuple[int, ...]) -> Array:
    """Return one score a signal in the signals' shape; a scalar for one signal."""
    scores = namespace(scores).reshape(scores, tuple(shape))
    return scores if scores.ndim else scores[()]
