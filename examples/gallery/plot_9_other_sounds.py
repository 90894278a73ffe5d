"""
Sounds that are not speech
==========================

Two kinds of ultrasonic call, recorded at 250 kHz. The speech defaults would throw both away, so
``choose_front_end`` picks the rate and the window from the examples.
"""

import numpy as np
from scipy.signal import chirp
from sklearn.pipeline import make_pipeline

from sknmfsep import SupervisedNMFSeparator, choose_front_end
from sknmfsep.datasets import make_mixtures
from sknmfsep.plotting import SpectrogramDisplay

RATE, rng = 250_000, np.random.default_rng(0)


def calls(start_hz, stop_hz, seconds):
    """Return a quarter of a second with eight calls at random times and pitches."""
    clip, time = rng.normal(0, 1e-3, RATE // 4), np.arange(int(seconds * RATE)) / RATE
    for first, shift in zip(rng.integers(len(clip) - len(time), size=8), rng.normal(1, 0.02, 8)):
        sweep = chirp(time, shift * start_hz, seconds, shift * stop_hz)
        clip[first : first + len(time)] += 0.2 * sweep * np.hanning(len(time))
    return clip


kinds = {"flat": (46_000, 44_000, 0.02), "sweep": (90_000, 35_000, 0.004)}
labels = list(kinds) * 12
clips = np.array([calls(*kinds[name]) for name in labels])

front_end = choose_front_end(clips[2:], labels[2:], RATE, resample=False)
model = make_pipeline(front_end, SupervisedNMFSeparator(32, random_state=0))
X, y = make_mixtures(clips[:2], labels[:2], random_state=0)
print(front_end, f"SDR: {model.fit(clips[2:], labels[2:]).score(X, y):.1f} dB")
_ = SpectrogramDisplay.from_estimator(model, X[0], y[0])
