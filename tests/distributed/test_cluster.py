"""Living with a cluster: searches through joblib, collective calls, and workers that die."""

import os
import time

import dask.array as da
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker
from sklearn.model_selection import GridSearchCV

import classica as cl
from classica.distributed import boosting, linear
from classica.distributed.peers import Peers, run_together
from tests.estimators import estimator_names, quick


def test_every_estimator_in_a_search_takes_one_thread_a_task(client):
    X = np.random.default_rng(0).random((60, 3))
    y = (X.sum(axis=1) + np.sin(99 * X[:, 0]) > 1.5) * 1

    def threads(model, X, y):
        get_worker()  # raises anywhere else
        return model._context().threads

    with joblib.parallel_config(backend="dask", client=client):
        for name in estimator_names():
            search = GridSearchCV(
                quick(name), {}, scoring=threads, cv=2, refit=False, error_score="raise"
            )
            assert search.fit(X, y).best_score_ == 1, name


def test_peers_in_a_tree_of_several_levels():
    def talk(peers):
        return peers.add(np.array([peers.rank, 1])).tolist(), peers.gather(peers.rank).tolist()

    with (
        LocalCluster(
            n_workers=7,
            threads_per_worker=1,
            processes=False,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            host="127.0.0.1",
            protocol="tcp",
        ) as cluster,
        Client(cluster) as client,
    ):
        answers = run_together(client, talk, dict.fromkeys(client.nthreads(), ()))
    assert answers == [([21, 7], answers[0][1])] * 7
    assert sorted(answers[0][1]) == list(range(7))


@pytest.fixture
def counts():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    return X, rng.poisson(np.exp(X[:, 0]))


def test_a_glm_survives_a_lost_worker(client, counts, monkeypatch, tmp_path):
    reduce, calls, marker = linear.PartitionedRows.reduce, [], tmp_path / "killed"

    def die_once(chunk):
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return chunk
        os._exit(1)

    def reduce_with_a_death(rows, *arguments):
        calls.append(None)
        if len(calls) == 6:
            rows = linear.PartitionedRows(rows.chunks.map(die_once), rows.design, rows.family)
        return reduce(rows, *arguments)

    monkeypatch.setattr(linear.PartitionedRows, "reduce", reduce_with_a_death)
    X, y = counts
    model = cl.distributed.fit(cl.GLM("poisson"), da.from_array(X, (1000, 3)), y)
    assert marker.exists()
    np.testing.assert_allclose(model.coef_, cl.GLM("poisson").fit(X, y).coef_, rtol=1e-9)


@pytest.mark.parametrize("victim", [0, 1])
def test_boosting_reports_a_lost_worker_and_frees_the_others(client, counts, monkeypatch, victim):
    def boost_with_a_death(peers, *arguments):
        from classica.distributed.boosting import _boost

        calls = []

        def add(values):
            calls.append(None)
            if peers.rank == victim and len(calls) == 9:
                os._exit(1)
            return Peers.add(peers, values)

        peers.add = add
        return _boost(peers, *arguments)

    monkeypatch.setattr(boosting, "_boost", boost_with_a_death)
    X, y = counts
    with pytest.raises(RuntimeError, match="worker was lost"):
        cl.distributed.fit(cl.GradientBoostingRegressor(), da.from_array(X, (1000, 3)), y)

    def is_busy(dask_worker):
        return bool(dask_worker.active_threads or dask_worker.state.actors)

    for _ in range(1000):
        if not any(busy is True for busy in client.run(is_busy, on_error="return").values()):
            return
        time.sleep(0.05)
    pytest.fail("a worker still runs the fit")
