"""Finding the separator inside a pipeline, a search or a frozen estimator."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..frontends import FrontEnd
from .base import BaseSeparator


def unwrap(model: Any) -> Any:
    """Return the estimator inside frozen wrappers and fitted searches."""
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
    return unwrap(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def flatten(model: Any) -> list[Any]:
    """Return the estimators that audio passes through, in order."""
    model = unwrap(model)
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps for inner in flatten(step)]
    return [] if model is None or model == "passthrough" else [model]


def find_separator(model: Any) -> BaseSeparator | None:
    """Return the fitted separator that a model ends in, if it ends in one."""
    steps = flatten(model)
    if not steps or not isinstance(steps[-1], BaseSeparator):
        return None
    check_is_fitted(steps[-1], "sources_")
    return steps[-1]


def require_separator(model: Any) -> BaseSeparator:
    """Return the fitted separator that a model ends in."""
    if (separator := find_separator(model)) is None:
        raise ValueError(
            f"Expected a fitted separator, or a model that ends in one; got {model!r}."
        )
    return separator


def sole_separator(model: Any, purpose: str, remedy: str = "") -> BaseSeparator:
    """Return the separator of a model that does nothing but analyse and separate."""
    separator = find_separator(model)
    steps = flatten(model)
    others = [step for step in steps[:-1] if not isinstance(step, FrontEnd)]
    if separator is None or others:
        culprit = type((others or steps or [model])[0 if others else -1]).__name__
        raise ValueError(
            f"{purpose} takes a fitted separator, alone or behind a front end, or a fitted search "
            f"over one; it cannot take {culprit}. {remedy}".strip()
        )
    return separator
