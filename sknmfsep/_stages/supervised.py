"""Masks from fixed dictionaries."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

from .._audio.blocks import round_up
from .._nmf.coding import coding_reach
from .._nmf.divergence import Divergence
from .._nmf.masks import magnitude_gains, soft_masks
from .._nmf.updates import Objective
from .._utils.arrays import Array, cast, namespace, runs, spans, window
from ..frontends._analyser import Analyser
from ..frontends._levels import stacking_reach
from .codebook import Codebook
from .masking import MaskStage
from .views import View


class FreeAtoms(NamedTuple):
    """How atoms for an unheard source are taken from a recording's pauses, a cell at a time."""

    n_atoms: int = 0
    cell_frames: int = 128
    #: The cells on either side whose pauses count too.
    neighbours: int = 2
    quiet_share: float = 0.25
    width_db: float = 1.0
    #: Their L1 weight against that of the trained atoms, which would otherwise take the noise.
    penalty_share: float = 1 / 3


@dataclass(frozen=True)
class SupervisedStage(MaskStage):
    """One codebook, or one for each level of a top-down pyramid, the first level first."""

    kind = "supervised"
    front_end: Analyser
    codebooks: tuple[Codebook, ...]
    objective: Objective
    n_steps: int = 16
    mask_power: float | None = 2.0
    free: FreeAtoms = FreeAtoms()  # noqa: RUF009
    #: The exponent of the masks that bring the upper level down.
    descent_power: float = 2.0

    def state(self) -> dict[str, Any]:
        names = "continuity", "accelerated", "squared_steps"
        objective = {name: getattr(self.objective, name) for name in names}
        codebooks = [vars(own) | {"view": asdict(own.view)} for own in self.codebooks]
        plain = {"codebooks": codebooks, "free": self.free._asdict()}
        return vars(self) | plain | {"objective": objective | vars(self.objective.divergence)}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        books = tuple(Codebook(**own | {"view": View(**own["view"])}) for own in state["codebooks"])
        objective = Objective(Divergence(state["objective"].pop("beta")), **state["objective"])
        free = FreeAtoms(**state["free"])
        state.update(codebooks=books, objective=objective, free=free)
        return cls(**state)

    @property
    def conserves(self) -> bool:  # type: ignore[override]
        return self.mask_power is not None

    @property
    def has_free_source(self) -> bool:  # type: ignore[override]
        return bool(self.free.n_atoms)

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.codebooks[0].sizes

    @property
    def n_outputs(self) -> int:
        return len(self.sizes) + bool(self.free.n_atoms)

    @property
    def view(self) -> View:  # type: ignore[override]
        return self.codebooks[0].view

    @property
    def _frame_grid(self) -> int:
        return self.front_end.hop_lengths_[-1] // self.front_end.hop_lengths_[0]

    @property
    def _cell(self) -> int:
        return round_up(self.free.cell_frames, self._frame_grid)

    @property
    def grid(self) -> int:
        return self.front_end.hop_lengths_[0] * self._cell if self.free.n_atoms else super().grid

    @property
    def _coding_reach(self) -> int:
        hops = self.front_end.hop_lengths_
        each = coding_reach(self.objective, self.n_steps) + self.view.context - 1
        reach = sum(each * hops[codebook.view.level] // hops[0] for codebook in self.codebooks)
        reach += stacking_reach(hops)
        return reach + (len(self.codebooks) - 1) * -(-self.front_end.reach_ // hops[0])

    @property
    def frame_reach(self) -> int:
        pauses = (self.free.neighbours + 1) * self._cell if self.free.n_atoms else 0
        return self._coding_reach + pauses

    def restricted(self, sources: Sequence[int]) -> Self:
        return replace(self, codebooks=tuple(own.restricted(sources) for own in self.codebooks))

    def components(self) -> tuple[Array, Array]:
        return self.codebooks[0].components()

    def _by_cell(self, levels: list[Array], compute: Callable[..., Array]) -> Array:
        """Apply a function of codebooks and levels; with free atoms, to each cell in turn."""
        if not self.free.n_atoms:
            return compute(self.codebooks, levels)
        hops, free, results = self.front_end.hop_lengths_, self.free, []
        margin = round_up(self._coding_reach, self._frame_grid)
        around = free.neighbours * self._cell
        views = [codebook.view.frames(levels, hops) for codebook in self.codebooks]

        def part(frames: Array, level: int, start: int, stop: int) -> Array:
            factor, end = hops[level] // hops[0], frames.shape[0]
            start = min(max(start, 0) // factor, end - 1)
            return window(frames, start, min(-(-stop // factor) + (level > 0), end))

        for cell in spans(levels[0].shape[0], self._cell):
            nearby = cell.start - around, cell.start + self._cell + around
            codebooks = [
                codebook.with_pauses(part(frames, codebook.view.level, *nearby), free)
                for codebook, frames in zip(self.codebooks, views)
            ]
            start = max(cell.start - margin, 0)
            own = [part(frames, i, start, cell.stop + margin) for i, frames in enumerate(levels)]
            results.append(compute(codebooks, own)[..., cell.start - start : cell.stop - start, :])
        return namespace(levels[0]).concat(results, axis=-2)

    def activations(self, levels: list[Array]) -> Array:
        def scaled(codebooks: list[Codebook], own: list[Array]) -> Array:
            activations = self._encode(codebooks, own, self.view.pool(own[0]))
            return activations * cast(codebooks[0].components()[1], activations)

        return self._by_cell(levels, scaled)

    def _encode(self, codebooks: list[Codebook], levels: list[Array], bands: Array) -> Array:
        bottom, top = codebooks[0], codebooks[-1]
        frames = bands if len(levels) == 1 else top.view.frames(levels, self.front_end.hop_lengths_)
        activations = top.encode(frames, self.objective, self.n_steps)
        if len(codebooks) == 1:
            return activations
        exponent = self.descent_power / self.front_end.power
        masks = soft_masks(top.parts(activations, frames.shape[1]), exponent)
        shares = soft_masks(self.front_end.descend(levels[0], masks), exponent) * levels[0]
        refined = [
            bottom.encode(bottom.view.pool(shares[source, ...]), self.objective, self.n_steps, own)
            for source, own in enumerate(runs(bottom.sizes))
        ]
        return namespace(frames).concat(refined, axis=1)

    def masks(self, levels: list[Array]) -> Array:
        def of_bands(codebooks: list[Codebook], own: list[Array]) -> Array:
            bands = self.view.pool(own[0])
            return self._masks(codebooks[0], self._encode(codebooks, own, bands), bands)

        return self.view.spread(self._by_cell(levels, of_bands))

    def _masks(self, codebook: Codebook, activations: Array, bands: Array) -> Array:
        parts = codebook.parts(activations, bands.shape[1])
        if self.mask_power is None:
            return magnitude_gains(parts, bands, self.front_end.power)
        return soft_masks(parts, self.mask_power / self.front_end.power)

    def band_masks(self, frames: Array) -> Array:
        """Return the masks of the view's bands, for a model that takes each frame by itself."""
        codebook = self.codebooks[0]
        frames = namespace(frames).reshape(frames, (-1, frames.shape[-1]))
        activations = codebook.encode(frames, self.objective, self.n_steps)
        return self._masks(codebook, activations, frames[:, : self.view.n_bands])

    def causal_masks(self) -> Callable[[Array], Array]:
        obstacles: dict[str, Any] = {
            "free atoms come from later pauses too; set n_free_components=0": self.free.n_atoms,
            "continuity ties each frame to later ones; set continuity=0": self.objective.continuity,
            "the atoms span later frames; set context=1": self.view.context > 1,
            "the upper level is coded first; set pyramid='stacked'": len(self.codebooks) > 1,
        }
        if reasons := "; ".join(reason for reason, present in obstacles.items() if present):
            raise ValueError(f"This model is not causal, so it cannot stream: {reasons}.")
        return lambda frames: self.view.spread(self.band_masks(frames))
