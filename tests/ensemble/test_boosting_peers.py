"""A fit whose rows are shared among peers, here threads, against the fit on all rows."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import classica as cl
from classica._core import Context, boosting
from classica.ensemble.examples import Examples
from classica.tree.base import level_counts


def shared_losses(model, X, y):
    """Each peer's loss history, with the rows sorted by the target and shared unevenly."""
    table, targets = model._read_table(X), model._read_targets(y, model._read_table(X))[0]
    options = model._options(len(targets), 0, 0)
    shares = np.split(np.argsort(y, kind="stable"), [len(y) // 10, len(y) // 2])
    barrier, posted = threading.Barrier(len(shares), timeout=60), [None] * len(shares)

    def fit(k):
        def exchange(values):
            barrier.wait()
            posted[k] = values
            barrier.wait()
            return list(posted)

        peers = SimpleNamespace(
            add=lambda values: sum(exchange(values)),
            gather=lambda values: np.concatenate(exchange(values)),
        )
        own = Examples(table.take(shares[k]).data, targets[shares[k]], None)
        levels = level_counts(model.schema_)
        return boosting.boost(Context(1 + k), own, None, levels, options, peers)[2][1:]

    with ThreadPoolExecutor(len(shares)) as pool:
        return list(pool.map(fit, range(len(shares))))


def rows(n_values, n_levels):
    rng = np.random.default_rng(0)
    x, level = rng.integers(0, n_values, 9000) / n_values, rng.integers(0, n_levels, 9000)
    y = np.exp(np.sin(9 * x) + np.cos(level) + rng.normal(size=9000) / 2)
    return pd.DataFrame({"x": np.where(y > 9, np.nan, x), "level": pd.Categorical(level)}), y


@pytest.mark.parametrize("loss", ["squared_error", "tweedie", "log_loss"])
def test_peers_grow_the_trees_of_one_machine(loss):
    X, y = rows(100, 9)
    if loss == "log_loss":
        model, y = cl.GradientBoostingClassifier(5), np.digitize(y, [1, 3])
    else:
        model = cl.GradientBoostingRegressor(5, loss=loss)
    for losses in shared_losses(model.fit(X, y), X, y):
        assert np.allclose(losses, model.train_score_, rtol=1e-9)


@pytest.mark.parametrize("loss", ["gamma", "quantile", "huber"])
def test_pooled_bins_levels_and_quantiles_come_close(loss):
    X, y = rows(10**6, 400)
    model = cl.GradientBoostingRegressor(15, loss=loss, max_leaf_nodes=8).fit(X, y)
    first, *others = shared_losses(model, X, y)
    assert all(np.array_equal(first, other) for other in others)
    assert np.allclose(first, model.train_score_, rtol=0.02)
