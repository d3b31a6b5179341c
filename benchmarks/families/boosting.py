"""Gradient boosting: 200 trees of depth 6, through each library's native interface."""

import importlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from benchmarks import calls, datasets
from benchmarks.data import Data, Dataset
from benchmarks.spec import CORES, Call, Family, Quality, Setup, Workload

TREES, DEPTH, RATE, BINS, L2, LEAF_ROWS = 200, 6, 0.1, 255, 1.0, 20
SINGLE_ROWS = 1000
PARAMETERS = {
    "n_estimators": TREES,
    "learning_rate": RATE,
    "max_depth": DEPTH,
    "max_leaf_nodes": None,
    "min_samples_leaf": LEAF_ROWS,
    "l2_regularization": L2,
    "max_bins": BINS,
    "early_stopping": False,
}

Predict = Callable[[Any], Any]


@dataclass(frozen=True)
class Model:
    """A fitted model's ways to give values or class probabilities."""

    batch: Predict
    one_row: Any = None
    native: Any = None


Train = Callable[[Data], Model]


def classica(data: Data) -> Model:
    kind = "Classifier" if data.is_classification else "Regressor"
    model = getattr(importlib.import_module("classica"), f"GradientBoosting{kind}")(
        **PARAMETERS
    ).fit(data.X, data.y)
    predict = model.predict_proba if data.is_classification else model.predict
    return Model(predict, model.predict_one, model)


def objective(data: Data, regression: str, binary: str, multiclass: str) -> dict[str, Any]:
    if data.task == "multiclass":
        return {"objective": multiclass, "num_class": int(data.y.max()) + 1}
    return {"objective": binary if data.is_classification else regression}


def xgboost_parameters(data: Data) -> dict[str, Any]:
    return {
        **objective(data, "reg:squarederror", "binary:logistic", "multi:softprob"),
        "tree_method": "hist",
        "eta": RATE,
        "max_depth": DEPTH,
        "max_bin": BINS,
        "lambda": L2,
        # A sum of Hessians, which is a count of rows only for squared error.
        "min_child_weight": 1 if data.is_classification else LEAF_ROWS,
        "nthread": CORES,
    }


def hessboost(data: Data) -> Model:
    import hessboost as hb

    rows = hb.DMatrix(data.X, data.y)
    booster = hb.train(xgboost_parameters(data), rows, TREES, verbose_eval=False)
    return Model(booster.predict, booster.predict_row)


def xgboost(data: Data) -> Model:
    import xgboost as xgb

    rows = xgb.QuantileDMatrix(data.X, data.y, max_bin=BINS, nthread=CORES)
    booster = xgb.train(xgboost_parameters(data), rows, TREES)
    return Model(booster.inplace_predict, native=booster)


def lightgbm(data: Data) -> Model:
    import lightgbm as lgb

    parameters = {
        **objective(data, "regression", "binary", "multiclass"),
        "learning_rate": RATE,
        "max_depth": DEPTH,
        "num_leaves": 2**DEPTH,
        "max_bin": BINS,
        "lambda_l2": L2,
        "min_data_in_leaf": LEAF_ROWS,
        "num_threads": CORES,
        "metric": "none",
        "verbose": -1,
    }
    booster = lgb.train(parameters, lgb.Dataset(data.X, data.y), TREES)
    return Model(partial(booster.predict, num_threads=CORES), native=booster)


def catboost(data: Data) -> Model:
    import catboost as cb

    model = (cb.CatBoostClassifier if data.is_classification else cb.CatBoostRegressor)(
        iterations=TREES,
        learning_rate=RATE,
        depth=DEPTH,
        border_count=BINS - 1,
        l2_leaf_reg=L2,
        bootstrap_type="No",
        random_strength=0,
        leaf_estimation_iterations=1,
        thread_count=CORES,
        allow_writing_files=False,
        verbose=False,
    ).fit(data.X, data.y)
    predict = model.predict_proba if data.is_classification else model.predict
    return Model(partial(predict, thread_count=CORES))


def pylignum(data: Data, compiled: bool = False) -> Model:
    """pylignum only predicts; it runs LightGBM's model."""
    import lignum

    with tempfile.TemporaryDirectory() as folder:
        lightgbm(data).native.save_model(f"{folder}/model.txt")
        model = lignum.load(f"{folder}/model.txt")
    if compiled:
        model.compile()
    predict = model.predict
    return Model(partial(predict, n_jobs=CORES), lambda row: predict(row, False, 1))


def xgboost_one_thread(data: Data) -> Model:
    model = xgboost(data)
    model.native.set_param("nthread", 1)
    return model


def timed_fit(train: Train) -> Setup:
    return lambda data: Call(lambda: train(data), lambda model: model.batch(data.X_test))


def timed_batch(train: Train) -> Setup:
    return lambda data: calls.batch(train(data).batch, data)


def timed_row(train: Train) -> Setup:
    return lambda data: calls.each_row(train(data).one_row, data.X_test)


def timed_row_array(train: Train) -> Setup:
    return lambda data: calls.each_row(train(data).batch, data.X_test[:, None, :])


def quality_for(dataset: Dataset, slack: float) -> Quality:
    if dataset.task == "regression":
        return Quality("Squared error", calls.squared_error, slack, reference="LightGBM")
    return Quality("Log loss", calls.log_loss, slack, reference="LightGBM")


def workload(
    group: str, dataset: Dataset, timed: Callable[[Train], Setup], trainers: dict[str, Train]
) -> Workload:
    contenders = {name: timed(train) for name, train in trainers.items()}
    return Workload(group, dataset.name, dataset.split(), contenders, quality_for(dataset, 0.02))


def prediction(race: Workload, reference: str, slack: float, target: float = 2) -> Workload:
    """Prediction races skip the warm-up, whose set-up would fit and compile once more."""
    quality = replace(race.quality, reference=reference, slack=slack)
    return replace(race, quality=quality, target=target, warm_up_rows=0)


TRAINERS: dict[str, Train] = {
    "classica": classica,
    "hessboost": hessboost,
    "XGBoost": xgboost,
    "LightGBM": lightgbm,
    "CatBoost": catboost,
}
BATCH: dict[str, Train] = {
    "classica": classica,
    "hessboost": hessboost,
    "XGBoost": xgboost,
    "CatBoost": catboost,
    "pylignum": pylignum,
    "pylignum (compiled)": partial(pylignum, compiled=True),
}
ONE_ROW: dict[str, Train] = {
    name: BATCH[name] for name in ("classica", "hessboost", "pylignum", "pylignum (compiled)")
}
ROW_ARRAY: dict[str, Train] = {"classica": classica, "XGBoost": xgboost_one_thread}

FIT_INPUTS = [
    datasets.flights,
    datasets.diamonds,
    datasets.dense,
    datasets.flights.rows(30_000),
    datasets.TABLES["marital"].codes(keep_missing=True),
]
WIDE = replace(datasets.fashion.rows(10_000), task="binary").map(
    lambda data: replace(data, y=data.y % 2, y_test=data.y_test % 2)
)
WIDE_TRAINERS = {name: train for name, train in TRAINERS.items() if name != "CatBoost"}
SOME_DIAMONDS = replace(datasets.diamonds, n_test_rows=SINGLE_ROWS)

FAMILY = Family(
    title="gradient boosting",
    notes=(
        f"{TREES} rounds of depth {DEPTH}, learning rate {RATE}, {BINS} bins, L2 penalty {L2:g} "
        f"and at least {LEAF_ROWS} rows a leaf where the library can count them. Models fit on "
        "80% of the rows; the held-out loss may exceed LightGBM's by 2%. `marital` has five "
        "classes and missing values; fashion, with 784 columns, is odd against even classes, "
        "without CatBoost, which is by far the slowest there.\n\n"
        "Batch prediction is timed on all rows. There the loss may exceed XGBoost's by 20%, so "
        "that CatBoost's symmetric trees, which fit less closely at this size, count as a peer. "
        f"One-row times are the mean over {SINGLE_ROWS:,} different rows."
    ),
    peers={
        "hessboost": ["hessboost"],
        "XGBoost": ["xgboost-cpu"],
        "LightGBM": ["lightgbm"],
        "CatBoost": ["catboost"],
        "pylignum": ["pylignum", "lightgbm"],
    },
    workloads=[
        *(workload("Boosting fit", dataset, timed_fit, TRAINERS) for dataset in FIT_INPUTS),
        workload("Boosting fit", WIDE, timed_fit, WIDE_TRAINERS),
        *(
            prediction(workload("Boosting predict", dataset, timed_batch, BATCH), "XGBoost", 0.2)
            for dataset in (datasets.flights, datasets.diamonds)
        ),
        prediction(
            workload("Boosting, one row", SOME_DIAMONDS, timed_row, ONE_ROW), "pylignum", 0.1
        ),
        prediction(
            workload("Boosting, one-row array", SOME_DIAMONDS, timed_row_array, ROW_ARRAY),
            "XGBoost",
            slack=0.1,
            target=10,
        ),
    ],
)
