"""Tables as people save them give the clean result, or a message with the column and the cause."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import classica as cl
from classica.data.intake import learn_table, read_table


@pytest.fixture(params=[pd.read_csv, pl.read_csv], ids=["pandas", "polars"])
def read(request):
    return lambda header, lines: request.param(io.StringIO("\n".join([header, *lines])))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (['"39,1"', '"40,2"', "41"], "numbers, such as '(39,1|40,2)'"),
        (['"$1,200"', "$30"], "numbers"),
        (["12%", "7.5%"], "numbers"),
        (["2007", "2008", "?", "?", "?"], r"numbers.*the others: '\?'"),
        (["1", "2", "n.a.", "#DIV/0!"], "numbers"),
        (["2007-11-11", "2007-11-12 10:00"], "dates"),
        (["11.11.2007", "-"], "dates"),
        (["11 Nov 2007", '"Nov 12, 2007"', "13-Nov-07"], "dates"),
        ([f"{180 + k} mm" for k in range(25)], "numbers with a unit"),
        ([f"14:{k:02}" for k in range(25)], "times"),
        (["male", "Male", "female"], "letter case.*'Male' and 'male'"),
        (["New York", "New  York"], "spacing"),
        (["male", "male."], "final stop"),
        (["male", "\uff4dale"], "letter case"),
    ],
)
def test_false_categories_are_refused(read, cells, cause):
    frame = read("k,c", [f"1,{cell}" for cell in cells * 3])
    with pytest.raises(ValueError, match=f"Column 'c' .*{cause}"):
        learn_table(frame)
    assert len(learn_table(frame, categorical=["c"]).schema.levels[1]) == len(set(cells))


@pytest.mark.parametrize(
    "levels", [["0", "1", "2", "3+"], ["36 months", "60 months"], ["+", "-"], ["A1", "B2"]]
)
def test_fair_levels_are_taken(read, levels):
    assert learn_table(read("c", levels * 10)).schema.levels[0].values == levels


def test_identifiers_are_refused(read):
    with pytest.raises(ValueError, match="'c' has 30 distinct values in 30 rows"):
        learn_table(read("c", [f"id{k}" for k in range(30)]))


def test_wrong_separator_is_named(read):
    with pytest.raises(ValueError, match="wrong separator.*';'"):
        learn_table(read("island;mass", ["Dream;3750", "Biscoe;5000"]))


def test_stray_spaces_give_the_clean_table(read):
    clean = learn_table(read("k,c", ["1,a b", "1,c", "1,a b", "1,"]))
    messy = read("k,c", ["1, a b", "1,c\xa0", "1,a b ", "1,  "])
    assert learn_table(messy).schema.levels[1].values == ["a b", "c"]
    for table in (learn_table(messy), read_table(messy, clean.schema)):
        np.testing.assert_array_equal(table.column(1), clean.column(1))


def test_new_rows_in_another_case_are_read_with_a_warning(read):
    schema = learn_table(read("c", ["Dream", "Biscoe"])).schema
    with pytest.warns(cl.UnseenLevelWarning, match="'c'.*'DREAM'. They are read as 'Dream'"):
        assert read_table(read("c", ["DREAM", "Biscoe"]), schema).column(0).tolist() == [1, 0]


def test_a_case_that_could_be_two_levels_is_unseen(read):
    schema = learn_table(read("c", ["AA", "aa"]), categorical=["c"]).schema
    with pytest.warns(cl.UnseenLevelWarning, match="not seen in fit: 'Aa'"):
        assert np.isnan(read_table(read("c", ["Aa"]), schema).column(0)).all()


def test_text_among_new_numbers_is_named(read):
    schema = learn_table(read("c", ["1"])).schema
    with pytest.raises(ValueError, match="'c' must hold numbers.*such as 'lost'"):
        read_table(read("c", ["1", "2", "3", "4", "lost"]), schema)


@pytest.mark.parametrize(
    ("model", "last_line", "cause"),
    [
        (cl.DecisionTreeClassifier, ",,", "'kind'.*missing"),
        (cl.DecisionTreeClassifier, "3,n/a,1", "'kind'.*missing"),
        (cl.DecisionTreeClassifier, "3,yes ,1", "'kind'.*spacing"),
        (cl.DecisionTreeClassifier, "3,Yes,1", "'kind'.*letter case"),
        (cl.DecisionTreeRegressor, ",,", "'mass'.*missing"),
        (cl.DecisionTreeRegressor, '3,no,"1,5"', "'mass'.*numbers.*'1,5'"),
    ],
)
def test_untidy_targets_are_refused(read, model, last_line, cause):
    frame = read("x,kind,mass", ["1,yes,5", "2,no,6", last_line])
    with pytest.raises(ValueError, match=cause):
        model().fit(frame[["x"]], frame["kind" if model is cl.DecisionTreeClassifier else "mass"])


def test_declared_classes_stay_apart():
    y = pd.Series(["a", "A", "NA"], dtype="category")
    X = [[0], [1], [2]]
    assert cl.DecisionTreeClassifier().fit(X, y).predict(X).tolist() == y.tolist()
