import numpy as np
import pytest
from sklearn import ensemble, tree

import classica as cl


@pytest.mark.parametrize(("n_classes", "depth", "rate"), [(2, 1, 1.0), (4, 2, 0.5)])
def test_it_equals_scikit_learn_where_no_splits_tie(n_classes, depth, rate):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 4)).astype(np.float32)
    y = np.digitize(X @ [1, -1, 0.5, 0] + rng.normal(size=500), [0, 1, 2][: n_classes - 1])
    weights = rng.uniform(0.5, 2, 500)
    options = {"n_estimators": 12, "learning_rate": rate}
    ours = cl.AdaBoostClassifier(cl.DecisionTreeClassifier(max_depth=depth), **options)
    theirs = ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=depth), **options)
    ours.fit(X, y, weights), theirs.fit(X, y, weights)
    for name in ("estimator_weights_", "estimator_errors_", "feature_importances_"):
        assert np.allclose(getattr(ours, name), getattr(theirs, name), atol=1e-6)
    for method in ("decision_function", "predict_proba", "predict"):
        assert np.allclose(getattr(ours, method)(X), getattr(theirs, method)(X))
        stages = (list(getattr(model, f"staged_{method}")(X)) for model in (ours, theirs))
        assert np.allclose(*stages)


def test_it_stops_at_a_perfect_tree_and_takes_text():
    model = cl.AdaBoostClassifier().fit([["a"], ["b"], ["a"], [None]], [0, 1, 0, 1])
    assert len(model.estimators_) == 1
    assert [model.predict_one([level]) for level in ("a", "b", None)] == [0, 1, 1]


def test_another_kind_of_estimator_is_refused():
    with pytest.raises(TypeError, match="classica.DecisionTreeClassifier"):
        cl.AdaBoostClassifier(tree.DecisionTreeClassifier()).fit([[0], [1]], [0, 1])
