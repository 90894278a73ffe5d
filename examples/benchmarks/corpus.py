"""Train on hours of audio from disk, and compare with training in memory on the same files."""

import tempfile
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile
import soxr
from common import RATE, command, parser_for, recordings, row

from sknmfsep import SupervisedNMFSeparator, load_model
from sknmfsep.datasets import load_sources


def write_corpus(clips, labels, hours, folder):
    """Repeat the recordings, each time at another speed."""
    rng, remaining = np.random.default_rng(0), 3600 * RATE * hours
    for index, (clip, label) in enumerate(cycle(zip(clips, labels))):
        audio = soxr.resample(clip, RATE * rng.uniform(0.95, 1.05), RATE)
        (folder / label).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / label / f"{index}.flac", 0.5 * audio, RATE)
        if (remaining := remaining - len(audio)) <= 0:
            return


def main():
    parser = parser_for(__doc__)
    parser.add_argument("test", help="held-out recordings of the same sources")
    parser.add_argument("--hours", type=float, default=10)
    args = parser.parse_args()
    test = load_sources(args.test, return_X_y=True)
    with tempfile.TemporaryDirectory() as scratch:
        corpus, path = Path(scratch, "corpus"), Path(scratch, "model.npz")
        write_corpus(*recordings(args.folder), args.hours, corpus)
        command(f"sknmfsep train, {args.hours:g} h", "train", corpus, "-o", path)
        models = {
            "from disk": load_model(path),
            "in memory": SupervisedNMFSeparator(random_state=0).fit(
                *load_sources(corpus, return_X_y=True)
            ),
        }
    for name, model in models.items():
        row(f"SDR, trained {name}", [f"{model.score(*test):.2f} dB"])


if __name__ == "__main__":
    main()
