"""Finding activations for atoms that are held."""

import numpy as np

from .._utils.arrays import Array, join, namespace, spans, take, to_numpy
from .._utils.threads import parallel_map
from .frames import block_rows, normalise
from .updates import Dictionary, Objective, frame_losses, update_activations

_FIRST_ROUND = 6
# A row that gains less than this from doubling its steps has a fraction of that left to gain.
_SETTLED = 0.03


def coding_reach(objective: Objective, n_steps: int) -> int:
    """Return how many frames on each side can affect a frame's activations."""
    return n_steps if objective.continuity else 0


def encode(frames: Array, dictionary: Dictionary, objective: Objective, n_steps: int) -> Array:
    """Return the activations of frames at any scale.

    Every frame takes the same number of steps, so its result does not depend on the blocks.
    """
    reach = coding_reach(objective, n_steps)

    def solve(rows: slice) -> Array:
        start = max(rows.start - reach, 0)
        unit, lengths = normalise(frames[start : min(rows.stop + reach, frames.shape[0]), :])
        found = update_activations(
            unit, dictionary.flat_start(unit), dictionary, objective, n_steps
        )
        found *= lengths
        return found[rows.start - start : rows.stop - start, :]

    return join(parallel_map(solve, spans(frames.shape[0], block_rows(frames) + 8 * reach)))


def encode_to_convergence(
    frames: Array, dictionary: Dictionary, objective: Objective, max_steps: int
) -> Array:
    """Return the activations of independent rows, each updated until it has settled.

    The steps double from round to round, and only for the rows that still gain.
    """
    xp = namespace(frames)
    first_round = _FIRST_ROUND * (4 if objective.divergence.beta == 2 else 1)
    first_round *= 1 if objective.accelerated else 4

    def solve(block: slice) -> Array:
        unit, lengths = normalise(frames[block, :])
        active, rows = dictionary.flat_start(unit), np.arange(unit.shape[0])
        losses, done, results, order = np.full(len(rows), np.inf), 0, [], []
        while len(rows):
            steps = min(max(done, first_round), max_steps - done)
            active = update_activations(unit, active, dictionary, objective, steps)
            done += steps
            before, losses = (
                losses,
                to_numpy(frame_losses(unit, active, dictionary, objective))[:, 0],
            )
            gaining = (losses < (1 - _SETTLED) * before) & (done < max_steps)
            if not gaining.all():
                results.append(take(active, np.flatnonzero(~gaining)))
                order.append(rows[~gaining])
                rows, losses, kept = rows[gaining], losses[gaining], np.flatnonzero(gaining)
                unit, active = take(unit, kept), take(active, kept)
        return take(xp.concat(results), np.argsort(np.concatenate(order))) * lengths

    return xp.concat(parallel_map(solve, spans(frames.shape[0], 2 * block_rows(frames))))
