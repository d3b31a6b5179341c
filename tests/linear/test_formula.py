import numpy as np
import polars as pl
import pytest

import classica as cl
from tests.linear.reference import DATA, R, X, assert_six_digits, assert_summary


@pytest.mark.parametrize(
    "region", ['reference="west"', 'Treatment("west")', 'contr.treatment(base="west")']
)
def test_transforms_interactions_and_reference_match_lm(region):
    formula = f"log(spend) ~ np.log(income) + I(age**2) + age * C(region, {region})"
    summary = cl.LinearRegression(formula=formula).fit(DATA).summary()
    assert_summary(summary, R["interaction"])
    assert summary.terms[-3:] == ["region[north]", "age:region[east]", "age:region[north]"]
    assert summary.reference_levels == {"region": "west"}


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("bs", "bs(age, df=5)"),
        ("ns", "ns(age, 4)"),
        ("poly", "poly(age, 3) * region"),
        ("cells", "region * C(member)"),
        ("nested", "region / age"),
    ],
)
def test_bases_span_what_r_spans_and_survive_saving(name, terms, tmp_path):
    cl.LinearRegression(formula=terms).fit(DATA, DATA.spend).save(tmp_path / "model")
    model = cl.load(tmp_path / "model")
    assert_six_digits(model.predict(DATA[:8]), R[name]["fitted"])
    assert_six_digits(model.predict_one(DATA.iloc[0].to_dict()), R[name]["fitted"][0])
    assert_six_digits(model.summary().aic, R[name]["aic"])


def test_only_the_named_columns_are_read():
    frame = DATA.assign(note=[f"row {i}" for i in range(120)], gaps=np.nan)
    frame = pl.from_pandas(frame.rename(columns={"age": "age in years"}))
    model = cl.LogisticRegression(formula="buys ~ `age in years` + income + region + member")
    assert_summary(model.fit(frame).summary(), R["logit"])
    assert model.coef_names_[0] == "age in years"
    assert_six_digits(model.summary(frame, cluster="shop").std_error, R["logit_errors"]["cluster"])


def test_a_dot_is_every_other_column():
    model = cl.LinearRegression(formula="spend ~ . - 1").fit(X.assign(spend=DATA.spend))
    assert_summary(model.summary(), R["no_intercept"])


def test_a_number_is_categorical_only_inside_c():
    model = cl.LinearRegression(formula="C(x0) + x0:x1").fit(
        DATA[["shop", "age"]].values, DATA.spend
    )
    assert model.coef_names_[-2:] == ["x0[20]", "x0:x1"]


def test_an_unseen_level_in_an_interaction_gets_its_average_effect():
    model = cl.LinearRegression(formula="spend ~ region * plan + age:region").fit(DATA)
    shares = X.region.value_counts(normalize=True)
    average = sum(share * model.predict(DATA.assign(region=name)) for name, share in shares.items())
    with pytest.warns(cl.UnseenLevelWarning):
        assert_six_digits(model.predict(DATA.assign(region="south")), average)


UNSAFE = [
    "print(age)",
    "I(age.sum())",
    "I(age[0])",
    "I([x for x in age])",
    "np.save('file', age)",
    "np.sqrt(age, income)",
    "bs(age, df=len(age))",
    "poly(age, 1000000000)",
    "center(age, _state={})",
    "C(region, print(1))",
]


@pytest.mark.parametrize("term", UNSAFE)
def test_only_listed_operations_are_allowed(term):
    with pytest.raises(ValueError, match="not allowed"):
        cl.LinearRegression(formula=f"spend ~ {term}").fit(DATA)


def test_a_file_whose_formula_holds_code_is_refused(tmp_path):
    model = cl.LinearRegression(formula="spend ~ log(age)").fit(DATA)
    term = f"open({str(tmp_path / 'proof')!r}, 'w')"
    model.layout_.formula.terms, model.layout_.formula.widths = [[term]], {term: 1}
    model.save(tmp_path / "model")
    with pytest.raises(cl.DamagedFileError):
        cl.load(tmp_path / "model")
    assert not (tmp_path / "proof").exists()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("spend ~ height", "names 'height'"),
        ("cost ~ age", "names 'cost'"),
        ("spend ~ log(member)", r"'log\(member\)' is missing \(NaN\) or infinite in"),
        ("spend ~ log(region)", "cannot be computed"),
        ("spend ~ C(region, reference='south')", "no level 'south'"),
        ("spend ~ age +* (", "cannot be read"),
        ("spend ~ age | region", "one set of terms"),
        ("spend ~ 0", "no terms"),
    ],
)
def test_mistakes_are_named(formula, message):
    with pytest.raises(ValueError, match=message):
        cl.LinearRegression(formula=formula).fit(DATA)
