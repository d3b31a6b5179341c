"""Rows and weight vectors as images."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from classica.explain.outputs import require_fitted
from classica.plot.canvas import COUNT, Axes, axes, distinct_labels, inches_of, matplotlib
from classica.rules import integer


def images(
    rows: Any,
    shape: Sequence[int] | None = None,
    *,
    n: int = 64,
    per_line: int | None = None,
    titles: Sequence[Any] | None = None,
    cmap: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The first `n` rows as a sheet of images, all on one colour scale.

    `shape` is (height, width) or (height, width, 3); by default the images are square. A stack of
    images needs none.

    >>> import classica as cl
    >>> from sklearn.datasets import load_digits
    >>> ax = cl.plot.images(load_digits().data, n=20, per_line=10)
    """
    COUNT.check("n", n)
    tiles = _as_tiles(
        rows.tocsr()[:n].toarray() if sparse.issparse(rows) else np.asarray(rows)[:n], shape
    )
    return _sheet(
        tiles, per_line, titles, cmap or "gray_r", (np.nanmin(tiles), np.nanmax(tiles)), ax
    )


def components(
    model: Any,
    shape: Sequence[int] | None = None,
    *,
    n: int = 64,
    layer: int = 0,
    per_line: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Principal components, the filters of a network, cluster centres or coefficients, as images.

    Red is positive and blue negative, and each image has its own scale. A higher `layer` of a deep
    network is shown as the product of the weights up to it.

    >>> import classica as cl
    >>> from sklearn.datasets import load_digits
    >>> ax = cl.plot.components(cl.PCA(8).fit(load_digits().data))
    """
    require_fitted(model, "plot.components")
    COUNT.check("n", n)
    if hasattr(model, "cluster_centers_"):
        centres = model.cluster_centers_
        return images(centres, shape, n=n, per_line=per_line, titles=range(len(centres)), ax=ax)
    layers, titles = _layers_of(model)
    integer(0, len(layers) - 1).check("layer", layer)
    weights = layers[layer][:n]
    for lower in reversed(layers[:layer]):
        weights = weights @ lower
    sizes = np.abs(weights).max(axis=1, keepdims=True)
    tiles = _as_tiles(weights / np.where(sizes > 0, sizes, 1), shape)
    return _sheet(tiles, per_line, titles, "RdBu_r", (-1, 1), ax)


def _layers_of(model: Any) -> tuple[list[np.ndarray], Sequence[Any] | None]:
    """Each layer's weights as units by inputs, and the names of the units."""
    if hasattr(model, "rbms_"):
        return [rbm.components_ for rbm in model.rbms_], None
    if hasattr(model, "coefs_"):
        return [weights.T for weights in model.coefs_], None
    if hasattr(model, "explained_variance_ratio_"):
        shares = enumerate(model.explained_variance_ratio_, start=1)
        return [model.components_], [f"PC{k} {share:.1%}" for k, share in shares]
    if hasattr(model, "components_"):
        return [model.components_], None
    if hasattr(model, "coef_"):
        coefs, classes = np.atleast_2d(model.coef_), getattr(model, "classes_", [])
        by_class = len(classes) == len(coefs) and not hasattr(model, "support_")
        return [coefs], classes if by_class else None
    raise TypeError(
        "plot.components is for PCA, k-means, Boltzmann machines, deep belief networks and linear "
        f"models, not {type(model).__name__}."
    )


def _as_tiles(rows: np.ndarray, shape: Sequence[int] | None) -> np.ndarray:
    rows = np.atleast_2d(rows).astype(np.float64)
    size = math.prod(rows.shape[1:])
    if shape is None:
        shape = rows.shape[1:] if rows.ndim > 2 else (math.isqrt(size),) * 2
    if (
        not rows.size
        or math.prod(shape) != size
        or len(shape) < 2
        or tuple(shape[2:]) not in ((), (3,))
    ):
        raise ValueError(
            f"{len(rows)} row(s) of {size} values are not images of shape {tuple(shape)}. Pass "
            "shape=(height, width), or (height, width, 3) for colour."
        )
    return rows.reshape(-1, *shape)


def _sheet(
    tiles: np.ndarray,
    per_line: int | None,
    titles: Sequence[Any] | None,
    cmap: str,
    limits: tuple[float, float],
    ax: Axes | None,
) -> Axes:
    count, height, width = tiles.shape[:3]
    across = min(count, max(8, math.ceil(math.sqrt(count)))) if per_line is None else per_line
    COUNT.check("per_line", across)
    gap = max(1, round(width / 14))
    top = gap if titles is None else max(2, round(width / 3.5))
    down = -(-count // across)
    shades = matplotlib("colors").Normalize(*limits)(tiles).filled(np.nan)
    sheet = np.zeros((down * (height + top), across * (width + gap), 4))
    inches = min(0.9, 9 / across) / (width + gap)
    ax = axes(ax, inches * sheet.shape[1] + 0.1, inches * sheet.shape[0] + 0.1)
    labels = [] if titles is None else distinct_labels(list(titles)[:count], 12)
    points = min(8, 12 * inches_of(ax)[0] / across)
    colours = matplotlib("pyplot").get_cmap(cmap)
    for k, shade in enumerate(shades):
        y, x = k // across * (height + top) + top, k % across * (width + gap)
        pixels = colours(shade) if shade.ndim == 2 else np.dstack([shade, np.ones((height, width))])
        sheet[y : y + height, x : x + width] = pixels
        if k < len(labels):
            ax.text(x + width / 2 - 0.5, y - 0.6, labels[k], ha="center", va="bottom", size=points)
    ax.imshow(sheet, interpolation="nearest")
    ax.set_axis_off()
    return ax
