"""A model file with any entry changed is refused, or gives a model that fails only by raising.

`python -m tests.test_tampered_files 5000` tries that many changes to each model.
"""

import copy
import sys
import warnings
from contextlib import suppress

import numpy as np
import pytest

import classica as cl
from classica.state import Decoder, Encoder
from tests.estimators import estimator_names, quick
from tests.saved_models import fit_on_frame

NUMBERS = [0, -1, 1, 2, 3, 7, 255, 2**31 - 1, 2**31, 2**40, -(2**31)]
VALUES = [*NUMBERS, 0.5, -1e300, {"float": "nan"}, {"float": "inf"}, None, True, "", "x", []]
METHODS = [
    *("predict", "predict_proba", "decision_function", "transform", "score_samples", "apply"),
    *("kneighbors", "radius_neighbors", "decision_path", "predict_interval"),
]


def places(node):
    """Each container in a JSON document, with each of its keys."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def change_document(document, rng):
    options = list(places(document))
    (node, key), (other, other_key) = (options[k] for k in rng.integers(len(options), size=2))
    match rng.integers(5):
        case 0:
            del node[key]
        case 1:
            node[key] = copy.deepcopy(other[other_key])
        case _:
            node[key] = copy.deepcopy(VALUES[rng.integers(len(VALUES))])


def changed_array(array, rng):
    array, kind = array.copy(), rng.integers(9)
    if kind < 4 and array.size and array.dtype.kind != "U":
        field = array[rng.choice(array.dtype.names)] if array.dtype.names else array
        wild = [np.nan, np.inf, -1e300, *NUMBERS] if field.dtype.kind == "f" else NUMBERS
        field.flat[rng.integers(field.size)] = np.array(rng.choice(wild)).astype(field.dtype)
        return array
    rows = np.atleast_1d(array)
    narrowed = rows.astype(np.float32) if rows.dtype == np.float64 else rows.view(np.uint8)
    return [rows[1:], rows[:0], np.concatenate([rows, rows]), rows.T[1:], narrowed][kind % 5]


def use(model, X):
    rows = X.iloc[np.arange(1100) % len(X)]  # enough for the paths of large batches
    calls = [lambda name=name: getattr(model, name)(rows) for name in METHODS]
    calls += [
        lambda: model.predict_one(X.iloc[0].to_dict()),
        lambda: str(model.summary()),
        lambda: model.feature_importances_,
        lambda: model.rules(),
        lambda: model.partial_fit(X, np.ones(len(X))),
        lambda: hasattr(model, "trees_") and cl.explain.shap_values(model, X[:3]),
    ]
    for call in calls:
        try:
            call()
        except MemoryError:
            raise
        except Exception:
            pass


def count_refusals(name, n_changes, report=lambda *_: None):
    model, X = fit_on_frame(quick(name))
    encoder = Encoder()
    saved = encoder.encode(model, "model")
    n_refused = n_changes
    for seed in range(n_changes):
        rng = np.random.default_rng(seed)
        document, arrays = copy.deepcopy(saved), dict(encoder.arrays)
        report(name, seed)
        with warnings.catch_warnings(action="ignore"):
            if seed % 2:
                change_document(document["attributes"], rng)
            else:
                key = rng.choice(list(arrays))
                arrays[key] = changed_array(np.ascontiguousarray(arrays[key]), rng)
            loaded = None
            with suppress(Exception):  # which `load` reports as a damaged file
                loaded = Decoder(arrays, []).decode(document)
            if loaded is not None:
                n_refused -= 1
                use(loaded, X)
    return n_refused


@pytest.mark.parametrize("name", estimator_names())
def test_no_change_crashes(name):
    assert 0 < count_refusals(name, 24) < 24


@pytest.mark.parametrize("name", estimator_names())
def test_a_small_file_cannot_claim_many_columns(name):
    encoder = Encoder()
    saved = encoder.encode(fit_on_frame(quick(name))[0], "model")
    saved["attributes"]["schema_"]["attributes"] |= {"n_columns": 10**6, "input_labels": None}
    with pytest.raises(ValueError, match="number of columns"):
        Decoder(encoder.arrays, []).decode(saved)


if __name__ == "__main__":
    for name in sys.argv[2:] or estimator_names():
        count_refusals(name, int(sys.argv[1]), print)
