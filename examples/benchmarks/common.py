"""What the benchmarks share: recordings, timing, and the peer that users assemble by hand."""

import argparse
import os
import platform
import subprocess
import sys
import time
import warnings

import numpy as np
from scipy.signal import istft, stft
from sklearn.base import BaseEstimator
from sklearn.decomposition import NMF, non_negative_factorization
from threadpoolctl import threadpool_info

from sknmfsep._utils.cache import cache
from sknmfsep.datasets import load_sources

RATE = 16000
FRAMES = {"nperseg": 1024, "noverlap": 768}
warnings.filterwarnings("ignore", "Maximum number of iterations")
warnings.filterwarnings("ignore", category=FutureWarning)


def parser_for(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", help="recordings, with a subfolder per source")
    return parser


def recordings(folder):
    """Print the machine, and return the clips and labels."""
    kernel = next(library for library in threadpool_info() if library["user_api"] == "blas")
    print(f"{platform.machine()}, {os.cpu_count()} cores, BLAS kernel {kernel.get('architecture')}")
    return load_sources(folder, return_X_y=True)


def joined(clips, seconds):
    """Return that much audio at an even level, repeating the clips if they run out."""
    return np.resize(
        np.concatenate([0.05 * clip / clip.std() for clip in clips]), int(seconds * RATE)
    )


def magnitudes(audio):
    return np.ascontiguousarray(np.abs(stft(audio, **FRAMES)[2]).T)


def timed(function, repeats=1):
    """Return the shortest time and the result. No run profits from an earlier one's analyses."""
    times = []
    for _ in range(repeats):
        cache.shrink()
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def matmul_rate():
    """Return the machine's float32 operations per second."""
    square = np.ones((2048, 2048), np.float32)
    return 2 * 2048**3 / timed(lambda: square @ square, 8)[0]


def compare(name, ours, theirs, peer):
    print(f"{name}: {ours:.3g} s; {peer} {theirs:.3g} s; {theirs / ours:.1f}x", flush=True)


def row(name, cells):
    print(f"{name:34}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


def command(name, *arguments):
    # A fresh process is the parent, as a child's peak memory starts from its parent's.
    script = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run([sys.executable, '-m', 'sknmfsep', *sys.argv[1:]], check=True, stdout=-3);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    seconds, kilobytes = subprocess.check_output([sys.executable, "-c", script, *arguments]).split()
    row(name, [f"{float(seconds):.2f} s", f"{int(kilobytes) / 1000:.0f} MB"])


class HandRolled(BaseEstimator):
    """scikit-learn's NMF on SciPy's STFT, with a soft mask: 200 passes to learn, 70 to separate."""

    def __init__(self, n_components=50, divergence="kullback-leibler", sparsity=0.0):
        self.n_components, self.divergence, self.sparsity = n_components, divergence, sparsity

    def _solver(self):
        loss = self.divergence.replace("euclidean", "frobenius")
        penalty = {"alpha_W": self.sparsity / 513, "alpha_H": 0, "l1_ratio": 1}
        return {"solver": "mu", "beta_loss": loss, "tol": 0, **penalty}

    def fit(self, clips, labels):
        self.atoms_ = []
        for name in np.unique(labels):
            audio = np.concatenate([c / c.std() for c, own in zip(clips, labels) if own == name])
            nmf = NMF(self.n_components, init="random", random_state=0, **self._solver())
            self.atoms_.append(nmf.fit(magnitudes(audio) + 1e-6).components_)
        return self

    def predict(self, mixtures):
        return [self._separate(mixture) for mixture in mixtures]

    def _separate(self, mixture):
        spectrum, atoms = stft(mixture, **FRAMES)[2].T, np.vstack(self.atoms_)
        frames = np.abs(spectrum) / mixture.std() + 1e-6
        found = non_negative_factorization(
            frames, H=atoms, n_components=len(atoms), update_H=False, max_iter=70, **self._solver()
        )[0]
        pairs = zip(np.hsplit(found, len(self.atoms_)), self.atoms_)
        weights = np.array([activations @ own + 1e-12 for activations, own in pairs]) ** 1.5
        masked = spectrum * weights / weights.sum(axis=0)
        return istft(masked.transpose(0, 2, 1), **FRAMES)[1][:, : len(mixture)]
