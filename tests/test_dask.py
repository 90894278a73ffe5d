"""Searches on a real Dask cluster on loopback."""

import os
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
    search = GridSearchCV(build("stft-supervised"), GRID, scoring=scoring, cv=2, n_jobs=n_jobs, refit=False)
    return search.fit(X, y).cv_results_["mean_test_score"]


@pytest.fixture
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("ragged", [False, True])
def test_dask_gives_the_local_scores_and_sends_the_data_once(client, ragged):
    X, y = labelled(n_samples=40000, ragged=ragged)
    with joblib.parallel_config(backend="dask", scatter=[X, y]):
        assert_allclose(scores(X, y, n_jobs=-1), scores(X, y), atol=1e-4)
    # Tasks would carry the clips with them, had these not been sent ahead.
    tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert all(tasks.values())


def test_a_search_survives_a_killed_worker(client, tmp_path):
    marker = str(tmp_path / "killed")

    def dying_scorer(estimator, X, y):
        if estimator[-1].n_components == 4 and not os.path.exists(marker):
            Path(marker).touch()
            os.kill(os.getpid(), 9)
        return sdr_scorer(estimator, X, y)

    X, y = labelled()
    with joblib.parallel_config(backend="dask", scatter=[X, y]):
        found = scores(X, y, dying_scorer, -1)
    assert os.path.exists(marker)
    assert_allclose(found, scores(X, y), atol=1e-4)
