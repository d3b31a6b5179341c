"""Monotonic and interaction constraints, from the user's columns to positions."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

from classica.data.schema import Schema


def directions(monotonic_cst: Any, schema: Schema) -> list[int]:
    """For each feature 1 (rising), -1 (falling) or 0 (free); or empty if all are free."""
    if monotonic_cst is None:
        return []
    if isinstance(monotonic_cst, Mapping):
        given = {schema.position(column): sign for column, sign in monotonic_cst.items()}
    elif len(monotonic_cst) == schema.n_columns:
        given = dict(enumerate(monotonic_cst))
    else:
        raise ValueError(
            f"monotonic_cst has {len(monotonic_cst)} values, but X has {schema.n_columns} "
            "features. Give one for each, or a dict by column name."
        )
    for j, sign in given.items():
        if sign not in (-1, 0, 1):
            raise ValueError(
                f"monotonic_cst must be 1 (rising), -1 (falling) or 0; column "
                f"{schema.names[j]!r} has {sign!r}."
            )
        if sign and j in schema.levels:
            raise ValueError(
                f"Column {schema.names[j]!r} is categorical, so it cannot be monotonic. Convert it "
                "to numbers in the order that you mean."
            )
    signs = [int(given.get(j, 0)) for j in range(schema.n_columns)]
    return signs if any(signs) else []


def interaction_sets(interaction_cst: Any, schema: Schema) -> list[list[int]]:
    """Sets of features that may share a branch. Those in no set make one more."""
    everything = range(schema.n_columns)
    if interaction_cst is None:
        return []
    if isinstance(interaction_cst, str):
        size = 2 if interaction_cst == "pairwise" else 1
        return [list(members) for members in combinations(everything, size)]
    if any(isinstance(given, str) or not hasattr(given, "__iter__") for given in interaction_cst):
        raise ValueError(
            "interaction_cst must be a list of lists of columns, such as "
            f"[['lat', 'lon'], ['age']]; got {interaction_cst!r}."
        )
    sets = [[schema.position(column) for column in given] for given in interaction_cst]
    return [*sets, sorted(set(everything).difference(*sets))]
