"""The classes of a frame: each talker alone, then each pair; and smoothing them over time."""

from itertools import combinations

import numpy as np


def membership(n_talkers: int) -> np.ndarray:
    """Return (n_classes, n_talkers): who talks in each class."""
    alone = np.eye(n_talkers, dtype=np.float32)
    return np.array([*alone, *(a + b for a, b in combinations(alone, 2))])


def transitions(n_talkers: int, stay: float) -> np.ndarray:
    """Return the chances of the next class; mostly one talker joins, leaves or takes over."""
    members = membership(n_talkers).astype(float)
    changes = np.abs(members[:, None] - members).sum(axis=2)
    alone = members.sum(axis=1) == 1
    weights = np.where((changes == 1) | (alone[:, None] & alone), 1.0, 0.05) * (changes > 0)
    return (1 - stay) * weights / weights.sum(axis=1, keepdims=True) + stay * (changes == 0)


def smoothed(evidence: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Return class probabilities from log likelihoods, by the forward-backward rule."""
    likelihoods = np.exp(evidence - evidence.max(axis=1, keepdims=True), dtype=float) + 1e-6
    # Both directions advance in one loop, which halves the cost of Python.
    both, steps = (
        np.stack([likelihoods, likelihoods[::-1]], 1)[:, :, None],
        np.stack([chances, chances.T]),
    )
    expected, belief = np.empty_like(both), np.ones_like(both[0])
    for frame, likelihood in enumerate(both):
        expected[frame] = belief
        belief = (belief * likelihood) @ steps
        if frame % 16 == 0:
            belief /= belief.sum(axis=2, keepdims=True)
    joint = expected[:, 0, 0] * likelihoods * expected[::-1, 1, 0]
    return (joint / joint.sum(axis=1, keepdims=True)).astype(np.float32)
