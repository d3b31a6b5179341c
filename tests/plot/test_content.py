"""What is drawn is what the model says."""

import numpy as np
import pytest
from matplotlib.collections import PathCollection
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError

import classica as cl
from tests.explain.naive import classes_of, raw_table

X, y = raw_table()
POINTS, BLOBS = make_blobs(120, centers=[[0, 0], [4, 4], [9, 0]], random_state=0)


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def scatters(ax):
    return [np.asarray(c.get_offsets()) for c in ax.collections if isinstance(c, PathCollection)]


def test_odds_ratios_and_their_intervals():
    summary = cl.LogisticRegression().fit(X, classes_of(y, 2)).summary(level=0.8)
    ax = cl.plot.coefficients(summary)
    assert (row_names(ax), ax.get_xscale()) == (summary.terms[1:], "log")
    assert ax.get_xlabel() == "Odds ratio, with its 80% interval"
    assert_allclose(ax.lines[-1].get_xdata(), np.exp(summary.estimate[1:]))
    ends = np.array(ax.collections[0].get_segments())[..., 0].T
    assert_allclose(ends, np.exp([summary.ci_low[1:], summary.ci_high[1:]]))


def test_coefficients_without_a_summary():
    model = cl.LinearSVC().fit(POINTS, BLOBS)
    ax = cl.plot.coefficients(model)
    assert row_names(ax)[:3] == ["0: x0", "0: x1", "1: x0"]
    assert_allclose(ax.lines[-1].get_xdata(), model.coef_.ravel())


def test_effects_hold_the_other_columns_at_typical_values():
    model = cl.LinearRegression().fit(X, y)
    ax = cl.plot.effects(model, X, "rooms")
    typical = {name: X[name].sort_values().iloc[149] for name in ("size", "built")}
    rows = X[:5].assign(**typical, town=X["town"].mode()[0], lift=False, rooms=range(1, 6))
    assert_allclose(ax.lines[0].get_ydata(), model.predict(rows))
    band, expected = (
        ax.collections[0].get_paths()[0].vertices[:, 1],
        model.predict_interval(rows, "confidence"),
    )
    assert_allclose(np.unique(band), np.unique(expected))


def test_residuals_are_standardised_by_their_leverage():
    model = cl.LinearRegression().fit(POINTS, BLOBS)
    design = np.column_stack([np.ones(120), POINTS])
    leverage, misses = np.diag(design @ np.linalg.pinv(design)), BLOBS - model.predict(POINTS)
    standardised = misses / np.sqrt(misses @ misses / 117 * (1 - leverage))
    fitted, normal, _, last = (scatters(ax)[0] for ax in cl.plot.residuals(model, POINTS, BLOBS))
    assert_allclose(fitted.T, [model.predict(POINTS), misses])
    assert_allclose(last.T, [leverage, standardised])
    assert_allclose(np.sort(special.ndtr(normal[:, 0])), (np.arange(120) + 0.5) / 120)


def test_residuals_of_shares_allow_for_their_trials():
    trials = X["rooms"].to_numpy() * 5
    successes = np.random.default_rng(0).binomial(trials, special.expit(y / 5))
    model = cl.GLM("binomial").fit(X, successes, trials=trials)
    ax = cl.plot.residuals(model, X, successes, kind="fitted", trials=trials)
    assert_allclose(
        scatters(ax)[0][:, 1], model.residuals(X, successes, kind="pearson", trials=trials)
    )


def test_each_term_of_a_gam_has_a_panel():
    model = cl.GAM(formula="s(size) + town + te(rooms, built)").fit(X, y)
    panels = dict(zip(model.term_columns_, cl.plot.terms(model, X), strict=True))
    curve = model.term_curve("size")
    ax = panels[curve.term]
    assert_array_equal(ax.lines[0].get_data(), [curve.grid["size"], curve.effect])
    assert_array_equal(
        np.unique(ax.collections[0].get_paths()[0].vertices[:, 1]),
        np.unique([curve.low, curve.high]),
    )
    assert [label.get_text() for label in panels["town"].get_xticklabels()] == list("abcde")
    surface = model.term_curve("built")
    cells = panels[surface.term].collections[0].get_array()
    assert 0.2 < cells.mask.mean() < 0.5  # no row lies between the whole numbers of rooms
    assert_array_equal(cells.compressed(), surface.effect.T[~cells.mask])


def test_the_lasso_path_passes_through_the_model():
    model = cl.ElasticNetCV(l1_ratio=[0.5, 1], formula="log(size) * rooms + town").fit(X, y)
    path, errors = cl.plot.lasso_path(model, X, y)
    names = [text.get_text() for text in path.get_legend().get_texts()]
    drawn = {
        n: line.get_ydata()[line.get_xdata() == model.alpha_][0]
        for n, line in zip(names, path.lines, strict=False)
    }
    assert_allclose([drawn.get(name, 0) for name in model.coef_names_], model.coef_, atol=2e-3)
    alphas, means = errors.lines[0].get_data()
    assert alphas[means.argmin()] == model.alpha_


def test_an_svm_has_its_regions_margins_and_support_vectors():
    labels = BLOBS > 0
    model = cl.SVC(kernel="linear").fit(POINTS, labels)
    ax = cl.plot.decision_boundary(model, POINTS, labels, resolution=50)
    assert_array_equal(scatters(ax)[1], model.support_vectors_)
    (contours,) = (c for c in ax.collections if hasattr(c, "levels"))
    for level, path in zip([-1, 0, 1], contours.get_paths(), strict=True):
        assert_allclose(model.decision_function(path.vertices), level, atol=1e-6)
    pixels = ax.images[0].get_array()
    assert [pixels[0, 0, :3].argmax(), pixels[-1, -1, :3].argmax()] == [2, 0]  # blue, then orange


def test_rows_that_meet_a_condition_go_left():
    model = cl.DecisionTreeClassifier().fit(X, np.where(X["town"] == "c", "in", "out"))
    left, root, _ = sorted(cl.plot.tree(model).texts[:3], key=lambda text: text.get_position())
    assert root.get_text().startswith("town = c")
    assert left.get_text().startswith("in 100%")


def test_a_waterfall_runs_from_the_base_value_to_the_likeliest_class():
    model = cl.RandomForestClassifier(5, random_state=0).fit(X, classes_of(y, 3))
    why = cl.explain.shap_values(model, X[:3])
    ax = cl.plot.waterfall(why, 2, max_columns=2)
    chances = model.predict_proba(X[:3])[2]
    starts, ends = np.array([(bar.get_x(), bar.get_x() + bar.get_width()) for bar in ax.patches]).T
    assert_allclose(
        [ends[0], *starts], [chances.max(), *ends[1:], why.base_values[2, chances.argmax()]]
    )
    assert row_names(ax)[-1] == "3 other columns"


def test_plots_of_shap_values_show_them():
    why = cl.explain.shap_values(cl.LinearRegression().fit(X, y), X)
    order = np.argsort(-np.abs(why.values).mean(axis=0))
    swarm = cl.plot.beeswarm(why)
    assert row_names(swarm) == row_names(cl.plot.importances(why)) == X.columns[order].tolist()
    assert_allclose(np.sort(scatters(swarm)[0][:, 0]), np.sort(why.values[:, order[0]]))
    assert_allclose(scatters(cl.plot.dependence(why, "size"))[0].T, [X["size"], why.values[:, 0]])


def test_a_missing_value_has_its_own_place():
    rows, target = raw_table(missing=True)
    model = cl.DecisionTreeRegressor(max_depth=4).fit(rows, target)
    effect = cl.explain.partial_dependence(model, rows, "size")
    ax = cl.plot.partial_dependence(effect)
    assert_array_equal(ax.lines[0].get_ydata(), effect.average[0, :-1])
    assert_array_equal(
        ax.lines[1].get_xydata(), [[*ax.get_xticks(minor=True), effect.average[0, -1]]]
    )
    effect = cl.explain.partial_dependence(model, rows, ["size", "town"], grid_resolution=4)
    cells = cl.plot.partial_dependence(effect).collections[0].get_array()
    assert_array_equal(cells.compressed(), effect.average[0].T.ravel())


def test_chosen_clusters_keep_their_colours_in_the_condensed_tree():
    model = cl.HDBSCAN(15).fit(POINTS)
    colours = cl.plot.clusters(model, POINTS).collections[0].get_facecolors()[:, :3]
    shapes = cl.plot.condensed_tree(model).collections[0]
    widths = {
        tuple(c[:3]): np.ptp(p.vertices[:, 0])
        for c, p in zip(shapes.get_facecolors(), shapes.get_paths(), strict=True)
    }
    assert model.labels_.max() == 2
    for label in range(3):
        members = model.labels_ == label
        assert widths[tuple(colours[members][0])] == pytest.approx(members.sum())
    edges = np.array(cl.plot.spanning_tree(model, POINTS).collections[0].get_segments())
    assert_array_equal(edges, POINTS[model.minimum_spanning_tree_[:, :2].astype(int)])


def test_pca_plots_and_images():
    pca = cl.PCA().fit(POINTS)
    assert_allclose(
        [bar.get_height() for bar in cl.plot.scree(pca).patches], pca.explained_variance_ratio_
    )
    assert_allclose(scatters(cl.plot.biplot(pca, POINTS))[0], pca.transform(POINTS))
    sheet = cl.plot.images([[0, 1, 1, 0, 0, 0]], (2, 3)).images[0].get_array()
    assert_array_equal(sheet[1:, :3, 0], [[1, 0, 0], [1, 1, 1]])


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("coefficients", (), "linear models"),
        ("terms", (), "GAM"),
        ("lasso_path", (X, y), "the lasso"),
        ("cross_validation", (), "LassoCV"),
        ("decision_boundary", (X,), "classifiers"),
        ("tree", (), "trees, forests"),
        ("importances", (), "permutation_importance"),
        ("loss", (), "no history"),
        ("clusters", (X,), "clusterings"),
        ("spanning_tree", (X,), "HDBSCAN"),
        ("condensed_tree", (), "HDBSCAN"),
        ("scree", (), "PCA"),
        ("biplot", (X,), "PCA"),
        ("components", (), "PCA, k-means"),
    ],
)
def test_a_model_that_does_not_suit_or_is_not_fitted(name, arguments, message):
    model, plot = cl.KNeighborsRegressor(), getattr(cl.plot, name)
    with pytest.raises(NotFittedError):
        plot(model, *arguments)
    with pytest.raises(TypeError, match=message):
        plot(model.fit(X, y), *arguments)


def test_other_refusals():
    model = cl.DecisionTreeClassifier().fit(X, classes_of(y, 3))
    for name in ("waterfall", "beeswarm", "partial_dependence", "ale", "choice_of_k"):
        with pytest.raises(TypeError, match="takes the result of"):
            getattr(cl.plot, name)(model)
    with pytest.raises(ValueError, match="no column 'floor'"):
        cl.plot.effects(model, X, "floor")
    with pytest.raises(ValueError, match="Name two different columns"):
        cl.plot.decision_boundary(model, X)
    with pytest.raises(ValueError, match="Choose an output"):
        cl.plot.beeswarm(cl.explain.shap_values(model, X))
    with pytest.raises(ValueError, match="needs 5 axes"):
        cl.plot.effects(model, X, ax=cl.plot.importances(model))
    with pytest.raises(ValueError, match="shape="):
        cl.plot.images(np.zeros((2, 10)))
