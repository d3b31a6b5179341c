"""The linear models, whose solvers run here and see the partitions as `Rows`."""

import functools
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from classica._core import Context
from classica.data.intake import require_columns
from classica.distributed.batches import Batch, batches_of
from classica.distributed.dataset import Chunk, Dataset, Snapshot, labels_of, read_dataset
from classica.distributed.partitions import Partitions
from classica.linear.base import name_of_target
from classica.linear.gam.distinct import Distinct
from classica.linear.gam.estimators import GAM, GAMClassifier
from classica.linear.glm.estimator import GLM
from classica.linear.glm.families import choose_family
from classica.linear.glm.formula import ExtendedFormula
from classica.linear.glm.inputs import Observed
from classica.linear.inference.evidence import Counts
from classica.linear.lasso import ElasticNet
from classica.linear.logistic import LogisticRegression
from classica.linear.matrix.design import SAMPLED_ROWS, Design
from classica.linear.matrix.expressions import Expression
from classica.linear.matrix.factor import MOST_GRAM_COLUMNS
from classica.linear.matrix.layout import Layout
from classica.linear.regression import LinearRegression
from classica.linear.regressor import gaussian_rows
from classica.linear.ridge import Ridge
from classica.linear.solvers.likelihood import (
    BINOMIAL,
    GAUSSIAN,
    MULTINOMIAL,
    Family,
    Likelihood,
    Statistics,
)
from classica.linear.solvers.path import PathSettings, Problem
from classica.runtime.threads import serial_blas

_ROWS_FOR_TRANSFORMS = 100_000

# From a model, a chunk and its design.
Observe = Callable[[Any, Chunk, Design], Likelihood | None]


@dataclass
class PartitionedRows:
    """The solvers' `Rows`. The design is that of a few typical rows."""

    chunks: Partitions
    design: Design
    family: Family

    @functools.cached_property
    def total_weight(self) -> float:
        return self.reduce(lambda chunk: chunk.total_weight)

    def measure(self, coefs: np.ndarray, with_information: bool) -> Statistics:
        return self.reduce(lambda chunk: chunk.measure(coefs, with_information))

    def reduce(self, function: Callable[[Likelihood], Any], merge: Any = operator.add) -> Any:
        return self.chunks.reduce(function, merge)


@dataclass
class _Training:
    model: Any
    data: Dataset
    target: str

    @functools.cached_property
    def typical(self) -> Chunk:
        """The rows from which one machine would take the shift."""
        return self.data.sample(SAMPLED_ROWS)

    @contextmanager
    def rows(self, family: Family, observe: Observe) -> Iterator[PartitionedRows]:
        with self.model._solving(self.typical.table) as design:
            snapshot, shift = Snapshot(self.model), design.shift

            def prepare(chunk: Chunk) -> Likelihood | None:
                model = snapshot()
                rows = observe(
                    model, chunk, model.layout_.design(chunk.table, Context(1)).shift_by(shift)
                )
                return rows if rows is not None and rows.total_weight > 0 else None

            yield PartitionedRows(
                self.data.for_passes(self.data.chunks.map(prepare)), design, family
            )


def _read(model: Any, X: Any, given: Observed, weights: Any, aside: list[str]) -> _Training:
    """As `_learn_rows`: set `schema_` and `layout_`."""
    inputs, labels = {k: v for k, v in vars(given).items() if k != "y"}, labels_of(X)
    if isinstance(trials := given.trials, str):
        require_columns([trials], labels or [])
        inputs["trials"], X = X[trials], X.drop(columns=trials)
        labels = labels_of(X)
    if model.formula is None:
        model.layout_ = Layout(bool(model.fit_intercept))
        data = read_dataset(model, X, batches_of(X, given.y, weights, inputs), aside)
        return _Training(model, data, name_of_target(given.y if labels else None))

    names = labels or [f"x{j}" for j in range(X.shape[1])]
    formula, declared = model._read_formula(names, aside)
    response = Expression(formula.response) if formula.response else None
    if response and response.learns:
        raise ValueError(
            f"The response {formula.response!r} depends on all rows. Compute it first."
        )
    features, read = X, X
    if labels is not None:
        used = {*formula.columns, *aside} or {str(labels[0])}
        features = X[[label for label in X.columns if str(label) in used]]
        used |= {*(response.columns if response else ())}
        read = X[[label for label in X.columns if str(label) in used]]
        declared = [label for label in labels if str(label) in declared]
    snapshot = Snapshot(model)

    def with_response(batch: Batch) -> Batch:
        return replace(batch, y=snapshot()._response(batch.X, batch.y))

    batches = batches_of(read, given.y, weights, inputs).map(with_response)
    data = read_dataset(model, features, batches, aside, declared)
    training = _Training(model, data, name_of_target(given.y if labels else None, formula.response))
    others = formula.offsets + formula.inputs if isinstance(formula, ExtendedFormula) else []
    learns = any(e.learns for e in (*formula.expressions, *map(Expression, others)))
    table = (
        data.sample(_ROWS_FOR_TRANSFORMS, by_weight=False) if learns else training.typical
    ).table
    formula.learn(table)
    for text in others:
        if Expression(text).learns:
            formula.column(text, table)
    return training


def _gaussian(model: Any, chunk: Chunk, design: Design) -> Likelihood:
    return gaussian_rows(design, chunk.y, chunk.table.weights)


def fit_least_squares(model: LinearRegression, X: Any, y: Any, weights: Any) -> None:
    training = _read(model, X, Observed(y), weights, [])
    with training.rows(GAUSSIAN, _gaussian) as rows:
        model._solve(rows, Counts.over(rows), training.typical.y, training.target)


def fit_ridge(model: Ridge, X: Any, y: Any, weights: Any) -> None:
    training = _read(model, X, Observed(y), weights, [])
    with training.rows(GAUSSIAN, _gaussian) as rows:
        model._solve(rows, training.typical.y, training.target)


def fit_elastic_net(model: ElasticNet, X: Any, y: Any, weights: Any) -> None:
    training = _read(model, X, Observed(y), weights, [])
    settings = PathSettings(model.l1_ratio, model.positive, model.tol, model.max_iter)
    with training.rows(GAUSSIAN, _gaussian) as rows:
        if rows.design.width > MOST_GRAM_COLUMNS:
            raise ValueError(
                f"On partitions, the elastic net takes at most {MOST_GRAM_COLUMNS} columns; these "
                f"rows have {rows.design.width}. Merge rare levels, or use Ridge."
            )
        problems = []
        for k in range(training.typical.y[0].size):
            one = rows.chunks.map(
                lambda chunk, k: replace(chunk, y=chunk.y[k, None]), [k] * len(rows.chunks)
            )
            problems.append(Problem.of(replace(rows, chunks=one), True))
        alphas = np.array([model.alpha], np.float64)
        paths = [p.solve_by_gram(alphas, settings, rows.design.context) for p in problems]
        model._keep_paths(rows, problems, paths, training.typical.y, training.target)


def fit_logistic(model: LogisticRegression, X: Any, y: Any, weights: Any) -> None:
    training = _read(model, X, Observed(y), weights, [])
    codes = model._learn_classes(*training.data.classes_as_rows())

    def observe(model: Any, chunk: Chunk, design: Design) -> Likelihood:
        return model._coded_likelihood(chunk.table, codes[chunk.y], design)

    counts = training.data.chunks.reduce(lambda c: Counts.of(c.table.weights, c.table.n_rows))
    family = BINOMIAL if len(model.classes_) == 2 else MULTINOMIAL
    with training.rows(family, observe) as rows:
        model._solve(rows, counts, training.target)


def _read_generalised(model: Any, X: Any, given: Observed, weights: Any) -> _Training:
    given = model._learn_inputs(given)
    return _read(model, X, given, weights, model.inputs_.aside)


def _observer(family: Family, target: str, read_y: Callable[[Any], Any] = np.asarray) -> Observe:
    def observe(model: Any, chunk: Chunk, design: Design) -> Likelihood | None:
        given = Observed(read_y(chunk.y), **chunk.inputs)
        if given.trials is not None and not np.any(given.trials) and not chunk.y.any():
            return None
        return model._observe(None, chunk.table, given, design, family, target)

    return observe


def fit_generalised(
    model: GLM | GAM,
    X: Any,
    y: Any,
    weights: Any,
    *,
    offset: Any = None,
    exposure: Any = None,
    trials: Any = None,
) -> None:
    family = choose_family(model.family, model.link, model.power, model.theta)
    model.family_ = model.family
    training = _read_generalised(model, X, Observed(y, offset, exposure, trials), weights)
    observe = _observer(family, training.target)
    if isinstance(model, GAM):
        _place_smooths(training, family, observe)
    with serial_blas, training.rows(family, observe) as rows:
        model._solve(rows, training.target)


def fit_additive_classifier(model: GAMClassifier, X: Any, y: Any, weights: Any) -> None:
    model.family_ = "binomial"
    training = _read_generalised(model, X, Observed(y), weights)
    classes, table = training.data.classes_as_rows()
    assert table.weights is not None
    model._learn_classes(classes, table.weights)
    if len(classes) == 2:
        _fit_binary(training, classes.take)
        return
    model.estimators_ = [
        _fit_binary(replace(training, model=model._for_one_class()), functools.partial(np.equal, k))
        for k in range(len(classes))
    ]
    model.n_iter_ = max(each.n_iter_ for each in model.estimators_)


def _fit_binary(training: _Training, read_y: Callable[[Any], Any]) -> Any:
    observe = _observer(BINOMIAL, training.target, read_y)
    _place_smooths(training, BINOMIAL, observe)
    with serial_blas, training.rows(BINOMIAL, observe) as rows:
        training.model._solve(rows, training.target)
    return training.model


def _place_smooths(training: _Training, family: Family, observe: Observe) -> None:
    model, chunks = training.model, training.data.chunks

    @functools.cache
    def summarise(given: Any) -> Distinct:
        layout = model.layout_
        return chunks.reduce(lambda chunk: Distinct.of(layout.values(given, chunk.table)))

    model._learn_smooths(summarise)
    with training.rows(family, observe) as rows:
        model._centre_smooths(rows)
