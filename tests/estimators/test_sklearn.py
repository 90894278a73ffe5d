"""scikit-learn's estimator checks, and its tools around our estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    StratifiedGroupKFold,
    cross_val_predict,
    cross_validate,
    learning_curve,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from voices import MAIN_MODELS, build, discriminative, fitted, labelled, sources, supervised, voice

from sknmfsep import (
    ConversationSeparator,
    FramePooling,
    RefinedSeparator,
    ScatteringTransformer,
    SourceExtractor,
    SparseNMF,
    STFTTransformer,
)
from sknmfsep._utils.cache import cache
from sknmfsep.datasets import make_mixtures
from sknmfsep.metrics import bss_eval_scorer, sdr, sdr_scorer

THREE = ("high", "low", "mid")


def expected_failures(estimator):
    if isinstance(estimator, SparseNMF):
        return {}
    checks = ["check_n_features_in", "check_n_features_in_after_fitting"]
    if not isinstance(estimator, STFTTransformer | ScatteringTransformer):
        checks.append("check_transformer_general")
    return dict.fromkeys(checks, "clips may have any length")


@pytest.mark.filterwarnings("ignore:X has no negative value", "ignore:Skipped", "ignore:Left")
@parametrize_with_checks(
    [
        STFTTransformer(n_fft=64),
        ScatteringTransformer(J=4, Q=2),
        FramePooling(),
        SparseNMF(max_iter=30),
        supervised(n_components=2, max_iter=2),
        discriminative(max_iter=1, n_layers=1),
        RefinedSeparator(supervised(n_components=2, max_iter=2)),
        ConversationSeparator(supervised(n_components=2, max_iter=2)),
        SourceExtractor(supervised(n_components=2), "low", labelled(count=1, n_samples=2000)),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(params=["array-labels", "ragged-labels", "array-sources", "ragged-sources"])
def data(request):
    clips, labels = labelled(THREE, count=4, n_samples=6000, ragged="ragged" in request.param)
    if "labels" in request.param:
        return clips, labels
    return make_mixtures(clips, labels, random_state=0)


@pytest.mark.parametrize("kind", ["grid", "random", "halving"])
def test_searches_find_the_better_candidate(data, kind):
    grid = {"nmf__n_components": [6], "nmf__mask_power": [0.01, 2.0]}
    options = {"scoring": sdr_scorer, "cv": 2, "n_jobs": 2, "error_score": "raise"}
    model = build("stft-supervised")
    search = {
        "grid": lambda: GridSearchCV(model, grid, **options),
        "random": lambda: RandomizedSearchCV(model, grid, n_iter=2, **options),
        "halving": lambda: HalvingGridSearchCV(
            model, grid, resource="nmf__max_iter", max_resources=4, factor=2, **options
        ),
    }[kind]().fit(*data)
    assert search.best_params_["nmf__mask_power"] == 2.0
    estimates = search.transform(data[0][:1])
    assert type(estimates) is type(data[0]) and estimates[0].shape == (3, len(data[0][0]))
    assert sdr_scorer(search, *data) == pytest.approx(search.best_estimator_.score(*data))


@pytest.mark.parametrize("name", MAIN_MODELS)
def test_cross_validation_with_several_metrics(data, name):
    model = build(name).set_params(nmf__max_iter=2)
    scores = cross_validate(model, *data, cv=2, scoring=bss_eval_scorer, error_score="raise")
    # Of three equal sources, the untouched mixture scores about -3 dB on both.
    assert scores["test_sir"].min() > 4 and scores["test_sdr"].min() > 2


def test_make_scorer_and_cross_val_predict_take_sources():
    X, y = make_mixtures(*labelled(count=4), random_state=0)
    scorer = make_scorer(lambda truth, estimates: sdr(truth, estimates).mean())
    scores = cross_validate(supervised(), X, y, cv=2, scoring=scorer)["test_score"]
    assert scores.mean() == pytest.approx(
        sdr(y, cross_val_predict(supervised(), X, y, cv=2)).mean()
    )


def test_learning_curve(data):
    _, train, test = learning_curve(
        supervised(), *data, cv=2, train_sizes=[0.5, 1.0], scoring=sdr_scorer, error_score="raise"
    )
    assert train.shape == (2, 2) and test.min() > 0


def test_memory_set_output_clone_and_pickle_change_nothing(data, tmp_path):
    expected = build("stft-supervised").fit(*data).transform(data[0][:2])
    cached = (
        build("stft-supervised").set_params(memory=str(tmp_path)).set_output(transform="pandas")
    )
    with sklearn.config_context(transform_output="pandas"):
        for _ in range(2):
            model = pickle.loads(pickle.dumps(clone(cached).fit(*data)))
            assert_array_equal(model.transform(data[0][:2])[1], expected[1])


def test_features_go_through_cross_validation_with_groups():
    clips, labels = labelled(count=4, ragged=True)
    options = {"cv": StratifiedGroupKFold(2), "groups": np.arange(8) // 2, "error_score": "raise"}
    direct = cross_validate(supervised(), clips, labels, **options)
    ahead = cross_validate(supervised(), STFTTransformer().fit_transform(clips), labels, **options)
    assert_allclose(ahead["test_score"], direct["test_score"], atol=1e-4)


def test_a_search_analyses_each_clip_once(data, monkeypatch):
    seen, analyse = [], ScatteringTransformer.analyse
    monkeypatch.setattr(
        ScatteringTransformer, "analyse", lambda s, x: seen.append(x.tobytes()) or analyse(s, x)
    )
    cache.shrink()
    grid = {"nmf__sparsity": [0.0, 0.1, 0.3]}
    GridSearchCV(build("scattering-supervised"), grid, scoring=sdr_scorer, cv=2).fit(*data)
    assert len(seen) == len(set(seen)) > 0


def with_or_without_the_high_voice(count):
    """Clips whose class is in the high voice, which the low one's harmonics hide and imitate."""
    rng, classes = np.random.default_rng(0), np.arange(count) % 2
    clips = [
        0.5 * label * voice("high", 8000, i) + 10 ** rng.uniform(-0.5, 0.3) * voice("low", 8000, i)
        for i, label in enumerate(classes)
    ]
    return np.stack(clips), classes


def test_scattering_feeds_a_classifier():
    model = make_pipeline(ScatteringTransformer(), FramePooling(), StandardScaler(), SVC())
    assert (
        cross_validate(model, *with_or_without_the_high_voice(16), cv=2)["test_score"].min() > 0.85
    )


@pytest.mark.parametrize("frozen", [False, True])
def test_a_search_finds_that_a_classifier_of_loudness_needs_the_extractor(frozen):
    extractor = SourceExtractor(supervised(), "high", labelled(count=2))
    if frozen:
        extractor = SourceExtractor(FrozenEstimator(fitted("stft-supervised")), "high")
    loudness = FunctionTransformer(lambda X: np.log(np.std(X, axis=1, keepdims=True)))
    model = Pipeline([("first", extractor), ("loudness", loudness), ("svc", SVC())])
    search = GridSearchCV(model, {"first": ["passthrough", extractor]}, cv=2, error_score="raise")
    without, extracted = search.fit(*with_or_without_the_high_voice(32)).cv_results_[
        "mean_test_score"
    ]
    assert without < 0.8 and extracted > 0.95


def test_extractor_returns_the_named_source_and_explains_an_unfitted_one():
    model, mixture = fitted("stft-supervised"), sources().sum(axis=0)[None]
    assert_array_equal(
        SourceExtractor(model, "low").fit_transform(mixture), model.predict(mixture)[:, 1]
    )
    with pytest.raises(ValueError, match="FrozenEstimator"):
        clone(SourceExtractor(model, "low")).fit(mixture)
    with pytest.raises(ValueError, match="no source 'nobody'"):
        SourceExtractor(model, "nobody").fit(mixture)


def test_pooling_gives_a_named_table_that_ignores_level():
    clips, _ = labelled(count=1, ragged=True)
    model = Pipeline([("stft", STFTTransformer()), ("pool", FramePooling())])
    table = model.set_output(transform="pandas").fit_transform(clips)
    assert isinstance(table, pd.DataFrame) and table.columns[64] == "mean_64_1000Hz"
    assert_allclose(model.transform([1e4 * clip for clip in clips]), table, atol=1e-2)


def test_scores_work_with_metadata_routing_and_weights():
    model, (clips, labels) = fitted("stft-supervised"), labelled(count=2)
    expected = model.score(clips, labels)
    with sklearn.config_context(enable_metadata_routing=True):
        assert model.score(clips, labels) == expected
        search = GridSearchCV(clone(model), {"nmf__sparsity": [0.1]}, cv=2).fit(clips, labels)
    assert search.best_score_ > 5
    assert model[-1].score(clips, labels, [1, 1, 0, 0]) == model.score(clips[:2], labels[:2])


def test_a_pipeline_names_its_pooled_features():
    steps = SourceExtractor(fitted("stft-supervised"), "low"), STFTTransformer(), FramePooling()
    assert make_pipeline(*steps).fit(sources()).get_feature_names_out()[64] == "mean_64_1000Hz"


def test_the_advice_for_a_halving_search_on_few_clips_helps():
    options = {"param_grid": {"sparsity": [0, 0.1, 0.2]}, "cv": 2, "error_score": "raise"}
    with pytest.raises(ValueError, match="resource='max_iter'"):
        HalvingGridSearchCV(supervised(), random_state=0, **options).fit(*labelled(count=8))
    search = HalvingGridSearchCV(supervised(), resource="max_iter", max_resources=10, **options)
    assert search.fit(*labelled(count=8)).best_score_ > 5
