"""What every estimator shares: parameter checks, intake, all-or-nothing fits and saving."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from classica import alternatives
from classica._core import Context
from classica.data.intake import learn_table, read_row, read_table
from classica.data.schema import Schema
from classica.data.table import Table
from classica.files import FilePath, read_model, write_model
from classica.rules import COMMON_RULES, ParameterError, Rule
from classica.state import FORMAT_VERSION, Decoder, Encoder, check_version, saveable

Row = Mapping[Any, Any] | Sequence[Any] | np.ndarray

_Method = TypeVar("_Method", bound=Callable[..., Any])
_Value = TypeVar("_Value")


def load(path: FilePath) -> Any:
    """Open a model that `save` wrote. No code from the file is run."""
    return read_model(path)


def fitting(method: _Method) -> _Method:
    """Decorates `fit` and `partial_fit`: checks the parameters, and undoes a fit that fails.

    `fit` starts from a clean estimator unless `warm_start` is set. For the undo to hold, a fit
    replaces the arrays of an earlier fit and never writes into them.
    """

    @functools.wraps(method)
    def wrapper(self: "Model", *args: Any, **kwargs: Any) -> Any:
        self._check_parameters()
        before = dict(vars(self))
        if method.__name__ != "partial_fit" and not before.get("warm_start"):
            for name in before:
                if name.endswith("_") and not name.startswith("__"):
                    delattr(self, name)
        self._derived = {}
        try:
            return method(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before  # type: ignore[misc]
            raise
        finally:
            self._derived = {}

    return cast(_Method, wrapper)


class derived(Generic[_Value]):
    """A property computed once from the fitted state, such as a compiled predictor.

    It is dropped by each fit, and is never saved.
    """

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, model: "Model | None", owner: type | None = None) -> _Value:
        if model is None:
            return cast(_Value, self)
        try:
            return model._derived[self]
        except (AttributeError, KeyError):
            pass
        model._require_fitted()
        return model._derived.setdefault(self, self.compute(model))


class Model(BaseEstimator):
    """The base of every estimator. Fitted attributes, private ones too, end in an underscore."""

    __slots__ = ("_derived",)
    _derived: dict[object, Any]

    # A rule for each parameter that COMMON_RULES lacks.
    _rules: ClassVar[Mapping[str, Rule]] = {}
    # Whether NaN in a numeric column is a missing value, and not an error.
    _takes_missing: ClassVar[bool] = False

    schema_: Schema

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("classica.") and not cls.__name__.startswith("_"):
            saveable(cls)

    def __new__(cls, *_: Any, **parameters: Any) -> Self:
        cls._refuse_lacking(parameters)
        return super().__new__(cls)

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters by name. They are checked by the next fit."""
        self._refuse_lacking(parameters)
        return super().set_params(**parameters)

    @classmethod
    def _refuse_lacking(cls, names: Iterable[str]) -> None:
        """Say what to write in place of a parameter that only scikit-learn's class has."""
        for name in names:
            advice = alternatives.for_parameter(cls.__name__, name)
            if advice and name not in cls._get_param_names():
                raise ParameterError(f"{cls.__name__} has no parameter {name!r}. {advice}")

    def save(self, path: FilePath) -> None:
        """Write the fitted model to a file, which `classica.load` opens."""
        self._require_fitted()
        write_model(self, path)

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in fit."""
        self._require_fitted()
        return self.schema_.n_columns + len(self.schema_.aside)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The column names seen in fit, if it was given a frame with text names."""
        self._require_fitted()
        labels = self.schema_.input_labels
        if labels is None or not all(isinstance(label, str) for label in labels):
            raise AttributeError("feature_names_in_ exists only after a fit on named columns")
        return np.array(labels, dtype=object)

    def _check_parameters(self) -> None:
        for name, value in vars(self).items():
            if rule := self._rules.get(name) or COMMON_RULES.get(name):
                rule.check(name, value)

    def _learn_table(
        self, X: Any, sample_weight: Any = None, *, aside: Sequence[str] = (), check: bool = True
    ) -> Table:
        """Read the training rows and their weights, and set `schema_`.

        Columns named in `aside`, such as an exposure, go to `table.aside` and are no features.
        With `check=False` the caller must call `table.require_finite` when it meets a bad number.
        """
        categorical = getattr(self, "categorical_features", None)
        table = learn_table(X, sample_weight, categorical, aside, not self._takes_missing)
        self.schema_ = table.schema  # type: ignore[misc]
        if check:
            table.require_finite(self._context(), allow_nan=self._takes_missing)
        return table

    def _read_table(self, X: Any, *, check: bool = True) -> Table:
        """Read new rows by the schema of the fit. A Table passes through."""
        self._require_fitted()
        table = read_table(X, self.schema_, type(self).__name__)
        if check:
            table.require_finite(self._context(), allow_nan=self._takes_missing)
        return table

    def _context(self) -> Context:
        return Context(getattr(self, "n_jobs", None) or 0)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _check_fitted_state(self) -> None:
        """Raise if a loaded model's sizes or indices disagree. The core relies on this."""

    def _check_state(self) -> None:
        self._derived = {}
        if self.__sklearn_is_fitted__():
            if not isinstance(self.schema_, Schema):
                raise ValueError("the model has no schema")
            self._check_fitted_state()

    def __sklearn_is_fitted__(self) -> bool:
        return "schema_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._takes_missing
        return tags

    def __getstate__(self) -> dict[str, Any]:
        encoder = Encoder(foreign=[])
        return {
            "format": FORMAT_VERSION,
            "attributes": encoder.attributes(self, "model"),
            "arrays": encoder.arrays,
            "foreign": encoder.foreign,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state["format"])
        Decoder(state["arrays"], state["foreign"]).fill(self, state["attributes"])


class Predictor(Model):
    """A model with `predict`."""

    def predict_one(self, row: Row) -> Any:
        """Predict for one row: a dict by column name, or a sequence in the order of the fit."""
        self._require_fitted()
        prediction = self.predict(read_row(row, self.schema_, type(self).__name__))[0]
        return prediction.item() if isinstance(prediction, np.generic) else prediction
