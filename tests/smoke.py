"""Fits and applies every estimator once: `python -m tests.smoke`. Quick enough for an emulator."""

import argparse

import numpy as np
from sklearn.base import is_classifier

from classica import _core
from tests.estimators import estimator_names, quick


def output(model, X):
    for method in ("predict_proba", "decision_function", "predict", "transform", "kneighbors"):
        if hasattr(model, method):
            return getattr(model, method)(X)
    return model.labels_


def run_every_estimator(n_rows):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 5))
    y = 2 + 3 * X[:, 0] + 0.3 * rng.normal(size=len(X))
    for name in estimator_names():
        for rows in (X, X.astype(np.float32)):
            model = quick(name)
            model.fit(rows, y > 3.5 if is_classifier(model) else y)
            assert np.isfinite(output(model, rows)).all(), name
    print(f"{len(estimator_names())} estimators ran at the {_core.simd_level} level.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--expect", help="the instruction set that must have been chosen")
    parser.add_argument("--rows", type=int, default=300, help="thousands reach the threaded paths")
    options = parser.parse_args()
    assert options.expect in (None, _core.simd_level), _core.simd_level
    run_every_estimator(options.rows)
