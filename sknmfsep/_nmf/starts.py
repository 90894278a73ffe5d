"""Where atoms start, which decides the minimum that they end in."""

import numpy as np

from .._utils.arrays import Array, cast, take, to_numpy
from .frames import norms
from .sampling import Sample
from .updates import Objective

_GROUPING_FRAMES = 8192
# Grouping needs the features' products, whose number is the square of this.
_MOST_GROUPED = 2049
# Groups that leave more of the features' scatter than this are a worse start than whole frames.
_MOST_SCATTER = 0.35


def _random_atoms(sample: Sample, n_atoms: int, rng: np.random.Generator) -> Array:
    """Return uniform noise of unit norm."""
    noise = cast(rng.uniform(0.1, 1, (n_atoms, sample.frames.shape[1])), sample.frames)
    return noise / norms(noise)


def _mean_frame(sample: Sample) -> Array:
    return cast(sample.weights / sample.weights.sum(), sample.frames)[None, :] @ sample.frames


def _lifted(atoms: Array, noise: Array, sample: Sample, amount: float) -> Array:
    """Add noise shaped like the mean frame, which lifts zeros and tells equal atoms apart."""
    atoms = atoms + amount * atoms.shape[1] ** 0.5 * noise * _mean_frame(sample)
    return atoms / norms(atoms)


def initial_atoms(
    sample: Sample, n_atoms: int, objective: Objective, rng: np.random.Generator
) -> Array:
    """Return unit-norm atoms: frames drawn by weight, or noise for the plain updates."""
    (frames, weights), noise = sample, _random_atoms(sample, n_atoms, rng)
    if not objective.accelerated:
        return noise
    ranking = np.argsort(rng.exponential(size=len(weights)) / (weights + 1e-30))
    return _lifted(take(frames, np.resize(ranking, n_atoms)), noise, sample, 0.06)


def _ward_groups(cosines: np.ndarray, weights: np.ndarray, n_groups: int) -> np.ndarray:
    """Group weighted unit vectors by Ward's method; SciPy's takes no weights."""
    weights, groups = weights.copy(), np.arange(len(weights))
    costs = (1 - cosines) * np.outer(weights, weights) / np.add.outer(weights, weights)
    np.fill_diagonal(costs, np.inf)
    nearest, rows = costs.argmin(axis=1), np.arange(len(weights))
    for _ in range(len(weights) - n_groups):
        kept = costs[rows, nearest].argmin()
        gone = nearest[kept]
        merged = (weights[kept] + weights) * costs[kept] + (weights[gone] + weights) * costs[gone]
        merged -= weights * costs[kept, gone]
        weights[kept] += weights[gone]
        costs[kept] = costs[:, kept] = merged / (weights[kept] + weights)
        costs[gone] = costs[:, gone] = np.inf
        groups[groups == gone] = kept
        # A merge never brings a group closer, so the other rows keep their nearest.
        stale = np.flatnonzero((nearest == kept) | (nearest == gone))
        nearest[stale] = costs[stale].argmin(axis=1)
    return np.unique(groups, return_inverse=True)[1]


def _scatter(cosines: np.ndarray, members: np.ndarray) -> float:
    """Return the weighted squared distance of unit vectors from their groups' means."""
    return members.sum() - np.sum(np.sum(members @ cosines * members, 1) / members.sum(axis=1))


def best_fitting_atoms(
    sample: Sample, n_atoms: int, objective: Objective, rng: np.random.Generator
) -> Array:
    """Return the start that leads to the lowest objective, whatever the atoms then look like.

    Without sparsity, that is parts of frames, if the features fall into groups that rise and fall
    together, as a spectrum's do. Such parts fit any sound, so they cannot separate.
    """
    whole = initial_atoms(sample, n_atoms, objective, rng)
    groupable = n_atoms <= sample.frames.shape[1] <= _MOST_GROUPED
    if objective.sparsity or not (groupable and objective.accelerated):
        return whole
    chances = sample.weights / sample.weights.sum()
    rows = rng.choice(len(chances), _GROUPING_FRAMES, p=chances)
    # Square roots keep a few peaks from deciding which features belong together.
    roots = np.sqrt(to_numpy(take(sample.frames, rows)))
    products = (roots.T @ roots).astype(float)
    mean, lengths = products.diagonal() / len(roots), np.sqrt(products.diagonal())
    cosines = products / np.outer(lengths, lengths)
    # A feature counts by its mean to the power beta; a little less leads to lower minima.
    weights = mean ** np.clip(0.85 * objective.divergence.beta, 0, 1.5)
    members = _ward_groups(cosines, weights, n_atoms) == np.arange(n_atoms)[:, None]
    if _scatter(cosines, members * weights) > _MOST_SCATTER * _scatter(cosines, weights[None, :]):
        return whole
    parts = cast(members * mean, sample.frames)
    return _lifted(parts / norms(parts), _random_atoms(sample, n_atoms, rng), sample, 1.0)
