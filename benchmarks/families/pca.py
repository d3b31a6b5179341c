"""Principal component analysis: fit, and give the training rows' scores."""

import importlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.data import Data, Dataset
from benchmarks.spec import Call, Family, Quality, Workload


def scikit_learn_api(module: str, count: int, data: Data, **options: Any) -> Call:
    model = importlib.import_module(module).PCA
    return Call(lambda: model(count, random_state=0, **options).fit_transform(data.X))


def intelex(count: int, data: Data) -> Call:
    from sklearn.utils import extmath

    vars(extmath).setdefault("stable_cumsum", np.cumsum)  # it imports this; 1.10 removed it
    return scikit_learn_api("sklearnex.decomposition", count, data)


def aoclda(count: int, data: Data) -> Call:
    from aoclda.factorization import PCA

    def run() -> Any:
        model = PCA(n_components=count)
        model.fit(data.X)
        return model.transform(data.X)

    return Call(run)


def variance_error(data: Data, scores: Any) -> float:
    """The largest relative error in a score's variance, against a float64 eigendecomposition."""
    X = data.X
    if hasattr(X, "toarray"):
        mean = X.mean(axis=0)
        products = (X.T @ X).toarray() - X.shape[0] * np.outer(mean, mean)
    else:
        X = np.asarray(X)
        centred = X - X.mean(axis=0, dtype=np.float64)
        products = centred.T @ centred if X.shape[0] > X.shape[1] else centred @ centred.T
    exact = np.linalg.eigvalsh(products)[::-1][: scores.shape[1]] / X.shape[0]
    return float(np.abs(np.asarray(scores).var(axis=0, dtype=np.float64) / exact - 1).max())


def with_rows(change: Callable[[Any], Any]) -> Callable[[Data], Data]:
    return lambda data: replace(data, X=change(data.X))


def word_counts(data: Data) -> Data:
    """Documents of 60 words from 2,000, with Zipf's frequencies in an order that is the topic's."""
    from scipy import sparse

    rng, n_rows = np.random.default_rng(0), len(data.X)
    orders = rng.permuted(np.tile(np.arange(2000), (40, 1)), axis=1)
    ranks = (2000 ** rng.random((n_rows, 60))).astype(int) - 1
    places = np.arange(n_rows).repeat(60), orders[data.y[:, None], ranks].ravel()
    counts = sparse.csr_array((np.ones(60 * n_rows), places), shape=(n_rows, 2000))
    return replace(data, X=counts)


def workload(group: str, name: str, dataset: Dataset, count: int, *peers: str) -> Workload:
    scikit_learn = partial(scikit_learn_api, "sklearn.decomposition", count)
    contenders = {
        "classica": partial(scikit_learn_api, "classica", count),
        "aoclda": partial(aoclda, count),
        "intelex": partial(intelex, count),
        "scikit-learn": scikit_learn,
        "scikit-learn (arpack)": partial(scikit_learn, svd_solver="arpack"),
    }
    chosen = ("classica", *(peers or ("aoclda", "intelex", "scikit-learn")))
    return Workload(
        group,
        f"{name}, {count} components",
        dataset,
        {contender: contenders[contender] for contender in chosen},
        Quality("Error in a variance", variance_error, slack=1e-4),
        target=2 if group == NARROW else 1.3,
    )


NARROW, BROAD, WIDE = "PCA, narrow", "PCA, hundreds of columns", "PCA, wide or sparse"
FASHION_64 = datasets.fashion.rows(20_000).map(with_rows(lambda X: X.astype(np.float64)))
BY_COLUMNS = datasets.fashion_50.map(with_rows(np.asfortranarray))
WORDS = datasets.blobs.rows(50_000).map(word_counts)

FAMILY = Family(
    title="principal components",
    notes=(
        "Each contender runs `fit_transform` with its default solver. The loss is the largest "
        "relative error in the variance of a score, against a float64 eigendecomposition. "
        '"words" is 50,000 x 2,000 generated counts, as a sparse matrix.'
    ),
    peers={
        "aoclda": ["aoclda"],
        "intelex": ["scikit-learn-intelex"],
        "scikit-learn": ["scikit-learn"],
    },
    workloads=[
        workload(NARROW, "dense", datasets.dense, 14),
        workload(NARROW, "one-hot", datasets.one_hot, 5),
        workload(NARROW, "diamonds", datasets.diamonds, 3),
        workload(NARROW, "movies", datasets.TABLES["movies"].codes(), 2),
        workload(NARROW, "fashion-50 by columns", BY_COLUMNS, 10),
        workload(BROAD, "fashion", datasets.fashion, 50),
        workload(BROAD, "fashion, 20,000 rows of float64", FASHION_64, 50),
        workload(WIDE, "wide", datasets.wide, 20, "scikit-learn", "scikit-learn (arpack)"),
        workload(WIDE, "words", WORDS, 20, "scikit-learn"),
    ],
)
