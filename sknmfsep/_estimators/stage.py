"""The stacked dictionaries of all sources, for one view of the features."""

from dataclasses import dataclass

import numpy as np

from .._nmf.coding import encode
from .._nmf.frames import normalise, reconstruct, stack_context
from .._nmf.masks import source_slices
from .._nmf.sampling import Sample
from .._nmf.updates import Dictionary, Objective
from .._utils.arrays import Array, cast, namespace
from .views import View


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
        return self.view.components(atoms)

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


def rescaled(sample: Sample, scale: np.ndarray | None, context: int) -> Sample:
    """Return a sample with each feature divided by its scale."""
    if scale is None:
        return sample
    frames, _ = normalise(sample.frames / cast(np.tile(scale, context), sample.frames))
    return Sample(frames, sample.weights)
