"""Constraints, categories, exposure, early stopping, warm starts and bad input."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import classica as cl

Classifier, Regressor = cl.GradientBoostingClassifier, cl.GradientBoostingRegressor


def noisy(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (n, 4)), columns=list("abcd"))
    return X, X.a + np.sin(4 * X.a) - X.b * (2 + X.c) + X.c * X.d + rng.normal(size=n)


def branches(tree):
    """The set of features on the way to each leaf."""
    paths = tree.paths_to(np.flatnonzero(tree.is_leaf))
    return [set(tree.feature[path.indices]) - {-2} for path in paths]


@pytest.mark.parametrize("loss", ["squared_error", "quantile", "huber", "poisson", "log_loss"])
def test_monotonic_constraints_hold_everywhere(loss):
    X, y = noisy()
    X.loc[::9, "a"] = np.nan
    kind, y = (Classifier, y > 0) if loss == "log_loss" else (Regressor, y - y.min())
    model = kind(30, loss=loss, monotonic_cst={"a": 1, "b": -1}).fit(X, y)
    for name, sign in (("a", 1), ("b", -1)):
        sweep = [model._sums(X[:100].assign(**{name: x})) for x in np.linspace(-2.5, 2.5, 40)]
        assert np.min(sign * np.diff(sweep, axis=0)) >= 0
        assert np.mean(sign * (sweep[-1] - sweep[0])) > 0.2


def test_interaction_constraints_keep_branches_within_a_set():
    X, y = noisy()
    model = Regressor(20, interaction_cst=[["a", "b"], ["b", "c"]]).fit(X, y)
    used = {frozenset(b) for tree in model.trees_ for b in branches(tree)}
    assert all(b <= {0, 1} or b <= {1, 2} or b == {3} for b in used)
    assert {frozenset({0, 1}), frozenset({1, 2})} <= used
    for name, most in (("no_interactions", 1), ("pairwise", 2)):
        model = Regressor(10, interaction_cst=name).fit(X, y)
        assert max(len(b) for tree in model.trees_ for b in branches(tree)) == most


def test_column_subsampling():
    X, y = noisy()
    model = Regressor(20, colsample_bytree=0.5, random_state=0).fit(X, y)
    used = [frozenset(set.union(*branches(tree))) for tree in model.trees_]
    assert max(map(len, used)) == 2
    assert len(set(used)) >= 5
    model = Regressor(30, max_features=1, max_depth=1, random_state=0).fit(X, y)
    assert {tree.feature[0] for tree in model.trees_} == {0, 1, 2, 3}


def test_a_categorical_split_is_the_best_division_of_the_levels():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 7, 2000)
    y = rng.normal(size=7)[codes] + rng.normal(size=2000)
    X = pd.DataFrame({"level": pd.Categorical(codes)})
    model = Regressor(1, max_depth=1, learning_rate=1, l2_regularization=0).fit(X, y)
    sides = (np.isin(codes, some) for k in (1, 2, 3) for some in combinations(range(7), k))
    least = min(y[s].var() * s.sum() + y[~s].var() * (~s).sum() for s in sides)
    assert np.sum((model.predict(X) - y) ** 2) == pytest.approx(least)


@pytest.mark.parametrize("n_levels", [100, 3000])
def test_many_levels_give_their_signal_and_not_their_noise(n_levels):
    rng = np.random.default_rng(0)
    codes, x = rng.integers(0, n_levels, 40000), rng.normal(size=40000)
    X = pd.DataFrame({"shop": pd.Categorical(codes), "x": x})
    effects, noise = rng.normal(size=n_levels)[codes], rng.normal(size=40000)

    def error(y):
        return np.mean((Regressor().fit(X[:30000], y[:30000]).predict(X[30000:]) - y[30000:]) ** 2)

    assert error(x + noise) < 1.04
    # The posterior variance of a level's effect, from its rows' mean with x as further noise.
    unknowable = np.mean(1 / (1 + np.bincount(codes[:30000]) / 2))
    assert error(x + effects + noise) < 1.04 + unknowable


def test_an_unseen_level_is_an_average_one():
    codes = np.arange(6000) % 1000
    model = Regressor().fit(pd.DataFrame({"shop": pd.Categorical(codes)}), codes / 1000)
    with pytest.warns(cl.UnseenLevelWarning):
        assert model.predict_one({"shop": -1}) == pytest.approx(0.5, abs=0.05)


def test_exposure_and_offset_are_remembered(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"years": rng.uniform(0.1, 9, 6000), "risky": rng.random(6000) < 0.3})
    y = rng.poisson(X.years * np.where(X.risky, 0.6, 0.2))
    Regressor(loss="poisson", exposure="years").fit(X, y).save(tmp_path / "model")
    model = cl.load(tmp_path / "model")
    rates = [y[X.risky == risky].sum() / X.years[X.risky == risky].sum() for risky in (False, True)]
    new = pd.DataFrame({"risky": [False, True], "years": [1, 100]})
    assert np.allclose(model.predict(new), rates * new.years, rtol=1e-3)
    assert model.predict_one({"risky": True, "years": 100}) == model.predict(new)[1]
    assert np.allclose(list(model.staged_predict(new))[-1], model.predict(new))
    logged = Regressor(loss="poisson", offset="years").fit(X.assign(years=np.log(X.years)), y)
    assert np.allclose(logged.predict(new.assign(years=np.log(new.years))), model.predict(new))
    with pytest.raises(ValueError, match="lacks the column 'years'"):
        model.predict(new[["risky"]])
    with pytest.raises(ValueError, match="'years' is zero or negative in 1 row"):
        model.predict(new.assign(years=[0, 1]))


def test_early_stopping_keeps_the_best_round():
    (X, y), (X_val, y_val) = noisy(400), noisy(400, seed=1)
    labels, labels_val = np.where(y > 0, "up", "down"), np.where(y_val > 0, "up", "down")
    model = Classifier(500, n_iter_no_change=7).fit(X, labels, X_val=X_val, y_val=labels_val)
    assert model.n_estimators_ == model.validation_score_.argmin() + 1
    assert len(model.validation_score_) == len(model.train_score_) == model.n_estimators_ + 7
    loss = log_loss(labels_val, model.predict_proba(X_val))
    assert loss == pytest.approx(model.validation_score_.min())


def test_a_split_off_validation_set_is_not_trained_on():
    X, y = noisy(1000)
    model = Regressor(900, early_stopping=True, validation_fraction=0.3, random_state=0).fit(X, y)
    assert model.n_estimators_ < 300
    assert model.trees_[0].weighted_n_node_samples[0] == 700
    assert model.validation_score_.min() > 1


@pytest.mark.parametrize("loss", ["squared_error", "huber", "gamma", "log_loss"])
def test_a_warm_start_equals_one_long_fit(loss):
    X, y = noisy(600)
    kind, y = (Classifier, np.digitize(y, [-1, 1])) if loss == "log_loss" else (Regressor, y + 20)
    options = {"loss": loss, "subsample": 0.7, "max_features": 2, "random_state": 3}
    warm = kind(4, warm_start=True, **options).fit(X, y).set_params(n_estimators=9).fit(X, y)
    cold = kind(9, **options).fit(X, y)
    assert np.allclose(warm._sums(X), cold._sums(X))
    assert np.allclose(warm.train_score_, cold.train_score_)


def test_class_weights_shift_the_odds():
    X, y = np.zeros((100, 1)), np.arange(100) < 10
    assert np.allclose(Classifier(2, class_weight="balanced").fit(X, y).predict_proba(X), 0.5)
    assert np.allclose(Classifier(2, class_weight={True: 3}).fit(X, y).predict_proba(X)[:, 1], 0.25)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("max_leaf_nodes", [20, 60, 200])
def test_batches_and_single_rows_agree_to_the_bit(n_classes, max_leaf_nodes):
    """A large batch is evaluated on bytes, and a small one by the walker."""
    X, y = noisy(3000)
    codes = np.random.default_rng(1).integers(0, 200, 3000)
    X = X.assign(few=pd.Categorical(codes % 5), many=pd.Categorical(codes)).mask(X.d > 1.9)
    y = np.digitize(y + codes % 5 + 3 * np.sin(codes), [1, 3][: n_classes - 1])
    model = Classifier(8, max_leaf_nodes=max_leaf_nodes, min_samples_leaf=2, warm_start=True)
    model.fit(X, y).set_params(n_estimators=16).fit(X[::2], y[::2])  # brings new thresholds
    batch, rows = model._sums(X), X.to_dict("records")
    assert np.array_equal(batch, [model._row_sums(row) for row in rows])
    assert [model.predict_one(row) for row in rows[:50]] == model.predict(X[:50]).tolist()
    assert np.allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_single_rows_keep_their_bits_once_the_trees_are_compiled(n_classes):
    X, y = noisy(1500)
    X = X.mask(X.abs() > 1.9).to_numpy()
    model = Classifier(140, min_samples_leaf=5).fit(X, np.digitize(y, [1, 3][: n_classes - 1]))
    walked, _, compiled = ([model._row_sums(row) for row in X[:700]] for _ in range(3))
    assert walked == compiled == model._sums(X[:700]).tolist()


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"loss": "poisson"}, [1, -1, 2], "never negative"),
        ({"loss": "tweedie"}, [0, 0, 0], "not all zero"),
        ({"loss": "gamma"}, [1, 0, 2], "above zero"),
        ({}, [1, 1e200, 2], "Rescale"),
        ({"exposure": "x"}, [1, 2, 3], "log scale"),
        ({"offset": "z"}, [1, 2, 3], "lacks the column 'z'"),
        ({"monotonic_cst": {"kind": 1}}, [1, 2, 3], "'kind' is categorical"),
        ({"monotonic_cst": [2, 0]}, [1, 2, 3], "column 'x' has 2"),
        ({"monotonic_cst": [1]}, [1, 2, 3], "has 1 values, but X has 2"),
        ({"interaction_cst": ["x", "kind"]}, [1, 2, 3], "list of lists"),
        ({"early_stopping": True}, [1, 2, 3], "leaves none to validate"),
    ],
)
def test_bad_input_is_named(options, y, message):
    X = pd.DataFrame({"x": [1.0, 2, 3], "kind": ["a", "b", "a"]})
    with pytest.raises(ValueError, match=message):
        Regressor(**options).fit(X, y)


def test_classes_must_be_two_and_known():
    X = np.arange(4.0)[:, None]
    with pytest.raises(ValueError, match="only one class"):
        Classifier().fit(X, list("aabb"), [1, 1, 0, 0])
    with pytest.raises(ValueError, match="no class 'c'"):
        Classifier().fit(X, list("aabb"), X_val=X, y_val=list("aabc"))
