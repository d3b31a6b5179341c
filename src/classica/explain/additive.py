"""Exact Shapley values of a sum of terms that each read a few columns.

A set of columns is worth the mean output over the background rows, with those columns replaced by
the row's own. Only the subsets of a term's columns are worth more than their parts, and each such
surplus is shared equally by its members (Harsanyi 1963).
"""

from itertools import combinations
from typing import Any

import numpy as np

from classica.data.scaling import column_moments
from classica.data.table import Table
from classica.explain.features import cells_of, chunks, sample_rows, with_columns
from classica.explain.outputs import Output
from classica.linear.matrix.expressions import Expression

_MOST_COLUMNS_IN_A_TERM = 10


def is_additive(model: Any) -> bool:
    if hasattr(model, "support_") and len(getattr(model, "classes_", [])) > 2:
        return False  # its scores count votes
    return hasattr(model, "layout_") or hasattr(model, "coef_")


def additive_values(
    model: Any, output: Output, table: Table, background: Table, most_rows: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The values as rows x columns x outputs, and the base values."""
    is_linear = not hasattr(model, "term_curve") and getattr(model, "formula", None) is None
    terms = [] if is_linear else _term_sources(model)
    if any(len(term) > 1 for term in terms):
        background = background.take(sample_rows(background.n_rows, most_rows, seed))
    base = output(background).mean(axis=0)
    if is_linear:
        return _linear_values(model, table, background), base

    values = np.zeros((table.n_rows, table.schema.n_columns, base.shape[-1]))
    subsets = {s for term in terms for k in range(len(term)) for s in combinations(term, k + 1)}
    for subset in sorted(subsets):
        worth = _worth(output, table, background, subset, terms)
        # Each set's surplus is the alternating sum of its subsets' worths.
        for larger in sorted(s for s in subsets if set(subset) <= set(s)):
            values[:, larger] += (-1) ** (len(larger) - len(subset)) / len(larger) * worth[:, None]
    return values, base


def _linear_values(model: Any, table: Table, background: Table) -> np.ndarray:
    schema, coefs = table.schema, np.atleast_2d(model.coef_).T
    values = np.empty((table.n_rows, schema.n_columns, coefs.shape[1]))
    if not schema.levels:
        means = column_moments(background.matrix(), None)[0]
        for rows in chunks(table.n_rows, schema.n_columns):
            np.multiply((cells_of(table.take(rows)) - means)[..., None], coefs, out=values[rows])
        return values
    sources = schema.encoded_sources()
    if hasattr(model, "layout_"):
        widths = [len(term.columns) for term in model.layout_.terms(schema)]
        sources = np.repeat(np.arange(schema.n_columns), widths)
    for j in range(schema.n_columns):
        own = coefs[slice(*np.searchsorted(sources, [j, j + 1]))]
        column, others = table.column(j), background.column(j)
        if j not in schema.levels:
            values[:, j] = (column - others.mean(dtype=np.float64))[:, None] * own
            continue
        # A reference level has no coefficient, and an unseen one has the average effect.
        shares = schema.levels[j].shares
        effects = np.pad(own, [(len(shares) - len(own), 0), (0, 0)])
        effects = np.vstack([effects, shares @ effects])
        codes, other_codes = (np.nan_to_num(c, nan=-1).astype(np.intp) for c in (column, others))
        values[:, j] = effects[codes] - effects[other_codes].mean(axis=0)
    return values


def _term_sources(model: Any) -> list[tuple[int, ...]]:
    """The columns that each term reads, for every class."""
    schema, found = model.schema_, set()
    for part in getattr(model, "estimators_", [model]):
        found |= {term.sources for term in part.layout_.terms(schema)}
        for text in getattr(part.layout_.formula, "offsets", []):
            found.add(frozenset(map(schema.names.index, Expression(text).columns)))
    if (most := max(map(len, found), default=0)) > _MOST_COLUMNS_IN_A_TERM:
        raise ValueError(
            f"A term reads {most} columns, but exact values are for {_MOST_COLUMNS_IN_A_TERM} at "
            "most. Make that term a column of X."
        )
    return [tuple(sorted(sources)) for sources in found]


def _distinct(table: Table, columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """One row for each combination of these columns' values, and each row's place among those."""
    places, firsts = np.zeros(table.n_rows, np.intp), np.zeros(1, np.intp)
    for j in columns:
        keys = places * table.n_rows + np.unique(table.column(j), return_inverse=True)[1]
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return firsts, places


def _worth(
    output: Output,
    table: Table,
    background: Table,
    subset: tuple[int, ...],
    terms: list[tuple[int, ...]],
) -> np.ndarray:
    """Rows x outputs: what knowing these columns adds to the mean output.

    Background rows that agree in the columns that share a term with these act alike.
    """
    partners = sorted({j for term in terms if set(term) & set(subset) for j in term} - set(subset))
    others, other_places = _distinct(background, partners)
    shares = np.bincount(other_places) / background.n_rows

    def outputs(rows: Table, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        return output(
            with_columns(background.take(other), {j: rows.column(j)[own] for j in subset})
        )

    width = table.schema.n_columns
    unchanged = sum(
        outputs(background, np.r_[part], others[other_places[part]]).sum(axis=0)
        for part in chunks(background.n_rows, width)
    )
    firsts, places = _distinct(table, list(subset))
    means = []
    for part in chunks(len(firsts), len(others) * width):
        own = firsts[part]
        crossed = outputs(table, np.repeat(own, len(others)), np.tile(others, len(own)))
        means.append(shares @ crossed.reshape(len(own), len(others), -1))
    return np.concatenate(means)[places] - unchanged / background.n_rows
