"""The table of a fitted regression, as arrays, text, HTML or a frame."""

import html
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from classica.display import as_text, indexed_frame

_MOST_ROWS_SHOWN = 200
_FACT_LABELS = {
    "n": "Rows",
    "df_residual": "Residual df",
    "r2": "R²",
    "adjusted_r2": "Adjusted R²",
    "sigma": "Residual sd",
    "sse": "SSE",
    "sst": "SST",
    "f_statistic": "F",
    "f_p_value": "p of F",
    "pseudo_r2": "McFadden's R²",
    "lr_statistic": "Likelihood ratio",
    "lr_p_value": "p of the ratio",
    "log_likelihood": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
}


class _Table:
    """Named rows, and columns of numbers."""

    terms: list[str]

    def _columns(self) -> dict[str, tuple[str, np.ndarray]]:
        """By the name in a frame: the heading in print, and the values."""
        raise NotImplementedError

    def to_frame(self, backend: Any = "pandas") -> Any:
        """A frame of pandas (indexed by term), "polars" or "pyarrow"."""
        columns = {name: values for name, (_, values) in self._columns().items()}
        return indexed_frame({"term": self.terms, **columns}, backend)

    def _cells(self) -> list[list[str]]:
        shown = {k: c for k, c in self._columns().items() if not np.isnan(c[1]).all()}
        rows = [["", *(heading for heading, _ in shown.values())]]
        for i, term in enumerate(self.terms[:_MOST_ROWS_SHOWN]):
            rows.append([term, *(_format(name, values[i]) for name, (_, values) in shown.items())])
        if (more := len(self.terms) - _MOST_ROWS_SHOWN) > 0:
            rows.append([f"and {more} more", *[""] * len(shown)])
        return rows

    def __repr__(self) -> str:
        return as_text(self._cells())

    def _repr_html_(self) -> str:
        return _as_html(self._cells())


@dataclass(repr=False, eq=False)
class TermTests(_Table):
    """A test for each term, of whether all its coefficients are zero."""

    terms: list[str]
    df: np.ndarray
    statistic: np.ndarray
    p_value: np.ndarray
    statistic_name: str  # "F" or "χ²"
    edf: np.ndarray | None = None  # of a penalised term

    def _columns(self) -> dict[str, tuple[str, np.ndarray]]:
        return ({} if self.edf is None else {"edf": ("edf", self.edf)}) | {
            "df": ("df", self.df),
            "statistic": (self.statistic_name, self.statistic),
            "p_value": ("p", self.p_value),
        }


@dataclass(repr=False, eq=False)
class Summary(_Table):
    """Estimates and their uncertainty. What does not apply, or cannot be estimated, is NaN.

    Each entry of `facts` (such as `r2`, `deviance` or `aic`) and of `ratios` (such as
    `odds_ratio`, `odds_ratio_low` and `odds_ratio_high`) is also an attribute.
    """

    title: str
    terms: list[str]
    estimate: np.ndarray
    std_error: np.ndarray
    statistic: np.ndarray
    p_value: np.ndarray
    ci_low: np.ndarray
    ci_high: np.ndarray
    statistic_name: str  # "t" or "z"
    level: float
    covariance: np.ndarray | None = None
    ratios: dict[str, np.ndarray] = field(default_factory=dict)
    facts: dict[str, float] = field(default_factory=dict)
    joint_tests: TermTests | None = None
    smooths: TermTests | None = None
    reference_levels: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)  # one for each of `terms`

    @property
    def importance(self) -> np.ndarray:
        """The size of each coefficient in standard errors, which ignores the columns' units."""
        return np.abs(self.statistic)

    def __getattr__(self, name: str) -> Any:
        for entries in ("facts", "ratios"):
            if name in vars(self).get(entries, ()):
                return vars(self)[entries][name]
        raise AttributeError(f"this summary has no {name!r}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.facts, *self.ratios]

    def _columns(self) -> dict[str, tuple[str, np.ndarray]]:
        low, high = f"{50 - 50 * self.level:.4g}%", f"{50 + 50 * self.level:.4g}%"
        columns = {
            "estimate": ("Estimate", self.estimate),
            "std_error": ("Std. error", self.std_error),
            "statistic": (self.statistic_name, self.statistic),
            "p_value": ("p", self.p_value),
            "ci_low": (low, self.ci_low),
            "ci_high": (high, self.ci_high),
        }
        for name, values in self.ratios.items():
            heading = {"low": low, "high": high}.get(name.rpartition("_")[2], _label(name))
            columns[name] = (heading, values)
        return columns

    def _sections(self) -> list[tuple[str, list[list[str]]]]:
        tests = {"Joint tests": self.joint_tests, "Smooth terms": self.smooths}
        return [(self.title, self._cells())] + [
            (title, table._cells()) for title, table in tests.items() if table is not None
        ]

    def _fact_texts(self) -> list[str]:
        return [f"{_label(name)} {_format(name, x, 6)}" for name, x in self.facts.items()]

    def __repr__(self) -> str:
        facts = self._fact_texts()
        blocks = [f"{title}\n{as_text(cells)}" for title, cells in self._sections()]
        blocks.append("\n".join("   ".join(facts[i : i + 4]) for i in range(0, len(facts), 4)))
        return "\n\n".join([*blocks, "\n".join(self.notes)]).rstrip()

    def _repr_html_(self) -> str:
        tables = [f"<h4>{html.escape(title)}</h4>{_as_html(c)}" for title, c in self._sections()]
        lines = [" · ".join(self._fact_texts()), *self.notes]
        return "".join([*tables, *(f"<p>{html.escape(line)}</p>" for line in lines)])


def _label(name: str) -> str:
    return _FACT_LABELS.get(name, name.replace("_", " ").capitalize())


def _format(name: str, value: float, digits: int = 5) -> str:
    if np.isnan(value):
        return "not estimable" if name == "estimate" else ""
    if name.endswith("p_value"):
        return "<1e-16" if value < 1e-16 else f"{value:.3g}"
    if name in ("n", "df_residual") and value % 1 == 0:
        return f"{int(value):,}"
    return f"{value:.2f}" if name == "statistic" and abs(value) < 1e6 else f"{value + 0:.{digits}g}"


def _as_html(cells: list[list[str]]) -> str:
    def row(texts: list[str], tag: str) -> str:
        name, *rest = map(html.escape, texts)
        return f"<tr><th>{name}</th>{''.join(f'<{tag}>{text}</{tag}>' for text in rest)}</tr>"

    body = "".join(row(texts, "td") for texts in cells[1:])
    return f"<table><thead>{row(cells[0], 'th')}</thead><tbody>{body}</tbody></table>"
