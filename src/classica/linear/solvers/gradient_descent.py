"""Gradient descent, in full or mini-batches, on implicitly standardised columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from classica.linear.matrix.factor import MOST_GRAM_COLUMNS, Factor
from classica.linear.solvers.first_order import Standardiser, inner
from classica.linear.solvers.irls import Iterate
from classica.linear.solvers.likelihood import Likelihood, Rows
from classica.linear.solvers.penalty import Penalty, Solution, require_finite
from classica.rules import NONE, POSITIVE, integer, one_of
from classica.runtime.seeds import seed_from

DESCENT_RULES = {
    "learning_rate": one_of("auto") | POSITIVE,
    "batch_size": NONE | integer(1),
    "max_iter": NONE | integer(1),
    "tol": NONE | POSITIVE,
}


@dataclass
class Schedule:
    """The parameters of an estimator with `solver="gd"`."""

    learning_rate: float | str
    batch_size: int | None
    max_iter: int | None
    tol: float | None
    seed: int

    @classmethod
    def of(cls, model: Any) -> Self | None:
        """None if the estimator has another solver."""
        if model.solver == "gd":
            seed = seed_from(model.random_state) if model.batch_size else 0
            return cls(model.learning_rate, model.batch_size, model.max_iter, model.tol, seed)
        if model.learning_rate != "auto" or model.batch_size is not None:
            raise ValueError('learning_rate and batch_size apply to solver="gd" only.')
        return None


def gradient_descent(
    rows: Likelihood,
    start: np.ndarray,
    penalty: Penalty,
    curvature: float,
    schedule: Schedule,
    stop: Callable[[Iterate], bool] | None = None,
) -> Solution:
    """`curvature` bounds the second derivative of a row's loss. An iteration sees each row once.

    One that raises the loss is undone, and halves the learning rate. The loop ends when the loss
    is within `tol` of its minimum, as judged from the gradient and the least curvature met.
    """
    design, total = rows.design, rows.total_weight
    size = min(schedule.batch_size or design.n_rows, design.n_rows)
    n_batches = -(-design.n_rows // size)
    tol = schedule.tol or (1e-12 if n_batches == 1 else 1e-5)
    scaler = Standardiser.of(design, rows.weights).with_curvature(1, penalty)
    random = np.random.default_rng(schedule.seed)
    rate = schedule.learning_rate
    if isinstance(rate, str):
        spread = (1 - size / design.n_rows) * design.width / size
        rate = 1 / max(
            curvature * (_largest_eigenvalue(rows, scaler) + spread), penalty.quadratic is not None
        )

    def advance(coefs: np.ndarray, score: np.ndarray) -> np.ndarray:
        blocks = (score - penalty.pull(coefs)).reshape(-1, design.width)
        step = rate * (blocks - blocks[:, :1] * scaler.mean) * scaler.reciprocals
        if penalty.l1 is not None:
            limit = rate * penalty.l1.reshape(step.shape) * scaler.reciprocals
            moved = coefs.reshape(step.shape) + step
            step = moved - np.clip(moved, -limit, limit) - coefs.reshape(step.shape)
        return coefs + scaler.recentred(step).reshape(coefs.shape)

    coefs, statistics = start, rows.measure(start, False)
    require_finite(statistics)
    objective = first_objective = penalty.objective(coefs, statistics)
    history, flattest, converged = [], 1.0, False
    for _ in range(schedule.max_iter or (10_000 if n_batches == 1 else 1000)):
        trial = advance(coefs, statistics.score)
        step = (trial - coefs) / rate
        decrement = scaler.squared_length(step)
        converged = decrement <= 2 * flattest * (tol * objective + 1e-24 * first_objective)
        if converged or (stop is not None and stop(Iterate(coefs, objective, step, decrement))):
            break
        if n_batches > 1:
            trial = coefs
            for batch in np.array_split(random.permutation(design.n_rows), n_batches):
                trial = advance(trial, n_batches * rows.take(batch).measure(trial, False).score)
        at_trial = rows.measure(trial, False)
        value = penalty.objective(trial, at_trial)
        if value <= objective * (1 + 1e-14):
            moved = trial - coefs
            bend = inner(moved, statistics.score - at_trial.score + penalty.pull(moved))
            if bend > 0:
                flattest = min(flattest, bend / scaler.squared_length(moved))
            coefs, statistics, objective = trial, at_trial, value
        else:
            rate /= 2
        history.append(objective / total)
        design.context.advance(1)
    return Solution(coefs, statistics, max(len(history), 1), converged, history=np.array(history))


def with_factor(rows: Rows, solution: Solution, free: np.ndarray | None = None) -> Solution:
    """Adds what inference needs to an unpenalised first-order solution, where that is sound."""
    size = solution.coefs.shape[-1]
    if not solution.converged or size > MOST_GRAM_COLUMNS:
        return solution
    statistics = rows.measure(solution.coefs, True)
    assert statistics.information is not None
    factor = Factor.of(statistics.information, rows.design.context, free)
    coefs = solution.coefs
    if factor.rank < size:
        # The same fit, with zeros for the aliased columns.
        coefs = factor.solve(coefs @ statistics.information)
    return replace(solution, coefs=coefs, statistics=statistics, factor=factor)


def _largest_eigenvalue(rows: Likelihood, scaler: Standardiser) -> float:
    """Of the standardised columns' Gram matrix, by power iteration."""
    vector = scaler(
        np.sqrt(scaler.squares) * np.random.default_rng(0).normal(size=rows.design.width)
    )
    for _ in range(8):
        if not vector.any():
            return 1.0
        vector /= np.sqrt(scaler.squared_length(vector))
        vector = scaler(rows.design.products(rows.design.predict(vector), rows.weights))
    return float(np.sqrt(scaler.squared_length(vector)))
