"""The table that r_values.R makes, and R's answers for it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

R = json.loads(Path(__file__).with_name("r_values.json").read_text())
DATA = pd.DataFrame(R["data"])
X = DATA[["age", "income", "region", "member"]]
EXPANDED = pd.get_dummies(X, drop_first=True, dtype=float).to_numpy()[:, [0, 1, 3, 4, 2]]


def assert_six_digits(actual, expected, name=""):
    np.testing.assert_allclose(np.ravel(actual), np.ravel(expected), rtol=1e-6, err_msg=name)


def assert_summary(summary, expected):
    for name, values in expected.items():
        assert_six_digits(getattr(summary, name), values, name)


def all_coefs(model):
    return np.append(model.intercept_, model.coef_)
