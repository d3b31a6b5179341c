"""Training by stochastic gradient descent, in one call or many."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from classica._core import Context
from classica._core.svm import fit_sgd
from classica.data.scaling import ColumnStats, Scaler, row_major
from classica.data.table import Table
from classica.data.targets import read_weights
from classica.errors import warn
from classica.rules import FLAG, NON_NEGATIVE, NONE, POSITIVE, ParameterError, integer, one_of, real
from classica.runtime.progress import running
from classica.runtime.seeds import seed_from
from classica.state import saveable
from classica.svm.linear_base import _LinearModel, count_models, solver_rows, to_mapped, to_raw

# In the order of the core's SgdLoss and Schedule.
REGRESSION_LOSSES = ("squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive")
LOSSES = ("hinge", "squared_hinge", "modified_huber", "perceptron", "log_loss", *REGRESSION_LOSSES)
_SCHEDULES = ("auto", "constant", "optimal", "invscaling", "adaptive")

SGD_RULES = {
    "alpha": NON_NEGATIVE,
    "average": FLAG | integer(0, 2**53),
    "early_stopping": FLAG,
    "epsilon": NON_NEGATIVE,
    "eta0": NONE | POSITIVE,
    "fit_intercept": FLAG,
    "l1_ratio": NONE | real(0, 1, "[]"),
    "learning_rate": one_of(*_SCHEDULES),
    "max_iter": integer(1),
    "n_iter_no_change": integer(1),
    "penalty": NONE | one_of("l2", "l1", "elasticnet"),
    "power_t": NON_NEGATIVE,
    "shuffle": FLAG,
    "tol": NONE | NON_NEGATIVE,
    "validation_fraction": real(0, 1, "()"),
}


@saveable
@dataclass
class SgdProgress:
    """What `partial_fit` goes on from. Coefficients are for raw columns; the intercept is last."""

    columns: ColumnStats
    target: ColumnStats
    n_rows: int
    coefs: np.ndarray  # the last iterate
    coef_sums: np.ndarray  # of the iterates in the average
    n_summed: np.ndarray
    steps: np.ndarray


class _SGD(_LinearModel):
    _progress_: SgdProgress
    scaler_: Scaler | None

    def _read_batch(self, X: Any, sample_weight: Any) -> Table:
        if not self.__sklearn_is_fitted__():
            return self._learn_table(X, sample_weight)
        table = self._read_table(X)
        weights = read_weights(sample_weight, table.n_rows)
        return Table(table.data, table.n_rows, table.schema, weights)

    def _start_from(self, coefs: Any, intercepts: Any, n_classes: int) -> None:
        """Set the coefficients that a fit starts from, if the user gave any."""
        if coefs is None and intercepts is None:
            return
        shape = (count_models(n_classes), len(self.schema_.encoded_sources()))
        for name, given, wanted in (("coef", coefs, shape), ("intercept", intercepts, shape[:1])):
            if given is None:
                given = getattr(self, f"{name}_", np.zeros(wanted))
            values = np.array(given, np.float64, ndmin=len(wanted))
            if values.shape != wanted or not np.isfinite(values).all():
                raise ValueError(
                    f"{name}_init must be finite, of shape {wanted}; its shape is {values.shape}."
                )
            setattr(self, f"{name}_", values)
        if self.intercept_.any() and not self.fit_intercept:
            raise ValueError("intercept_init needs fit_intercept=True.")

    def _train(
        self, table: Table, y: np.ndarray, n_classes: int, weights: Any, *, partial: bool
    ) -> None:
        """One epoch that goes on from the last if `partial`, else a whole fit."""
        if partial and self.early_stopping:
            raise ParameterError("partial_fit runs one epoch, so set early_stopping=False.")
        matrix = row_major(table.matrix())
        total = count_models(n_classes) * self.max_iter if self.tol is None else None
        with running(self.n_jobs, self.verbose, None if partial else total, "epoch") as context:
            start = self._start(context, matrix, y, n_classes, table.weights, partial)
            matrix, mapping = self._solver_rows(matrix, start.columns)
            # Weights count rows, so the steps take them relative to their mean.
            if weights is not None:
                weights = weights * (start.n_rows / start.columns.weight)
            elif start.n_rows != start.columns.weight:
                weights = np.full(len(y), start.n_rows / start.columns.weight)
            options = {
                **self._options(partial),
                **self._scales(start, mapping, n_classes),
                "coefs": to_mapped(start.coefs, mapping),
                "coef_sums": to_mapped(start.coef_sums, mapping) if self.average else np.empty(0),
                "steps": start.steps,
            }
            options["held_out"] = self._held_out(y, n_classes, weights, options["seed"])
            coefs, sums, steps, epochs, converged, losses = fit_sgd(
                context, matrix, y, n_classes, weights, options
            )
        end = replace(start, steps=steps)
        end.coefs = result = to_raw(coefs.reshape(start.coefs.shape), mapping)
        if self.average:
            end.coef_sums = to_raw(sums.reshape(start.coefs.shape), mapping)
            first = np.maximum(start.steps, int(self.average) - 1)
            end.n_summed = start.n_summed + np.maximum(steps - first, 0)
            counts = end.n_summed[:, None]
            result = np.divide(end.coef_sums, counts, out=result.copy(), where=counts > 0)
        self._progress_ = end
        self._set_coefs(result)
        self.n_iter_, self.t_ = int(epochs.max()), float(steps.max()) + 1
        if not partial:
            self._warn_of_poor_fit(bool(converged.all()), losses.max())

    def _start(
        self,
        context: Context,
        matrix: Any,
        y: np.ndarray,
        n_classes: int,
        weights: Any,
        go_on: bool,
    ) -> SgdProgress:
        """The state before these rows, with their statistics added."""
        columns = ColumnStats.of(context, matrix, weights)
        target = ColumnStats.of(context, np.ones((1, 1)), None)
        if not n_classes:
            target = ColumnStats.of(context, y[:, None], weights)
        n_rows = len(y) if weights is None else int(np.count_nonzero(weights))
        last = getattr(self, "_progress_", None)
        if go_on and last:
            columns, target = last.columns.merged(columns), last.target.merged(target)
            return replace(last, columns=columns, target=target, n_rows=last.n_rows + n_rows)
        self.scaler_ = columns.scaler() if self.standardize else None
        counts = np.zeros(count_models(n_classes))
        zeros = np.zeros((len(counts), matrix.shape[1] + 1))
        coefs = zeros.copy()
        if hasattr(self, "coef_"):
            coefs[:, :-1], coefs[:, -1] = self.coef_, self.intercept_
        elif not n_classes and self.fit_intercept and self.learning_rate == "auto":
            coefs[:, -1] = target.mean
        return SgdProgress(columns, target, n_rows, coefs, zeros, counts, counts)

    def _solver_rows(self, matrix: Any, columns: ColumnStats) -> tuple[Any, Scaler]:
        matrix, mapping = solver_rows(matrix, self.scaler_, self.fit_intercept)
        if not (sparse.issparse(matrix) and self.fit_intercept and self.learning_rate == "auto"):
            return matrix, mapping
        # The core centres sparse rows by algebra, which cancels badly for a far-off column.
        far = np.flatnonzero((columns.mean**2 > 1e6 * columns.variance) & (columns.variance > 0))
        far = far[np.diff(matrix[:, far].tocsc().indptr) == matrix.shape[0]] if len(far) else far
        if len(far):
            mapping.mean[far] = columns.mean[far]
            values = matrix.data - (mapping.mean / mapping.scale)[matrix.indices]
            matrix = sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
        return matrix, mapping

    def _scales(self, start: SgdProgress, mapping: Scaler, n_classes: int) -> dict[str, Any]:
        offset = 0 if self.fit_intercept else start.target.mean[0]
        spread = np.sqrt(start.target.variance[0] + offset**2)
        return {
            "mean": (start.columns.mean - mapping.mean) / mapping.scale,
            "variance": start.columns.variance / mapping.scale**2,
            "density": start.columns.density,
            "centers": self.scaler_ is not None,
            "target_spread": 1.0 if n_classes else float(spread) or 1.0,
        }

    def _options(self, partial: bool) -> dict[str, Any]:
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ParameterError("penalty='elasticnet' needs an l1_ratio, such as 0.15.")
        l1_share = {"l1": 1, "elasticnet": self.l1_ratio}.get(self.penalty, 0)
        strength = 0 if self.penalty is None else self.alpha
        eta0, decay = self.eta0 or (1 if self.learning_rate == "auto" else 0.01), self.power_t
        if self.learning_rate == "optimal":
            if self.alpha == 0:
                raise ParameterError("learning_rate='optimal' needs a positive alpha.")
            # Bottou's first step moves a typical weight by about its own size.
            eta0, decay = self.eta0 or self.alpha**-0.25, self.alpha
        return {
            "loss": LOSSES.index(self.loss),
            "epsilon": self.epsilon,
            "l1": strength * l1_share,
            "l2": strength * (1 - l1_share),
            "fit_intercept": bool(self.fit_intercept),
            "schedule": _SCHEDULES.index(self.learning_rate),
            "eta0": eta0,
            "decay": decay,
            "average_from": int(self.average) or -1,
            "max_epochs": 1 if partial else self.max_iter,
            "tolerance": -1 if partial or self.tol is None else self.tol,
            "patience": self.n_iter_no_change,
            "shuffle": bool(self.shuffle),
            "seed": seed_from(self.random_state),
        }

    def _held_out(self, y: np.ndarray, n_classes: int, weights: Any, seed: int) -> Any:
        """Flags for an even share of each class, if early stopping needs them."""
        if not self.early_stopping:
            return None
        rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        rows = np.random.default_rng(seed).permutation(rows)
        if n_classes:
            rows = rows[np.argsort(y[rows], kind="stable")]
        flags = np.zeros(len(y), np.uint8)
        flags[rows] = np.diff(np.floor(np.arange(len(rows) + 1) * self.validation_fraction))
        if not flags.any():
            raise ValueError(
                f"validation_fraction={self.validation_fraction} holds out none of {len(rows)} "
                "rows. Raise it, or set early_stopping=False."
            )
        return flags

    def _warn_of_poor_fit(self, converged: bool, relative_loss: float) -> None:
        if self.learning_rate != "auto" and relative_loss > 10:
            warn(
                f"SGD ended with {relative_loss:.3g} times the loss of a constant prediction. Use "
                "learning_rate='auto', lower eta0, or set standardize=True.",
                ConvergenceWarning,
            )
        elif self.tol is not None and not converged:
            warn(
                f"SGD was still improving after max_iter={self.max_iter} epochs. Raise max_iter, "
                "or set tol=None to run a fixed number.",
                ConvergenceWarning,
            )

    def _check_fitted_state(self) -> None:
        super()._check_fitted_state()
        progress, width = self._progress_, self.coef_.shape[-1]
        if not (
            progress.coefs.shape == progress.coef_sums.shape == (len(self.intercept_), width + 1)
            and progress.steps.shape == progress.n_summed.shape == self.intercept_.shape
            and ((progress.steps >= 0) & (progress.steps < 2**53) & (progress.steps % 1 == 0)).all()
        ):
            raise ValueError("the training state and the coefficients disagree")
