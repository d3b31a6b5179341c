"""The expressions inside a formula's terms, such as `log(price + 1)` or `bs(age, df=4)`.

They are parsed, checked against the lists here, and then interpreted. Nothing is ever passed to
`eval`, so a formula from a model file can do no more than arithmetic on columns.
"""

import ast
import copy
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from classica.errors import listing
from classica.runtime.extras import import_extra

_LONGEST = 2000
_LARGEST_BASIS = 500
_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Invert: np.logical_not,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_FUNCTIONS: dict[str, np.ufunc] = {"I": np.positive} | {
    name: getattr(np, name)
    for name in (
        *("abs", "sign", "floor", "ceil", "sqrt", "cbrt", "square", "power", "minimum", "maximum"),
        *("log", "log2", "log10", "log1p", "exp", "expm1", "sin", "cos", "tan", "tanh", "arcsinh"),
    )
}
# Transforms that learn from the training rows: formulaic's name for each, and our defaults.
_LEARNED: dict[str, tuple[str, dict[str, Any]]] = {
    "bs": ("basis_spline", {"extrapolation": "extend"}),
    "cr": ("natural_cubic_spline", {"constraints": "center"}),
    "ns": ("natural_cubic_spline", {"constraints": "center"}),
    "cc": ("cyclic_cubic_spline", {"constraints": "center"}),
    "poly": ("poly", {}),
    "center": ("center", {}),
    "scale": ("scale", {}),
}
_TREATMENTS = ("Treatment", "contr.treatment")
_QUOTED = re.compile(r"""("[^"]*"|'[^']*')|`([^`]*)`""")


def parse_term(text: str) -> ast.expr:
    """The syntax tree, in which a name in backquotes is Q("name")."""
    if len(text) > _LONGEST:
        raise ValueError(f"A term of the formula is over {_LONGEST} characters long.")
    source = _QUOTED.sub(lambda found: found[1] or f"Q({found[2]!r})", text)
    try:
        return ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(f"The formula's term {text!r} is not a valid expression.") from error


class Expression:
    def __init__(self, text: str) -> None:
        self.text = text
        self.columns: list[str] = []
        self.learns = False  # whether it has a transform that is fixed by the training rows
        self._root = parse_term(text)
        try:
            self.is_categorical = _function_name(self._root) == "C"
            self.reference = self._read_categorical() if self.is_categorical else None
            self._check(self._root)
        except RecursionError as error:
            raise ValueError(f"The formula's term {text!r} is nested too deeply.") from error

    @property
    def column(self) -> str | None:
        """The column's name, if the expression is only that, or `C` of it."""
        return _column_name(self._root)

    def evaluate(self, read: Callable[[str], np.ndarray], states: dict[str, Any]) -> np.ndarray:
        """One column, or several for a basis. A transform that lacks a state learns it."""

        def value(node: ast.expr) -> Any:
            if (name := _column_name(node)) is not None:
                return read(name)
            match node:
                case ast.Constant(value=constant):
                    return constant if isinstance(constant, str) else np.float64(constant)  # type: ignore[arg-type]
                case ast.Attribute():
                    return np.pi
                case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                    return _OPERATORS[type(op)](value(left), value(right)).astype(np.float64)
                case ast.UnaryOp(op, operand):
                    return _OPERATORS[type(op)](value(operand)).astype(np.float64)
                case ast.Call(args=arguments) if _function_name(node) in _FUNCTIONS:
                    return _FUNCTIONS[_function_name(node)](*map(value, arguments))
            assert isinstance(node, ast.Call)
            return _transform(node, np.asarray(value(node.args[0]), np.float64), states)

        try:
            with np.errstate(all="ignore"):
                result = np.asarray(value(self._root), np.float64)
        except (TypeError, ValueError, IndexError, KeyError) as error:
            raise ValueError(
                f"The formula's term {self.text!r} cannot be computed: {error}"
            ) from error
        if result.ndim == 0:
            raise ValueError(f"The formula's term {self.text!r} names no column.")
        return result

    def _read_categorical(self) -> Any:
        """Unwrap `C(x)`, `C(x, reference="b")` or `C(x, Treatment("b"))`; return the reference."""
        assert isinstance(self._root, ast.Call)
        call = self._root
        options = call.args[1:] + [keyword.value for keyword in call.keywords]
        names = {keyword.arg for keyword in call.keywords}
        if (
            not call.args
            or _column_name(call.args[0]) is None
            or names - {"reference", "contrasts"}
        ):
            raise self._refusal(call, 'Write C(column) or C(column, reference="level").')
        self._root = call.args[0]
        if (
            options
            and isinstance(inner := options[0], ast.Call)
            and _function_name(inner) in _TREATMENTS
        ):
            options[:1] = inner.args + [keyword.value for keyword in inner.keywords]
        if len(options) > 1:
            raise self._refusal(call, "Give one reference level.")
        return self._literal(options[0]) if options else None

    def _check(self, node: ast.expr) -> None:
        if (name := _column_name(node)) is not None:
            self.columns.append(name)
            return
        function = _function_name(node)
        children: list[ast.expr] = []
        match node:
            case ast.Constant(value=int() | float() | str()):
                pass
            case ast.Attribute(ast.Name("np"), "pi"):
                pass
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op) in _OPERATORS
            ):
                children = [left, right]
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                children = [operand]
            case ast.Call(args=children, keywords=[]) if function in _FUNCTIONS:
                # One more argument would be the array that numpy writes into.
                if len(children) != _FUNCTIONS[function].nin:
                    raise self._refusal(node, f"It takes {_FUNCTIONS[function].nin} argument(s).")
            case ast.Call(args=[first, *settings], keywords=keywords) if function in _LEARNED:
                children, self.learns = [first], True
                if len(settings) > 1 or any((k.arg or "_").startswith("_") for k in keywords):
                    raise self._refusal(node, "Give its settings by name.")
                sizes = settings + [k.value for k in keywords if k.arg in ("df", "degree")]
                if any(self._literal(size) not in range(_LARGEST_BASIS + 1) for size in sizes):
                    raise self._refusal(
                        node, f"df and degree are whole, and {_LARGEST_BASIS} at most."
                    )
                for keyword in keywords:
                    self._literal(keyword.value)
            case _:
                known = listing(["C", *_LEARNED, *_FUNCTIONS], most=40)
                raise self._refusal(
                    node,
                    f"A formula may use columns, numbers, arithmetic, comparisons and {known}. "
                    "Compute anything else as a column first.",
                )
        for child in children:
            self._check(child)

    def _literal(self, node: ast.expr) -> Any:
        try:
            return ast.literal_eval(node)
        except (ValueError, TypeError):
            raise self._refusal(node, "A setting is a number, a string or a list.") from None

    def _refusal(self, node: ast.expr, remedy: str) -> ValueError:
        return ValueError(f"{ast.unparse(node)!r} is not allowed in a formula. {remedy}")


def _function_name(node: ast.expr) -> str:
    return ast.unparse(node.func).removeprefix("np.") if isinstance(node, ast.Call) else ""


def _column_name(node: ast.expr) -> str | None:
    match node:
        case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
            return name
    return None


def _transform(call: ast.Call, x: np.ndarray, states: dict[str, Any]) -> np.ndarray:
    name, key = _function_name(call), ast.unparse(call)
    formulaic_name, defaults = _LEARNED[name]
    settings = defaults | {str(k.arg): ast.literal_eval(k.value) for k in call.keywords}
    for size in call.args[1:]:
        settings["degree" if name == "poly" else "df"] = ast.literal_eval(size)
    if key not in states and not np.isfinite(x).all():
        raise ValueError("its argument has missing or infinite values")
    if name == "ns" and "df" in settings:
        # As in R, the knots are quantiles of all values, and not of the distinct ones.
        shares = np.linspace(0, 1, settings.pop("df") + 1)[1:-1]
        settings["knots"] = [] if key in states else np.quantile(x, shares).tolist()
    state = copy.deepcopy(states.get(key, {}))
    transform = getattr(import_extra("formulaic.transforms", "formula"), formulaic_name)
    result = transform(x, **settings, _state=state)
    states.setdefault(key, state)
    result = getattr(result, "__wrapped__", result)
    return np.column_stack(list(result.values())) if isinstance(result, dict) else result
