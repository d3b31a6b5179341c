"""Fits on a Dask cluster: one worker process for each core, with the rows already on them."""

import atexit
import functools
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks import calls, datasets
from benchmarks.data import Data
from benchmarks.families import boosting, clustering
from benchmarks.spec import CORES, Call, Family, Quality, Setup, Workload

PARTITIONS = 2 * CORES
TREES, STEPS = 100, 10

# From the rows as Dask arrays, and the data that they came from, to a model.
Fit = Callable[[Any, Any, Data], Any]


@functools.cache
def client() -> Any:
    from distributed import Client

    started = Client(
        n_workers=CORES,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    atexit.register(started.close)
    return started


def on_cluster(fit: Fit, output: Callable[[Any, Data], Any]) -> Setup:
    def setup(data: Data) -> Call:
        import dask.array as da
        from distributed import wait

        addresses = list(client().nthreads())

        def spread(values: np.ndarray) -> Any:
            blocks = []
            for i, block in enumerate(np.array_split(values, PARTITIONS)):
                home = addresses[i % len(addresses)]
                [future] = client().scatter([block], workers=[home], hash=False)
                blocks.append(da.from_delayed(future, block.shape, block.dtype))
            array = da.concatenate(blocks).persist()
            wait(array)
            return array

        X, y = spread(data.X), spread(data.y)

        def run() -> Any:
            with warnings.catch_warnings(action="ignore"):  # k-means is stopped early
                return fit(X, y, data)

        return Call(run, lambda model: output(model, data))

    return setup


def classica(name: str, **parameters: Any) -> Fit:
    def fit(X: Any, y: Any, data: Data) -> Any:
        import classica as cl

        return cl.distributed.fit(getattr(cl, name)(**parameters), X, y)

    return fit


def dask_ml_glm(name: str, solver: str) -> Fit:
    def fit(X: Any, y: Any, data: Data) -> Any:
        from dask_ml import linear_model

        return getattr(linear_model, name)(solver=solver, C=1e12).fit(X, y)

    return fit


def predictor(model: Any, data: Data) -> np.ndarray:
    return data.X @ np.ravel(model.coef_) + model.intercept_


def glm(name: str, dataset: Any, family: str, peer: str, cumulant: Any) -> Workload:
    def loss(data: Data, eta: np.ndarray) -> float:
        return float(np.mean(cumulant(eta) - data.y * eta))

    contenders = {"classica": on_cluster(classica("GLM", family=family), predictor)}
    for solver in ("newton", "lbfgs"):
        contenders[f"dask-ml ({solver})"] = on_cluster(dask_ml_glm(peer, solver), predictor)
    quality = Quality("Mean negative log-likelihood", loss, 1e-4, "dask-ml (newton)")
    return Workload("Distributed GLM", name, dataset, contenders, quality, warm_up_rows=5000)


def classica_kmeans(X: Any, y: Any, data: Data) -> Any:
    start = data.extras["start"]
    return classica("KMeans", n_clusters=len(start), init=start, max_iter=STEPS, tol=0)(X, y, data)


def dask_ml_kmeans(X: Any, y: Any, data: Data) -> Any:
    from dask_ml.cluster import KMeans

    start = data.extras["start"]
    return KMeans(len(start), init=start, max_iter=STEPS, tol=0).fit(X)


def kmeans(name: str, dataset: Any) -> Workload:
    contenders = {
        library: on_cluster(fit, lambda model, _: model.cluster_centers_)
        for library, fit in (("classica", classica_kmeans), ("dask-ml", dask_ml_kmeans))
    }
    quality = Quality("Inertia per row", clustering.inertia, 0.005, "dask-ml")
    dataset = dataset.map(clustering.with_start)
    return Workload("Distributed k-means", name, dataset, contenders, quality, warm_up_rows=5000)


def xgboost(X: Any, y: Any, data: Data) -> Any:
    from xgboost import dask as dxgb

    rows = dxgb.DaskQuantileDMatrix(client(), X, y, max_bin=boosting.BINS)
    parameters = boosting.xgboost_parameters(data) | {"nthread": 1}
    return dxgb.train(client(), parameters, rows, TREES)["booster"]


def boosted(name: str, dataset: Any) -> Workload:
    ours = classica("GradientBoostingClassifier", **boosting.PARAMETERS | {"n_estimators": TREES})
    contenders = {
        "classica": on_cluster(ours, lambda model, data: model.predict_proba(data.X_test)),
        "xgboost": on_cluster(xgboost, lambda model, data: model.inplace_predict(data.X_test)),
    }
    quality = Quality("Held-out log loss", calls.log_loss, 0.02, "xgboost")
    return Workload(
        "Distributed boosting", name, dataset.split(), contenders, quality, 1, warm_up_rows=2500
    )


def with_counts(data: Data) -> Data:
    X = (data.X - data.X.mean(axis=0)) / np.maximum(data.X.std(axis=0), 1e-9)
    rng = np.random.default_rng(0)
    return replace(data, X=X, y=rng.poisson(np.exp(X @ rng.normal(0, 0.1, X.shape[1]))) * 1.0)


DASK = ["distributed"]

FAMILY = Family(
    title="fits on a Dask cluster",
    notes=(
        "Each contender gets the same `LocalCluster`: a worker process of one thread for each "
        "core, each with two partitions in memory. GLMs have no penalty. k-means takes "
        f"{STEPS} steps from {clustering.K} given centres, and boosting grows {TREES} trees "
        f"of depth {boosting.DEPTH}. The memory is that of the client alone. dask-ml's L-BFGS "
        "needs an older scipy than the newest; these figures had 1.16."
    ),
    peers={"dask-ml": ["dask-ml"], "xgboost": ["xgboost-cpu", *DASK]},
    workloads=[
        glm(
            "logistic, dense",
            datasets.dense,
            "binomial",
            "LogisticRegression",
            lambda eta: np.logaddexp(0, eta),
        ),
        glm(
            "Poisson, one-hot",
            datasets.one_hot.map(with_counts),
            "poisson",
            "PoissonRegression",
            np.exp,
        ),
        kmeans("blobs", datasets.blobs),
        kmeans("fashion-50", datasets.fashion_50),
        boosted("flights", datasets.flights),
        boosted("dense", datasets.dense),
    ],
)
