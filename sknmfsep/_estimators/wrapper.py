"""What the separators that wrap another share."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metaestimators import available_if

from .._training.pools import sample_audio
from .._utils.parameters import check_seed
from .._utils.threads import threads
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

    @available_if(
        lambda self: all(hasattr(s, "partial_fit") for s in nested_steps(self.separator)[-1:])
    )
    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learn from more clips, which may be of a new source, without forgetting the earlier ones.

        The first call is the same as `fit`. The wrapped separator must have `partial_fit`.

        Parameters
        ----------
        X, y
            As for `fit`.

        Returns
        -------
        self : estimator
            The updated separator.
        """
        if not hasattr(self, "sources_"):
            return self.fit(X, y)
        model, known = deepcopy(self.separator_), self.sources_.tolist()
        inner = flatten(model)[-1].partial_fit(X, y)
        clips = self._clips_by_source(self._features(X, self.front_end_), y)
        with threads(self.n_jobs):
            audio = dict(zip(clips, sample_audio(clips, 120, 0)))
            self.model_ = self._extended(inner.model_, known, inner.sources_.tolist(), audio)
        self._adopt(model, inner.sources_.tolist())
        return self

    def _extended(
        self, inner: Any, known: list[Any], names: list[Any], audio: dict[Any, Any]
    ) -> Any:
        """Return our stage around `inner`, whose sources are now `names`, given more audio."""
        raise NotImplementedError

    def _unfitted(self) -> tuple[Any, int]:
        """Return a copy of the wrapped separator to fit, and the seed, by default its own."""
        model = type(self)._default() if self.separator is None else clone(self.separator)
        steps = flatten(model)
        if not steps or not isinstance(last := steps[-1], BaseSeparator):
            raise ValueError(f"separator must be one, or a pipeline that ends in one: {model!r}.")
        seeds = (getattr(step, "random_state", None) for step in nested_steps(model))
        inherited = next((seed for seed in seeds if seed is not None), None)
        seed = check_seed(inherited if self.random_state is None else self.random_state)
        if inherited is None and self.random_state is not None and not hasattr(last, "sources_"):
            last.set_params(random_state=seed)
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


def nested_steps(model: Any) -> list[Any]:
    """Return the estimators of a model and of all that it wraps, the outermost first."""
    steps = flatten(model)
    return steps + nested_steps(getattr(steps[-1], "separator", None)) if steps else []


def innermost(separator: BaseSeparator) -> Any:
    """Return the NMF separator at the heart of a fitted one."""
    while isinstance(separator, WrappingSeparator):
        separator = flatten(separator.separator_)[-1]
    return separator
