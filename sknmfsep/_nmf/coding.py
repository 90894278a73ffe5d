"""Finding activations for atoms that are held."""

from .._runtime.arrays import Array, namespace, spans
from .._runtime.threads import parallel_map
from .frames import block_rows, normalise
from .updates import Dictionary, Objective, update_activations


def coding_reach(objective: Objective, n_steps: int) -> int:
    """Return how many frames on each side can affect a frame's activations."""
    return n_steps if objective.continuity else 0


def encode(frames: Array, dictionary: Dictionary, objective: Objective, n_steps: int) -> Array:
    """Return the activations of frames at any level.

    Every frame takes the same number of steps, so its result does not depend on the blocks.
    """
    reach = coding_reach(objective, n_steps)

    def solve(rows: slice) -> Array:
        start = max(rows.start - reach, 0)
        unit, levels = normalise(frames[start : min(rows.stop + reach, frames.shape[0]), :])
        found = update_activations(
            unit, dictionary.flat_start(unit), dictionary, objective, n_steps
        )
        found *= levels
        return found[rows.start - start : rows.stop - start, :]

    blocks = parallel_map(solve, spans(frames.shape[0], block_rows(frames) + 8 * reach))
    return blocks[0] if len(blocks) == 1 else namespace(frames).concat(blocks)
