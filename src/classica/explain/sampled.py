"""Shapley values of any model, from random orderings of the columns (Štrumbelj and Kononenko 2014).

A sample turns one background row into the row to explain, a column at a time, and credits each
column with the change that it makes. It then does so in the opposite order, which makes the mean
exact for interactions of two columns.
"""

import numpy as np

from classica.data.table import Table
from classica.explain.features import cells_of, chunks, sample_rows
from classica.explain.outputs import Output


def sampled_values(
    output: Output, table: Table, background: Table, n_samples: int, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values as rows x columns x outputs, the base values, and the values' standard errors."""
    background = background.take(sample_rows(background.n_rows, n_samples, seed))
    width, n_others = table.schema.n_columns, background.n_rows
    repeats = -(-n_samples // n_others)  # every background row counts alike, so the sums are exact
    others = np.repeat(np.arange(n_others), repeats)
    starts, start_cells = output(background), cells_of(background)
    ranks = np.random.default_rng([seed, 1]).permuted(
        np.tile(np.arange(width), (len(others), 1)), axis=1
    )

    values = np.empty((table.n_rows, width, starts.shape[1]))
    errors = np.empty_like(values)
    sample_cells = 2 * width * (width + starts.shape[1])
    for rows in chunks(table.n_rows, len(others) * sample_cells):
        some = table.take(rows)
        ends, cells = output(some), cells_of(some)
        credits = np.concatenate(
            [
                _credits(
                    output,
                    some,
                    (start_cells[others[part]], cells),
                    (starts[others[part]], ends),
                    ranks[part],
                )
                for part in chunks(len(others), some.n_rows * sample_cells)
            ],
            axis=1,
        )
        values[rows] = credits.mean(axis=1)
        # Where each background row has several samples, the rows' differences are no error.
        groups = credits.reshape(some.n_rows, n_others if repeats > 1 else 1, -1, *values.shape[1:])
        errors[rows] = np.sqrt(groups.var(axis=2, ddof=1).mean(axis=1) / len(others))
    return values, starts.mean(axis=0), errors


def _credits(
    output: Output,
    table: Table,
    cells: tuple[np.ndarray, np.ndarray],
    ends: tuple[np.ndarray, np.ndarray],
    ranks: np.ndarray,
) -> np.ndarray:
    """Rows x samples x columns x outputs. Each pair is of the samples' rows and the table's."""
    n_samples, width = ranks.shape
    both = np.stack([ranks, width - 1 - ranks], axis=1)  # samples x orderings x columns
    walks = np.empty((table.n_rows, n_samples, 2, width + 1, ends[0].shape[1]))
    walks[:, :, :, 0], walks[:, :, :, -1] = ends[0][:, None], ends[1][:, None, None]
    others, own = cells[0][:, None, None], cells[1][:, None, None, None]
    for steps in chunks(width - 1, 2 * table.n_rows * n_samples * width):
        is_changed = both[:, :, None, :] <= np.r_[steps][:, None]
        mixed = np.where(is_changed, own, others).reshape(-1, width)
        reached = walks[:, :, :, 1:][:, :, :, steps]
        reached[:] = output(Table(mixed, len(mixed), table.schema)).reshape(reached.shape)
    return np.take_along_axis(np.diff(walks, axis=3), both[None, ..., None], axis=3).mean(axis=2)
