"""Score the denoiser beside RNNoise and noisereduce.

FOLDER holds the subfolders clean and noisy, with files of the same names and of 10 s each.
"""

import argparse
from pathlib import Path

import noisereduce
import numpy as np
import soxr
from common import RATE, row, timed
from pyrnnoise import rnnoise
from scipy.signal import correlate

from sknmfsep import load_denoiser
from sknmfsep.datasets import load_audio
from sknmfsep.metrics import pesq, si_sdr, stoi


def with_rnnoise(clip):
    """RNNoise takes 16-bit frames at 48 kHz. Its delay is measured, and taken out."""
    audio = soxr.resample(np.pad(clip, (0, RATE // 10)), RATE, 48000)
    frames = (audio.clip(-1, 1) * 32767).astype(np.int16)[: len(audio) // 480 * 480]
    state = rnnoise.create()
    found = np.concatenate(
        [rnnoise.process_mono_frame(state, f)[0] for f in frames.reshape(-1, 480)]
    )
    rnnoise.destroy(state)
    delay = correlate(found / 32767, audio)[len(audio) - 1 :][:2400].argmax()
    return soxr.resample(found[delay:] / 32767, 48000, RATE)[: len(clip)]


def snr(reference, estimate):
    return 10 * np.log10(np.sum(reference**2, -1) / np.sum((reference - estimate) ** 2, -1))


def free_atoms(first_stage, clean, noisy):
    """Mix the same speech and noise again at set levels, and cut them to two lengths."""
    speech, noise = (
        one[:60] / one[:60].std(axis=1, keepdims=True) for one in (clean, noisy - clean)
    )
    row("SI-SDR of free atoms alone, from", [f"{level} dB" for level in (0, 5, 10, 15)])
    clips = {
        "2 s": (speech[:, 2 * RATE : 4 * RATE], noise[:, 2 * RATE : 4 * RATE]),
        "1 min": (speech.reshape(10, -1), np.tile(noise[::6], 6)),
    }
    for name, (own, other) in clips.items():
        other = other * own.std(axis=1, keepdims=True) / (other.std(axis=1, keepdims=True) + 1e-9)
        mixtures = (own + other * 10 ** (-level / 20) for level in (0, 5, 10, 15))
        row(name, [f"{si_sdr(own, first_stage.predict(X)[:, 0]).mean():.1f}" for X in mixtures])


def main():
    denoiser = load_denoiser()
    methods = {
        "noisy": lambda X: X,
        "sknmfsep": lambda X: denoiser.predict(X)[:, 0],
        "rnnoise": lambda X: [with_rnnoise(clip) for clip in X],
        "noisereduce": lambda X: [noisereduce.reduce_noise(clip, RATE) for clip in X],
        "noisereduce-stationary": lambda X: [
            noisereduce.reduce_noise(clip, RATE, stationary=True, prop_decrease=0.8) for clip in X
        ],
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", choices=methods, default=list(methods))
    args = parser.parse_args()
    names = sorted(path.name for path in (args.folder / "clean").iterdir())
    clean, noisy = (
        np.array([load_audio(args.folder / kind / name)[0] for name in names])
        for kind in ("clean", "noisy")
    )
    row(f"{len(names)} pairs", ["SI-SDR", "PESQ", "STOI", "x real time"])
    for name in args.methods:
        seconds, found = timed(lambda name=name: np.array(methods[name](noisy)))
        scores = [f"{metric(clean, found).mean():.3f}" for metric in (si_sdr, pesq, stoi)]
        row(name, [*scores, f"{noisy.size / RATE / seconds:.0f}"])
    passed = snr(clean, methods["sknmfsep"](clean))
    row("Clean speech: mean, lowest SNR", [f"{passed.mean():.1f}", f"{passed.min():.1f}"])
    free_atoms(denoiser.separator_, clean, noisy)


if __name__ == "__main__":
    main()
