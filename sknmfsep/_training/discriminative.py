"""Where discriminative training starts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._audio.validation import Clips
from .._stages.supervised import SupervisedStage
from .._stages.unrolled import UnrolledStage
from .._unrolled.network import Network, initial_parameters
from .._unrolled.time_scales import loudness_span, time_scales
from .._utils.arrays import Array, cast
from ..frontends import Features
from ..frontends._analyser import Analyser
from .dictionaries import Recipe, learn_dictionaries


def supervised_start(
    audio: Mapping[Any, Array], front_end: Analyser, recipe: Recipe, like: Array
) -> SupervisedStage:
    """Return the stage that training must beat."""
    clips = {k: Features(Clips([cast(own, like)], False), front_end) for k, own in audio.items()}
    return SupervisedStage(front_end, learn_dictionaries(clips, recipe).codebooks, recipe.objective)


def unroll(
    start: SupervisedStage, n_layers: int, width: int, causal: bool, mask_power: float, seed: int
) -> UnrolledStage:
    """Return a network whose layers are plain updates on the start's atoms."""
    (codebook,), divergence = start.codebooks, start.objective.divergence
    scales = time_scales(n_layers, causal)
    parameters = initial_parameters(
        codebook.atoms,
        codebook.penalty,
        scales,
        n_bands=start.view.n_bands,
        width=width,
        step=1.5 * divergence.safe_exponent,
        mask_power=mask_power / start.front_end.power,
        rng=np.random.default_rng(seed),
    )
    network = Network(parameters, start.sizes, divergence, scales, loudness_span(causal))
    return UnrolledStage(start.front_end, start.view, network)
