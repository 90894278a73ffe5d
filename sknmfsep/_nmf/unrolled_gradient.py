"""The separation loss, and its gradient through the unrolled solver."""

from typing import NamedTuple

from .._utils.arrays import TINY, Array, full, namespace, row_sums
from .masks import source_slices
from .pyramid import layer_taps, spread_gradient
from .unrolled import LayerRecord, Network, Normalised, Parameters, Record

# An error 25 dB under the mixture is good enough, or easy clips would take all the effort.
_ERROR_FLOOR = 3e-3


class Batch(NamedTuple):
    """Mixtures' frames, and what a mask's error is in each band of each of their sources.

    With a mask ``m``, the squared error is ``(1-m)^2 own + m^2 others - 2 m (1-m) crossed``. These
    three have the shape (n_sources, n_clips * n_frames, n_bands), and each clip's mixture has
    unit energy. `weights` has one value a source, and sums to one.
    """

    frames: Array
    own: Array
    others: Array
    crossed: Array
    weights: Array


def _errors(masks: Array, batch: Batch) -> tuple[Array, Array]:
    """Return each source's squared error in each clip, and half its derivative in the masks."""
    xp, rest = namespace(masks), 1 - masks
    lost = rest * batch.own - masks * batch.crossed
    leaked = masks * batch.others - rest * batch.crossed
    by_clip = xp.reshape(rest * lost + masks * leaked, (masks.shape[0], batch.frames.shape[0], -1))
    return xp.abs(row_sums(by_clip)) + _ERROR_FLOOR, leaked - lost


def _mean_log(errors: Array, batch: Batch) -> Array:
    xp = namespace(errors)
    return xp.sum(xp.mean(xp.log(errors[..., 0]), axis=1) * batch.weights)


def mask_loss(masks: Array, batch: Batch) -> Array:
    """Return the weighted mean, over clips and sources, of the logarithm of the squared error."""
    return _mean_log(_errors(masks, batch)[0], batch)


def _column_sums(rows: Array) -> Array:
    return full((rows.shape[0],), 1.0, rows) @ rows


def _through_normalisation(gradient: Array, normalised: Normalised) -> Array:
    rows, factor = normalised
    gradient -= rows * (row_sums(gradient * rows) / rows.shape[1])
    gradient *= factor
    return gradient


def _through_masks(
    network: Network, activations: Array, batch: Batch, gradients: Parameters
) -> tuple[Array, Array]:
    """Return the loss and its gradient in the last activations."""
    xp, n_clips = namespace(activations), batch.frames.shape[0]
    parts = network.parts(activations)
    masks = network.masks(parts)
    errors, slopes = _errors(masks, batch)
    scale = batch.weights[:, None, None] * (2 / n_clips) / errors
    d_masks = xp.reshape(xp.reshape(slopes, (*errors.shape[:2], -1)) * scale, masks.shape)
    d_logits = masks * (d_masks - xp.sum(d_masks * masks, axis=0))
    parts += TINY**2
    exponent = network.parameters["mask_power"]
    d_exponent = _column_sums(xp.sum(d_logits * xp.log(parts), axis=0))
    gradients["mask_power"] = d_exponent * xp.sign(exponent)
    d_parts = d_logits * xp.abs(exponent) / parts
    sources = [(d_parts[i, ...], own) for i, own in enumerate(source_slices(network.sizes))]
    d_atoms = xp.concat([activations[:, own].T @ d_part for d_part, own in sources])
    gradients["log_synthesis"] = d_atoms * network.synthesis
    d_activations = [d_part @ network.synthesis[own, :].T for d_part, own in sources]
    return _mean_log(errors, batch), xp.concat(d_activations, axis=1)


def _through_ratio(
    network: Network, layer: int, saved: LayerRecord, d_step: Array, gradients: Parameters
) -> Array:
    """Return the gradient in the model, from that in the multiplicative step."""
    dictionary, ratio = network.dictionaries[layer], saved.ratio
    d_numerator = d_step / ratio.denominator
    # The denominator's gradient is the negative of this.
    shrink = d_numerator * ratio.numerator
    shrink /= ratio.denominator
    total = _column_sums(shrink)
    gradients[f"log_penalty_{layer}"] = -total * dictionary.penalty
    d_atoms = d_numerator.T @ ratio.upper
    d_atoms -= total[:, None] if ratio.lower is None else shrink.T @ ratio.lower
    upper_slope, lower_slope = network.divergence.slopes(ratio.model, ratio.upper, ratio.lower)
    terms = []
    for slope, d_sum in ((upper_slope, d_numerator), (lower_slope, shrink)):
        if slope is not None:
            slope *= (d_sum if d_sum is d_numerator else -d_sum) @ dictionary.atoms
            terms.append(slope)
    d_model = sum(terms[1:], terms[0])
    d_atoms += saved.activations.T @ d_model
    gradients[f"log_atoms_{layer}"] = d_atoms * dictionary.atoms
    return d_model


def _through_layer(
    network: Network,
    layer: int,
    record: Record,
    d_activations: Array,
    d_state: Array,
    gradients: Parameters,
) -> Array:
    """Return the gradient in a layer's input activations, and add to that in the prior's state."""
    xp, p, saved = namespace(d_activations), network.parameters, record.layers[layer]
    n_atoms = d_activations.shape[1]
    d_activations *= saved.gain
    d_exponent = saved.damping * saved.damping
    d_exponent *= saved.damping
    d_exponent *= d_activations
    d_exponent *= saved.activations
    gradients[f"step_{layer}"] = _column_sums(d_exponent * saved.log_step)
    gradients[f"prior_out_{layer}"] = saved.after.rows.T @ d_exponent
    d_state += _through_normalisation(d_exponent @ p[f"prior_out_{layer}"].T, saved.after)
    d_hidden = xp.astype(saved.hidden > 0, d_state.dtype)
    d_hidden *= d_state
    gradients[f"prior_bias_{layer}"] = _column_sums(d_hidden)
    gradients[f"prior_mix_{layer}"] = saved.context.T @ d_hidden
    taps = layer_taps(layer, network.causal)
    d_rows = spread_gradient(d_hidden @ p[f"prior_mix_{layer}"].T, taps, record.n_clips)
    d_state += _through_normalisation(d_rows, saved.before)
    gradients[f"prior_in_{layer}"] = saved.evidence.T @ d_state
    d_product = d_state @ p[f"prior_in_{layer}"][:n_atoms, :].T
    d_product /= saved.shifted
    d_product *= record.loudness
    d_step = d_state @ p[f"prior_in_{layer}"][n_atoms:, :].T
    d_exponent *= p[f"step_{layer}"]
    d_step += d_exponent
    d_step /= saved.step
    d_step += d_product * saved.activations
    d_product *= saved.step
    d_activations += d_product
    d_model = _through_ratio(network, layer, saved, d_step, gradients)
    d_activations += d_model @ network.dictionaries[layer].atoms.T
    return d_activations


def loss_and_gradients(network: Network, batch: Batch) -> tuple[Array, Parameters]:
    """Return a batch's loss, and its gradient in every parameter."""
    xp = namespace(batch.frames)
    activations, _, record = network.forward(batch.frames, keep=True)
    gradients: Parameters = {}
    loss, d_activations = _through_masks(network, activations, batch, gradients)
    d_state = xp.zeros_like(record.layers[0].hidden)
    for layer in reversed(range(len(record.layers))):
        d_activations = _through_layer(network, layer, record, d_activations, d_state, gradients)
    gradients["prior_frames"] = record.compressed.T @ d_state
    # The flat start is divided by the sum of the first layer's atoms.
    first = network.dictionaries[0].atoms
    d_sum = xp.sum(d_activations * record.layers[0].activations) / xp.sum(first)
    gradients["log_atoms_0"] -= d_sum * first
    return loss, gradients
