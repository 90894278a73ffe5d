"""The weights that the package ships; doc/model_card.md says how they were made."""

from functools import cache
from pathlib import Path

import numpy as np

SPEECH_MODEL = Path(__file__).with_name("speech.npz")


@cache
def refiner_weights() -> dict[str, np.ndarray]:
    """Return the refiner's weights in float16, shared by every model that uses them."""
    with np.load(Path(__file__).with_name("refiner.npz")) as file:
        weights = dict(file)
    for array in weights.values():
        array.flags.writeable = False
    return weights
