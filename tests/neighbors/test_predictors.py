import numpy as np
import pytest
from sklearn import neighbors

import classica as cl

rng = np.random.default_rng(0)
X, Q = rng.normal(size=(300, 3)), rng.normal(size=(200, 3))
WEIGHTS = ["uniform", "distance", lambda distances: np.exp(-distances)]


@pytest.mark.parametrize("weights", WEIGHTS)
def test_probabilities_match_scikit_learn(weights):
    y = np.arange(300) % 4
    queries = np.r_[Q, X[:9]]
    ours = cl.KNeighborsClassifier(weights=weights).fit(X, y)
    theirs = neighbors.KNeighborsClassifier(weights=weights).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
    np.testing.assert_array_equal(ours.predict_proba(queries).argmax(1), ours.predict(queries))


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("y", [X[:, 0] ** 2, X[:, :2] ** 2])
def test_regression_matches_scikit_learn(weights, y):
    ours = cl.KNeighborsRegressor(weights=weights).fit(X, y)
    theirs = neighbors.KNeighborsRegressor(weights=weights).fit(X, y)
    np.testing.assert_allclose(ours.predict(Q), theirs.predict(Q))
    np.testing.assert_allclose(ours.predict(None), theirs.predict(None))


def test_a_tied_vote_goes_to_the_nearest_of_the_tied_classes():
    line = [[1], [2], [3], [4], [5]]
    assert cl.KNeighborsClassifier().fit(line, list("azbbz")).predict_one([0]) == "z"
    assert cl.KNeighborsClassifier().fit(line, list("abzzb")).predict_one([0]) == "b"


def test_renaming_the_classes_only_renames_the_predictions():
    y = np.arange(300) % 3
    first, second = (cl.KNeighborsClassifier().fit(X, names).predict(Q) for names in (y, 2 - y))
    np.testing.assert_array_equal(first, 2 - second)


def test_a_weights_function_is_checked():
    with pytest.raises(ValueError, match="weights function"):
        cl.KNeighborsRegressor(weights=lambda d: -d).fit(X, X[:, 0]).predict(Q)


def test_a_file_whose_classes_disagree_is_refused(tmp_path):
    model = cl.KNeighborsClassifier().fit(X, np.arange(300) % 3)
    model._codes_ = model._codes_ + 1
    model.save(tmp_path / "model")
    with pytest.raises(cl.DamagedFileError):
        cl.load(tmp_path / "model")
