"""The separation loss, and its gradient in the masks."""

from typing import NamedTuple

from .._utils.arrays import Array, namespace, row_sums

# An error 25 dB under the mixture is good enough, or easy clips would take all the effort.
_ERROR_FLOOR = 3e-3


class Batch(NamedTuple):
    """Mixtures' frames, and what a mask's error is in each band of each of their sources.

    With a mask ``m``, the squared error is ``(1-m)^2 own + m^2 others - 2 m (1-m) crossed``. These
    three have the shape (n_sources, n_clips * n_frames, n_bands), and each clip's mixture has
    unit energy. `weights` has one value per source, and sums to one.
    """

    frames: Array
    own: Array
    others: Array
    crossed: Array
    weights: Array


def mask_loss(masks: Array, batch: Batch) -> tuple[Array, Array]:
    """Return the weighted mean of each clip and source's log squared error, and its gradient."""
    xp, rest, by_clip = namespace(masks), 1 - masks, (masks.shape[0], batch.frames.shape[0], -1)
    lost = rest * batch.own - masks * batch.crossed
    leaked = masks * batch.others - rest * batch.crossed
    errors = xp.abs(row_sums(xp.reshape(rest * lost + masks * leaked, by_clip))) + _ERROR_FLOOR
    scale = batch.weights[:, None, None] * (2 / by_clip[1]) / errors
    loss = xp.sum(xp.mean(xp.log(errors[..., 0]), axis=1) * batch.weights)
    return loss, xp.reshape(xp.reshape(leaked - lost, by_clip) * scale, masks.shape)
