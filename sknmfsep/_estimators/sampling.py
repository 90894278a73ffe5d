"""Drawing training frames from clips, a block at a time."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._clips.mixing import level
from .._clips.validation import DeferredClip, pieces
from .._nmf.learning import Sample
from .._nmf.sampling import FrameSampler
from .._runtime.arrays import Array
from .._runtime.threads import parallel_map
from ..frontends import FrontEnd
from ..frontends._base import own_frames
from ..frontends._levels import count_frames
from .views import View


class Clip(NamedTuple):
    """A waveform, with its levels if a front end has computed them."""

    waveform: Array
    levels: list[Array] | None = None

    def block_levels(self, front_end: FrontEnd, block: slice, *, cached: bool = True) -> list[Array]:
        """Return the levels of a stretch that starts on a frame."""
        if self.levels is None:
            return front_end.analyse_clip(self.waveform[block], cached=cached)
        return [
            frames[block.start // hop :, :][: count_frames(block.stop - block.start, hop), :]
            for frames, hop in zip(self.levels, front_end.hop_lengths_)
        ]


class ClipSampler:
    """Samples the frames of any number of clips for several views at once."""

    def __init__(self, front_end: FrontEnd, views: Sequence[View], size: int, seed: int) -> None:
        self.front_end, self.views, self.seed = front_end, views, seed
        self._samplers = [FrameSampler(size, view.context) for view in views]

    def offer(self, clip: Clip, key: tuple[int, ...], gain: float, *, cached: bool = True) -> None:
        """Consider a clip's frames; `key` tells its random numbers from other clips'."""
        front_end, hops = self.front_end, self.front_end.hop_lengths_
        blocks = front_end.blocks(clip.waveform, front_end.reach_)

        def offer_block(index: int) -> None:
            outer, inner = blocks[index]
            levels = clip.block_levels(front_end, outer, cached=cached)
            rng = np.random.default_rng([self.seed, *key, index])
            for view, sampler in zip(self.views, self._samplers):
                own = own_frames(inner, hops[view.level], index == len(blocks) - 1)
                sampler.offer(view.frames(levels, hops), own, gain, rng)

        parallel_map(offer_block, range(len(blocks)))

    def samples(self) -> list[Sample | None]:
        """Return each view's sample."""
        return [sampler.sample() for sampler in self._samplers]


def sample_source(sampler: ClipSampler, clips: Iterable[Clip], name: Any) -> list[Sample] | None:
    """Sample one source's clips, each at unit level. Return None if all are silent."""

    def offer(numbered: tuple[int, Clip]) -> bool:
        index, clip = numbered
        heard = False
        for number, piece in enumerate(pieces(clip.waveform)):
            if rms := level(piece):
                heard, cached = True, not isinstance(clip.waveform, DeferredClip)
                gain = rms**-sampler.front_end.power
                sampler.offer(Clip(piece, clip.levels), (index, number), gain, cached=cached)
        return heard

    heard = parallel_map(offer, enumerate(clips))
    if not all(heard):
        warnings.warn(
            f"Skipped {heard.count(False)} silent training clip(s) of source {name!r}.",
            stacklevel=2,
        )
    samples = [sample for sample in sampler.samples() if sample is not None]
    return samples if len(samples) == len(sampler.views) else None
