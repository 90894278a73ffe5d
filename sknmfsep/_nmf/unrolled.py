"""The activation update unrolled into a few layers, each with atoms and a prior of its own.

A layer takes the solver's multiplicative step, raised to a learned power, times a gain from the
temporal prior. The prior keeps a small state for each frame. It reads the activations and the
step, and mixes frames through a pyramid of time scales. It starts out with no effect.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._utils.arrays import TINY, Array, cast, namespace, row_sums, to_numpy
from .divergence import Divergence
from .frames import normalise
from .masks import soft_masks, source_slices
from .pyramid import N_SCALES, History, Taps, layer_taps, level_taps, spread, taps_reach
from .updates import Dictionary, Ratio, activation_ratio

Parameters = dict[str, Array]

#: A layer changes an activation by less than the exponential of this.
STEP_BOUND = 8.0
#: Values are compressed as ``log(1 + KNEE * x)``, where frames have a mean square of one nearby.
KNEE = 3.0
STEP_FLOOR = 1e-6
_FRAME_FLOOR, _ACTIVATION_FLOOR, _STATE_FLOOR = 1e-5, 1e-7, 1e-2
_ATOM_OFFSET = 1e-4


def initial_parameters(
    atoms: Array,
    penalty: np.ndarray,
    *,
    n_bands: int,
    n_layers: int,
    width: int,
    step: float,
    mask_power: float,
    rng: np.random.Generator,
) -> Parameters:
    """Return the parameters with which the layers are plain updates on the given atoms.

    Those that must stay positive are logarithms.
    """
    (n_atoms, n_features), logs = atoms.shape, np.log(to_numpy(atoms) + _ATOM_OFFSET)

    def noise(n_inputs: int) -> np.ndarray:
        return rng.standard_normal((n_inputs, width)) / np.sqrt(n_inputs)

    parameters = {
        "log_synthesis": logs[:, :n_bands],
        "mask_power": np.full(n_bands, mask_power),
        "prior_frames": noise(n_features),
    }
    for layer in range(n_layers):
        parameters |= {
            f"log_atoms_{layer}": logs,
            f"log_penalty_{layer}": np.log(penalty + 1e-3),
            f"step_{layer}": np.full(n_atoms, step),
            f"prior_in_{layer}": noise(2 * n_atoms),
            f"prior_mix_{layer}": noise(N_SCALES * width),
            f"prior_bias_{layer}": np.zeros(width),
            f"prior_out_{layer}": np.zeros((width, n_atoms)),
        }
    return {name: cast(value.copy(), atoms) for name, value in parameters.items()}


class Normalised(NamedTuple):
    """Rows scaled to a mean square of about one, and the factor that did it."""

    rows: Array
    factor: Array


class LayerRecord(NamedTuple):
    """What the gradient needs from one layer's forward pass."""

    activations: Array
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


@dataclass
class Record:
    """What the gradient needs from a forward pass."""

    n_clips: int
    loudness: Array
    compressed: Array
    layers: list[LayerRecord] = field(default_factory=list)


def _normalised(state: Array) -> Normalised:
    squares = row_sums(state * state) / state.shape[1] + _STATE_FLOOR
    factor = 1 / namespace(state).sqrt(squares)
    return Normalised(state * factor, factor)


@dataclass(frozen=True)
class Network:
    """The unrolled solver with its parameters."""

    parameters: Parameters
    sizes: tuple[int, ...]
    divergence: Divergence
    causal: bool

    @cached_property
    def dictionaries(self) -> list[Dictionary]:
        """Each layer's analysis atoms and sparsity."""
        p, xp = self.parameters, namespace(self.parameters["mask_power"])
        n_layers = sum(name.startswith("log_atoms_") for name in p)
        return [
            Dictionary(xp.exp(p[f"log_atoms_{layer}"]), xp.exp(p[f"log_penalty_{layer}"]))
            for layer in range(n_layers)
        ]

    @cached_property
    def synthesis(self) -> Array:
        """The atoms that the masks are made from."""
        logs = self.parameters["log_synthesis"]
        return namespace(logs).exp(logs)

    @property
    def reach(self) -> int:
        """How many frames away a frame can have an effect."""
        layers = (layer_taps(layer, self.causal) for layer in range(len(self.dictionaries)))
        return sum(map(taps_reach, [level_taps(self.causal), *layers]))

    def like(self, array: Array) -> "Network":
        """Return the network on the device of `array`."""
        moved = {name: cast(value, array) for name, value in self.parameters.items()}
        if all(moved[name] is value for name, value in self.parameters.items()):
            return self
        return Network(moved, self.sizes, self.divergence, self.causal)

    def forward(
        self, frames: Array, *, history: History | None = None, keep: bool = False
    ) -> tuple[Array, Array, Record]:
        """Return the activations of (n_clips, n_frames, n_features) as rows, for unit-norm frames.

        The frames' norms follow, and the record, which is complete only with `keep`.
        """
        xp, p, (n_clips, _, n_features) = namespace(frames), self.parameters, frames.shape

        def in_time(key: int, rows: Array, taps: Taps) -> Array:
            clips = namespace(rows).reshape(rows, (n_clips, -1, rows.shape[1]))
            return spread(clips, taps) if history is None else history.spread(key, clips, taps)

        unit, levels = normalise(xp.reshape(frames, (-1, n_features)))
        unit += _FRAME_FLOOR
        # Squares of extreme levels need float64, which some devices lack.
        wide = to_numpy(levels).astype(float)
        local = np.sqrt(in_time(-1, wide * wide, level_taps(self.causal))) + TINY**2
        loudness = cast(wide / local, unit) * (KNEE * n_features**0.5)
        record = Record(n_clips, loudness, xp.log(unit * loudness + 1))
        state = record.compressed @ p["prior_frames"]
        activations = self.dictionaries[0].flat_start(unit)
        for layer, dictionary in enumerate(self.dictionaries):
            ratio = activation_ratio(unit, activations, dictionary, self.divergence, keep=keep)
            step = ratio.numerator / ratio.denominator
            step += STEP_FLOOR
            log_step = xp.log(step)
            shifted = activations * step
            shifted *= loudness
            shifted += 1
            evidence = xp.concat([xp.log(shifted), log_step], axis=1)
            state += evidence @ p[f"prior_in_{layer}"]
            before = _normalised(state)
            context = in_time(layer, before.rows, layer_taps(layer, self.causal))
            hidden = context @ p[f"prior_mix_{layer}"]
            hidden += p[f"prior_bias_{layer}"]
            hidden = xp.maximum(hidden, 0.0)
            state += hidden
            after = _normalised(state)
            exponent = after.rows @ p[f"prior_out_{layer}"]
            exponent += log_step * p[f"step_{layer}"]
            damping = exponent * exponent
            damping += STEP_BOUND**2
            damping = STEP_BOUND / xp.sqrt(damping)
            exponent *= damping
            gain = xp.exp(exponent)
            if keep:
                parts = activations, ratio, step, log_step, shifted, evidence, before, context
                record.layers.append(LayerRecord(*parts, hidden, after, damping, gain))
            activations = activations * gain
            activations += _ACTIVATION_FLOOR
        return activations, levels, record

    def parts(self, activations: Array) -> Array:
        """Return each source's model, as (n_sources, n_rows, n_bands)."""
        slices = source_slices(self.sizes)
        return namespace(activations).stack(
            [activations[:, own] @ self.synthesis[own, :] for own in slices]
        )

    def masks(self, parts: Array) -> Array:
        """Return the masks of the sources' models."""
        return soft_masks(parts, namespace(parts).abs(self.parameters["mask_power"]))
