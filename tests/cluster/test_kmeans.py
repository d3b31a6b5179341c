import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import cluster, metrics
from sklearn.exceptions import ConvergenceWarning

import classica as cl
from classica._core import Context
from classica._core.kmeans import Rows
from tests.neighbors.naive import KINDS, awkward, reduced

MODELS = [cl.KMeans, cl.MiniBatchKMeans]


def separated(sizes, d, seed=0):
    """Blobs ten standard deviations apart, and the inertia of their true split."""
    rng = np.random.default_rng(seed)
    k = len(sizes)
    centres = 10.0 * np.c_[np.arange(k) // 5, np.arange(k) % 5] if d == 2 else 7.1 * np.eye(k, d)
    parts = [c + rng.normal(size=(size, d)) for c, size in zip(centres, sizes, strict=True)]
    return np.concatenate(parts), sum(((part - part.mean(0)) ** 2).sum() for part in parts)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("constant", "duplicates")])
@pytest.mark.parametrize(("d", "k"), [(1, 17), (3, 5), (3, 70), (41, 19)])
def test_the_result_is_a_fixed_point_and_bounds_change_no_bit(kind, d, k):
    X = awkward(kind, 3000, d)
    start = X[:k]  # a poor one, so that the centres travel
    fast, plain = (
        cl.KMeans(k, init=start, tol=0, max_iter=999, algorithm=name, n_jobs=n).fit(X)
        for name, n in [("auto", 3), ("lloyd", 1)]
    )
    np.testing.assert_array_equal(fast.cluster_centers_, plain.cluster_centers_)
    np.testing.assert_array_equal(fast.labels_, plain.labels_)
    np.testing.assert_array_equal(fast.predict(X), fast.labels_)
    squares = reduced(X, fast.cluster_centers_)
    np.testing.assert_allclose(squares[np.arange(3000), fast.labels_], squares.min(1), rtol=1e-13)
    assert fast.inertia_ == pytest.approx(squares.min(1).sum())
    np.testing.assert_array_equal(fast.transform(X), np.sqrt(squares))
    means = [X[fast.labels_ == label].mean(0, dtype=float) for label in range(k)]
    np.testing.assert_allclose(fast.cluster_centers_, means, rtol=1e-10, atol=1e-8)


@pytest.mark.filterwarnings("ignore:k-means was still moving")
@pytest.mark.parametrize(("n", "k"), [(70_000, 16), (5000, 1100)])
def test_bounds_on_wide_blocks_and_over_restarts_change_no_bit(n, k):
    X = awkward("normal", n, 2)
    settings = {"init": "random", "n_init": 2, "max_iter": 25, "random_state": 0}
    fast, plain = (cl.KMeans(k, algorithm=name, **settings).fit(X) for name in ("auto", "lloyd"))
    np.testing.assert_array_equal(fast.cluster_centers_, plain.cluster_centers_)
    np.testing.assert_array_equal(fast.labels_, plain.labels_)


@pytest.mark.parametrize("far", [0, 1e9])
def test_the_first_of_equally_near_centres_wins(far):
    X = np.random.default_rng(0).integers(0, 9, (2000, 3)) * 1.0
    X[::2] += far
    centres = np.unique(X, axis=0)[::31]
    model = cl.KMeans(len(centres), init=centres).fit(centres)
    np.testing.assert_array_equal(model.predict(X), reduced(X, model.cluster_centers_).argmin(1))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("tol", [0, 1e-3])
def test_follows_scikit_learn_from_the_same_start(form, tol):
    X = np.maximum(awkward("normal", 9000, 5), 0)
    ours = cl.KMeans(7, init=X[:7], tol=tol).fit(form(X))
    theirs = cluster.KMeans(7, init=X[:7], tol=tol).fit(X)
    assert ours.n_iter_ == theirs.n_iter_
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    np.testing.assert_allclose(ours.transform(form(X)), theirs.transform(X))
    assert ours.score(form(X)) == pytest.approx(theirs.score(X))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("sizes", "d"), [([40] * 25, 2), ([3000] * 3 + [25] * 7, 2), ([50] * 12, 20), ([700] * 12, 20)]
)
def test_the_default_finds_separated_blobs_on_every_seed(model, sizes, d):
    X, best = separated(sizes, d)
    worst = max(model(len(sizes), random_state=seed).fit(X).inertia_ for seed in range(20))
    assert worst < 1.03 * best


def test_sparse_rows_find_the_blobs_too():
    X, best = separated([400] * 10, 2)
    X[:, 0] += 1.75e9
    assert cl.KMeans(10, random_state=0).fit(sparse.csr_array(X)).inertia_ < 1.001 * best


def test_a_weight_is_a_repeated_row():
    X = awkward("normal", 500, 3)
    counts = np.random.default_rng(1).integers(0, 4, 500)
    X[counts == 0] = 1e9
    model = cl.KMeans(5, init=X[counts > 0][:5], standardize=True)
    weighted = model.fit(X, sample_weight=counts).cluster_centers_, model.inertia_
    model.fit(X.repeat(counts, axis=0))
    np.testing.assert_allclose(weighted[0], model.cluster_centers_)
    assert weighted[1] == pytest.approx(model.inertia_)
    for init in ("k-means++", "random"):
        assert cl.KMeans(5, init=init).fit(X, sample_weight=counts).cluster_centers_.max() < 9


def test_an_outlier_leaves_no_rounding_in_the_cluster_that_it_passed_through():
    X = np.r_[awkward("normal", 500, 1), [[1e17]], [[3e17]]]
    model = cl.KMeans(2, init=[[0], [3e17]], tol=0).fit(X)
    moved = cl.KMeans(3, init=[[0], [2.1e17], [9e18]], tol=0).fit(X)
    assert model.cluster_centers_[0, 0] == pytest.approx(X[:501].mean())
    assert moved.cluster_centers_[0, 0] == pytest.approx(X[:500].mean(), abs=1e-12)


def test_empty_clusters_are_reseeded():
    X, _ = separated([30] * 4, 2)
    model = cl.KMeans(4, init=[[0, 0], [0, 0], [500, 0], [500, 9]]).fit(X)
    assert np.bincount(model.labels_, minlength=4).min() > 0


def test_too_few_distinct_rows_warn():
    X = np.tile([[0.1], [0.7], [1.3]], (30, 1))
    with pytest.warns(ConvergenceWarning, match="Only 3 of the 5"):
        assert cl.KMeans(5, tol=0).fit(X).inertia_ < 1e-25
    with pytest.raises(ValueError, match="more than the rows"):
        cl.KMeans(91).fit(X)
    with pytest.raises(ValueError, match="shape"):
        cl.KMeans(2, init=[[0, 1], [1, 2]]).fit(X)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("unit", "cause"), [(1e-200, "small"), (1e200, "large"), (1.7e308, "large")]
)
def test_squares_beyond_float64_are_refused(model, unit, cause):
    X = np.random.default_rng(0).uniform(-1, 1, (300, 9)) * unit
    for init in ("k-means++", X[:20]):
        with pytest.raises(ValueError, match=f"too {cause} for float64"):
            model(20, init=init, tol=0).fit(X)


def test_running_out_of_iterations_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert cl.KMeans(max_iter=2).fit(awkward("normal", 2000, 4)).n_iter_ == 2


def test_restarts_keep_the_best():
    X, _ = separated([20] * 15, 2)
    inertias = [
        cl.KMeans(15, init="random", n_init=n, random_state=0).fit(X).inertia_ for n in (1, 5, 60)
    ]
    assert inertias[0] > inertias[1] >= inertias[2]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_standardize_keeps_the_centres_in_their_own_units(form):
    X = awkward("normal", 400, 2) * [1, 1e4] + 9
    mean, scale = X.mean(0), X.std(0)
    ours = cl.KMeans(4, init=X[:4], standardize=True).fit(form(X))
    by_hand = cl.KMeans(4, init=(X[:4] - mean) / scale).fit((X - mean) / scale)
    np.testing.assert_allclose(ours.cluster_centers_, by_hand.cluster_centers_ * scale + mean)
    np.testing.assert_array_equal(ours.predict(X), by_hand.labels_)


def test_the_steps_of_parts_merge_into_the_step_of_the_whole():
    X, context, none = awkward("normal", 900, 3), Context(), np.empty(0)
    whole, *parts = (Rows(context, r).step(context, none, X[:4]) for r in (X, X[:300], X[300:]))
    merged = sum(means * weights[:, None] for means, weights, _ in parts) / whole[1][:, None]
    np.testing.assert_allclose(merged, whole[0])
    assert sum(part[2] for part in parts) == pytest.approx(whole[2])


def test_partial_fit_keeps_running_means():
    X, _ = separated([100] * 3, 2)
    model = cl.MiniBatchKMeans(3, random_state=0)
    for batch in np.split(np.random.default_rng(0).permutation(X), 5):
        model.partial_fit(batch)
    centres = model.cluster_centers_[model.predict(X[::100])]
    np.testing.assert_allclose(centres, X.reshape(3, 100, 2).mean(axis=1))


def test_a_starved_centre_moves_to_the_rows():
    X, _ = separated([300] * 3, 2)
    model = cl.MiniBatchKMeans(3, init=[[0, 0], [0, 15], [999, 0]], random_state=0).fit(X)
    assert np.bincount(model.labels_, minlength=3).min() > 0


def test_profiles():
    frame = pd.DataFrame(
        {
            "mass": [1.0, 3, 101, 103, 105],
            "<b>": list("aabba"),
            "day": pd.to_datetime(["2020-01-01"] * 5),
        }
    )
    profiles = cl.KMeans(2, init=frame.iloc[[0, 2]]).fit(frame).profiles(frame)
    table = profiles.to_frame()
    assert table.loc["(rows)"].tolist()[:3] == [2, 3, 5]
    assert table.loc["mass"].tolist()[:3] == pytest.approx([2, 103, 62.6])
    assert table.loc["mass", "explained"] == pytest.approx(1 - 10 / (5 * frame["mass"].var(ddof=0)))
    assert table.loc["<b>[b]"].tolist()[:2] == pytest.approx([0, 2 / 3])
    assert "67%" in repr(profiles)
    assert "2020-01-01" in repr(profiles)
    assert "<b>" not in profiles._repr_html_()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_compare_k(form):
    X, _ = separated([90] * 4, 2)
    result = cl.compare_k(form(X), range(1, 7), random_state=0)
    assert result.best_k == result.best_model.n_clusters == 4
    expected = [metrics.silhouette_score(X, result.models[k].labels_) for k in range(2, 7)]
    np.testing.assert_allclose(result.silhouette, [np.nan, *expected], atol=1e-7)
    assert result.to_frame().loc[4, "inertia"] == result.best_model.inertia_
    assert cl.compare_k(X, [3, 4, 5], silhouette_rows=80, random_state=0).best_k == 4
