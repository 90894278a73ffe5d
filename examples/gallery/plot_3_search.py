"""
Tune rank and sparsity
======================

Given labels, the scorer mixes each fold's held-out clips itself.
"""

from sklearn.model_selection import GridSearchCV, StratifiedKFold

from sknmfsep import SupervisedNMFSeparator
from sknmfsep.datasets import load_demo_speech
from sknmfsep.metrics import sdr_scorer
from sknmfsep.plotting import SearchDisplay

clips, labels = load_demo_speech(return_X_y=True)
grid = {"n_components": [8, 32, 128], "sparsity": [0.0, 0.1, 0.5]}
separator = SupervisedNMFSeparator(random_state=0)
search = GridSearchCV(separator, grid, scoring=sdr_scorer, cv=StratifiedKFold(2))
_ = SearchDisplay.from_search(search.fit(clips, labels))
