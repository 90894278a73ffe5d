"""Learning every source's dictionaries from its clips."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from .._nmf.frames import normalise
from .._nmf.learning import Learned, learn
from .._nmf.sampling import Sample
from .._nmf.starts import initial_atoms
from .._nmf.updates import Objective
from .._stages.codebook import Codebook
from .._stages.views import View
from .._utils.arrays import cast, namespace, runs, to_numpy
from .._utils.parameters import check_integer, check_number
from .._utils.threads import parallel_map, thread_count
from ..frontends import Features
from .frames import Sampling, sample_source
from .screening import require_sound


def setting(value: Any, name: str, source: Any, level: int = 0) -> Any:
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
    """How to learn. `n_components` and `sparsity` may differ by source and by level."""

    views: tuple[View, ...]
    n_components: Any
    sparsity: Any
    objective: Objective
    seed: int
    max_iter: int = 10
    tol: float = 1e-3
    max_frames: int = 12288
    speed_change: float = 0.07
    normalization: float | None = None
    #: Whether another fit is likely to draw the same frames.
    repeatable: bool = False
    verbose: bool = False

    def size(self, source: Any, view: View, default: int) -> int:
        value = setting(self.n_components, "n_components", source, view.level)
        return default if value is None else check_integer(value, "n_components")

    def objective_for(self, source: Any, view: View) -> Objective:
        sparsity = check_number(setting(self.sparsity, "sparsity", source, view.level), "sparsity")
        return replace(self.objective, sparsity=sparsity, continuity=0.0)

    @property
    def sampling(self) -> Sampling:
        # Weighing frames by their norm separates best under every divergence. The plain updates
        # keep the divergence's own weights, as in the literature.
        emphasis = 1.0 if self.objective.accelerated else self.objective.divergence.beta
        return Sampling(self.views, self.max_frames, emphasis, self.speed_change, self.seed)


class Learning(NamedTuple):
    """The sorted sources, their stacked atoms, and what further learning must know of each."""

    sources: list[Any]
    codebooks: tuple[Codebook, ...]
    #: For each source, its ``usual_rms`` and, for each view, its ``usage`` and ``losses``.
    history: list[dict[str, Any]]
    fingerprints: np.ndarray

    def learned(self, source: Any, view: int) -> Learned | None:
        if source not in self.sources:
            return None
        index, codebook = self.sources.index(source), self.codebooks[view]
        usage, losses = (self.history[index][name][view] for name in ("usage", "losses"))
        return Learned(codebook.atoms[runs(codebook.sizes)[index], :], usage, losses)


_NOTHING = Learning([], (), [], np.zeros(0, np.int64))


def _feature_scale(
    samples: Sequence[Sample], view: View, constant: float | None
) -> np.ndarray | None:
    """Return each feature's deviation relative to the largest, plus a constant."""
    if constant is None:
        return None
    frames = np.concatenate([to_numpy(sample.frames) for sample in samples])
    deviation = frames.reshape(len(frames) * view.context, -1).std(axis=0, dtype=float)
    return (deviation / (deviation.max() or 1) + constant).astype(np.float32)


def _rescaled(sample: Sample, scale: np.ndarray | None, context: int) -> Sample:
    if scale is None:
        return sample
    frames, _ = normalise(sample.frames / cast(np.tile(scale, context), sample.frames))
    return Sample(frames, sample.weights)


def learn_dictionaries(
    clips: Mapping[Any, Features], recipe: Recipe, earlier: Learning = _NOTHING
) -> Learning:
    """Learn from each source's clips; the sources of `earlier` keep what they have learned."""
    sources, views = sorted({*earlier.sources, *clips}), recipe.views
    default = next(iter(clips.values())).front_end.default_n_components
    plans = {
        (source, index): (recipe.size(source, view, default), recipe.objective_for(source, view))
        for index, view in enumerate(views)
        for source in sources
    }
    learned: dict[tuple[Any, int], Any] = {job: earlier.learned(*job) for job in plans}
    if any(old and old.atoms.shape[0] != plans[job][0] for job, old in learned.items()):
        raise ValueError("n_components has changed; call fit, not partial_fit.")
    usual = {source: past["usual_rms"] for source, past in zip(earlier.sources, earlier.history)}
    samples, fingerprints = dict[Any, list[Sample]](), [earlier.fingerprints]
    for source, own in clips.items():
        sample, screening = sample_source(
            own, recipe.sampling, usual.get(source, 0.0), recipe.repeatable
        )
        screening.warn(source)
        require_sound(bool(sample) or source in usual, source)
        usual[source] = screening.usual_rms
        samples |= {source: sample} if sample else {}
        fingerprints.append(screening.fingerprints)
    scales = [codebook.scale for codebook in earlier.codebooks] or [
        _feature_scale(*pair, recipe.normalization) for pair in zip(zip(*samples.values()), views)
    ]
    jobs = [job for job in plans if job[0] in samples]

    def run(job: tuple[Any, int]) -> Learned:
        (source, index), (size, objective), old = job, plans[job], learned[job]
        sample = _rescaled(samples[source][index], scales[index], views[index].context)
        rng = np.random.default_rng([recipe.seed, index])
        atoms = (
            cast(old.atoms, sample.frames) if old else initial_atoms(sample, size, objective, rng)
        )
        limits: dict[str, Any] = {"max_iter": recipe.max_iter, "tol": recipe.tol}
        new = learn(sample, atoms, objective, earlier=old, on_pass=progress.update, **limits)
        if not np.isfinite(to_numpy(new.atoms)).all():
            raise ValueError(
                "Learning overflowed; use a divergence from 0 to 2, and milder settings."
            )
        progress.update(recipe.max_iter - len(new.losses))
        return new

    total = len(jobs) * recipe.max_iter
    with tqdm(total=total, desc="Learning atoms", disable=not recipe.verbose) as progress:
        # Whole sources share the threads with no waiting, where there are enough to go round.
        evenly = len(samples) % thread_count() == 0
        learned |= zip(jobs, parallel_map(run, jobs) if evenly else map(run, jobs))

    def stacked(index: int) -> Codebook:
        first = learned[sources[0], index].atoms
        atoms = namespace(first).concat([cast(learned[s, index].atoms, first) for s in sources])
        sizes, objectives = zip(*(plans[source, index] for source in sources))
        unit = recipe.objective.divergence.unit_penalty(first.shape[1])
        penalty = np.repeat([unit * objective.sparsity for objective in objectives], sizes)
        return Codebook(views[index], atoms, sizes, penalty, scales[index])

    def past(source: Any) -> dict[str, Any]:
        _, usage, losses = zip(*(learned[source, index] for index in range(len(views))))
        return {"usual_rms": usual[source], "usage": usage, "losses": losses}

    codebooks = tuple(map(stacked, range(len(views))))
    return Learning(sources, codebooks, list(map(past, sources)), np.concatenate(fingerprints))
