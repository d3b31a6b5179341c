"""An L1 penalty on many dense columns: solve for those that look needed, then check the rest."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from classica.linear.solvers.likelihood import Likelihood
from classica.linear.solvers.penalty import Penalty, Solution, require_finite

# From rows, a penalty, a start, and whether a rough answer will do.
Solve = Callable[[Likelihood, Penalty, np.ndarray, bool], Solution]

_LEAST_NEWCOMERS = 100


def by_working_sets(
    rows: Likelihood, penalty: Penalty, start: np.ndarray, solve: Solve
) -> Solution:
    """It ends when an exact solution leaves every other column's gradient under its penalty."""
    assert penalty.l1 is not None
    assert penalty.quadratic is not None
    width, coefs = rows.design.width, start
    l1 = penalty.l1[:width]
    members, exact, is_rough, n_iter = np.zeros(width, bool), None, True, 0
    while True:
        statistics = rows.measure(coefs, False)
        require_finite(statistics)
        excess = np.abs(statistics.score).reshape(-1, width).max(axis=0) - l1
        is_set = coefs.reshape(-1, width).any(axis=0) | (l1 == 0)
        missed = np.flatnonzero((excess > 0) & ~members & ~is_set)
        if exact is not None and not len(missed):
            return Solution(coefs, statistics, n_iter, exact.converged)
        room = max(_LEAST_NEWCOMERS, int(is_set.sum()))
        # Rough rounds may also drop columns. They end, and from then on the set only grows.
        is_rough = is_rough and len(missed) > room // 8 and n_iter < 300
        members = is_set if is_rough else is_set | (members if exact else excess > -0.1 * l1)
        members[missed[np.argsort(-excess[missed], kind="stable")[:room]]] = True
        if np.count_nonzero(members) > width // 2:
            return solve(rows, penalty, coefs, False)
        if not members.any():
            return Solution(coefs, statistics, 1, True)
        inside = np.tile(members, len(coefs) // width)
        solution = solve(
            replace(rows, design=rows.design.only(np.flatnonzero(members))),
            Penalty(penalty.quadratic[inside], penalty.l1[inside]),
            coefs[inside],
            is_rough,
        )
        exact, n_iter = None if is_rough else solution, n_iter + solution.n_iter
        coefs = np.zeros(len(start))
        coefs[inside] = solution.coefs
