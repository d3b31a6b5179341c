"""What the linear models share: formulas, the design, and the linear predictor."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from classica._core import Context
from classica.data.intake import declared_positions, learn_table
from classica.data.schema import Schema
from classica.data.table import Table
from classica.errors import listing
from classica.linear.inference.evidence import Evidence
from classica.linear.matrix.design import Design
from classica.linear.matrix.expressions import Expression
from classica.linear.matrix.formula import Formula, column_values
from classica.linear.matrix.layout import Layout
from classica.model import Predictor
from classica.rules import FLAG, NONE, TEXT
from classica.runtime.progress import running

LINEAR_RULES = {"fit_intercept": FLAG, "formula": NONE | TEXT}


@contextmanager
def reporting_bad_numbers(table: Table, context: Context) -> Iterator[None]:
    """Solvers meet a NaN or an infinity in their sums, which spares a pass to look for one."""
    try:
        yield
    except FloatingPointError:
        table.require_finite(context)
        raise ValueError(
            "The squares of the values in X or y overflow. Rescale the largest columns."
        ) from None


class _LinearModel(Predictor):
    """`coef_` has a value for each name in `coef_names_`."""

    fit_intercept: bool
    formula: str | None
    categorical_features: Any
    n_jobs: int | None

    coef_: np.ndarray
    intercept_: Any
    layout_: Layout
    evidence_: Evidence

    @property
    def coef_names_(self) -> list[str]:
        """What each coefficient multiplies, such as "age" or "island[Dream]"."""
        self._require_fitted()
        return self.layout_.names(self.schema_)[self.layout_.intercept :]

    @property
    def aliased_(self) -> list[str]:
        """The columns that earlier ones explain entirely. Their coefficients are 0."""
        self._require_fitted()
        names = self.layout_.names(self.schema_)
        return [names[j] for j in self.evidence_.aliases]

    def _learn_rows(
        self, X: Any, y: Any, sample_weight: Any, aside: Sequence[str] = ()
    ) -> tuple[Table, Any, str]:
        """Set `schema_` and `layout_`. Returns the table, y as it came, and the name of y.

        The table may still hold a NaN, which `_solving` reports.
        """
        if self.formula is None:
            self.layout_ = Layout(bool(self.fit_intercept))
            return (
                self._learn_table(X, sample_weight, aside=aside, check=False),
                y,
                name_of_target(y),
            )
        frame = nw.from_native(X, pass_through=True)
        labels = frame.columns if isinstance(frame, nw.DataFrame) else None
        if labels is None:
            names = self._learn_table(X, check=False).schema.names
        else:
            names = [str(label) for label in labels]
        formula, declared = self._read_formula(labels or names, aside)
        y = self._response(X, y)
        if labels is not None:
            # The frame's other columns may hold anything.
            used = {*formula.columns, *aside} or {names[0]}
            X = frame[:, [j for j, name in enumerate(names) if name in used]].to_native()
            declared = [labels[names.index(name)] for name in declared]
        table = learn_table(X, sample_weight, declared, aside, missing_is_level=True)
        self.schema_ = table.schema
        formula.learn(table)
        return table, y, name_of_target(y, formula.response)

    def _read_formula(self, labels: list[Any], aside: Sequence[str]) -> tuple[Formula, list[str]]:
        """Set `layout_`. Returns the formula, and the names of its columns declared categorical."""
        names = [str(label) for label in labels]
        formula = self._parse_formula([name for name in names if name not in aside])
        _require_columns(formula.columns, names)
        declared = _declared_names(self.categorical_features, labels)
        self.layout_ = Layout(bool(self.fit_intercept) and formula.has_intercept, formula)
        return formula, [n for n in declared + formula.declared_categorical if n in formula.columns]

    def _parse_formula(self, available: list[str]) -> Formula:
        assert self.formula is not None
        return Formula.parse(self.formula, available)

    def _response(self, X: Any, y: Any) -> Any:
        """y, or if that is None, the left side of the formula."""
        text = self.layout_.formula and self.layout_.formula.response
        if not text:
            return y
        expression = Expression(text)
        if y is not None:
            if expression.column is None:
                raise ValueError(
                    f"The formula computes the response as {text!r}, and y is given too. Leave "
                    "out y, or the left side of the formula."
                )
            return y
        frame = nw.from_native(X, pass_through=True)
        names = list(map(str, frame.columns)) if isinstance(frame, nw.DataFrame) else []
        _require_columns(expression.columns, names)
        used = frame[:, [names.index(name) for name in dict.fromkeys(expression.columns)]]
        if expression.column is not None:
            return used.get_column(used.columns[0]).to_numpy()
        table = learn_table(used.to_native())
        return expression.evaluate(lambda name: column_values(table, name), {})

    @contextmanager
    def _solving(self, table: Table, steps: int | None = None) -> Iterator[Design]:
        """The centred design of the training rows. A bad number in them is reported by name."""
        with running(self.n_jobs, getattr(self, "verbose", False), steps) as context:
            design = self.layout_.design(table, context).densified().centre(table.weights)
            if not design.width:
                raise ValueError("The model has no terms and no intercept. Add one.")
            with reporting_bad_numbers(table, context):
                yield design

    def _set_coefs(self, design: Design, coefs: np.ndarray) -> None:
        """Set `coef_` and `intercept_` from the shifted design's vector, or matrix of outputs."""
        raw = design.unshift(coefs)
        self.coef_ = np.ascontiguousarray(raw[..., design.intercept :])
        intercept = raw[..., 0].copy() if design.intercept else np.zeros(raw.shape[:-1])
        self.intercept_ = intercept if raw.ndim == 2 else np.float64(intercept)

    def _linear_predictor(self, table: Table) -> np.ndarray:
        """A value for each row, or rows x outputs if `coef_` is 2-D."""
        context = self._context()
        design = self.layout_.design(table, context)
        coefs = np.empty((*self.coef_.shape[:-1], design.width))
        coefs[..., :1] = np.asarray(self.intercept_)[..., None]
        coefs[..., design.intercept :] = self.coef_
        predicted = design.predict(coefs)
        if not np.isfinite(predicted).all():
            table.require_finite(context)
        return predicted

    def _check_fitted_state(self) -> None:
        width = self.layout_.width(self.schema_)
        if self.coef_.shape[-1] != width - self.layout_.intercept or self.coef_.ndim > 2:
            raise ValueError("the coefficients and the columns disagree")
        if np.shape(self.intercept_) != self.coef_.shape[:-1] or len(self.evidence_.shift) != width:
            raise ValueError("the coefficients and the intercept disagree")


def name_of_target(y: Any, response: str | None = None) -> str:
    if response is not None:
        return Expression(response).column or response
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name else "y"


def _require_columns(wanted: list[str], names: list[str]) -> None:
    if unknown := [name for name in wanted if name not in names]:
        has = (
            f"Its columns are {listing(names, 20)}." if names else "Pass y, or a frame that has it."
        )
        raise ValueError(f"The formula names {listing(unknown)}, which X lacks. {has}")


def _declared_names(categorical: Any, labels: list[Any]) -> list[str]:
    schema = Schema(len(labels), labels)
    return [str(labels[j]) for j in declared_positions(categorical, schema)]
