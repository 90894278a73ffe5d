"""The solver, against scikit-learn, SciPy and the definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special
from scipy.cluster import hierarchy
from sklearn.decomposition import NMF

from sknmfsep import SparseNMF
from sknmfsep._nmf.coding import encode
from sknmfsep._nmf.divergence import Divergence
from sknmfsep._nmf.frames import reconstruct, stack_context
from sknmfsep._nmf.sampling import FrameSampler
from sknmfsep._nmf.starts import _ward_groups
from sknmfsep._nmf.updates import Dictionary, Objective

BETAS = [0, 0.5, 1, 1.5, 2]


def matrix(n_rows=300, rank=4, n_features=24):
    rng = np.random.default_rng(0)
    clean = rng.gamma(0.7, size=(n_rows, rank)) @ rng.gamma(0.7, size=(rank, n_features))
    return clean * rng.gamma(30, 1 / 30, clean.shape) + 1e-3


def divergence(x, y, beta):
    if beta == 1:
        return special.kl_div(x, y).sum()
    if beta == 0:
        return (x / y - np.log(x / y) - 1).sum()
    return (x**beta + (beta - 1) * y**beta - beta * x * y ** (beta - 1)).sum() / (beta * (beta - 1))


@pytest.mark.parametrize("beta", [-1, *BETAS, 3])
def test_divergences_match_their_definition(beta):
    x, y = np.random.default_rng(0).uniform(0.1, 1, (2, 5, 7))
    assert Divergence(beta).per_frame(x, y).sum() == pytest.approx(divergence(x, y, beta), rel=1e-5)


@pytest.mark.parametrize("beta", BETAS)
@pytest.mark.parametrize("n_rows", [300, 5000])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_fits_as_well_as_scikit_learn_in_half_the_passes(beta, n_rows):
    X = matrix(n_rows)
    theirs = NMF(4, solver="mu", beta_loss=beta, init="random", max_iter=200, tol=0, random_state=0)
    ours = SparseNMF(4, divergence=beta, max_iter=100, random_state=0)
    reached = [divergence(X, m.inverse_transform(m.fit_transform(X)), beta) for m in (ours, theirs)]
    assert reached[0] < 1.02 * reached[1]


@pytest.mark.parametrize("beta", [-1, *BETAS, 3])
def test_plain_updates_never_raise_the_loss(beta):
    losses = (
        SparseNMF(3, divergence=beta, solver="mu", max_iter=40, tol=0).fit(matrix()).loss_curve_
    )
    assert (np.diff(losses) <= 1e-9 * losses[0]).all() and losses[-1] < 0.7 * losses[0]


@pytest.mark.parametrize("beta", BETAS)
def test_scale_does_not_matter(beta):
    X, model = matrix().astype(np.float32), SparseNMF(4, divergence=beta, sparsity=0.1, max_iter=10)
    expected = model.set_params(random_state=0).fit_transform(X)
    for gain in (1e-12, 1e12):
        assert_allclose(model.fit_transform(gain * X) / gain, expected, atol=2e-3 * expected.max())


@pytest.mark.parametrize("beta", BETAS)
def test_sparsity_thins_the_activations_and_atoms_cannot_evade_it(beta):
    def spread(sparsity):
        model = SparseNMF(12, divergence=beta, sparsity=sparsity, max_iter=60, random_state=0)
        activations = model.fit_transform(matrix())
        assert_allclose(np.linalg.norm(model.components_, axis=1), 1)
        return (
            activations.sum() / np.linalg.norm(model.inverse_transform(activations), axis=1).sum()
        )

    # The ratio is one where every row takes a single atom.
    assert spread(0.5) - 1 < 0.7 * (spread(0) - 1)


def test_fixed_atoms_are_held_and_free_ones_take_the_rest():
    rng = np.random.default_rng(0)
    atoms = np.kron(np.eye(3), np.full(4, 0.5))
    model = SparseNMF(3, fixed_components=7 * atoms[:2], random_state=0)
    model.fit(rng.gamma(0.3, size=(400, 3)) @ atoms)
    assert_allclose(model.components_[:2], atoms[:2], atol=1e-6)
    assert model.components_[2] @ atoms[2] > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_features_are_grouped_as_by_scipy_with_repeated_points(seed):
    rng = np.random.default_rng(seed)
    points, counts = rng.random((30, 5)), rng.integers(1, 4, 30)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    tree = hierarchy.ward(np.repeat(points, counts, axis=0))
    expected = hierarchy.fcluster(tree, 6, "maxclust")[np.cumsum(counts) - 1]
    found = _ward_groups(points @ points.T, counts.astype(float), 6)
    assert ((found[:, None] == found) == (expected[:, None] == expected)).all()


@pytest.mark.parametrize("beta", [0, 1, 2])
def test_parts_are_found_at_once(beta):
    rng = np.random.default_rng(0)
    X = rng.gamma(2, size=(500, 12)) @ np.kron(np.eye(12), [1.0, 2, 3])
    atoms = SparseNMF(12, divergence=beta, max_iter=1, random_state=0).fit(X).components_
    assert sorted(atoms.argmax(axis=1) // 3) == list(range(12))


def test_euclidean_activations_are_non_negative_least_squares():
    X, atoms = matrix(20), np.random.default_rng(1).gamma(0.5, size=(5, 24))
    model = SparseNMF(divergence="euclidean", fixed_components=atoms).fit(X)
    expected = [optimize.nnls(model.components_.T, row)[1] for row in X]
    residuals = X - model.inverse_transform(model.transform(X))
    assert_allclose(np.linalg.norm(residuals, axis=1), expected, rtol=5e-3)


@pytest.mark.parametrize("beta", [1.0, 2.0])
def test_penalised_activations_minimise_the_stated_objective(beta):
    X, atoms = matrix(12), np.random.default_rng(1).gamma(0.5, size=(3, 24))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    weight = 24 ** (1 - beta / 2)

    def objective(flat):
        h = flat.reshape(12, 3)
        jumps = (np.diff(h, axis=0) ** 2).sum()
        return divergence(X, h @ atoms, beta) + weight * (0.2 * h.sum() + 3.0 / 2 * jumps)

    best = optimize.minimize(objective, np.full(36, 0.1), bounds=[(1e-9, None)] * 36).fun
    found = encode(
        X, Dictionary(atoms, 0.2 * weight), Objective(Divergence(beta), continuity=3.0), 300
    )
    assert objective(found) == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("context", [2, 3, 4])
def test_context_is_undone_by_reconstruction(context):
    X = matrix(20)
    rebuilt = reconstruct(stack_context(X, context), np.eye(24 * context), context)
    assert_allclose(rebuilt[context:-context], X[context:-context])


def test_the_frame_sample_is_bounded_and_unbiased():
    X, sampler = matrix(20000), FrameSampler(2000, 1)
    for index, block in enumerate(np.split(X, 20)):
        sampler.offer(block, slice(0, 1000), 1.0, np.random.default_rng(index))
    frames, weights = sampler.sample()
    assert len(frames) == 2000
    assert_allclose(weights @ frames, X.sum(axis=0), rtol=0.05)


@pytest.mark.parametrize("beta", BETAS)
def test_zeros_are_welcome(beta):
    X = matrix(30)
    X[3], X[:, 5] = 0, 0
    activations = SparseNMF(3, divergence=beta, max_iter=20).fit_transform(X)
    assert np.isfinite(activations).all() and activations[3].max() < 1e-20
    assert SparseNMF(3, divergence=beta, max_iter=5).fit_transform(0 * X).max() < 1e-20


@pytest.mark.parametrize("beta", [1, 1.5, 2])
@pytest.mark.parametrize("shape", [0.02, 0.7, 5])
def test_squared_steps_descend_on_peaked_and_on_flat_atoms(beta, shape):
    rng = np.random.default_rng(0)
    atoms = (rng.gamma(shape, size=(40, 60)) + 1e-6).astype(np.float32)
    frames = (rng.gamma(0.1, size=(200, 40)) @ atoms + 1e-3).astype(np.float32)

    def loss(n_steps, squared):
        objective = Objective(Divergence(beta), squared_steps=squared)
        found = encode(frames, Dictionary(atoms, 0.0), objective, n_steps)
        return divergence(frames.astype(float), found @ atoms, beta)

    assert loss(64, True) < loss(16, True) < loss(8, True) < loss(8, False)
