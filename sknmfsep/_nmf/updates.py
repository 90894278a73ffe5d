"""The multiplicative updates that learning, coding and the unrolled solver all share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from .._utils.arrays import Array, copy, divide_over, extend, full, namespace, power, row_sums
from .divergence import Divergence

# Frames and atoms have unit norm, so these are relative. An entry can grow back from them soon.
ACTIVATION_FLOOR, ATOM_FLOOR = 1e-8, 1e-9


@dataclass(frozen=True)
class Objective:
    """A divergence with its penalties, and the way to descend it."""

    divergence: Divergence
    sparsity: float = 0.0
    continuity: float = 0.0
    accelerated: bool = True
    #: Whether activations take squared steps, where `takes_squared_steps` allows them.
    squared_steps: bool = False

    @property
    def takes_squared_steps(self) -> bool:
        """Whether they are asked for, and stable: the problem must be convex, frame by frame."""
        convex = 1 <= self.divergence.beta <= 2
        return self.squared_steps and self.accelerated and convex and not self.continuity

    @property
    def exponent(self) -> float:
        """The power to which an update's ratio is raised."""
        bold = self.accelerated and 0 <= self.divergence.beta <= 2
        return 1.0 if bold else self.divergence.safe_exponent

    def momentum(self, step: int) -> float:
        """Return Nesterov's coefficient, held lower where extrapolation has no proof."""
        if not self.accelerated:
            return 0.0
        limit = 1.0 if 1 <= self.divergence.beta <= 2 else 0.5
        return min(step / (step + 3), limit)


class Dictionary:
    """Atoms with each one's L1 weight, and the products that every block needs of them."""

    def __init__(self, atoms: Array, penalty: Array | float) -> None:
        self.atoms, self.penalty = atoms, penalty

    @cached_property
    def totals(self) -> Array:
        """The sum of each atom."""
        return row_sums(self.atoms)[:, 0]

    @cached_property
    def divided(self) -> Array:
        """The atoms as columns, over the Kullback-Leibler update's constant denominator."""
        return self.atoms.T / (self.totals + self.penalty)

    @cached_property
    def gram(self) -> Array:
        """The atoms' inner products."""
        return self.atoms @ self.atoms.T

    def flat_start(self, frames: Array) -> Array:
        """Return equal activations whose model has each frame's sum."""
        scale = row_sums(frames) / namespace(frames).sum(self.totals)
        return scale * full((1, self.atoms.shape[0]), 1.0, frames)


class Ratio(NamedTuple):
    """An activation update's numerator and denominator, with what they were made from."""

    numerator: Array
    denominator: Array
    model: Array
    upper: Array
    lower: Array | None


def activation_ratio(
    frames: Array,
    activations: Array,
    dictionary: Dictionary,
    divergence: Divergence,
    *,
    keep: bool = False,
) -> Ratio:
    """Return the two signed parts of the activations' gradient; the model is valid with `keep`."""
    atoms = dictionary.atoms
    model = activations @ atoms
    upper, lower = divergence.terms(frames, copy(model) if keep else model)
    denominator = (dictionary.totals if lower is None else lower @ atoms.T) + dictionary.penalty
    return Ratio(upper @ atoms.T, denominator, model, upper, lower)


def frame_losses(
    frames: Array, activations: Array, dictionary: Dictionary, objective: Objective
) -> Array:
    """Return each frame's divergence plus its L1 penalty, as a column."""
    losses = objective.divergence.per_frame(frames, activations @ dictionary.atoms)
    return losses + row_sums(activations * dictionary.penalty)


def extrapolate(current: Array, previous: Array, momentum: float) -> Array:
    """Step on along the entries that grew, which keeps all of them positive."""
    if not momentum:
        return current
    # NumPy compares two arrays much faster than an array with zero.
    ahead = namespace(current).minimum(current, previous)
    ahead -= current
    ahead *= -momentum
    ahead += current
    return ahead


def _multiply(values: Array, ratio: Array, exponent: float, floor: float) -> Array:
    updated = power(ratio, exponent)
    updated *= values
    updated += floor
    return updated


def _squared_steps(activations: Array, ratio_at: Callable[[Array], Array], n_steps: int) -> Array:
    """Polyak's heavy ball on the logarithms, with a step of two and a momentum of a half.

    Those powers cost a product and a root. The last step is plain, which settles the scale.
    """
    xp, factor = namespace(activations), None
    for _ in range(n_steps - 1):
        ratio = ratio_at(activations)
        ratio *= ratio
        if factor is not None:
            ratio *= xp.sqrt(factor)
        factor = ratio
        activations = activations * factor
        activations += ACTIVATION_FLOOR
    return _multiply(activations, ratio_at(activations), 1, ACTIVATION_FLOOR)


def update_activations(
    frames: Array, activations: Array, dictionary: Dictionary, objective: Objective, n_steps: int
) -> Array:
    """Return the activations after some steps, with the atoms held."""
    divergence = objective.divergence
    projection = frames @ dictionary.atoms.T if divergence.beta == 2 else None
    coupling = objective.continuity * divergence.unit_penalty(frames.shape[1])

    def ratio_at(ahead: Array) -> Array:
        if divergence.beta == 1 and not coupling:
            return divergence.terms(frames, ahead @ dictionary.atoms)[0] @ dictionary.divided
        if projection is None:
            numerator, denominator, *_ = activation_ratio(frames, ahead, dictionary, divergence)
        else:
            numerator, denominator = projection, ahead @ dictionary.gram
            denominator += dictionary.penalty
        if coupling:
            # Each frame's own term stands on both sides, or alternate frames would oscillate.
            padded = extend(ahead, 1, 1)
            numerator = numerator + coupling * (padded[:-2, :] + padded[2:, :] + 2 * ahead)
            denominator = denominator + 4 * coupling * ahead
        return divide_over(numerator, denominator)

    if objective.takes_squared_steps:
        return _squared_steps(activations, ratio_at, n_steps)
    previous = activations
    for step in range(n_steps):
        ahead = extrapolate(activations, previous, objective.momentum(step))
        previous = activations
        activations = _multiply(ahead, ratio_at(ahead), objective.exponent, ACTIVATION_FLOOR)
    return activations


def atom_statistics(
    frames: Array, activations: Array, weighted: Array, atoms: Array, divergence: Divergence
) -> tuple[Array, Array]:
    """Return a block's share of the two sums that `update_atoms` needs.

    `weighted` holds the free atoms' activations times each frame's weight. For the Euclidean
    distance the second sum is their products with all activations, so no model is formed.
    """
    if divergence.beta == 2:
        return weighted.T @ frames, weighted.T @ activations
    upper, lower = divergence.terms(frames, activations @ atoms)
    return weighted.T @ upper, row_sums(weighted.T) if lower is None else weighted.T @ lower


def update_atoms(
    atoms: Array, n_fixed: int, sums: list[Array], objective: Objective, n_steps: int
) -> Array:
    """Return the atoms, all but the first `n_fixed` updated; only Euclidean allows many steps."""
    xp = namespace(atoms)
    atoms = copy(atoms)
    free = previous = copy(atoms[n_fixed:, :])
    for step in range(n_steps):
        ahead = extrapolate(free, previous, objective.momentum(step))
        upper, lower = sums
        if objective.divergence.beta == 2:
            atoms[n_fixed:, :] = ahead
            lower = lower @ atoms
        if objective.sparsity:
            # The gradient through the atoms' normalisation (Le Roux, Weninger and Hershey 2015).
            upper, lower = (
                upper + ahead * row_sums(ahead * lower),
                lower + ahead * row_sums(ahead * upper),
            )
        previous, free = free, _multiply(ahead, upper / lower, objective.exponent, ATOM_FLOOR)
        if objective.sparsity:
            free /= xp.sqrt(row_sums(free * free))
    atoms[n_fixed:, :] = free
    return atoms
