"""Between a fitted model and plain JSON with named arrays, as doc/model_format.md describes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._estimators.composition import unwrap
from .._estimators.conversation import ConversationSeparator
from .._estimators.discriminative import DiscriminativeNMFSeparator
from .._estimators.refined import RefinedSeparator
from .._estimators.supervised import SupervisedNMFSeparator
from .._stages.base import Stage
from .._stages.refined import RefinedStage
from .._stages.supervised import SupervisedStage
from .._stages.turns import TurnStage
from .._stages.unrolled import UnrolledStage
from .._utils.arrays import is_array, to_numpy
from ..frontends import ScatteringTransformer, STFTTransformer
from ..frontends._analyser import Analyser

ELSEWHERE = "Save such a model with joblib.dump or skops.io.dump."
_PUBLIC = (
    STFTTransformer,
    ScatteringTransformer,
    SupervisedNMFSeparator,
    DiscriminativeNMFSeparator,
    RefinedSeparator,
    ConversationSeparator,
)
_ESTIMATORS: dict[str, Any] = {cls.__name__: cls for cls in _PUBLIC}
_STAGES: dict[str, Any] = {
    cls.kind: cls for cls in (SupervisedStage, UnrolledStage, RefinedStage, TurnStage)
}


class Encoder:
    """Turns values into JSON, and collects their arrays under names that say where they belong."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._seen: dict[int, tuple[Any, str]] = {}

    def _name(self, value: Any) -> str:
        if _ESTIMATORS.get(type(value).__name__) is not type(value):
            raise ValueError(f"save_model cannot save a {type(value).__name__}. {ELSEWHERE}")
        return type(value).__name__

    def state(self, value: Any, path: str) -> Any:
        """Encode what was fitted, in which a list and a tuple are the same."""
        if isinstance(value, Stage):
            return {"stage": value.kind, **self.state(value.state(), path)}
        if isinstance(value, Analyser):
            return {"front_end": self._name(value), "settings": self._each(value.settings(), path)}
        if isinstance(value, list | tuple):
            return [self.state(item, f"{path}/{index}") for index, item in enumerate(value)]
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            encode = self.parameter if path.endswith("parameters") else self.state
            return {key: encode(item, f"{path}/{key}") for key, item in value.items()}
        return self.parameter(value, path)

    def _each(self, parameters: dict[str, Any], path: str) -> Any:
        return self.state(parameters, f"{path}/parameters")

    def parameter(self, value: Any, path: str) -> Any:
        """Encode a value exactly as the user gave it."""
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if is_array(value):
            name = self._seen.setdefault(id(value), (value, f"{path.lstrip('/')}.npy"))[1]
            self.arrays[name] = to_numpy(value)
            return {"array": name}
        if isinstance(value, list):
            return [self.parameter(item, f"{path}/{index}") for index, item in enumerate(value)]
        if isinstance(value, tuple):
            return {"tuple": self.parameter(list(value), path)}
        if isinstance(value, dict):  # as pairs, since JSON turns integer keys into strings
            return {"dict": self.parameter(list(map(list, value.items())), path)}
        if isinstance(value, np.random.RandomState | np.random.Generator):
            return None
        if isinstance(value, FrozenEstimator):
            return {"frozen": self.parameter(unwrap(value), path)}
        if type(value) is Pipeline:
            steps = [
                self.parameter(step if path else unwrap(step), f"{path}/{i}")
                for i, step in enumerate(value)
            ]
            return {"pipeline": list(zip(value.named_steps, steps))}
        entry = {"estimator": self._name(value)}
        entry["parameters"] = self._each(value.get_params(deep=False), path)
        if hasattr(value, "sources_"):
            entry["fitted"] = self.state({k: getattr(value, f"{k}_") for k in value._saved}, path)
        return entry


def decode(entry: Any, read_array: Callable[[str], np.ndarray], sequence: type = list) -> Any:
    """Return the value that an entry stands for; plain lists become `sequence`."""

    def inner(item: Any, kind: type = sequence) -> Any:
        return decode(item, read_array, kind)

    match entry:
        case list():
            return sequence(map(inner, entry))
        case {"array": name}:
            return read_array(name)
        case {"tuple": items}:
            return tuple(inner(items))
        case {"dict": pairs}:
            return dict(inner(pairs))
        case {"frozen": estimator}:
            return FrozenEstimator(inner(estimator))
        case {"pipeline": steps}:
            return Pipeline([(name, inner(step, list)) for name, step in steps])
        case {"stage": str(kind), **state}:
            return _STAGES[kind].restore(inner(state, tuple))
        case {"front_end": str(name), "settings": settings}:
            return _ESTIMATORS[name](**inner(settings, list)).fit()
        case {"estimator": str(name), "parameters": parameters}:
            estimator = _ESTIMATORS[name](**inner(parameters, list))
            for attribute in estimator._saved if "fitted" in entry else ():
                setattr(estimator, f"{attribute}_", inner(entry["fitted"][attribute], list))
            return estimator.fit() if isinstance(estimator, Analyser) else estimator
        case dict():
            return {key: inner(item) for key, item in entry.items()}
    return entry
