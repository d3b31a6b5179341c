"""Checks of a regression's assumptions.

With enough rows, any departure is significant. So a finding needs both evidence beyond chance and
a size that matters.
"""

import collections
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from classica.errors import listing
from classica.linear.inference.evidence import aliases_of
from classica.linear.inference.findings import Finding, Findings
from classica.linear.inference.residuals import Residuals
from classica.linear.inference.sandwich import row_variances
from classica.linear.matrix.factor import MOST_GRAM_COLUMNS, Factor
from classica.linear.matrix.terms import Term, located
from classica.linear.solvers.likelihood import BINOMIAL, GAUSSIAN, Likelihood

_CHANCE = 1e-3  # of a false finding, for each kind


def diagnose(
    rows: Likelihood,
    coefs: np.ndarray,
    terms: list[Term],
    are_counts: bool,
    penalty: np.ndarray | None = None,
) -> Findings:
    """`penalty` is the diagonal of a quadratic one, which keeps its columns in check."""
    positions = np.arange(rows.design.n_rows)
    if rows.weights is not None and not rows.weights.all():
        positions = np.flatnonzero(rows.weights)
        rows = rows.take(positions)
    _require_rows(len(positions), rows.design.width)
    fit = Residuals(rows, coefs, are_counts, positions, penalty)
    findings = Findings(_collinearity(fit, terms))
    if fit.at.deviance.sum() <= 1e-24 * (fit.at.mean**2).sum():
        return findings  # the residuals are rounding errors
    sample = fit.sample()
    directions = list(sample.directions(terms))
    shape = list(_linearity(sample, directions))
    if rows.family.distribution == GAUSSIAN.distribution:
        shape += [*_normality(fit), *_constant_variance(sample, directions)]
    return Findings([*shape, *_independence(fit), *findings, *_influence(fit)])


def diagnose_classes(
    rows: Likelihood, coefs: np.ndarray, terms: list[Term], are_counts: bool, classes: list[Any]
) -> Findings:
    """Among the rows of one class and the reference class, the model is a binary logistic one.

    Each assumption is reported once, for the class where it fails most.
    """
    _require_rows(rows.design.n_rows, rows.design.width)
    coefs = coefs.reshape(-1, rows.design.width)
    found = collections.defaultdict(list)
    for k in range(1, len(coefs)):
        weights = np.isin(rows.y, (0, k)) * (1.0 if rows.weights is None else rows.weights)
        if np.count_nonzero(weights) < rows.design.width + 3:
            continue  # too few rows to show anything
        pair = Likelihood(rows.design, BINOMIAL, (rows.y == k) * 1.0, weights)
        for finding in diagnose(pair, coefs[k] - coefs[0], terms, are_counts):
            problem = f"{finding.problem} This is for {classes[k]!r} against {classes[0]!r}."
            found[finding.assumption].append(replace(finding, problem=problem))
    return Findings(max(same, key=lambda f: abs(f.figure)) for same in found.values())


def _require_rows(n_rows: int, width: int) -> None:
    if width > min(MOST_GRAM_COLUMNS, n_rows - 3):
        raise ValueError(
            f"check needs more rows than columns, and {MOST_GRAM_COLUMNS} columns at most; there "
            f"are {n_rows} rows and {width} columns. Check a smaller model."
        )


Directions = list[tuple[Term | None, np.ndarray]]


def _linearity(fit: Residuals, directions: Directions) -> Iterator[Finding]:
    """Score tests of adding a broken line in each direction."""
    design, n = fit.rows.design, len(fit.eta)
    deviance = fit.weights @ fit.at.deviance
    pearson = fit.weights @ (fit.pearson**2 / fit.precisions)
    found: dict[str | None, float] = {}
    for term, x in directions:
        if term is not None and term.kind != "numeric":
            continue
        knots = np.unique(np.quantile(x, np.linspace(0, 1, np.clip(n // 40, 1, 8) + 2)[1:-1]))
        hinges = np.maximum(x - knots[:, None], 0)
        bends = hinges - design.predict(fit.factor.solve(design.products(hinges, fit.working))).T
        bends = bends[bends**2 @ fit.working > 1e-10 * (hinges**2 @ fit.working)]
        factor = Factor.of(bends * fit.working @ bends.T, design.context)
        df = n - fit.factor.rank - factor.rank
        if not factor.rank or df < 1:
            continue
        score = bends @ fit.scores
        gain = score @ factor.solve(score)
        # The second test guards the first against unequal variances.
        noise = max(pearson - gain, 1e-12 * pearson) / df
        p_value = special.fdtrc(factor.rank, df, gain / factor.rank / noise) * len(directions)
        robust = score @ Factor.of(bends * fit.scores**2 @ bends.T, design.context).solve(score)
        guard = special.chdtrc(factor.rank, robust) * (len(directions) * 20 if n > 200 else 1)
        if p_value < _CHANCE and guard < 0.05 and gain > 0.01 * deviance:
            found[term.name if term else None] = min(gain / deviance, 1.0)
    named = sorted((name for name in found if name), key=lambda name: -found[name])
    if found:
        share = found[named[0] if named else None]
        where = listing(named) if named else "the fitted values"
        yield Finding(
            "linearity",
            f"The residuals curve along {where}; a bend explains {share:.0%} of the misfit.",
            share,
            f"Add a spline, such as bs({named[0]}, df=4), or transform the column."
            if named
            else "Transform y, or add interactions.",
            tuple(named),
        )


def _normality(fit: Residuals) -> Iterator[Finding]:
    from scipy import stats

    if len(fit.pearson) < 20:
        return
    standard = (fit.pearson - fit.pearson.mean()) / fit.pearson.std()
    squares = standard**2
    skewness, kurtosis = np.mean(squares * standard), np.mean(squares**2) - 3
    # D'Agostino and Pearson's test is liberal in its far tail.
    if (abs(skewness) > 0.5 or abs(kurtosis) > 1) and stats.normaltest(
        standard
    ).pvalue < _CHANCE / 10:
        skewed = abs(skewness) > 0.5
        tails = "heavy-tailed" if kurtosis > 0 else "short-tailed"
        yield Finding(
            "normality",
            f"The residuals are {'skewed' if skewed else tails} (skewness {skewness:.2f}, excess "
            f"kurtosis {kurtosis:.2f}; both are 0 if normal), so prediction intervals are off.",
            skewness if skewed else kurtosis,
            "Transform y (a logarithm often helps), use a GLM, or look for wrong values.",
        )


def _constant_variance(fit: Residuals, directions: Directions) -> Iterator[Finding]:
    """Levene's test across the levels, or the quantile bins, of each direction."""
    sizes = np.abs(fit.pearson - np.median(fit.pearson))
    n, worst, name = len(sizes), 1.5, ""
    for term, x in directions:
        if term is None or term.kind == "numeric":
            cuts = np.quantile(x, np.linspace(0, 1, np.clip(n // 30, 2, 5) + 1)[1:-1])
            x = np.searchsorted(cuts, x, "left") + np.searchsorted(cuts, x, "right")
        groups = x.round().astype(np.intp)
        counts = np.bincount(groups)
        means = np.bincount(groups, sizes) / np.maximum(counts, 1)
        large = counts >= max(8, n / 200)
        if (df := np.count_nonzero(large) - 1) < 1:
            continue
        between = (
            counts[large] @ (means[large] - np.average(means[large], weights=counts[large])) ** 2
        )
        within = np.mean((sizes - means[groups]) ** 2) + 1e-24 * sizes.mean() ** 2
        ratio = means[large].max() / max(means[large].min(), 1e-12 * sizes.mean())
        if (
            ratio > worst
            and special.fdtrc(df, n - df - 1, between / df / within) * len(directions) < _CHANCE / 2
        ):
            worst, name = ratio, repr(term.name) if term else "the fitted values"
            columns = (term.name,) if term else ()
    if name:
        yield Finding(
            "constant variance",
            f"The spread of the residuals changes {worst:.1f}-fold along {name}, so the usual "
            "standard errors are wrong.",
            worst,
            'Use summary(X, y, errors="HC3"), weights, or a transform of y.',
            columns,
        )


def _independence(fit: Residuals) -> Iterator[Finding]:
    steps = np.diff(fit.rows.y)
    if np.mean(steps == 0) > 0.5 and ((steps >= 0).all() or (steps <= 0).all()):
        return  # the rows are sorted by class, which makes neighbours alike
    residuals = fit.pearson if fit.rows.family == GAUSSIAN else fit.rows.y - fit.at.mean
    residuals = residuals - residuals.mean()
    products = residuals[1:] * residuals[:-1]
    correlation = products.sum() / (residuals @ residuals)
    error = max(len(residuals) ** -0.5, 0.8 * np.linalg.norm(products) / (residuals @ residuals))
    if abs(correlation) > max(0.1, -special.ndtri(_CHANCE / 2) * error):
        durbin_watson = np.sum(np.diff(residuals) ** 2) / (residuals @ residuals)
        yield Finding(
            "independence",
            f"Each residual correlates {correlation:.2f} with the one before it (Durbin-Watson "
            f"{durbin_watson:.2f}), so the standard errors are wrong, unless y was sorted.",
            correlation,
            "For rows in groups, use summary(X, y, cluster=...). For a series, add lags.",
        )


def _collinearity(fit: Residuals, terms: list[Term]) -> Iterator[Finding]:
    """Variance inflation factors; for several columns, Fox and Monette's, per column."""
    intercept = fit.rows.design.intercept
    names = ["Intercept"] * intercept + [name for term in terms for name in term.columns]
    if aliases := aliases_of(fit.factor, fit.gram, fit.rows.design.shift):
        involved = sorted({*aliases, *(k for others in aliases.values() for k in others)})
        yield Finding(
            "multicollinearity",
            f"Other columns explain {listing([names[j] for j in aliases])} entirely (infinite "
            f"VIF), so the effects of {listing([names[j] for j in involved], 10)} cannot be "
            "told apart.",
            np.inf,
            "Drop the redundant columns.",
            tuple(names[j] for j in involved if j >= intercept),
        )
    root = fit.factor.root()
    inflation = {}
    uses = collections.Counter(source for term in terms for source in term.sources)
    for term, columns in located(terms, intercept):
        columns = columns[np.isin(columns, fit.factor.kept)]
        # A column and its own powers and interactions are collinear by design.
        if not len(columns) or any(uses[source] > 1 for source in term.sources):
            continue
        own = fit.gram[columns[:, None], columns]
        if intercept:
            own = own - np.outer(fit.gram[0, columns], fit.gram[0, columns] / fit.gram[0, 0])
        product = root[:, columns].T @ root[:, columns] @ own
        inflation[term.name] = float(np.exp(np.linalg.slogdet(product)[1] / len(columns)))
    if high := sorted(
        (name for name in inflation if inflation[name] > 10), key=lambda n: -inflation[n]
    ):
        figures = ", ".join(f"{name!r} {inflation[name]:.3g}" for name in high[:8])
        yield Finding(
            "multicollinearity",
            f"Some columns nearly repeat others (VIF {figures}; over 10 is high), so their "
            "estimates are unstable. Predictions are unharmed.",
            inflation[high[0]],
            "Drop or combine some of them, or use a ridge penalty.",
            tuple(high),
        )


def _influence(fit: Residuals) -> Iterator[Finding]:
    """Cook's distance: how far leaving out a row moves the estimates, in confidence regions."""
    n, rank = len(fit.eta), fit.factor.rank
    leverage = (
        fit.working
        / fit.weights
        * fit.precisions
        * row_variances(fit.rows.design, fit.factor.root())
    )
    left = np.where(leverage < 1 - 1e-8, 1 - leverage, np.inf)
    dispersion = (
        1 if fit.rows.family.distribution == "binomial" else fit.pearson @ fit.pearson / (n - rank)
    )
    standard = fit.pearson**2 / (dispersion * left)
    distances = standard * leverage / (left * max(rank, 1))
    # In small samples, sound rows reach 1 by chance.
    limits = np.where(standard > special.chdtri(1, _CHANCE / n), 0.5, max(1, 40 / n))
    if len(strong := np.flatnonzero(distances > limits)):
        rows = fit.positions[strong[np.argsort(-distances[strong])]].tolist()
        yield Finding(
            "influence",
            f"The row(s) at position {listing(rows)} move the estimates far (Cook's distance "
            f"up to {distances.max():.2f}; under 0.5 is usual).",
            float(distances.max()),
            "Check them for errors, and compare a fit without them.",
            rows=tuple(rows),
        )
