"""Drawing a source's training frames from its clips, a block at a time."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from .._audio.blocks import Block, Signal
from .._audio.validation import DeferredClip
from .._nmf.sampling import FrameSampler, Sample
from .._stages.views import View
from .._utils.arrays import Array
from .._utils.cache import cache
from .._utils.threads import parallel_map
from ..frontends import Features
from .augmentation import SCARCE_SECONDS, change_speed
from .screening import Screening, SourceAudio


class Sampling(NamedTuple):
    """Everything besides the audio and the front end that decides which frames are drawn."""

    views: tuple[View, ...]
    max_frames: int
    emphasis: float
    speed_change: float
    seed: int


def sample_source(
    clips: Features, sampling: Sampling, usual_rms: float, remember: bool
) -> tuple[list[Sample] | None, Screening]:
    """Sample one source's clips, each at unit loudness. There is no sample if all are silent.

    With `remember`, the other candidates of a search find the sample in the cache.
    """
    audio = SourceAudio(clips.clips.items, clips.sample_rate, usual_rms)

    def draw() -> list[Array]:
        arrays, screening = audio.screened(partial(_draw, clips, audio, sampling))
        return [*map(np.asarray, screening), *arrays]

    key = clips.front_end.cache_key(*audio.clips) if remember else None
    found = cache.get((sampling, key), draw) if key else draw()
    samples = list(map(Sample, found[3::2], found[4::2]))
    screening = Screening(float(found[0]), int(found[1]), found[2])
    return samples if len(samples) == len(sampling.views) else None, screening


def _draw(clips: Features, audio: SourceAudio, sampling: Sampling) -> list[Array]:
    """Return each view's frames and weights."""
    front_end, hops = clips.front_end, clips.front_end.hop_lengths_
    samplers = [
        FrameSampler(sampling.max_frames, v.context, sampling.emphasis) for v in sampling.views
    ]

    def offer_block(key: Sequence[int], gain: float, cached: bool, block: Block) -> None:
        levels = front_end.block_levels(block, cached=cached)
        rng = np.random.default_rng([sampling.seed, *key, block.index])
        for view, sampler in zip(sampling.views, samplers):
            sampler.offer(view.frames(levels, hops), block.own_frames(hops[view.level]), gain, rng)

    def offer(job: tuple[int, int]) -> int:
        (index, variant), heard = job, 0
        clip = audio.clips[index]
        for number, (piece, rms, _) in audio.sounds(index):
            heard += piece.shape[0]
            if variant:
                piece = change_speed(piece, 1 + sampling.speed_change * (-1) ** variant)
            signal = Signal(piece[None, :], clips.levels[index] if piece is clip else None)
            key, cached = (index, variant, number), not isinstance(clip, DeferredClip)
            function = partial(offer_block, key, rms**-front_end.power, cached)
            signal.map(function, front_end.reach_, hops[-1])
        return heard

    heard = parallel_map(offer, product(range(len(clips)), [0]))
    if sampling.speed_change and sum(heard) < SCARCE_SECONDS * front_end.sample_rate:
        parallel_map(offer, product(np.flatnonzero(heard).tolist(), [1, 2]))
    return list(chain.from_iterable(filter(None, (sampler.sample() for sampler in samplers))))
