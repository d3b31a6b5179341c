"""Promises that every estimator keeps."""

import pickle

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import classica as cl
from classica.rules import COMMON_RULES
from tests.estimators import EXPECTED_FAILURES, estimator_names, quick
from tests.saved_models import fit_on_frame
from tests.smoke import output

pytestmark = pytest.mark.parametrize("name", estimator_names())


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(name):
    check_estimator(quick(name), expected_failed_checks=EXPECTED_FAILURES.get(name), on_skip=None)


def test_each_parameter_has_a_rule(name):
    model = quick(name)
    assert set(model.get_params(deep=False)) <= {*COMMON_RULES, *model._rules}


def test_saved_and_pickled_models_give_the_same_output(name, tmp_path):
    model, X = fit_on_frame(quick(name))
    model.save(tmp_path / "model")
    for copy in (cl.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model)
        assert vars(copy).keys() == vars(model).keys()
        np.testing.assert_array_equal(output(copy, X), output(model, X))


def test_columns_match_by_name(name):
    model, X = fit_on_frame(quick(name))
    assert list(model.feature_names_in_) == list(X.columns)
    np.testing.assert_array_equal(output(model, X[X.columns[::-1]]), output(model, X))
    if hasattr(model, "predict"):
        row = X.iloc[7]
        expected = pytest.approx(model.predict(X)[7])
        assert model.predict_one(row.to_dict()) == expected
        assert model.predict_one(row.tolist()) == expected


def test_failed_fit_leaves_the_earlier_model(name):
    model, X = fit_on_frame(quick(name))
    before = output(model, X)
    with pytest.raises(ValueError, match="infinite"):
        model.fit(np.full((120, 5), np.inf), np.arange(120) % 2)
    np.testing.assert_array_equal(output(model, X), before)
