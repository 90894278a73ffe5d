"""Building and training a model from a few choices, as the command line does."""

from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from .._estimators.discriminative import DiscriminativeNMFSeparator
from .._estimators.supervised import SupervisedNMFSeparator
from .._scoring.scorers import make_separation_scorer
from ..frontends import ScatteringTransformer, STFTTransformer

_GRID = {
    "n_components": [64, 192],
    "divergence": ["kullback-leibler", "euclidean"],
    "sparsity": [0.07, 0.15, 0.3],
}
_FOLDS = 3


def build_pipeline(
    front_end: str, sample_rate: int, discriminative: bool, **settings: Any
) -> Pipeline:
    """Return a front end and a separator with the given settings."""
    transformer = {"stft": STFTTransformer, "scattering": ScatteringTransformer}[front_end]
    separator = DiscriminativeNMFSeparator if discriminative else SupervisedNMFSeparator
    return Pipeline([(front_end, transformer(sample_rate)), ("nmf", separator(**settings))])


def tune(
    pipeline: Pipeline, clips: Any, labels: Any, groups: Any, fixed: dict[str, Any]
) -> dict[str, Any]:
    """Return the best of the settings that are not fixed, by cross-validation over groups.

    A discriminative separator gets those of its supervised start, at its own size.
    """
    fewest = min(len(set(groups[labels == name])) for name in set(labels))
    if fewest < 2 or len(set(labels)) < 2:
        raise ValueError(
            "Tuning needs two sources or more, each with two recordings, speaker folders or "
            "labelled regions, so that some can be held out."
        )
    front_end, separator = pipeline.steps[0], pipeline[-1]
    grid = {name: values for name, values in _GRID.items() if name not in fixed}
    if isinstance(separator, DiscriminativeNMFSeparator):
        grid.pop("n_components", None)
    shared = {name: getattr(separator, name) for name in (*_GRID, "random_state")}
    search = GridSearchCV(
        Pipeline([front_end, ("nmf", SupervisedNMFSeparator(**shared))]),
        {f"nmf__{name}": values for name, values in grid.items()},
        scoring=make_separation_scorer("sdr"),
        cv=_group_folds(labels, groups, min(fewest, _FOLDS)),
        refit=False,
        error_score="raise",
        verbose=int(separator.verbose),
    )
    return search.fit(clips, labels).best_params_


def _group_folds(labels: np.ndarray, groups: np.ndarray, count: int) -> list[Any]:
    """Deal each source's groups out in turn, so that every fold is sure to have every source."""
    folds = np.empty(len(labels), int)
    for name in set(labels):
        folds[labels == name] = np.unique(groups[labels == name], return_inverse=True)[1] % count
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(count)]
