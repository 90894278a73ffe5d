"""One layer of the unrolled solver, each part beside its gradient.

A layer takes the solver's multiplicative step, raised to a learned power, times a gain from the
temporal prior. The prior keeps a small state for each frame. It reads the activations and the
step, and mixes frames over several time scales. It starts out with no effect.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from .._nmf.divergence import Divergence
from .._nmf.updates import Dictionary, Ratio, activation_ratio
from .._utils.arrays import Array, column_sums, namespace, row_sums
from .time_scales import Taps, spread_gradient

Parameters = dict[str, Array]


class Constants(NamedTuple):
    """What shapes the network's output besides its parameters."""

    #: Values are compressed as ``log(1 + knee * x)``, at a local mean square of one.
    knee: float = 3.0
    #: A layer changes an activation by less than the exponential of this.
    step_bound: float = 8.0
    step_floor: float = 1e-6
    frame_floor: float = 1e-5
    activation_floor: float = 1e-7
    state_floor: float = 1e-2


class Normalised(NamedTuple):
    """Rows scaled to a mean square of about one, and the factor that did it."""

    rows: Array
    factor: Array

    @classmethod
    def of(cls, state: Array, floor: float) -> "Normalised":
        factor = 1 / namespace(state).sqrt(row_sums(state * state) / state.shape[1] + floor)
        return cls(state * factor, factor)

    def backward(self, gradient: Array) -> Array:
        gradient -= self.rows * (row_sums(gradient * self.rows) / self.rows.shape[1])
        gradient *= self.factor
        return gradient


class Trace(NamedTuple):
    """What the gradient needs from a layer's forward pass."""

    activations: Array
    loudness: Array
    ratio: Ratio
    step: Array
    log_step: Array
    shifted: Array
    evidence: Array
    before: Normalised
    context: Array
    hidden: Array
    after: Normalised
    damping: Array
    gain: Array


@dataclass(frozen=True)
class Layer:
    """A layer's parameters, with the time scales of its prior."""

    parameters: Parameters
    taps: Taps
    divergence: Divergence
    constants: Constants

    @cached_property
    def dictionary(self) -> Dictionary:
        """The analysis atoms and their sparsity."""
        atoms, penalty = self.parameters["log_atoms"], self.parameters["log_penalty"]
        return Dictionary(namespace(atoms).exp(atoms), namespace(atoms).exp(penalty))

    def forward(
        self,
        frames: Array,
        loudness: Array,
        activations: Array,
        state: Array,
        in_time: Callable[[Array], Array],
        keep: bool,
    ) -> tuple[Array, Trace | None]:
        """Return the next activations, and the trace if it is kept. `state` is updated in place."""
        xp, p, constants = namespace(frames), self.parameters, self.constants
        ratio = activation_ratio(frames, activations, self.dictionary, self.divergence, keep=keep)
        step = ratio.numerator / ratio.denominator
        step += constants.step_floor
        log_step = xp.log(step)
        shifted = activations * step
        shifted *= loudness
        shifted += 1
        evidence = xp.concat([xp.log(shifted), log_step], axis=1)
        state += evidence @ p["prior_in"]
        before = Normalised.of(state, constants.state_floor)
        context = in_time(before.rows)
        hidden = context @ p["prior_mix"]
        hidden += p["prior_bias"]
        hidden = xp.maximum(hidden, 0.0)
        state += hidden
        after = Normalised.of(state, constants.state_floor)
        exponent = after.rows @ p["prior_out"]
        exponent += log_step * p["step"]
        damping = exponent * exponent
        damping += constants.step_bound**2
        damping = constants.step_bound / xp.sqrt(damping)
        exponent *= damping
        gain = xp.exp(exponent)
        updated = activations * gain
        updated += constants.activation_floor
        parts = ratio, step, log_step, shifted, evidence, before, context, hidden, after
        return updated, Trace(activations, loudness, *parts, damping, gain) if keep else None

    def backward(
        self, trace: Trace, d_activations: Array, d_state: Array, n_clips: int
    ) -> tuple[Array, Parameters]:
        """Return the gradients in the input activations and the parameters; add to `d_state`."""
        xp, p, n_atoms = namespace(d_activations), self.parameters, d_activations.shape[1]
        d_activations *= trace.gain
        d_exponent = trace.damping * trace.damping
        d_exponent *= trace.damping
        d_exponent *= d_activations
        d_exponent *= trace.activations
        gradients = {"step": column_sums(d_exponent * trace.log_step)}
        gradients["prior_out"] = trace.after.rows.T @ d_exponent
        d_state += trace.after.backward(d_exponent @ p["prior_out"].T)
        d_hidden = xp.astype(trace.hidden > 0, d_state.dtype)
        d_hidden *= d_state
        gradients["prior_bias"] = column_sums(d_hidden)
        gradients["prior_mix"] = trace.context.T @ d_hidden
        d_state += trace.before.backward(
            spread_gradient(d_hidden @ p["prior_mix"].T, self.taps, n_clips)
        )
        gradients["prior_in"] = trace.evidence.T @ d_state
        d_product = d_state @ p["prior_in"][:n_atoms, :].T
        d_product /= trace.shifted
        d_product *= trace.loudness
        d_step = d_state @ p["prior_in"][n_atoms:, :].T
        d_exponent *= p["step"]
        d_step += d_exponent
        d_step /= trace.step
        d_step += d_product * trace.activations
        d_product *= trace.step
        d_activations += d_product
        d_activations += self._through_ratio(trace, d_step, gradients) @ self.dictionary.atoms.T
        return d_activations, gradients

    def _through_ratio(self, trace: Trace, d_step: Array, gradients: Parameters) -> Array:
        """Return the gradient in the model, from that in the multiplicative step."""
        dictionary, ratio = self.dictionary, trace.ratio
        d_numerator = d_step / ratio.denominator
        # The denominator's gradient is the negative of this.
        shrink = d_numerator * ratio.numerator
        shrink /= ratio.denominator
        total = column_sums(shrink)
        gradients["log_penalty"] = -total * dictionary.penalty
        d_atoms = d_numerator.T @ ratio.upper
        d_atoms -= total[:, None] if ratio.lower is None else shrink.T @ ratio.lower
        upper_slope, lower_slope = self.divergence.slopes(ratio.model, ratio.upper, ratio.lower)
        terms = []
        for slope, d_sum in ((upper_slope, d_numerator), (lower_slope, shrink)):
            if slope is not None:
                slope *= (d_sum if d_sum is d_numerator else -d_sum) @ dictionary.atoms
                terms.append(slope)
        d_model = sum(terms[1:], terms[0])
        d_atoms += trace.activations.T @ d_model
        gradients["log_atoms"] = d_atoms * dictionary.atoms
        return d_model
