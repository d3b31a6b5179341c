"""Files kept between runs."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

HOME = Path(
    os.environ.get("CLASSICA_BENCHMARKS_HOME", Path.home() / ".cache" / "classica-benchmarks")
).absolute()


def write_atomically(path: Path, write: Callable[[Path], object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{os.getpid()}-{path.name}")
    write(partial)
    partial.replace(path)


def cached(name: str, build: Callable[[], tuple[Any, Any]]) -> tuple[Any, Any]:
    """Return `build()`'s X (an array or a frame) and y, building them only once for each name."""
    folder = HOME / "data" / name
    array, frame, target = folder / "X.npy", folder / "X.parquet", folder / "y.npy"
    if not target.exists():
        X, y = build()
        if isinstance(X, np.ndarray):
            write_atomically(array, lambda path: np.save(path, np.ascontiguousarray(X)))
        else:
            write_atomically(frame, X.to_parquet)
        write_atomically(target, lambda path: np.save(path, y))
    if array.exists():
        return np.asarray(np.load(array, mmap_mode="r")), np.load(target)
    import pandas as pd

    return pd.read_parquet(frame), np.load(target)
