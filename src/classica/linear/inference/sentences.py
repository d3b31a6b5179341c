"""A plain sentence for each coefficient."""

import math
from dataclasses import dataclass

from classica.linear.matrix.terms import Term


@dataclass
class Wording:
    """How a model's coefficients read."""

    subject: str  # what they move: "the mean of price", "the odds of 'yes'"
    ratio: str | None = None  # the name of their exponentials, if they multiply it


@dataclass
class Effect:
    """A coefficient times its unit, and its interval, all on the scale of the wording."""

    value: float
    low: float
    high: float
    level: float

    def interval(self) -> str:
        if math.isnan(self.low):
            return ""
        return f" ({100 * self.level:g}% interval {self.low:.4g} to {self.high:.4g})"


def of_intercept(wording: Wording, effect: Effect) -> str:
    return (
        f"With every number at 0 and every category at its reference level, the model puts "
        f"{wording.subject} at {effect.value:.4g}{effect.interval()}."
    )


def of_coefficient(
    wording: Wording, effect: Effect, term: Term, position: int, change: str, stands_alone: bool
) -> str:
    """`change` describes a step in a numeric term; `position` is the column's, within the term."""
    column, figure = term.columns[position], f"{effect.value:.4g}{effect.interval()}"
    if math.isnan(effect.value):
        return f"{column} is not estimable: other columns explain it entirely."
    moves = f"multiplies {wording.subject} by" if wording.ratio else f"changes {wording.subject} by"
    if term.kind == "compound":
        return f"One unit of {column} {moves} {figure}; read it with the related coefficients."
    rest = "with the other columns fixed" if stands_alone else "apart from its other terms"
    if term.levels is not None:
        level = term.levels[position]
        if term.reference is None:
            return f"Where {term.name} is {level!r}, {wording.subject} starts from {figure}."
        change = f"Having {term.name} {level!r} rather than {term.reference!r}"
    return f"{change} {moves} {figure}, {rest}."


def numeric_change(name: str, unit: float, is_indicator: bool, time: str | None) -> str:
    if is_indicator and unit == 1:
        return f"Having {name} 1 rather than 0"
    return f"A rise of {unit:g}{' s' if time else ''} in {name}"
