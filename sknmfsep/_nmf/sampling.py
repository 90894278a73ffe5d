"""A bounded, unbiased sample of any number of frames."""

import threading
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Array, namespace, take, to_numpy
from .frames import normalise, norms, stack_context


class Sample(NamedTuple):
    """Frames of unit norm in random order, and the weight of each in the objective."""

    frames: Array
    weights: np.ndarray


def weigh(lengths: np.ndarray, emphasis: float) -> np.ndarray:
    """Return frames' weights; under a beta divergence a frame counts as its norm to the beta."""
    return np.power(lengths, emphasis, out=np.zeros(len(lengths)), where=lengths > 0)


class Candidates(NamedTuple):
    """Frames that may enter the sample, with their weight, priority and place in the shuffle."""

    frames: Array
    weights: np.ndarray
    priorities: np.ndarray
    places: np.ndarray


class FrameSampler:
    """Priority sampling (Duffield, Lund and Thorup 2007) of frames, by a power of their norms.

    Loud frames, which decide a separation's score, are all kept. Quiet ones are kept by lot, and
    then count for those left out.
    """

    def __init__(self, size: int, context: int, emphasis: float = 1.0) -> None:
        self.size, self.context, self.emphasis = size, context, emphasis
        self._held: list[Candidates] = []
        self._threshold = 0.0
        self._lock = threading.Lock()

    def offer(self, frames: Array, own: slice, gain: float, rng: np.random.Generator) -> None:
        """Consider the frames `own`, weighted by `gain`; the order of calls does not matter."""
        weights = weigh(to_numpy(norms(frames[own, :]))[:, 0].astype(float) * gain, self.emphasis)
        lots, places = rng.random((len(weights), 2)).T
        priorities = weights / (1 - lots)
        rows = np.flatnonzero(priorities > self._threshold)
        if not len(rows):
            return
        unit, _ = normalise(stack_context(frames, self.context, rows + own.start))
        with self._lock:
            self._held.append(Candidates(unit, weights[rows], priorities[rows], places[rows]))
            if sum(len(held.weights) for held in self._held) > 1.5 * self.size:
                self._prune()

    def _prune(self) -> None:
        priorities = np.concatenate([held.priorities for held in self._held])
        if len(priorities) > self.size:
            cut = np.partition(priorities, -self.size - 1)[-self.size - 1]
            self._threshold = max(self._threshold, cut)
        kept = []
        for frames, *columns in self._held:
            rows = np.flatnonzero(columns[1] > self._threshold)
            if len(rows):
                kept.append(Candidates(take(frames, rows), *(column[rows] for column in columns)))
        self._held = kept

    def sample(self) -> Sample | None:
        """Return the sample, or None if every frame was zero."""
        if self._held:
            self._prune()
        if not self._held:
            return None
        frames, weights, _, places = zip(*self._held)
        order = np.argsort(np.concatenate(places))
        joined = namespace(frames[0]).concat(list(frames))
        return Sample(
            take(joined, order), np.maximum(np.concatenate(weights), self._threshold)[order]
        )
