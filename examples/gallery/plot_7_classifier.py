"""
Tune a separator in front of a classifier
=========================================

Is the woman speaking in this half second, while the man may be? The extractor trains its
separator on its own data and never reads the pipeline's labels, so one search tunes the separator
for the classifier's accuracy.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sknmfsep import FramePooling, ScatteringTransformer, SourceExtractor, SupervisedNMFSeparator
from sknmfsep.datasets import load_demo_speech

clips, labels = load_demo_speech(return_X_y=True)
man, woman = (
    clips[24:][labels[24:] == name, :48000].reshape(-1, 8000) for name in ("man", "woman")
)
rng = np.random.default_rng(0)
present = rng.permutation(len(man)) % 2
X = man * rng.uniform(0.5, 2, (len(man), 1)) + 0.7 * woman * present[:, None]

extractor = SourceExtractor(
    SupervisedNMFSeparator(random_state=0), "woman", training_data=(clips[:24], labels[:24])
)
pipeline = make_pipeline(
    extractor, ScatteringTransformer(), FramePooling(normalize=False), StandardScaler(), SVC()
)
grid = [{"sourceextractor": ["passthrough"]}, {"sourceextractor__separator__n_components": [4, 64]}]
search = GridSearchCV(pipeline, grid, cv=3).fit(X, present)

_, ax = plt.subplots(figsize=(6, 2.5), layout="constrained")
bars = ax.barh(["no separation", "4 atoms", "64 atoms"], search.cv_results_["mean_test_score"])
ax.bar_label(bars, fmt="%.2f", padding=3)
_ = ax.set(xlabel="Cross-validated accuracy", xlim=(0, 1.1))
