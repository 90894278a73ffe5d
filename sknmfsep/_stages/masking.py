"""What the NMF stages share: analyse a block, mask it and synthesise it."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._audio.blocks import BLOCK_SAMPLES, Block, Cutter, Signal, count_frames
from .._utils.arrays import Array, join, namespace, window
from ..frontends._analyser import Analyser
from ..frontends._levels import stacking_reach
from .base import Stage
from .views import View


class MaskStage(Stage):
    """A stage that computes one set of masks from the features, for all channels."""

    front_end: Analyser
    #: What the masks are computed from.
    view: View

    @property
    @abstractmethod
    def sizes(self) -> tuple[int, ...]:
        """How many atoms each trained source has."""

    @property
    @abstractmethod
    def frame_reach(self) -> int:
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
    def causal_masks(self) -> Callable[[Array], Array]:
        """Return a function from the view's next frames to their masks, or say why not."""

    @property
    def sample_rate(self) -> int:
        return int(self.front_end.sample_rate)

    @property
    def n_outputs(self) -> int:
        return len(self.sizes)

    @property
    def reach(self) -> int:
        return 2 * self.front_end.reach_ + (self.frame_reach + 1) * self.front_end.hop_lengths_[0]

    @property
    def grid(self) -> int:
        return self.front_end.hop_lengths_[-1]

    def joined_masks(self, clips: list[list[Array]]) -> Array:
        """Return the masks for the levels of several clips, end to end."""
        if self.frame_reach:
            return join([self.masks(levels) for levels in clips], axis=1)
        return self.masks([join(level) for level in zip(*clips)])

    def separate(self, block: Block) -> Array:
        return self._separated([block.cropped(self.reach, self.grid)])[0]

    def separate_clips(self, clips: Sequence[Signal], outputs: Sequence[Array]) -> None:
        if len(clips) == 1:
            return super().separate_clips(clips, outputs)
        blocks = [clip.whole for clip in clips]
        for out, sources in zip(outputs, self._separated(blocks)):
            out[...] = sources

    def _separated(self, blocks: list[Block]) -> list[Array]:
        def needed(clips: list[list[Array]]) -> Array:
            return self.needed(self.joined_masks(clips))

        filtered = self.front_end.mask_blocks(blocks, needed, 1 / self.n_outputs)
        return list(map(self.completed, blocks, filtered))

    def needed(self, masks: Array) -> Array:
        """Masks that sum to one leave the last source what the others do not take."""
        return masks[:-1, ...] if self.conserves else masks

    def completed(self, block: Block, filtered: Array) -> Array:
        """Return every source's wanted part, from a block filtered by the needed masks."""
        xp, sources = namespace(filtered), filtered[..., block.own]
        if not self.conserves:
            return sources
        return xp.concat([sources, block.audio[None, :, block.own] - xp.sum(sources, axis=0)])

    def framewise(self, signal: Signal, compute: Callable[[list[Array]], Array]) -> Array:
        """Join over blocks what `compute` returns with frames on its last axis but one."""

        def part(block: Block) -> Array:
            own = block.own_frames(self.front_end.hop_lengths_[0])
            return compute(self.front_end.block_levels(block))[..., own, :]

        return namespace(signal.audio).concat(
            list(signal.map(part, self.reach, self.grid)), axis=-2
        )

    def live(self) -> tuple[Any, Cutter]:
        live, hop = _LiveMasks(self), self.front_end.hop_lengths_[0]
        spread, step = self.front_end.reach_, hop * self.front_end.frames_per_stream_step()
        margins = max(2 * spread, live.sight - spread), live.sight + spread - hop
        return live, Cutter(step, *margins, self.grid, -spread, max(BLOCK_SAMPLES // step, 1))


class _LiveMasks:
    """Separates a stream's blocks in turn, and computes each frame's mask only once."""

    def __init__(self, stage: MaskStage) -> None:
        self._stage, self._next_masks = stage, stage.causal_masks()
        hops = stage.front_end.hop_lengths_
        #: The samples that a frame needs after its centre.
        self.sight = stage.front_end.reach_ + stacking_reach(hops) * hops[0]
        self._masks = np.zeros((stage.n_outputs, 0, sum(stage.view.widths)), np.float32)
        self._first_frame = 0

    def separate(self, block: Block) -> np.ndarray:
        front_end, size = self._stage.front_end, block.audio.shape[1]
        hop = front_end.hop_lengths_[0]
        masks = self._masks[:, block.start // hop - self._first_frame :]
        ready = count_frames(size, hop) if block.last else (size - self.sight) // hop + 1
        if ready > masks.shape[1]:
            levels = front_end.block_levels(block, cached=False)
            frames = self._stage.view.frames(levels, front_end.hop_lengths_)[masks.shape[1] : ready]
            masks = np.concatenate([masks, self._next_masks(frames)], axis=1)
        self._masks, self._first_frame = masks, block.start // hop
        # Frames that are still to come do not touch the wanted samples, so any mask will do.
        masks = self._stage.needed(window(masks, 0, count_frames(size, hop), axis=1))
        filtered = front_end.filter_channels(block, masks, 1 / self._stage.n_outputs)
        return self._stage.completed(block, filtered)
