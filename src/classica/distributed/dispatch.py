"""`fit`, and the models that it takes."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import classica as cl
from classica.distributed import linear
from classica.distributed.batches import require_table
from classica.distributed.boosting import fit_boosting
from classica.distributed.forest import fit_forest
from classica.distributed.kmeans import fit_kmeans
from classica.distributed.pca import fit_pca
from classica.model import Model, fitting

_Model = TypeVar("_Model", bound=Model)

_FITS: dict[type, Callable[..., None]] = {
    cl.LinearRegression: linear.fit_least_squares,
    cl.Ridge: linear.fit_ridge,
    cl.Lasso: linear.fit_elastic_net,
    cl.ElasticNet: linear.fit_elastic_net,
    cl.LogisticRegression: linear.fit_logistic,
    cl.GLM: linear.fit_generalised,
    cl.GAM: linear.fit_generalised,
    cl.GAMClassifier: linear.fit_additive_classifier,
    cl.PCA: fit_pca,
    cl.KMeans: fit_kmeans,
    cl.RandomForestClassifier: fit_forest,
    cl.RandomForestRegressor: fit_forest,
    cl.ExtraTreesClassifier: fit_forest,
    cl.ExtraTreesRegressor: fit_forest,
    cl.GradientBoostingClassifier: fit_boosting,
    cl.GradientBoostingRegressor: fit_boosting,
}


def fit(
    estimator: _Model, X: Any, y: Any = None, sample_weight: Any = None, **inputs: Any
) -> _Model:
    """Fit the estimator to a Dask array or data frame, and return it.

    It runs on the current `distributed.Client`, or with none, on Dask's local scheduler. `inputs`
    are the further arguments of the estimator's own `fit`, such as `exposure` or `X_val`.

    >>> import dask.array as da
    >>> X = da.from_array([[0.0], [2], [10], [12]], chunks=(3, 1))
    >>> fit(cl.KMeans(2, random_state=0), X).inertia_
    4.0
    """
    name = type(estimator).__name__
    if (function := _FITS.get(type(estimator))) is None:
        able = ", ".join(kind.__name__ for kind in _FITS)
        raise TypeError(
            f"{name} cannot be fitted on partitions. These of classica's models can: {able}. For "
            "any other, compute a sample that fits in memory."
        )
    if unknown := inputs.keys() - inspect.signature(estimator.fit).parameters.keys():
        raise TypeError(f"The fit of {name} takes no argument {min(unknown)!r}.")
    if isinstance(y, str):
        raise TypeError(f"y must hold a value for each row, such as X[{y!r}].")
    if getattr(estimator, "warm_start", False) and estimator.__sklearn_is_fitted__():
        raise ValueError("A fit on partitions cannot continue another. Set warm_start=False.")
    fitting(function)(estimator, require_table(X), y, sample_weight, **inputs)
    return estimator
