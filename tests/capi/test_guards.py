"""Whatever is wrong with a call, the C API answers with a status."""

import contextlib
import ctypes as ct
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import classica as cl
from tests.capi import bridge as c
from tests.capi.bridge import TYPES, Refused, changed, matrix, training

pytestmark = c.NEEDS_COMPILER

X = np.random.default_rng(0).normal(size=(40, 3))
LABELS = np.arange(40) % 3
SUPERVISED = ["forest", "boosting", "svm", "linear_svm"]
FITS = [*SUPERVISED, "kmeans", "kdtree", "hdbscan"]


def fit(api, name, n_classes=3, options=None, **parts):
    targets = {"y": LABELS, "n_classes": n_classes} if name in SUPERVISED else {}
    rows = training(**{"X": X, **targets, **parts})
    options = {"n_estimators": 2} | (options or {}) if name in SUPERVISED[:2] else options or {}
    if name == "hdbscan":
        labels = np.empty(40, np.int64)
        return api.call(name, rows, api.options(name, **options), labels, None, None, 40)
    return api.fit(name, rows, **options)


@contextlib.contextmanager
def refused(status, message):
    with pytest.raises(Refused, match=message) as caught:
        yield
    assert caught.value.status == status


def valid_calls(api):
    """Each function's arguments, with those pointers that may not be NULL."""
    out, rows, handle = np.empty(4000), np.empty(4000, np.int64), np.zeros(1, np.uint64)
    trees, centres, tree = (fit(api, name) for name in ("boosting", "kmeans", "kdtree"))
    labelled, plain, new = training(X, y=LABELS, n_classes=3), training(X), matrix(X)
    return {
        "describe": (trees, api.describe(trees)),
        "fit_forest": (labelled, None, handle),
        "fit_boosting": (labelled, None, None, handle),
        "fit_svm": (labelled, None, handle),
        "fit_linear_svm": (labelled, None, handle),
        "fit_kmeans": (plain, None, handle),
        "build_kdtree": (plain, None, handle),
        "predict": (trees, new, 1, out, 40),
        "predict_proba": (trees, new, 1, out, 120),
        "decision_function": (trees, new, 1, out, 120),
        "cluster_centers": (centres, out, 24),
        "query": (tree, new, 2, 1, out, rows, 80),
        "query_radius": (tree, new, np.inf, 1, np.empty(41, np.int64), 41, out, rows, 1600),
        "spanning_tree": (plain, None, out, 39),
        "hdbscan": (plain, None, rows, None, None, 40),
    }


def test_each_pointer_size_handle_and_capacity(api):
    calls = valid_calls(api)
    others = {name for name, _ in api.table._fields_} - calls.keys()
    assert others == {"version", "last_error", "release"}
    for function, arguments in calls.items():

        def status(position, value, function=function, arguments=arguments):
            return api.status(function, *arguments[:position], value, *arguments[position + 1 :])

        assert api.status(function, *arguments) == c.OK
        for at, argument in enumerate(arguments):
            if isinstance(argument, np.ndarray | ct.Structure):
                assert status(at, None) == c.INVALID_ARGUMENT
            if not isinstance(argument, int | float):
                assert status(at, X.ctypes.data + 1) == c.INVALID_ARGUMENT
            if isinstance(argument, ct.Structure) and hasattr(argument, "size"):
                for size, expected in [(0, c.INVALID_ARGUMENT), (999, c.VERSION_MISMATCH)]:
                    wrong = changed(type(argument).from_buffer_copy(argument), size=size)
                    assert status(at, wrong) == expected
        if isinstance(arguments[0], int):
            for handle in (0, 1, arguments[0] + 2**18, 2**64 - 1):
                assert status(0, handle) == c.INVALID_HANDLE
        if isinstance(arguments[-1], int):
            for capacity in (arguments[-1] - 1, -1):
                assert status(len(arguments) - 1, capacity) == c.TOO_SMALL


@pytest.mark.parametrize("name", FITS)
def test_each_option(api, name):
    """Nonsense is refused by name. Extremes may be refused or honoured."""
    needs = {"alpha": {"loss": 3}, "power": {"loss": 4}, "degree": {"kernel": 2}}
    phrases = {"alpha": "quantile", "learning_rate": "rate", "subsample": "share"}
    for field, kind in type(api.options(name))._fields_[1:]:
        if kind is TYPES["classica_matrix"]:
            continue
        wrong = [np.nan, -np.inf] if kind is ct.c_double else [-2, -(2**63), 2**63 - 1]
        phrase = "share" if field.startswith("colsample") else phrases.get(field, field)
        for value in wrong:
            with refused(c.INVALID_ARGUMENT, phrase):
                fit(api, name, 0, {**needs.get(field, {}), field: value})
        if field in ("n_estimators", "n_init", "max_samples"):
            continue  # these would only take long
        extremes = [0, 5e-324, 1.7e308, np.inf] if kind is ct.c_double else [0, 1, 2**31 - 1]
        for value in extremes:
            limit = {"max_iter": 50} if "svm" in name else {}
            for n_classes in (0, 3):
                with contextlib.suppress(Refused):
                    fit(api, name, n_classes, {**limit, **needs.get(field, {}), field: value})
    with refused(c.VERSION_MISMATCH, "options->size"):
        fit(api, name, options={"size": 4096})


def spoilt(value):
    rows = X.copy()
    rows[2, 1] = value
    return rows


BAD_MATRICES = [
    ({"data": None}, "NULL"),
    ({"data": X.ctypes.data + 4}, "aligned"),
    ({"type": 0}, "type"),
    ({"n_rows": -1}, "rows"),
    ({"n_rows": 2**40}, "rows"),
    ({"n_columns": 0}, "columns"),
    ({"row_stride": 0}, "stride"),
    ({"column_stride": -(2**63)}, "stride"),
]


@pytest.mark.parametrize("name", FITS)
def test_bad_training_rows(api, name):
    cases = [({"X": changed(matrix(X), **fields)}, message) for fields, message in BAD_MATRICES]
    cases += [
        ({"X": X[:0]}, "no rows"),
        ({"X": spoilt(np.inf)}, "infinite value in row 2, column 1"),
    ]
    for weights in (np.ones(39), -X[:, 0], np.zeros(40), np.full(40, np.nan), np.ones((40, 2))):
        cases.append(({"weights": weights}, "weight"))
    if name in SUPERVISED:
        for y in (LABELS[1:], LABELS - 1, LABELS + 1, LABELS / 2, np.full(40, np.nan), X):
            cases.append(({"y": y}, "^y "))
        cases += [({"n_classes": -1}, "n_classes"), ({"n_classes": 2**31}, "n_classes")]
        cases += [({"n_classes": 0, "y": LABELS * 1e200}, "Rescale")]
    else:
        cases += [({"y": LABELS}, "left zero"), ({"X": X * 1e-200}, "too small")]
    if name in SUPERVISED[1:]:
        cases.append(({"weights": LABELS == 1}, "one class"))
    if name not in SUPERVISED[:2]:
        cases.append(({"X": spoilt(np.nan)}, "missing"))
    for levels in ([0, -1, 0], [0, 2**31 - 1, 0], [0, 9, 0]):
        cases.append(({"n_levels": np.array(levels, np.int32)}, "level"))
    for parts, message in cases:
        with refused(c.INVALID_ARGUMENT, message):
            fit(api, name, **parts)


@pytest.mark.parametrize("n_rows", [3, 40])
@pytest.mark.parametrize("name", FITS[:-1])
def test_bad_new_rows(api, name, n_rows):
    handle = fit(api, name)
    use = (lambda rows: api.query(handle, rows, 1)) if name == "kdtree" else None
    use = use or (lambda rows: api.predict(handle, rows))
    use(X[:0])
    with refused(c.INVALID_ARGUMENT, "X has 2 columns, but the model takes 3"):
        use(X[:n_rows, :2])
    for value in [np.inf] + [np.nan] * (name not in SUPERVISED[:2]):
        with refused(c.INVALID_ARGUMENT, "row 2, column 1"):
            use(spoilt(value)[:n_rows])
    if name in ("kmeans", "kdtree"):
        with refused(c.INVALID_ARGUMENT, "too large"):
            use(spoilt(1e300)[:n_rows])


def test_other_wrong_arguments(api):
    tree, machines = fit(api, "kdtree"), fit(api, "svm")
    with refused(c.INVALID_ARGUMENT, "k must be from 1 to 40"):
        api.query(tree, X, 41)
    with refused(c.INVALID_ARGUMENT, "radius"):
        api.call("query_radius", tree, matrix(X), np.nan, 1, np.empty(41), 41, None, None, 0)
    with refused(c.INVALID_ARGUMENT, "init"):
        fit(api, "kmeans", options={"init": X[:7]})
    for wrong in (training(X[:, :2], y=LABELS), training(X, y=LABELS + 1), training(X)):
        with refused(c.INVALID_ARGUMENT, "width|class numbers|needs y"):
            api.fit("boosting", training(X, y=LABELS, n_classes=3), wrong)
    for lacking in (
        lambda: api.predict(tree, X),
        lambda: api.predict(machines, X, "predict_proba"),
        lambda: api.query(machines, X, 1),
        lambda: api.call("cluster_centers", machines, None, 0),
    ):
        with refused(c.UNSUPPORTED, "has no"):
            lacking()


def test_a_released_handle_stays_invalid(api):
    handle = fit(api, "kmeans")
    assert [api.status("release", one) for one in (handle, handle, 0)] == [0, c.INVALID_HANDLE, 0]
    assert fit(api, "kmeans") != handle
    with refused(c.INVALID_HANDLE, "released"):
        api.predict(handle, X)


def test_each_thread_has_its_own_message(api):
    api.status("release", 1)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(api.table.last_error).result() == b""
    assert b"never issued" in api.table.last_error()


def test_a_fit_can_be_cancelled(api):
    stop = dict(TYPES["classica_training"]._fields_)["should_stop"](lambda given: given == 5)
    with refused(c.CANCELLED, "cancelled"):
        fit(api, "kmeans", options={"n_init": 10**9}, should_stop=stop, user_data=5)


def test_a_fit_that_stops_short_says_so_and_gives_its_model(api):
    handle, options = np.zeros(1, np.uint64), api.options("svm", max_iter=1)
    rows = training(X, y=LABELS, n_classes=3)
    assert api.status("fit_svm", rows, options, handle) == c.NOT_CONVERGED
    assert api.describe(int(handle[0])).n_scores == 3


def test_a_module_from_a_newer_header_fails_to_import(api):
    table = ct.c_void_p(1)
    with pytest.raises(ImportError, match="needs version 2 of"):
        api.headers.classica_import(ct.c_uint64(2), ct.byref(table))
    assert table.value is None


def test_models_that_have_no_handle():
    with pytest.raises(TypeError, match="has no Ridge"):
        cl.capi.new_handle(cl.Ridge().fit(X, LABELS))
    with pytest.raises(NotFittedError):
        cl.capi.new_handle(cl.SVC())
    with pytest.raises(ValueError, match="Minkowski"):
        cl.capi.new_handle(cl.KDTree(X, metric="cosine"))
    model = cl.GradientBoostingRegressor(2, offset="c")
    with pytest.raises(ValueError, match="offset"):
        cl.capi.new_handle(model.fit(pd.DataFrame(X, columns=list("abc")), LABELS))


def test_the_pxd_declares_every_name_of_the_header():
    def names(text):
        return set(re.findall(r"\b(?:classica|CLASSICA)_\w+", text))

    declared = (c.INCLUDE / "classica_api.pxd").read_text()
    assert names(c.HEADER) - names(declared) == {
        "CLASSICA_H",
        "CLASSICA_ZEROED",
        "classica_get_api",
    }
    for name, body in re.findall(r"ctypedef struct (\w+):(.*?)\n\n", declared, re.DOTALL):
        assert {field for field, _ in TYPES[name]._fields_} <= set(re.findall(r"\w+", body))
