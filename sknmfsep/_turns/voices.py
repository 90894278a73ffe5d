"""Finding the voices of a recording with no labels, by clustering stretches of about a second."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.linalg import eigh

from .classifier import compressed

#: A window is two strides of this many frames of speech.
STRIDE = 32
_CODEBOOK_SIZES = 8, 8, 16, 16
_COMPONENTS = 64
# Each window's neighbours in the graph, as shares of an equal cluster.
_NEIGHBOURHOODS = 0.12, 0.2, 0.3, 0.5


class Clusters(NamedTuple):
    """The places of each cluster's surest frames, and how alike the closest two clusters are."""

    cores: list[np.ndarray]
    #: From 0, for clusters with no tie between them, to 1 for a cut through a single voice.
    likeness: float


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Return the rows about their mean, at unit length."""
    rows = rows - rows.mean(axis=0)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)


def window_sums(values: np.ndarray) -> np.ndarray:
    """Sum the first axis over windows of two strides."""
    sums = (
        values[: len(values) // STRIDE * STRIDE].reshape(-1, STRIDE, *values.shape[1:]).sum(axis=1)
    )
    return sums[1:] + sums[:-1]


def describe_windows(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Describe each window by how it shifts the centres of the recording's kinds of sound.

    That takes out what is said, and leaves how the voice says it.
    """
    logs = compressed(frames[:, None])[:, 0]
    logs -= logs.mean(axis=0)
    values, vectors = np.linalg.eigh(logs.T @ logs / len(logs))
    white = logs @ (vectors / np.sqrt(np.abs(values) + 1e-4))[:, ::-1][:, :_COMPONENTS]
    shifts, size = [], len(white) // STRIDE * STRIDE
    for count in _CODEBOOK_SIZES:
        centres = white[rng.choice(len(white), count, replace=False)]
        for _ in range(10):
            nearest = np.argmax(white[::3] @ centres.T - (centres**2).sum(axis=1) / 2, axis=1)
            members = np.eye(count, dtype=np.float32)[nearest]
            centres = members.T @ white[::3] / (members.sum(axis=0)[:, None] + 1e-3)
        scores = white[:size] @ centres.T - (centres**2).sum(axis=1) / 2
        shares = np.exp(scores - scores.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
        sums = shares.reshape(-1, STRIDE, count).mT @ white[:size].reshape(
            -1, STRIDE, white.shape[1]
        )
        counts = window_sums(shares)[..., None]
        shift = (sums[1:] + sums[:-1] - counts * centres) / np.sqrt(counts + 4)
        shifts.append(shift.reshape(len(shift), -1))
    return unit_rows(np.hstack(shifts))


def cluster(similarity: np.ndarray, counts: list[int]) -> list[Clusters]:
    """Cut the graph of windows into each of these numbers of clusters, by its eigenvectors."""
    size, places = len(similarity), np.arange(len(similarity))
    # Windows that share frames are alike for that reason alone.
    similarity = np.where(np.abs(places[:, None] - places) < 2, -np.inf, similarity)
    spectra = []
    for share in _NEIGHBOURHOODS:
        near = min(max(int(share * size / counts[0]), 4), size - 3)
        ties = 1.0 * (similarity >= np.partition(similarity, -near, axis=1)[:, -near, None])
        scale = (ties + ties.T).sum(axis=1) ** -0.5
        top = size - max(counts) - 1, size - 1
        spectra.append(eigh((ties + ties.T) * scale * scale[:, None], subset_by_index=top))

    def cut(count: int) -> Clusters:
        ratios = [(1.01 - values[-count]) / (1.01 - values[-count - 1]) for values, _ in spectra]
        points = spectra[int(np.argmin(ratios))][1][:, -count:]
        points = points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-9)
        trials = (kmeans2(points, count, minit="++", seed=seed) for seed in range(6))
        centres, labels = min(
            trials, key=lambda found: np.square(points - found[0][found[1]]).sum()
        )
        margins = np.diff(np.sort(points @ centres.T, axis=1)[:, -2:])[:, 0]
        cores = []
        for members in (np.flatnonzero(labels == label) for label in range(count)):
            surest = members[np.argsort(-margins[members])[: (len(members) + 1) // 2]]
            cores.append(np.unique(surest[:, None] * STRIDE + np.arange(2 * STRIDE)))
        return Clusters(cores, float(min(ratios)) if all(map(len, cores)) else 1.0)

    return [cut(count) for count in counts]
