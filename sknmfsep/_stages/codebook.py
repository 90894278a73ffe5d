"""The stacked dictionaries of all sources, for one view of the features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._nmf.coding import encode
from .._nmf.frames import reconstruct, stack_context
from .._nmf.pauses import pause_atoms
from .._nmf.updates import Dictionary, Objective
from .._utils.arrays import Array, cast, namespace, runs, take
from .views import View


@dataclass(frozen=True)
class Codebook:
    """Every source's atoms for one view of the features, with each atom's L1 weight."""

    view: View
    atoms: Array
    sizes: tuple[int, ...]
    penalty: np.ndarray
    scale: np.ndarray | None

    def _stacked(self, frames: Array) -> Array:
        scaled = frames if self.scale is None else frames / cast(self.scale, frames)
        return stack_context(scaled, self.view.context)

    def with_pauses(self, frames: Array, free: Any) -> "Codebook":
        """Return the codebook with one more source, whose atoms are these frames' pauses."""
        found = pause_atoms(self._stacked(frames), free.n_atoms, free.quiet_share, free.width_db)
        atoms = namespace(found).concat([cast(self.atoms, found), found])
        penalty = np.append(self.penalty, [free.penalty_share * self.penalty.mean()] * free.n_atoms)
        return replace(self, atoms=atoms, sizes=(*self.sizes, free.n_atoms), penalty=penalty)

    def restricted(self, sources: Sequence[int]) -> "Codebook":
        """Return the codebook of some of the sources."""
        rows = np.flatnonzero(np.isin(np.repeat(np.arange(len(self.sizes)), self.sizes), sources))
        sizes = tuple(self.sizes[source] for source in sources)
        return replace(self, atoms=take(self.atoms, rows), sizes=sizes, penalty=self.penalty[rows])

    def encode(
        self, frames: Array, objective: Objective, n_steps: int, atoms: slice = slice(None)
    ) -> Array:
        """Return the activations of all atoms, or of some."""
        dictionary = Dictionary(
            cast(self.atoms[atoms, :], frames), cast(self.penalty[atoms], frames)
        )
        return encode(self._stacked(frames), dictionary, objective, n_steps)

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
            [reconstruct(activations[:, own], atoms[own, :], context) for own in runs(self.sizes)]
        )
        return parts if self.scale is None else parts * cast(self.scale[:n_features], parts)
