"""Separating live audio."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from voices import MAIN_MODELS, fitted, snr, sources

from sknmfsep import StreamingSeparator

TRUTH = sources(20000)
MIXTURE = TRUTH.sum(axis=0)
MODEL = "stft-supervised"


@pytest.mark.parametrize(
    "name", [*MAIN_MODELS[::2], "pyramid-supervised", "stft-causal", "scattering-causal"]
)
def test_streaming_equals_transform_for_any_chunking_within_its_latency(name):
    stream, rng = StreamingSeparator(fitted(name)), np.random.default_rng(0)
    mixture = sources(50001).sum(axis=0)
    for cuts in ([], range(256, 50001, 256), np.sort(rng.integers(0, 50001, 60))):
        outputs, trailing = [], 0
        for block in np.split(mixture, cuts):
            outputs.append(stream.process(block))
            trailing += len(block) - outputs[-1].shape[1]
            assert trailing <= stream.latency
        streamed = np.hstack([*outputs, stream.flush()])
        assert snr(fitted(name).predict([mixture])[0], streamed) > (90 if "stft" in name else 55)


def test_a_short_or_bad_block_loses_nothing():
    stream = StreamingSeparator(fitted(MODEL))
    assert stream.latency_seconds <= 0.064 and stream.flush().shape == (2, 0)
    assert stream.process(MIXTURE[:3]).shape == (2, 0)
    for block in ([np.nan], np.zeros((256, 2))):
        with pytest.raises(ValueError, match=r"NaN|mono"):
            stream.process(block)
    assert_allclose(stream.flush(), fitted(MODEL).predict([MIXTURE[:3]])[0], atol=1e-7)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("stft-discriminative", "causal=True"),
        ("stft-rich", "continuity=0.*context=1"),
        ("stft-free", "n_free_components=0"),
        ("pyramid-top_down", "stacked"),
    ],
)
def test_streaming_refuses_to_read_the_future(name, reason):
    with pytest.raises(ValueError, match=reason):
        StreamingSeparator(fitted(name))


@pytest.mark.parametrize("name", [MODEL, "stft-causal"])
def test_a_copy_of_a_stream_goes_its_own_way(name):
    stream = StreamingSeparator(fitted(name))
    stream.process(MIXTURE[:9000])
    twin = copy.deepcopy(stream)
    assert_array_equal(stream.process(MIXTURE[9000:]), twin.process(MIXTURE[9000:]))
    for raw in (bytes(512), bytearray(512), memoryview(bytes(512))):
        with pytest.raises(ValueError, match="frombuffer"):
            stream.process(raw)
