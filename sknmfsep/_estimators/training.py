"""The discriminative training loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from tqdm.auto import tqdm

from .._nmf.optimiser import Optimiser, schedule
from .._nmf.unrolled import Network, Parameters
from .._nmf.unrolled_gradient import Batch, loss_and_gradients, mask_loss
from .._utils.arrays import Array
from .._utils.threads import parallel_map
from .draws import MixtureDraws

DECIBELS = 10 / np.log(10)
# A fixed number of shards gives the same model for any number of threads.
_SHARDS = 2
_CHECKS = 20
# A few seconds of held-out audio cannot tell steps this close apart, and later ones are better.
_SCARCE_TOLERANCE_DB = 0.25


@dataclass(frozen=True)
class Trained:
    """The best network with its step and score, each step's loss, and each check's result."""

    network: Network
    step: int
    score: float
    losses: np.ndarray
    checks: list[tuple[int, float]]
    interrupted: bool


def held_out_score(masks_of: Callable[[Array], Array], batches: Sequence[Batch]) -> float:
    """Return how far the error lies under the mixture, in dB."""
    losses = parallel_map(lambda batch: float(mask_loss(masks_of(batch.frames), batch)), batches)
    return float(-DECIBELS * np.mean(losses))


def _network_score(network: Network, batches: Sequence[Batch]) -> float:
    return held_out_score(lambda x: network.masks(network.parts(network.forward(x)[0])), batches)


def train(
    network: Network,
    draws: MixtureDraws,
    held_out: Sequence[Batch],
    *,
    n_steps: int,
    batch_size: int,
    rate: float,
    seed: Sequence[int],
    verbose: bool,
) -> Trained:
    """Train on fresh mixtures, and keep the parameters that do best on the held-out ones."""
    optimiser, losses = Optimiser(network.parameters), []
    first_score = _network_score(network, held_out)
    best, checks = (network, 0, first_score), [(0, first_score)]
    tolerance = _SCARCE_TOLERANCE_DB if any(draws.scarce) else 0.0
    sizes = [len(shard) for shard in np.array_split(range(batch_size), min(_SHARDS, batch_size))]
    interval = max(n_steps // _CHECKS, 10)
    # An average of recent steps is steadier than the last, most of all while the rate is high.
    average, forgetting = network.parameters, min(1.0, 16 / interval)

    def shard(job: tuple[Network, int, int]) -> tuple[Array, Parameters]:
        current, step, index = job
        rng = np.random.default_rng([*seed, step, index])
        return loss_and_gradients(current, draws.batch(sizes[index], rng))

    def check(step: int) -> None:
        nonlocal best
        candidate = replace(network, parameters=average)
        score = _network_score(candidate, held_out)
        if score > max(first_score, max(earlier for _, earlier in checks) - tolerance):
            best = candidate, step, score
        checks.append((step, score))
        progress.set_postfix_str(f"held out {score:.2f} dB")

    progress, interrupted = tqdm(range(n_steps), desc="Training", disable=not verbose), False
    try:
        for step in progress:
            results = parallel_map(shard, [(network, step, index) for index in range(len(sizes))])
            shards = [gradients for _, gradients in results]
            parameters = optimiser.step(network.parameters, shards, rate * schedule(step, n_steps))
            network = replace(network, parameters=parameters)
            losses.append(sum(loss for loss, _ in results) / len(results))
            remaining = n_steps - step - 1
            if remaining % 4 == 0:
                average = {k: v + forgetting * (parameters[k] - v) for k, v in average.items()}
            if remaining % interval == 0:
                check(step + 1)
    except KeyboardInterrupt:
        interrupted = True
        if len(losses) > checks[-1][0]:
            check(len(losses))
    return Trained(
        *best, DECIBELS * np.array([float(loss) for loss in losses]), checks, interrupted
    )
