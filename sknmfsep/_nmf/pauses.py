"""Atoms for a source that was never heard, from the frames in which the others are quiet."""

import numpy as np

from .._utils.arrays import TINY, Array, cast, to_numpy
from .frames import normalise
from .updates import ATOM_FLOOR

# Frames this far under the loudest are digital silence, which says nothing of the noise.
_SILENT_DB = 90


def pause_atoms(frames: Array, n_atoms: int, share: float, width_db: float) -> Array:
    """Return unit-norm means of the quietest `share` of the frames, from the quietest upwards.

    Frames count by how near their loudness is to an atom's, so that no ranking makes it jump.
    """
    unit, lengths = normalise(frames)
    decibels = 20 * np.log10(to_numpy(lengths)[:, 0].astype(float) + TINY**2)
    heard = decibels[decibels >= decibels.max() - _SILENT_DB]
    centres = np.quantile(heard, share * (np.arange(n_atoms) + 0.5) / n_atoms)
    distances = ((decibels - centres[:, None]) / width_db) ** 2
    weights = np.exp(np.maximum(distances.min(axis=1, keepdims=True) - distances, -40) / 2)
    return normalise(cast(weights, unit) @ unit)[0] + ATOM_FLOOR
