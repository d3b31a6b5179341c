"""Plots of fitted models, on matplotlib. Each takes `ax=` and returns what it drew on."""

from classica.plot.attributions import beeswarm, dependence, waterfall
from classica.plot.boundary import decision_boundary
from classica.plot.clustering import choice_of_k, clusters, condensed_tree, spanning_tree
from classica.plot.curves import ale, partial_dependence, terms
from classica.plot.diagnostics import residuals
from classica.plot.diagram import tree
from classica.plot.pca import biplot, scree
from classica.plot.penalties import cross_validation, lasso_path
from classica.plot.pictures import components, images
from classica.plot.regression import coefficients, effects
from classica.plot.training import importances, loss

__all__ = [
    "ale",
    "beeswarm",
    "biplot",
    "choice_of_k",
    "clusters",
    "coefficients",
    "components",
    "condensed_tree",
    "cross_validation",
    "decision_boundary",
    "dependence",
    "effects",
    "images",
    "importances",
    "lasso_path",
    "loss",
    "partial_dependence",
    "residuals",
    "scree",
    "spanning_tree",
    "terms",
    "tree",
    "waterfall",
]
