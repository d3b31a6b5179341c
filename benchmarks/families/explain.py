"""TreeSHAP of boosted trees; partial dependence and permutation importance of a forest."""

import importlib
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.data import Data, Dataset
from benchmarks.families import boosting, trees
from benchmarks.spec import CORES, Call, Family, Quality, Setup, Workload

FOREST_ROWS, AVERAGED_ROWS, GRID, REPEATS = 20_000, 4_000, 50, 5


def gap(_: Data, pair: tuple[Any, Any]) -> float:
    """The largest difference between a result and its check, as a share of the check's range."""
    found, expected = (np.ravel(values) for values in pair)
    return float(np.abs(found - expected).max() / np.ptp(expected))


def classica_shap(data: Data) -> Call:
    import classica as cl

    model = boosting.classica(data).native
    output = model.decision_function if data.is_classification else model.predict
    return Call(
        lambda: cl.explain.shap_values(model, data.X_test),
        lambda why: (why.base_values + why.values.sum(axis=1), output(data.X_test)),
    )


def xgboost_shap(data: Data) -> Call:
    import xgboost as xgb

    booster = boosting.xgboost(data).native
    return Call(
        lambda: booster.predict(xgb.DMatrix(data.X_test), pred_contribs=True),
        lambda values: (
            values.sum(axis=-1),
            booster.inplace_predict(data.X_test, predict_type="margin"),
        ),
    )


def lightgbm_shap(data: Data) -> Call:
    booster = boosting.lightgbm(data).native
    return Call(
        lambda: booster.predict(data.X_test, pred_contrib=True, num_threads=CORES),
        lambda values: (
            values.reshape(-1, data.X.shape[1] + 1).sum(axis=1),
            booster.predict(data.X_test, raw_score=True),
        ),
    )


def forest_and_tools(library: str, data: Data) -> tuple[Any, Any]:
    homes = {
        "classica": ("classica", "classica.explain"),
        "scikit-learn": ("sklearn.ensemble", "sklearn.inspection"),
    }
    forests, tools = homes[library]
    return trees.forest(forests, data).fit(data.X, data.y), importlib.import_module(tools)


def changed(rows: np.ndarray, j: int, values: Any) -> np.ndarray:
    rows = rows.copy()
    rows[:, j] = values
    return rows


def dependence(library: str, **options: Any) -> Setup:
    """Of every column in turn. The check predicts at the ends of each grid."""

    def prepare(data: Data) -> Call:
        (model, tools), rows = forest_and_tools(library, data), data.X_test

        def mean(j: int, value: float) -> float:
            predict = model.predict_proba if data.is_classification else model.predict
            return predict(changed(rows, j, value)).reshape(len(rows), -1)[:, -1].mean()

        def check(effects: list[Any]) -> tuple[Any, Any]:
            ends = [(j, effect, k) for j, effect in enumerate(effects) for k in (0, -1)]
            return [e["average"][-1, k] for _, e, k in ends], [
                mean(j, e["grid_values"][0][k]) for j, e, k in ends
            ]

        return Call(
            lambda: [
                tools.partial_dependence(model, rows, [j], grid_resolution=GRID, **options)
                for j in range(rows.shape[1])
            ],
            check,
        )

    return prepare


def importance(library: str) -> Setup:
    """The check shuffles each column twice more, so it differs by chance."""

    def prepare(data: Data) -> Call:
        (model, tools), rows, y = forest_and_tools(library, data), data.X_test, data.y_test

        def check(found: Any) -> tuple[Any, Any]:
            shuffle = np.random.default_rng(1).permutation
            scores = [
                [model.score(changed(rows, j, shuffle(rows[:, j])), y) for _ in range(2)]
                for j in range(rows.shape[1])
            ]
            return found.importances_mean, model.score(rows, y) - np.mean(scores, axis=1)

        return Call(
            lambda: tools.permutation_importance(model, rows, y, n_repeats=REPEATS, random_state=0),
            check,
        )

    return prepare


def shap(dataset: Dataset, n_rows: int) -> Workload:
    contenders = {"classica": classica_shap, "XGBoost": xgboost_shap}
    if n_rows < 10_000:
        contenders["LightGBM"] = lightgbm_shap
    rows = replace(dataset.split(), n_test_rows=n_rows)
    return Workload(
        f"TreeSHAP, {n_rows:,} rows",
        dataset.name,
        rows,
        contenders,
        Quality("Gap to the prediction", gap, 1e-4),
        target=5,
    )


def of_forest(group: str, dataset: Dataset, contenders: dict[str, Setup], slack: float) -> Workload:
    rows = dataset.split().rows(FOREST_ROWS, AVERAGED_ROWS)
    return Workload(
        group,
        dataset.name,
        rows,
        contenders,
        Quality("Gap to the definition", gap, slack),
        target=5,
    )


def curves(dataset: Dataset, kind: str) -> Workload:
    contenders = {
        "classica": dependence("classica", kind=kind),
        "scikit-learn": dependence("scikit-learn", kind=kind, method="brute"),
    }
    if kind == "average" and dataset.task == "regression":
        contenders["scikit-learn (recursion)"] = dependence("scikit-learn", method="recursion")
    return of_forest(
        "Partial dependence" if kind == "average" else "Individual curves",
        dataset,
        contenders,
        1e-6,
    )


MARITAL = datasets.TABLES["marital"].codes()
TABLES = [datasets.diamonds, datasets.flights, MARITAL]
SHUFFLES = {library: importance(library) for library in ("classica", "scikit-learn")}

FAMILY = Family(
    title="explanations",
    notes=(
        f"TreeSHAP explains each library's own model of {boosting.TREES} trees of depth "
        f"{boosting.DEPTH}, on held-out rows, repeated where there are too few. Its gap is the "
        "largest miss between the sum of the values and the prediction, as a share of the "
        f"predictions' range. The forests have {trees.N_TREES} fully grown trees, fitted to "
        f"{FOREST_ROWS:,} rows, and are inspected on {AVERAGED_ROWS:,} others: each column at up "
        f"to {GRID} values, or shuffled {REPEATS} times. Their gap is to the same figures computed "
        "with `predict`. scikit-learn's recursion method reads no rows and gives a different "
        "quantity. Each forest predicts on all cores."
    ),
    peers={"XGBoost": ["xgboost-cpu"], "LightGBM": ["lightgbm"], "scikit-learn": ["scikit-learn"]},
    workloads=[
        *(shap(dataset, 100) for dataset in TABLES),
        *(shap(dataset, 100_000) for dataset in TABLES[:2]),
        *(curves(dataset, "average") for dataset in TABLES),
        curves(datasets.diamonds, "both"),
        *(of_forest("Permutation importance", dataset, SHUFFLES, 0.3) for dataset in TABLES),
    ],
)
