"""What a fitted separator computes: masks from the levels of one block."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._nmf.coding import coding_reach, encode
from .._nmf.frames import normalise, norms, reconstruct, stack_context
from .._nmf.learning import learn
from .._nmf.masks import magnitude_gains, soft_masks, source_slices
from .._nmf.sampling import Sample
from .._nmf.starts import random_atoms
from .._nmf.updates import Dictionary, Objective
from .._runtime.arrays import Array, cast, namespace
from ..frontends import FrontEnd
from .views import View

_FREE_PASSES = 40
_SPLIT_POWER = 2.0


class MaskModel(ABC):
    """The part of a fitted separator that block, file and stream separation use."""

    front_end: FrontEnd
    #: What the masks are computed from.
    view: View
    #: Whether the masks sum to one, so that the last source is what the others leave.
    conserves = True
    #: The frames that must be sampled from a mixture and passed to `adapted` before it is masked.
    adaptation: tuple[View, ...] = ()

    @property
    @abstractmethod
    def sizes(self) -> tuple[int, ...]:
        """How many atoms each trained source has."""

    @property
    def n_outputs(self) -> int:
        """How many sources come out."""
        return len(self.sizes) + bool(self.adaptation)

    @property
    @abstractmethod
    def reach(self) -> int:
        """How many first-level frames on either side a mask can depend on."""

    @abstractmethod
    def components(self) -> tuple[Array, Array]:
        """Return the atoms as users see them, and the norms that they had."""

    @abstractmethod
    def activations(self, levels: list[Array]) -> Array:
        """Return (n_frames, n_atoms)."""

    @abstractmethod
    def masks(self, levels: list[Array]) -> Array:
        """Return (n_sources, n_frames, n_features) for the first level."""

    @abstractmethod
    def stream(self) -> Callable[[Array], Array]:
        """Return a function from the view's next frames to their masks, or say why not."""

    def adapted(self, samples: list[Sample | None]) -> "MaskModel":
        """Return the model for one mixture."""
        return self


@dataclass(frozen=True)
class Stage:
    """Every source's atoms for one view of the features, with each atom's L1 weight."""

    view: View
    atoms: Array
    sizes: tuple[int, ...]
    penalty: np.ndarray
    scale: np.ndarray | None

    def encode(
        self, frames: Array, objective: Objective, n_steps: int, atoms: slice = slice(None)
    ) -> Array:
        """Return the activations of all atoms, or of some."""
        if self.scale is not None:
            frames = frames / cast(self.scale, frames)
        dictionary = Dictionary(
            cast(self.atoms[atoms, :], frames), cast(self.penalty[atoms], frames)
        )
        return encode(stack_context(frames, self.view.context), dictionary, objective, n_steps)

    def components(self) -> tuple[Array, Array]:
        """Return the atoms over the front end's own features at unit norm, and the norms."""
        atoms = self.atoms
        if self.scale is not None:
            atoms = atoms * cast(np.tile(self.scale, self.view.context), atoms)
        return unit_components(self.view, atoms)

    def parts(self, activations: Array, n_features: int) -> Array:
        """Return each source's model of the first `n_features` features."""
        xp, context = namespace(activations), self.view.context
        atoms = xp.reshape(cast(self.atoms, activations), (self.atoms.shape[0], context, -1))
        atoms = xp.reshape(atoms[..., :n_features], (self.atoms.shape[0], -1))
        parts = xp.stack(
            [
                reconstruct(activations[:, own], atoms[own, :], context)
                for own in source_slices(self.sizes)
            ]
        )
        return parts if self.scale is None else parts * cast(self.scale[:n_features], parts)


def stacking_reach(front_end: FrontEnd) -> int:
    """Return how many first-level frames away a change of frame rate reaches."""
    hops = front_end.hop_lengths_
    return 0 if len(hops) == 1 else 2 * hops[-1] // hops[0]


def unit_components(view: View, atoms: Array) -> tuple[Array, Array]:
    """Return a view's atoms as users see them, and the factor that their activations then need."""
    atoms = view.unpool(atoms)
    lengths = norms(atoms)
    return atoms / lengths, lengths[:, 0]


def rescaled(sample: Sample, scale: np.ndarray | None, context: int) -> Sample:
    """Return a sample with each feature divided by its scale."""
    if scale is None:
        return sample
    frames, _ = normalise(sample.frames / cast(np.tile(scale, context), sample.frames))
    return Sample(frames, sample.weights)


@dataclass(frozen=True)
class SupervisedModel(MaskModel):
    """Fixed dictionaries: one stage, or one for each level of a pyramid, the first level first."""

    front_end: FrontEnd
    stages: tuple[Stage, ...]
    objective: Objective
    n_steps: int
    mask_power: float | None
    n_free: int = 0
    seed: int = 0

    @property
    def conserves(self) -> bool:  # type: ignore[override]
        return self.mask_power is not None

    @property
    def adaptation(self) -> tuple[View, ...]:  # type: ignore[override]
        return tuple(stage.view for stage in self.stages) if self.n_free else ()

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.stages[0].sizes

    @property
    def view(self) -> View:  # type: ignore[override]
        return self.stages[0].view

    @property
    def reach(self) -> int:
        hops = self.front_end.hop_lengths_
        each = coding_reach(self.objective, self.n_steps) + self.view.context - 1
        reach = sum(each * hops[stage.view.level] // hops[0] for stage in self.stages)
        reach += stacking_reach(self.front_end)
        return reach + (len(self.stages) - 1) * -(-self.front_end.reach_ // hops[0])

    def adapted(self, samples: list[Sample | None]) -> "SupervisedModel":
        stages = tuple(self._with_free_atoms(*pair) for pair in zip(self.stages, samples))
        return replace(self, stages=stages, n_free=0)

    def _with_free_atoms(self, stage: Stage, sample: Sample | None) -> Stage:
        if sample is None:
            sample = Sample(stage.atoms[:1, :], np.ones(1))
        sample = rescaled(sample, stage.scale, stage.view.context)
        xp, rng = namespace(sample.frames), np.random.default_rng(self.seed)
        free = random_atoms(sample, self.n_free, rng)
        penalty = np.concatenate([stage.penalty, np.full(self.n_free, stage.penalty.mean())])
        learned = learn(
            sample,
            xp.concat([cast(stage.atoms, free), free]),
            replace(self.objective, sparsity=float(penalty[-1]), continuity=0.0),
            max_iter=_FREE_PASSES,
            tol=0.0,
            n_fixed=stage.atoms.shape[0],
            penalty=cast(penalty, free),
        )
        return replace(
            stage, atoms=learned.atoms, sizes=(*stage.sizes, self.n_free), penalty=penalty
        )

    def components(self) -> tuple[Array, Array]:
        return self.stages[0].components()

    def activations(self, levels: list[Array]) -> Array:
        activations = self._encode(levels, self.view.pool(levels[0]))
        return activations * cast(self.components()[1], activations)

    def _encode(self, levels: list[Array], bands: Array) -> Array:
        top = self.stages[-1]
        frames = bands if len(levels) == 1 else top.view.frames(levels, self.front_end.hop_lengths_)
        activations = top.encode(frames, self.objective, self.n_steps)
        if len(self.stages) == 1:
            return activations
        exponent = _SPLIT_POWER / self.front_end.power
        masks = soft_masks(top.parts(activations, frames.shape[1]), exponent)
        shares = soft_masks(self.front_end.descend(levels[0], masks), exponent) * levels[0]
        bottom = self.stages[0]
        refined = [
            bottom.encode(bottom.view.pool(shares[source, ...]), self.objective, self.n_steps, own)
            for source, own in enumerate(source_slices(bottom.sizes))
        ]
        return namespace(frames).concat(refined, axis=1)

    def masks(self, levels: list[Array]) -> Array:
        bands = self.view.pool(levels[0])
        return self.view.spread(self._masks(self._encode(levels, bands), bands))

    def _masks(self, activations: Array, bands: Array) -> Array:
        parts = self.stages[0].parts(activations, bands.shape[1])
        if self.mask_power is None:
            return magnitude_gains(parts, bands, self.front_end.power)
        return soft_masks(parts, self.mask_power / self.front_end.power)

    def band_masks(self, frames: Array) -> Array:
        """Return the masks of the view's bands, for a model that takes each frame by itself."""
        frames = namespace(frames).reshape(frames, (-1, frames.shape[-1]))
        activations = self.stages[0].encode(frames, self.objective, self.n_steps)
        return self._masks(activations, frames[:, : self.view.n_bands])

    def stream(self) -> Callable[[Array], Array]:
        obstacles: dict[str, Any] = {
            "free atoms are learned from the whole recording; set n_free_components=0": self.n_free,
            "continuity ties each frame to later ones; set continuity=0": self.objective.continuity,
            "the atoms span later frames; set context=1": self.view.context > 1,
            "the upper level is coded first, over later frames; set pyramid='stacked'": (
                len(self.stages) > 1
            ),
        }
        if reasons := [reason for reason, present in obstacles.items() if present]:
            raise ValueError(
                f"This model is not causal, so it cannot stream: {'; '.join(reasons)}."
            )
        return lambda frames: self.view.spread(self.band_masks(frames))
