"""The unrolled solver's parts and its gradient."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from voices import sources

from sknmfsep import STFTTransformer
from sknmfsep._nmf.divergence import Divergence
from sknmfsep._stages.views import View
from sknmfsep._training.batches import MixtureDraws
from sknmfsep._unrolled.loss import Batch, mask_loss
from sknmfsep._unrolled.network import Network, initial_parameters
from sknmfsep._unrolled.time_scales import loudness_span, spread, time_scales


@pytest.mark.parametrize("beta", [0.0, 0.5, 1.0, 2.0])
@pytest.mark.parametrize("causal", [False, True])
def test_gradient_matches_finite_differences(beta, causal):
    rng = np.random.default_rng(0)
    shape = {"n_bands": 6, "width": 4, "step": 1.0, "mask_power": 1.5}
    scales = time_scales(3, causal)
    start = initial_parameters(rng.random((6, 7)), np.full(6, 0.2), scales, **shape, rng=rng)
    parameters = {name: v + 0.1 * rng.standard_normal(v.shape) for name, v in start.items()}
    network = Network(parameters, (2, 3, 1), Divergence(beta), scales, loudness_span(causal))
    own, others, crossed = rng.random((3, 3, 18, 6)) / 54
    batch = Batch(rng.random((2, 9, 7)), own, others, crossed / 9, np.array([0.2, 0.5, 0.3]))

    def loss(name, change):
        moved = replace(network, parameters={**parameters, name: parameters[name] + change})
        return mask_loss(moved.masks(moved.forward(batch.frames)[0])[0], batch)[0]

    _, gradients = network.loss_and_gradients(batch)
    assert gradients.keys() == parameters.keys()
    for name, gradient in gradients.items():
        direction = rng.standard_normal(gradient.shape)
        slope = (loss(name, 1e-6 * direction) - loss(name, -1e-6 * direction)) / 2e-6
        assert np.sum(gradient * direction) == pytest.approx(slope, rel=1e-4, abs=1e-9), name


def test_the_time_scales_are_moving_averages():
    values, taps = np.random.default_rng(0).random((1, 400, 2)), time_scales(3, causal=False)[2]
    rows = spread(values, taps).reshape(400, len(taps), 2)
    for frame in (70, 128, 399 - 4):
        expected = [values[0, frame + low : frame + high + 1].mean(axis=0) for low, high in taps]
        assert_allclose(rows[frame], expected, rtol=1e-6)


def test_the_loss_from_magnitudes_is_the_error_of_the_complex_coefficients():
    from scipy.signal import stft

    front_end, truth = STFTTransformer().fit(), sources(128 * 256, names=("high", "low", "mid"))
    view = View.of(front_end, 0, 1, 1, None)
    draws = MixtureDraws([], front_end, view, np.ones(3), (0, 0), 0.0, truth)
    spectra = stft(truth, nperseg=1024, noverlap=768)[2].transpose(0, 2, 1)[:, :128]
    masks, mixture = np.random.default_rng(0).random(spectra.shape), spectra.sum(axis=0)
    errors = (np.abs(masks * mixture - spectra) ** 2).sum(axis=(1, 2)) / (
        np.abs(mixture) ** 2
    ).sum()
    assert mask_loss(masks, draws.analysed(truth, 1))[0] == pytest.approx(
        np.log(errors).mean(), abs=0.02
    )
