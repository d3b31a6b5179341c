import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="package")
def shared_client():
    """Two worker processes on loopback. Only the tests that ask for `client` see them."""
    # A dashboard address of None would still open a fixed port, for the scheduler's routes.
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            memory_limit="2GB",
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(shared_client):
    shared_client.wait_for_workers(2, timeout=120)
    with shared_client.as_current():
        yield shared_client


@pytest.fixture(params=["local", "cluster"])
def anywhere(request):
    if request.param == "cluster":
        request.getfixturevalue("client")


@pytest.fixture(scope="package")
def shops():
    """Sorted by the target, with levels that only the first or the last rows have."""
    rng, n = np.random.default_rng(0), 3000
    frame = pd.DataFrame(
        {
            "size": rng.normal(1000, 1, n),
            "age": rng.gamma(3, size=n).round(2),
            "region": rng.choice(["north", "south", "east", None], n),
            "grade": pd.Categorical(rng.choice(list("cab"), n), list("cab")),
            "opened": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
        }
    )
    eta = (frame["size"] - 1000) / 2 + np.sin(frame["age"]) + (frame["region"] == "east") / 2
    frame["sales"] = eta + rng.normal(size=n)
    frame["visits"] = rng.poisson(np.exp(eta) * rng.gamma(4, 0.25, n))
    frame["busy"] = np.where(eta + rng.logistic(size=n) > 1, "yes", "no")
    frame["tier"] = np.digitize(eta + rng.logistic(size=n), [0, 1.5])
    frame["weight"] = rng.integers(0, 4, n) * 1.0
    frame = frame.sort_values("sales", ignore_index=True)
    frame.loc[:59, "region"], frame.loc[n - 60 :, "region"] = "west", "central"
    return frame
