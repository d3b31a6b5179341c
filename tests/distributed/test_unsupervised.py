import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning

import classica as cl
from tests.distributed.partitioned import FEATURES, both_fits


def test_pca(anywhere, shops):
    shared, whole = both_fits(cl.PCA(4, standardize=True), shops, weight="weight")
    np.testing.assert_allclose(shared.components_, whole.components_, atol=1e-9)
    np.testing.assert_allclose(shared.explained_variance_, whole.explained_variance_, rtol=1e-10)


def assert_same_clusters(shared, whole):
    np.testing.assert_allclose(
        shared.cluster_centers_, whole.cluster_centers_, rtol=1e-10, atol=1e-10
    )
    assert shared.inertia_ == pytest.approx(whole.inertia_, rel=1e-10)
    assert shared.n_iter_ == whole.n_iter_


def test_kmeans_on_a_frame_from_the_same_start(anywhere, shops):
    model = cl.KMeans(4, init=shops[FEATURES][::750], standardize=True)
    assert_same_clusters(*both_fits(model, shops, weight="weight"))


@pytest.mark.parametrize("tol", [0, 1e-2])
@pytest.mark.parametrize("block", [np.asarray, sparse.csr_matrix])
def test_kmeans_refills_empty_clusters_as_one_machine_does(tol, block):
    X = make_blobs(900, centers=6, random_state=0)[0]
    model = cl.KMeans(6, init=np.vstack([X[:4], [[99, 99], [-99, 99]]]), tol=tol)
    shared = cl.distributed.fit(clone(model), da.from_array(X, (250, 2)).map_blocks(block))
    assert_same_clusters(shared, model.fit(X))


def test_kmeans_seeding_finds_every_blob_in_sorted_partitions():
    grid = 30.0 * np.indices((5, 5)).reshape(2, -1).T
    X, labels = make_blobs([20, 400, 100, 50, 200] * 5, centers=grid, shuffle=False, random_state=0)
    fits = [
        cl.distributed.fit(cl.KMeans(25, random_state=0), da.from_array(X, (900, 2))) for _ in "ab"
    ]
    assert len(set(zip(fits[0].predict(X), labels, strict=True))) == 25
    assert np.array_equal(fits[0].cluster_centers_, fits[1].cluster_centers_)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_kmeans_with_too_few_distinct_rows(init):
    X = da.from_array(np.tile([[0.0], [1]], (20, 1)), (15, 1))
    with pytest.warns(ConvergenceWarning, match="Only 2 of the 3"):
        model = cl.distributed.fit(cl.KMeans(3, init=init, n_init=2, random_state=0), X)
    assert model.inertia_ == pytest.approx(0, abs=1e-28)
