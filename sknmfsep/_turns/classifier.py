"""A small network that tells a frame's class, trained on mixtures drawn from lone talkers."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .._utils.arrays import TINY, spans
from .classes import membership

Layers = list[np.ndarray]
#: A talker's frames of magnitudes, and the rows that may be the centre of an example.
Pool = tuple[np.ndarray, np.ndarray]

OFFSETS = np.array([-4, -2, 0, 2, 4])
_COMPONENTS, _HIDDEN, _BATCH = 64, (128, 64), 256
# Without much noise on its inputs, the network takes any unfamiliar frame for a pair.
_FLOOR, _INPUT_NOISE, _DROPOUT, _RATE, _RATIO_DB = 0.02, 1.0, 0.15, 3e-3, 5.0


def compressed(windows: np.ndarray) -> np.ndarray:
    """Return the logarithms of (n, n_offsets, n_bands), each window against its own mean."""
    means = windows.reshape(len(windows), -1).mean(axis=1)[:, None, None]
    return np.log(windows / (means + TINY**2) + _FLOOR)


def windows_at(frames: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return each row with its neighbours."""
    return frames.take(rows[:, None] + OFFSETS, axis=0, mode="clip")


def whitening(pools: Sequence[Pool]) -> Layers:
    """Return the matrix and the bias that give a frame uncorrelated components of unit variance."""
    logs = np.concatenate(
        [compressed(windows_at(f, r[:: 1 + len(r) // 4000]))[:, 2] for f, r in pools]
    )
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(logs.T, bias=True)))
    matrix = (vectors / np.sqrt(np.abs(values) + 1e-2))[:, ::-1][:, :_COMPONENTS].astype(np.float32)
    return [matrix, -logs.mean(axis=0) @ matrix]


def untrained(pools: Sequence[Pool], rng: np.random.Generator) -> Layers:
    """Return the whitening, then a matrix and a bias for each layer."""
    layers = whitening(pools)
    for rows, columns in pairwise(
        [len(OFFSETS) * layers[1].size, *_HIDDEN, len(membership(len(pools)))]
    ):
        layers += [rng.normal(0, rows**-0.5, (rows, columns)), np.zeros(columns)]
    return [layer.astype(np.float32) for layer in layers]


def _inputs(layers: Layers, windows: np.ndarray) -> np.ndarray:
    white = compressed(windows).reshape(-1, windows.shape[2]) @ layers[0] + layers[1]
    return white.reshape(len(windows), -1)


def _forward(layers: Layers, inputs: np.ndarray, keep: Sequence[np.ndarray] = ()) -> Layers:
    """Return each layer's input, and last the log probabilities."""
    values = [inputs]
    for index in range(2, len(layers) - 2, 2):
        hidden = np.maximum(values[-1] @ layers[index] + layers[index + 1], 0)
        values.append(hidden * keep[len(values) - 1] if keep else hidden)
    logits = values[-1] @ layers[-2] + layers[-1]
    logits -= logits.max(axis=1, keepdims=True)
    return [*values, logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))]


def log_probabilities(layers: Layers, frames: np.ndarray) -> np.ndarray:
    """Return (n_frames, n_classes)."""
    rows = np.arange(len(frames))
    return np.concatenate(
        [
            _forward(layers, _inputs(layers, windows_at(frames, rows[cut])))[-1]
            for cut in spans(len(rows), 512)
        ]
    )


def train(layers: Layers, pools: Sequence[Pool], n_steps: int, rng: np.random.Generator) -> Layers:
    """Return the layers after some steps of Adam, half of each batch being pairs."""
    n_talkers, members = len(pools), membership(len(pools))
    talkers = np.array([np.flatnonzero(row)[[0, -1]] for row in members])
    frames = np.concatenate([own / own[rows].mean() for own, rows in pools])
    starts = np.cumsum([0, *(len(own) for own, _ in pools)])
    rows = np.concatenate([own + start for (_, own), start in zip(pools, starts)])
    counts = np.array([len(own) for _, own in pools])
    layers, half = [layer.copy() for layer in layers], _BATCH // 2
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    # Drawing random numbers would cost more than the network, so batches slice fixed tables.
    cosines = 2 * np.cos(rng.uniform(0, np.pi, (8 * half, len(OFFSETS), frames.shape[1]))).astype(
        "f4"
    )
    noise = _INPUT_NOISE * rng.standard_normal((8 * _BATCH, len(layers[2])), np.float32)
    kept = [(rng.random((8 * _BATCH, n)) > _DROPOUT) / np.float32(1 - _DROPOUT) for n in _HIDDEN]

    def part(table: np.ndarray, size: int = _BATCH) -> np.ndarray:
        return table[(first := rng.integers(len(table) - size)) : first + size]

    def draw(who: np.ndarray) -> np.ndarray:
        return windows_at(
            frames, rows[(np.cumsum(counts) - counts)[who] + rng.integers(counts[who])]
        )

    for step in range(1, n_steps + 1):
        classes = np.r_[
            rng.integers(n_talkers, size=half), rng.integers(n_talkers, len(members), half)
        ]
        windows, second = draw(talkers[classes, 0]), draw(talkers[classes[half:], 1])
        second *= 10 ** (rng.normal(0, _RATIO_DB / 20, (half, 1, 1))).astype("f4")
        # Two sounds in one band add with a random phase.
        first = windows[half:]
        windows[half:] = np.sqrt(
            np.abs(first * first + second * (second + first * part(cosines, half)))
        )
        keep = [part(table) for table in kept]
        *values, logs = _forward(layers, _inputs(layers, windows) + part(noise), keep)
        error = np.exp(logs)
        error[np.arange(_BATCH), classes] -= 1
        rate = _RATE * min(step / 20, 1, 2 * (1 - step / (n_steps + 1))) * (1 - 0.99**step) ** 0.5
        for depth in reversed(range(len(values))):
            gradients = values[depth].T @ error, error.sum(axis=0)
            if depth:
                error = (error @ layers[2 + 2 * depth].T) * (values[depth] > 0) * keep[depth - 1]
            for index, gradient in enumerate(gradients, start=2 + 2 * depth):
                means[index] += 0.1 * (gradient - means[index])
                squares[index] += 0.01 * (gradient * gradient - squares[index])
                layers[index] -= rate * (
                    means[index] / np.sqrt(squares[index] + 1e-8) + 0.1 * layers[index]
                )
    return layers
