"""The tables of a fitted PCA."""

from dataclasses import dataclass

import numpy as np

from classica.linear.inference.summary import _Table


@dataclass(repr=False, eq=False)
class Variances(_Table):
    """What each component explains."""

    terms: list[str]
    sd: np.ndarray
    share: np.ndarray

    @property
    def cumulative(self) -> np.ndarray:
        return np.cumsum(self.share)

    def _columns(self) -> dict[str, tuple[str, np.ndarray]]:
        return {
            "sd": ("Sd", self.sd),
            "share": ("Share of variance", self.share),
            "cumulative": ("Cumulative", self.cumulative),
        }


@dataclass(repr=False, eq=False)
class Loadings(_Table):
    """A row for each column of X, and a column for each component. `loadings[name]` is a row."""

    terms: list[str]
    components: list[str]
    values: np.ndarray

    def __getitem__(self, name: str) -> np.ndarray:
        return dict(zip(self.terms, self.values, strict=True))[name]

    def _columns(self) -> dict[str, tuple[str, np.ndarray]]:
        return {name: (name, self.values[:, j]) for j, name in enumerate(self.components)}
