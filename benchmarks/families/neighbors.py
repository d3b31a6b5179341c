"""Exact nearest neighbours: build an index, then query it."""

import importlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.data import Data, Dataset
from benchmarks.spec import CORES, Call, Family, Quality, Setup, Workload

K = 10
N_CHECKED = 100


def scikit_learn_api(module: str, data: Data) -> Any:
    model = importlib.import_module(module).NearestNeighbors(n_neighbors=K, n_jobs=CORES)
    return model.fit(data.X).kneighbors(data.X_test)[1]


def pykdtree(data: Data) -> Any:
    from pykdtree.kdtree import KDTree

    return KDTree(data.X).query(data.X_test, K)[1]


def scipy(data: Data) -> Any:
    from scipy.spatial import KDTree

    return KDTree(data.X, balanced_tree=False).query(data.X_test, K, workers=CORES)[1]


def faiss(data: Data) -> Any:
    from faiss import knn

    return knn(np.asarray(data.X_test, np.float32), np.asarray(data.X, np.float32), K)[1]


def timed(search: Callable[[Data], Any]) -> Setup:
    return lambda data: Call(lambda: search(data), lambda rows: rows[:N_CHECKED])


def wrong_neighbours(data: Data, found: Any) -> float:
    """The share that are farther than the true k-th neighbour, by more than float32 rounding."""
    from scipy.spatial.distance import cdist

    distances = np.hstack(
        [cdist(data.X_test[:N_CHECKED], data.X[at : at + 512]) for at in range(0, len(data.X), 512)]
    )
    true = np.partition(distances, K - 1, axis=1)[:, K - 1 : K]
    return float(np.mean(np.take_along_axis(distances, found.astype(int), 1) > true * (1 + 1e-6)))


def standardised(data: Data) -> Data:
    mean, scale = data.X.mean(axis=0), data.X.std(axis=0)
    scale[scale == 0] = 1
    parts = {name: getattr(data, name) for name in ("X", "X_test")}
    return replace(data, **{k: (v - mean) / scale for k, v in parts.items() if v is not None})


def two_columns(data: Data) -> Data:
    return replace(data, X=data.X[:, :2].copy(), X_test=data.X_test[:, :2].copy())


def workload(name: str, dataset: Dataset, *peers: str) -> Workload:
    contenders = {library: timed(SEARCHES[library]) for library in ("classica", *peers)}
    quality = Quality("Wrong neighbours", wrong_neighbours, slack=0)
    return Workload("10 neighbours", name, dataset, contenders, quality, target=2.5)


SEARCHES: dict[str, Callable[[Data], Any]] = {
    "classica": partial(scikit_learn_api, "classica"),
    "intelex": partial(scikit_learn_api, "sklearnex.neighbors"),
    "scikit-learn": partial(scikit_learn_api, "sklearn.neighbors"),
    "pykdtree": pykdtree,
    "scipy": scipy,
    "faiss": faiss,
}
TREES = ("pykdtree", "scipy", "intelex", "scikit-learn")
PRODUCTS = ("faiss", "intelex", "scikit-learn")

FAMILY = Family(
    title="nearest neighbours",
    notes=(
        f"Each contender builds its index on 80% of the rows and finds the {K} nearest of each "
        f"other row; on fashion, of 2,000 of them. The answers to {N_CHECKED} queries are checked "
        "against float64 brute force. faiss works in float32. Tables are standardised unless "
        "marked raw."
    ),
    peers={
        "faiss": ["faiss-cpu"],
        "intelex": ["scikit-learn-intelex"],
        "pykdtree": ["pykdtree"],
        "scikit-learn": ["scikit-learn"],
        "scipy": ["scipy"],
    },
    workloads=[
        workload("blobs, 2 columns", datasets.blobs.split().map(two_columns), *TREES),
        workload("blobs", datasets.blobs.split(), *TREES),
        workload("diamonds", datasets.diamonds.split().map(standardised), *TREES),
        workload("crashes, raw", datasets.TABLES["crashes"].codes().split(), *TREES),
        workload("fashion-10", datasets.fashion_10.split(), *TREES),
        workload("dense", datasets.dense.split().rows(50_000, 10_000), *PRODUCTS),
        workload("fashion-50", datasets.fashion_50.split(), *PRODUCTS),
        workload("fashion", datasets.fashion.split().rows(48_000, 2_000), *PRODUCTS),
    ],
)
