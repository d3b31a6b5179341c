"""Column statistics, against numpy."""

import numpy as np
import pytest
from scipy import sparse

from classica.data.scaling import column_moments


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_moments_of_offset_and_constant_columns(layout):
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(25_000, 100)).astype(float)
    X[:, 0] = 0.1
    weights = rng.random(len(X)) * (np.arange(len(X)) > 12_000)
    offsets = 1e9 * np.eye(100)[1]
    mean, variance = column_moments(layout(X + offsets), weights)
    expected = np.average(X, 0, weights)
    np.testing.assert_allclose(mean, expected + offsets, rtol=1e-10)
    spread = np.average((X - expected) ** 2, 0, weights)
    np.testing.assert_allclose(variance[1:], spread[1:], rtol=1e-7)
    assert (mean[0], variance[0]) == (0.1, 0)
