"""What to write in place of each scikit-learn option that classica lacks."""

_PRECOMPUTED = "For any other metric, pass the distances as X, with metric='precomputed'."
_FREE_INTERCEPT = "Leave it out: the intercept is never penalised."
_TREE_LIMITS = "Limit the trees with min_samples_leaf, max_leaf_nodes or l2_regularization."
_TO_TOLERANCE = "Leave it out: every solver runs until it meets tol."

# By the start of a class's name, and then by parameter.
_FOR_PARAMETERS = {
    ("LogisticRegression", "LinearSV"): {"intercept_scaling": _FREE_INTERCEPT},
    ("LogisticRegressionCV",): {"refit": "Leave it out: the best penalty is always refitted."},
    ("Ridge",): {"positive": "Use ElasticNet(alpha / n_rows, l1_ratio=0, positive=True)."},
    ("DecisionTree", "RandomForest", "ExtraTrees"): {
        "monotonic_cst": "Gradient boosting has monotonic constraints."
    },
    ("GradientBoosting",): {
        "init": "Leave it out. To start a regression from given scores, name a column as offset.",
        **dict.fromkeys(
            ["ccp_alpha", "min_impurity_decrease", "min_weight_fraction_leaf"], _TREE_LIMITS
        ),
    },
    ("PCA",): dict.fromkeys(
        ["iterated_power", "n_oversamples", "power_iteration_normalizer"], _TO_TOLERANCE
    ),
    ("MiniBatchKMeans",): {"init_size": "Leave it out, or pass the first centres as init."},
    ("HDBSCAN",): {"alpha": "Leave it out. Raise min_samples for a more cautious clustering."},
}

# By parameter and value; None stands for any value that is refused.
_FOR_VALUES = {
    ("criterion", "absolute_error"): "For medians, use a forest's predict_quantiles(X, 0.5), or "
    "GradientBoostingRegressor(loss='absolute_error').",
    ("loss", "exponential"): "AdaBoostClassifier minimises the exponential loss.",
    ("multi_class", "crammer_singer"): "LogisticRegression fits all classes jointly.",
    ("use_legacy_attributes", None): "C_ is one number, and scores_ is folds x ratios x Cs.",
    ("kernel", None): "For any other, pass its matrix as X, with kernel='precomputed'.",
    ("metric", None): _PRECOMPUTED,
    ("metric_params", None): _PRECOMPUTED,
}


def for_parameter(model: str, name: str) -> str | None:
    for starts, advice in _FOR_PARAMETERS.items():
        if name in advice and model.startswith(starts):
            return advice[name]
    return None


def for_value(name: str, value: object) -> str | None:
    exact = _FOR_VALUES.get((name, value)) if isinstance(value, str) else None
    return exact or _FOR_VALUES.get((name, None))
