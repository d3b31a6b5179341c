"""Penalised iteratively reweighted least squares: Fisher scoring, with step control."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from classica._core import Context, linear
from classica.linear.matrix.bordered import Bordered
from classica.linear.matrix.factor import Factor
from classica.linear.solvers.likelihood import Measure, Statistics
from classica.linear.solvers.penalty import Penalty, Solution, require_finite

# At this tolerance the last information matrix is the optimum's, to about 7 digits.
INFERENCE_TOLERANCE = 1e-14
_ROUNDING = 1e-13
_MOST_HALVINGS = 50
_DAMPING = 1e-10
# A step that leaves a column less than this share of its information has gone far too far.
_COLLAPSE = 1e-4


@dataclass
class Iterate:
    coefs: np.ndarray
    objective: float
    step: np.ndarray
    decrement: float  # about twice what the full step would gain


def irls(
    measure: Measure,
    start: np.ndarray,
    penalty: Penalty,
    context: Context,
    *,
    max_iter: int = 100,
    tol: float = INFERENCE_TOLERANCE,
    free: np.ndarray | None = None,
    stop: Callable[[Iterate], bool] | None = None,
    retune: Callable[[np.ndarray, Statistics], Penalty] | None = None,
) -> Solution:
    """Minimise the penalised deviance, until a step promises less than `tol` of the objective.

    Only the positions in `free` move, and of those, none that is aliased at the start. A step is
    halved until it lowers the objective, so a family refuses a predictor by a deviance of NaN.
    `stop` sees each step before it is taken, and may end the fit as not converged.
    `retune` chooses the penalty anew before each step. Without an L1 term, the information may be
    `Bordered`; then every position moves, and the solution has no factor.
    """
    coefs, statistics = start, measure(start, True)
    require_finite(statistics)
    objective = penalty.objective(coefs, statistics)
    for n_iter in range(1, max_iter + 1):
        assert statistics.information is not None
        if retune is not None:
            penalty = retune(coefs, statistics)
            objective = penalty.objective(coefs, statistics)
        descent, factor = statistics.score - penalty.pull(coefs), None
        information: Any = statistics.information
        if isinstance(information, Bordered):
            hessian: Any = information.plus(penalty.quadratic)
            step = hessian.solve(descent, context)
        elif penalty.l1 is None:
            factor = Factor.of(hessian := penalty.added_to(information), context, free)
            free = factor.kept if n_iter == 1 or free is None else free
            if factor.rank < len(free):
                # Some rows have lost their weight, and their columns must still be able to move.
                damped = hessian + np.diag(_DAMPING * hessian.diagonal())
                factor = Factor.of(damped, context, free)
            step = factor.solve(descent)
        else:
            hessian = penalty.added_to(information)
            step = _proximal_step(hessian, descent, coefs, penalty.l1, objective, context)
        decrement = descent @ step + penalty.absolute(coefs) - penalty.absolute(coefs + step)
        context.advance(1)
        if stop is not None and stop(Iterate(coefs, objective, step, decrement)):
            break
        # A perfect fit has no objective left to compare with, so it ends when steps are rounding.
        size = hessian.diagonal() @ coefs**2
        if decrement <= tol * abs(objective) + _ROUNDING**2 * size:
            return Solution(coefs + step, statistics, n_iter, True, factor)
        at = Iterate(coefs, objective, step, decrement)
        # The penalty's curvature cannot collapse, so it counts towards what a column must keep.
        least = information.diagonal() - (1 - _COLLAPSE) * hessian.diagonal()
        accepted = _search(measure, penalty, at, size, np.where(least > 0, least, -np.inf))
        if accepted is None:
            break
        coefs, statistics, objective = accepted
    return Solution(coefs, statistics, n_iter, False, factor)


def _search(
    measure: Measure, penalty: Penalty, at: Iterate, size: float, least: np.ndarray
) -> tuple[np.ndarray, Statistics, float] | None:
    """The first of the step, half of it, and so on, that passes Armijo's test.

    It must also leave each column its `least` information.
    """
    noise = _ROUNDING * (abs(at.objective) + np.sqrt(abs(at.objective) * size))
    # No step can gain more than the whole objective, whatever a flat likelihood promises.
    plausible = min(1, 8 * abs(at.objective) / at.decrement) if at.decrement > 0 else 1
    for halvings in range(_MOST_HALVINGS):
        length = 0.5**halvings * (plausible if halvings else 1)
        coefs = at.coefs + length * at.step
        statistics = measure(coefs, halvings == 0)
        objective = penalty.objective(coefs, statistics)
        # Where rounding hides a small gain, the slope still shows it (Hager and Zhang 2005).
        has_levelled = (
            penalty.l1 is None
            and objective <= at.objective + 1e-6 * abs(at.objective)
            and abs((statistics.score - penalty.pull(coefs)) @ at.step) <= at.decrement / 2
        )
        if has_levelled or objective <= at.objective - 1e-4 * length * at.decrement + noise:
            statistics = statistics if halvings == 0 else measure(coefs, True)
            assert statistics.information is not None
            has_collapsed = (statistics.information.diagonal() < least).any()
            if np.isfinite(statistics.score).all() and not has_collapsed:
                return coefs, statistics, objective
    return None


def _proximal_step(
    hessian: np.ndarray,
    descent: np.ndarray,
    coefs: np.ndarray,
    l1: np.ndarray,
    objective: float,
    context: Context,
) -> np.ndarray:
    """The step to the minimum of the quadratic model plus the L1 term.

    Unpenalised coefficients are eliminated first, which leaves a plain lasso.
    """
    held = np.flatnonzero(l1)
    rest = Factor.of(hessian, context, np.flatnonzero(l1 == 0))
    follow = rest.solve(hessian[held])  # how the others answer a unit step in each held one
    scale, start = l1[held], coefs[held] * l1[held]
    gram = (hessian[held] - follow[:, rest.kept] @ hessian[rest.kept])[:, held] / np.outer(
        scale, scale
    )
    moments = (descent[held] - follow @ descent) / scale + gram @ start
    solver = linear.GramDescent(2 * abs(objective) + max(start @ moments, 0))
    solver.add_columns(gram, moments)
    solver.start_from(start)
    solved = solver.solve(context, linear.ElasticNetOptions(1, 0, False, 1e-12, 1000))[0]
    step = np.zeros(len(coefs))
    step[held] = solved / scale - coefs[held]
    return step + rest.solve(descent) - step[held] @ follow
