"""Where a classifier changes its mind."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from classica.data.table import Table
from classica.explain.features import (
    Feature,
    chunks,
    sample_rows,
    typical_row,
    typical_value,
    variations,
)
from classica.linear.classifier import positions_among
from classica.plot.canvas import (
    INK,
    MOST_POINTS,
    Axes,
    axes,
    dots,
    legend,
    marker,
    palette,
    require_kind,
)
from classica.plot.rulers import Ruler, rulers_for, two_features
from classica.rules import integer


def decision_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    columns: Sequence[Any] | None = None,
    *,
    resolution: int = 300,
    ax: Axes | None = None,
) -> Axes:
    """The predicted class over the plane of two columns, under the rows in the colours of `y`.

    A model of more columns needs `columns`; the others stay at their median or commonest level.
    A support vector machine gets its support vectors ringed and, for two classes, its margins.

    >>> import classica as cl
    >>> from sklearn.datasets import make_moons
    >>> X, y = make_moons(100, noise=0.2, random_state=0)
    >>> ax = cl.plot.decision_boundary(cl.SVC(C=10).fit(X, y), X, y)
    """
    require_kind(model, "classes_", "decision_boundary", "classifiers")
    integer(2).check("resolution", resolution)
    table = model._read_table(X)
    features = two_features(table.schema, columns)
    codes = positions_among(model.classes_, model.predict(table) if y is None else y, table)
    ax, colours = axes(ax, 6.8, 4.8), palette(len(model.classes_))
    rulers = rulers_for(features, [feature.read(table) for feature in features], ax)
    is_svm = hasattr(model, "support_") or "hinge" in str(getattr(model, "loss", ""))
    has_margins = is_svm and len(model.classes_) == 2
    (across, x_edges), (up, y_edges) = (_cells(ruler, table, resolution) for ruler in rulers)
    plane = {f.position: g.ravel() for f, g in zip(features, np.meshgrid(across, up), strict=True)}
    winners, scores = _predict_plane(model, table, plane, has_margins)

    ax.pcolorfast(x_edges, y_edges, (0.78 + 0.22 * colours)[winners.reshape(len(up), -1)])
    shown = sample_rows(table.n_rows, MOST_POINTS)
    points = np.array([ruler.place(ruler.feature.read(table), not is_svm) for ruler in rulers])
    size = dots(
        ax,
        *points[:, shown],
        color=colours[codes[shown]],
        alpha=1,
        edgecolors="white",
        linewidths=0.3,
    ).get_sizes()[0]
    handles, names = [marker(colour) for colour in colours], model.classes_.tolist()
    if has_margins and not any(ruler.has_slots for ruler in rulers):
        middles = [(edges[1:] + edges[:-1]) / 2 for edges in (x_edges, y_edges)]
        ax.contour(
            *middles,
            scores.reshape(len(up), -1),
            [-1, 0, 1],
            colors=INK,
            linewidths=[0.8, 1.4, 0.8],
            linestyles=["--", "-", "--"],
        )
        handles.append(marker(INK, marker="", ls="--", linewidth=0.8))
        names.append("margin")
    if hasattr(model, "support_"):
        support = np.array([ruler.place(_support_values(model, ruler.feature)) for ruler in rulers])
    elif has_margins and y is not None:
        support = points[:, (2 * codes - 1) * model.decision_function(table) <= 1 + 1e-3]
    else:
        support = np.empty((2, 0))
    if support.size:
        ringed = support[:, sample_rows(support.shape[1], MOST_POINTS)]
        ax.scatter(
            ringed[0], ringed[1], s=3.5 * size, facecolors="none", edgecolors=INK, linewidths=0.7
        )
        handles.append(marker(INK, markerfacecolor="none", markersize=8))
        names.append("support vector")
    ax.set(xlim=x_edges[[0, -1]], ylim=y_edges[[0, -1]])
    for ruler in rulers:
        ruler.label()
    legend(ax, handles, names, "Predicted" if y is None else str(getattr(y, "name", None) or ""))
    if table.schema.n_columns > 2:
        ax.set_title("Other columns at their typical values", size="medium")
    return ax


def _cells(ruler: Ruler, table: Table, resolution: int) -> tuple[np.ndarray, np.ndarray]:
    """The column's value in each cell along an axis, and the cells' edges."""
    missing = [np.nan] * ruler.has_missing
    if ruler.has_slots:
        values = np.append(ruler.codes, missing)
        return values, np.arange(len(values) + 1) - 0.5
    column = ruler.feature.read(table)
    present = np.nan_to_num(column, nan=np.nan_to_num(typical_value(column)))
    pad = 0.06 * (np.ptp(present) or abs(present[0]) or 1)
    edges = np.linspace(present.min() - pad, present.max() + pad, resolution + 1)
    places = ruler.place(edges)
    last = [2 * ruler.missing_at - places[-1]] * ruler.has_missing
    return np.append((edges[1:] + edges[:-1]) / 2, missing), np.append(places, last)


def _predict_plane(
    model: Any, table: Table, plane: dict[int, np.ndarray], with_scores: bool
) -> tuple[np.ndarray, np.ndarray]:
    n_cells = len(next(iter(plane.values())))
    typical = typical_row(table)
    winners, scores = np.empty(n_cells, np.intp), np.zeros(n_cells)
    for part in chunks(n_cells, table.schema.n_columns):
        rows = variations(typical, {j: values[part] for j, values in plane.items()})
        winners[part] = positions_among(model.classes_, model.predict(rows), rows)
        if with_scores:
            scores[part] = model.decision_function(rows)
    return winners, scores


def _support_values(model: Any, feature: Feature) -> np.ndarray:
    block = model.support_vectors_[:, model.schema_.encoded_sources() == feature.position]
    block = block.toarray() if sparse.issparse(block) else block
    return (block[:, 0] if feature.levels is None else block.argmax(axis=1)).astype(np.float64)
