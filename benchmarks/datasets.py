"""The standard inputs. Each is a `Dataset` of all its rows; `.split()` holds out a fifth."""

import gzip
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cache import cached
from benchmarks.data import Dataset, Task
from benchmarks.tables import TABLES as TABLES
from benchmarks.tables import Table as Table
from benchmarks.tables import read, to_codes

Rows = tuple[Any, Any]


def real(name: str, task: Task, build: Callable[[], Rows]) -> Dataset:
    """A set of fixed size, built once."""
    return Dataset(name, task, lambda _: cached(name, build))


def generated(name: str, task: Task, n_rows: int, build: Callable[[int], Rows]) -> Dataset:
    """A set that `build` can draw at any number of rows, built once for each."""

    def load(size: float) -> Rows:
        n = round(n_rows * size)
        return cached(f"{name}-{n}", partial(build, n))

    return Dataset(name, task, load, generated=True)


def _flights_frame() -> Rows:
    frame = read("nycflights13/flights").dropna(subset="arr_delay").reset_index(drop=True)
    when = ["month", "day", "sched_dep_time", "sched_arr_time"]
    route = ["carrier", "flight", "origin", "dest", "distance"]
    return frame[when + route], (frame["arr_delay"] > 15).to_numpy(np.int64)


def _flights() -> Rows:
    frame, late = flights_frame.load(1)
    return to_codes(frame), late


def _one_hot() -> Rows:
    import pandas as pd

    frame, late = flights_frame.load(1)
    dummies = pd.get_dummies(frame[["month", "carrier", "origin"]].astype(str), drop_first=True)
    hour = frame["sched_dep_time"] // 100
    return dummies.assign(hour=hour, distance=frame["distance"]).to_numpy(np.float64), late


def read_fashion(part: str = "train") -> Rows:
    """The part "t10k" is the test set."""
    folder = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
    if not folder.is_dir():
        raise FileNotFoundError(
            f"No {folder}: install dataset-fashion-mnist, or set FASHION_MNIST to its folder."
        )

    def idx(name: str, header: int) -> Any:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, -1, header)

    pixels = idx(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    return pixels / np.float32(255), idx(f"{part}-labels-idx1-ubyte.gz", 8).astype(np.int64)


def _fashion_components(n: int) -> Rows:
    pixels, labels = fashion.load(1)
    centred = pixels - pixels.mean(axis=0, dtype=np.float64)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors
    return centred @ axes[:, ::-1][:, :n], labels


def _dense(n: int) -> Rows:
    from sklearn.datasets import make_classification

    X, y = make_classification(
        n, 28, n_informative=20, n_redundant=0, n_clusters_per_class=4, flip_y=0.05, random_state=0
    )
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def _blobs(n: int) -> Rows:
    rng = np.random.default_rng(0)
    centres = rng.uniform(-30, 30, (40, 3))
    labels = rng.integers(40, size=n)
    return centres[labels] + rng.standard_normal((n, 3)), labels


def _wide(n: int) -> Rows:
    """Each column correlates 0.6 with the one before it; 50 of them carry the signal."""
    rng = np.random.default_rng(0)
    support, weights = rng.choice(10_000, 50, replace=False), rng.standard_normal(50)
    columns = rng.standard_normal((10_000, n))
    for j in range(1, len(columns)):
        columns[j] = 0.6 * columns[j - 1] + 0.8 * columns[j]
    signal = weights @ columns[support]
    return columns.T, signal + signal.std() / 3 * rng.standard_normal(n)


_diamonds = Table("ggplot2/diamonds", "price", "regression", log_target=True)

flights_frame = real("flights (frame)", "binary", _flights_frame)
flights = real("flights", "binary", _flights)
one_hot = real("one-hot", "binary", _one_hot)
diamonds_frame = _diamonds.frame()
diamonds = _diamonds.codes()
fashion = real("fashion", "multiclass", read_fashion)
fashion_50 = real("fashion-50", "multiclass", partial(_fashion_components, 50))
fashion_10 = real("fashion-10", "multiclass", partial(_fashion_components, 10))
dense = generated("dense", "binary", 500_000, _dense)
blobs = generated("blobs", "multiclass", 500_000, _blobs)
wide = generated("wide", "regression", 1_000, _wide)
