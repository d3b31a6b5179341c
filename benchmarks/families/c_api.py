"""One call of the C API for each row, from a loop in C."""

import ctypes as ct
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import calls, datasets
from benchmarks.data import Data
from benchmarks.families import boosting
from benchmarks.spec import Call, Family, Quality, Setup, Workload

N_ROWS = 10_000

OUR_LOOP = """
#include <classica_python.h>
int each_row(classica_model model, const double* X, int64_t n, int64_t d, double* out) {
  static const classica_api* api;
  if (!api && classica_import(CLASSICA_API_VERSION, &api)) return 1;
  classica_info info = {sizeof info};
  classica_status status = api->describe(model, &info);
  for (int64_t i = 0, nearest; i < n && !status; ++i) {
    const classica_matrix row = classica_doubles(X + i * d, 1, d);
    status = info.n_outputs ? api->predict(model, &row, 1, out + i, 1)
                            : api->query(model, &row, 1, 1, out + i, &nearest, 1);
  }
  return status;
}
"""
LIGHTGBM_LOOP = """
#include <stdint.h>
struct prepared { int (*predict)(void*, const void*, int64_t*, double*); void* config; };
int each_row(struct prepared* model, const double* X, int64_t n, int64_t d, double* out) {
  for (int64_t i = 0, length; i < n; ++i) {
    if (model->predict(model->config, X + i * d, &length, out + i)) return 1;
  }
  return 0;
}
"""


def loop(source: str, model: int, rows: np.ndarray, *includes: str) -> Call:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O2", "-shared", "-fPIC", *(f"-I{include}" for include in includes)]
        command = ["cc", *flags, "-o", f"{folder}/loop.so", "-x", "c", "-"]
        subprocess.run(command, input=source.encode(), check=True)
        each_row = ct.PyDLL(f"{folder}/loop.so").each_row
    each_row.argtypes = [ct.c_uint64, ct.c_void_p, ct.c_int64, ct.c_int64, ct.c_void_p]
    rows, out = np.ascontiguousarray(rows, np.float64), np.empty(len(rows))

    def run() -> np.ndarray:
        if status := each_row(model, rows.ctypes.data, *rows.shape, out.ctypes.data):
            raise RuntimeError(f"a call gave the status {status}")
        return out

    return Call(run, calls=len(rows))


def our_loop(model: Any, data: Data) -> Call:
    import classica as cl

    includes = cl.get_include(), sysconfig.get_path("include")
    return loop(OUR_LOOP, cl.capi.new_handle(model), data.X_test, *includes)


def lightgbm(data: Data) -> Call:
    from lightgbm.basic import _LIB as library

    booster = boosting.lightgbm(data).native
    predict = library.LGBM_BoosterPredictForMatSingleRowFast
    prepared = (ct.c_void_p * 2)(ct.cast(predict, ct.c_void_p))
    normal, float64, config = 0, 1, ct.byref(prepared, ct.sizeof(ct.c_void_p))
    library.LGBM_BoosterPredictForMatSingleRowFastInit(
        booster._handle, normal, 0, -1, float64, data.X.shape[1], b"num_threads=1", config
    )
    call = loop(LIGHTGBM_LOOP, ct.addressof(prepared), data.X_test)
    return Call(lambda alive=(booster, prepared): call.run(), calls=call.calls)


def smallest(make: Callable[[Any, np.ndarray, np.ndarray], Any]) -> Setup:
    """The output is each row's difference from Python's answer."""

    def prepare(data: Data) -> Call:
        import classica as cl

        model = make(cl, data.X, data.y)
        is_tree = isinstance(model, cl.KDTree)
        expected = model.query(data.X_test)[0][:, 0] if is_tree else model.predict(data.X_test)
        call = our_loop(model, data)
        return Call(call.run, lambda found: found - expected, calls=call.calls)

    return prepare


SMALLEST = {
    "tree": lambda cl, X, y: cl.DecisionTreeRegressor(max_depth=1).fit(X, y),
    "boosting": lambda cl, X, y: cl.GradientBoostingRegressor(1, max_depth=1).fit(X, y),
    "k-means": lambda cl, X, y: cl.KMeans(1).fit(X),
    "KD-tree": lambda cl, X, y: cl.KDTree(X[:1]),
    "linear SVM": lambda cl, X, y: cl.LinearSVR().fit(X[:100], y[:100]),
    "kernel SVM": lambda cl, X, y: cl.SVR(epsilon=0).fit(X[:2], y[:2]),
}
DIAMONDS = datasets.diamonds.rows(40_000, N_ROWS).split()
DIFFERENCE = Quality("Most off Python's", lambda _, gaps: np.abs(gaps).max(), slack=1e-9)

FAMILY = Family(
    title="the C API",
    notes=(
        f"A loop in C makes one call for each of {N_ROWS:,} different rows of nine columns.\n\n"
        "The smallest models have one split, one centre, one point, nine weights or two support "
        "vectors. Their times include the kernel, so they are upper bounds on what a call adds to "
        "it, for which the target is 0.1 µs. They have no peer.\n\n"
        f"The race is for the model of the boosting benchmarks, {boosting.TREES} trees of depth "
        f"{boosting.DEPTH}, against LightGBM's C call for single rows."
    ),
    peers={"LightGBM": ["lightgbm"]},
    workloads=[
        Workload(
            "C API, one row of boosting",
            DIAMONDS.name,
            DIAMONDS,
            {
                "classica": lambda data: our_loop(boosting.classica(data).native, data),
                "LightGBM": lightgbm,
            },
            Quality("Squared error", calls.squared_error, 0.02, reference="LightGBM"),
            warm_up_rows=0,
        ),
        *(
            Workload(
                "C API, smallest model",
                name,
                DIAMONDS,
                {"classica": smallest(make)},
                DIFFERENCE,
                warm_up_rows=0,
            )
            for name, make in SMALLEST.items()
        ),
    ],
)
