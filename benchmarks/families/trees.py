"""Fully grown decision trees, and random forests of 40 such trees."""

import importlib
from functools import partial
from typing import Any

from benchmarks import calls, datasets
from benchmarks.data import Data, Dataset
from benchmarks.spec import CORES, Family, Quality, Workload

N_TREES = 40
ERROR = Quality("Held-out error", calls.error, slack=0.05, reference="scikit-learn")


def estimator(module: str, stem: str, data: Data, **parameters: Any) -> Any:
    name = stem + ("Classifier" if data.is_classification else "Regressor")
    return getattr(importlib.import_module(module), name)(random_state=0, **parameters)


def tree(module: str, data: Data) -> Any:
    return estimator(module, "DecisionTree", data)


def forest(module: str, data: Data) -> Any:
    features = "sqrt" if data.is_classification else 1.0
    return estimator(
        module, "RandomForest", data, n_estimators=N_TREES, max_features=features, n_jobs=CORES
    )


def aoclda_tree(_: Data) -> Any:
    from aoclda.decision_tree import decision_tree

    return decision_tree(seed=0)


def aoclda_forest(_: Data) -> Any:
    from aoclda.decision_forest import decision_forest

    return decision_forest(n_trees=N_TREES, seed=0, histogram=True)


TREES: dict[str, calls.Make] = {
    "classica": partial(tree, "classica"),
    "aoclda": aoclda_tree,
    "scikit-learn": partial(tree, "sklearn.tree"),
}
FORESTS: dict[str, calls.Make] = {
    "classica": partial(forest, "classica"),
    "aoclda (histogram)": aoclda_forest,
    "intelex": partial(forest, "sklearnex.ensemble"),
    "scikit-learn": partial(forest, "sklearn.ensemble"),
}


def able(models: dict[str, calls.Make], dataset: Dataset) -> dict[str, calls.Make]:
    """aoclda has no regression trees."""
    classifies = dataset.task != "regression"
    return {name: make for name, make in models.items() if classifies or "aoclda" not in name}


def fit(group: str, models: dict[str, calls.Make], dataset: Dataset, target: float) -> Workload:
    contenders = {
        name: calls.fit(make, calls.pickled_megabytes)
        for name, make in able(models, dataset).items()
    }
    return Workload(group, dataset.name, dataset.split(), contenders, ERROR, target, "Model MB")


def predict(dataset: Dataset) -> Workload:
    contenders = {name: calls.predict(make) for name, make in able(FORESTS, dataset).items()}
    return Workload("Forest predict", dataset.name, dataset.split(), contenders, ERROR, target=3)


UNTUNED = [datasets.TABLES[name].codes() for name in ("cps_wages", "crashes", "marital")]
INPUTS = [datasets.flights, datasets.diamonds, datasets.fashion_50, *UNTUNED]

FAMILY = Family(
    title="trees and forests",
    notes=(
        f"Trees are fully grown, except that aoclda stops at depth 29. Forests have {N_TREES} "
        "trees and try the square root of the columns at each split in classification, all of "
        "them in regression. intelex bins each column into 256 values. Models fit on 80% of the "
        "rows, and prediction is timed on all rows. The error is the share of wrong labels or the "
        "root mean squared error, and may exceed scikit-learn's by 5%. Model size is the pickle's."
    ),
    peers={
        "aoclda": ["aoclda"],
        "intelex": ["scikit-learn-intelex"],
        "scikit-learn": ["scikit-learn"],
    },
    workloads=[
        *(fit("Tree fit", TREES, dataset, target=4) for dataset in INPUTS),
        *(fit("Forest fit", FORESTS, dataset, target=3) for dataset in INPUTS),
        *map(predict, [datasets.flights, datasets.diamonds, UNTUNED[-1]]),
    ],
)
