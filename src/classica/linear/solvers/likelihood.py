"""Families, and what one pass over the rows says about a vector of coefficients."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from scipy import special

from classica._core import linear
from classica.linear.matrix.design import Design
from classica.linear.matrix.parts import RowSet
from classica.state import saveable

_Answer = TypeVar("_Answer")


class Pointwise(NamedTuple):
    """A family at each row, for a weight of 1."""

    mean: np.ndarray
    slope: np.ndarray  # of the mean, by the linear predictor
    variance: np.ndarray
    deviance: np.ndarray
    information: np.ndarray


@saveable
@dataclass
class Family:
    """A distribution and a link. Their formulas are in cpp/core/linear/family.simd.cpp."""

    distribution: str
    link: str
    parameter: float = 0.0
    observed: bool = False  # the observed information, for Newton's method, in place of Fisher's

    def compiled(self) -> linear.Family:
        return linear.Family(self.distribution, self.link, self.parameter, self.observed)

    def at(self, y: np.ndarray, eta: np.ndarray) -> Pointwise:
        return Pointwise(*self.compiled().describe(y, eta))


GAUSSIAN = Family("gaussian", "identity")
BINOMIAL = Family("binomial", "logit")
MULTINOMIAL = Family("multinomial", "logit")


@dataclass
class Statistics:
    """Sums over rows, so those of separate chunks add up.

    With a matrix of coefficients, each row is an output with its own deviance and score.
    """

    deviance: Any
    pearson: Any
    score: np.ndarray  # minus half the gradient of the deviance
    information: np.ndarray | None  # Fisher's, if it was asked for

    def __add__(self, other: "Statistics") -> "Statistics":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Statistics(*(None if a is None else a + b for a, b in pairs))  # type: ignore[arg-type]


# Takes coefficients, and whether the information is wanted. It is all that a solver sees of data.
Measure = Callable[[np.ndarray, bool], Statistics]


class Rows(Protocol):
    """Rows that may lie in separate chunks, whose designs all have the same columns and shift."""

    @property
    def design(self) -> Design:
        """That of any chunk. Only its width, intercept, shift and context hold for all."""

    @property
    def family(self) -> Family: ...

    @property
    def total_weight(self) -> float: ...

    def measure(self, coefs: np.ndarray, with_information: bool) -> Statistics: ...

    def reduce(
        self,
        function: "Callable[[Likelihood], _Answer]",
        merge: Callable[[_Answer, _Answer], _Answer] = operator.add,
    ) -> _Answer:
        """The function's answers for the chunks that have weight, merged in order."""


def in_memory(rows: Rows, purpose: str) -> "Likelihood":
    if not isinstance(rows, Likelihood):
        raise ValueError(f"{purpose} needs all rows in memory. Do without it, or fit to a sample.")
    return rows


@dataclass
class Likelihood:
    """One chunk of rows, and their family. The arrays are contiguous float64."""

    design: Design
    family: Family
    y: np.ndarray  # or outputs x rows
    weights: np.ndarray | None = None
    offset: np.ndarray | None = None

    @property
    def total_weight(self) -> float:
        return float(self.design.n_rows if self.weights is None else self.weights.sum())

    def reduce(
        self,
        function: "Callable[[Likelihood], _Answer]",
        merge: Callable[[_Answer, _Answer], _Answer] = operator.add,
    ) -> _Answer:
        return function(self)

    def take(self, rows: RowSet) -> Self:
        def some(values: np.ndarray | None) -> Any:
            return None if values is None else np.ascontiguousarray(values[..., rows])

        arrays = {name: some(getattr(self, name)) for name in ("y", "weights", "offset")}
        return replace(self, design=self.design.take(rows), **arrays)

    def measure(self, coefs: np.ndarray, with_information: bool) -> Statistics:
        totals, scores, grams = self._pass(coefs, with_information)
        deviance, pearson = totals.reshape(2, *coefs.shape[:-1])
        information = grams[0] if with_information else None
        return Statistics(deviance, pearson, scores.reshape(coefs.shape), information)

    def predictor(self, coefs: np.ndarray) -> np.ndarray:
        eta = self.design.predict(coefs)
        return eta if self.offset is None else eta + self.offset

    def row_scores(self, coefs: np.ndarray) -> np.ndarray:
        """The derivative of each row's log-likelihood by each linear predictor, at weight 1."""
        at = self.family.at(self.y, self.predictor(coefs))
        return ((self.y - at.mean) * _ratio(at.slope, at.variance))[:, None]

    def row_information(self, coefs: np.ndarray) -> np.ndarray:
        """The working weights of IRLS, at weight 1."""
        return self.family.at(self.y, self.predictor(coefs)).information

    def _pass(self, coefs: np.ndarray, with_information: bool) -> tuple[np.ndarray, ...]:
        family = self.family.compiled()
        return self.design.measure(
            family, self.y, self.weights, self.offset, coefs, with_information
        )


@dataclass
class MultinomialLikelihood(Likelihood):
    """y holds class numbers. The coefficients are flat: those of class 0, of class 1, and so on."""

    def measure(self, coefs: np.ndarray, with_information: bool) -> Statistics:
        width = self.design.width
        totals, scores, pairs = self._pass(coefs.reshape(-1, width), with_information)
        if not with_information:
            return Statistics(totals[0], np.nan, scores.ravel(), None)
        # A row's weights are diag(p) - pp', whose diagonal is minus the sum of the other entries.
        classes = np.arange(len(scores))
        later, earlier = np.tril_indices(len(classes), -1)
        blocks = np.zeros((len(classes), width, len(classes), width))
        blocks[later, :, earlier] = blocks[earlier, :, later] = -pairs
        blocks[classes, :, classes] = -blocks.sum(axis=2)
        return Statistics(totals[0], np.nan, scores.ravel(), blocks.reshape(len(coefs), -1))

    def predictor(self, coefs: np.ndarray) -> np.ndarray:
        return self.design.predict(coefs.reshape(-1, self.design.width))

    def row_scores(self, coefs: np.ndarray) -> np.ndarray:
        probabilities = special.softmax(self.predictor(coefs), axis=1)
        return (self.y[:, None] == np.arange(probabilities.shape[1])) - probabilities

    def row_information(self, coefs: np.ndarray) -> np.ndarray:
        """Each row's mean curvature over the contrasts between classes."""
        p = special.softmax(self.predictor(coefs), axis=1)
        return np.vecdot(p, 1 - p) / (p.shape[1] - 1)


def _ratio(slope: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Where both have underflowed, the link is taken as canonical."""
    return np.divide(slope, variance, out=np.ones(len(slope)), where=variance > 0)
