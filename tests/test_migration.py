"""Code that was written for scikit-learn works once its import is changed."""

import inspect

import numpy as np
import pytest
from scipy import sparse
from sklearn import decomposition, linear_model
from sklearn.datasets import load_iris, make_classification, make_regression
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import make_scorer, pairwise_distances
from sklearn.utils import all_estimators

import classica as cl
from classica import alternatives
from tests.estimators import estimator_names

X, y = make_classification(300, 8, n_informative=5, n_redundant=0, n_classes=3, random_state=0)
X += 3


def test_each_parameter_of_scikit_learn_exists_or_has_an_alternative():
    theirs = dict(all_estimators())
    for name in theirs.keys() & estimator_names():
        ours = getattr(cl, name)
        for parameter in inspect.signature(theirs[name]).parameters:
            is_lacking = parameter not in inspect.signature(ours).parameters
            assert is_lacking == bool(alternatives.for_parameter(name, parameter)), parameter


def test_refusals_say_what_to_write():
    with pytest.raises(TypeError, match=r"no parameter 'positive'.*ElasticNet"):
        cl.Ridge(positive=True)
    with pytest.raises(ValueError, match="never penalised"):
        cl.LinearSVC().set_params(intercept_scaling=2)
    with pytest.raises(ValueError, match="metric='precomputed'"):
        cl.DBSCAN(metric="jaccard").fit(X)
    with pytest.raises(ValueError, match="only key is 'p'"):
        cl.DBSCAN(metric_params={"w": np.ones(8)}).fit(X)


def test_the_alternative_to_a_positive_ridge_is_one():
    theirs = linear_model.Ridge(30, positive=True, tol=1e-12).fit(X, y)
    ours = cl.ElasticNet(30 / len(X), l1_ratio=0, positive=True, tol=1e-12).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:Inconsistent values")
@pytest.mark.parametrize(
    "settings",
    [
        {"penalty": "l2", "solver": "newton-cg"},
        {"penalty": "l1", "solver": "saga", "C": 0.1},
        {"penalty": "elasticnet", "solver": "saga", "l1_ratio": 0.5},
        {"l1_ratio": 1, "solver": "saga"},
        {"penalty": None},
        {"penalty": "l2", "solver": "liblinear", "dual": True, "fit_intercept": False},
    ],
)
def test_logistic_penalties_and_solvers(settings):
    settings = {**settings, "tol": 1e-10, "max_iter": 10**5, "random_state": 0}
    theirs = linear_model.LogisticRegression(**settings).fit(X - 3, y == 1)
    ours = cl.LogisticRegression(**settings).fit(X - 3, y == 1)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)


def test_a_named_penalty_says_what_it_overrides():
    with pytest.warns(UserWarning, match="overrides C=0.1"):
        cl.LogisticRegression(penalty=None, C=0.1).fit(X, y)
    with pytest.warns(UserWarning, match="overrides l1_ratios"):
        model = cl.LogisticRegressionCV(penalty="l1", l1_ratios=[0.5], Cs=2).fit(X, y)
    assert model.l1_ratio_ == 1


@pytest.mark.parametrize("target", [y, y == 1])
@pytest.mark.parametrize("settings", [{}, {"C": 1}, {"penalty": "l1"}, {"fit_intercept": False}])
def test_logistic_warm_start_goes_on_to_the_same_optimum(target, settings):
    cold = cl.LogisticRegression(**settings).fit(X, target)
    warm = cl.LogisticRegression(**settings, warm_start=True, max_iter=1)
    with pytest.warns(ConvergenceWarning):
        [warm.fit(X, target) for _ in range(cold.n_iter_[0] + 1)]
    np.testing.assert_allclose(warm.predict_proba(X), cold.predict_proba(X), atol=1e-6)


def test_logistic_warm_start_still_finds_aliases_and_separation():
    model = cl.LogisticRegression(warm_start=True).fit(X, y == 1)
    twins = np.column_stack([X[:, :-1], X[:, 0]])
    assert model.fit(twins, y == 1).coef_[0, -1] == 0
    for _ in range(2):
        with pytest.warns(cl.SeparationWarning):
            model.fit(X, X[:, 0] > 3)
    assert model.fit(X[:, :3], y).coef_.shape == (3, 3)


@pytest.mark.parametrize(
    ("width", "kind"), [(30, np.array), (400, np.array), (1600, sparse.csr_array)]
)
def test_lasso_warm_start_reaches_the_same_optimum_sooner(width, kind):
    rows, target = make_regression(60, width, effective_rank=20, noise=0.1, random_state=0)
    warm = cl.Lasso(0.001, warm_start=True, tol=1e-12).fit(kind(rows), target)
    n_cold = warm.n_iter_
    assert warm.fit(kind(rows), target).n_iter_ < n_cold
    rows[:, np.abs(warm.coef_).argsort()[-3]] = 0
    for alpha, positive in [(0.001, False), (0.003, True), (0.0005, False), (10, False)]:
        warm.set_params(alpha=alpha, positive=positive).fit(kind(rows), target)
        cold = cl.Lasso(alpha, positive=positive, tol=1e-12).fit(kind(rows), target)
        np.testing.assert_allclose(warm.coef_, cold.coef_, atol=1e-4)


def test_ridge_cv_shows_a_scorer_all_targets_and_tries_alpha_0():
    def first_only(truth, predicted):
        return -np.mean((truth - predicted)[:, 0] ** 2)

    targets = np.column_stack([X.sum(axis=1), 100 * np.cos(np.arange(len(X)))])
    model = cl.RidgeCV([0, 1e4], cv=3, scoring=make_scorer(first_only))
    assert model.fit(X, targets).alpha_ == 0
    assert model.set_params(scoring=None).fit(X, targets).alpha_ == 1e4
    assert cl.Ridge().fit(X, y).intercept_.round(2).shape == ()


@pytest.mark.parametrize("seed", range(8))
def test_pca_chooses_the_likeliest_dimension(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(60, 12)) * (1 + rng.exponential(size=12) ** 2 / 2)
    expected = decomposition.PCA("mle").fit(rows)
    for unit in (1, 1e-20):
        model = cl.PCA("mle").fit(rows * unit)
        assert model.n_components_ == expected.n_components_
        assert model.noise_variance_ / unit**2 == pytest.approx(expected.noise_variance_)


def test_boosting_splits_only_nodes_of_enough_rows():
    model = cl.GradientBoostingRegressor(3, min_samples_split=100, min_samples_leaf=1).fit(X, y)
    for (tree,) in model:
        counts = tree.decision_path(X).sum(axis=0).A1
        assert counts[~tree.tree_.is_leaf].min() >= 100
    assert model.set_params(min_samples_split=301).fit(X, y)[0, 0].get_n_leaves() == 1


def test_balanced_subsample_weighs_each_sample_evenly():
    forest = cl.RandomForestClassifier(5, class_weight="balanced_subsample", max_depth=2)
    assert forest
    forest.fit(X, X[:, 0] > 5)
    assert len(forest) == 5
    assert forest[-1] is forest.estimators_[-1]
    for tree in forest:
        np.testing.assert_allclose(tree.tree_.value[0, 0], [0.5, 0.5], rtol=1e-6)


def test_staged_score():
    model = cl.AdaBoostClassifier(n_estimators=4).fit(X, y)
    scores = list(model.staged_score(X, y))
    assert len(scores) == len(model) == 4
    assert scores[-1] == model.score(X, y)


@pytest.mark.parametrize("name", ["SGDClassifier", "SGDRegressor"])
def test_sgd_starts_from_given_coefficients(name):
    settings = {"learning_rate": "constant", "max_iter": 1, "tol": None, "shuffle": False}
    start = {"coef_init": np.linspace(0, 0.1, 8), "intercept_init": [0.5]}
    ours, theirs = (getattr(m, name)(**settings, eta0=1e-3) for m in (cl, linear_model))
    ours.fit(X, y == 1, **start)
    np.testing.assert_allclose(ours.coef_, theirs.fit(X, y == 1, **start).coef_, atol=1e-10)
    with pytest.raises(ValueError, match="coef_init must be"):
        ours.fit(X, y == 1, coef_init=[1, 2])


def test_dbscan_options():
    rows = load_iris().data
    model = cl.DBSCAN(0.55, metric="minkowski", metric_params={"p": 1}, algorithm="ball_tree")
    expected = cl.DBSCAN(0.55, metric="manhattan").fit(rows)
    np.testing.assert_array_equal(model.fit_predict(rows), expected.labels_)
    np.testing.assert_array_equal(model.components_, rows[expected.core_sample_indices_])


def test_sparse_distances_that_cannot_answer_are_refused():
    distances = pairwise_distances(X[:6])
    model = cl.NearestNeighbors(n_neighbors=3, metric="precomputed").fit(distances)
    for blurred in (sparse.bsr_array, sparse.dia_array, sparse.dok_array):
        with pytest.raises(TypeError, match="stored zeros"):
            model.kneighbors(blurred(distances))
        with pytest.raises(TypeError, match="stored zeros"):
            cl.DBSCAN(metric="precomputed").fit(blurred(distances))
    with pytest.raises(ValueError, match="fewer"):
        model.kneighbors(sparse.csr_array(np.triu(distances)))


def test_sparse_graphs_that_would_give_wrong_clusters_are_refused():
    few = cl.NearestNeighbors(n_neighbors=2).fit(X).kneighbors_graph(mode="distance")
    with pytest.raises(ValueError, match="300 row.* too few distances"):
        cl.HDBSCAN(metric="precomputed").fit(few)
    for model in (cl.HDBSCAN(metric="precomputed"), cl.DBSCAN(metric="precomputed")):
        for half in (sparse.triu, sparse.tril):
            with pytest.raises(ValueError, match="one triangle"):
                model.fit(half(pairwise_distances(X)))
