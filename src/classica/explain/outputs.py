"""What is explained: a model's output as numbers, and the name of their scale."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from classica.data.table import Table
from classica.data.targets import read_numbers
from classica.ensemble.boosting_base import TWEEDIE
from classica.errors import listing
from classica.linear.glm.inputs import Observed
from classica.linear.solvers.likelihood import Likelihood
from classica.model import Model
from classica.rules import one_of
from classica.tree.growing import _AveragedTrees

_RESPONSE_METHOD = one_of("auto", "predict_proba", "decision_function")


def require_fitted(model: Any, caller: str) -> None:
    if not isinstance(model, Model):
        raise TypeError(
            f"{caller} takes a fitted classica model; got {type(model).__name__}. From a pipeline "
            "or a search, pass the model inside, with the rows as they reach it."
        )
    model._require_fitted()


def read_rows(model: Any, X: Any, caller: str, inputs: dict[str, Any]) -> tuple[Any, Table]:
    """The rows, and a predictor that finds any offset or exposure in `inputs` beside them."""
    require_fitted(model, caller)
    if not (is_classifier(model) or is_regressor(model)):
        raise TypeError(f"{caller} is for classifiers and regressors, not {type(model).__name__}.")
    require_inputs(model, inputs, caller)
    table = model._read_table(X)
    if not (inputs := {kind: values for kind, values in inputs.items() if kind != "trials"}):
        return model, table
    aside, sources = dict(table.aside), dict(model.inputs_.sources)
    for kind, values in inputs.items():
        sources[kind] = f"({kind})"
        values = values if np.ndim(values) else np.full(table.n_rows, values)
        aside[sources[kind]] = read_numbers(values, table.n_rows, kind)
    model = copy.copy(model)
    model.inputs_ = replace(model.inputs_, sources=sources)
    return model, replace(table, aside=aside)


def read_likelihood(
    model: Any, X: Any, y: Any, sample_weight: Any, caller: str, inputs: dict[str, Any]
) -> Likelihood:
    """The rows and their targets, as a linear model's fit would see them."""
    require_inputs(model, inputs, caller)
    model._require_one_target()
    return model._rows(X, Observed(y, **inputs) if hasattr(model, "inputs_") else y, sample_weight)


def require_inputs(model: Any, inputs: dict[str, Any], caller: str) -> None:
    allowed = ("offset", "exposure", "trials") if hasattr(model, "inputs_") else ()
    if unknown := [name for name in inputs if name not in allowed]:
        raise TypeError(f"{caller} has no option {unknown[0]!r} for {type(model).__name__}.")


@dataclass
class Output:
    """Of two classes only the second has an output, since it settles the first's."""

    scale: str
    names: list[str] | None  # of the classes; None for a regression
    method: Callable[[Table], np.ndarray]
    # For a tree model, the output as a multiple of the sums of its trees and any offset, or else
    # as a function of them.
    factor: float | None = None
    of_sums: Callable[[np.ndarray], np.ndarray] | None = None

    @classmethod
    def of(cls, model: Any, link: bool = False) -> "Output":
        """The probability or the prediction; with `link`, the score that it is a function of."""
        output = (cls._of_classifier if is_classifier(model) else cls._of_regressor)(model, link)
        if hasattr(model, "trees_") and output.of_sums is None:
            output.factor = 1 / len(model.trees_) if isinstance(model, _AveragedTrees) else 1.0
        return output

    @classmethod
    def named(cls, model: Any, response_method: str) -> "Output":
        _RESPONSE_METHOD.check("response_method", response_method)
        output = cls.of(model, link=response_method == "decision_function")
        is_response = output.scale in ("prediction", "probability")
        has_it = (
            output.scale == "probability" if response_method == "predict_proba" else not is_response
        )
        if response_method != "auto" and not has_it:
            raise ValueError(
                f'This {type(model).__name__} has no {response_method}. Use response_method="auto".'
            )
        return output

    @classmethod
    def _of_regressor(cls, model: Any, link: bool) -> "Output":
        if hasattr(model, "baseline_") and model._loss_[0] == TWEEDIE:
            if link:
                return cls("log of the mean", None, model._scores)
            return cls("prediction", None, model.predict, of_sums=np.exp)
        if link and hasattr(model, "predict_link") and model.evidence_.family.link != "identity":
            return cls(f"{model.evidence_.family.link} of the mean", None, model.predict_link)
        return cls("prediction", None, model.predict)

    @classmethod
    def _of_classifier(cls, model: Any, link: bool) -> "Output":
        labels = [str(label) for label in model.classes_]
        names = labels[1:] if len(labels) == 2 else labels
        has_scores = hasattr(model, "decision_function")
        if hasattr(model, "predict_proba") and not (link and has_scores):
            of_sums = model._probabilities if has_scores and hasattr(model, "trees_") else None
            return cls("probability", names, model.predict_proba, of_sums=of_sums)
        if len(labels) > 2 and getattr(model, "decision_function_shape", None) == "ovo":
            names = [f"{first} against {second}" for first, second in combinations(labels, 2)]
        is_logistic = hasattr(model, "layout_") or getattr(model, "loss", None) == "log_loss"
        return cls(
            "log odds" if is_logistic else "decision function", names, model.decision_function
        )

    def __call__(self, table: Table) -> np.ndarray:
        """Rows by outputs."""
        return self.kept(np.asarray(self.method(table), np.float64).reshape(table.n_rows, -1))

    def from_sums(self, sums: np.ndarray) -> np.ndarray:
        """Rows by outputs, from a tree model's sums."""
        return self.kept(sums * self.factor if self.of_sums is None else self.of_sums(sums))

    def kept(self, values: np.ndarray) -> np.ndarray:
        return values if self.names is None else values[..., -len(self.names) :]

    def labels(self, n_outputs: int) -> list[str] | None:
        if self.names is None and n_outputs > 1:
            return [f"output {k}" for k in range(n_outputs)]
        return self.names


def output_position(names: list[str] | None, output: Any) -> int:
    """An output's place among `names`, from its label or, failing that, its position."""
    names = names or []
    if output is not None and str(output) in names:
        return names.index(str(output))
    if len(names) <= 1:
        if output is not None:
            only = f", for {names[0]!r}" if names else ""
            raise ValueError(f"There is just one output{only}; got {output!r}.")
        return 0
    if not isinstance(output, int | np.integer) or not 0 <= output < len(names):
        raise ValueError(f"Choose an output from {listing(names, 20)}; got {output!r}.")
    return int(output)
