"""Gradient boosting with no parameters given, on raw frames."""

from dataclasses import replace
from typing import Any

from benchmarks import calls, datasets
from benchmarks.data import Data, Dataset
from benchmarks.families.boosting import quality_for
from benchmarks.spec import CORES, Call, Family, Setup, Workload


def with_categories(data: Data) -> Data:
    """The peers need text as pandas categories, with the levels of the training rows."""
    text = data.X.select_dtypes(exclude=["number", "bool"])
    kinds = {name: text[name].astype("category").dtype for name in text}
    known = {n: data.X_test[n].where(data.X_test[n].isin(kinds[n].categories)) for n in text}
    return replace(data, X=data.X.astype(kinds), X_test=data.X_test.assign(**known).astype(kinds))


def classica(data: Data) -> Any:
    import classica as cl

    kind = cl.GradientBoostingClassifier if data.is_classification else cl.GradientBoostingRegressor
    return kind()


def lightgbm(data: Data) -> Any:
    import lightgbm as lgb

    kind = lgb.LGBMClassifier if data.is_classification else lgb.LGBMRegressor
    return kind(n_jobs=CORES, verbose=-1)


def xgboost(data: Data) -> Any:
    import xgboost as xgb

    kind = xgb.XGBClassifier if data.is_classification else xgb.XGBRegressor
    return kind(n_jobs=CORES, enable_categorical=True)


def timed_fit(make: calls.Make) -> Setup:
    def prepare(data: Data) -> Call:
        method = "predict_proba" if data.is_classification else "predict"
        return Call(lambda: calls.fitted(make, data), lambda m: getattr(m, method)(data.X_test))

    return prepare


def workload(dataset: Dataset) -> Workload:
    makers = {"classica": classica, "LightGBM": lightgbm, "XGBoost": xgboost}
    return Workload(
        "Boosting fit, defaults",
        dataset.name,
        dataset.split().map(with_categories),
        {name: timed_fit(make) for name, make in makers.items()},
        quality_for(dataset, slack=0.1),
    )


FAMILY = Family(
    title="gradient boosting with default parameters",
    notes=(
        "Each library fits 80% of the rows of a real table with its own defaults, and takes text "
        "columns as categories. classica's defaults were chosen on other tables."
    ),
    peers={"LightGBM": ["lightgbm"], "XGBoost": ["xgboost-cpu"]},
    workloads=[workload(table.frame()) for table in datasets.TABLES.values()],
    compares_losses=True,
)
