import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from classica._core import Context
from classica.data.intake import learn_table
from classica.linear.matrix.design import Design
from classica.linear.matrix.factor import Factor
from classica.linear.matrix.gram import Gram
from classica.linear.matrix.parts import Coded, Dense, SparseRows
from classica.linear.solvers.likelihood import BINOMIAL, GAUSSIAN, Likelihood

LAYOUTS = {
    "rows": lambda X: [Dense(X)],
    "columns": lambda X: [Dense(np.asfortranarray(X))],
    "strided": lambda X: [Dense(np.repeat(X, 2, axis=1)[:, ::2])],
    "reversed": lambda X: [Dense(X[::-1].copy()[::-1])],
    "float32": lambda X: [Dense(X.astype(np.float32))],
    "mixed": lambda X: [Dense(x.astype(("f4", "f8")[j % 2])) for j, x in enumerate(X.T)],
    "sparse": lambda X: [SparseRows(sparse.csr_array(X))],
    "sparse32": lambda X: [SparseRows(sparse.csr_array(X, dtype=np.float32))],
}


def close(actual, expected):
    actual = actual.toarray() if sparse.issparse(actual) else actual
    np.testing.assert_allclose(actual, expected, atol=1e-12 * np.abs(expected).max())


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (301, 8), (1030, 29), (270, 131), (150, 530)])
@pytest.mark.parametrize("with_codes", [False, True])
def test_products_equal_those_of_the_expanded_matrix(layout, shape, with_codes):
    rng = np.random.default_rng(0)
    n, p = shape
    X = rng.normal(5, 1, shape).astype(np.float32).astype(float) * (
        rng.random(shape) < rng.random(p)
    )
    parts, full = LAYOUTS[layout](X), np.c_[np.ones(n), X]
    if with_codes:
        codes, factor = rng.integers(4, size=n), rng.normal(size=n)
        parts = [Coded(codes * 1.0, [np.full(4, 0.25)], np.arange(1, 4), factor), *parts]
        full = np.c_[np.ones(n), np.eye(4)[codes, 1:] * factor[:, None], X]
    weights, vectors = rng.random(n), rng.normal(size=(5, n))
    design = Design(parts, n, Context()).centre(weights)
    full -= design.shift
    coefs = rng.normal(size=(4, design.width))
    close(design.matrix(), full)
    close(design.gram(), full.T @ full)
    close(design.gram(weights), full.T * weights @ full)
    close(design.products(vectors, weights), vectors * weights @ full)
    close(design.products(vectors[0]), vectors[0] @ full)
    close(design.predict(coefs), full @ coefs.T)
    close(design.column_sums(weights, "square"), weights @ full**2)
    close(design.take(np.arange(0, n, 2)).predict(coefs[0]), full[::2] @ coefs[0])


def logistic_rows(n_jobs):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(30_000, 12))
    design = Design([Dense(X)], len(X), Context(n_jobs)).centre()
    y = rng.integers(2, size=len(X)) * 1.0
    return Likelihood(design, BINOMIAL, y, rng.random(len(X)), rng.normal(size=len(X)))


def test_a_pass_follows_the_formulas_and_adds_across_chunks():
    rows, coefs = logistic_rows(1), np.linspace(-1, 1, 13)
    X = rows.design.matrix()
    p = 1 / (1 + np.exp(-X @ coefs - rows.offset))
    parts = [rows.take(part).measure(coefs, True) for part in (slice(777), slice(777, None))]
    for statistics in (rows.measure(coefs, True), parts[0] + parts[1]):
        close(statistics.deviance, -2 * rows.weights @ np.log(np.where(rows.y, p, 1 - p)))
        assert statistics.pearson == pytest.approx(rows.weights @ ((rows.y - p) ** 2 / p / (1 - p)))
        close(statistics.score, rows.weights * (rows.y - p) @ X)
        close(statistics.information, X.T * (rows.weights * p * (1 - p)) @ X)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_pass_over_thousands_of_columns_follows_the_formulas(order):
    rng = np.random.default_rng(4)
    X, y = np.asarray(rng.normal(size=(139, 4203)), order=order), rng.integers(2, size=139) * 1.0
    design = Design([Dense(X)], len(X), Context()).centre()
    coefs, weights = rng.normal(0, 0.02, design.width), rng.integers(3, size=len(X)) * 1.0
    statistics = Likelihood(design, BINOMIAL, y, weights).measure(coefs, False)
    p = 1 / (1 + np.exp(-design.matrix() @ coefs))
    close(statistics.deviance, -2 * weights @ np.log(np.where(y, p, 1 - p)))
    close(statistics.score, weights * (y - p) @ design.matrix())


def test_the_thread_count_changes_no_bit():
    one, three = (logistic_rows(n).measure(np.linspace(-1, 1, 13), True) for n in (1, 3))
    for name, value in vars(one).items():
        np.testing.assert_array_equal(getattr(three, name), value)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-5)])
@pytest.mark.parametrize("width", [3, 37, 120])
def test_gram_is_centred_and_merges(order, dtype, tolerance, width):
    rng = np.random.default_rng(2)
    X = np.asarray(rng.normal(1000, 0.1, (900, width)), dtype, order)
    weights = rng.integers(3, size=900)
    first, rest = (
        Gram.of_table(learn_table(X[rows], weights[rows]), Context(), dtype == np.float32)
        for rows in (slice(333), slice(333, None))
    )
    merged, expected = first + rest, np.cov(X.astype(float).T, fweights=weights, ddof=0)
    np.testing.assert_allclose(merged.scatter / merged.weight, expected, atol=tolerance * 0.01)
    np.testing.assert_allclose(
        merged.mean - np.average(X.astype(float), 0, weights), 0, atol=tolerance
    )


def test_gram_of_a_frame_covers_its_dummies():
    table = learn_table(pd.DataFrame({"g": list("abcab"), "x": [1.0, 2, 4, 8, 9]}))
    close(Gram.of_table(table, Context()).scatter, 4 * np.cov(table.matrix().T))


@pytest.mark.parametrize("width", [9, 300])
def test_factor_drops_the_later_of_dependent_columns_whatever_their_units(width):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(700, width))
    X[:, 5], X[:, 7] = X[:, 1] - 2 * X[:, 3], 0
    X *= 10.0 ** rng.integers(-8, 8, width)
    factor = Factor.of(X.T @ X, Context())
    assert factor.aliased.tolist() == [5, 7]
    y = X @ (1 / np.maximum(X.std(axis=0), 1e-9))
    np.testing.assert_allclose(X @ factor.solve(y @ X), y, atol=1e-9)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (128, 8), (301, 9), (1030, 17), (12_345, 22)])
@pytest.mark.parametrize("outputs", [1, 3])
def test_normal_equations_of_few_columns(layout, shape, outputs):
    rng = np.random.default_rng(0)
    X = rng.normal(5, 1, shape).astype(np.float32).astype(float)
    y = rng.normal(3, 1, (outputs, len(X)))
    design = Design(LAYOUTS[layout](X), len(X), Context()).centre()
    full = np.c_[np.ones(len(X)), X] - design.shift
    start = np.zeros((outputs, design.width))
    start[:, 0] = rng.normal(size=outputs)
    residuals = y - start[:, :1]
    statistics = Likelihood(design, GAUSSIAN, y).measure(start, True)
    close(statistics.information, full.T @ full)
    close(statistics.score, residuals @ full)
    close(statistics.deviance, np.sum(residuals**2, axis=1))


def test_normal_equations_ignore_the_thread_count():
    X = np.random.default_rng(0).normal(size=(50_000, 6))
    one, two = (Design([Dense(X)], len(X), Context(n_jobs)).centre() for n_jobs in (1, 2))
    at_zero = [Likelihood(d, GAUSSIAN, X[:, 0] ** 2).measure(np.zeros(7), True) for d in (one, two)]
    np.testing.assert_array_equal(at_zero[0].information, at_zero[1].information)
    np.testing.assert_array_equal(at_zero[0].score, at_zero[1].score)


@pytest.mark.parametrize(("filled", "is_dense"), [(0.7, True), (0.5, False)])
def test_only_well_filled_sparse_rows_are_densified(filled, is_dense):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 10)) * (rng.random((3000, 10)) < filled)
    design = Design([SparseRows(sparse.csr_array(X))], len(X), Context()).densified()
    assert design.is_dense == is_dense
    close(design.matrix(), np.c_[np.ones(len(X)), X])
