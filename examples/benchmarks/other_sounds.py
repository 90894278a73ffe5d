"""Score sources that are not speech: recordings of two sounds, and synthetic instruments.

FOLDER holds a subfolder per source. Every other clip is held out.
"""

import argparse
from itertools import combinations

import numpy as np
from common import RATE, HandRolled, row
from sklearn.pipeline import make_pipeline

from sknmfsep import RefinedSeparator, STFTTransformer, SupervisedNMFSeparator, choose_front_end
from sknmfsep.datasets import load_sources, make_mixtures
from sknmfsep.metrics import sdr

# The lowest pitch in Hz, the strength of each harmonic, the decay per second and the vibrato.
INSTRUMENTS = {
    "plucked": (110, 1 / np.arange(1, 17), 5, 0),
    "reed": (147, np.arange(1, 12) % 2 / np.arange(1, 12), 0.3, 0),
    "bowed": (196, 1 / np.arange(1, 13) ** 0.7, 0, 0.006),
}


def melody(lowest, harmonics, decay, vibrato, rng):
    """Return eight notes of half a second."""
    time, numbers = np.arange(RATE // 2) / RATE, np.arange(1, len(harmonics) + 1)
    envelope = np.minimum(np.minimum(time, time[::-1]) / 0.01, 1) * np.exp(-decay * time)
    cycles = np.cumsum(1 + vibrato * np.sin(2 * np.pi * 5.5 * time)) / RATE
    pitches = lowest * 2 ** (rng.integers(18, size=8) / 12)
    notes = [np.sin(2 * np.pi * pitch * np.outer(cycles, numbers)) @ harmonics for pitch in pitches]
    return np.float32(0.1 * (np.array(notes) * envelope).ravel() + rng.normal(0, 1e-4, 4 * RATE))


def compare_on(name, clips, labels, rate):
    own = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    train, test = (
        ([clips[i] for i in rows], labels[rows])
        for rows in (np.concatenate([one[first::2] for one in own]) for first in (0, 1))
    )
    X, y = map(np.array, make_mixtures(*test, random_state=0))
    chosen = choose_front_end(*train, rate, resample=False, random_state=0)
    models = [
        HandRolled(),
        make_pipeline(STFTTransformer(rate), SupervisedNMFSeparator(random_state=0)),
        make_pipeline(chosen, SupervisedNMFSeparator(random_state=0)),
        make_pipeline(chosen, RefinedSeparator(random_state=0)),
    ]
    found = [X[:, None].repeat(2, axis=1), *(model.fit(*train).predict(X) for model in models)]
    row(name, [f"{np.mean(sdr(y, np.array(estimates))):.1f}" for estimates in found])
    print(f"  {len(X)} mixtures; {chosen}; refiner used: {models[-1][-1].refines_}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    data, rng = load_sources(parser.parse_args().folder, sample_rate=None), np.random.default_rng(0)
    row("SDR in dB", ["mixture", "scikit-learn", "64 ms", "chosen", "refined"])
    compare_on(" and ".join(np.unique(data.target)), data.data, data.target, data.sample_rate)
    for pair in combinations(INSTRUMENTS, 2):
        labels = np.array(pair * 24)
        compare_on(" and ".join(pair), [melody(*INSTRUMENTS[n], rng) for n in labels], labels, RATE)


if __name__ == "__main__":
    main()
