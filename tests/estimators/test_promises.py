"""The product's seven promises, through one set of tests for every front end and separator."""

import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_validate
from threadpoolctl import threadpool_info, threadpool_limits
from voices import ALL_MODELS, MAIN_MODELS, build, fitted, labelled, snr, sources

from sknmfsep import ScatteringTransformer, STFTTransformer, metrics
from sknmfsep._nmf.coding import encode
from sknmfsep._stages import codebook
from sknmfsep._utils.cache import cache

every_model = pytest.mark.parametrize("name", ALL_MODELS)
main_models = pytest.mark.parametrize("name", MAIN_MODELS)
MIXTURE = sources().sum(axis=0)


def separate(name, mixture):
    return fitted(name).transform([mixture])[0]


# These tones have no pauses for free atoms to come from. test_supervised tries them on speech.
@pytest.mark.parametrize("name", [name for name in ALL_MODELS if "free" not in name])
def test_separation_improves_on_the_mixture(name):
    truth = sources()
    assert snr(truth, separate(name, MIXTURE)) > snr(truth, MIXTURE / 2) + 3


@every_model
@pytest.mark.filterwarnings("ignore:X has no negative value")
def test_1_estimates_sum_to_the_mixture_at_any_length(name):
    rng = np.random.default_rng(0)
    lengths = [1, 2, 255, 256, 257, 1024, *rng.integers(3, 9000, 4)]
    mixtures = [rng.standard_normal(length).astype(np.float32) for length in lengths]
    for mixture, estimates in zip(mixtures, fitted(name).transform(mixtures)):
        assert estimates.shape[1] == len(mixture)
        assert_allclose(estimates.sum(axis=0), mixture, atol=1e-5)


@every_model
@pytest.mark.parametrize("gain", [1e-6, 1e6])
def test_2_estimates_scale_with_the_mixture(name, gain):
    assert snr(separate(name, MIXTURE), separate(name, gain * MIXTURE) / gain) > 70


@main_models
def test_2_training_ignores_levels_and_skips_silence(name):
    clips, labels = labelled()
    gains = 10 ** np.random.default_rng(0).uniform(-1, 1, (len(clips), 1))
    gains *= np.where(labels == "low", 1e-6, 1e6)[:, None]
    with pytest.warns(UserWarning, match="Skipped 1 silent"):
        model = build(name).fit([*(gains * clips), np.zeros(500)], [*labels, "low"])
    assert snr(separate(name, MIXTURE), model.transform([MIXTURE])[0]) > 45


@every_model
def test_2_an_offset_does_not_disturb_the_masks(name):
    separator = fitted(name)[-1]
    masks, shifted = separator.masks(np.stack([MIXTURE, MIXTURE + 0.2]))
    assert np.abs(masks - shifted).mean() < 5e-3
    plain, offset = separator.transform(np.stack([MIXTURE, MIXTURE + 0.2]))
    assert snr(plain, offset - 0.2 / len(offset)) > 60


@every_model
def test_2_silence_gives_silence_and_nothing_gives_nan(name):
    assert not separate(name, np.zeros(3000)).any()
    gapped = np.concatenate([MIXTURE, np.zeros(20000), 1e-12 * MIXTURE, np.ones(3000), [-1e9]])
    assert np.isfinite(separate(name, gapped)).all()


@every_model
def test_3_a_clip_does_not_depend_on_its_neighbours(name):
    together = fitted(name).transform([100 * MIXTURE[:777], MIXTURE, MIXTURE[::-1]])
    assert_array_equal(together[1], separate(name, MIXTURE))


@pytest.mark.parametrize("name", ALL_MODELS)
def test_3_short_clips_in_a_batch_keep_their_own_results(name):
    rng = np.random.default_rng(0)
    sizes = [1, 255, 256, 257, 1025, 3000, 3000, 3000, *rng.integers(2, 4000, 8), 200_000]
    gains = 10.0 ** rng.integers(-9, 9, len(sizes))
    clips = [(sources(n, seed).sum(axis=0) + 0.1) * gains[seed] for seed, n in enumerate(sizes)]
    for clip, together in zip(clips[:-1], fitted(name).predict(clips)):
        assert_allclose(together, fitted(name).predict([clip])[0], atol=1e-4 * np.abs(clip).max())


def test_3_short_clips_share_their_products(monkeypatch):
    model, calls = fitted("stft-supervised"), []
    monkeypatch.setattr(codebook, "encode", lambda *args: calls.append(1) or encode(*args))
    model.predict(np.tile(sources(4000).sum(axis=0), (64, 1)))
    assert len(calls) == 8


@pytest.mark.parametrize("name", ALL_MODELS)
def test_3_blocks_leave_no_seam(name):
    separator = fitted(name)[-1]
    mixture = sources(
        1_000_000 if "discriminative" in name or "top" in name or "free" in name else 300_000
    ).sum(0)
    model, front_end = separator.model_, separator.front_end_
    whole = front_end.synthesise(mixture, model.masks(front_end.analyse(mixture)), 0.5)
    blockwise = separator.transform([mixture])[0]
    assert np.abs(blockwise - whole).max() < 2e-3 * np.abs(mixture).max()


@main_models
def test_3_one_seed_gives_one_model_for_any_n_jobs(name):
    models = []
    for n_jobs in (1, 3):
        cache.shrink()
        models.append(build(name).set_params(nmf__n_jobs=n_jobs).fit(*labelled()))
    assert_allclose(models[0][-1].components_, models[1][-1].components_, atol=1e-6)
    other = build(name).set_params(nmf__random_state=1).fit(*labelled())
    assert np.abs(other[-1].components_ - models[0][-1].components_).max() > 1e-2


def process_state():
    generator = np.random.get_state()  # noqa: NPY002
    limits = {library["filepath"]: library["num_threads"] for library in threadpool_info()}
    return limits, list(warnings.filters), generator[1].tolist(), generator[2], np.geterr()


@main_models
def test_4_overlapping_calls_leave_inputs_and_process_as_they_were(name):
    clips, labels = labelled(count=3)
    original = clips.copy()

    def work(_):
        model = build(name).set_params(nmf__random_state=None, nmf__max_iter=2).fit(clips, labels)
        estimates = model.transform([MIXTURE])[0]
        metrics.stoi(sources(), estimates, extended=True)
        metrics.sdr(sources(), estimates, backend="mir_eval")

    metrics.stoi(MIXTURE, MIXTURE)  # loads the libraries, whose thread pools then appear
    with threadpool_limits(2):
        before = process_state()
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(work, range(3)))
        assert process_state() == before
    assert_array_equal(clips, original)


@main_models
def test_5_work_is_linear_and_memory_is_that_of_a_block(name, monkeypatch):
    separator = fitted(name)[-1]
    monkeypatch.setattr(separator, "n_jobs", 1)
    analysed, mask_blocks = [], type(separator.front_end_).mask_blocks

    def counted(front_end, blocks, *arguments):
        analysed.extend(block.audio.size for block in blocks)
        return mask_blocks(front_end, blocks, *arguments)

    monkeypatch.setattr(type(separator.front_end_), "mask_blocks", counted)

    def cost(n_samples):
        mixture = np.resize(MIXTURE, n_samples)
        analysed.clear()
        tracemalloc.start()
        estimates = separator.transform([mixture])[0]
        extra = tracemalloc.get_traced_memory()[1] - estimates.nbytes
        tracemalloc.stop()
        return sum(analysed), extra

    cache.shrink()
    (work, memory), (more_work, more_memory) = cost(1_200_000), cost(4_800_000)
    assert 4_800_000 <= more_work < 4.8 * work
    assert more_memory < 1.3 * memory


class Returns:
    """A model that gives fixed estimates."""

    def __init__(self, estimates):
        self.estimates = estimates

    def predict(self, X):
        return self.estimates


@pytest.mark.parametrize("metric", ["sdr", "sir", "sar", "si_sdr", "stoi", "estoi", "pesq"])
def test_6_failing_never_wins_and_only_the_reference_omits(metric):
    truth = np.stack([sources(20000), sources(20000, 7)])
    options = {"sample_rate": 16000} if metric in ("stoi", "estoi", "pesq") else {}
    scorer = metrics.make_separation_scorer(metric, **options)
    noise = np.random.default_rng(0).standard_normal(truth.shape)
    poor = scorer(Returns(noise), truth.sum(axis=1), truth)
    for failure in (0.0, np.nan, np.inf):
        failed = scorer(Returns(np.full(truth.shape, failure)), truth.sum(axis=1), truth)
        assert np.isfinite(failed) and failed < poor
    truth[0, 1] = 0
    for estimates in (noise, 0 * noise):
        with pytest.warns(UserWarning, match=f"Left {1 + (metric == 'sir')} of 4"):
            assert np.isfinite(scorer(Returns(estimates), truth.sum(axis=1), truth))


def test_6_sources_are_permuted_only_on_request():
    truth = sources()
    swapped = (truth + 0.01 * truth[::-1])[::-1]
    assert (
        metrics.sdr(truth, swapped).max() < 0 < 30 < metrics.sdr(truth, swapped, permute=True).min()
    )


CLIPS, LABELS = labelled(count=2, n_samples=3000)
BAD_TRAINING = {
    "NaN": ([CLIPS[0], np.full(9, np.nan)], LABELS[:2]),
    r"X\[1\] is empty": ([CLIPS[0], []], LABELS[:2]),
    "2999 samples but its mixture has 3000": (CLIPS[:1], CLIPS[None, :2, 1:]),
    "StratifiedKFold": (CLIPS[::2], LABELS[::2]),
    r"\(n_samples, n_channels\)": (CLIPS[:2].T, LABELS[:2]),
    "a clip is 1-D": ([CLIPS[:2].T] * 2, LABELS[:2]),
    "4 clips but y has 3": (CLIPS, LABELS[:3]),
    "load_audio": (["a.wav", "b.wav"], LABELS[:2]),
    "source 'low' is silent": ([CLIPS[0], np.zeros(99)], LABELS[:2]),
}


@main_models
@pytest.mark.parametrize("message", BAD_TRAINING)
@pytest.mark.filterwarnings("ignore:Skipped")
def test_7_bad_training_data_names_its_cause(name, message):
    with pytest.raises(ValueError, match=message):
        build(name).fit(*BAD_TRAINING[message])


@main_models
def test_7_bad_use_names_its_cause(name):
    model = fitted(name)
    with pytest.raises(ValueError, match=r"sample_rate=8000.*16000"):
        clone(model).set_params(nmf__sample_rate=8000).fit(CLIPS, LABELS)
    for other in (STFTTransformer(n_fft=512), ScatteringTransformer(Q=8)):
        with pytest.raises(ValueError, match="fitted with the front end"):
            model[-1].transform(other.fit_transform(CLIPS))
    with pytest.raises(ValueError, match=r"pass \[audio\]"):
        model.transform(MIXTURE)
    with pytest.raises(ValueError, match="StratifiedKFold"):
        order = np.argsort(LABELS)
        cross_validate(clone(model), CLIPS[order], LABELS[order], cv=KFold(4), error_score="raise")
    with pytest.warns(UserWarning, match="looks like features"):
        model[-1].transform(np.abs(CLIPS))
