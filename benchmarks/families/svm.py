"""Kernel and linear support vector machines, and stochastic gradient descent."""

import importlib
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks import calls, datasets
from benchmarks.data import Data, Dataset
from benchmarks.spec import CORES, Call, Family, Quality, Setup, Workload

KERNEL_COST, SGD_ALPHA, SGD_EPOCHS = 10.0, 1e-4, 10
ERROR = Quality("Held-out error", calls.error, slack=0.01, reference="scikit-learn")


def _forty_classes(n: int) -> datasets.Rows:
    from sklearn.datasets import make_classification

    return make_classification(
        n, 20, n_informative=14, n_redundant=0, n_classes=40, class_sep=1.5, random_state=0
    )


def _documents(n: int) -> datasets.Rows:
    """Word numbers with Zipf's frequencies; an eighth of a document's words come from its topic."""
    rng = np.random.default_rng(0)
    frequencies = 1 / np.arange(10, 100_010)
    words = rng.choice(100_000, (n, 120), p=frequencies / frequencies.sum())
    topics = rng.integers(20, size=n)
    topical = (words + 1) * (2 * topics[:, None] + 3) % 100_000
    words = np.where(rng.random(words.shape) < 1 / 8, topical, words)
    return words.astype(np.int32), topics


def tf_idf(data: Data) -> Data:
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfTransformer

    def counts(words: Any) -> Any:
        rows = np.repeat(np.arange(len(words), dtype=np.int32), words.shape[1])
        return sparse.csr_matrix(
            (np.ones(words.size), (rows, words.ravel())), (len(words), 100_000)
        )

    weighting = TfidfTransformer().fit(counts(data.X))
    X, X_test = (weighting.transform(counts(words)) for words in (data.X, data.X_test))
    return replace(data, X=X.sorted_indices(), X_test=X_test.sorted_indices())


def two_classes(data: Data) -> Data:
    return replace(data, y=data.y % 2, y_test=data.y_test % 2, task="binary")


def standardised(data: Data) -> Data:
    mean, scale = data.X.mean(axis=0), data.X.std(axis=0)
    scale[scale == 0] = 1
    X, X_test = (np.ascontiguousarray((X - mean) / scale) for X in (data.X, data.X_test))
    return replace(data, X=X, X_test=X_test)


def with_gamma(data: Data) -> Data:
    X = data.X
    variance = X.var(axis=0).sum() if isinstance(X, np.ndarray) else 1.0
    return replace(data, extras={"gamma": 1 / float(variance)})


def kernel_svm(module: str, data: Data) -> Any:
    kind = getattr(importlib.import_module(module), "SVC" if data.is_classification else "SVR")
    return kind(C=KERNEL_COST, gamma=data.extras["gamma"])


class Aoclda:
    """It wants labels of the rows' type."""

    def __init__(self, data: Data) -> None:
        from aoclda.svm import SVC, SVR

        kind = SVC if data.is_classification else SVR
        self.model = kind(C=KERNEL_COST, gamma=data.extras["gamma"], tol=1e-3)
        self.predict = self.model.predict

    def fit(self, X: Any, y: Any) -> None:
        self.model.fit(X, y.astype(X.dtype))


KERNEL_SVMS: dict[str, calls.Make] = {
    "classica": partial(kernel_svm, "classica"),
    "aoclda": Aoclda,
    "intelex": partial(kernel_svm, "sklearnex.svm"),
    "scikit-learn": partial(kernel_svm, "sklearn.svm"),
}


def kernel(group: str, dataset: Dataset, n: int, call: Any, target: float) -> Workload:
    dataset = dataset.rows(n, test=4000).split().map(with_gamma)
    is_sparse = tf_idf in dataset.steps
    contenders = {
        name: call(make) for name, make in KERNEL_SVMS.items() if name != "aoclda" or not is_sparse
    }
    return Workload(group, dataset.name, dataset, contenders, ERROR, target)


def linear(module: str, kind: str, **parameters: Any) -> Setup:
    def prepare(data: Data) -> Call:
        make = getattr(importlib.import_module(module), kind)
        return Call(
            lambda: make(random_state=0, **parameters).fit(data.X, data.y),
            lambda model: np.column_stack([model.coef_, model.intercept_]),
        )

    return prepare


def objective(power: int, cost: float | None, data: Data, coefs: Any) -> float:
    """Summed over the classes, with a free intercept. No cost stands for that of SGD's alpha."""
    classes = np.arange(len(coefs)) if len(coefs) > 1 else np.array([1])
    signs = np.where(data.y[:, None] == classes, 1, -1)
    hinge = np.maximum(1 - signs * (data.X @ coefs[:, :-1].T + coefs[:, -1]), 0)
    cost = cost or 1 / (SGD_ALPHA * len(data.y))
    return float(np.sum(coefs[:, :-1] ** 2) / 2 + cost * np.sum(hinge**power))


def linear_svc(
    group: str, dataset: Dataset, target: float, loss: str = "squared_hinge"
) -> Workload:
    contenders = {
        "classica": linear("classica", "LinearSVC", loss=loss),
        "scikit-learn": linear("sklearn.svm", "LinearSVC", loss=loss),
    }
    value = partial(objective, 1 if loss == "hinge" else 2, 1.0)
    quality = Quality("Objective", value, slack=1e-4, reference="scikit-learn")
    name = dataset.name + (", hinge" if loss == "hinge" else "")
    return Workload(group, name, dataset.split(), contenders, quality, target)


def sgd(group: str, dataset: Dataset, target: float) -> Workload:
    settings = {"alpha": SGD_ALPHA, "max_iter": SGD_EPOCHS, "tol": None, "n_jobs": CORES}
    contenders = {
        "classica": linear("classica", "SGDClassifier", **settings),
        "scikit-learn": linear("sklearn.linear_model", "SGDClassifier", **settings),
    }
    quality = Quality("Objective", partial(objective, 1, None), 0.01, reference="scikit-learn")
    return Workload(group, dataset.name, dataset.split(), contenders, quality, target)


def table(name: str) -> Dataset:
    return datasets.TABLES[name].codes().map(standardised)


FORTY = datasets.generated("40 classes", "multiclass", 25_000, _forty_classes)
TOPICS = datasets.generated("text, 20 topics", "multiclass", 50_000, _documents).map(tf_idf)
TEXT = replace(TOPICS, name="text, 2 topics").map(two_classes)

FAMILY = Family(
    title="support vector machines and SGD",
    notes=(
        f"Kernel models use the RBF kernel with C = {KERNEL_COST:g}, a tolerance of 0.001 and "
        "gamma one over the sum of the columns' variances (1 for text); their error on 4,000 "
        "held-out rows may exceed LIBSVM's (scikit-learn's) by 1% of it. Prediction is timed on "
        "the training and held-out rows. `LinearSVC` has C = 1, and SGD runs "
        f"{SGD_EPOCHS} epochs of the hinge loss with each library's default schedule; their "
        "objective leaves the intercept free. The text is generated: TF-IDF rows of 120 words out "
        "of 100,000. Real tables are standardised."
    ),
    peers={
        "aoclda": ["aoclda"],
        "intelex": ["scikit-learn-intelex"],
        "scikit-learn": ["scikit-learn"],
    },
    workloads=[
        kernel("SVC fit, two classes", datasets.dense, 20_000, calls.fit, 3),
        kernel("SVC fit, two classes", table("crashes"), 20_000, calls.fit, 3),
        kernel("SVC fit, two classes", table("lending"), 7_000, calls.fit, 3),
        kernel("SVC fit, many classes", datasets.fashion_50, 20_000, calls.fit, 3),
        kernel("SVC fit, many classes", FORTY, 12_000, calls.fit, 3),
        kernel("SVC fit, many classes", datasets.fashion, 4_000, calls.fit, 3),
        kernel("SVC fit, sparse", TEXT, 2_000, calls.fit, 1.5),
        kernel("SVR fit", table("cps_wages"), 6_000, calls.fit, 3),
        kernel("SVC predict", datasets.dense, 6_000, calls.predict, 2),
        kernel("SVC predict", datasets.fashion_50, 6_000, calls.predict, 2),
        linear_svc("LinearSVC, dense", datasets.dense, 4),
        linear_svc("LinearSVC, dense", datasets.fashion_50.rows(20_000), 4),
        linear_svc("LinearSVC, dense", table("crashes"), 4),
        linear_svc("LinearSVC, dense", table("crashes"), 4, "hinge"),
        linear_svc("LinearSVC, sparse", TEXT, 1.5),
        linear_svc("LinearSVC, sparse", TEXT, 1.5, "hinge"),
        sgd("SGD, dense", datasets.dense, 4),
        sgd("SGD, dense", datasets.fashion_50, 4),
        sgd("SGD, dense", table("crashes"), 4),
        sgd("SGD, dense", table("marital"), 4),
        sgd("SGD, sparse", TEXT, 1.5),
        sgd("SGD, sparse", TOPICS, 1.5),
    ],
)
