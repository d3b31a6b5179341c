"""Whether a smooth has too few knots for the pattern in the data."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from classica.linear.gam.distinct import Distinct
from classica.linear.gam.margin import Margin
from classica.linear.gam.smooth import Smooth
from classica.linear.inference.findings import Finding
from classica.linear.matrix.design import Design
from classica.linear.matrix.factor import MOST_GRAM_COLUMNS, Factor
from classica.linear.matrix.parts import Splines
from classica.linear.solvers.likelihood import Likelihood
from classica.linear.solvers.penalty import Penalty


def small_bases(
    rows: Likelihood,
    coefs: np.ndarray,
    penalty: np.ndarray,
    smooths: list[tuple[Smooth, slice]],
    names: list[str],
    n: float,
) -> Iterator[Finding]:
    """Score tests of adding three times the knots to each smooth, without a penalty."""
    design = rows.design
    parts = design.parts[len(design.parts) - len(smooths) :]
    for (smooth, span), part in zip(smooths, parts, strict=True):
        if not isinstance(part, Splines):
            continue
        finer = _finer(part, rows.weights)
        if design.width + finer.width > min(n / 2, MOST_GRAM_COLUMNS):
            continue
        padding = np.zeros(finer.width)
        both = Design([*design.parts, finer], design.n_rows, design.context, design.intercept)
        both.shift_by(np.append(design.shift, padding))
        at = np.append(coefs, padding)
        statistics = replace(rows, design=both).measure(at, True)
        assert statistics.information is not None
        others = np.append(penalty, padding)
        others[span] = 0
        hessian, descent = (
            Penalty(others).added_to(statistics.information),
            statistics.score - others * at,
        )
        # The finer splines can do all that the term's own can, and so take their place.
        small = Factor.of(hessian, design.context, np.arange(design.width))
        large = Factor.of(hessian, design.context, np.delete(np.arange(both.width), span))
        explained = descent @ large.solve(descent)
        gain, df = explained - descent @ small.solve(descent), large.rank - small.rank
        noise = max(statistics.pearson - explained, 1e-12 * statistics.pearson) / (n - large.rank)
        if df < 1 or not noise > 0:
            continue
        p_value = special.fdtrc(df, n - large.rank, gain / df / noise) * len(smooths)
        if p_value < 1e-3 and (share := (gain - df * noise) / statistics.deviance) > 0.01:
            size = max(len(margin.knots) for margin in smooth.margins)
            yield Finding(
                "basis size",
                f"{smooth.name} has too few knots to follow the data; more of them explain "
                f"{min(share, 1):.0%} of the misfit.",
                float(min(share, 1)),
                f"Raise k from {size} to {2 * size} or more.",
                tuple(names[j] for j in smooth.sources),
            )


def _finer(part: Splines, weights: np.ndarray | None) -> Splines:
    margins, factor = [], 3 if len(part.margins) == 1 else 2
    for x, knots, _ in part.margins:
        distinct = Distinct.of(x, weights)
        count = min(factor * (len(knots) - 1) + 1, distinct.count, 1000)
        margins.append(
            Margin.on(distinct.quantiles(count) if count > 2 else knots, False).for_core(x)
        )
    finer = replace(part, margins=margins)
    width = min(finer.core_width, MOST_GRAM_COLUMNS)
    return replace(finer, basis=np.eye(finer.core_width, width))
