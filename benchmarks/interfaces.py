"""Every estimator through every kind of input, beside scikit-learn: a search for slow corners.

python -m benchmarks.interfaces [--rows 150 20000] [--only PATTERN] [--alone] [--write]
"""

import argparse
import re
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.utils import all_estimators

import classica as cl
from benchmarks import datasets, report, results
from benchmarks.race import ROOT

# Both libraries get these, so that slow models end soon.
SETTINGS: dict[str, dict[str, Any]] = {
    "Forest|ExtraTrees": {"n_estimators": 20, "n_jobs": -1},
    "AdaBoost": {"n_estimators": 20},
    "RBM": {"n_components": 32, "n_iter": 2},
    "DBN|DeepBelief": {"hidden_layer_sizes": (32,), "pretrain_iter": 1},
    "DBN": {"max_iter": 2},
    "KNeighbors|Nearest|DBSCAN": {"n_jobs": -1},
    "^DBSCAN": {"eps": 0.1},
    "^(Lasso|ElasticNet)$": {"alpha": 0.01},
}
MOST_ROWS = {"^SV[CR]": 5000}
LAYOUTS: dict[str, Callable[[np.ndarray], Any]] = {
    "Fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "Fortran float32": lambda X: np.asfortranarray(X, np.float32),
    "pandas": lambda X: pd.DataFrame(X).add_prefix("x"),
    "polars": pl.DataFrame,
    "sparse": sparse.csr_array,
}


def best_time(call: Callable[[], Any]) -> float:
    times: list[float] = []
    while sum(times) < (0.3 if len(times) < 2 else 0.02):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def times_of(model: Any, X: Any, y: np.ndarray) -> dict[str, float]:
    model = clone(model)
    calls = {"fit": partial(model.fit, X, y)}
    for method in ("predict_proba", "predict", "transform", "kneighbors"):
        if hasattr(model, method):
            calls["apply"] = partial(getattr(model, method), X)
            calls["one row"] = partial(getattr(model, method), X[:1])
            break
    return {name: best_time(call) for name, call in calls.items()}


def rows_for(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Wages on columns from 0 to 1. Rows beyond the table's are repeats, with a little noise."""
    X, y = datasets.TABLES["gss_wages"].codes().load(1)
    X, y = (np.resize(a, (n_rows, *a.shape[1:])) for a in ((X - X.min(0)) / np.ptp(X, axis=0), y))
    return X * np.random.default_rng(0).uniform(1 - 1e-3 * (n_rows > 10**5), 1, X.shape), y


def sweep(n_rows: int, options: argparse.Namespace) -> Iterator[list[str]]:
    peers = {} if options.alone else dict(all_estimators())
    for name in cl.__all__:
        if not (hasattr(getattr(cl, name), "fit") and re.search(options.only, name)):
            continue
        given = {
            k: v for key, each in SETTINGS.items() if re.search(key, name) for k, v in each.items()
        }
        most = min([n_rows, *(n for key, n in MOST_ROWS.items() if re.search(key, name))])
        model, (X, y) = getattr(cl, name)(**given), rows_for(most)
        y = y > np.median(y) if is_classifier(model) else y
        clone(model).fit(X[:150], y[:150])  # loads its modules
        ours = times_of(model, X, y)
        others = {kind: times_of(model, to(X), y) for kind, to in LAYOUTS.items()}
        peer = peers.get(name.replace("Gradient", "HistGradient"))
        theirs = times_of(peer(**given), X, y) if peer else {}
        if peer and "n_jobs" in given:  # its threads take milliseconds to start
            serial = times_of(peer(**given | {"n_jobs": 1}), X, y)
            theirs = {call: min(seconds, serial[call]) for call, seconds in theirs.items()}
        row = [name if most == n_rows else f"{name}, {most:,} rows"]
        for call in ("fit", "apply", "one row"):
            if call not in ours:
                row += ["", ""]
                continue
            kind = max(others, key=lambda kind: others[kind][call])
            ratio = f" ({theirs[call] / ours[call]:.1f}x)" if call in theirs else ""
            row += [
                report.duration(ours[call]) + ratio,
                f"{kind} {report.duration(others[kind][call])}",
            ]
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[150, 20_000])
    parser.add_argument("--only", default="", metavar="PATTERN", help="for the estimators' names")
    parser.add_argument("--alone", action="store_true", help="leave scikit-learn out")
    parser.add_argument("--write", action="store_true", help="rewrite the page in the docs")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    header = [
        "Estimator",
        "Fit",
        "Slowest input",
        "Apply",
        "Slowest input",
        "One row",
        "Slowest input",
    ]
    parts = [
        "# Benchmarks: every estimator and input",
        "Written by `python -m benchmarks.interfaces --write`. Times are the best of a few runs on "
        "a C-ordered float64 array of `gss_wages`. Parameters are each library's defaults, but for "
        "the script's `SETTINGS`, and quality is not compared. In brackets is scikit-learn's time "
        "over ours, with the better of one thread and all; for boosting, its histogram version's. "
        f"Beside each time is our slowest input of these: {', '.join(LAYOUTS)}. Apply is "
        "`predict_proba`, `predict`, `transform` or `kneighbors` on all rows.",
        "Measured on {cpu} ({simd}), cores: {cores}.".format(**results.describe_machine()),
    ]
    for n_rows in options.rows:
        parts += [f"## {n_rows:,} rows", report.table(header, list(sweep(n_rows, options)))]
        print(*parts[-2:], sep="\n", flush=True)
    if options.write:
        (ROOT / "docs/benchmarks/interfaces.md").write_text("\n\n".join(parts) + "\n", "utf-8")


if __name__ == "__main__":
    main()
