"""The displays draw the right numbers."""

import sys
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from voices import ALL_MODELS, PITCHES, RATE, build, fitted, labelled, sources

from sknmfsep import ConversationSeparator, RefinedSeparator, plotting
from sknmfsep.metrics import make_separation_scorer

TRUTH = sources()


@pytest.fixture(autouse=True)
def draw_and_close():
    yield
    plt.gcf().canvas.draw()
    plt.close("all")


def test_spectrograms_carry_each_sources_pitch():
    model = fitted("stft-supervised")
    display = plotting.SpectrogramDisplay.from_estimator(
        model, TRUTH.sum(axis=0), TRUTH, pitch=True
    )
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


@cache
def searched(*names):
    values = {"n_components": [4, 2], "sparsity": [0, 0.1, 0.3], "mask_power": [1, 2]}
    grid = {f"nmf__{name}": values[name] for name in names}
    return GridSearchCV(build("stft-supervised"), grid, cv=2).fit(
        *labelled(count=2, n_samples=4000)
    )


def test_a_searchs_scores_are_the_best_over_the_other_parameters():
    search = searched("n_components", "sparsity", "mask_power")
    scores = search.cv_results_["mean_test_score"].reshape(2, 2, 3)
    ax = plotting.SearchDisplay.from_search(search).ax_
    assert_allclose(ax.images[0].get_array(), scores.max(axis=0)[::-1].T)
    assert ax.get_title() == "Best over nmf__mask_power"
    ax = plotting.SearchDisplay.from_search(search, "n_components", None).ax_
    assert_allclose(ax.lines[0].get_ydata(), scores.max(axis=(0, 2))[::-1])
    assert ax.get_title() == "Best over nmf__mask_power, nmf__sparsity"
    ax = plotting.SearchDisplay.from_search(search, "sparsity").ax_
    assert_allclose(ax.lines[0].get_ydata(), scores.max(axis=(0, 1)))
    with pytest.raises(ValueError, match="'context' must name one of"):
        plotting.SearchDisplay.from_search(search, "context")


@pytest.mark.parametrize("name", ["sparsity", "mask_power"])
def test_a_search_over_one_parameter(name):
    ax = plotting.SearchDisplay.from_search(searched(name)).ax_
    assert_allclose(ax.lines[0].get_ydata(), searched(name).cv_results_["mean_test_score"])
    assert (ax.get_xlabel(), ax.get_title()) == (f"nmf__{name}", "")


def test_the_validation_curve():
    model = fitted("stft-discriminative")
    line = plotting.TrainingCurveDisplay.from_estimator(model).ax_.lines[0]
    assert_allclose(line.get_ydata(), model[-1].validation_scores_)


def test_pitch_is_drawn_on_request_and_never_fails_a_plot(monkeypatch):
    display = plotting.SpectrogramDisplay(TRUTH.sum(axis=0), TRUTH)
    assert not any(ax.lines for ax in display.plot().axes_.flat)
    monkeypatch.setitem(sys.modules, "parselmouth", None)
    with pytest.warns(UserWarning, match="praat-parselmouth"):
        display.plot(pitch=True)
    assert all(ax.collections and not ax.lines for ax in display.axes_.flat)


def test_long_spectrograms_keep_a_short_sound():
    audio = np.zeros(60 * RATE, np.float32)
    audio[40 * RATE + 300] = 1
    mesh = plotting.SpectrogramDisplay(audio, audio[None]).plot().axes_[0, 0].collections[0]
    loudest = mesh.get_array().mean(axis=0).argmax()
    assert mesh.get_array().shape[1] <= 1000
    assert mesh.get_coordinates()[0, loudest, 0] == pytest.approx(40, abs=0.15)


def test_a_long_separation_is_drawn_small_and_one_peak_does_not_darken_it():
    times = np.arange(20000) * 0.016
    activations = np.random.default_rng(0).exponential(size=(2, len(times), 8))
    activations[0, 5, 0] = 1e6
    masks = np.stack([times < 80, times >= 80])[..., None].repeat(4, axis=2).astype(float)
    display = plotting.SeparationDisplay(list(activations), masks, ["a", "b"], times, np.r_[1:5])
    levels, gains = (ax.collections[0] for ax in display.plot().axes_[:, 0])
    assert np.median(levels.norm(levels.get_array()).data) > 0.5
    assert gains.get_array().shape[1] <= 1000
    edges = gains.get_coordinates()[0, :, 0]
    assert (edges[gains.get_array()[0].argmin()], edges[-1]) == pytest.approx((80, 320), abs=0.5)


@cache
def conversation():
    refined = RefinedSeparator(FrozenEstimator(fitted("stft-discriminative")), random_state=0)
    return ConversationSeparator(refined, random_state=0).fit(*labelled())


@pytest.mark.parametrize("pick", [lambda model: model, lambda model: model.separator_])
def test_wrappers_show_the_separator_inside(pick):
    model, inner, mixture = pick(conversation()), fitted("stft-discriminative")[-1], TRUTH.sum(0)
    assert_allclose(plotting.ComponentsDisplay.from_estimator(model).atoms, inner.components_)
    display = plotting.SeparationDisplay.from_estimator(model, mixture)
    assert_allclose(display.masks, inner.masks([mixture])[0])
    curve = plotting.TrainingCurveDisplay.from_estimator(model)
    assert_allclose(curve.scores, inner.validation_scores_)


def bars(ax):
    spans = ([tuple(p.get_extents().intervalx) for p in row.get_paths()] for row in ax.collections)
    return dict(zip((label.get_text() for label in ax.get_yticklabels()), spans))


def test_a_timeline_has_a_row_per_talker():
    turns = [(4, 6, "$x_$"), (0, 2, "ana"), (1.5, 3, "$x_$"), (5, 7, "$x_$"), (5.5, 6, "$x_$")]
    ax = plotting.TimelineDisplay(turns, names=["silent"]).plot().ax_
    assert bars(ax) == {"silent": [], "ana": [(0, 2)], r"\$x_\$": [(1.5, 3), (4, 7)]}
    assert ax.get_xlim() == (0, 7)
    assert bars(plotting.TimelineDisplay([]).plot().ax_) == {}
    with pytest.raises(ValueError, match="start <= end"):
        plotting.TimelineDisplay([(2, 1, "ana")]).plot()


@pytest.mark.parametrize("n_channels", [1, 2])
def test_the_timeline_of_a_recording(n_channels):
    recording = np.tile(sources(2 * RATE).ravel(), (n_channels, 1)).squeeze()
    model = Pipeline([("talk", conversation())])
    ax = plotting.TimelineDisplay.from_estimator(model, recording).ax_
    assert_allclose([bars(ax)["high"], bars(ax)["low"]], [[(0, 2)], [(2, 4)]], atol=0.3)
    assert ax.get_xlim() == (0, 4)
    with pytest.raises(ValueError, match="ConversationSeparator"):
        plotting.TimelineDisplay.from_estimator(fitted("stft-supervised"), recording)
