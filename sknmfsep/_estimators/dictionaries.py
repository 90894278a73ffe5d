"""Learning every source's dictionaries from its clips."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from .._nmf.learning import Learned, learn
from .._nmf.sampling import Sample
from .._nmf.starts import initial_atoms
from .._nmf.updates import Objective
from .._training.screening import Screening
from .._utils.arrays import cast, namespace, to_numpy
from .._utils.threads import parallel_map, thread_count
from ..frontends import FrontEnd
from .sampling import Clip, ClipSampler, sample_source
from .stage import Stage, rescaled
from .views import View


def setting(value: Any, name: str, source: Any, level: int) -> Any:
    """Pick a parameter's value, where a sequence sets it by level and a mapping by source."""
    if isinstance(value, Mapping):
        if source not in value:
            raise ValueError(
                f"{name} has no entry for source {source!r}; give one for each, or one number."
            )
        return setting(value[source], name, source, level)
    if isinstance(value, list | tuple):
        if level >= len(value):
            raise ValueError(f"{name} has no entry for level {level + 1}; got {value!r}.")
        return setting(value[level], name, source, level)
    return value


@dataclass(frozen=True)
class Recipe:
    """How to learn. `sizes` and `sparsities` hold a list for each source, with one value a view."""

    views: Sequence[View]
    sizes: Sequence[Sequence[int]]
    sparsities: Sequence[Sequence[float]]
    objective: Objective
    max_iter: int
    tol: float
    max_frames: int
    speed_change: float
    seed: int
    #: Whether another fit is likely to draw the same frames.
    repeatable: bool
    verbose: bool = False


def sample_sources(
    recipe: Recipe,
    front_end: FrontEnd,
    clips: Sequence[Sequence[Clip]],
    usual_rms: Sequence[float],
) -> list[tuple[list[Sample] | None, Screening]]:
    """Return each source's samples, or None where it has no sound, and what was skipped."""
    # Weighing frames by their level separates best under every divergence. The plain updates
    # keep the divergence's own weights, as in the literature.
    emphasis = 1.0 if recipe.objective.accelerated else recipe.objective.divergence.beta
    return [
        sample_source(
            ClipSampler(front_end, recipe.views, recipe.max_frames, recipe.seed, emphasis),
            own,
            recipe.speed_change,
            rms,
            recipe.repeatable,
        )
        for own, rms in zip(clips, usual_rms)
    ]


def require_sound(samples: Sequence[object], names: Sequence[Any]) -> None:
    """Refuse a source with nothing to learn from."""
    for name, sample in zip(names, samples):
        if sample is None:
            raise ValueError(
                f"Every training clip of source {name!r} is silent; give at least one with sound. "
                "A constant counts as silence, and so does a clip of 1 sample (n_features = 1)."
            )


def feature_scales(
    samples: Sequence[Sequence[Sample]], views: Sequence[View], constant: float | None
) -> list[np.ndarray | None]:
    """Return each feature's deviation relative to the largest, plus a constant, for each view."""
    if constant is None:
        return [None] * len(views)
    scales: list[np.ndarray | None] = []
    for view, by_source in zip(views, zip(*samples)):
        frames = np.concatenate([to_numpy(sample.frames) for sample in by_source])
        deviation = frames.reshape(len(frames) * view.context, -1).std(axis=0, dtype=float)
        scales.append((deviation / (deviation.max() or 1) + constant).astype(np.float32))
    return scales


def learn_dictionaries(
    recipe: Recipe,
    samples: Sequence[list[Sample] | None],
    scales: Sequence[np.ndarray | None],
    priors: Sequence[Sequence[Learned] | None],
) -> list[list[Learned] | None]:
    """Return each source's dictionaries; one with no sample keeps its prior."""
    n_views = len(recipe.views)
    jobs = [(s, v) for v in range(n_views) for s, own in enumerate(samples) if own is not None]
    progress = tqdm(
        total=len(jobs) * recipe.max_iter, desc="Learning atoms", disable=not recipe.verbose
    )

    def run(job: tuple[int, int]) -> Learned:
        source, view = job
        own, earlier = samples[source], priors[source]
        assert own is not None
        sample = rescaled(own[view], scales[view], recipe.views[view].context)
        prior = None if earlier is None else earlier[view]
        rng = np.random.default_rng([recipe.seed, view])
        objective = replace(
            recipe.objective, sparsity=recipe.sparsities[source][view], continuity=0.0
        )
        if prior is None:
            atoms = initial_atoms(sample, recipe.sizes[source][view], objective, rng)
        else:
            atoms = cast(prior.atoms, sample.frames)
        learned = learn(
            sample,
            atoms,
            objective,
            max_iter=recipe.max_iter,
            tol=recipe.tol,
            prior=prior,
            on_pass=progress.update,
        )
        if not np.isfinite(to_numpy(learned.atoms)).all():
            raise ValueError(
                "Learning overflowed; use a divergence between 0 and 2, and less extreme settings."
            )
        progress.update(recipe.max_iter - len(learned.losses))
        return learned

    with progress:
        # Whole sources share the threads with no waiting, where there are enough to go round.
        evenly = len(jobs) // n_views % thread_count() == 0
        results = dict(zip(jobs, parallel_map(run, jobs) if evenly else map(run, jobs)))
    return [
        [results[source, view] for view in range(n_views)] if own is not None else _listed(prior)
        for source, (own, prior) in enumerate(zip(samples, priors))
    ]


def _listed(prior: Sequence[Learned] | None) -> list[Learned] | None:
    return None if prior is None else list(prior)


def assemble(
    recipe: Recipe, learned: Sequence[Sequence[Learned]], scales: Sequence[np.ndarray | None]
) -> tuple[Stage, ...]:
    """Stack the sources' dictionaries, one stage a view."""
    stages = []
    for index, view in enumerate(recipe.views):
        first = learned[0][index].atoms
        atoms = [cast(own[index].atoms, first) for own in learned]
        sizes = tuple(own.shape[0] for own in atoms)
        unit = recipe.objective.divergence.unit_penalty(first.shape[1])
        penalty = np.repeat([unit * own[index] for own in recipe.sparsities], sizes)
        stages.append(Stage(view, namespace(first).concat(atoms), sizes, penalty, scales[index]))
    return tuple(stages)
