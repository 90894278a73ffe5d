"""Masks from a discriminatively trained solver."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, Self

from .._nmf.divergence import Divergence
from .._unrolled.layer import Constants
from .._unrolled.network import Network
from .._unrolled.time_scales import History
from .._utils.arrays import Array, cast, join, namespace
from ..frontends._analyser import Analyser
from ..frontends._levels import stacking_reach
from .masking import MaskStage
from .views import View


@dataclass(frozen=True)
class UnrolledStage(MaskStage):
    """An unrolled solver on one view of the features."""

    kind = "unrolled"
    front_end: Analyser
    view: View
    network: Network
    #: The sources that share the audio, if not all do.
    present: Sequence[int] | None = None

    def state(self) -> dict[str, Any]:
        return {
            "front_end": self.front_end,
            "view": asdict(self.view),
            "weights": self.network.parameters,
            "sizes": self.sizes,
            "beta": self.network.divergence.beta,
            "time_scales": self.network.scales,
            "loudness_span": self.network.loudness_span,
            "constants": self.network.constants._asdict(),
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        shape = state["time_scales"], state["loudness_span"], Constants(**state["constants"])
        network = Network(state["weights"], state["sizes"], Divergence(state["beta"]), *shape)
        return cls(state["front_end"], View(**state["view"]), network)

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.network.sizes

    @property
    def frame_reach(self) -> int:
        return self.network.reach + stacking_reach(self.front_end.hop_lengths_)

    @property
    def n_outputs(self) -> int:
        return len(self.present or self.sizes)

    def restricted(self, sources: Sequence[int]) -> Self:
        return replace(self, present=sources)

    def components(self) -> tuple[Array, Array]:
        return self.view.components(self.network.synthesis)

    def activations(self, levels: list[Array]) -> Array:
        frames = self.view.frames(levels, self.front_end.hop_lengths_)
        activations, norms, _ = self.network.like(frames).forward(frames[None, ...])
        return activations * norms * cast(self.components()[1], frames)

    def _masks(self, frames: Array, history: History | None = None, n_clips: int = 1) -> Array:
        network = self.network.like(frames)
        clips = namespace(frames).reshape(frames, (n_clips, -1, frames.shape[1]))
        activations = network.forward(clips, history)[0]
        return self.view.spread(network.masks(activations, self.present)[0])

    def masks(self, levels: list[Array]) -> Array:
        return self._masks(self.view.frames(levels, self.front_end.hop_lengths_))

    def joined_masks(self, clips: list[list[Array]]) -> Array:
        frames = (self.view.frames(levels, self.front_end.hop_lengths_) for levels in clips)
        runs = (list(run) for _, run in groupby(frames, lambda own: own.shape[0]))
        return join([self._masks(join(run), n_clips=len(run)) for run in runs], axis=1)

    def causal_masks(self) -> Callable[[Array], Array]:
        if not self.network.causal:
            raise ValueError(
                "This model is not causal, so it cannot stream: its temporal prior reads later "
                "frames. Train it with causal=True."
            )
        return partial(self._masks, history=History())
