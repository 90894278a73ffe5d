"""Learning voices from unlabelled frames: clusters for structure, examples for names."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from .activity import Settings, audibility, class_probabilities, decibels, is_speech, lone_frames
from .classifier import Layers, Pool, log_probabilities, train, untrained
from .voices import STRIDE, Clusters, cluster, describe_windows, unit_rows, window_sums

_FIRST_STEPS, _ROUND_STEPS = 400, (250, 250, 250, 500)
_FEWEST_WINDOWS_EACH = 5
# Clusters count as separate voices under this likeness, and as surely so under the second.
_DISTINCT, _VERY_DISTINCT = 0.72, 0.5
# How much more of a cluster than of any other the examples must claim, to give it their name.
_NAMING_MARGIN = 0.1


class Voices(NamedTuple):
    """A classifier, each talker's lone frames, and the doubts that arose."""

    layers: Layers
    alone: list[np.ndarray]
    confusable: bool = False
    #: The frames of a voice that is none of the talkers.
    stranger: np.ndarray | None = None


def example_pools(examples: Sequence[np.ndarray], settings: Settings) -> list[Pool]:
    """Return each talker's frames with the rows that hold speech."""
    loudness = (audibility(decibels(frames, settings), settings) for frames in examples)
    return [
        (frames, np.flatnonzero(is_speech(own) | (own == own.max())))
        for frames, own in zip(examples, loudness)
    ]


def first_classifier(pools: Sequence[Pool], rng: np.random.Generator, effort: float = 1) -> Layers:
    """Train a classifier from the start."""
    return train(untrained(pools, rng), pools, int(effort * _FIRST_STEPS * _share(pools)), rng)


def _share(pools: Sequence[Pool]) -> float:
    """More talkers need more steps, and a few frames far fewer."""
    return len(pools) / 2 * min(1, 0.05 + sum(len(rows) for _, rows in pools) / 2000)


def _clusters(
    frames: np.ndarray, places: np.ndarray | None, n_talkers: int, rng: np.random.Generator
) -> list[Clusters]:
    """Return the clusters for this many talkers and for one more; none if there is too little."""
    if len(frames) < STRIDE * (_FEWEST_WINDOWS_EACH * n_talkers + 1):
        return []
    voices, counts = describe_windows(frames, rng), [n_talkers, n_talkers + 1]
    found = cluster(voices @ voices.T, counts)
    if places is not None:
        seats = unit_rows(window_sums(places))
        seated = cluster(voices @ voices.T + 0.5 * seats @ seats.T, counts)[0]
        # Seats are sharper than voices, but someone may change theirs; so they never add a voice.
        if found[0].likeness > _VERY_DISTINCT > seated.likeness:
            found[0] = seated
    return found


def _named(clusters: Clusters, lone_evidence: np.ndarray) -> np.ndarray | None:
    """Return the cluster of each talker, if the examples clearly say which it is."""
    shares = np.exp(lone_evidence - lone_evidence.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    claims = np.array([shares[core].mean(axis=0) for core in clusters.cores]).T
    talkers, chosen = linear_sum_assignment(-np.log(claims + 1e-3))
    rivals = np.where(np.eye(len(chosen)), 0, claims[:, chosen]).max(axis=1)
    return chosen if (claims[talkers, chosen] > rivals + _NAMING_MARGIN).all() else None


def learn_voices(
    frames: np.ndarray,
    places: np.ndarray | None,
    n_talkers: int,
    examples: Sequence[Pool],
    layers: Layers | None,
    settings: Settings,
    rng: np.random.Generator,
) -> Voices:
    """Self-train on a recording's frames, from examples and their classifier or from nothing.

    `places` describes where each frame's sound comes from, if there are several channels.
    """
    audible = audibility(decibels(frames, settings), settings)
    speech = np.flatnonzero(is_speech(audible))
    found = _clusters(frames[speech], None if places is None else places[speech], n_talkers, rng)
    extra = bool(found) and found[1].likeness < min(found[0].likeness, _VERY_DISTINCT)
    seeds, stranger = None, None
    if layers is None:
        if not found or not all(map(len, found[0].cores)):
            raise ValueError(
                f"There is too little speech to find {n_talkers} voices; give about 3 s of each "
                "at the least, or examples of them."
            )
        seeds = sorted((speech[core] for core in found[0].cores), key=np.min)
        stranger = speech[min(found[1].cores, key=len)] if extra else None
    elif found and found[extra].likeness < _DISTINCT:
        cores = found[extra].cores
        chosen = _named(found[extra], log_probabilities(layers, frames)[speech, :n_talkers])
        if chosen is not None:
            seeds = [speech[cores[index]] for index in chosen]
            stranger = speech[cores[np.setdiff1d(range(len(cores)), chosen)[0]]] if extra else None

    def pools(rows: Sequence[np.ndarray]) -> list[Pool]:
        own = [(frames, found_rows) for found_rows in rows]
        return list(map(_joined, examples, own)) if examples else own

    def alone(current: Layers) -> list[np.ndarray]:
        evidence = log_probabilities(current, frames)
        return lone_frames(class_probabilities(evidence, audible, n_talkers, settings), n_talkers)

    layers = first_classifier(pools(seeds), rng) if seeds or layers is None else layers  # type: ignore[arg-type]
    for n_steps in _ROUND_STEPS:
        rows = [np.flatnonzero(flags & is_speech(audible)) for flags in alone(layers)]
        if seeds and not examples:  # a talker must not vanish
            rows = [own if len(own) > STRIDE else seed for own, seed in zip(rows, seeds)]
        layers = train(layers, own := pools(rows), int(n_steps * _share(own)), rng)
    confusable = not examples and found[0].likeness >= _DISTINCT
    return Voices(layers, alone(layers), confusable, stranger)


def _joined(first: Pool, second: Pool) -> Pool:
    """Return two pools of one talker as one, at the same loudness."""
    if not len(second[1]):
        return first
    frames = np.concatenate([own / own[rows].mean() for own, rows in (first, second)])
    return frames, np.concatenate([first[1], second[1] + len(first[0])])
