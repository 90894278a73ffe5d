"""Checks of scalar parameters, and what estimators whose output is not a table share."""

from math import isfinite
from numbers import Integral, Real
from typing import Any, Self

import numpy as np


def check_integer(value: Any, name: str, minimum: int = 1) -> int:
    """Return a parameter as an int, or say what it must be."""
    if not isinstance(value, Real) or not isfinite(value) or value % 1 or value < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}; got {value!r}.")
    return int(value)  # type: ignore[call-overload]


def check_number(value: Any, name: str, *, positive: bool = False) -> float:
    """Return a non-negative or positive parameter as a float, or say what it must be."""
    if not isinstance(value, Real) or not isfinite(value) or value < 0 or (positive and not value):
        kind = "positive" if positive else "non-negative"
        raise ValueError(f"{name} must be a {kind} number; got {value!r}.")
    return float(value)


def check_share(value: Any, name: str, *, positive: bool = False) -> float:
    """Return a parameter that is a share of at most a half."""
    if check_number(value, name, positive=positive) > 0.5:
        raise ValueError(f"{name} is a share, and at most 0.5; got {value!r}.")
    return float(value)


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


class UntabulatedOutput:
    """For transformers that return audio or `Features`, which no data frame can hold."""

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
