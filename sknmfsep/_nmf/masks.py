"""From the sources' models to masks."""

from .._utils.arrays import TINY, Array, namespace, power


def soft_masks(parts: Array, exponent: float | Array) -> Array:
    """Share each bin among the sources on the first axis; equally where all are silent."""
    xp = namespace(parts)
    ratios = parts + TINY**2
    # Ratios of at most one cannot overflow, and the largest cannot underflow.
    ratios /= xp.max(ratios, axis=0)
    weights = power(ratios, exponent) if isinstance(exponent, float) else ratios**exponent
    weights /= xp.sum(weights, axis=0)
    return weights


def magnitude_gains(parts: Array, frames: Array, feature_power: float) -> Array:
    """Return the gains that give the mixture each source's magnitudes, and leave its phase."""
    floor = namespace(frames).mean(frames, axis=1, keepdims=True) * 1e-4 + TINY**2
    return power(parts / (frames + floor), 1 / feature_power)
