"""Every public estimator, set up to fit quickly, for the tests that hold for all of them."""

import classica as cl

# Parameters for a quick fit, by class name. An estimator that is absent here takes its defaults.
QUICK = {
    "PCA": {"n_components": 2},
    "BernoulliRBM": {"n_components": 8, "n_iter": 2, "rescale": True},
    "GaussianRBM": {"n_components": 8, "n_iter": 2},
    "DeepBeliefNetwork": {"hidden_layer_sizes": (8, 4), "pretrain_iter": 2},
    "DBNClassifier": {"hidden_layer_sizes": (16,), "pretrain_iter": 2, "tol": 0.05, "max_iter": 40},
    "DBNRegressor": {"hidden_layer_sizes": (16,), "pretrain_iter": 2, "tol": 0.05, "max_iter": 40},
    "AdaBoostClassifier": {"n_estimators": 10},
    "GradientBoostingClassifier": {"n_estimators": 20},
    "GradientBoostingRegressor": {"n_estimators": 20},
    "ExtraTreesClassifier": {"n_estimators": 10},
    "ExtraTreesRegressor": {"n_estimators": 10},
    "RandomForestClassifier": {"n_estimators": 10},
    "RandomForestRegressor": {"n_estimators": 10},
    # Two fits are compared to seven digits. A gap in the objective is the square of such an error.
    **{name: {"tol": 1e-11} for name in ("SVC", "SVR")},
    **{name: {"tol": 1e-20} for name in ("LinearSVC", "LinearSVR")},
}

RESAMPLES = dict.fromkeys(
    [
        "check_sample_weight_equivalence_on_dense_data",
        "check_sample_weight_equivalence_on_sparse_data",
    ],
    "a bootstrap makes weights equal to repeated rows in distribution only",
)
DRAWS_BATCHES = dict.fromkeys(RESAMPLES, "mini-batches are drawn in proportion to the weights")

# scikit-learn checks that cannot hold, by class name, each with its mathematical reason.
EXPECTED_FAILURES = {
    **dict.fromkeys(
        ["GaussianRBM", "DeepBeliefNetwork", "DBNClassifier", "DBNRegressor"], DRAWS_BATCHES
    ),
    "BernoulliRBM": DRAWS_BATCHES
    | dict.fromkeys(
        ["check_methods_subset_invariance", "check_methods_sample_order_invariance"],
        "score_samples draws a random column for each row",
    ),
    "RandomForestClassifier": RESAMPLES,
    "RandomForestRegressor": RESAMPLES,
    **{
        name: dict.fromkeys(RESAMPLES, "a weight lengthens a step, and a repeated row takes two")
        for name in ("SGDClassifier", "SGDRegressor")
    },
    **{
        name: {
            f"check_sample_weight_equivalence_on_{kind}_data": "the start is drawn from the rows"
            for kind in ("dense", "sparse")
        }
        for name in ("KMeans", "MiniBatchKMeans")
    },
}


def estimator_names():
    return [name for name in cl.__all__ if hasattr(getattr(cl, name), "fit")]


def quick(name):
    model = getattr(cl, name)(**QUICK.get(name, {}))
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    return model
