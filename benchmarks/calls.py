"""The calls and losses that several families share."""

import pickle
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.data import Data
from benchmarks.spec import Call, SelfTimed, Setup

Make = Callable[[Data], Any]
"""Returns an unfitted estimator with scikit-learn's `fit` and `predict`."""


def fitted(make: Make, data: Data) -> Any:
    model = make(data)
    model.fit(data.X, data.y)
    return model


def fit(make: Make, extra: Callable[[Any], float] | None = None) -> Setup:
    """Time `fit`; the output is the prediction for the held-out rows."""
    return lambda data: Call(
        lambda: fitted(make, data), lambda model: model.predict(data.X_test), extra
    )


def predict(make: Make) -> Setup:
    """Fit untimed, then time `predict` as `batch` does."""
    return lambda data: batch(fitted(make, data).predict, data)


def batch(function: Callable[[Any], Any], data: Data) -> Call:
    """Time `function` on all rows of an array or frame; the output is the held-out part."""
    if isinstance(data.X, np.ndarray):
        rows = np.concatenate([data.X, data.X_test])
    else:
        import pandas as pd

        rows = pd.concat([data.X, data.X_test], ignore_index=True)
    return Call(lambda: function(rows), lambda predicted: predicted[len(data.X) :])


def each_row(function: Callable[[Any], Any], rows: Any) -> Call:
    """Time one call on a row. The rows differ, or the CPU would learn every branch."""
    inputs = list(rows)
    return Call(lambda: list(map(function, inputs)), np.ravel, calls=len(inputs))


def rscript(timed: str, output: str, setup: str = "", package: str = "base") -> Setup:
    """A contender in R, timed by R: the best of three runs, or one run if it takes a second.

    The code sees the data frames `train` and `test`, with the target as `y` and an array's
    columns as `x0`, `x1`, ... `output` sees the value of `timed` as `result` and gives numbers.
    """
    script = f"""
        if (!suppressMessages(require({package}))) quit(status = 3)
        rows <- read.csv("rows.csv", stringsAsFactors = TRUE)
        is_train <- seq_len(nrow(rows)) <= as.integer(commandArgs(TRUE))
        train <- rows[is_train, ]; test <- rows[!is_train, ]
        {setup}
        best <- Inf
        for (attempt in 1:3) {{
            gc(); start <- Sys.time()
            result <- {{ {timed} }}
            best <- min(best, as.numeric(Sys.time() - start, units = "secs"))
            if (best > 1) break
        }}
        writeBin(c(best, as.numeric({{ {output} }})), "answer.bin")
        writeLines(format(packageVersion("{package}")), "version.txt")
    """

    def prepare(data: Data) -> Call:
        import pandas as pd

        if not shutil.which("Rscript"):
            raise ImportError("Rscript is not on the PATH")
        parts = [(data.X, data.y), (data.X_test, data.y_test)]
        rows = pd.concat([pd.DataFrame(X).assign(y=y) for X, y in parts if X is not None])
        text = rows.rename(columns=lambda c: f"x{c}" if isinstance(c, int) else c).to_csv(
            index=False
        )

        def run() -> SelfTimed:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                (folder / "rows.csv").write_text(text)
                (folder / "run.R").write_text(script)
                command = ["Rscript", "run.R", str(len(data.X))]
                done = subprocess.run(command, cwd=folder, check=False)
                if done.returncode == 3:
                    raise ImportError(f"R has no package {package}")
                done.check_returncode()
                answer = np.fromfile(folder / "answer.bin")
                return SelfTimed(
                    answer[0], answer[1:], (folder / "version.txt").read_text().strip()
                )

        return Call(run)

    return prepare


def pickled_megabytes(model: Any) -> float:
    return len(pickle.dumps(model, pickle.HIGHEST_PROTOCOL)) / 1e6


def squared_error(data: Data, predicted: Any) -> float:
    return float(np.mean((np.ravel(predicted) - data.y_test) ** 2))


def error(data: Data, predicted: Any) -> float:
    """The share of wrong labels, or the root mean squared error, on the held-out rows."""
    if data.is_classification:
        return float(np.mean(np.ravel(predicted) != data.y_test))
    return float(np.sqrt(squared_error(data, predicted)))


def log_loss(data: Data, probabilities: Any) -> float:
    """Takes a column for each class, or only the second class's."""
    p = np.asarray(probabilities, np.float64).reshape(len(data.y_test), -1)
    if p.shape[1] == 1:
        p = np.hstack([1 - p, p])
    return float(-np.mean(np.log(np.maximum(p[np.arange(len(p)), data.y_test], 1e-15))))
