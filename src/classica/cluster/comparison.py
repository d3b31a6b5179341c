"""Choosing the number of clusters for k-means."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from classica._core.kmeans import distances
from classica.cluster.kmeans import KMeans
from classica.cluster.tables import _Tabular
from classica.data.intake import learn_table
from classica.data.table import Table
from classica.rules import NONE, integer
from classica.runtime.seeds import seed_from


@dataclass(repr=False, eq=False)
class KComparison(_Tabular):
    """A fitted model, its inertia and its mean silhouette (NaN for one cluster) for each k."""

    k: np.ndarray
    inertia: np.ndarray
    silhouette: np.ndarray
    models: dict[int, KMeans]

    @property
    def best_k(self) -> int:
        """The k with the highest silhouette."""
        return int(self.k[np.nan_to_num(self.silhouette, nan=-1).argmax()])

    @property
    def best_model(self) -> KMeans:
        return self.models[self.best_k]

    def _columns(self) -> dict[str, Any]:
        return {"k": self.k, "inertia": self.inertia, "silhouette": self.silhouette}

    def _lines(self, most: int) -> list[list[str]]:
        lines = [["k", "inertia", "silhouette", ""]]
        for k, inertia, score in zip(self.k, self.inertia, self.silhouette, strict=True):
            shown = "" if np.isnan(score) else f"{score:.3f}"
            lines.append([str(k), f"{inertia:,.6g}", shown, "best" if k == self.best_k else ""])
        return lines


def compare_k(
    X: Any,
    k: Iterable[int] = range(2, 11),
    *,
    sample_weight: Any = None,
    silhouette_rows: int | None = 4000,
    **parameters: Any,
) -> KComparison:
    """Fit `KMeans(n, **parameters)` for each n in `k`, and compare inertias and silhouettes.

    The silhouettes are those of one random sample of `silhouette_rows` rows; None takes all.

    Examples
    --------
    >>> import classica as cl
    >>> cl.compare_k([[0], [1], [10], [11], [20], [21]], k=[2, 3, 4], random_state=0).best_k
    3
    """
    (NONE | integer(2)).check("silhouette_rows", silhouette_rows)
    if not isinstance(k, Iterable) or not (counts := sorted(set(k))):
        raise ValueError(
            f"k must list the numbers of clusters to try, like range(2, 11); got {k!r}."
        )
    categorical = parameters.get("categorical_features")
    table = learn_table(X, sample_weight, categorical, missing_is_level=True)
    models = {int(n): KMeans(n, **parameters).fit(table) for n in counts}

    rows = np.arange(table.n_rows) if table.weights is None else np.flatnonzero(table.weights)
    if silhouette_rows and len(rows) > silhouette_rows:
        random = np.random.default_rng(seed_from(parameters.get("random_state")))
        rows = np.sort(random.choice(rows, silhouette_rows, replace=False))
    scores = _silhouettes(list(models.values()), table.take(rows), rows)
    inertias = np.array([model.inertia_ for model in models.values()])
    return KComparison(np.array(counts), inertias, scores, models)


def _silhouettes(models: list[KMeans], sample: Table, rows: np.ndarray) -> np.ndarray:
    """The distances are computed once for all the models, a strip at a time."""
    points, context, n = models[0]._points(sample), models[0]._context(), len(rows)
    weights = np.ones(n) if sample.weights is None else sample.weights
    labels = [np.unique(model.labels_[rows], return_inverse=True)[1] for model in models]
    members = [sparse.csr_array((weights, (own, np.arange(n)))) for own in labels]
    scores = np.zeros((len(models), n))
    step = max(1, min(256, 2**22 // max(points.shape)))
    for start in range(0, n, step):
        strip = slice(start, start + step)
        some = points[strip].toarray() if sample.is_sparse else points[strip]
        block, queries = distances(context, points, some), np.arange(len(some))
        for i, membership in enumerate(members):
            sums, sizes, own = membership @ block, membership.sum(axis=1), labels[i][strip]
            others = sizes[own] - np.minimum(weights[strip], 1)
            inside = sums[own, queries] / np.where(others > 0, others, 1)
            sums[own, queries] = np.inf
            outside = (sums / sizes[:, None]).min(axis=0)
            larger = np.maximum(inside, outside)
            counts = (others > 0) & (larger > 0) & (larger < np.inf)
            np.divide(outside - inside, larger, out=scores[i, strip], where=counts)
    return np.where([own.any() for own in labels], scores @ weights / weights.sum(), np.nan)
