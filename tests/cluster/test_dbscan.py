import numpy as np
import pytest
from scipy import sparse
from sklearn import cluster

import classica as cl
from tests.neighbors.naive import KINDS, awkward, reduced


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("d", "min_samples"), [(1, 1), (2, 5), (12, 20)])
def test_core_rows_match_scikit_learn_and_borders_take_the_nearest(kind, d, min_samples):
    X = awkward(kind, 500, d)
    distances = np.sqrt(reduced(X, X))
    eps = np.sort(np.sort(distances)[:, min_samples])[200] or 0.5
    theirs = cluster.DBSCAN(eps, min_samples=min_samples, metric="precomputed").fit(distances)
    cores = theirs.core_sample_indices_
    graph = cl.NearestNeighbors(radius=1.5 * eps).fit(X).radius_neighbors_graph(mode="distance")
    for rows, settings in [
        (X, {"algorithm": "kd_tree"}),
        (X, {"algorithm": "brute"}),
        (sparse.csr_array(X), {}),
        (distances, {"metric": "precomputed"}),
        (graph, {"metric": "precomputed"}),
    ]:
        ours = cl.DBSCAN(eps, min_samples=min_samples, **settings).fit(rows)
        np.testing.assert_array_equal(ours.core_sample_indices_, cores)
        np.testing.assert_array_equal(ours.labels_[cores], theirs.labels_[cores])
        np.testing.assert_array_equal(ours.labels_ < 0, theirs.labels_ < 0)
        to_own = np.where(ours.labels_[:, None] == ours.labels_[cores], distances[:, cores], np.inf)
        members = ours.labels_ >= 0
        np.testing.assert_array_equal(to_own.min(1)[members], distances[:, cores].min(1)[members])


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_a_weight_is_a_repeated_row(algorithm):
    X = awkward("normal", 400, 2)
    counts = np.random.default_rng(1).integers(0, 4, 400)
    model = cl.DBSCAN(0.2, min_samples=7, algorithm=algorithm)
    weighted = model.fit_predict(X, sample_weight=counts)
    np.testing.assert_array_equal(weighted.repeat(counts), model.fit_predict(X.repeat(counts, 0)))


def test_a_border_row_between_two_clusters_ignores_row_order_and_method():
    X = np.random.default_rng(0).integers(0, 40, (900, 2)) * 1.0
    model = cl.DBSCAN(1.5, min_samples=7)
    expected = model.fit_predict(X)
    order = np.random.default_rng(1).permutation(900)
    for rows, algorithm in [(X, "kd_tree"), (X, "brute"), (sparse.csr_array(X), "auto")]:
        found = model.set_params(algorithm=algorithm).fit_predict(rows[order])
        assert len(set(zip(found, expected[order], strict=True))) == len(set(expected))


def test_a_radius_that_holds_every_pair_needs_no_list_of_them():
    assert not cl.DBSCAN(100).fit_predict(awkward("normal", 100_000, 2)).any()


def test_all_noise():
    for algorithm in ("kd_tree", "brute"):
        model = cl.DBSCAN(1e-9, algorithm=algorithm).fit(awkward("normal", 50, 2))
        assert set(model.labels_) == {-1}
        assert len(model.core_sample_indices_) == 0
