"""The search behind ``train --tune``."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from .._estimators.choosing import front_end_with
from .._estimators.supervised import SupervisedNMFSeparator
from .._estimators.wrapper import nested_steps
from .._scoring.scorers import make_separation_scorer
from .models import WINDOW_PARAMETERS

# Searched one after the other, as all their combinations would take ten times as long.
_GRIDS: list[dict[str, list[Any]]] = [
    {
        "n_components": [64, 192],
        "divergence": ["kullback-leibler", "euclidean"],
        "sparsity": [0.07, 0.15, 0.3],
    },
    {"resolution": [16, 32, 64], "speed_change": [0.0, 0.07]},
]
_FOLDS = 3


def tune(model: Pipeline, data: Any, fixed: dict[str, Any]) -> None:
    """Set the window and the parameters that are not fixed, by cross-validation over groups.

    A discriminative separator gets those of its supervised start, at its own size.
    """
    labels, groups = data.target, data.groups
    fewest = min(len(set(groups[labels == name])) for name in set(labels))
    if fewest < 2 or len(set(labels)) < 2:
        raise ValueError(
            "Tuning needs two sources or more, each with two recordings, speaker folders or "
            "labelled regions, so that some can be held out."
        )
    (kind, front_end), core = model.steps[0], nested_steps(model)[-1]
    searched = {name for grid in _GRIDS for name in grid} - set(fixed)
    if not isinstance(core, SupervisedNMFSeparator):
        searched -= {"n_components", "speed_change"}
        shared = "n_components", "divergence", "sparsity", "resolution", "random_state"
        trial = SupervisedNMFSeparator(**{name: getattr(core, name) for name in shared})
    else:
        trial = clone(core).set_params(verbose=False)
    grids = [{f"nmf__{k}": v for k, v in grid.items() if k in searched} for grid in _GRIDS]
    if not WINDOW_PARAMETERS & set(fixed):
        window = 4 * front_end._prepared().hop_lengths_[0]
        own = {k: v for k, v in fixed.items() if k in front_end.get_params()}
        others = (front_end_with(kind, front_end.sample_rate, n) for n in (window // 2, 2 * window))
        grids.insert(0, {kind: [front_end, *(other.set_params(**own) for other in others)]})
    pipeline = Pipeline([(kind, front_end), ("nmf", trial)])
    for grid in filter(None, grids):
        search = GridSearchCV(
            pipeline,
            grid,
            scoring=make_separation_scorer("sdr"),
            cv=_group_folds(labels, groups, min(fewest, _FOLDS)),
            refit=False,
            error_score="raise",
            verbose=int(core.verbose),
        )
        pipeline.set_params(**search.fit(data.data, labels).best_params_)
    model.set_params(**{kind: pipeline[0]})
    core.set_params(**{name: getattr(trial, name) for name in searched})


def _group_folds(labels: np.ndarray, groups: np.ndarray, count: int) -> list[Any]:
    """Deal each source's groups out in turn, so that every fold is sure to have every source."""
    folds = np.empty(len(labels), int)
    for name in set(labels):
        folds[labels == name] = np.unique(groups[labels == name], return_inverse=True)[1] % count
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(count)]
