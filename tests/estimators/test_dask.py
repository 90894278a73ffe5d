"""Searches on a real Dask cluster on loopback."""

import os
from functools import partial
from pathlib import Path

import joblib
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from voices import build, labelled

from sknmfsep.metrics import sdr_scorer

GRID = {"nmf__n_components": [2, 4, 8], "nmf__sparsity": [0.0, 0.2]}


def scores(X, y, scoring=sdr_scorer, n_jobs=None):
    search = GridSearchCV(
        build("stft-supervised"), GRID, scoring=scoring, cv=2, n_jobs=n_jobs, refit=False
    )
    return search.fit(X, y).cv_results_["mean_test_score"]


@pytest.fixture
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def unpickled(clips, log):
    with open(log, "a") as file:
        file.write(f"{os.getpid()}\n")
    return clips


class LoggedClips(list):
    """Notes each process that receives it."""

    def __reduce__(self):
        return unpickled, (list(self), self.log)


def test_dask_gives_the_local_scores_and_each_worker_gets_the_data_once(client, tmp_path):
    clips, y = labelled(ragged=True)
    X = LoggedClips(clips)
    X.log = tmp_path / "receivers"
    with joblib.parallel_config(backend="dask", scatter=[X, y]):
        found = scores(X, y, n_jobs=-1)
    assert_allclose(found, scores(clips, y), atol=1e-4)
    receivers = list(map(int, X.log.read_text().split()))
    assert max(receivers.count(pid) for pid in client.run(os.getpid).values()) == 1


def test_a_search_survives_a_killed_worker(client, tmp_path):
    marker = str(tmp_path / "killed")

    def dying_scorer(estimator, X, y):
        if estimator[-1].n_components == 4 and not os.path.exists(marker):
            Path(marker).touch()
            os.kill(os.getpid(), 9)
        return sdr_scorer(estimator, X, y)

    # As the manual says. With this many clips, joblib also scatters each fold's indices.
    client.amm.stop()
    client.scatter = partial(client.scatter, broadcast=True)
    X, y = labelled(count=140, n_samples=2000)
    with joblib.parallel_config(backend="dask", scatter=[X, y]):
        found = scores(X, y, dying_scorer, -1)
    assert os.path.exists(marker)
    assert_allclose(found, scores(X, y), atol=1e-4)
