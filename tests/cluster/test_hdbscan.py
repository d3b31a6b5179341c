import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist, squareform
from sklearn import cluster

import classica as cl
from tests.neighbors.naive import KINDS, METRICS, awkward, reduced

ALGORITHMS = ["kd_tree", "brute"]


def blobs(n=400, d=2, seed=0):
    rng = np.random.default_rng(seed)
    which = rng.integers(0, 6, n)
    return rng.uniform(-12, 12, (6, d))[which] + rng.normal(size=(n, d)) * (
        0.3 + which[:, None] / 4
    )


def assert_same_partition(a, b):
    np.testing.assert_array_equal(a < 0, b < 0)
    assert len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


def reachability(distances, min_samples):
    cores = np.sort(distances)[:, min_samples - 1]
    return np.maximum(distances, np.maximum(cores[:, None], cores)), cores


def assert_is_the_spanning_tree(model, distances, min_samples):
    lengths, cores = reachability(distances, min_samples)
    a, b, found = model.minimum_spanning_tree_.T
    np.testing.assert_allclose(model.core_distances_, cores, rtol=1e-9, atol=1e-15)
    np.testing.assert_allclose(found, lengths[a.astype(int), b.astype(int)], rtol=1e-9, atol=1e-15)
    # scipy reads a zero as no edge.
    expected = minimum_spanning_tree(sparse.csr_array(np.triu(np.maximum(lengths, 1e-300), 1))).data
    np.testing.assert_allclose(found, np.sort(expected), rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("d", "min_samples"), [(1, 4), (2, 1), (3, 5), (21, 17)])
def test_every_method_finds_the_minimum_spanning_tree(kind, d, min_samples):
    X = awkward(kind, 600, d)
    distances = np.sqrt(reduced(X, X))
    models = [cl.HDBSCAN(5, min_samples, algorithm=name).fit(X) for name in ALGORITHMS]
    models.append(cl.HDBSCAN(5, min_samples).fit(sparse.csr_array(X)))
    models.append(cl.HDBSCAN(5, min_samples, metric="precomputed").fit(distances))
    assert_is_the_spanning_tree(models[0], distances, min_samples)
    for model in models[1:]:
        tree = model.minimum_spanning_tree_
        np.testing.assert_array_equal(tree[:, 2], models[0].minimum_spanning_tree_[:, 2])
        np.testing.assert_array_equal(model.labels_, models[0].labels_)
        np.testing.assert_array_equal(model.probabilities_, models[0].probabilities_)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("settings", [*METRICS[1:], {"metric": "cosine"}])
def test_metrics(settings, algorithm):
    X = blobs(300, 3)
    name = settings["metric"].replace("manhattan", "cityblock")
    model = cl.HDBSCAN(algorithm=algorithm, **settings).fit(X)
    assert_is_the_spanning_tree(model, cdist(X, X, **settings | {"metric": name}), 5)


def test_large_trees_agree_at_any_thread_count():
    X = blobs(20_000, 3).round(1)
    one, two = (cl.HDBSCAN(15, n_jobs=n, algorithm="kd_tree").fit(X) for n in (1, 3))
    prim = cl.HDBSCAN(15, algorithm="brute", n_jobs=2).fit(X)
    np.testing.assert_array_equal(one.minimum_spanning_tree_, two.minimum_spanning_tree_)
    np.testing.assert_array_equal(
        one.minimum_spanning_tree_[:, 2], prim.minimum_spanning_tree_[:, 2]
    )
    np.testing.assert_array_equal(one.labels_, prim.labels_)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"cluster_selection_method": "leaf"},
        {"max_cluster_size": 40},
        {"allow_single_cluster": True},
    ],
)
def test_matches_scikit_learn_without_ties(seed, settings):
    X = blobs(seed=seed) if seed else awkward("normal", 300, 2)
    settings = {"min_cluster_size": 8, "min_samples": 1 + seed % 2, **settings}
    ours = cl.HDBSCAN(**settings, store_centers="both").fit(X)
    theirs = cluster.HDBSCAN(**settings, store_centers="both", copy=True).fit(X)
    assert_same_partition(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.probabilities_, theirs.probabilities_)
    order = theirs.labels_[ours.medoid_indices_]
    np.testing.assert_allclose(ours.centroids_, theirs.centroids_[order])
    np.testing.assert_array_equal(ours.medoids_, theirs.medoids_[order])


def test_epsilon_joins_the_clusters_that_part_below_it():
    X = np.add.outer([0, 1.5, 10, 13], np.linspace(0, 0.5, 9) ** 1.1).reshape(-1, 1)
    counts = [cl.HDBSCAN(5, 2, eps).fit(X).labels_.max() + 1 for eps in (0, 1.5, 3, 50)]
    assert counts == [4, 3, 2, 2]
    assert set(cl.HDBSCAN(5, 2, 50, allow_single_cluster=True).fit_predict(X)) == {0}


def naive_clusters(lengths, size):
    """Cuts all the longest edges at once. Returns the best stability inside, and its clusters."""

    def grow(rows, birth):
        members, stability = rows, 0.0
        tree = minimum_spanning_tree(lengths[np.ix_(rows, rows)])
        for distance in np.unique(tree.data)[::-1]:
            parts = connected_components(lengths[np.ix_(rows, rows)] < distance)[1]
            large = [rows[parts == part] for part in np.flatnonzero(np.bincount(parts) >= size)]
            staying = large[0] if len(large) == 1 else []
            stability += (len(rows) - len(staying)) * (1 / distance - birth)
            if len(large) != 1:
                below = [grow(part, 1 / distance) for part in large]
                total = sum(best for best, _ in below)
                if birth == 0 or total > stability:
                    return total, [found for _, inner in below for found in inner]
                return stability, [members]
            rows = staying

    return grow(np.arange(len(lengths)), 0)[1]


@pytest.mark.parametrize("seed", range(3))
def test_tied_distances_follow_the_definition_in_any_row_order(seed):
    X = np.unique((2 * blobs(200, seed=seed)).round(), axis=0)
    expected = np.full(len(X), -1)
    for label, rows in enumerate(naive_clusters(reachability(cdist(X, X), 4)[0], 6)):
        expected[rows] = label
    for shuffle in range(3):
        order = np.random.default_rng(shuffle).permutation(len(X))
        assert_same_partition(cl.HDBSCAN(6, 4).fit_predict(X[order]), expected[order])


def test_row_order_changes_nothing_among_duplicates():
    X = blobs(900).round()
    first = cl.HDBSCAN().fit(X)
    order = np.random.default_rng(0).permutation(900)
    second = cl.HDBSCAN().fit(X[order])
    assert_same_partition(first.labels_[order], second.labels_)
    assert (np.diff(np.bincount(first.labels_ + 1)[1:]) <= 0).all()
    np.testing.assert_array_equal(first.probabilities_[order], second.probabilities_)
    np.testing.assert_array_equal(first.outlier_scores_[order], second.outlier_scores_)


def test_duplicates_have_finite_stability():
    X = awkward("normal", 400, 2) + 30 * (np.arange(400) >= 200)[:, None]
    model = cl.HDBSCAN().fit(np.r_[X, np.repeat(X[:2], 6, axis=0)])
    assert model.labels_[:400].tolist() == [0] * 200 + [1] * 200
    assert np.isfinite(model.condensed_tree_["lambda_val"]).all()
    corners = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (50_000, 1))
    np.testing.assert_array_equal(cl.HDBSCAN().fit_predict(corners), np.arange(200_000) % 4)


@pytest.mark.parametrize("settings", [{"algorithm": a} for a in ALGORITHMS])
@pytest.mark.parametrize(("size", "min_samples"), [(4, 4), (3, 9), (12, 2)])
def test_a_weight_is_a_repeated_row(settings, size, min_samples):
    X = blobs(300)
    counts = np.random.default_rng(1).integers(0, 6, 300)
    weighted = cl.HDBSCAN(size, min_samples, **settings).fit(X, sample_weight=counts)
    repeated = cl.HDBSCAN(size, min_samples, **settings).fit(X.repeat(counts, axis=0))
    np.testing.assert_array_equal(weighted.labels_.repeat(counts), repeated.labels_)
    np.testing.assert_allclose(weighted.probabilities_.repeat(counts), repeated.probabilities_)
    np.testing.assert_allclose(weighted.cluster_persistence_, repeated.cluster_persistence_)
    np.testing.assert_array_equal(weighted.predict(X + 0.1), repeated.predict(X + 0.1))


def test_light_rows_need_more_neighbours():
    X = blobs(300)
    light = cl.HDBSCAN(2).fit(X, sample_weight=np.full(300, 0.1))
    np.testing.assert_array_equal(light.labels_, cl.HDBSCAN(20).fit_predict(X))


def test_the_trees_as_arrays():
    X = blobs(200)
    model = cl.HDBSCAN(8).fit(X)
    lengths = reachability(cdist(X, X), 8)[0]
    expected = hierarchy.linkage(squareform(lengths, checks=False), "single")
    assert hierarchy.is_valid_linkage(model.single_linkage_tree_)
    np.testing.assert_allclose(
        hierarchy.cophenet(model.single_linkage_tree_), hierarchy.cophenet(expected)
    )

    tree = model.condensed_tree_
    deepest = tree["lambda_val"].max()
    for label, node in enumerate(model.cluster_nodes_):
        (own,), inner = tree[tree["child"] == node], tree[tree["parent"] == node]
        assert own["child_size"] == inner["child_size"].sum() == np.sum(model.labels_ == label)
        stability = inner["child_size"] @ (inner["lambda_val"] - own["lambda_val"])
        assert model.cluster_persistence_[label] == pytest.approx(
            stability / own["child_size"] / deepest
        )


def test_an_outlier_has_the_highest_score():
    scores = cl.HDBSCAN(10).fit(np.r_[blobs(), [[90, 90]]]).outlier_scores_
    assert scores.argmax() == 400
    assert scores.min() == 0
    assert 0.99 < scores.max() < 1


def test_predict():
    X = blobs(1500)
    model = cl.HDBSCAN(25).fit(X)
    labels, strengths = model.predict_with_strength(X)
    np.testing.assert_array_equal(labels, model.labels_)
    np.testing.assert_array_equal(strengths, model.probabilities_)
    assert np.mean(model.predict(X + 1e-3) == model.labels_) > 0.98
    assert model.predict_one([90, 90]) == -1
    by_distance = cl.HDBSCAN(25, metric="precomputed").fit(cdist(X, X))
    np.testing.assert_array_equal(by_distance.predict(cdist(X + 0.3, X)), model.predict(X + 0.3))


def test_reselect_equals_a_new_fit():
    X = blobs()
    model = cl.HDBSCAN(5, store_centers="both").fit(X)
    before = model.predict(X + 0.1)
    other = model.reselect(min_cluster_size=30, cluster_selection_method="leaf")
    fresh = cl.HDBSCAN(**other.get_params()).fit(X)
    for name in ("labels_", "probabilities_", "centroids_", "medoids_"):
        np.testing.assert_array_equal(getattr(other, name), getattr(fresh, name))
    np.testing.assert_array_equal(other.predict(X + 0.1), fresh.predict(X + 0.1))
    np.testing.assert_array_equal(model.predict(X + 0.1), before)
    with pytest.raises(TypeError, match="new fit"):
        model.reselect(min_samples=3)


@pytest.mark.parametrize("cut", [0.3, 0.8, 3])
def test_a_cut_of_the_hierarchy_matches_scikit_learn(cut):
    ours, theirs = cl.HDBSCAN().fit(blobs()), cluster.HDBSCAN(copy=True).fit(blobs())
    assert_same_partition(ours.dbscan_clustering(cut, 7), theirs.dbscan_clustering(cut, 7))


def test_a_sparse_graph_of_distances():
    X = np.r_[awkward("normal", 60, 2), awkward("normal", 60, 2, seed=1) + 50]
    graph = cl.NearestNeighbors(radius=20).fit(X).radius_neighbors_graph(mode="distance")
    labels = cl.HDBSCAN(20, metric="precomputed").fit_predict(graph)
    assert_same_partition(labels, np.arange(120) // 60)


def test_errors_name_the_cause():
    X = blobs(20)
    precomputed = cl.HDBSCAN(metric="precomputed")
    for model, rows, message in [
        (cl.HDBSCAN(21), X, "min_samples"),
        (precomputed, X, "square"),
        (precomputed, np.triu(cdist(X, X)), "symmetric"),
        (precomputed, np.exp(-cdist(X, X)), "similarities"),
        (precomputed, -cdist(X, X), "Negative"),
        (cl.HDBSCAN(), np.r_[blobs(200), [[0, 1e300]]], "too large"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(rows)


def test_a_file_with_a_broken_tree_raises(tmp_path):
    model = cl.HDBSCAN().fit(blobs(50))
    model.minimum_spanning_tree_[3, 0] = 1e9
    model.save(tmp_path / "model")
    with pytest.raises(cl.DamagedFileError):
        cl.load(tmp_path / "model")
