"""What `fit` takes and refuses, and the lazy predictions."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import classica as cl
from tests.distributed.partitioned import FEATURES, both_fits, cut


@pytest.mark.parametrize("model", [cl.Ridge(), cl.ExtraTreesRegressor(1)], ids=str)
def test_levels_are_united(shops, model):
    frame = shops.astype({"region": object})
    frame.loc[:8, "region"] = None  # a whole partition
    shared, whole = both_fits(model, frame, "sales", "weight")
    assert shared.schema_.times == whole.schema_.times
    for j, levels in whole.schema_.levels.items():
        assert shared.schema_.levels[j].values == levels.values
        np.testing.assert_allclose(shared.schema_.levels[j].shares, levels.shares)


def test_parquet_files_with_a_filter_and_unknown_categories(shops, tmp_path):
    cut(shops, np.linspace(0, 1, 13)).to_parquet(tmp_path)
    rows = dd.read_parquet(tmp_path)
    rows, kept = rows[rows["sales"] > 0].astype({"region": "category"}), shops[shops["sales"] > 0]
    shared = cl.distributed.fit(cl.LinearRegression(), rows[FEATURES], rows["sales"])
    whole = cl.LinearRegression().fit(kept[FEATURES], kept["sales"])
    assert shared.coef_names_ == whole.coef_names_
    np.testing.assert_allclose(shared.coef_, whole.coef_, rtol=1e-8)


def test_x_and_y_from_separate_reads_or_after_a_shuffle(shops, tmp_path):
    cut(shops, np.linspace(0, 1, 7)).to_parquet(tmp_path / "X")
    cut(shops, np.linspace(0, 1, 7)).to_parquet(tmp_path / "y")
    apart = dd.read_parquet(tmp_path / "X")[FEATURES], dd.read_parquet(tmp_path / "y")["sales"]
    shuffled = dd.read_parquet(tmp_path / "X").shuffle("tier", ignore_index=True)
    expected = cl.Ridge().fit(shops[FEATURES], shops["sales"]).coef_
    for X, y in (apart, (shuffled[FEATURES], shuffled["sales"])):
        np.testing.assert_allclose(cl.distributed.fit(cl.Ridge(), X, y).coef_, expected, rtol=1e-8)


@pytest.mark.parametrize("y_in_memory", [False, True])
def test_unknown_chunk_sizes(y_in_memory):
    values = np.arange(300.0).reshape(100, 3) ** 0.5
    array = da.from_array(values, (20, 2))
    kept, X = values[values[:, 0] > 9], array[array[:, 0] > 9]
    model = cl.distributed.fit(cl.Ridge(), X[:, :2], kept[:, 2] if y_in_memory else X[:, 2])
    expected = cl.Ridge().fit(kept[:, :2], kept[:, 2]).predict(kept[:, :2])
    np.testing.assert_allclose(cl.distributed.predict(model, X[:, :2]).compute(), expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.assign(age=f["age"].where(f.index != 2000)), "(?s)NaN.*'age'.*partition 4"),
        (lambda f: f.assign(region=[f"shop-{i}x" for i in f.index]), "identifier"),
        (lambda f: f.assign(region=np.where(f.index < 900, "North", "north")), "differ only"),
        (lambda f: f.assign(busy=np.where(f.index < 900, "Yes", "yes")), "differ only"),
        (lambda f: f.assign(busy="no"), "only one class"),
        (lambda f: f.assign(weight=0.0), "zero in every row"),
        (lambda f: f.assign(weight=-1.0), "negative"),
        (lambda f: f.iloc[:0], "empty"),
    ],
)
def test_bad_rows(shops, spoil, message):
    rows = cut(spoil(shops))
    with pytest.raises(ValueError, match=message):
        cl.distributed.fit(cl.LogisticRegression(), rows[FEATURES], rows["busy"], rows["weight"])


def test_y_that_does_not_match_x(shops):
    X = cut(shops, (0, 0.5, 1))[["age"]]
    for y, message in [
        (cut(shops)["sales"], "2 partitions"),
        (cut(shops, (0, 0.4, 1))["sales"], "rows of X, but"),
        (cut(shops, (0, 0.5, 1))["sales"].map_partitions(lambda y: y[::-1]), "different orders"),
        (np.ones(5), "3000 rows"),
        (None, "requires y"),
    ]:
        with pytest.raises(ValueError, match=message):
            cl.distributed.fit(cl.Ridge(), X, y)


def never_computed():
    return da.ones((9, 2), chunks=3).map_blocks(lambda _: 1 / 0, meta=np.empty((0, 0)))


def test_refusals_come_before_any_row_is_read():
    X = never_computed()
    with pytest.raises(TypeError, match="SVC cannot .* GLM, .*GradientBoostingRegressor"):
        cl.distributed.fit(cl.SVC(), X, X[:, 0])
    with pytest.raises(TypeError, match="no argument 'exposure'"):
        cl.distributed.fit(cl.Ridge(), X, X[:, 0], exposure=X[:, 1])
    with pytest.raises(ValueError, match="alpha"):
        cl.distributed.fit(cl.Ridge(-1), X, X[:, 0])
    with pytest.raises(TypeError, match="must be a Dask"):
        cl.distributed.fit(cl.Ridge(), np.ones((9, 2)), X[:, 0])


def test_predictions_are_lazy():
    model = cl.KMeans(3, random_state=0).fit(np.arange(20.0).reshape(10, 2))
    assert cl.distributed.predict(model, never_computed()).chunks == ((3, 3, 3),)
    assert cl.distributed.transform(model, never_computed()).chunks == ((3, 3, 3), (3,))


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (cl.LogisticRegression(formula="log(age) + region"), "predict"),
        (cl.GradientBoostingClassifier(2), "predict_proba"),
        (cl.KNeighborsClassifier(), "predict"),
        (cl.PCA(2), "transform"),
    ],
    ids=str,
)
def test_results_for_frames_keep_the_index(anywhere, shops, model, method):
    frame = shops[::5]
    model.fit(frame[FEATURES], frame["busy"])
    lazy = getattr(cl.distributed, method)(model, cut(frame))
    found, expected = lazy.compute(), getattr(model, method)(frame)
    assert found.index.equals(frame.index)
    if method == "predict":
        assert found.tolist() == expected.tolist()
    else:
        pd.testing.assert_frame_equal(found, pd.DataFrame(expected, frame.index, lazy.columns))
