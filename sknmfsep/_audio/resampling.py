"""Changing the rate, the block size and the channel count of audio on its way through."""

from collections.abc import Iterable, Iterator

import numpy as np


class Resampler:
    """Changes the rate of consecutive blocks of shape (n_samples, n_channels)."""

    def __init__(self, source_rate: int, target_rate: int, n_channels: int) -> None:
        import soxr

        same = source_rate == target_rate
        self._stream = None if same else soxr.ResampleStream(source_rate, target_rate, n_channels)
        self._empty = np.zeros((0, n_channels), np.float32)

    def __call__(self, block: np.ndarray | None) -> np.ndarray:
        """Return what is ready after a block; None ends the signal and returns the rest."""
        samples = self._empty if block is None else np.ascontiguousarray(block)
        if self._stream is None:
            return samples
        return self._stream.resample_chunk(samples, last=block is None)


def regroup(blocks: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """Join consecutive blocks into ones of at least `size` samples, the last aside."""
    held: list[np.ndarray] = []
    count = 0
    for block in blocks:
        held.append(block)
        count += len(block)
        if count >= size:
            yield np.concatenate(held)
            held, count = [], 0
    if count:
        yield np.concatenate(held)


def downmix(audio: np.ndarray) -> np.ndarray:
    """Average the channels, first inverting any that would cancel the loudest."""
    if audio.shape[1] == 1:
        return audio[:, 0]
    scaled = audio / (np.abs(audio).max() or 1)
    products = scaled.T @ scaled
    energies = np.diag(products)
    loudest = energies.argmax()
    opposed = products[loudest] < -0.5 * np.sqrt(energies) * np.sqrt(energies[loudest])
    signs = np.where(opposed == opposed[0], 1, -1)
    return audio @ (signs / audio.shape[1]).astype(np.float32)
