"""The weights that the package ships; doc/model_card.md says how they were made."""

from functools import cache
from pathlib import Path

import numpy as np

from .._refiner.network import Refiner

SPEECH_MODEL = Path(__file__).with_name("speech.npz")


@cache
def shipped_refiner() -> Refiner:
    """Return the refiner, which every model that uses it shares."""
    with np.load(Path(__file__).with_name("refiner.npz")) as file:
        weights = dict(file)
    for array in weights.values():
        array.flags.writeable = False
    return Refiner(weights)
