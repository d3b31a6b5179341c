"""A tree as if-else rules in the user's names."""

from typing import Any, NamedTuple

import numpy as np

from classica.data.schema import Schema
from classica.tree.structure import CATEGORICAL, FLAG_BITS, MISSING_RIGHT, SAW_MISSING, Tree


def write_rules(
    tree: Tree, schema: Schema, classes: np.ndarray | None, max_depth: int | None
) -> str:
    names = [name if name.isprintable() else repr(name) for name in schema.names]
    predictions, weights = tree.predictions, tree.weighted_n_node_samples
    sizes = weights if tree.n_rows is None else tree.n_rows
    unit = "weight" if tree.n_rows is None else "n"
    lines = []
    pending: list[tuple[int, int | None]] = [(0, 0)]  # depth, and a node or None for "else:"
    while pending:
        depth, node = pending.pop()
        if node is None:
            line = "else:"
        elif (child := int(tree.nodes["child"][node])) and depth != max_depth:
            condition, is_for_right = describe_split(tree, node, schema, names)
            first, second = node + child + is_for_right, node + child + 1 - is_for_right
            pending += [(depth + 1, second), (depth, None), (depth + 1, first)]
            line = f"if {condition}:"
        else:
            outcome, share = _describe_prediction(predictions[node], classes)
            more = ", split further" if child else ""
            line = f"{outcome}  # {share}{unit} = {sizes[node]:.10g}{more}"
        lines.append("    " * depth + line)
    return "\n".join(lines)


class Condition(NamedTuple):
    """A row meets it if its value is at most `limit`, one of `levels`, or missing where allowed."""

    feature: int
    limit: float | None
    levels: list[Any]
    takes_missing: bool
    goes_right: bool  # the side of the rows that meet it

    @classmethod
    def of(cls, tree: Tree, node: int, schema: Schema) -> "Condition":
        threshold, _, test = tree.nodes[node].item()
        j = (test >> FLAG_BITS) - 1
        if test & CATEGORICAL:
            levels = schema.levels[j].values
            codes = tree.right_levels(node, len(levels))
            chosen = [levels[code] for code in codes if code < len(levels)]
            return cls(j, None, chosen, len(chosen) < len(codes), True)
        if np.isinf(threshold):
            return cls(j, None, [], True, threshold > 0)
        return cls(j, threshold, [], bool(test & SAW_MISSING and not test & MISSING_RIGHT), False)


def describe_split(tree: Tree, node: int, schema: Schema, names: list[str]) -> tuple[str, bool]:
    """A split's condition, and whether the rows that meet it go right."""
    j, limit, levels, takes_missing, goes_right = Condition.of(tree, node, schema)
    parts = [] if limit is None else [f"<= {_describe_number(limit, schema.times.get(j))}"]
    parts += [f"in {{{', '.join(map(repr, levels))}}}"] if len(levels) > 1 else []
    parts += [f"== {levels[0]!r}"] if len(levels) == 1 else []
    parts += ["is missing"] if takes_missing else []
    return " or ".join(f"{names[j]} {part}" for part in parts), goes_right


def _describe_number(value: float, time: str | None) -> str:
    if time == "datetime" and abs(value) < 9e12:
        return np.datetime_as_string(np.datetime64(round(value * 1e6), "us"), unit="auto").item()
    # Few digits where they only drop the rounding error of a midpoint.
    short = f"{value:.12g}"
    text = short if abs(float(short) - value) <= abs(np.spacing(value)) else repr(value)
    return f"{text} seconds" if time else text


def _describe_prediction(values: np.ndarray, classes: np.ndarray | None) -> tuple[str, str]:
    if classes is not None:
        return repr(classes.item(values.argmax())), f"{values.max():.0%}, "
    return ", ".join(f"{value:.6g}" for value in values), ""
