"""What values a parameter takes. Each estimator lists a rule for each of its parameters."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from classica import alternatives


class ParameterError(ValueError, TypeError):
    """A parameter has a value, or a type, that it cannot take."""


@dataclass(frozen=True)
class Rule:
    text: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"{self.text} or {other.text}", lambda v: self.accepts(v) or other.accepts(v))

    def check(self, name: str, value: object) -> None:
        if not self.accepts(value):
            advice = alternatives.for_value(name, value) or ""
            raise ParameterError(f"{name} must be {self.text}; got {value!r}. {advice}".rstrip())


def integer(low: int, high: int = 2**31 - 1) -> Rule:
    """An integer from `low` to `high`, which by default is the most that the core takes."""
    return Rule(
        f"an integer from {low} to {high}",
        lambda v: isinstance(v, Integral) and not isinstance(v, bool) and low <= int(v) <= high,
    )


def real(low: float = -math.inf, high: float = math.inf, ends: str = "[)") -> Rule:
    """A number in an interval; `ends` is one of "[]", "[)", "(]" and "()"."""

    def accepts(value: Any) -> bool:
        if not isinstance(value, Real) or isinstance(value, bool):
            return False
        x = float(value)
        return low < x < high or (x == low and ends[0] == "[") or (x == high and ends[1] == "]")

    return Rule(f"a number in {ends[0]}{low:g}, {high:g}{ends[1]}", accepts)


def fraction(ends: str = "(]") -> Rule:
    """A share written as a float, for parameters that read an integer as a count."""
    share = real(0, 1, ends)
    return Rule(
        share.text.replace("number", "float"),
        lambda v: not isinstance(v, Integral) and share.accepts(v),
    )


def one_of(*options: str) -> Rule:
    return Rule(" or ".join(map(repr, options)), lambda v: isinstance(v, str) and v in options)


def instance_of(kind: type | tuple[type, ...], text: str) -> Rule:
    return Rule(text, lambda v: isinstance(v, kind))


NONE = Rule("None", lambda v: v is None)
FLAG = instance_of((bool, np.bool_), "True or False")
TEXT = instance_of(str, "a string")
DICT = instance_of(Mapping, "a dict")
SEQUENCE = Rule("a sequence", lambda v: hasattr(v, "__len__") and not isinstance(v, str | Mapping))
POSITIVE = real(0, ends="()")
NON_NEGATIVE = real(0)

# Parameters that mean the same in every estimator.
COMMON_RULES = {
    "categorical_features": NONE | one_of("from_dtype") | SEQUENCE,
    "class_weight": NONE | one_of("balanced") | DICT,
    # False permits a fit to overwrite X. None ever does, so both values hold.
    **dict.fromkeys(["copy", "copy_X", "copy_x"], FLAG),
    "n_jobs": NONE | Rule("a non-zero integer", lambda v: integer(-9999).accepts(v) and v != 0),
    "random_state": NONE
    | integer(0, 2**64 - 1)
    | instance_of((np.random.RandomState, np.random.Generator), "a numpy random generator"),
    "standardize": FLAG,
    "verbose": FLAG | integer(0),
    "warm_start": FLAG,
}
