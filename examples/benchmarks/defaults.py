"""Check default settings against their neighbours, on training audio alone.

Each FOLDER holds a subfolder per source. Every fifth speaker folder or file is held out.
"""

import argparse
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
from common import RATE, row
from sklearn.pipeline import make_pipeline

from sknmfsep import (
    DiscriminativeNMFSeparator,
    RefinedSeparator,
    ScatteringTransformer,
    SupervisedNMFSeparator,
)
from sknmfsep.datasets import load_sources


def split(folder):
    """Return the clips and labels to train on, and those that are held out, cut to 4 s."""
    data, parts = load_sources(folder), ([], [])
    for name in np.unique(data.target):
        own = np.flatnonzero(data.target == name)
        held_out = np.unique(data.groups[own], return_inverse=True)[1] % 5 == 2
        parts[0].extend((data.data[index], name) for index in own[~held_out])
        audio = np.concatenate([data.data[i] / data.data[i].std() for i in own[held_out]])
        clips = audio[: len(audio) // (4 * RATE) * 4 * RATE].reshape(-1, 4 * RATE)
        parts[1].extend((clip, name) for clip in clips[:: 1 + len(clips) // 30])
    return [tuple(map(list, zip(*part))) for part in parts]


def first_seconds(clips, labels, seconds=30):
    names = np.unique(labels)
    own = ([clip for clip, label in zip(clips, labels) if label == name] for name in names)
    return [np.concatenate(audio)[: seconds * RATE] for audio in own], names


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    tasks = [split(folder) for folder in parser.parse_args().folders]

    def score(name, model, cut=lambda *train: train, setting=None):
        with setting or nullcontext():
            scores = [model.fit(*cut(*train)).score(*held_out) for train, held_out in tasks]
        row(name, [f"{value:.2f}" for value in [*scores, np.mean(scores)]])

    def scattering(n_components=None, **settings):
        separator = SupervisedNMFSeparator(n_components, random_state=0)
        return make_pipeline(ScatteringTransformer(**settings), separator)

    row("Held-out SDR by folder, and mean", [])
    score("scattering", scattering())
    for settings in ({"Q": 12}, {"Q": 32}, {"T": 256}, {"max_order": 2}, {"n_components": 192}):
        score(f"  {settings}", scattering(**settings))
    discriminative = DiscriminativeNMFSeparator(random_state=0)
    score("discriminative, from 30 s", discriminative, first_seconds)
    unvaried = patch("sknmfsep._training.batches.SCARCE_SECONDS", 0)
    score("  without the rules for little audio", discriminative, first_seconds, unvaried)
    score("refined", RefinedSeparator(random_state=0))
    for name, gain in (("never", np.inf), ("always", -np.inf)):
        forced = patch("sknmfsep._training.refining._LEAST_GAIN_DB", gain)
        score(f"  {name} using the network", RefinedSeparator(random_state=0), setting=forced)


if __name__ == "__main__":
    main()
