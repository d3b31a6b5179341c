import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special

import classica as cl
from tests.linear.reference import DATA, R, X, assert_six_digits

FITS = {
    "ols": (cl.LinearRegression, DATA.spend, None),
    "wls": (cl.LinearRegression, DATA.spend, DATA.w),
    "logit": (cl.LogisticRegression, DATA.buys, None),
}


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("errors", ["HC0", "HC1", "HC2", "HC3", "cluster"])
def test_robust_errors_match_sandwich(name, errors):
    kind, y, weights = FITS[name]
    options = {"cluster": "shop"} if errors == "cluster" else {"errors": errors}
    summary = kind().fit(X, y, weights).summary(DATA, y, weights, **options)
    assert_six_digits(summary.std_error, R[f"{name}_errors"][errors])


def test_multinomial_sandwich_is_classical_on_a_saturated_table():
    model = cl.LogisticRegression().fit(X[["region"]], DATA.plan)
    classical = model.summary().std_error
    assert_six_digits(model.summary(X, DATA.plan, errors="HC0").std_error, classical)
    by_row = model.summary(X, DATA.plan, cluster=np.arange(120)).std_error
    assert_six_digits(by_row, classical * np.sqrt(120 / 119))


def test_joint_test_and_intervals_match_r():
    model = cl.LinearRegression().fit(X, DATA.spend)
    tests = model.summary().joint_tests
    assert tests.terms == ["region"]
    assert_six_digits([tests.statistic, tests.p_value], R["region_test"])
    assert_six_digits(model.predict_interval(X[:3], "confidence", level=0.9), R["confidence"])
    assert_six_digits(model.predict_interval(X[:3]), R["prediction"])


def draw(case, rng):
    """A summary, whose second coefficient is truly 0.5."""
    x = rng.normal(size=(300 if case in ("logistic", "cluster") else 40, 2))
    eta, noise = 0.5 * x[:, 0], rng.normal(size=len(x))
    if case == "logistic":
        return cl.LogisticRegression().fit(x, rng.random(300) < special.expit(eta)).summary()
    if case == "classical":
        return cl.LinearRegression().fit(x, eta + noise).summary()
    if case == "robust":
        y = eta + noise * (0.3 + np.abs(x[:, 0]))
        return cl.LinearRegression().fit(x, y).summary(x, y)
    groups = np.arange(300) % 60
    x = x + rng.normal(size=(60, 2))[groups]
    y = 0.5 * x[:, 0] + noise + rng.normal(size=60)[groups]
    return cl.LinearRegression().fit(x, y).summary(x, y, cluster=groups)


@pytest.mark.parametrize("case", ["classical", "robust", "cluster", "logistic"])
def test_intervals_cover_95_percent(case):
    rng = np.random.default_rng(0)
    summaries = [draw(case, rng) for _ in range(1000)]
    covered = np.mean([s.ci_low[1] < 0.5 < s.ci_high[1] for s in summaries])
    assert covered == pytest.approx(0.95, abs=0.021)  # three standard errors


def test_prediction_intervals_cover_95_percent():
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        x = rng.normal(size=(60, 2))
        y = x[:, 0] + rng.normal(size=60)
        low, high = cl.LinearRegression().fit(x[:10], y[:10]).predict_interval(x[10:]).T
        covered.append((low < y[10:]) & (y[10:] < high))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.01)


def test_odds_ratios_and_sentences_use_the_chosen_unit():
    model = cl.LogisticRegression().fit(X, DATA.buys.map({0: "no", 1: "yes"}))
    summary = model.summary(units={"age": 10})
    ratios = np.exp(np.array(R["logit"]["estimate"]) * [1, 10, 1, 1, 1, 1])
    assert_six_digits(summary.odds_ratio, ratios)
    assert_six_digits(summary.odds_ratio_high[1], np.exp(10 * summary.ci_high[1]))
    odds = "multiplies the odds of buys = 'yes' by"
    assert summary.sentences[1].startswith(f"A rise of 10 in age {odds} {ratios[1]:.4g}")
    assert summary.sentences[3].startswith(f"Having region 'north' rather than 'east' {odds}")
    assert summary.sentences[5].startswith(f"Having member 1 rather than 0 {odds}")
    assert "log odds of 'yes' against 'no'" in str(summary)
    assert "region = east" in str(summary)
    with pytest.raises(ValueError, match="'height'"):
        model.summary(units={"height": 10})


def test_a_penalised_fit_shows_estimates_only():
    summary = cl.LogisticRegression(C=1).fit(X, DATA.buys).summary(X, DATA.buys)
    assert np.isfinite(summary.estimate).all()
    assert np.isnan([summary.std_error, summary.p_value, summary.ci_low]).all()
    assert "penalty" in str(summary)


def test_names_stay_text_in_html():
    name = "<script>"
    frame = pd.DataFrame({name: X.region.replace("east", name), "<b>": X.age, "<i>": X.age})
    model = cl.LinearRegression().fit(frame, DATA.spend.rename(name))
    for page in (model.summary()._repr_html_(), model.check(frame, DATA.spend)._repr_html_()):
        assert "&lt;i&gt;" in page
        assert not any(tag in page for tag in (name, "<b>", "<i>"))


@pytest.mark.parametrize("backend", ["pandas", "polars"])
def test_frame_holds_the_arrays(backend):
    summary = cl.LinearRegression().fit(X, DATA.spend).summary()
    assert_six_digits(summary.to_frame(backend)["p_value"].to_numpy(), R["ols"]["p_value"])
    assert_six_digits(summary.importance, np.abs(R["ols"]["statistic"]))


def test_a_saved_model_explains_itself_without_its_rows(tmp_path):
    many = DATA.sample(20_000, replace=True, random_state=0)
    model = cl.LogisticRegression().fit(many[X.columns], many.buys)
    model.save(tmp_path / "model")
    assert len(pickle.dumps(model)) < 5000
    assert str(cl.load(tmp_path / "model").summary()) == str(model.summary())


def test_robust_errors_refuse_other_rows():
    model = cl.LinearRegression().fit(X, DATA.spend)
    with pytest.raises(ValueError, match="not the rows of the fit"):
        model.summary(X[:100], DATA.spend[:100])
    with pytest.raises(ValueError, match="need the training rows"):
        model.summary(errors="HC1")
