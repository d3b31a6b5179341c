"""k-means, HDBSCAN and DBSCAN."""

import importlib
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.data import Data, Dataset
from benchmarks.families.neighbors import standardised
from benchmarks.spec import CORES, Call, Family, Quality, Setup, Workload

K, STEPS = 100, 20
SIZE, SAMPLES = 50, 10
MODULES = {
    "classica": "classica",
    "intelex": "sklearnex.cluster",
    "scikit-learn": "sklearn.cluster",
}


def timed(function: Callable[[Data], Any], output: Callable[[Any], Any] = np.asarray) -> Setup:
    return lambda data: Call(lambda: function(data), output)


def with_start(data: Data) -> Data:
    """The first K distinct rows."""
    rows = np.sort(np.unique(data.X[: 10 * K], axis=0, return_index=True)[1])[:K]
    return replace(data, extras={"start": data.X[rows]})


def inertia(data: Data, centres: Any) -> float:
    origin = data.X.mean(axis=0, dtype=np.float64)
    centres = centres - origin
    total = 0.0
    for at in range(0, len(data.X), 4096):
        rows = data.X[at : at + 4096] - origin
        total += (rows**2).sum() + ((centres**2).sum(1) - 2 * rows @ centres.T).min(axis=1).sum()
    return total / len(data.X)


def centres_of(library: str, name: str, data: Data, **parameters: Any) -> Any:
    model = getattr(importlib.import_module(MODULES[library]), name)(random_state=0, **parameters)
    with warnings.catch_warnings(action="ignore"):  # 20 steps don't converge
        return model.fit(data.X).cluster_centers_


def steps(library: str, data: Data) -> Any:
    start = data.extras["start"]
    return centres_of(library, "KMeans", data, n_clusters=K, init=start, max_iter=STEPS, tol=0)


def faiss_steps(data: Data) -> Any:
    import faiss

    rows, start = np.asarray(data.X, np.float32), np.asarray(data.extras["start"], np.float32)
    limits = {"min_points_per_centroid": 1, "max_points_per_centroid": len(rows)}
    model = faiss.Kmeans(rows.shape[1], K, niter=STEPS, **limits)
    model.train(rows, init_centroids=start)
    return model.centroids


def aoclda_steps(data: Data) -> Any:
    from aoclda.clustering import kmeans

    model = kmeans(K, C=data.extras["start"], n_init=1, max_iter=STEPS, tol=0.0)
    with warnings.catch_warnings(action="ignore"):
        model.fit(data.X)
    return model.cluster_centres


INERTIA = Quality("Inertia a row", inertia, slack=0.005, reference="scikit-learn")


def fixed_steps(name: str, dataset: Dataset, group: str, target: float) -> Workload:
    contenders = {library: timed(partial(steps, library)) for library in MODULES}
    contenders |= {"faiss": timed(faiss_steps), "aoclda": timed(aoclda_steps)}
    return Workload(group, name, dataset.map(with_start), contenders, INERTIA, target)


def defaults(model: str, name: str, dataset: Dataset, k: int) -> Workload:
    libraries = MODULES if model == "KMeans" else ("classica", "scikit-learn")
    contenders = {each: timed(partial(centres_of, each, model, n_clusters=k)) for each in libraries}
    return Workload(f"{model}, defaults", f"{name}, k={k}", dataset, contenders, INERTIA, target=1)


def hdbscan(module: str, data: Data) -> Any:
    model = importlib.import_module(module).HDBSCAN(min_cluster_size=SIZE, min_samples=SAMPLES)
    model.fit(data.X)
    return model


def quitefastmst(data: Data) -> Any:
    from quitefastmst import mst_euclid

    return mst_euclid(data.X, M=SAMPLES - 1)[0]


def against_tree(name: str, dataset: Dataset) -> Workload:
    contenders = {
        "classica": timed(partial(hdbscan, "classica"), lambda m: m.minimum_spanning_tree_[:, 2]),
        "quitefastmst": timed(quitefastmst),
    }
    quality = Quality("Tree weight", lambda _, lengths: lengths.sum(), 1e-9, "quitefastmst")
    return Workload("HDBSCAN against a spanning tree", name, dataset, contenders, quality, 1.5)


def noise(_: Data, labels: Any) -> float:
    return float(np.mean(np.asarray(labels) < 0))


def whole_fit(name: str, dataset: Dataset) -> Workload:
    modules = {"classica": "classica", "hdbscan-rs": "hdbscan_rs"}
    contenders = {k: timed(partial(hdbscan, v), lambda m: m.labels_) for k, v in modules.items()}
    return Workload("HDBSCAN", name, dataset, contenders, Quality("Noise", noise, slack=1), 4)


def dbscan(name: str, dataset: Dataset, eps: float) -> Workload:
    def labels(module: str, data: Data) -> Any:
        model = importlib.import_module(module).DBSCAN(eps, min_samples=SAMPLES, n_jobs=CORES)
        return model.fit_predict(data.X)

    contenders = {k: timed(partial(labels, MODULES[k])) for k in ("classica", "scikit-learn")}
    quality = Quality("Noise", noise, slack=0, reference="scikit-learn")
    return Workload("DBSCAN", f"{name}, eps={eps}", dataset, contenders, quality)


DIAMONDS = datasets.diamonds.map(standardised)
WAGES = datasets.TABLES["cps_wages"].codes().map(standardised)
DENSITY_INPUTS = {
    "blobs": datasets.blobs,
    "diamonds": DIAMONDS,
    "fashion-10": datasets.fashion_10,
    "fashion-50, 10,000 rows": datasets.fashion_50.rows(10_000),
}
LOW, HIGH = "k-means, low dimension", "k-means"

FAMILY = Family(
    title="clustering",
    notes=(
        f"k-means takes {STEPS} steps from the same {K} rows, or runs with default settings. "
        "Its inertia is measured on all rows, and may exceed scikit-learn's by 0.5%. faiss uses "
        f"float32. HDBSCAN has `min_cluster_size={SIZE}` and `min_samples={SAMPLES}`. classica's "
        "whole fit races quitefastmst's spanning tree alone, at equal tree weight, and the whole "
        "fit of hdbscan-rs, where the share of noise is shown without a limit, because the two "
        f"treat tied distances differently. DBSCAN has `min_samples={SAMPLES}`. Tables are "
        "standardised unless marked raw."
    ),
    peers={
        "aoclda": ["aoclda"],
        "faiss": ["faiss-cpu"],
        "hdbscan-rs": ["hdbscan-rs"],
        "intelex": ["scikit-learn-intelex"],
        "quitefastmst": ["quitefastmst"],
        "scikit-learn": ["scikit-learn"],
    },
    workloads=[
        fixed_steps("blobs", datasets.blobs, LOW, target=5),
        fixed_steps("cps_wages", WAGES, LOW, target=5),
        fixed_steps("diamonds", DIAMONDS, HIGH, target=3),
        fixed_steps("movies, raw", datasets.TABLES["movies"].codes(), HIGH, target=3),
        fixed_steps("fashion-50", datasets.fashion_50, HIGH, target=3),
        fixed_steps("fashion", datasets.fashion, HIGH, target=3),
        defaults("KMeans", "blobs", datasets.blobs, k=40),
        defaults("KMeans", "diamonds", DIAMONDS, k=8),
        defaults("KMeans", "fashion-50", datasets.fashion_50, k=100),
        defaults("MiniBatchKMeans", "blobs", datasets.blobs, k=40),
        defaults("MiniBatchKMeans", "fashion-50", datasets.fashion_50, k=100),
        *(against_tree(name, dataset) for name, dataset in DENSITY_INPUTS.items()),
        *(whole_fit(name, dataset) for name, dataset in DENSITY_INPUTS.items()),
        dbscan("blobs, 100,000 rows", datasets.blobs.rows(100_000), eps=0.5),
        dbscan("diamonds", DIAMONDS, eps=0.5),
    ],
)
