"""Awkward names stay text, stay on the page and stay apart."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import classica as cl

RNG = np.random.default_rng(0)
LONG = r"household income before taxes & transfers in $\bad{ or US$ <2020>"
REGIONS = [f"_the commonwealth of region {i} $^$" for i in range(40)]
X = pd.DataFrame(
    {LONG: RNG.lognormal(10, 1, 400), "$_$": RNG.choice(REGIONS, 400), "age": RNG.random(400)}
)
Y = pd.Series(np.log(X[LONG]) + X["$_$"].str.contains("1") + RNG.normal(size=400), name="$^$")
CLASSES = pd.Series(np.where(Y > 10, "$^$", "_low"), name="$_$ band")


def tree():
    return cl.DecisionTreeClassifier(max_depth=3).fit(X, CLASSES)


PLOTS = {
    "coefficients": lambda: cl.plot.coefficients(cl.LinearRegression().fit(X, Y)),
    "effects": lambda: cl.plot.effects(cl.LinearRegression().fit(X, Y), X),
    "lasso_path": lambda: cl.plot.lasso_path(cl.Lasso(0.01).fit(X, Y), X, Y),
    "boundary": lambda: cl.plot.decision_boundary(tree(), X, CLASSES, [LONG, "$_$"]),
    "tree": lambda: cl.plot.tree(tree()),
    "waterfall": lambda: cl.plot.waterfall(cl.explain.shap_values(tree(), X)),
    "dependence": lambda: cl.plot.dependence(cl.explain.shap_values(tree(), X), LONG, by="$_$"),
    "map": lambda: cl.plot.partial_dependence(
        cl.explain.partial_dependence(tree(), X, [LONG, "$_$"])
    ),
    "biplot": lambda: cl.plot.biplot(cl.PCA(2, standardize=True).fit(X), X, CLASSES),
}


@pytest.mark.parametrize("name", PLOTS)
def test_awkward_names(name, monkeypatch):
    figure = np.ravel(PLOTS[name]())[0].figure
    figure.draw_without_rendering()  # mathematics like this would raise
    figure.set_layout_engine("none")
    drawn, draw = [], Text.draw
    monkeypatch.setattr(
        Text, "draw", lambda text, renderer: (drawn.append(text), draw(text, renderer))
    )
    figure.draw_without_rendering()
    texts = [text for text in drawn if text.get_text() and text.get_visible()]
    assert any(r"\$" in text.get_text() for text in texts)
    page = figure.bbox.padded(1)
    for text in texts:
        assert all(page.contains(*corner) for corner in text.get_window_extent().corners()), text
    level = [text for text in texts if text.get_rotation() % 90 == 0]
    for a, b in combinations(level, 2):
        assert not a.get_window_extent().padded(-1).overlaps(b.get_window_extent().padded(-1)), (
            a,
            b,
        )
