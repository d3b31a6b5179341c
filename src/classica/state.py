"""A model's state as JSON plus named arrays: the form behind both model files and pickle."""

import math
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn import model_selection

import classica
from classica.errors import NewerFormatError

FORMAT_VERSION = 1

_Record = TypeVar("_Record", bound=type)
_records: dict[str, type] = {}


def saveable(cls: _Record) -> _Record:
    """Let instances of a class be saved, as its name and their `__dict__`.

    The names of the class and its attributes become part of the file format. After loading, the
    instance's `_check_state()` is called if it has one.
    """
    if _records.setdefault(cls.__name__, cls).__module__ != cls.__module__:
        raise TypeError(f"two saveable classes are named {cls.__name__}")
    return cls


def _record_class(name: str) -> type:
    """Only classica's own records and scikit-learn's splitters are ever built from a file."""
    if name in classica.__all__:
        getattr(classica, name)  # imports its module, which registers the records that it uses
    if name in _records:
        return _records[name]
    if name in model_selection.__all__ and hasattr(getattr(model_selection, name), "get_n_splits"):
        return getattr(model_selection, name)
    raise KeyError(f"unknown class {name!r}")


def _is_record(value: object) -> bool:
    try:
        return _record_class(type(value).__name__) is type(value)
    except KeyError:
        return False


def check_version(version: object) -> None:
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"bad format version {version!r}")
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"This model was written by a newer version of classica (format {version}; this "
            f"version reads up to {FORMAT_VERSION}). Upgrade classica to open it."
        )


class Encoder:
    """Turns values into JSON, and collects their arrays by name.

    For pickle, `foreign` collects the objects that a model file cannot hold.
    """

    def __init__(self, foreign: list[object] | None = None) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.foreign = foreign
        self._names: dict[int, str] = {}

    def attributes(self, record: object, path: str) -> dict[str, Any]:
        kept = dict(vars(record))
        if self.foreign is None:
            kept.pop("_metadata_request", None)  # scikit-learn's routing, not part of the model
        return {name: self.encode(value, f"{path}.{name}") for name, value in kept.items()}

    def encode(self, value: Any, path: str) -> Any:
        if value is None or type(value) in (bool, int, str):
            return value
        if type(value) is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if type(value) in (list, tuple, range):
            items = [self.encode(item, f"{path}.{i}") for i, item in enumerate(value)]
            return items if isinstance(value, list) else {"tuple": items}
        if type(value) is dict:
            return {"dict": self.encode([list(pair) for pair in value.items()], path)}
        if isinstance(value, np.generic):
            return {"scalar": self._store(np.asarray(value), path)}
        if isinstance(value, np.ndarray):
            if value.dtype.kind not in "OT":
                return {"array": self._store(value, path)}
            return {"objects": self.encode(value.ravel().tolist(), path), "shape": [*value.shape]}
        if sparse.issparse(value) and value.format == "csr":
            parts = self.encode([value.data, value.indices, value.indptr, value.shape], path)
            return {"csr_array" if isinstance(value, sparse.sparray) else "csr_matrix": parts}
        if _is_record(value):
            return {"class": type(value).__name__, "attributes": self.attributes(value, path)}
        if self.foreign is not None:
            self.foreign.append(value)
            return {"foreign": len(self.foreign) - 1}
        return self.encode(_plain(value, path), path)

    def _store(self, array: np.ndarray, path: str) -> str:
        name = self._names.setdefault(id(array), path)
        self.arrays[name] = array
        return name


def _plain(value: Any, path: str) -> Any:
    """The nearest value that a file can hold."""
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # the fit has already drawn from it
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__array__"):
        return np.asarray(value)
    raise TypeError(
        f"Cannot save {path}: a model file holds no code, so it cannot hold a "
        f"{type(value).__name__}. Replace it with set_params, or use pickle."
    )


class Decoder:
    """The inverse of Encoder. It trusts nothing in its input."""

    def __init__(self, arrays: Mapping[str, np.ndarray], foreign: list[object]) -> None:
        self.arrays = arrays
        self.foreign = foreign

    def fill(self, record: object, attributes: dict[str, Any]) -> None:
        vars(record).update({name: self.decode(value) for name, value in attributes.items()})
        if hasattr(type(record), "_check_state"):
            type(record)._check_state(record)  # type: ignore[attr-defined]

    def decode(self, node: Any) -> Any:
        match node:
            case list():
                return [self.decode(item) for item in node]
            case {"float": text}:
                return float(text)
            case {"tuple": items}:
                return tuple(self.decode(items))
            case {"dict": pairs}:
                return dict(self.decode(pairs))
            case {"scalar": name}:
                return self.arrays[name][()]
            case {"array": name}:
                return self.arrays[name]
            case {"objects": items, "shape": shape}:
                return np.fromiter(self.decode(items), dtype=object).reshape(shape)
            case {"csr_array": parts}:
                return self._sparse(sparse.csr_array, parts)
            case {"csr_matrix": parts}:
                return self._sparse(sparse.csr_matrix, parts)
            case {"class": name, "attributes": attributes}:
                record: object = object.__new__(_record_class(name))
                self.fill(record, attributes)
                return record
            case {"foreign": index}:
                return self.foreign[index]
            case dict():
                raise ValueError(f"unknown entry {sorted(node)}")
        return node

    def _sparse(self, kind: type, parts: list[Any]) -> Any:
        *arrays, shape = self.decode(parts)
        matrix = kind(tuple(arrays), shape=shape)
        matrix.check_format(full_check=True)
        return matrix
