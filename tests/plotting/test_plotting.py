"""The displays draw the right numbers."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from voices import ALL_MODELS, PITCHES, build, fitted, labelled, sources

from sknmfsep import plotting
from sknmfsep.metrics import make_separation_scorer

TRUTH = sources()


@pytest.fixture(autouse=True)
def draw_and_close():
    yield
    plt.gcf().canvas.draw()
    plt.close("all")


def test_spectrograms_carry_each_sources_pitch():
    model = fitted("stft-supervised")
    display = plotting.SpectrogramDisplay.from_estimator(model, TRUTH.sum(axis=0), TRUTH)
    for row, name in zip(display.axes_[1:], ["high", "low"]):
        assert row[1].get_title() == f"{name}, estimate"
        assert np.nanmedian(row[0].lines[0].get_ydata()) == pytest.approx(PITCHES[name], rel=0.02)


@pytest.mark.parametrize("name", ALL_MODELS[2:])
def test_atoms_activations_and_masks(name):
    model, mixture = fitted(name), TRUTH.sum(axis=0)
    atoms = plotting.ComponentsDisplay.from_estimator(model)
    assert [ax.get_title() for ax in atoms.axes_[0]] == model[-1].sources_.tolist()
    display = plotting.SeparationDisplay.from_estimator(model, mixture)
    assert_allclose(
        display.axes_[1, 1].collections[0].get_array(), model[-1].masks([mixture])[0][1].T
    )


def test_scores_against_the_mixing_level():
    model, data = fitted("stft-supervised"), labelled(count=2)
    display = plotting.MixingLevelDisplay.from_estimator(model, *data, tmr_db=[5, -5])
    expected = [
        make_separation_scorer("sdr", source="high", tmr_db=t)(model, *data) for t in (-5, 5)
    ]
    assert_allclose(display.axes_[0, 0].lines[0].get_xydata(), np.c_[[-5, 5], expected])


def test_a_searchs_scores():
    grid = {"nmf__n_components": [4, 2], "nmf__sparsity": [0, 0.1, 0.3], "nmf__mask_power": [1, 2]}
    search = GridSearchCV(build("stft-supervised"), grid, cv=2).fit(
        *labelled(count=2, n_samples=4000)
    )
    scores = search.cv_results_["mean_test_score"].reshape(2, 2, 3).max(axis=0)
    assert_allclose(
        plotting.SearchDisplay.from_search(search).ax_.images[0].get_array(), scores[::-1].T
    )


def test_the_validation_curve():
    model = fitted("stft-discriminative")
    line = plotting.TrainingCurveDisplay.from_estimator(model).ax_.lines[0]
    assert_allclose(line.get_ydata(), model[-1].validation_scores_)
