"""The discriminative training loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from tqdm.auto import tqdm

from .._stages.supervised import SupervisedStage
from .._unrolled.layer import Parameters
from .._unrolled.loss import Batch, mask_loss
from .._unrolled.network import Network
from .._unrolled.optimiser import Optimiser, schedule
from .._utils.arrays import Array, by_device
from .._utils.threads import parallel_map
from .batches import MixtureDraws

DECIBELS = 10 / np.log(10)
# Each shard can take a thread. Their fixed size gives the same model for any number of threads.
_SHARD_CLIPS = 2
_CHECKS = 20
_MOST_STEPS, _STEPS_PER_SECOND = 3000, 17
_HELD_OUT_BATCHES, _HELD_OUT_CLIPS = 12, 4
#: Fewer frames of held-out audio say nothing.
FEWEST_FRAMES = 8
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
    start_score: float


def _score(masks_of: Callable[[Array], Array], batches: Sequence[Batch]) -> float:
    """Return how far the error lies under the mixture, in dB."""
    losses = parallel_map(lambda batch: float(mask_loss(masks_of(batch.frames), batch)[0]), batches)
    return float(-DECIBELS * np.mean(losses))


def _network_score(network: Network, batches: Sequence[Batch]) -> float:
    return _score(lambda frames: network.masks(network.forward(frames)[0])[0], batches)


def train(
    network: Network,
    draws: MixtureDraws,
    start: SupervisedStage,
    held_out_audio: Sequence[np.ndarray],
    *,
    n_steps: int | None,
    batch_size: int,
    rate: float,
    seed: Sequence[int],
    verbose: bool,
) -> Trained:
    """Train on fresh mixtures, and keep the parameters that do best on the held-out ones."""
    seconds = min(map(len, draws.audio)) / start.sample_rate
    n_steps = int(n_steps or min(_MOST_STEPS, max(1, _STEPS_PER_SECOND * seconds)))
    enough = min(map(len, held_out_audio)) >= FEWEST_FRAMES * draws.front_end.hop_lengths_[0]
    checking = replace(draws, audio=held_out_audio if enough else draws.audio, speed_change=0.0)
    held_out = parallel_map(
        lambda index: checking.batch(_HELD_OUT_CLIPS, np.random.default_rng([seed[0], index])),
        range(_HELD_OUT_BATCHES if enough else 1),
    )
    start_score = _score(start.band_masks, held_out)
    optimiser, losses = Optimiser(network.parameters, network.rules), []
    first_score = _network_score(network, held_out)
    best, checks = (network, 0, first_score), [(0, first_score)]
    tolerance = _SCARCE_TOLERANCE_DB if any(draws.scarce) else 0.0
    n_shards = -(-batch_size // by_device(draws.like, _SHARD_CLIPS))
    sizes = [len(shard) for shard in np.array_split(range(batch_size), n_shards)]
    interval = max(n_steps // _CHECKS, 10)
    # An average of recent steps is steadier than the last, most of all while the rate is high.
    average, forgetting = network.parameters, min(1.0, 16 / interval)

    def shard(job: tuple[Network, int, int]) -> tuple[Array, Parameters]:
        current, step, index = job
        rng = np.random.default_rng([*seed, step, index])
        return current.loss_and_gradients(draws.batch(sizes[index], rng))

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
    curve = DECIBELS * np.array([float(loss) for loss in losses])
    return Trained(*best, curve, checks, interrupted, start_score)
