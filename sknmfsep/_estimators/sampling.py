"""Drawing training frames from clips, a block at a time."""

from collections.abc import Sequence
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from .._audio.mixing import change_speed
from .._audio.validation import DeferredClip
from .._nmf.sampling import FrameSampler, Sample
from .._training.screening import Screening, SourceAudio
from .._utils.arrays import Array
from .._utils.threads import parallel_map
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

    def clear(self) -> None:
        """Forget the frames so far."""
        self._samplers = [FrameSampler(s.size, s.context, s.emphasis) for s in self._samplers]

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


def sample_source(
    sampler: ClipSampler,
    clips: Sequence[Clip],
    speed_change: float,
    usual_rms: float,
    remember: bool,
) -> tuple[list[Sample] | None, Screening]:
    """Sample one source's clips, each at unit level. There is no sample if all are silent.

    With `remember`, the other candidates of a search find the sample in the cache.
    """
    waveforms, front_end = [clip.waveform for clip in clips], sampler.front_end
    audio = SourceAudio(waveforms, front_end.sample_rate, usual_rms)

    def draw() -> list[Array]:
        arrays, screening = audio.screened(lambda: _draw(sampler, audio, clips, speed_change))
        return [*map(np.asarray, screening), *arrays]

    # Only our own front ends are sure to be described in full by their signature.
    known = type(front_end) in (STFTTransformer, ScatteringTransformer)
    if remember and known and all(isinstance(waveform, np.ndarray) for waveform in waveforms):
        digests = np.frombuffer(b"".join(parallel_map(digest, waveforms)), np.uint8)
        found = analyses.get(f"{sampler.signature()} {speed_change}", digests, draw)
    else:
        found = draw()
    samples = list(map(Sample, found[3::2], found[4::2]))
    screening = Screening(float(found[0]), int(found[1]), found[2])
    return samples if len(samples) == len(sampler.views) else None, screening


def _draw(
    sampler: ClipSampler, audio: SourceAudio, clips: Sequence[Clip], speed_change: float
) -> list[Array]:
    """Return each view's frames and weights."""

    def offer(job: tuple[int, int]) -> int:
        index, variant = job
        clip, heard = clips[index], 0
        cached = not isinstance(clip.waveform, DeferredClip)
        for number, (piece, rms, _) in audio.sounds(index):
            heard += piece.shape[0]
            if variant:
                piece = change_speed(piece, 1 + speed_change * (-1) ** variant)
            played = clip if piece is clip.waveform else Clip(piece)
            gain = rms**-sampler.front_end.power
            sampler.offer(played, (index, variant, number), gain, cached=cached)
        return heard

    sampler.clear()
    heard = parallel_map(offer, product(range(len(clips)), [0]))
    if speed_change and sum(heard) < SCARCE_SECONDS * sampler.front_end.sample_rate:
        parallel_map(offer, product(np.flatnonzero(heard).tolist(), [1, 2]))
    return list(chain.from_iterable(filter(None, sampler.samples())))
