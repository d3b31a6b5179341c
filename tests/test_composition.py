"""Every estimator works inside scikit-learn's meta-estimators."""

import numpy as np
import pytest
import sklearn
from sklearn import ensemble
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import has_fit_parameter

import classica as cl
from tests.estimators import estimator_names, quick
from tests.saved_models import frame
from tests.smoke import output

X, VALUES, LABELS = frame()
NUMBERS = X[["size", "age"]].assign(red=(X["colour"] == "red") * 1.0)


def each(applies):
    return pytest.mark.parametrize("name", [n for n in estimator_names() if applies(quick(n))])


def predicts(model):
    return is_classifier(model) or is_regressor(model)


def target(model):
    return LABELS if is_classifier(model) else VALUES


@each(predicts)
def test_grid_search_over_a_pipeline_refits_the_same_model(name):
    model = quick(name)
    pipeline = make_pipeline(FunctionTransformer(), model)
    search = GridSearchCV(pipeline, {f"{name.lower()}__n_jobs": [1]}, cv=2, error_score="raise")
    search.fit(X, target(model))
    np.testing.assert_array_equal(output(search, X), output(model.fit(X, target(model)), X))


@each(predicts)
def test_bagging(name):
    model = quick(name)
    bagging = ensemble.BaggingClassifier if is_classifier(model) else ensemble.BaggingRegressor
    bagged = bagging(model, 2, random_state=0).fit(NUMBERS, target(model))
    alone = model.fit(NUMBERS, target(model)).score(NUMBERS, target(model))
    assert bagged.score(NUMBERS, target(model)) > alone - 0.25


@each(predicts)
def test_stacking_takes_a_raw_frame(name):
    model = quick(name)
    stacking = ensemble.StackingClassifier if is_classifier(model) else ensemble.StackingRegressor
    final = cl.LogisticRegression(C=1) if is_classifier(model) else cl.Ridge()
    stack = stacking([("model", model)], final, cv=2).fit(X, target(model))
    alone = output(model.fit(X, target(model)), X).reshape(len(X), -1)
    np.testing.assert_allclose(stack.transform(X)[:, 0], alone[:, -1])


@each(is_classifier)
def test_calibration_takes_a_raw_frame(name):
    calibrated = CalibratedClassifierCV(quick(name), cv=2).fit(X, LABELS)
    assert list(calibrated.classes_) == ["no", "yes"]
    chances = calibrated.predict_proba(X)[:, 1]
    assert chances[LABELS == "yes"].mean() > chances[LABELS == "no"].mean()


@pytest.mark.parametrize("library", ["pandas", "polars"])
@each(lambda model: hasattr(model, "transform"))
def test_set_output(name, library, tmp_path):
    model, rows = quick(name).set_output(transform=library), X[::-1]
    first = model.fit_transform(rows, VALUES)
    model.save(tmp_path / "model")
    for result in (first, model.transform(rows), cl.load(tmp_path / "model").transform(rows)):
        assert type(result).__module__.startswith(library)
        assert list(result.columns) == list(model.get_feature_names_out())
        assert library == "polars" or result.index.equals(rows.index)
    pipeline = make_pipeline(clone(model), cl.Ridge()).fit(rows, VALUES)
    assert pipeline[-1].coef_names_ == list(pipeline[:-1].get_feature_names_out())


@each(lambda model: has_fit_parameter(model, "sample_weight"))
def test_weights_are_routed(name):
    weights, y = 1 + np.arange(len(X)) % 3, target(quick(name))
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(quick(name).set_fit_request(sample_weight=True))
        routed = clone(pipeline).fit(X, y, sample_weight=weights)[-1]
    expected = quick(name).fit(X, y, sample_weight=weights)
    np.testing.assert_array_equal(output(routed, X), output(expected, X))


@each(lambda model: has_fit_parameter(model, "groups"))
def test_groups_reach_the_splitter_without_a_request(name):
    model, groups = quick(name).set_params(cv=GroupKFold(3)), np.arange(len(X)) % 7
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(clone(model)).fit(X, target(model), groups=groups)[-1]
    np.testing.assert_array_equal(routed.coef_, model.fit(X, target(model), groups=groups).coef_)


@pytest.mark.parametrize("model", [cl.Lasso(0.01), cl.RandomForestRegressor(10, random_state=0)])
def test_feature_selection(model):
    selector = SelectFromModel(model, max_features=2, threshold=0).fit(NUMBERS, VALUES)
    assert list(selector.get_feature_names_out()) == ["size", "red"]
