"""Plots of clusterings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from classica.cluster.comparison import KComparison
from classica.data.table import Table
from classica.decomposition.pca import PCA
from classica.explain.features import Feature, sample_rows
from classica.plot.canvas import (
    BLUE,
    GREY,
    INK,
    Axes,
    axes,
    dots,
    legend,
    marker,
    matplotlib,
    palette,
    panels,
    require_kind,
    whole_ticks,
    zero_line,
)
from classica.plot.pca import component_title
from classica.plot.rulers import Ruler, rulers_for, two_features

_MOST_ROWS = 20_000
_MOST_STEPS = 100  # in the outline of one cluster of the condensed tree


def clusters(
    model: Any, X: Any, columns: Sequence[Any] | None = None, *, ax: Axes | None = None
) -> Axes:
    """The rows in the colours of their clusters, with any noise in grey and any centres marked.

    They are drawn in two `columns`; by default in the only two, or else in the plane of their
    first two principal components.

    >>> import classica as cl
    >>> from sklearn.datasets import load_iris
    >>> X = load_iris(as_frame=True).data
    >>> ax = cl.plot.clusters(cl.KMeans(3, random_state=0).fit(X), X)
    """
    require_kind(model, "labels_", "clusters", "clusterings")
    table = model._read_table(X)
    shown = sample_rows(table.n_rows, _MOST_ROWS)
    if hasattr(model, "cluster_centers_"):
        labels = model.predict(table.take(shown))
    else:
        labels = _training_labels(model, table)[shown]
    ax, points, rulers = _plane(model, table.take(shown), columns, ax)
    _draw_clusters(ax, points, labels)
    if hasattr(model, "cluster_centers_"):
        middles = [np.nanmean(points[labels == label], axis=0) for label in np.unique(labels)]
        x, y = np.transpose(middles)
        ax.scatter(x, y, marker="X", color=INK, edgecolors="white", s=70)
    for ruler in rulers:
        ruler.label()
    return ax


def choice_of_k(comparison: KComparison, *, ax: Sequence[Axes] | None = None) -> np.ndarray:
    """The inertia and the silhouette by k, in two panels, from the result of `compare_k`.

    >>> import classica as cl
    >>> from sklearn.datasets import load_iris
    >>> left, right = cl.plot.choice_of_k(cl.compare_k(load_iris().data, random_state=0))
    """
    if not isinstance(comparison, KComparison):
        raise TypeError(
            f"plot.choice_of_k takes the result of compare_k(X); got {type(comparison).__name__}."
        )
    both = panels(ax, 2, 4, 3.2)
    for panel, name in zip(both, ("inertia", "silhouette"), strict=True):
        panel.plot(comparison.k, getattr(comparison, name), "o-", color=BLUE, markersize=5)
        zero_line(panel, vertical=True, at=comparison.best_k)
        panel.set(xlabel="Number of clusters, k", ylabel=name.capitalize())
        whole_ticks(panel.xaxis)
    both[1].set_title(f"Highest at k = {comparison.best_k}", size="medium")
    return both


def spanning_tree(
    model: Any, X: Any, columns: Sequence[Any] | None = None, *, ax: Axes | None = None
) -> Axes:
    """HDBSCAN's minimum spanning tree over its training rows, which are placed as by `clusters`.

    >>> import classica as cl
    >>> from sklearn.datasets import make_moons
    >>> X = make_moons(200, noise=0.07, random_state=0)[0]
    >>> ax = cl.plot.spanning_tree(cl.HDBSCAN(10).fit(X), X)
    """
    require_kind(model, "minimum_spanning_tree_", "spanning_tree", "HDBSCAN")
    table = model._read_table(X)
    _training_labels(model, table)
    ax, points, rulers = _plane(model, table, columns, ax)
    edges = model.minimum_spanning_tree_
    edges = edges[np.isfinite(edges[:, 2])]
    lines = matplotlib("collections").LineCollection(
        points[edges[:, :2].astype(np.intp)], array=edges[:, 2], cmap="viridis", linewidths=1
    )
    ax.add_collection(lines)
    dots(ax, *points[sample_rows(len(points), _MOST_ROWS)].T, color=INK, s=3, zorder=3)
    ax.figure.colorbar(lines, ax=ax, label="Mutual reachability distance")
    for ruler in rulers:
        ruler.label()
    return ax


def condensed_tree(model: Any, *, ax: Axes | None = None) -> Axes:
    """HDBSCAN's clusters as the density rises downwards. The chosen ones have their colours.

    A cluster is as wide as the rows that are still in it, so its area is its stability.

    >>> import classica as cl
    >>> from sklearn.datasets import make_moons
    >>> ax = cl.plot.condensed_tree(cl.HDBSCAN(10).fit(make_moons(200, noise=0.07)[0]))
    """
    require_kind(model, "condensed_tree_", "condensed_tree", "HDBSCAN")
    records, root, chosen = model.condensed_tree_, len(model.labels_), model.cluster_nodes_.tolist()
    parents, all_levels = np.array(records["parent"]), records["lambda_val"]
    # A few nearly equal rows part at levels that would flatten the rest.
    finite, births = all_levels[all_levels < np.inf], all_levels[np.isin(records["child"], chosen)]
    top_levels = np.append(
        births[births < np.inf] * 1.2, np.quantile(finite, 0.98) if len(finite) else 0
    )
    deepest = 1.15 * top_levels.max() or 1
    colours = palette(len(chosen))
    colour_of = dict(zip(chosen, colours, strict=True))
    outlines, fills, forks = [], [], []
    unchosen = np.full(3, 0.75)
    pending = [(root, 0.0, 0.0, unchosen)]  # node, middle, birth and colour
    while pending:
        node, middle, birth, colour = pending.pop()
        own = records[slice(*np.searchsorted(parents, [node, node + 1]))]
        levels, sizes = np.minimum(own["lambda_val"], deepest), own["child_size"]
        fills.append(colour := colour_of.get(node, colour))
        outlines.append(_outline(middle, birth, levels, sizes))
        children = own[own["child"] > root]
        is_detail = colour is not unchosen and sizes.sum() < root / 500
        if len(children) and levels[-1] < deepest and not is_detail:
            # Each child keeps its share of the parent's width at birth, which leaves gaps.
            shares = children["child_size"] / children["child_size"].sum()
            middles = middle + 1.15 * sizes.sum() * (shares.cumsum() - shares / 2 - 0.5)
            forks.append([(middles[0], levels[-1]), (middles[-1], levels[-1])])
            pending += [
                (c, m, levels[-1], colour) for c, m in zip(children["child"], middles, strict=True)
            ]
    ax, collections = axes(ax, 6.4, 4.8), matplotlib("collections")
    ax.add_collection(
        collections.PolyCollection(outlines, facecolors=fills, edgecolors=fills, linewidths=0.5)
    )
    ax.add_collection(collections.LineCollection(forks, colors=INK, linewidths=0.7))
    ax.autoscale_view()
    ax.set(
        ylim=(deepest, 0),
        ylabel="Density level (1 / distance)",
        xticks=[],
        xlabel="Width: rows in the cluster",
    )
    legend(ax, [marker(c, marker="s") for c in colours], range(len(chosen)), "Chosen cluster")
    return ax


def _outline(middle: float, birth: float, levels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    steps = np.linspace(birth, levels[-1], _MOST_STEPS)
    halves = (sizes.sum() - np.append(0, sizes.cumsum())[np.searchsorted(levels, steps)]) / 2
    return np.column_stack(
        [np.r_[middle - halves, middle + halves[::-1]], np.r_[steps, steps[::-1]]]
    )


def _training_labels(model: Any, table: Table) -> np.ndarray:
    if table.n_rows != len(model.labels_):
        raise ValueError(
            f"X has {table.n_rows} rows. Pass the {len(model.labels_)} rows of the fit."
        )
    return model.labels_


def _plane(
    model: Any, table: Table, columns: Sequence[Any] | None, ax: Axes | None
) -> tuple[Axes, np.ndarray, list[Ruler]]:
    """The axes, two coordinates for each row, and the rulers of any that are columns."""
    if columns is None and table.schema.n_columns > 2 and table.n_rows > 2:
        pca, ax = (
            PCA(2, standardize=model.standardize, random_state=0).fit(table),
            axes(ax, 6.4, 4.8),
        )
        ax.set(xlabel=component_title(pca, 0), ylabel=component_title(pca, 1))
        return ax, pca._scores(table), []
    is_line = columns is None and table.schema.n_columns == 1
    features = [Feature.at(table.schema, 0)] if is_line else two_features(table.schema, columns)
    ax = axes(ax, 6.4, 2.4 if is_line else 4.8)
    rulers = rulers_for(features, [feature.read(table) for feature in features], ax)
    places = [ruler.place(ruler.feature.read(table), jitter=True) for ruler in rulers]
    if is_line:
        places.append(np.random.default_rng(1).random(table.n_rows))
        ax.set_yticks([])
    return ax, np.column_stack(places), rulers


def _draw_clusters(ax: Axes, points: np.ndarray, labels: np.ndarray) -> None:
    colours = np.vstack([palette(labels.max() + 1), matplotlib("colors").to_rgb(GREY)])
    dots(ax, *points.T, color=colours[labels])
    present = np.unique(labels).tolist()
    names = ["noise" if label < 0 else label for label in present]
    legend(ax, [marker(colours[label]) for label in present], names, "Cluster")
