"""Frames in uneven partitions, of which one is empty."""

from itertools import pairwise

import dask.dataframe as dd
from sklearn.base import clone

import classica as cl

FEATURES = ["size", "age", "region", "grade", "opened"]


def cut(frame, shares=(0, 0.003, 0.3, 0.3, 0.6, 1)):
    ends = [round(share * len(frame)) for share in shares]
    parts = [frame.iloc[first:last] for first, last in pairwise(ends)]
    return dd.from_map(lambda part: part, parts, meta=frame.iloc[:0], enforce_metadata=False)


def both_fits(model, frame, target=None, weight=None, features=FEATURES):
    """On partitions, and on one machine."""
    fits = []
    for rows, fit in ((cut(frame), cl.distributed.fit), (frame, type(model).fit)):
        y, weights = (name and rows[name] for name in (target, weight))
        fits.append(fit(clone(model), rows[features], y, weights))
    return fits
