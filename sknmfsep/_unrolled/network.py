"""The layers in a row, and the masks that follow from the last one's activations."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._nmf.divergence import Divergence
from .._nmf.frames import normalise
from .._nmf.masks import soft_masks
from .._utils.arrays import TINY, Array, cast, column_sums, namespace, runs, to_numpy
from .layer import Constants, Layer, Parameters, Trace
from .loss import Batch, mask_loss
from .optimiser import Rule
from .time_scales import History, Taps, spread, taps_reach

_ATOM_OFFSET = 1e-4
_RULES = {
    **dict.fromkeys(["log_synthesis", "mask_power", "log_atoms", "log_penalty", "step"], Rule.NMF),
    **dict.fromkeys(["prior_frames", "prior_in", "prior_mix", "prior_out"], Rule.MATRIX),
    "prior_bias": Rule.BIAS,
}


def initial_parameters(
    atoms: Array,
    penalty: np.ndarray,
    scales: tuple[Taps, ...],
    *,
    n_bands: int,
    width: int,
    step: float,
    mask_power: float,
    rng: np.random.Generator,
) -> Parameters:
    """Return the parameters with which the layers are plain updates on the given atoms.

    Those that must stay positive are logarithms. A layer's have names such as ``0/step``.
    """
    (n_atoms, n_features), logs = atoms.shape, np.log(to_numpy(atoms) + _ATOM_OFFSET)

    def noise(n_inputs: int) -> np.ndarray:
        return rng.standard_normal((n_inputs, width)) / np.sqrt(n_inputs)

    parameters = {
        "log_synthesis": logs[:, :n_bands],
        "mask_power": np.full(n_bands, mask_power),
        "prior_frames": noise(n_features),
    }
    for layer, taps in enumerate(scales):
        parameters |= {
            f"{layer}/log_atoms": logs,
            f"{layer}/log_penalty": np.log(penalty + 1e-3),
            f"{layer}/step": np.full(n_atoms, step),
            f"{layer}/prior_in": noise(2 * n_atoms),
            f"{layer}/prior_mix": noise(len(taps) * width),
            f"{layer}/prior_bias": np.zeros(width),
            f"{layer}/prior_out": np.zeros((width, n_atoms)),
        }
    return {name: cast(value.copy(), atoms) for name, value in parameters.items()}


@dataclass(frozen=True)
class Network:
    """The unrolled solver with its parameters."""

    parameters: Parameters
    sizes: tuple[int, ...]
    divergence: Divergence
    #: The time scales of each layer's prior, and the span of the local loudness.
    scales: tuple[Taps, ...]
    loudness_span: Taps
    constants: Constants = Constants()  # noqa: RUF009

    @cached_property
    def layers(self) -> list[Layer]:
        """The layers, on the same arrays."""
        own: list[Parameters] = [{} for _ in self.scales]
        for name, value in self.parameters.items():
            if layer := name.rpartition("/")[0]:
                own[int(layer)][name.rpartition("/")[2]] = value
        return [Layer(*pair, self.divergence, self.constants) for pair in zip(own, self.scales)]

    @cached_property
    def synthesis(self) -> Array:
        """The atoms that the masks are made from."""
        logs = self.parameters["log_synthesis"]
        return namespace(logs).exp(logs)

    @property
    def rules(self) -> dict[str, Rule]:
        """How the optimiser treats each parameter."""
        return {name: _RULES[name.rpartition("/")[2]] for name in self.parameters}

    @property
    def causal(self) -> bool:
        """Whether no frame depends on a later one."""
        return all(last <= 0 for taps in (*self.scales, self.loudness_span) for _, last in taps)

    @property
    def reach(self) -> int:
        """How many frames away a frame can have an effect."""
        return sum(map(taps_reach, [self.loudness_span, *self.scales]))

    def like(self, array: Array) -> "Network":
        """Return the network on the device of `array`."""
        moved = {name: cast(value, array) for name, value in self.parameters.items()}
        same = all(moved[name] is value for name, value in self.parameters.items())
        return self if same else replace(self, parameters=moved)

    def forward(
        self, frames: Array, history: History | None = None, traces: list[Trace] | None = None
    ) -> tuple[Array, Array, Array]:
        """Return the activations of (n_clips, n_frames, n_features) as rows, for unit-norm frames.

        The frames' norms follow, and the prior's input. `traces` collects what the gradient needs.
        """
        xp, (n_clips, _, n_features) = namespace(frames), frames.shape

        def in_time(key: int, taps: Taps, rows: Array) -> Array:
            clips = namespace(rows).reshape(rows, (n_clips, -1, rows.shape[1]))
            return spread(clips, taps) if history is None else history.spread(key, clips, taps)

        unit, lengths = normalise(xp.reshape(frames, (-1, n_features)))
        unit += self.constants.frame_floor
        # Squares of extreme norms need float64, which some devices lack.
        wide = to_numpy(lengths).astype(float)
        local = np.sqrt(in_time(-1, self.loudness_span, wide * wide)) + TINY**2
        loudness = cast(wide / local, unit) * (self.constants.knee * n_features**0.5)
        compressed = xp.log(unit * loudness + 1)
        state = compressed @ self.parameters["prior_frames"]
        activations = self.layers[0].dictionary.flat_start(unit)
        for key, layer in enumerate(self.layers):
            mix, keep = partial(in_time, key, layer.taps), traces is not None
            activations, trace = layer.forward(unit, loudness, activations, state, mix, keep)
            if traces is not None and trace is not None:
                traces.append(trace)
        return activations, lengths, compressed

    def masks(self, activations: Array, sources: Any = None) -> tuple[Array, Array]:
        """Return each source's mask and model, as (n_sources, n_rows, n_bands)."""
        xp, slices = namespace(activations), runs(self.sizes)
        slices = [slices[source] for source in sources] if sources else slices
        parts = xp.stack([activations[:, own] @ self.synthesis[own, :] for own in slices])
        return soft_masks(parts, xp.abs(self.parameters["mask_power"])), parts

    def _through_masks(self, activations: Array, batch: Batch) -> tuple[Array, Array, Parameters]:
        """Return the loss, and its gradients in the last activations and the masks' parameters."""
        xp, (masks, parts) = namespace(activations), self.masks(activations)
        loss, d_masks = mask_loss(masks, batch)
        d_logits = masks * (d_masks - xp.sum(d_masks * masks, axis=0))
        parts += TINY**2
        exponent = self.parameters["mask_power"]
        d_exponent = column_sums(xp.sum(d_logits * xp.log(parts), axis=0)) * xp.sign(exponent)
        d_parts = d_logits * xp.abs(exponent) / parts
        sources = [(d_parts[i, ...], own) for i, own in enumerate(runs(self.sizes))]
        d_atoms = xp.concat([activations[:, own].T @ d_part for d_part, own in sources])
        d_activations = [d_part @ self.synthesis[own, :].T for d_part, own in sources]
        gradients = {"mask_power": d_exponent, "log_synthesis": d_atoms * self.synthesis}
        return loss, xp.concat(d_activations, axis=1), gradients

    def loss_and_gradients(self, batch: Batch) -> tuple[Array, Parameters]:
        """Return a batch's loss, and its gradient in every parameter."""
        xp, traces = namespace(batch.frames), list[Trace]()
        activations, _, compressed = self.forward(batch.frames, traces=traces)
        loss, d_activations, gradients = self._through_masks(activations, batch)
        d_state = xp.zeros_like(traces[0].hidden)
        for index, layer in reversed(list(enumerate(self.layers))):
            d_activations, own = layer.backward(
                traces[index], d_activations, d_state, batch.frames.shape[0]
            )
            gradients |= {f"{index}/{name}": value for name, value in own.items()}
        gradients["prior_frames"] = compressed.T @ d_state
        # The flat start is divided by the sum of the first layer's atoms.
        first = self.layers[0].dictionary.atoms
        d_sum = xp.sum(d_activations * traces[0].activations) / xp.sum(first)
        gradients["0/log_atoms"] -= d_sum * first
        return loss, gradients
