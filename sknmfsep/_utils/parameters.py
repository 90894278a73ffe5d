"""Checks of scalar parameters, and what estimators whose output is not a table share."""

from math import inf, isfinite
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_scalar

# Each limit lies above any real use, and keeps a slip from exhausting the memory or overflowing.
LIMITS = {
    "batch_size": 4096,
    "context": 128,
    "continuity": 10**6,
    "filter_length": 8192,
    "hop_length": 2**20,
    "learning_rate": 100,
    "length": 2**31,
    "mask_power": 1000,
    "n_components": 10_000,
    "n_free_components": 1000,
    "n_layers": 100,
    "n_mixtures": 10**6,
    "n_speakers": 6,
    "normalization": 10**6,
    "overlap": 0.5,
    "power": 4,
    "prior_size": 2048,
    "source_weights": 10**9,
    "sparsity": 10**6,
    "speed_change": 0.5,
    "T": 2**20,
    "turn_share": 1,
    "validation_fraction": 0.5,
}
LOWEST_RATE, HIGHEST_RATE = 200, 4_000_000


def check_number(value: Any, name: str, *, positive: bool = False, minimum: float = 0) -> float:
    """Return a non-negative or positive parameter as a float, or say what it must be."""
    if not isinstance(value, Real) or not isfinite(value):
        raise ValueError(f"{name} must be a number; got {value!r}.")
    bounds = {"min_val": minimum, "max_val": LIMITS.get(name, inf)}
    ends = "right" if positive else "both"
    return float(check_scalar(value, name, Real, include_boundaries=ends, **bounds))


def check_integer(value: Any, name: str, minimum: int = 1) -> int:
    """Return a parameter as an int, or say what it must be."""
    if check_number(value, name, minimum=minimum) % 1:
        raise ValueError(f"{name} must be an integer; got {value!r}.")
    return int(value)


def check_rate(value: Any, name: str = "sample_rate") -> int:
    """Return a sample rate in Hz, or say what it must be."""
    if not isinstance(value, Real) or value % 1 or not LOWEST_RATE <= float(value) <= HIGHEST_RATE:
        raise ValueError(
            f"{name} must be a whole number of Hz from {LOWEST_RATE} to {HIGHEST_RATE:,}, such as "
            f"16000 for 16 kHz; got {value!r}."
        )
    return int(value)  # type: ignore[call-overload]


def check_choice(value: Any, name: str, choices: tuple[Any, ...]) -> None:
    """Refuse a parameter that is not among the choices."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}; got {value!r}.")


def check_seed(random_state: Any) -> int:
    """Return a seed for our own generators; NumPy's global one is never advanced."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, Integral):
        return check_integer(random_state, "random_state", 0)
    raise ValueError(f"random_state must be None, an integer or a generator; got {random_state!r}.")


def at_rate(samples_at_16_khz: int, sample_rate: int) -> int:
    """Return the length that lasts as long at another rate."""
    return max(1, round(samples_at_16_khz * sample_rate / 16000))


class UntabulatedOutput(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A transformer that returns audio or `Features`, which no data frame can hold."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**{"auto_wrap_output_keys": None, **options})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def set_output(self, *, transform: str | None = None) -> Self:
        """Accept the call, so that a pipeline can set the output of its other steps.

        Parameters
        ----------
        transform : str, default=None
            Ignored.

        Returns
        -------
        self : estimator
            Unchanged.
        """
        return self
