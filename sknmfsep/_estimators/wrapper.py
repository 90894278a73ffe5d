"""What the separators that wrap another share."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._utils.parameters import check_seed
from .base import BaseSeparator
from .composition import flatten, sole_separator


class WrappingSeparator(BaseSeparator):
    """A separator around `separator`, whose fitted copy is `separator_`."""

    _saved: ClassVar[tuple[str, ...]] = (*BaseSeparator._saved, "separator")
    _default: ClassVar[Callable[[], BaseSeparator]]
    sample_rate = None
    separator: Any
    separator_: Any
    random_state: Any

    def set_params(self, **params: Any) -> Self:
        """Set parameters; those of the default separator can be set too.

        Parameters
        ----------
        **params
            Such as ``separator__n_components``.

        Returns
        -------
        self : estimator
            The separator.
        """
        nested = any(name.startswith("separator__") for name in params)
        if nested and params.get("separator", self.separator) is None:
            params["separator"] = type(self)._default()
        return super().set_params(**params)

    def _unfitted(self) -> tuple[Any, int]:
        """Return a copy of the wrapped separator to fit, and the seed, by default its own."""
        model = type(self)._default() if self.separator is None else clone(self.separator)
        steps = flatten(model)
        if not steps or not isinstance(last := steps[-1], BaseSeparator):
            raise ValueError(
                f"separator must be a separator, or a pipeline that ends in one; got {model!r}."
            )
        inherited = getattr(last, "random_state", None)
        while (
            inherited is None and isinstance(last, WrappingSeparator) and last.separator is not None
        ):
            inherited = getattr(last := flatten(last.separator)[-1], "random_state", None)
        seed = check_seed(inherited if self.random_state is None else self.random_state)
        if (
            inherited is None
            and self.random_state is not None
            and not hasattr(steps[-1], "sources_")
        ):
            steps[-1].set_params(random_state=seed)
        return model, seed

    def _adopt(self, model: Any, names: list[Any]) -> BaseSeparator:
        """Store a fitted separator, and return it without any pipeline around it."""
        inner = sole_separator(model, type(self).__name__)
        if inner.sources_.tolist() != names:
            raise ValueError(
                f"The frozen separator has the sources {inner.sources_}, but y has {names}."
            )
        self.separator_ = model.estimator if isinstance(model, FrozenEstimator) else model
        self.sources_, self.fingerprints_ = np.array(names), inner.fingerprints_
        return inner


def _seed_of(separator: Any) -> Any:
    if separator.random_state is None and (steps := flatten(getattr(separator, "separator", None))):
        return _seed_of(steps[-1])
    return separator.random_state


def innermost(separator: BaseSeparator) -> Any:
    """Return the NMF separator at the heart of a fitted one."""
    while isinstance(separator, WrappingSeparator):
        separator = flatten(separator.separator_)[-1]
    return separator
