"""The front ends, against SciPy and kymatio."""

import pickle

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal
from sklearn.pipeline import make_pipeline
from voices import discriminative, labelled, snr, sources, supervised

from sknmfsep import (
    Features,
    ScatteringTransformer,
    STFTTransformer,
    StreamingSeparator,
    config_context,
    separate_file,
)
from sknmfsep._utils.cache import cache
from sknmfsep.frontends import FrontEnd

FRONT_ENDS = [
    STFTTransformer(),
    STFTTransformer(n_fft=1024, win_length=512, hop_length=256, window="hamming", power=2),
    STFTTransformer(44100),
    STFTTransformer(win_length=401, hop_length=160, window=("kaiser", 6)),
    ScatteringTransformer(),
    ScatteringTransformer(J=11, Q=8, T=2048),
    ScatteringTransformer(J=5, Q=1, T=32),
    ScatteringTransformer(J=4),
    ScatteringTransformer(22050, T=100, hop_length=161, max_order=2, Q=np.int64(4)),
]


def noise(n_samples, seed=0):
    return np.random.default_rng(seed).standard_normal(n_samples).astype(np.float32)


def test_stft_matches_scipy():
    x = noise(9000)
    expected = np.abs(signal.stft(x, nperseg=1024, noverlap=768)[2].T) * 512 / np.sqrt(384)
    ours = STFTTransformer().fit_transform([x])[0]
    assert_allclose(ours[2:-3, 2:], expected[2:-3, 2:], atol=1e-4)


@pytest.mark.parametrize("front_end", FRONT_ENDS, ids=str)
@pytest.mark.parametrize("length", [1, 777, 250_001])
def test_an_all_ones_mask_returns_the_input(front_end, length):
    x = noise(length) + 0.5 + (-1.0) ** np.arange(length)  # with DC and Nyquist
    features = front_end.fit_transform([x])
    assert_allclose(front_end.inverse_transform(features)[0], x, rtol=1e-6)
    masked = front_end.inverse_transform(features, [np.ones_like(features.level(1)[0])])
    assert snr(x, masked[0]) > 100


@pytest.mark.parametrize("front_end", [STFTTransformer(), ScatteringTransformer()], ids=str)
def test_a_mask_acts_at_its_time_and_frequency_and_does_not_wrap(front_end):
    time = np.arange(32000) / 16000
    low, high = np.sin(2 * np.pi * 440 * time), np.sin(2 * np.pi * 3000 * time)
    features = front_end.fit_transform([low + high])
    mask = np.outer(np.arange(len(features[0])) * 256 > 16000, front_end.frequencies_ > 1000)
    filtered = front_end.inverse_transform(features, [mask])[0]
    assert (
        np.abs(filtered[3000:13000]).max() < 1e-3
        and snr(high[19000:29000], filtered[19000:29000]) > 60
    )
    late = np.concatenate([np.zeros(16000), noise(3000)])
    assert front_end.transform([late])[0][:20].max() < 1e-4 * front_end.transform([late])[0].max()


@pytest.mark.parametrize(("J", "Q", "T"), [(8, 8, 256), (11, 8, 2048), (11, 32, 2048), (6, 1, 64)])
def test_scattering_matches_kymatio(J, Q, T):
    from kymatio.scattering1d.frontend.numpy_frontend import ScatteringNumPy1D

    x = sources(2**15).sum(axis=0) + 0.02 * noise(2**15)
    reference = ScatteringNumPy1D(J=J, shape=len(x), Q=Q, T=T)
    meta = reference.meta()
    # kymatio scales each subsampled filter down by its subsampling factor.
    correction = 2.0 ** np.minimum(np.nan_to_num(meta["j"][1:]), np.log2(T)).sum(axis=1)
    expected = (reference(x)[1:] * correction[:, None]).T
    ours = ScatteringTransformer(J=J, Q=Q, T=T, max_order=2).fit()
    found = ours.transform([x])[0][: len(expected)]
    assert_array_equal(ours.orders_, meta["order"][1:])
    assert_allclose(ours.frequencies_, 16000 * meta["xi"][1:, 0])
    assert_allclose(ours.modulation_frequencies_, 16000 * np.nan_to_num(meta["xi"][1:, 1]))
    for order in (1, 2):
        inside = np.s_[6:-6, ours.orders_ == order]
        assert np.linalg.norm((found - expected)[inside]) < 0.02 * np.linalg.norm(expected[inside])


@pytest.mark.parametrize("seed", range(12))
def test_scattering_is_non_expansive(seed):
    rng = np.random.default_rng(seed)
    hop = int(rng.choice([32, 256]))
    front_end = ScatteringTransformer(J=7, Q=int(rng.choice([1, 8, 32])), T=hop, max_order=2).fit()
    time = np.arange(rng.integers(2000, 9000))
    tone = np.sin(rng.uniform(0.02, 3) * time)
    x, change = [
        (noise(len(time), seed), 0.01 * noise(len(time), 99)),
        (0 * tone, tone),
        (tone, 1.0 * (time == rng.choice([0, 1000]))),
    ][seed % 3]
    before, after = front_end.transform([x, x + change])
    distance = np.sqrt(hop) * np.linalg.norm(after - before)
    assert 0 < distance <= np.linalg.norm(change)


def test_long_clips_have_no_seam_in_their_features():
    x = noise(400_000)
    for front_end in (STFTTransformer().fit(), ScatteringTransformer(Q=8, max_order=2).fit()):
        for level, whole in enumerate(front_end.analyse(x), start=1):
            assert_allclose(
                front_end.transform([x]).level(level)[0], whole, atol=0.02 * whole.max()
            )


def test_features_keep_their_audio_through_indexing_and_pickling():
    clips, _ = labelled(count=2, n_samples=3000)
    original = clips.copy()
    features = ScatteringTransformer(Q=4, max_order=2).fit_transform(clips)
    clips[:] = 0
    for key in (slice(1, 3), [1, 2], (np.array([1, 2]), ...), np.array([0, 1, 1, 0], bool)):
        part = pickle.loads(pickle.dumps(features[key]))
        assert isinstance(part, Features)
        assert_array_equal(part.waveforms, original[1:3])
        assert_array_equal(np.asarray(part), np.asarray(features)[1:3])
    assert features.shape == np.asarray(features).shape and features.dtype == features[0].dtype
    assert [len(features.level(level)[0]) for level in (1, 2)] == [13, 7]
    with pytest.raises(ValueError, match="read-only"):
        features[0][0, 0] = 1


def test_ragged_features_say_so():
    features = STFTTransformer().fit_transform(labelled(count=2, ragged=True)[0])
    assert features.shape == (4, None, 513)
    with pytest.raises(ValueError, match="FramePooling"):
        np.asarray(features)


def test_integer_pcm_is_scaled():
    pcm = (noise(2000) * 30).astype(np.int8)
    forms = [pcm / 128, pcm.astype(np.int16) * 256, (pcm.astype(int) + 128).astype(np.uint8)]
    first, *others = STFTTransformer().fit_transform(forms)
    assert_allclose(others, [first, first], atol=1e-6)


def test_the_pickle_is_small_and_defaults_follow_the_rate():
    front_end = ScatteringTransformer(J=11, max_order=2).fit()
    front_end.transform([noise(5000)])
    assert len(pickle.dumps(front_end)) < 60_000
    assert STFTTransformer(48000).fit().n_fft_ == 3072
    assert ScatteringTransformer(8000).fit().hop_lengths_ == (128,)


def test_descending_follows_the_second_orders_masks():
    front_end = ScatteringTransformer(
        J=10, Q=8, T=(32, 2048), hop_length=(64, 512), max_order=2
    ).fit()
    time = np.arange(48000) / 16000
    envelope = 1 + 0.8 * np.sin(2 * np.pi * 15 * time)
    first, second = front_end.analyse((envelope * np.sin(2 * np.pi * 4000 * time)).astype("f4"))
    masks = np.ones((2, len(second), len(front_end.orders_)), np.float32)
    masks[1, :, front_end.orders_ == 2] = 0
    kept, flattened = front_end.descend(first, masks)
    band = first.mean(axis=0).argmax()
    assert_allclose(kept, first, atol=1e-5)
    assert flattened[250:-250, band].std() < 0.2 * first[250:-250, band].std()


def test_the_cache_keeps_to_its_size():
    with config_context(cache_size=0.1):
        ScatteringTransformer().fit_transform([noise(4000, seed) for seed in range(30)])
        assert 50_000 < cache.n_bytes <= 0.1 * 2**20
        with config_context(cache_size=0):
            supervised().fit(ScatteringTransformer().fit_transform(sources()), [0, 1])
            assert cache.n_bytes == 0
    assert cache.size == 256


class Blocks(FrontEnd):
    """A user's front end: the FFTs of blocks that do not overlap."""

    def __init__(self, sample_rate=16000):
        self.sample_rate = sample_rate

    def prepare(self):
        self.hop_lengths_, self.reach_ = (512,), 512
        self.frequencies_, self.orders_ = np.fft.rfftfreq(512, 1 / 16000), np.ones(257, int)

    def spectra(self, waveform):
        count = self.n_frames(len(waveform))
        return np.fft.rfft(np.pad(waveform, (256, 1024))[: count * 512].reshape(count, 512))

    def analyse(self, waveform):
        return [np.abs(self.spectra(waveform))]

    def synthesise(self, waveform, masks, offset_share):
        blocks = np.fft.irfft(masks * self.spectra(waveform))
        return blocks.reshape(len(masks), -1)[:, 256 : 256 + len(waveform)]


@pytest.mark.parametrize("separator", [supervised(), discriminative(causal=True)], ids=type)
def test_a_users_front_end_works_in_arrays_files_and_streams(separator, tmp_path):
    model, truth = make_pipeline(Blocks(), separator).fit(*labelled()), sources(200_000)
    mixture = truth.sum(axis=0)
    estimates, stream = model.transform([mixture])[0], StreamingSeparator(model)
    assert snr(truth, estimates) > 6
    streamed = [stream.process(part) for part in np.array_split(mixture, 33)] + [stream.flush()]
    assert snr(estimates, np.hstack(streamed)) > 80
    soundfile.write(tmp_path / "m.wav", mixture, 16000, "FLOAT")
    assert snr(estimates[0], soundfile.read(separate_file(model, tmp_path / "m.wav")[0])[0]) > 80


def test_a_users_front_end_can_be_cached():
    calls = []

    class Slow(Blocks):
        cache_analyses = True

        def analyse(self, waveform):
            return calls.append(1) or super().analyse(waveform)

    for rate in (16000, 16000, 8000):
        Slow(rate).fit_transform([noise(999)])
    assert len(calls) == 2


@pytest.mark.parametrize(
    ("method", "spoil", "message"),
    [
        ("analyse", lambda levels: [levels[0][1:]], "n_frames"),
        ("analyse", lambda levels: [np.log(levels[0] + 1e-9)], "negative"),
        ("analyse", lambda levels: [np.nan * levels[0]], "NaN"),
        ("synthesise", lambda audio: audio[:, 1:], "shape"),
    ],
)
def test_a_users_mistake_is_named(method, spoil, message):
    spoiled = {method: lambda *arguments: spoil(getattr(Blocks, method)(*arguments))}
    with pytest.raises(ValueError, match=f"Faulty.{method} returned.*{message}"):
        make_pipeline(type("Faulty", (Blocks,), spoiled)(), supervised()).fit(*labelled()).predict(
            sources()
        )


@pytest.mark.parametrize(
    ("front_end", "message"),
    [
        (STFTTransformer(n_fft=256, win_length=512), "win_length <= n_fft"),
        (STFTTransformer(hop_length=1024), "overlap too little"),
        (STFTTransformer(sample_rate=0), "sample_rate"),
        (ScatteringTransformer(max_order=3), "max_order"),
        (ScatteringTransformer(T=10**9), "T == 1000000000"),
        (ScatteringTransformer(J=3), "too small"),
        (STFTTransformer(16), "16000"),
        (ScatteringTransformer(J=2048), "exponent"),
        (ScatteringTransformer(max_order=2, hop_length=(100, 150)), "multiple"),
    ],
)
def test_bad_parameters(front_end, message):
    with pytest.raises(ValueError, match=message):
        front_end.fit()


class Tilted(ScatteringTransformer):
    def __init__(self, sample_rate=16000, *, tilt=0.0):
        super().__init__(sample_rate)
        self.tilt = tilt

    def analyse(self, waveform):
        return [super().analyse(waveform)[0] * self.frequencies_.astype("f4") ** self.tilt]


def test_the_cache_tells_a_subclass_by_its_own_parameter():
    flat, steep = (Tilted(tilt=tilt).fit_transform([noise(3000)]) for tilt in (0.0, 1.0))
    assert_allclose(steep[0], flat[0] * flat.front_end.frequencies_, rtol=1e-5)


def test_64_bit_integers_are_taken_at_face_value():
    samples = (noise(2000) * 30).astype(np.int64)
    assert_array_equal(STFTTransformer().fit_transform([samples]).waveforms[0], samples)
