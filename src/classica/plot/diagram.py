"""A decision tree as boxes and branches."""

import textwrap
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from classica.explain.features import Feature
from classica.plot.canvas import (
    GREY,
    INK,
    Axes,
    axes,
    escaped,
    inches_of,
    palette,
    require_kind,
    shortened,
)
from classica.rules import NONE, integer
from classica.tree.structure import Tree
from classica.tree.text import Condition

_MOST_BOXES, _MOST_INCHES = 255, 60
_LINE = 26  # letters
_FONT, _GAP, _RISE = 9, 16, 38  # in points


@dataclass
class _Box:
    text: str
    colour: Any
    depth: int
    children: list["_Box"] = field(default_factory=list)  # where the condition holds, and not
    x: float = 0
    room: float = 0  # the width of it and of all below it


def tree(model: Any, index: int = 0, *, max_depth: int | None = 3, ax: Axes | None = None) -> Axes:
    """A decision tree, or tree `index` of an ensemble, down to `max_depth`.

    Rows that meet a box's condition go left. A dashed box has further splits below it.

    >>> import classica as cl
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> ax = cl.plot.tree(cl.DecisionTreeClassifier(max_depth=2).fit(X, y))
    """
    require_kind(model, "trees_", "tree", "trees, forests and boosting")
    integer(0, len(model.trees_) - 1).check("index", index)
    (NONE | integer(0)).check("max_depth", max_depth)
    boxes = _boxes(model, getattr(model, "_learners_", model.trees_)[index], max_depth)
    is_own, ax = ax is None, axes(ax)
    texts = [ax.text(0, 0, box.text, size=_FONT, ha="center", va="center") for box in boxes]
    sizes = np.array([text.get_window_extent().size for text in texts]) * 72 / ax.figure.dpi
    _lay_out(boxes, sizes[:, 0])
    step = sizes[:, 1].max() + _RISE
    width, height = boxes[0].room, step * (boxes[-1].depth + 1) - _RISE + _GAP
    if is_own:
        figure: Any = ax.figure
        figure.set_size_inches(np.minimum([width / 72, height / 72], _MOST_INCHES) + 0.1)
        ax.set_position((0.01, 0.01, 0.98, 0.98))
    font = _FONT * min(1, *(inches_of(ax) * 72 / [width, height]))
    for box, text in zip(boxes, texts, strict=True):
        is_cut = box.text.endswith("…")
        frame = {"boxstyle": "round,pad=0.45", "facecolor": box.colour, "edgecolor": GREY}
        text.set(
            position=(box.x, box.depth * step),
            size=font,
            bbox={**frame, "ls": "--" if is_cut else "-"},
        )
        for child, answer in zip(box.children, ("yes", "no"), strict=False):
            fork = (box.depth + 0.5) * step
            path = (
                [box.x, box.x, child.x, child.x],
                [box.depth * step, fork, fork, child.depth * step],
            )
            ax.plot(*path, color=GREY, linewidth=1, zorder=1)
            side = "left" if answer == "yes" else "right"
            ax.text(child.x, fork - 1, answer, size=0.85 * font, color=INK, ha=side, va="bottom")
    top = -(step - _RISE + _GAP) / 2
    ax.set(xlim=(0, width), ylim=(top + height, top))
    ax.set_axis_off()
    return ax


def _boxes(model: Any, tree: Tree, max_depth: int | None) -> list[_Box]:
    """Level by level."""
    depths = tree.depths
    nodes = np.flatnonzero(depths <= (depths.max() if max_depth is None else max_depth))
    if len(nodes) > _MOST_BOXES:
        raise ValueError(
            f"{len(nodes):,} boxes are too many to draw. Lower max_depth, or print rules()."
        )
    nodes = nodes[np.argsort(depths[nodes], kind="stable")]
    sizes, unit = (
        (tree.weighted_n_node_samples, "weight") if tree.n_rows is None else (tree.n_rows, "n")
    )
    outcomes, colours = _outcomes(
        tree.predictions[nodes], model.classes_ if tree.by_class else None
    )
    boxes = {
        node: _Box(f"{escaped(outcome)}\n{unit} = {sizes[node]:,.6g}", colour, depths[node])
        for node, outcome, colour in zip(nodes.tolist(), outcomes, colours, strict=True)
    }
    lefts = tree.children_left
    for node, box in boxes.items():
        if (left := lefts[node]) in boxes:
            condition = Condition.of(tree, node, model.schema_)
            lines = _lines(condition, Feature.at(model.schema_, condition.feature))
            box.text = "\n".join([*map(escaped, lines), box.text])
            box.children = [
                boxes[left + condition.goes_right],
                boxes[left + 1 - condition.goes_right],
            ]
        elif left >= 0:
            box.text += "\n…"
    return list(boxes.values())


def _lines(condition: Condition, feature: Feature) -> list[str]:
    levels, tests = [shortened(level, 22) for level in condition.levels], []
    if condition.limit is not None:
        tests.append(f"≤ {feature.describe(condition.limit, digits=7)}")
    elif len(levels) == 1:
        tests.append(f"= {levels[0]}")
    elif levels:
        n_named = max(1, int(np.sum(np.cumsum([len(level) + 2 for level in levels]) <= 50)))
        more = f" and {len(levels) - n_named} more" if n_named < len(levels) else ""
        tests.append(f"in {', '.join(levels[:n_named])}{more}")
    if condition.takes_missing:
        tests.append("missing" if tests else "is missing")
    test = " or ".join(tests)
    if len(feature.name) + len(test) < _LINE:
        return [shortened(f"{feature.name} {test}")]
    return textwrap.wrap(shortened(feature.name, 44), _LINE) + textwrap.wrap(test, _LINE)


def _outcomes(predictions: np.ndarray, classes: np.ndarray | None) -> tuple[list[str], np.ndarray]:
    """Each node's prediction in words, and a colour that deepens with its purity or its value."""
    if classes is None:
        first = predictions[:, 0]
        strengths, hues = (first - first.min()) / (np.ptp(first) or 1), palette(1)
        texts = [
            "value = " + shortened(", ".join(f"{value:.4g}" for value in row), 24)
            for row in predictions
        ]
    else:
        winners, shares, even = (
            predictions.argmax(axis=1),
            predictions.max(axis=1),
            1 / len(classes),
        )
        strengths, hues = (shares - even) / (1 - even or 1), palette(len(classes))[winners]
        texts = [
            f"{shortened(classes[k], 16)} {share:.0%}"
            for k, share in zip(winners, shares, strict=True)
        ]
    return texts, 1 - 0.5 * strengths.clip(0, 1)[:, None] * (1 - hues)


def _lay_out(boxes: list[_Box], widths: np.ndarray) -> None:
    """Each subtree gets a strip of its own, so no two boxes meet."""
    for box, width in zip(boxes[::-1], widths[::-1], strict=True):
        box.room = max(width + _GAP, sum(child.room for child in box.children))
    boxes[0].x = boxes[0].room / 2
    for box in boxes:
        if box.children:
            left, right = box.children
            left.x, right.x = box.x - right.room / 2, box.x + left.room / 2
    for box, width in zip(boxes[::-1], widths[::-1], strict=True):
        if box.children:
            slack = (box.room - width - _GAP) / 2
            box.x += np.clip(np.mean([child.x for child in box.children]) - box.x, -slack, slack)
