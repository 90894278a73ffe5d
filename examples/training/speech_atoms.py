"""Learn the denoiser's first stage: atoms of speech in general, with free ones for the noise.

python examples/training/speech_atoms.py speech/ sknmfsep/_pretrained/speech.npz
"""

import sys
from pathlib import Path

import numpy as np
from sounds import RATE, equaliser, filtered, read_voices, stretch

from sknmfsep import SupervisedNMFSeparator, save_model


def speech_model(voices):
    rng = np.random.default_rng(0)
    clips = [filtered(stretch(voice, 10 * RATE, rng), equaliser(rng, 3)) for voice in voices]
    separator = SupervisedNMFSeparator(128, n_free_components=4, random_state=0)
    return separator.fit(clips, ["speech"] * len(clips))


if __name__ == "__main__":
    save_model(speech_model(read_voices(Path(sys.argv[1]))), sys.argv[2])
