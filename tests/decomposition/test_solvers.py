"""Every route to the components, against an SVD of the centred rows."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import classica as cl
from classica.decomposition import eigen

SOLVERS = ["auto", "covariance_eigh", "full", "krylov"]


def by_svd(X):
    centred = X - X.mean(axis=0, dtype=np.float64)
    _, singular, axes = np.linalg.svd(centred, full_matrices=False)
    return singular**2 / (len(X) - 1), axes


def assert_exact(model, X, rtol=1e-9, atol=1e-5):
    variances, axes = (part[: model.n_components_] for part in by_svd(X))
    np.testing.assert_allclose(model.explained_variance_, variances, rtol=rtol)
    signs = np.sign((axes * model.components_).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(model.components_, axes * signs, atol=atol)


def holey(shape, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(1, 1, shape) * (rng.random(shape) < 0.3) * rng.uniform(1, 3, shape[1])
    X[:, 0] = rng.normal(1e6, 1, len(X))
    return X


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", [(200, 30), (30, 90)])
@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_each_solver_and_layout(solver, shape, convert):
    X = holey(shape)
    model = cl.PCA(6, svd_solver=solver)
    scores = model.fit_transform(convert(X))
    assert_exact(model, X)
    np.testing.assert_allclose(scores, (X - X.mean(axis=0)) @ model.components_.T, atol=1e-8)
    np.testing.assert_allclose(model.components_, cl.PCA(6).fit(X).components_, atol=1e-5)
    assert model.noise_variance_ == pytest.approx(by_svd(X)[0][6:].mean())


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", [(80, 12), (20, 50)])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_weights_repeat_rows_and_standardising_ignores_units(solver, shape, convert):
    X, weights = holey(shape), np.arange(shape[0]) % 3
    X[1] += 1  # no column is constant
    units = np.logspace(-9, 9, shape[1])
    model = cl.PCA(4, standardize=True, svd_solver=solver)
    model.fit(convert(X * units), sample_weight=weights)
    repeated = X.repeat(weights, axis=0)
    assert_exact(model, repeated / repeated.std(axis=0, ddof=1), rtol=1e-8)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", [(200, 60), (40, 90)])
@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
def test_a_share_takes_the_fewest_components(solver, shape, share):
    X = holey(shape)
    model = cl.PCA(share, svd_solver=solver).fit(X)
    cumulative = np.r_[0, model.explained_variance_ratio_.cumsum()]
    assert cumulative[-2] < share <= cumulative[-1]
    assert_exact(model, X)


@pytest.mark.parametrize("shape", [(600, 300), (700, 650), (500, 1500)])
@pytest.mark.parametrize("rank", [0, 8])
def test_auto_is_exact_on_flat_and_steep_spectra(shape, rank):
    rng = np.random.default_rng(1)
    X = rng.normal(size=shape) + rng.normal(size=(shape[0], rank)) @ rng.random((rank, shape[1]))
    assert_exact(cl.PCA(5).fit(X), X, atol=1e-4)


@pytest.mark.parametrize("solver", ["auto", "covariance_eigh", "full"])
def test_small_variances_beside_large_ones(solver):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(300, 5))
    X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
    X *= [1e4, 1e4, 1, 1e-3, 1e-5]
    assert_exact(cl.PCA(svd_solver=solver).fit(X), X, rtol=1e-5)


@pytest.mark.parametrize("width", [3, 80])
@pytest.mark.parametrize("unit", [1e-25, 1, 1e22])
def test_float32_far_from_the_origin(width, unit):
    noise = np.random.default_rng(3).normal(size=(1000, width)) * np.geomspace(1, 0.01, width)
    X = ((noise + 1000) * unit).astype(np.float32)
    model = cl.PCA().fit(X)
    assert_exact(model, X, rtol=1e-5, atol=1e-3)
    scores, exact = model.transform(X), (X - model.mean_) @ model.components_.T
    assert scores.dtype == np.float32
    np.testing.assert_allclose(scores / unit, exact / unit, atol=1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", [(40, 8), (7, 20)])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_directions_without_variance(solver, shape, convert):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1]))
    X[:, 2] = 0.1
    model = cl.PCA(svd_solver=solver, whiten=True).fit(convert(X))
    count = min(shape)
    np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(count), atol=1e-9)
    np.testing.assert_array_equal(model.explained_variance_[3:], 0)
    np.testing.assert_allclose(model.transform(X).var(axis=0, ddof=1), np.arange(count) < 3)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", [(10, 3), (3, 10)])
def test_identical_rows(solver, shape):
    model = cl.PCA(2, svd_solver=solver, standardize=True).fit(np.full(shape, 0.3))
    np.testing.assert_array_equal(model.explained_variance_ratio_, 0)
    np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(2), atol=1e-12)


def test_krylov_finds_every_vector_of_a_repeated_value():
    values = np.r_[np.full(5, 2.0), np.linspace(1.9, 0, 195)]
    pairs, converged = eigen.by_krylov(
        lambda vectors: values[:, None] * vectors, 200, 6, 1e-9, 200, np.random.default_rng(0)
    )
    assert converged
    np.testing.assert_allclose(pairs.values, values[:6])
    np.testing.assert_allclose(
        values[:, None] * pairs.vectors, pairs.vectors * pairs.values, 0, 1e-8
    )


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("solver", SOLVERS)
def test_tall_input_is_not_copied(solver):
    X = np.random.default_rng(5).random((100_000, 30)) * 0.5 ** np.arange(30)
    model = cl.PCA(2, svd_solver=solver, standardize=solver == "auto")
    assert peak_bytes(lambda: model.fit_transform(X)) < X.nbytes / 2


def test_a_frame_of_mixed_types_is_not_copied():
    X = np.random.default_rng(7).integers(100, size=(100_000, 30)).astype(float)
    frame = pd.DataFrame(X).astype({0: np.float32})
    model = cl.PCA(2)
    assert peak_bytes(lambda: model.fit_transform(frame)) < X.nbytes / 2
    np.testing.assert_array_equal(model.transform(frame), model.transform(X))


def test_large_sparse_input_stays_sparse():
    rng = np.random.default_rng(6)
    places = rng.integers(20_000, size=60_000), (30_000 ** rng.random(60_000)).astype(int)
    X = sparse.csr_array((np.ones(60_000), places), shape=(20_000, 30_000))
    model = cl.PCA(2)
    assert peak_bytes(lambda: model.fit(X)) < 100e6
    scores = model.transform(X)
    images = X.T @ scores / (20_000 - 1)  # the covariance matrix times each component
    np.testing.assert_allclose(images, model.components_.T * model.explained_variance_, atol=1e-7)
