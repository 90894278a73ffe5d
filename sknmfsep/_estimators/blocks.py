"""Separating audio in overlapping blocks, so that memory does not grow with its length."""

from collections.abc import Callable
from math import isfinite

from .._utils.arrays import Array, full, namespace
from .._utils.threads import parallel_map
from ..frontends._base import own_frames
from .mask_model import MaskModel
from .sampling import Clip, ClipSampler

_ADAPTATION_FRAMES = 4096


def total_reach(model: MaskModel) -> int:
    """Return how many samples on either side an output sample can depend on."""
    return 2 * model.front_end.reach_ + (model.reach + 1) * model.front_end.hop_lengths_[0]


def adaptation_sampler(model: MaskModel) -> ClipSampler:
    """Return the sampler that collects what a model must learn from a mixture."""
    return ClipSampler(model.front_end, model.adaptation, _ADAPTATION_FRAMES, seed=0)


def adapt(model: MaskModel, clip: Clip) -> MaskModel:
    """Return the model for one clip."""
    if not model.adaptation:
        return model
    sampler = adaptation_sampler(model)
    sampler.offer(clip, (), 1.0)
    return model.adapted(sampler.samples())


def apply_masks(model: MaskModel, waveform: Array, masks: Array) -> Array:
    """Return the sources of one block, as (n_sources, n_samples)."""
    share = 1 / masks.shape[0]
    xp = namespace(waveform)
    if not isfinite(float(xp.max(masks))):
        raise ValueError(
            "The features or the masks overflowed; scale the audio to a peak near 1, and use less "
            "extreme settings."
        )
    if not model.conserves:
        return model.front_end.synthesise(waveform, masks, share)
    others = model.front_end.synthesise(waveform, masks[:-1, ...], share)
    return xp.concat([others, (waveform - xp.sum(others, axis=0))[None, :]])


def separate_clip(model: MaskModel, clip: Clip, out: Array | None = None) -> Array:
    """Return the sources of a clip, written into `out` if that is given."""
    model = adapt(model, clip)
    if out is None:
        out = full((model.n_outputs, clip.waveform.shape[0]), 0.0, clip.waveform)

    def separate(block: tuple[slice, slice]) -> None:
        outer, inner = block
        masks = model.masks(clip.block_levels(model.front_end, outer))
        sources = apply_masks(model, clip.waveform[outer], masks)
        out[:, outer.start + inner.start : outer.start + inner.stop] = sources[:, inner]

    parallel_map(separate, model.front_end.blocks(clip.waveform, total_reach(model)))
    return out


def framewise(
    model: MaskModel, clip: Clip, compute: Callable[[MaskModel, list[Array]], Array]
) -> Array:
    """Join over blocks what `compute` returns with frames on its last axis but one."""
    model = adapt(model, clip)
    blocks = model.front_end.blocks(clip.waveform, total_reach(model))

    def part(block: tuple[slice, slice]) -> Array:
        own = own_frames(block[1], model.front_end.hop_lengths_[0], block is blocks[-1])
        return compute(model, clip.block_levels(model.front_end, block[0]))[..., own, :]

    return namespace(clip.waveform).concat(parallel_map(part, blocks), axis=-2)
