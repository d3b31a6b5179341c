"""A saved file of each model. `python -m tests.saved_models` adds those of the current format."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from classica.state import FORMAT_VERSION
from tests.estimators import estimator_names, quick
from tests.smoke import output

FOLDER = Path(__file__).parent / "saved"


def frame():
    rng = np.random.RandomState(0)  # its stream never changes
    X = pd.DataFrame(rng.rand(120, 2), columns=["size", "age"])
    X["colour"] = rng.choice(["red", "green", "blue"], 120)
    y = 2 + X["size"] + (X["colour"] == "red") + rng.rand(120)
    return X, y, np.where(y + rng.randn(120) > 3.3, "yes", "no")


def fit_on_frame(model):
    X, y, labels = frame()
    return model.fit(X, labels if is_classifier(model) else y), X


if __name__ == "__main__":
    folder = FOLDER / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in estimator_names():
        if not (folder / f"{name}.model").exists():
            model, X = fit_on_frame(quick(name))
            model.save(folder / f"{name}.model")
            np.save(folder / f"{name}.npy", output(model, X[:10]))
