"""Drawing training frames from clips, a block at a time."""

import warnings
from collections.abc import Sequence
from functools import partial
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from .._clips.mixing import change_speed, level
from .._clips.validation import DeferredClip, pieces
from .._nmf.sampling import FrameSampler, Sample
from .._runtime.arrays import Array
from .._runtime.threads import parallel_map
from ..frontends import FrontEnd, ScatteringTransformer, STFTTransformer
from ..frontends._base import own_frames
from ..frontends._cache import analyses, digest
from ..frontends._levels import count_frames
from .views import View

# With less audio than this, atoms learn the recordings by heart unless these are varied.
SCARCE_SECONDS = 240


class Clip(NamedTuple):
    """A waveform, with its levels if a front end has computed them."""

    waveform: Array
    levels: list[Array] | None = None

    def block_levels(
        self, front_end: FrontEnd, block: slice, *, cached: bool = True
    ) -> list[Array]:
        """Return the levels of a stretch that starts on a frame."""
        if self.levels is None:
            return front_end.analyse_clip(self.waveform[block], cached=cached)
        return [
            frames[block.start // hop :, :][: count_frames(block.stop - block.start, hop), :]
            for frames, hop in zip(self.levels, front_end.hop_lengths_)
        ]


class ClipSampler:
    """Samples the frames of any number of clips for several views at once."""

    def __init__(
        self,
        front_end: FrontEnd,
        views: Sequence[View],
        size: int,
        seed: int,
        emphasis: float = 1.0,
    ) -> None:
        self.front_end, self.views, self.seed = front_end, views, seed
        self._samplers = [FrameSampler(size, view.context, emphasis) for view in views]

    def signature(self) -> str:
        """Return text that two samplers share only if they draw the same frames."""
        settings = [(sampler.size, sampler.emphasis) for sampler in self._samplers]
        return repr((self.front_end.signature(), self.views, self.seed, settings))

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


def warn_of_silence(count: int, name: Any) -> None:
    """Say how many of a source's clips were skipped, if any."""
    if count:
        warnings.warn(f"Skipped {count} silent training clip(s) of source {name!r}.", stacklevel=2)


def sample_source(
    sampler: ClipSampler, clips: Sequence[Clip], name: Any, speed_change: float, remember: bool
) -> list[Sample] | None:
    """Sample one source's clips, each at unit level. Return None if all are silent.

    With `remember`, the other candidates of a search find the sample in the cache.
    """
    waveforms, front_end = [clip.waveform for clip in clips], sampler.front_end
    draw = partial(_draw, sampler, clips, speed_change)
    # Only our own front ends are sure to be described in full by their signature.
    known = type(front_end) in (STFTTransformer, ScatteringTransformer)
    if remember and known and all(isinstance(waveform, np.ndarray) for waveform in waveforms):
        digests = np.frombuffer(b"".join(parallel_map(digest, waveforms)), np.uint8)
        heard, *arrays = analyses.get(f"{sampler.signature()} {speed_change}", digests, draw)
    else:
        heard, *arrays = draw()
    warn_of_silence(int(np.sum(heard == 0)), name)
    samples = list(map(Sample, arrays[::2], arrays[1::2]))
    return samples if len(samples) == len(sampler.views) else None


def _draw(sampler: ClipSampler, clips: Sequence[Clip], speed_change: float) -> list[Array]:
    """Return how much of each clip has sound, then each view's frames and weights."""

    def offer(job: tuple[int, int]) -> int:
        index, variant = job
        clip, heard = clips[index], 0
        cached = not isinstance(clip.waveform, DeferredClip)
        for number, piece in enumerate(pieces(clip.waveform)):
            if rms := level(piece):
                heard += piece.shape[0]
                if variant:
                    piece = change_speed(piece, 1 + speed_change * (-1) ** variant)
                played = Clip(piece, None if variant else clip.levels)
                gain = rms**-sampler.front_end.power
                sampler.offer(played, (index, variant, number), gain, cached=cached)
        return heard

    heard = parallel_map(offer, product(range(len(clips)), [0]))
    if speed_change and sum(heard) < SCARCE_SECONDS * sampler.front_end.sample_rate:
        parallel_map(offer, product(np.flatnonzero(heard).tolist(), [1, 2]))
    return [np.array(heard), *chain.from_iterable(filter(None, sampler.samples()))]
