"""A smooth term as a formula asks for it, such as "s(age, k=20, by=sex)"."""

import ast
from dataclasses import dataclass
from typing import Any, Self

from classica.linear.glm.formula import read_call
from classica.linear.matrix.expressions import Expression
from classica.rules import FLAG, NONE, POSITIVE, Rule, integer, one_of

BASIS_SIZE = integer(3, 500)
_SETTINGS = {
    "k": NONE | BASIS_SIZE,
    "cyclic": FLAG,
    "period": NONE | POSITIVE,
    "bs": NONE | one_of("cr", "cc", "re"),
}


@dataclass
class Request:
    """The lists have an entry for each of the `inputs`, which are expressions."""

    name: str
    inputs: list[str]
    sizes: list[int | None]
    cyclic: list[bool]
    periods: list[float | None]
    by: str | None = None
    is_random: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        call = read_call(text)
        kind, inputs = call.func.id, [ast.unparse(argument) for argument in call.args]
        if len(inputs) not in ((2, 3) if kind == "te" else (1,)):
            raise ValueError(
                f"{text!r} has {len(inputs)} columns. s and re take one; te takes two or three. "
                "Give any setting by name, such as k=20."
            )
        given = {keyword.arg: keyword.value for keyword in call.keywords}
        by = ast.unparse(given.pop("by")) if "by" in given else None
        if unknown := [name for name in given if name not in _SETTINGS]:
            raise ValueError(
                f"{text!r} has the unknown setting {unknown[0]!r}. The settings are k, cyclic, "
                "period, by and bs."
            )
        sizes, cyclic, periods, bases = (
            _setting(text, name, given.get(name), rule, len(inputs))
            for name, rule in _SETTINGS.items()
        )
        cyclic = [bool(c or p or b == "cc") for c, p, b in zip(cyclic, periods, bases, strict=True)]
        name = f"{kind}({', '.join(map(shown, inputs))})"
        is_random = kind == "re" or "re" in bases
        if is_random and not Expression(inputs[0]).is_categorical:
            if Expression(inputs[0]).column is None:
                raise ValueError(f"{text!r} must name a column that holds groups.")
            inputs[0] = f"C({inputs[0]})"
        return cls(name, inputs, sizes, cyclic, periods, by, is_random)

    @property
    def expressions(self) -> list[str]:
        return self.inputs + ([] if self.by is None else [self.by])


def shown(text: str) -> str:
    return Expression(text).column or text


def _setting(text: str, name: str, node: ast.expr | None, rule: Rule, count: int) -> list[Any]:
    """One value for all the columns, or a list with one for each."""
    if node is None:
        return [None] * count
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError):
        raise ValueError(f"{name} in {text!r} must be a plain value, or a list.") from None
    values = list(value) if isinstance(value, list | tuple) else [value] * count
    if len(values) != count:
        raise ValueError(f"{name} in {text!r} must have one value, or one for each column.")
    for item in values:
        rule.check(f"{name} in {text!r}", item)
    return values
