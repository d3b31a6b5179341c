"""What is explained: a model's output as numbers, and the name of their scale."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from classica.data.table import Table
from classica.model import Model


def require_fitted(model: Any, caller: str) -> None:
    if not isinstance(model, Model):
        raise TypeError(
            f"{caller} takes a fitted classica model; got {type(model).__name__}. From a pipeline "
            "or a search, pass the model inside, with the rows as they reach it."
        )
    model._require_fitted()


def require_predictor(model: Any, caller: str) -> None:
    require_fitted(model, caller)
    if not (is_classifier(model) or is_regressor(model)):
        raise TypeError(f"{caller} is for classifiers and regressors, not {type(model).__name__}.")


@dataclass
class Output:
    """Of two classes only the second has an output, since it settles the first's."""

    scale: str
    names: list[str] | None  # of the classes; None for a regression
    method: Callable[[Table], np.ndarray]

    @classmethod
    def of(cls, model: Any, link: bool = False) -> "Output":
        """The probability or the prediction; with `link`, the score that it is a function of."""
        if not is_classifier(model):
            return cls("prediction", None, model.predict)
        names = [str(label) for label in model.classes_]
        has_scores, has_chances = (
            hasattr(model, "decision_function"),
            hasattr(model, "predict_proba"),
        )
        shown = names[1:] if len(names) == 2 else names
        if has_chances and not (link and has_scores):
            return cls("probability", shown, model.predict_proba)
        if len(names) > 2 and getattr(model, "decision_function_shape", None) == "ovo":
            shown = [f"{first} against {second}" for first, second in combinations(names, 2)]
        scale = "log odds" if _scores_are_log_odds(model) else "decision function"
        return cls(scale, shown, model.decision_function)

    def __call__(self, table: Table) -> np.ndarray:
        """Rows by outputs."""
        return self.kept(np.asarray(self.method(table), np.float64).reshape(table.n_rows, -1))

    def kept(self, values: np.ndarray) -> np.ndarray:
        return values if self.names is None else values[..., -len(self.names) :]

    def labels(self, n_outputs: int) -> list[str] | None:
        if self.names is None and n_outputs > 1:
            return [f"output {k}" for k in range(n_outputs)]
        return self.names


def _scores_are_log_odds(model: Any) -> bool:
    return hasattr(model, "evidence_") or getattr(model, "loss", None) == "log_loss"
