"""Lay out public recordings as the TRAIN and TEST folders of multilingual.py.

TSP holds the folders FA, FB, MC and MD of the TSP speech database. MARATHI holds recordings of
single words, at any depth. OUT gets a folder per run, with the subfolders train and test.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
from scipy.ndimage import maximum_filter1d

from sknmfsep.datasets import load_audio

RATE, FRAME, CLIP_SAMPLES = 16000, 320, 40_000


def without_pauses(audio):
    """Keep what lies within 60 ms of a frame that is within 20 dB of the loudest."""
    frames = audio[: len(audio) // FRAME * FRAME].reshape(-1, FRAME)
    loudness = frames.std(axis=1)
    word = frames[maximum_filter1d(loudness > 0.1 * loudness.max(), 7)].ravel()
    return 0.05 * word / word.std()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("tsp", "marathi", "out"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()

    def read(folder):
        return [load_audio(path)[0] for path in sorted(folder.rglob("*.wav"))]

    voices = {name: read(args.tsp / name) for name in ("FA", "FB", "MC", "MD")}
    words = np.concatenate([without_pauses(word) for word in read(args.marathi)])
    marathi = words[: len(words) // CLIP_SAMPLES * CLIP_SAMPLES].reshape(-1, CLIP_SAMPLES)
    cut = len(marathi) * 3 // 4
    print(f"Marathi: {cut} clips of 2.5 s to train on, and {len(marathi) - cut} to test on")

    def known(*names):
        return {name: (voices[name][:45], voices[name][45:]) for name in names}

    women = voices["FA"], voices["FB"]
    runs = {
        "english": {"female": women, "male": (voices["MC"], voices["MD"])},
        "marathi": {"english": women, "marathi": (marathi[:cut], marathi[cut:])},
        "known": known("FA", "MC"),
        "women": known("FA", "FB"),
        "men": known("MC", "MD"),
    }
    for run, sources in runs.items():
        for source, parts in sources.items():
            for part, clips in zip(("train", "test"), parts):
                (folder := args.out / run / part / source).mkdir(parents=True, exist_ok=True)
                for index, clip in enumerate(clips):
                    soundfile.write(folder / f"{source}{index:02}.wav", clip, RATE, "FLOAT")


if __name__ == "__main__":
    main()
