"""Why a fitted model predicts what it does, in the user's own columns."""

from classica.explain.accumulated import ale
from classica.explain.dependence import Effect, partial_dependence
from classica.explain.importance import Importances, permutation_importance
from classica.explain.shapley import ShapValues, shap_values

__all__ = [
    "Effect",
    "Importances",
    "ShapValues",
    "ale",
    "partial_dependence",
    "permutation_importance",
    "shap_values",
]
