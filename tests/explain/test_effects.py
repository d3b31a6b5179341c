import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import classica as cl
from tests.explain.naive import classes_of, raw_table

X, y = raw_table(missing=True)
WHOLE, WHOLE_Y = raw_table()


def predictions_at(function, rows, values):
    return function(rows.assign(**values)).reshape(len(rows), -1)


@pytest.mark.parametrize("columns", [*X, ("size", "town"), ("lift", "built")])
@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_forest_equals_predicting_at_each_point(columns, n_classes):
    kind = cl.RandomForestClassifier if n_classes else cl.RandomForestRegressor
    model = kind(4, random_state=0).fit(X, classes_of(y, n_classes) if n_classes else y)
    effect = cl.explain.partial_dependence(model, X, columns, kind="both", grid_resolution=5)
    for place in np.ndindex(effect.average.shape[1:]):
        grids = zip(effect.feature_names, effect.grid_values, place, strict=True)
        values = {name: grid[k] for name, grid, k in grids}
        expected = predictions_at(model.predict_proba if n_classes else model.predict, X, values)
        assert_allclose(effect.individual[:, :, *place], expected.T, atol=1e-13)
    mean_only = cl.explain.partial_dependence(model, X, columns, grid_resolution=5)
    assert_allclose(mean_only["average"], effect.individual.mean(axis=1), atol=1e-13)
    assert_allclose(effect.average, mean_only.average, atol=1e-13)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_boosting_is_averaged_after_its_link(n_classes):
    if n_classes:
        model = cl.GradientBoostingClassifier(5).fit(X, classes_of(y, n_classes))
        methods = {"auto": model.predict_proba, "decision_function": model.decision_function}
    else:
        model = cl.GradientBoostingRegressor(5, loss="poisson", exposure="rooms").fit(X, np.abs(y))
        methods = {"auto": model.predict, "decision_function": lambda r: np.log(model.predict(r))}
    for name, method in methods.items():
        effect = cl.explain.partial_dependence(model, X, "town", response_method=name)
        means = [predictions_at(method, X, {"town": v}).mean(axis=0) for v in effect.grid_values[0]]
        assert_allclose(effect.average, np.transpose(means)[-len(effect.average) :], atol=1e-13)


@pytest.mark.parametrize("name", ["SVC", "LogisticRegression", "DecisionTreeClassifier"])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_weighted_dependence_of_the_second_class(name, convert):
    rng = np.random.default_rng(0)
    rows, weights = rng.poisson(1, (150, 3)).astype(float), rng.random(150)
    model = getattr(cl, name)().fit(rows, rows[:, 1] + rng.normal(size=150) > 1)
    effect = cl.explain.partial_dependence(
        model, convert(rows), 1, sample_weight=weights, custom_values={1: [0, 2.5]}
    )
    output = model.decision_function if name == "SVC" else lambda r: model.predict_proba(r)[:, 1]
    expected = [np.average(output(rows * [1, 0, 1] + [0, v, 0]), weights=weights) for v in (0, 2.5)]
    assert_allclose(effect.average, [expected], atol=1e-6)
    assert effect.output_names == ["True"]


def test_grids_suit_their_columns():
    model = cl.DecisionTreeRegressor().fit(X, y)

    def grid(column, rows=X, **options):
        return cl.explain.partial_dependence(model, rows, column, **options).grid_values[0]

    assert grid("rooms").tolist() == [1, 2, 3, 4, 5]
    assert grid("town").tolist() == [*"abcde", None]
    assert grid("town", custom_values={"town": ["c", None]}).tolist() == ["c", None]
    assert grid("built").dtype.kind == "M"
    assert_allclose(grid("size", grid_resolution=2), [*X["size"].quantile([0.05, 0.95]), np.nan])
    assert (grid("rooms", X.assign(rooms=range(300)), grid_resolution=7) % 1 == 0).all()
    frame = cl.explain.partial_dependence(model, X, ["town", "lift"]).to_frame()
    assert (list(frame), len(frame)) == (["town", "lift", "prediction"], 12)
    with pytest.raises(ValueError, match="no column 'floor'"):
        grid("floor")
    with pytest.raises(ValueError, match="no level 'z'"):
        grid("town", custom_values={"town": ["z"]})
    with pytest.raises(ValueError, match="two different"):
        grid(["town", "town"])
    with pytest.raises(ValueError, match="no decision_function"):
        grid("town", response_method="decision_function")


@pytest.mark.parametrize("column", list(WHOLE))
def test_ale_of_a_linear_model_is_its_centred_term(column):
    model = cl.LinearRegression().fit(WHOLE, WHOLE_Y)
    effect = cl.explain.ale(model, WHOLE, column)
    expected = [model.predict(WHOLE.assign(**{column: v})).mean() for v in effect.grid_values[0]]
    assert_allclose(effect.average[0], expected - model.predict(WHOLE).mean(), atol=1e-9)


def test_ale_follows_the_rows_where_columns_are_correlated():
    """For f = a b with b = a, the local slope is a, so the effect is a^2 / 2."""
    rng = np.random.default_rng(0)
    free = pd.DataFrame(rng.random((50, 2)), columns=["a", "b"])
    model = cl.LinearRegression(formula="a:b").fit(free, free["a"] * free["b"])
    a = np.linspace(0, 1, 1001)
    effect = cl.explain.ale(model, pd.DataFrame({"a": a, "b": a}), "a", n_bins=50)
    assert_allclose(effect.average[0], effect.grid_values[0] ** 2 / 2 - 1 / 6, atol=1e-3)


def test_ale_steps_between_levels_that_are_alike():
    """f is x in the middle level only. Rows of far levels never stand in for each other."""
    rows = pd.DataFrame({"g": ["a", "c", "b"] * 20, "x": [0.0, 1.0, 10.0] * 20})
    crossed = rows.assign(x=np.random.default_rng(0).random(60))
    model = cl.LinearRegression(formula="g * x").fit(crossed, crossed["x"] * (rows["g"] == "c"))
    a, b, c = cl.explain.ale(model, rows, "g").average[0]
    assert_allclose([c - a, b - c], [0.5, -5.5])


def test_ale_of_missing_values_and_of_a_constant():
    rows = np.array([0, 0, 1, 1, 2, 2, np.nan, np.nan])[:, None]
    model = cl.DecisionTreeRegressor().fit(rows, [0, 0, 1, 1, 2, 2, 9, 9])
    assert_allclose(cl.explain.ale(model, rows, 0).average[0], np.array([0, 1, 2, 9]) - 3)
    assert_array_equal(cl.explain.ale(model, rows[:2], 0).average, [[0]])


def test_permutation_importance_has_its_expected_value():
    """Shuffling a column of a linear model adds 2 b^2 var(x) to the squared error."""
    rows = np.random.default_rng(0).normal(size=(4000, 3))
    target = rows @ [2, 1, 0]
    model = cl.LinearRegression().fit(rows, target)
    options = {"n_repeats": 10, "random_state": 0}
    found = cl.explain.permutation_importance(model, rows, target, **options)
    expected = 2 * np.array([4, 1, 0]) * rows.var(axis=0)
    assert_allclose(found.importances_mean, expected / target.var(), rtol=0.03, atol=1e-12)
    squared = cl.explain.permutation_importance(
        model, sparse.csr_array(rows), target, scoring="neg_mean_squared_error", **options
    )
    assert_allclose(squared.importances, found.importances * target.var(), atol=1e-9)


def test_permutation_importance_of_raw_columns_and_weights():
    labels = np.where(X["town"].isna(), "unknown", "known")
    model = cl.DecisionTreeClassifier().fit(X, labels)
    found = cl.explain.permutation_importance(model, X, labels, n_repeats=30, random_state=0)
    share = X["town"].isna().mean()
    assert_allclose(found.importances_mean, [0, 0, 2 * share * (1 - share), 0, 0], atol=0.015)
    assert repr(found).splitlines()[1].startswith("town")
    weights = np.where(labels == "unknown", 1 / share, 1 / (1 - share))
    balanced = cl.explain.permutation_importance(
        model, X, labels, n_repeats=60, sample_weight=weights, random_state=0
    )
    assert balanced.importances_mean[2] == pytest.approx(0.5, abs=0.03)
    with pytest.raises(ValueError, match="none of the model's classes"):
        cl.explain.permutation_importance(model, X, np.arange(len(X)) % 2)


def test_permutation_importance_takes_y_from_the_formula():
    data = WHOLE.assign(price=np.exp(WHOLE_Y))
    model = cl.LinearRegression(formula="log(price) ~ log(size) + town").fit(data)
    found = cl.explain.permutation_importance(model, data)
    assert found.baseline == pytest.approx(model.summary().r2)
    assert found.feature_names == ["size", "town"]
