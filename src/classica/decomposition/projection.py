"""What a fitted PCA does: its scores, their inverse, and the likelihood."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import gen_batches

from classica._core.data import any_nonfinite
from classica._core.product import multiply
from classica.data.intake import learn_table
from classica.data.table import Table
from classica.decomposition.centred import Centred, centre_full_columns
from classica.decomposition.tables import Loadings, Variances
from classica.linear.matrix.gram import Gram
from classica.model import Model, derived

_BLOCK_VALUES = 1 << 18


class _Projection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Model):
    components_: np.ndarray
    explained_variance_: np.ndarray
    explained_variance_ratio_: np.ndarray
    noise_variance_: float
    gram_: Gram | None
    mean_: np.ndarray
    scale_: np.ndarray | None

    def transform(self, X: Any) -> np.ndarray:
        """Each row's scores on the components, in the float type of X."""
        table = self._read_table(X, check=False)
        scores = self._scores(table)
        # A bad number in a dense row reaches its scores, which are fewer to check.
        if table.is_sparse or any_nonfinite(self._context(), scores, False):
            table.require_finite(self._context())
        return scores

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows that have these scores, in the original units."""
        self._require_fitted()
        table = learn_table(X)
        table.require_finite(self._context())
        scores = table.data.toarray() if table.is_sparse else table.matrix()
        if table.schema.levels or scores.shape[1] != len(self.components_):
            raise ValueError(
                f"inverse_transform takes what transform gives: {len(self.components_)} columns "
                f"of numbers. X has {table.schema.n_columns} columns."
            )
        axes = self.components_ * self._scales
        if self.whiten:
            axes *= np.sqrt(self.explained_variance_)[:, None]
        rows = multiply(self._context(), scores, axes.astype(scores.dtype), None)
        rows += self.mean_
        return rows

    def reconstruction_error(self, X: Any) -> np.ndarray:
        """Each row's squared distance from the components' plane, after any standardising."""
        return self._distances(X, np.zeros(len(self.components_)), 1.0)

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log-likelihood under probabilistic PCA (Tipping and Bishop 1999)."""
        inside, outside = self._precisions()
        log_determinant = np.log(inside).sum() - 2 * np.log(self._scales).sum()
        if outside:
            log_determinant += (len(self.mean_) - len(inside)) * np.log(outside)
        constant = log_determinant - len(self.mean_) * np.log(2 * np.pi)
        return (constant - self._distances(X, inside, outside)) / 2

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood."""
        return float(self.score_samples(X).mean())

    def get_covariance(self) -> np.ndarray:
        """The covariance matrix of probabilistic PCA, in the original units."""
        self._require_fitted()
        matrix = self._with_spectrum(self.explained_variance_, self.noise_variance_)
        return matrix * np.outer(self._scales, self._scales)

    def get_precision(self) -> np.ndarray:
        """The inverse of `get_covariance()`."""
        return self._with_spectrum(*self._precisions()) / np.outer(self._scales, self._scales)

    def summary(self) -> Variances:
        """A table of each component's standard deviation and share of the variance."""
        names = self.get_feature_names_out().tolist()
        return Variances(names, np.sqrt(self.explained_variance_), self.explained_variance_ratio_)

    def loadings(self, scaled: bool = False) -> Loadings:
        """A table of the components by column name.

        `scaled` multiplies each by its standard deviation, which after `standardize=True` gives
        the correlations between columns and scores.
        """
        names = self.get_feature_names_out().tolist()
        values = self.components_.T * (np.sqrt(self.explained_variance_) if scaled else 1)
        return Loadings(self.schema_.encoded_names(), names, values)

    @derived
    def _scales(self) -> np.ndarray:
        return np.ones(len(self.mean_)) if self.scale_ is None else self.scale_

    @derived
    def _directions(self) -> dict[tuple[np.dtype, bool], tuple[np.ndarray, np.ndarray, Any]]:
        """A cache for `_plan`."""
        return {}

    def _plan(self, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The scores are (X - shift) @ directions - offset, where the offset matters."""
        key = dtype, bool(self.whiten)
        if key not in self._directions:
            sds = np.sqrt(self.explained_variance_)
            factors = np.divide(1, sds, np.zeros_like(sds), where=sds > 0) if self.whiten else 1
            directions = (self.components_ / self._scales).T * factors
            shift = self.mean_.astype(dtype)
            offset = (self.mean_ - shift) @ directions
            matters = (np.abs(offset) > 1e-6 * sds * factors).any()
            self._directions[key] = (
                directions.astype(dtype, "C"),
                shift,
                offset if matters else None,
            )
        return self._directions[key]

    def _scores(self, table: Table) -> np.ndarray:
        step = max(_BLOCK_VALUES // len(self.mean_), 4096)
        if not isinstance(table.data, list) or table.n_rows <= step:
            return self._project(table.matrix())
        # Separate columns are put together a block of rows at a time.
        scores = np.empty(
            (table.n_rows, len(self.components_)), table.take(slice(0)).matrix().dtype
        )
        for rows in gen_batches(table.n_rows, step):
            scores[rows] = self._project(table.take(rows).matrix())
        return scores

    def _project(self, matrix: Any) -> np.ndarray:
        if sparse.issparse(matrix):
            directions = self._plan(np.dtype(np.float64))[0]
            centred, rest = centre_full_columns(matrix, self.mean_)
            return (centred @ directions - rest @ directions).astype(matrix.dtype, "C", copy=False)
        directions, shift, offset = self._plan(matrix.dtype)
        scores = multiply(self._context(), matrix, directions, shift)
        if offset is not None:
            scores -= offset.astype(scores.dtype)
        return scores

    def _distances(self, X: Any, inside: np.ndarray, outside: float) -> np.ndarray:
        """Squared lengths, weighted by `inside` along the components and `outside` across them."""
        parts = []
        for block in Centred(self._read_table(X).matrix(), self.mean_, self.scale_, None).blocks():
            scores = block @ self.components_.T
            block -= scores @ self.components_
            parts.append(scores**2 @ inside + outside * np.einsum("ij,ij->i", block, block))
        return np.concatenate(parts)

    def _precisions(self) -> tuple[np.ndarray, float]:
        self._require_fitted()
        has_noise = len(self.components_) < len(self.mean_)
        if self.explained_variance_[-1] == 0 or (has_noise and self.noise_variance_ == 0):
            raise ValueError(
                "The components leave no variance in some direction, so the model has no density. "
                "Fit with fewer components."
            )
        return 1 / self.explained_variance_, 1 / self.noise_variance_ if has_noise else 0.0

    def _with_spectrum(self, inside: np.ndarray, outside: float) -> np.ndarray:
        axes = self.components_
        return axes.T * (inside - outside) @ axes + outside * np.eye(axes.shape[1])

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _check_fitted_state(self) -> None:
        count, width = self.components_.shape
        if (
            width != len(self.schema_.encoded_sources())
            or (self.gram_ is not None and self.gram_.mean.shape != (width,))
            or {self.mean_.shape, self._scales.shape} != {(width,)}
            or {self.explained_variance_.shape, self.explained_variance_ratio_.shape} != {(count,)}
        ):
            raise ValueError("the components and the columns disagree")
