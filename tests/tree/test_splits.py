"""Every split of a decision tree is the best one."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import tree as sklearn_tree

import classica as cl
from tests.tree import naive

PROBLEMS = [
    ("gini", 2),
    ("gini", 4),
    ("entropy", 2),
    ("entropy", 3),
    ("squared_error", 1),
    ("squared_error", 3),
    ("poisson", 1),
    ("poisson", 2),
]


def make_problem(criterion, width, n, seed=0, missing=True):
    rng = np.random.default_rng(seed)
    X = np.c_[
        rng.normal(size=n),
        rng.integers(0, 4, n),
        rng.normal(size=n).round(1),
        rng.integers(0, 5, n),
    ]
    signal = X[:, 0] + (X[:, 3] % 2) + rng.normal(size=n)
    if missing:
        X[:, 2:][rng.random((n, 2)) < 0.15] = np.nan
    if criterion in ("gini", "entropy"):
        y = np.searchsorted(np.quantile(signal, np.arange(1, width) / width), signal)
        return cl.DecisionTreeClassifier(criterion=criterion, random_state=seed), X, y
    y = signal[:, None] + rng.normal(size=(n, width))
    y = rng.poisson(np.exp(y / 2)).astype(float) if criterion == "poisson" else y
    return cl.DecisionTreeRegressor(criterion=criterion, random_state=seed), X, y


@pytest.mark.parametrize(("criterion", "width"), PROBLEMS)
@pytest.mark.parametrize("variant", ["plain", "weighted", "min_samples_leaf"])
def test_each_node_against_brute_force(criterion, width, variant):
    model, X, y = make_problem(criterion, width, 90)
    w = np.random.default_rng(1).lognormal(size=90) if variant == "weighted" else np.ones(90)
    min_rows = 4 if variant == "min_samples_leaf" else 1
    # Sorting levels by their mean is exact only when any size of side is allowed.
    categorical = [3] if min_rows == 1 and criterion != "poisson" else []
    model.set_params(min_samples_leaf=min_rows, categorical_features=categorical).fit(X, y, w)

    tree, inside = model.tree_, model.decision_path(X).toarray().T == 1
    losses = np.array([naive.loss(criterion, y[rows], w[rows]) for rows in inside])
    np.testing.assert_allclose(tree.impurity * (inside @ w), losses, rtol=1e-5, atol=1e-9)
    np.testing.assert_array_equal(tree.n_node_samples, inside.sum(axis=1))
    for node, rows in enumerate(inside):
        best = naive.best_gain(criterion, X[rows], y[rows], w[rows], categorical, min_rows)
        left = tree.children_left[node]
        if left >= 0:
            assert losses[node] - losses[left] - losses[left + 1] == pytest.approx(best, abs=1e-9)
        else:
            assert best is None or losses[node] < 1e-12
    np.testing.assert_array_equal(model.apply(X), [naive.leaf_of(model, row) for row in X])


@pytest.mark.parametrize(("criterion", "width"), PROBLEMS)
@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 4, "min_samples_leaf": 20},
        {"max_leaf_nodes": 17},
        {"min_samples_split": 0.2, "min_samples_leaf": 50},
        {"min_impurity_decrease": 0.003, "min_samples_leaf": 40},
        {"min_weight_fraction_leaf": 0.04},
        {"ccp_alpha": 0.002, "min_samples_leaf": 40},
    ],
    ids=lambda limit: next(iter(limit)),
)
def test_large_nodes_against_scikit_learn(criterion, width, limit):
    model, X, y = make_problem(criterion, width, 6000, missing=False)
    X = X.astype(np.float32)
    peer = getattr(sklearn_tree, type(model).__name__)(criterion=criterion, **limit).fit(X, y)
    model.set_params(**limit).fit(X, y)
    method = "predict_proba" if hasattr(peer, "classes_") else "predict"
    np.testing.assert_allclose(getattr(model, method)(X), getattr(peer, method)(X), atol=1e-10)
    np.testing.assert_allclose(model.feature_importances_, peer.feature_importances_, atol=1e-6)


def test_many_classes_in_a_large_node():
    rng = np.random.default_rng(0)
    X = rng.random((5000, 2)).astype(np.float32)
    y = np.where(X[:, 1] > 0.9, 0, rng.integers(1, 200, 5000))
    model = cl.DecisionTreeClassifier(max_depth=1).fit(X, y)
    np.testing.assert_array_equal(model.apply(X) == 2, y == 0)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_pruning_path_against_scikit_learn(criterion):
    model, X, y = make_problem(criterion, 2, 2000, missing=False)
    X, w = X.astype(np.float32), np.random.default_rng(0).lognormal(size=2000)
    model.set_params(min_samples_leaf=30)
    peer = getattr(sklearn_tree, type(model).__name__)(min_samples_leaf=30, random_state=0)
    path, expected = (m.cost_complexity_pruning_path(X, y, w) for m in (model, peer))
    real = expected.ccp_alphas > 1e-15  # scikit-learn may split a pure node on a rounding error
    real[0] = True
    np.testing.assert_allclose(path.ccp_alphas, expected.ccp_alphas[real], atol=1e-12)
    np.testing.assert_allclose(path.impurities, expected.impurities[real])
    leaves = [model.set_params(ccp_alpha=a).fit(X, y, w).get_n_leaves() for a in path.ccp_alphas]
    assert leaves[-1] == 1
    assert (np.diff(leaves) < 0).all()


@pytest.mark.parametrize(("criterion", "width"), PROBLEMS)
def test_weight_is_repetition(criterion, width):
    model, X, y = make_problem(criterion, width, 400)
    model.set_params(min_samples_leaf=3, categorical_features=[3])
    repeats = np.random.default_rng(0).integers(0, 4, 400)
    weighted = model.fit(X, y, repeats).apply(X)
    order = np.random.default_rng(1).permutation(np.repeat(np.arange(400), repeats))
    np.testing.assert_array_equal(model.fit(X[order], y[order]).apply(X), weighted)


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_threads_and_layouts_give_the_same_tree(splitter):
    model, X, y = make_problem("squared_error", 1, 9000)
    X[:, 0][np.abs(X[:, 0]) < 2] = 0  # sparse enough to stay sparse
    expected = model.set_params(splitter=splitter, n_jobs=1).fit(X, y).tree_.nodes
    strided = np.repeat(X[::-1], 2, axis=1)[::-1, ::2]
    for n_jobs, same in enumerate([np.asfortranarray(X), strided, sparse.csc_matrix(X)], 2):
        assert (
            model.set_params(n_jobs=n_jobs).fit(same, y).tree_.nodes.tobytes() == expected.tobytes()
        )
        np.testing.assert_array_equal(model.predict(same), model.predict(X))


@pytest.mark.parametrize("n", [20, 3000])
@pytest.mark.parametrize(
    ("origin", "step"), [(1.75e9, 1), (1, 2**-52), (0, 5e-324), (-1e308, 1e304)]
)
def test_thresholds_keep_float64_distinctions(n, origin, step):
    X = np.r_[origin + step * np.arange(n), -1.7e308, 1.7e308][:, None]
    y = np.random.default_rng(0).integers(0, 2, n + 2)
    np.testing.assert_array_equal(cl.DecisionTreeClassifier().fit(X, y).predict(X), y)


@pytest.mark.parametrize(("shift", "unit"), [(0, 1e-30), (0, 1e30), (1e9, 1)])
def test_the_targets_origin_and_unit_change_no_split(shift, unit):
    model, X, y = make_problem("poisson", 1, 500)
    leaves = model.set_params(criterion="squared_error").fit(X, y).apply(X)
    np.testing.assert_array_equal(model.fit(X, shift + unit * y).apply(X), leaves)


def test_thousands_of_levels():
    rng = np.random.default_rng(0)
    effect, level = rng.integers(0, 2, 3000), rng.integers(0, 3000, 20000)
    model = cl.DecisionTreeClassifier(categorical_features=[0]).fit(level[:, None], effect[level])
    assert model.get_n_leaves() == 2
    np.testing.assert_array_equal(model.predict(level[:, None]), effect[level])
