"""Training a restricted Boltzmann machine, and fine-tuning a network."""

import importlib
import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks import calls, datasets
from benchmarks.data import Data, Dataset
from benchmarks.spec import Call, Family, Quality, Workload

EPOCHS = 3


def rbm(module: str, units: int, batch_size: int, data: Data) -> Call:
    model = importlib.import_module(module).BernoulliRBM(
        units, batch_size=batch_size, n_iter=EPOCHS, random_state=0
    )
    return Call(lambda: model.fit(data.X))


def pseudo_likelihood_loss(data: Data, model: Any) -> float:
    """The mean of -log p(a column | the others), over 0/1 rows drawn from the held-out ones."""
    weights, total = model.components_.T.astype(np.float64), 0.0
    chances = data.X_test[:100]
    rows = (np.random.default_rng(0).random(chances.shape) < chances).astype(np.float64)
    for v in rows:
        inputs, flips = v @ weights + model.intercept_hidden_, 1 - 2 * v
        gains = np.logaddexp(0, inputs + flips[:, None] * weights) - np.logaddexp(0, inputs)
        total += np.logaddexp(0, flips * model.intercept_visible_ + gains.sum(axis=1)).mean()
    return total / len(rows)


def training(name: str, dataset: Dataset, units: int, batch_size: int) -> Workload:
    return Workload(
        f"RBM, batches of {batch_size}",
        f"{name}, {units} units",
        dataset,
        {
            "classica": partial(rbm, "classica", units, batch_size),
            "scikit-learn": partial(rbm, "sklearn.neural_network", units, batch_size),
        },
        Quality("Pseudo-likelihood loss", pseudo_likelihood_loss, 0.02, "scikit-learn"),
        target=5 if batch_size == 10 else 3,
    )


def network(library: str, sizes: tuple[int, ...], data: Data) -> Call:
    kind = "Classifier" if data.is_classification else "Regressor"
    if library == "classica":
        model = getattr(importlib.import_module("classica"), f"DBN{kind}")(pretrain=False)
    else:
        make = getattr(importlib.import_module("sklearn.neural_network"), f"MLP{kind}")
        model = make(activation="logistic")
    model.set_params(
        hidden_layer_sizes=sizes,
        learning_rate_init=0.003,
        batch_size=200,
        max_iter=5,
        early_stopping=False,
        random_state=0,
    )

    def run() -> Any:
        with warnings.catch_warnings(action="ignore"):  # that five epochs don't converge
            return model.fit(data.X, data.y)

    output = "predict_proba" if data.is_classification else "predict"
    return Call(run, lambda fitted: getattr(fitted, output)(data.X_test))


def fine_tuning(name: str, dataset: Dataset, sizes: tuple[int, ...]) -> Workload:
    is_regression = dataset.task == "regression"
    loss = ("RMSE", calls.error) if is_regression else ("Log-loss", calls.log_loss)
    return Workload(
        "DBN fine-tuning",
        f"{name}, layers of {' and '.join(map(str, sizes))}",
        dataset,
        {library: partial(network, library, sizes) for library in ("classica", "scikit-learn")},
        Quality(*loss, slack=0.02, reference="scikit-learn"),
    )


def standardised(data: Data) -> Data:
    mean, scale = data.X.mean(axis=0), data.X.std(axis=0)
    return replace(data, X=(data.X - mean) / scale, X_test=(data.X_test - mean) / scale)


def in_float64(data: Data) -> Data:
    return replace(data, X=data.X.astype(np.float64))


def dummies(data: Data) -> Data:
    return replace(data, X=data.X[:, :-2].copy(), X_test=data.X_test[:, :-2].copy())


FASHION = datasets.fashion.split().rows(20_000, test=5_000)
FEWER = datasets.fashion.split().rows(5_000, test=100)
DUMMIES = datasets.one_hot.split().rows(20_000, test=100).map(dummies)

FAMILY = Family(
    title="RBMs and deep belief networks",
    notes=(
        f"An RBM trains for {EPOCHS} epochs of persistent contrastive divergence from a learning "
        "rate of 0.1, which classica lowers at the end. Fine-tuning is 5 epochs of Adam from "
        "random weights, in batches of 200, against scikit-learn's MLP with the same logistic "
        "layers."
    ),
    peers={"scikit-learn": ["scikit-learn"]},
    workloads=[
        training("fashion, 20,000 rows", FASHION, 256, 64),
        training("fashion, 5,000 rows of float64", FEWER.map(in_float64), 256, 64),
        training("28 dummies of one-hot, 20,000 rows", DUMMIES, 64, 64),
        training("fashion, 5,000 rows", FEWER, 256, 10),
        training("fashion, 5,000 rows of float64", FEWER.map(in_float64), 256, 10),
        training("28 dummies of one-hot, 20,000 rows", DUMMIES, 64, 10),
        fine_tuning("fashion, 20,000 rows", FASHION, (256, 128)),
        fine_tuning("diamonds", datasets.diamonds.split().map(standardised), (256, 128)),
        fine_tuning("fashion-50", datasets.fashion_50.split().map(standardised), (100,)),
    ],
)
