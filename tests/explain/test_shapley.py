import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import classica as cl
from tests.explain.naive import by_replacement, classes_of, raw_table

X, y = raw_table()
ROWS, BACKGROUND = X[:4], X[100:115]


def output_of(model):
    names = ("decision_function", "predict_link", "predict_proba", "predict")
    return next(getattr(model, name) for name in names if hasattr(model, name))


@pytest.mark.parametrize(
    ("name", "options", "n_classes"),
    [
        ("LinearRegression", {}, 0),
        ("LinearRegression", {"fit_intercept": False}, 0),
        ("LinearRegression", {"formula": "log(size) * rooms * lift + town * lift + built"}, 0),
        ("Ridge", {"formula": "I(size / rooms) + bs(size, df=4) + town + lift + built"}, 0),
        ("LogisticRegression", {}, 2),
        ("LogisticRegression", {"C": 1}, 3),
        (
            "GLM",
            {"family": "poisson", "formula": "size * town + built + lift + offset(log(rooms))"},
            0,
        ),
        ("GAM", {"formula": "s(size, by=lift) + te(rooms, built) + town"}, 0),
        ("GAMClassifier", {"formula": "size + s(rooms, k=4) + town + s(built) + lift"}, 3),
        ("LinearSVC", {"standardize": True}, 3),
        ("SVC", {"kernel": "linear", "standardize": True}, 2),
        ("SGDRegressor", {"random_state": 0}, 0),
    ],
)
def test_additive_models_equal_brute_force(name, options, n_classes):
    model = getattr(cl, name)(**options).fit(X, classes_of(y, n_classes) if n_classes else abs(y))
    why = cl.explain.shap_values(model, ROWS, background=BACKGROUND)
    assert (why.method, why.std_error) == ("additive", None)
    assert_allclose(why.values, by_replacement(output_of(model), ROWS, BACKGROUND), atol=1e-9)
    assert_allclose(why.base_values + why.values.sum(axis=1), output_of(model)(ROWS), atol=1e-9)


@pytest.mark.parametrize("convert", [np.asarray, np.float32, sparse.csr_array])
def test_a_linear_model_on_arrays_compares_rows_with_their_mean(convert):
    rows = np.random.default_rng(0).poisson(0.5, (200, 4)).astype(float)
    model = cl.Lasso(0.01).fit(rows, rows @ [1, -2, 0, 3])
    why = cl.explain.shap_values(model, convert(rows))
    assert_allclose(why.values, (rows - rows.mean(axis=0)) * model.coef_, atol=1e-12)


def test_an_exposure_given_as_an_array():
    years, counts = np.linspace(0.5, 4, len(y)), np.rint(abs(y))
    model = cl.GLM("poisson").fit(X, counts, exposure=years)
    with pytest.raises(ValueError, match="exposure="):
        cl.explain.shap_values(model, X)
    why = cl.explain.shap_values(model, X, exposure=years)
    assert_allclose(
        np.exp(why.base_values + why.values.sum(axis=1)), model.predict(X, exposure=years)
    )
    assert_allclose(why.values.mean(axis=0), 0, atol=1e-10)
    effect = cl.explain.partial_dependence(model, X, "lift", exposure=years)
    assert effect.average[0, 1] == pytest.approx(
        model.predict(X.assign(lift=True), exposure=years).mean()
    )
    found = cl.explain.permutation_importance(model, X, counts, exposure=years)
    assert found.baseline == pytest.approx(model.score(X, counts, exposure=years))
    assert model.inputs_.sources == {"exposure": None}


def test_an_unseen_level_adds_up():
    model = cl.LinearRegression().fit(X, y)
    with pytest.warns(cl.UnseenLevelWarning):
        rows = model._read_table(ROWS.assign(town="new"))
    why = cl.explain.shap_values(model, rows, background=X)
    assert_allclose(why.values[:, 2], 0, atol=1e-12)
    assert_allclose(why.base_values + why.values.sum(axis=1), model.predict(rows))


@pytest.mark.parametrize(
    ("name", "options", "n_classes"),
    [
        ("SVR", {"standardize": True}, 0),
        ("SVC", {"standardize": True}, 3),
        ("KNeighborsClassifier", {"standardize": True}, 3),
        ("RandomForestRegressor", {"n_estimators": 5, "random_state": 0}, 0),
    ],
)
def test_sampled_values_add_up_and_state_their_error(name, options, n_classes):
    model = getattr(cl, name)(**options).fit(X, classes_of(y, n_classes) if n_classes else y)
    why = cl.explain.shap_values(model, ROWS, background=BACKGROUND, n_samples=150)
    assert why.method == "sampled"
    assert_allclose(why.base_values + why.values.sum(axis=1), output_of(model)(ROWS), atol=1e-9)
    misses = why.values - by_replacement(output_of(model), ROWS, BACKGROUND)
    assert 0.4 < np.sqrt(np.mean(misses**2) / np.mean(why.std_error**2)) < 1.8
    assert np.abs(misses).max() < 4 * why.std_error.max() < 0.5 * np.abs(why.values).max()


def test_a_sampled_background_is_in_the_error():
    model = cl.SVR(standardize=True).fit(X, y)
    runs = [
        cl.explain.shap_values(model, ROWS[:1], background=X, n_samples=20, random_state=s)
        for s in range(30)
    ]
    spread = np.std([run.values for run in runs], axis=0)
    assert_allclose(np.mean([run.std_error for run in runs], axis=0), spread, rtol=0.5)


def test_wide_rows_are_sampled_in_bounded_memory():
    rows = np.random.default_rng(0).random((30, 3000))
    model = cl.KNeighborsRegressor(1).fit(rows[:2], [0, 1])
    tracemalloc.start()
    why = cl.explain.shap_values(model, rows[:1], background=rows[1:3], n_samples=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6  # one sample's rows take 144 MB
    assert_allclose(why.base_values + why.values.sum(axis=1), [0], atol=1e-12)


def test_the_result_prints_selects_and_converts():
    model = cl.DecisionTreeClassifier(max_depth=4).fit(X, classes_of(y, 3))
    why = cl.explain.shap_values(model, X)
    assert repr(why).splitlines()[1].startswith("size")
    frame = why.for_output("q").to_frame()
    assert list(frame) == list(X)
    assert_allclose(frame, why.values[..., 1])
    with pytest.raises(ValueError, match="Choose an output from 'p', 'q', 'r'"):
        why.for_output("z")


@pytest.mark.filterwarnings("ignore")
def test_conversion_for_the_shap_package():
    shap = pytest.importorskip("shap")
    why = cl.explain.shap_values(cl.DecisionTreeRegressor().fit(X, y), ROWS)
    explanation = why.to_shap()
    assert isinstance(explanation, shap.Explanation)
    assert_allclose(explanation[:, "rooms"].values, why.values[:, 1])
    assert explanation.display_data[:, 2].tolist() == ROWS["town"].tolist()


def test_refusals():
    model = cl.LinearRegression()
    with pytest.raises(NotFittedError):
        cl.explain.shap_values(model, X)
    with pytest.raises(ValueError, match="background="):
        cl.explain.shap_values(model.fit(X, y), X[:1])
    with pytest.raises(ValueError, match="lacks the column 'town'"):
        cl.explain.shap_values(model, X.drop(columns="town"))
    with pytest.raises(TypeError, match="no option 'exposure'"):
        cl.explain.shap_values(model, X, exposure=1)
    with pytest.raises(TypeError, match="classifiers and regressors, not KMeans"):
        cl.explain.shap_values(cl.KMeans(2).fit(X), X)
    with pytest.raises(TypeError, match="pass the model inside"):
        cl.explain.shap_values(make_pipeline(model), X)
