"""A bounded part of a recording of any length, spread evenly over it."""

from typing import NamedTuple

import numpy as np

from .._utils.arrays import to_numpy
from .blocks import Block, Signal

_PIECE, _MOST_SAMPLES = 2**19, 40 * 2**19


class Excerpt(NamedTuple):
    """Pieces end to end as (n_channels, n_samples); `stride` pieces lie between their starts."""

    audio: np.ndarray
    stride: int

    def place(self, sample: int) -> int:
        """Return where in the recording a sample of the excerpt lies."""
        return sample // _PIECE * _PIECE * self.stride + sample % _PIECE


def excerpt_of(signal: Signal) -> Excerpt:
    """Return up to 11 minutes of one or two channels at 16 kHz, which is all of most recordings."""
    most = max(_MOST_SAMPLES // _PIECE // max(signal.audio.shape[0], 2), 4)
    kept, stride = list[np.ndarray](), 1

    def piece(block: Block) -> np.ndarray:
        return to_numpy(block.audio)

    for index, audio in enumerate(signal.stream(piece, 0, _PIECE)):
        if index % stride == 0:
            kept.append(audio)
            if len(kept) > most:
                kept, stride = kept[::2], 2 * stride
    return Excerpt(np.concatenate([to_numpy(signal.audio)[:, :0], *kept], axis=1), stride)
