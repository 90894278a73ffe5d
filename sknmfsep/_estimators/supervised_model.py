"""The masks of a supervised separator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._nmf.coding import coding_reach
from .._nmf.learning import learn
from .._nmf.masks import magnitude_gains, soft_masks, source_slices
from .._nmf.sampling import Sample
from .._nmf.starts import random_atoms
from .._nmf.updates import Objective
from .._utils.arrays import Array, cast, namespace
from ..frontends import FrontEnd
from ..frontends._levels import stacking_reach
from .mask_model import MaskModel
from .stage import Stage, rescaled
from .views import View

_FREE_PASSES = 40
_SPLIT_POWER = 2.0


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
        reach += stacking_reach(hops)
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
        return self._frame_masks

    def _frame_masks(self, frames: Array) -> Array:
        return self.view.spread(self.band_masks(frames))
