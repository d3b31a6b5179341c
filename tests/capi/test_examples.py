"""Builds the example extensions outside the checkout, against the installed package."""

import importlib
import os
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import classica as cl
from tests.capi.bridge import NEEDS_COMPILER

pytestmark = NEEDS_COMPILER

EXAMPLES = Path(__file__).parents[2] / "examples"
X = np.random.default_rng(0).normal(size=(500, 4))


@pytest.fixture
def build(tmp_path, monkeypatch):
    def run(example, module, *commands):
        shutil.copytree(EXAMPLES / example, tmp_path, dirs_exist_ok=True)
        monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
        monkeypatch.setenv("CFLAGS", "-O0 -g0 -Werror=incompatible-pointer-types")
        for command in commands:
            subprocess.run(command, cwd=tmp_path, check=True)
        monkeypatch.syspath_prepend(tmp_path)
        return importlib.import_module(module)

    return run


def test_c(build):
    configure = ["cmake", ".", "-G", "Ninja", f"-DPython_EXECUTABLE={sys.executable}"]
    blobs = build("c", "blobs", configure, ["cmake", "--build", "."])
    assert_array_equal(blobs.kmeans(X, 5, 3), cl.KMeans(5, random_state=3).fit_predict(X))
    with pytest.raises(ValueError, match="n_clusters must be from 1 to 500"):
        blobs.kmeans(X, 501, 3)


def test_cython(build):
    rollout = build("cython", "rollout", [sys.executable, "setup.py", "build_ext", "--inplace"])
    assert_array_equal(rollout.nearest_other(X), cl.KDTree(X).query(X, 2)[0][:, 1])

    model = cl.GradientBoostingRegressor(20).fit(X, X[:, 3] - X[:, 0])
    forecaster = rollout.Forecaster(model)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda window: forecaster.forecast(window, 30), X))
    series = X
    for _ in range(30):
        series = np.column_stack([series, model.predict(series[:, -4:])])
    assert_array_equal(found, series[:, 4:])

    with pytest.raises(ValueError, match="X has 2 columns"):
        forecaster.forecast([1.0, 2.0], 1)
    with pytest.raises(TypeError, match="has no str"):
        rollout.Forecaster("model")
