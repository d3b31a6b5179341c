"""Solves an elastic net path in the way that suits the shape of the data."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from classica._core import linear
from classica.linear.matrix.design import Design
from classica.linear.matrix.factor import MOST_GRAM_COLUMNS
from classica.linear.matrix.parts import Dense
from classica.linear.solvers.likelihood import Likelihood
from classica.linear.solvers.path import Path, PathSettings, Problem, Solved

# A pass over X can check this many solutions for little more than the cost of one.
_BATCH = 12


def suits_gram(design: Design) -> bool:
    """Whether forming all of X'X costs less than finding the columns that matter."""
    if design.is_dense:
        return design.width <= max(300, min(design.n_rows // 2, MOST_GRAM_COLUMNS))
    return design.width <= 1500


class PathSolver:
    """For a likelihood with one target, as a 1 x rows array."""

    def __init__(self, rows: Likelihood) -> None:
        self.rows, self.problem = rows, Problem.of(rows, suits_gram(rows.design))

    def solve(
        self, alphas: np.ndarray, settings: PathSettings, start: np.ndarray | None = None
    ) -> Path:
        """At falling `alphas`, from the slopes `start`.

        Without those, the solvers that work on the residual approach the first alpha gradually.
        """
        problem, design = self.problem, self.rows.design
        if start is not None:
            start = self._if_promising(np.maximum(start, 0) if settings.positive else start)
        if problem.statistics.information is not None:
            return problem.solve_by_gram(alphas, settings, design.context, start)
        lead_in = np.empty(0)
        if settings.l1_ratio and start is None:
            ladder = problem.alphas(settings, 40, 1e-6)
            lead_in = ladder[ladder > alphas[0] * 1.1]
        ladder = np.concatenate([lead_in, alphas])
        solved = []
        if design.is_dense:
            solved = _WorkingSet(self.rows, problem, settings).solve(ladder, start)
        if len(solved) < len(ladder):
            if solved or start is None:
                start = solved[-1][0] if solved else np.zeros(len(problem.moments))
            solved += self._by_columns(ladder[len(solved) :], settings, start, len(alphas))
        return Path.of(solved[len(lead_in) :], problem.weight)

    def _if_promising(self, slopes: np.ndarray) -> np.ndarray | None:
        """The slopes, if they fit these rows better than zeros do."""
        deviance = self.rows.measure(self.problem.with_intercepts(slopes[None]), False).deviance
        return slopes if slopes.any() and deviance[0] < self.problem.total else None

    def _by_columns(
        self, alphas: np.ndarray, settings: PathSettings, slopes: np.ndarray, n_wanted: int
    ) -> list[Solved]:
        rows, problem = self.rows, self.problem
        columns = sparse.csr_array(sparse.csr_array(rows.design.matrix()).T)[problem.first :]
        y = rows.y[0] - problem.y_mean
        if rows.weights is not None:
            columns.data *= np.sqrt(rows.weights)[columns.indices]
            columns.eliminate_zeros()
            y *= np.sqrt(rows.weights)
        columns.indptr = columns.indptr.astype(np.int64)
        means, solved = problem.mean * np.sqrt(problem.weight), []
        rough = replace(settings, tol=max(settings.tol, 1e-2))
        for k, alpha in enumerate(alphas):
            options = (settings if k >= len(alphas) - n_wanted else rough).options(
                alpha, problem.weight
            )
            solved.append(
                linear.descend_sparse(rows.design.context, columns, means, y, options, slopes)
            )
            slopes = solved[-1][0]
        return solved


class _WorkingSet:
    """For wide dense data: a Gram matrix of only the columns that look needed.

    Each batch of solutions is then checked against all columns, and redone if one was missed.
    """

    def __init__(self, rows: Likelihood, problem: Problem, settings: PathSettings) -> None:
        self.design, self.problem, self.settings = rows.design, problem, settings
        self.roots = np.ones(self.design.n_rows) if rows.weights is None else np.sqrt(rows.weights)
        self.y = (rows.y[0] - problem.y_mean) * self.roots
        self.members, self.most_members = np.empty(0, np.intp), 500 + 4 * self.design.n_rows
        self.parts: list[Dense] = []  # the members' columns, weighted and centred
        self.solver = linear.GramDescent(problem.total)

    def solve(self, alphas: np.ndarray, start: np.ndarray | None) -> list[Solved]:
        """It stops early if the set outgrows the data, as with a mostly ridge penalty."""
        problem, settings, context = self.problem, self.settings, self.design.context
        limits = problem.weight * settings.l1_ratio * alphas
        gradient, trend, known_at = problem.moments, np.zeros(len(problem.moments)), limits[0]
        wanted = np.zeros(len(gradient), dtype=bool)
        if start is not None:
            wanted = start != 0
            if np.count_nonzero(wanted) > self.most_members:
                return []
            self._admit(wanted)
            self.solver.start_from(start[self.members])
            gradient = self._gradients(start[None, self.members])[0]
        solved: list[Solved] = []
        while len(solved) < len(alphas):
            batch = len(solved) + np.flatnonzero(
                limits[len(solved) :][:_BATCH] >= 0.45 * limits[len(solved)]
            )
            # The gradient is piecewise linear in the penalty, so its trend foretells who enters.
            lowest = limits[batch[-1]]
            wanted |= settings.excess(gradient + trend * (lowest - known_at)) > 0.9 * lowest
            if np.count_nonzero(wanted) > self.most_members:
                break
            self._admit(wanted)
            attempts = [
                self.solver.solve(context, settings.options(a, problem.weight))
                for a in alphas[batch]
            ]
            gradients = self._gradients(np.array([attempt[0] for attempt in attempts]))
            missed = (
                settings.excess(gradients) > limits[batch, None] * (1 + settings.tol / 2)
            ) & ~wanted
            n_sound = int(np.append(missed.any(axis=1), True).argmax())
            for k, (coefs, *outcome) in enumerate(attempts[:n_sound]):
                slopes = np.zeros(len(wanted))
                slopes[self.members] = coefs
                solved.append((slopes, *outcome))  # type: ignore[arg-type]
                if limits[batch[k]] < known_at:
                    trend = (gradients[k] - gradient) / (limits[batch[k]] - known_at)
                gradient, known_at = gradients[k], limits[batch[k]]
            if n_sound < len(batch):
                wanted |= missed.any(axis=0)
                self.solver.start_from(attempts[n_sound][0])
        return solved

    def _admit(self, wanted: np.ndarray) -> None:
        new = np.setdiff1d(np.flatnonzero(wanted), self.members, assume_unique=True)
        if not len(new):
            return
        columns = self.design.columns(new + self.problem.first)
        columns -= self.problem.mean[new, None]
        columns *= self.roots
        self.members = np.concatenate([self.members, new])
        self.parts.append(Dense(columns.T))
        self.solver.add_columns(self._members_design().products(columns), self.problem.moments[new])

    def _members_design(self) -> Design:
        return Design(self.parts, self.design.n_rows, self.design.context, intercept=False)

    def _gradients(self, coefs: np.ndarray) -> np.ndarray:
        residuals = self.y - self._members_design().predict(coefs).T
        return self.design.products(residuals * self.roots)[:, self.problem.first :]
