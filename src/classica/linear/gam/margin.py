"""The penalised cubic splines of one column (Wood 2017, sections 5.3.1 and 5.3.2)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.interpolate import BSpline

from classica.state import saveable

_FACTORIALS = np.array([1, 1, 2, 6])


@saveable
@dataclass
class Margin:
    """Natural or cyclic cubic splines, penalised by the integral of the squared curvature.

    The basis makes the penalty diagonal. Its functions' values at the knots are orthogonal, with a
    mean square of 1. The first is the constant, and unless cyclic, the second is a straight line.
    """

    knots: np.ndarray
    is_cyclic: bool  # then the last knot is the first again
    pieces: np.ndarray  # the B-splines as polynomials; see core/linear/splines.h
    basis: np.ndarray  # B-splines x functions
    penalty: np.ndarray

    @classmethod
    def on(cls, knots: np.ndarray, is_cyclic: bool) -> Self:
        places = (knots - knots[0]) / (knots[-1] - knots[0])
        derivatives = _derivatives(places)
        values, slopes, bends = derivatives[:3]
        size = len(knots) - is_cyclic

        # The splines that are 1 at one knot and 0 at the others.
        ends = bends[[0, -1]]
        if is_cyclic:
            ends = np.array([slopes[0] - slopes[-1], ends[0] - ends[1]])
        wanted = np.eye(len(knots) + 2, size)
        wanted[size : len(knots), 0] = 1
        conditions = np.vstack([values, ends / np.abs(ends).max(axis=1, keepdims=True)])
        cardinal = np.linalg.solve(conditions, wanted)

        # The curvature is linear between knots, so its square has this exact sum as its integral.
        curvature, lengths = bends @ cardinal, np.sqrt(np.diff(places))[:, None]
        left, right = curvature[:-1] * lengths, curvature[1:] * lengths
        root = np.vstack([(left + right) / 2, (left - right) / np.sqrt(12)])

        free = 1 if is_cyclic else 2
        axes = np.linalg.qr(np.vander(places[:size], free, increasing=True), "complete")[0]
        _, singular, rotation = np.linalg.svd(root @ axes[:, free:], full_matrices=False)
        axes[:, free:] = axes[:, free:] @ rotation[::-1].T
        axes *= np.where(axes[-1] < 0, -1, 1) * np.sqrt(size)
        relative = np.maximum(singular[::-1] / singular[-1], 1)
        penalty = np.concatenate([np.zeros(free), relative**2])
        return cls(knots, is_cyclic, _pieces(derivatives), cardinal @ axes, penalty)

    def for_core(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        first, last = self.knots[[0, -1]]
        if self.is_cyclic:
            with np.errstate(invalid="ignore"):
                x = first + (x.astype(np.float64, copy=False) - first) % (last - first)
        return x, self.knots, self.pieces

    def _check_state(self) -> None:
        count = len(self.knots)
        if self.knots.ndim != 1 or count < 3 or not (np.diff(self.knots) > 0).all():
            raise ValueError("a spline's knots are out of order")
        shapes = (self.pieces.shape, self.basis.shape, self.penalty.ndim)
        if shapes != ((count + 1, 4, 4), (count + 2, len(self.penalty)), 1):
            raise ValueError("a spline's knots and its basis disagree")


def _derivatives(places: np.ndarray) -> np.ndarray:
    """Orders 0 to 3 x knots x B-splines; at each knot but the last, of the piece to its right."""
    splines = BSpline(np.concatenate([[0] * 3, places, [1] * 3]), np.eye(len(places) + 2), 3)
    return np.array([splines(places, order) for order in range(4)])


def _pieces(derivatives: np.ndarray) -> np.ndarray:
    """Taylor's coefficients. The pieces beyond the knots are straight lines."""
    count = derivatives.shape[1]
    origins = np.maximum(np.arange(count + 1) - 1, 0)[:, None]
    columns = np.minimum(origins, count - 2) + np.arange(4)
    pieces = derivatives[:, origins, columns].transpose(1, 0, 2) / _FACTORIALS[:, None]
    pieces[[0, -1], 2:] = 0
    return np.ascontiguousarray(pieces)
