"""Models fitted in Python, for other native extensions to predict with through the C API."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from classica import _core
from classica.cluster.centroid_model import _CentroidModel
from classica.data.scaling import Scaler
from classica.ensemble.adaboost import AdaBoostClassifier
from classica.ensemble.boosting_base import TWEEDIE, _Boosting
from classica.ensemble.stages import _StagedClassifier
from classica.model import Model
from classica.neighbors.nearest import KDTree, NearestNeighbors
from classica.svm.kernel_base import _KernelModel
from classica.svm.linear_base import _LinearModel
from classica.tree.base import _TreeModel, level_counts

__all__ = ["encode", "new_handle"]

# As in cpp/capi/model.h.
_MEAN, _IDENTITY, _EXP, _LOGITS = range(4)
_HIGHEST, _PAIRS, _PAIRS_THEN_SCORES = range(3)

_Parts = tuple[str, dict[str, Any]]


def new_handle(model: Any) -> int:
    """A `classica_model` for a copy of a fitted model. The caller releases it through the C API.

    It takes tree models, support vector machines, SGD, k-means, `KDTree` and `NearestNeighbors`.
    """
    model = _supported(model)
    family, parts = next(read(model) for base, read in _READERS if isinstance(model, base))
    return _core.new_handle(family, {"n_classes": len(getattr(model, "classes_", ())), **parts})


def encode(model: Any, X: Any) -> np.ndarray:
    """The rows of X as the model's handle takes them: numbers, in C order.

    A categorical column becomes level numbers for a tree model, and dummies for any other.

    Examples
    --------
    >>> import classica as cl
    >>> tree = cl.DecisionTreeClassifier().fit([["red", 1.5], ["blue", 2.5]], ["no", "yes"])
    >>> cl.capi.encode(tree, [["red", 7], [None, 8]])
    array([[ 1.,  7.],
           [nan,  8.]])
    """
    model = _supported(model)
    table = model._read_table(X)
    if isinstance(model, _TreeModel):
        matrix = np.column_stack(table.data) if isinstance(table.data, list) else table.data
    else:
        matrix = table.matrix()
    return _dense(matrix, np.float64)


def _supported(model: Any) -> Model:
    model = model._search if isinstance(model, KDTree) else model
    if not any(isinstance(model, base) for base, _ in _READERS):
        raise TypeError(
            f"The C API has no {type(model).__name__}. It takes classica's tree models, support "
            "vector machines, SGD, k-means, KDTree and NearestNeighbors."
        )
    model._require_fitted()
    return model


def _dense(matrix: Any, dtype: type | None = None) -> np.ndarray:
    return np.ascontiguousarray(matrix.toarray() if sparse.issparse(matrix) else matrix, dtype)


def _scaling(scaler: Scaler | None) -> dict[str, Any]:
    return vars(scaler) if scaler else {"mean": [], "scale": []}


def _trees(model: Any) -> _Parts:
    if model.schema_.aside:
        raise ValueError(
            "A handle reads no exposure or offset. For an exposure, fit y / exposure with the "
            "exposure as sample_weight."
        )
    link, divisor = _MEAN, len(model.trees_)
    if isinstance(model, _StagedClassifier):
        link = _LOGITS
        divisor = model.n_classes_ - 1 if isinstance(model, AdaBoostClassifier) else 1
    elif isinstance(model, _Boosting):
        link, divisor = _EXP if model._loss_[0] == TWEEDIE else _IDENTITY, 1
    return "trees", {
        "trees": model.trees_,
        "n_levels": level_counts(model.schema_),
        "width": model.trees_[0].width,
        "start": model._start,
        "divisor": divisor,
        "link": link,
    }


def _linear(model: Any) -> _Parts:
    return "linear", {"weights": model.coef_, "intercepts": model.intercept_, "vote": _HIGHEST}


def _machines(model: Any) -> _Parts:
    vote = _PAIRS_THEN_SCORES if getattr(model, "break_ties", False) else _PAIRS
    if model.kernel_.name == "linear":
        return "linear", {**_linear(model)[1], "vote": vote}
    vectors, support = model._vectors()
    kernel = model.kernel_.options()
    kernel |= {name: [] for name in ("center", "scale") if kernel[name] is None}
    return "kernel", {
        **kernel,
        "vectors": _dense(vectors),
        "support": support,
        "multipliers": model._multipliers(),
        "intercepts": model.intercept_,
        "vote": vote,
    }


def _centres(model: Any) -> _Parts:
    return "centres", {"points": _dense(model.cluster_centers_), **_scaling(model._scaler_)}


def _search(model: Any) -> _Parts:
    space = model._space_
    if space.is_sparse or space.metric in ("cosine", "haversine", "precomputed"):
        raise ValueError(
            "A handle searches dense rows by a Minkowski distance, such as 'euclidean'. For "
            "cosine neighbours, scale each row to length 1 and use that."
        )
    scaler, width = space.scaler, model._points_.shape[1]
    if space.unit != 1:
        scaler = Scaler(np.zeros(width), np.full(width, space.unit))
    options = space.options(model.algorithm, model.leaf_size, model.n_neighbors)
    return "search", {"points": model._points_, "options": options, **_scaling(scaler)}


_READERS: list[tuple[type[Model], Callable[[Any], _Parts]]] = [
    (_TreeModel, _trees),
    (_KernelModel, _machines),
    (_LinearModel, _linear),
    (_CentroidModel, _centres),
    (NearestNeighbors, _search),
]
