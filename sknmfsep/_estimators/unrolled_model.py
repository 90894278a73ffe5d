"""The masks of a discriminatively trained separator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from .._nmf.pyramid import History
from .._nmf.unrolled import Network
from .._utils.arrays import Array, cast
from ..frontends import FrontEnd
from ..frontends._levels import stacking_reach
from .mask_model import MaskModel
from .views import View


@dataclass(frozen=True)
class UnrolledModel(MaskModel):
    """An unrolled solver on one view of the features."""

    front_end: FrontEnd
    view: View
    network: Network

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.network.sizes

    @property
    def reach(self) -> int:
        return self.network.reach + stacking_reach(self.front_end.hop_lengths_)

    def components(self) -> tuple[Array, Array]:
        return self.view.components(self.network.synthesis)

    def activations(self, levels: list[Array]) -> Array:
        frames = self.view.frames(levels, self.front_end.hop_lengths_)
        activations, norms, _ = self.network.like(frames).forward(frames[None, ...])
        return activations * norms * cast(self.components()[1], frames)

    def _masks(self, frames: Array, history: History | None = None) -> Array:
        network = self.network.like(frames)
        activations, *_ = network.forward(frames[None, ...], history=history)
        return self.view.spread(network.masks(network.parts(activations)))

    def masks(self, levels: list[Array]) -> Array:
        return self._masks(self.view.frames(levels, self.front_end.hop_lengths_))

    def stream(self) -> Callable[[Array], Array]:
        if not self.network.causal:
            raise ValueError(
                "This model is not causal, so it cannot stream: its temporal prior reads later "
                "frames. Train it with causal=True."
            )
        return partial(self._masks, history=History())
