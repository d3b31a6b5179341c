"""The core's products against numpy, at sizes around the borders of its tiles."""

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.special import expit

from classica._core import Context
from classica._core.neural import propagate
from classica._core.product import multiply
from classica.neural.network import Adam, Network
from classica.neural.rows import Coding, Rows

SHAPES = [(1, 1, 1), (7, 3, 17), (10, 130, 65), (200, 300, 130), (4030, 9, 8), (131, 16, 3)]
LAYOUTS = [np.ascontiguousarray, np.asfortranarray, lambda a: np.tile(a, 2)[::-1, ::2]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
def test_products_in_any_layout(dtype, shape):
    rng = np.random.default_rng(0)
    for of_left in LAYOUTS:
        for of_right in LAYOUTS:
            left = of_left(rng.standard_normal(shape[:2], dtype))
            right = of_right(rng.standard_normal(shape[1:], dtype))
            for shift in (None, rng.standard_normal(shape[1], dtype)):
                found = multiply(Context(1), left, right, shift)
                exact = (left.astype(float) - (0 if shift is None else shift)) @ right
                np.testing.assert_allclose(found, exact, atol=1000 * np.finfo(dtype).eps)
                np.testing.assert_array_equal(multiply(Context(3), left, right, shift), found)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_draws_are_independent_and_have_the_right_distribution(dtype):
    inputs, weights = np.ones((4000, 1), dtype), np.linspace(-3, 3, 70, dtype=dtype)[None]
    bias = np.full(70, 0.5, dtype)
    means, draws = propagate(Context(), inputs, weights, bias, True, True, 1)
    np.testing.assert_allclose(means[0], expit(weights[0] + 0.5), rtol=10 * np.finfo(dtype).eps)
    binary = (draws - means) / np.sqrt(means * (1 - means))
    normal = np.subtract(*propagate(Context(), inputs, weights, bias, False, True, 2))
    assert stats.kstest(normal.ravel(), "norm").pvalue > 0.001
    both = np.c_[np.ones(4000), binary, normal]
    assert np.abs(np.triu(both.T @ both, 1)).max() < 5 * np.sqrt(4000)


@pytest.mark.parametrize("shape", SHAPES)
def test_adam_is_that_of_the_paper(shape):
    rng, (rows, depth, columns) = np.random.default_rng(1), shape
    weights = rng.normal(size=(rows, columns))
    expected, first, second = weights.copy(), 0, 0
    adam = Adam(Network([weights], [], Context()), 0.01)
    for step in (1, 2, 3):
        left, right = rng.normal(size=(depth, rows)).T, rng.normal(size=(depth, columns))
        adam.step([(left, right)], 0.1)
        slope = left @ right + 0.01 * expected
        first, second = 0.9 * first + 0.1 * slope, 0.999 * second + 0.001 * slope**2
        rate = 0.1 * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        expected -= rate * first / (np.sqrt(second) + 1e-8)
    np.testing.assert_allclose(weights, expected, atol=1e-10)


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array])
def test_batches_hold_each_row_once_in_its_coding(convert, monkeypatch):
    monkeypatch.setattr("classica.neural.rows._BLOCK_VALUES", 100)
    rng = np.random.default_rng(2)
    X, order = rng.integers(9, size=(103, 19)).astype(float), rng.permutation(103)
    coding = Coding(rng.random(19), rng.uniform(1, 9, 19), binary=True)
    rows = Rows(convert(X), coding, X.dtype, Context())
    positions, batches = zip(*rows.batches(order, 10), strict=True)
    assert {len(batch) for batch in batches} == {9, 10}
    np.testing.assert_array_equal(np.concatenate(positions), order)
    expected = ((X - coding.origin) / coding.unit).clip(0, 1)
    np.testing.assert_array_equal(np.vstack(batches), expected[order])
    np.testing.assert_array_equal(rows.map(np.asarray), expected)
