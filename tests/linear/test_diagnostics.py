import numpy as np
import pandas as pd
import pytest
from scipy import signal, special

import classica as cl


def sound(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.uniform(0, 4, n)})
    X["g"] = rng.choice(["u", "v", "w"], n)
    return X, (X.a + X.b / 2 + (X.g == "v") - 1).to_numpy(), rng.normal(size=n), rng


def findings(X, y, kind=cl.LinearRegression, **parameters):
    return {f.assumption: f for f in kind(**parameters).fit(X, y).check(X, y)}


@pytest.mark.parametrize(("n", "repeats"), [(30, 100), (300, 40), (100_000, 1)])
def test_sound_data_gives_no_findings(n, repeats):
    alarms = 0
    for seed in range(repeats):
        X, eta, noise, rng = sound(n, seed)
        alarms += len(findings(X, eta + noise))
        if n > 100:
            alarms += len(findings(X, rng.random(n) < special.expit(eta), cl.LogisticRegression))
    assert alarms <= repeats // 40


def test_departures_too_small_to_matter_are_not_findings():
    X, eta, noise, _ = sound(100_000)
    assert not findings(X, eta + 0.03 * X.a**2 + (noise + 0.02 * noise**2) * (1 + 0.03 * X.b))


@pytest.mark.parametrize("n", [80, 50_000])
def test_a_curve_is_found_and_its_remedy_works(n):
    X, eta, noise, _ = sound(n)
    y = eta + (X.b - 2) ** 2 + noise
    assert findings(X, y)["linearity"].columns == ("b",)
    assert not findings(X, y, formula="a + bs(b, df=4) + g")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_curve_in_the_log_odds_is_found(n_classes):
    X, eta, _, rng = sound(3000)
    scores = np.c_[0 * eta, eta - (X.b - 2) ** 2, -eta][:, :n_classes]
    y = np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)
    assert findings(X, y, cl.LogisticRegression)["linearity"].columns == ("b",)


def test_several_classes_report_each_assumption_once_and_name_the_class():
    X, eta, _, rng = sound(3000)
    scores = np.c_[0 * eta, eta - 0.3 * (X.a - X.a.mean()) ** 2, eta - (X.b - 2) ** 2, -eta]
    y = np.array(list("pqrs"))[np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)]
    (finding,) = cl.LogisticRegression().fit(X, y).check(X, y)
    assert "'r' against 'p'" in finding.problem


def test_skewed_residuals():
    X, eta, _, rng = sound(5000)
    found = findings(X, eta + rng.exponential(size=5000))
    assert list(found) == ["normality"]
    assert found["normality"].figure == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("column", ["b", "g"])
def test_unequal_variances(column):
    X, eta, noise, _ = sound(500)
    spread = 0.5 + X.b if column == "b" else 1 + 2 * (X.g == "w")
    assert findings(X, eta + noise * spread)["constant variance"].columns == (column,)


def test_correlated_errors():
    X, eta, noise, _ = sound(2000)
    found = findings(X, eta + signal.lfilter([1], [1, -0.6], noise))
    assert found["independence"].figure == pytest.approx(0.6, abs=0.05)


def test_collinear_columns_have_their_vif():
    X, eta, noise, rng = sound(500)
    X = X[["a", "b"]].assign(c=X.a + 0.1 * rng.normal(size=500))
    found = findings(X, eta + noise)["multicollinearity"]
    assert set(found.columns) == {"a", "c"}
    assert found.figure == pytest.approx(np.linalg.inv(X.corr()).diagonal().max())


def test_an_influential_row_has_its_cooks_distance():
    X, eta, noise, _ = sound(200)
    y = eta + noise
    X.loc[17, "a"] = 15
    model = cl.LinearRegression().fit(X, y)
    without = cl.LinearRegression().fit(X.drop(17), np.delete(y, 17))
    distance = np.sum((model.predict(X) - without.predict(X)) ** 2) / (
        5 * model.summary().sigma ** 2
    )
    found = findings(X, y)["influence"]
    assert found.rows == (17,)
    assert found.figure == pytest.approx(distance)


def test_precision_weights_account_for_unequal_variances():
    X, eta, noise, _ = sound(2000)
    y, weights = eta + noise * (0.5 + X.b), 1 / (0.5 + X.b) ** 2
    assert not cl.LinearRegression().fit(X, y, weights).check(X, y, weights)
