"""The solvers give the same answers on rows that lie in separate chunks."""

import functools
import operator
from dataclasses import replace

import numpy as np
import pytest

from classica._core import Context
from classica.linear.matrix.design import Design
from classica.linear.matrix.parts import Dense
from classica.linear.solvers.least_squares import least_squares, starting_point
from classica.linear.solvers.likelihood import (
    BINOMIAL,
    GAUSSIAN,
    MULTINOMIAL,
    Likelihood,
    MultinomialLikelihood,
)
from classica.linear.solvers.logistic_solver import LogisticSolver
from classica.linear.solvers.path import PathSettings, Problem
from classica.linear.solvers.penalty import Penalty
from classica.linear.solvers.wide import conjugate_gradients


class Chunks:
    def __init__(self, rows):
        self.chunks = [rows.take(part) for part in (slice(4), slice(4, 170), slice(170, None))]
        self.design, self.family = self.chunks[0].design, rows.family
        self.total_weight = self.reduce(lambda chunk: chunk.total_weight)

    def measure(self, coefs, with_information):
        return self.reduce(lambda chunk: chunk.measure(coefs, with_information))

    def reduce(self, function, merge=operator.add):
        return functools.reduce(merge, map(function, self.chunks))


def example(n_classes=0, aliased=False):
    rng = np.random.default_rng(0)
    X = rng.normal(100, 1, (400, 6))
    eta = (X - 100) @ rng.normal(0, 0.5, (6, 3))
    if aliased:
        X[:, 4] = X[:, 0] - X[:, 1]
    design, weights = Design([Dense(X)], len(X), Context()).centre(), rng.random(len(X))
    if not n_classes:
        return Likelihood(design, GAUSSIAN, eta[None, :, 0] + rng.normal(size=len(X)), weights)
    y = np.argmax((eta + rng.gumbel(size=eta.shape))[:, :n_classes], axis=1) * 1.0
    if n_classes == 2:
        return Likelihood(design, BINOMIAL, y, weights)
    return MultinomialLikelihood(design, MULTINOMIAL, y, weights)


def assert_same(solve, rows):
    np.testing.assert_allclose(solve(Chunks(rows)), solve(rows), atol=1e-7)


@pytest.mark.parametrize("solver", ["auto", "qr"])
@pytest.mark.parametrize("aliased", [False, True])
def test_least_squares(solver, aliased):
    def solve(rows):
        start = starting_point(rows)
        return least_squares(rows, start, rows.measure(start, True), Penalty(), solver).coefs

    assert_same(solve, example(aliased=aliased))


def test_conjugate_gradients():
    def solve(rows):
        return conjugate_gradients(rows, starting_point(rows), Penalty(), 100, 1e-12).coefs

    assert_same(solve, example())


def test_lasso():
    def solve(rows):
        problem, settings = Problem.of(rows, True), PathSettings(1, False, 1e-12, 100)
        path = problem.solve_by_gram(problem.alphas(settings, 5, 0.01), settings, Context())
        return problem.with_intercepts(path.slopes)

    assert_same(solve, example())


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", ["newton", "lbfgs"])
@pytest.mark.parametrize("l1_ratio", [None, 0, 0.5])
def test_logistic(n_classes, method, l1_ratio):
    def solve(rows):
        solver = LogisticSolver(rows, n_classes, method)
        if l1_ratio is None:
            return solver.unpenalised().coefs
        return solver.penalised(solver.elastic_net(0.5, l1_ratio)).coefs

    assert_same(solve, example(n_classes))


def test_separation():
    rows = example(2)
    rows = replace(rows, y=(rows.design.matrix()[:, 1] > 0) * 1.0)
    assert_same(lambda rows: LogisticSolver(rows, 2).unpenalised(), rows)
