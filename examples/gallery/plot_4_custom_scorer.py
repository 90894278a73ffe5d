"""
Tune for your own metric
========================

A metric is a function of ``(reference, estimate)`` that returns one value per source. This one is
the distance between log spectra, which weighs quiet sounds far more than SDR does. A search
maximises its score, so the distance is negated.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from sknmfsep import STFTTransformer, SupervisedNMFSeparator
from sknmfsep.datasets import load_demo_speech
from sknmfsep.metrics import make_separation_scorer, sdr_scorer
from sknmfsep.plotting import SearchDisplay


def log_spectral_distance(reference, estimate, sample_rate):
    stft = STFTTransformer(sample_rate)
    truth, found = (np.asarray(stft.transform(audio)) for audio in (reference, estimate))
    floor = 1e-3 * truth.max(axis=(1, 2), keepdims=True)
    return np.abs(20 * np.log10((found + floor) / (truth + floor))).mean(axis=(1, 2))


distance = make_separation_scorer(log_spectral_distance, source="woman", greater_is_better=False)
search = GridSearchCV(
    SupervisedNMFSeparator(32, random_state=0),
    {"mask_power": [0.5, 1, 2, 4]},
    scoring={"distance": distance, "sdr": sdr_scorer},
    refit="distance",
    cv=StratifiedKFold(2),
).fit(*load_demo_speech(return_X_y=True))

figure = plt.figure(figsize=(9, 3.5), layout="constrained")
for part, metric in zip(figure.subfigures(1, 2), ["distance", "sdr"]):
    SearchDisplay.from_search(search, metric=metric, figure=part)
