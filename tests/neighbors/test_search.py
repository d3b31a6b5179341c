import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import classica as cl
from tests.neighbors.naive import KINDS, METRICS, awkward, reduced

ALGORITHMS = ["kd_tree", "brute"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [1, 3, 37])
def test_every_search_gives_the_bits_and_ties_of_brute_force(kind, d):
    rows = awkward(kind, 1500, d)
    X, Q = rows[:1400], rows[1300:]
    squares = reduced(Q, X)
    order = squares.argsort(axis=1, kind="stable")
    models = [cl.NearestNeighbors(algorithm=name).fit(X) for name in ALGORITHMS]
    for model in [*models, cl.NearestNeighbors().fit(sparse.csr_array(X))]:
        for k in (1, 8, 19, 140):
            distances, found = model.kneighbors(Q, k)
            np.testing.assert_array_equal(found, order[:, :k])
            np.testing.assert_array_equal(distances, np.sqrt(np.take_along_axis(squares, found, 1)))


@pytest.mark.parametrize("settings", [*METRICS, {"metric": "cosine"}])
def test_metrics(settings):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(400, 9)) * (rng.random((400, 9)) < 0.7)
    Q = rng.normal(size=(50, 9)) * (rng.random((50, 9)) < 0.7)
    name = settings["metric"].replace("manhattan", "cityblock")
    expected = cdist(Q, X, **settings | {"metric": name})
    answers = []
    for rows, algorithm in [(X, "kd_tree"), (X, "brute"), (sparse.csc_matrix(X), "auto")]:
        model = cl.NearestNeighbors(algorithm=algorithm, **settings).fit(rows)
        answers += [model.kneighbors(Q), model.kneighbors(sparse.csr_array(Q))]
    for distances, found in answers:
        np.testing.assert_allclose(distances, np.sort(expected)[:, :5], atol=1e-14)
        np.testing.assert_array_equal(found, answers[0][1])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_haversine(algorithm):
    rng = np.random.default_rng(2)
    X = np.c_[rng.uniform(-1.5, 1.5, 300), rng.uniform(-np.pi, np.pi, 300)]
    lat, lon = X.T
    sines = np.sin((lat[:, None] - lat) / 2) ** 2
    sines += np.cos(lat[:, None]) * np.cos(lat) * np.sin((lon[:, None] - lon) / 2) ** 2
    expected = 2 * np.arcsin(np.sqrt(sines))
    model = cl.NearestNeighbors(metric="haversine", algorithm=algorithm).fit(X)
    np.testing.assert_allclose(model.kneighbors(X)[0], np.sort(expected)[:, :5], atol=1e-14)
    graph = model.radius_neighbors_graph(X, 0.4)
    np.testing.assert_array_equal(graph.toarray(), expected <= 0.4)
    with pytest.raises(ValueError, match="radians"):
        model.fit(np.degrees(X))


def test_a_zero_row_is_at_cosine_distance_one():
    for form in (np.array, sparse.csr_array):
        model = cl.NearestNeighbors(n_neighbors=3, metric="cosine")
        distances, rows = model.fit(form([[0, 0], [2, 0], [-1, 0]])).kneighbors([[5, 0], [0, 0]])
        assert distances.tolist() == [[0, 1, 2], [0, 1, 1]]
        assert rows.tolist() == [[1, 0, 2], [0, 1, 2]]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("kind", ["ties", "duplicates", "timestamps", "outlier"])
def test_the_radius_includes_its_boundary(algorithm, kind):
    X = awkward(kind, 700, 3)
    distances = np.sqrt(reduced(X, X))
    model = cl.NearestNeighbors(algorithm=algorithm).fit(X)
    for radius in (0, np.sort(distances[0])[9], np.sort(distances[0])[400]):
        lengths, rows = model.radius_neighbors(X, radius)
        for i in range(0, 700, 23):
            assert set(rows[i]) == set(np.flatnonzero(distances[i] <= radius))
            np.testing.assert_array_equal(lengths[i], np.sort(distances[i])[: len(rows[i])])
        others = (distances <= radius) & ~np.eye(700, dtype=bool)
        np.testing.assert_array_equal(model.radius_neighbors_graph(radius=radius).toarray(), others)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("kind", ["normal", "duplicates"])
def test_no_training_row_is_its_own_neighbour(algorithm, kind):
    X = awkward(kind, 300, 2)
    squares = reduced(X, X) + np.diag(np.full(300, np.inf))
    model = cl.NearestNeighbors(algorithm=algorithm, leaf_size=3).fit(X)
    expected = squares.argsort(axis=1, kind="stable")[:, :5]
    np.testing.assert_array_equal(model.kneighbors(return_distance=False), expected)
    graph = model.kneighbors_graph(mode="distance")
    np.testing.assert_array_equal(graph.indices.reshape(300, 5), expected)
    np.testing.assert_array_equal(graph.data.reshape(300, 5), np.sqrt(np.sort(squares)[:, :5]))


def test_many_queries_come_back_in_their_own_order():
    rows = awkward("ties", 30_000, 3)
    X, Q = rows[:28_000], rows[28_000:]
    tree, brute = (cl.NearestNeighbors(algorithm=a, leaf_size=70).fit(X) for a in ALGORITHMS)
    np.testing.assert_array_equal(tree.kneighbors(Q), brute.kneighbors(Q))


def test_precomputed_distances():
    X, Q = awkward("ties", 200, 2), awkward("ties", 30, 2, seed=1)
    direct = cl.NearestNeighbors(metric="manhattan").fit(X)
    model = cl.NearestNeighbors(metric="precomputed").fit(reduced(X, X, 1))
    np.testing.assert_array_equal(model.kneighbors(reduced(Q, X, 1)), direct.kneighbors(Q))
    np.testing.assert_array_equal(model.kneighbors(), direct.kneighbors())
    graph = direct.kneighbors_graph(Q, 9, "distance")
    np.testing.assert_array_equal(model.kneighbors(graph), direct.kneighbors(Q))
    with pytest.raises(ValueError, match="stores fewer"):
        model.kneighbors(graph, 10)
    with pytest.raises(ValueError, match="square"):
        model.fit(X)


@pytest.mark.parametrize("unit", [1e-200, 1e-8, 1e200])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_unit_changes_no_neighbour(unit, algorithm):
    X = awkward("normal", 300, 4)
    model = cl.NearestNeighbors(algorithm=algorithm)
    distances, rows = model.fit(X).kneighbors()
    scaled_distances, scaled_rows = model.fit(X * unit).kneighbors()
    np.testing.assert_array_equal(scaled_rows, rows)
    np.testing.assert_allclose(scaled_distances, distances * unit, rtol=1e-12)


def test_standardize_is_scaling_by_hand():
    X = awkward("normal", 300, 3) * [1, 1e4, 1e-3] + 5
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = cl.NearestNeighbors().fit(Z).kneighbors(Z[:40] + 0.1)
    for form in (np.asarray, sparse.csr_array):
        model = cl.NearestNeighbors(standardize=True).fit(form(X))
        found = model.kneighbors(X[:40] + 0.1 * X.std(axis=0))
        np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_auto_follows_the_data_and_not_its_width():
    rng = np.random.default_rng(3)
    flat = rng.normal(size=(20_000, 2)) @ rng.normal(size=(2, 40))
    assert cl.NearestNeighbors().fit(flat).algorithm_ == "kd_tree"
    assert cl.NearestNeighbors().fit(rng.normal(size=(20_000, 20))).algorithm_ == "brute"


@pytest.mark.parametrize(("filled", "algorithm"), [(0.9, "kd_tree"), (0.3, "brute")])
def test_sparse_rows_with_few_zeros_get_the_tree(filled, algorithm):
    X = sparse.random_array((20_000, 3), density=filled, random_state=0)
    assert cl.NearestNeighbors().fit(X).algorithm_ == algorithm


def test_wide_sparse_rows_stay_sparse():
    X = sparse.csr_array(([1.0, 2, 4], [5, 2**31 - 9, 5], [0, 1, 2, 3]), shape=(3, 2**31 - 2))
    finder = cl._core.neighbors.Finder(
        cl._core.Context(), X, cl._core.neighbors.IndexOptions(1, 0, 1, 0, 32, 1)
    )
    assert finder.nearest(cl._core.Context(), X, 1, True)[0].ravel().tolist() == [3, 3, 3]


def test_changing_the_array_after_the_fit_changes_nothing():
    X = awkward("normal", 100, 2)
    Q = X.copy()
    model = cl.NearestNeighbors(n_neighbors=1).fit(X)
    X[:] = 0
    assert model.kneighbors(Q)[1].ravel().tolist() == list(range(100))


def test_kd_tree(tmp_path):
    X = awkward("ties", 300, 2)
    tree = cl.KDTree(X, metric="manhattan")
    radii = np.linspace(0, 2, 300)
    distances = reduced(X, X, 1)
    counts = (distances <= radii[:, None]).sum(axis=1)
    tree.save(tmp_path / "tree")
    for copy in (tree, cl.load(tmp_path / "tree"), pickle.loads(pickle.dumps(tree))):
        np.testing.assert_array_equal(copy.query(X, k=3)[0], np.sort(distances)[:, :3])
        np.testing.assert_array_equal(copy.query_radius(X, radii, count_only=True), counts)
    rows, lengths = tree.query_radius(X, radii, return_distance=True)
    np.testing.assert_array_equal(lengths[99], distances[99, rows[99]])


def test_errors_name_the_cause():
    X = awkward("normal", 6, 2)
    model = cl.NearestNeighbors().fit(X)
    with pytest.raises(ValueError, match="n_neighbors = 7 is too many"):
        model.kneighbors(X, 7)
    with pytest.raises(ValueError, match="its own neighbour"):
        model.kneighbors(n_neighbors=6)
    with pytest.raises(ValueError, match="NaN"):
        model.kneighbors([[0, np.nan]])
    with pytest.raises(ValueError, match="radius must be"):
        model.radius_neighbors(X, -1)
    with pytest.raises(ValueError, match="too large"):
        model.kneighbors([[1e300, 0]])
    with pytest.raises(ValueError, match="dense"):
        cl.KDTree(sparse.csr_array(X))
