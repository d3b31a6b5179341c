"""Least squares, the lasso path and logistic regression."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks import calls, datasets
from benchmarks.data import Data, Dataset
from benchmarks.spec import CORES, Call, Family, Quality, Setup, Workload

SLACK = 1e-4


def as_regression(data: Data) -> Data:
    return replace(data, y=data.y.astype(np.float64), task="regression")


def is_shirt(data: Data) -> Data:
    return replace(data, y=(data.y == 6).astype(np.int64), task="binary")


def is_positive(data: Data) -> Data:
    return replace(data, y=(data.y > 0).astype(np.int64), task="binary")


def standardised(data: Data) -> Data:
    X, y = data.X - data.X.mean(axis=0), data.y - data.y.mean()
    return replace(data, X=X / X.std(axis=0), y=y, task="regression")


def with_alphas(eps: float) -> Callable[[Data], Data]:
    """100 penalties; and columns that are contiguous, which is what the peers want."""

    def step(data: Data) -> Data:
        top = np.abs(data.X.T @ data.y).max() / len(data.y)
        extras = {"alphas": top * np.geomspace(1, eps, 100)}
        return replace(data, X=np.asfortranarray(data.X), extras=extras)

    return step


def _words(n: int) -> tuple[Any, Any]:
    """Rows like documents: about 60 of 100,000 words, whose frequencies follow Zipf's law."""
    rng = np.random.default_rng(0)
    words = (100_001 ** rng.random((n, 80))).astype(np.int32) - 1
    effects = rng.standard_normal(100_000) * (rng.random(100_000) < 0.2)
    scores = effects[words].sum(axis=1)
    return words, (scores - np.median(scores) + rng.logistic(size=n) > 0).astype(np.int64)


def as_counts(data: Data) -> Data:
    from scipy import sparse

    n, per_row = data.X.shape
    starts = np.arange(n + 1, dtype=np.int32) * per_row
    X = sparse.csr_matrix((np.ones(data.X.size), data.X.ravel().copy(), starts), (n, 100_000))
    X.sum_duplicates()
    X.data = np.sqrt(X.data / per_row)
    return replace(data, X=X)


words = datasets.generated("words", "binary", 50_000, _words).map(as_counts)
fashion_20k = datasets.fashion.rows(20_000)


def coefs_of(model: Any) -> np.ndarray:
    """A row for each output, with the intercept last."""
    return np.column_stack([np.atleast_2d(model.coef_), np.ravel(model.intercept_)])


def fit(make: calls.Make) -> Setup:
    return lambda data: Call(lambda: calls.fitted(make, data), coefs_of)


def predictor(data: Data, coefs: np.ndarray) -> np.ndarray:
    return data.X @ coefs[:, :-1].T.astype(np.float64) + coefs[:, -1]


def squared_error(data: Data, coefs: np.ndarray) -> float:
    return float(np.mean((predictor(data, coefs)[:, 0] - data.y) ** 2))


def logistic_objective(data: Data, coefs: np.ndarray, l1_ratio: float = 0) -> float:
    from scipy.special import logsumexp

    eta, slopes = predictor(data, coefs), coefs[:, :-1]
    if eta.shape[1] == 1:
        eta = np.hstack([0 * eta, eta])
    loss = np.sum(logsumexp(eta, axis=1) - eta[np.arange(len(eta)), data.y])
    penalty = l1_ratio * np.abs(slopes).sum() + (1 - l1_ratio) * np.sum(slopes**2) / 2
    return float((loss + penalty) / len(eta))


def path_objective(data: Data, slopes: np.ndarray) -> float:
    """The geometric mean over the path, so that its small end counts as much as its large one."""
    losses = np.mean((data.X @ slopes - data.y[:, None]) ** 2, axis=0) / 2
    return float(np.exp(np.log(losses + data.extras["alphas"] * np.abs(slopes).sum(axis=0)).mean()))


def estimator(module: str, name: str, *arguments: Any, **parameters: Any) -> Setup:
    from importlib import import_module

    return fit(lambda data: getattr(import_module(module), name)(*arguments, **parameters))


def aoclda(kind: str, **parameters: Any) -> Setup:
    def setup(data: Data) -> Call:
        from aoclda.linear_model import linmod

        def run() -> Any:
            model = linmod(kind, intercept=True, **parameters)
            model.fit(data.X, data.y.astype(data.X.dtype, copy=False))
            return model

        return Call(run, lambda model: np.atleast_2d(model.coef))

    return setup


def glum(data: Data) -> Any:
    from glum import GeneralizedLinearRegressor

    return GeneralizedLinearRegressor(family="binomial", alpha=1 / len(data.y), l1_ratio=0)


def our_path(data: Data) -> Call:
    from classica import lasso_path

    return Call(lambda: lasso_path(data.X, data.y, alphas=data.extras["alphas"])[1])


def scikit_learn_path(data: Data) -> Call:
    from sklearn.linear_model import lasso_path

    return Call(lambda: lasso_path(data.X, data.y, alphas=data.extras["alphas"])[1])


def adelie_path(data: Data) -> Call:
    import adelie

    def run() -> Any:
        return adelie.grpnet(
            adelie.matrix.dense(np.asfortranarray(data.X), n_threads=CORES),
            adelie.glm.gaussian(data.y),
            lmda_path=data.extras["alphas"],
            intercept=False,
            early_exit=False,
            progress_bar=False,
            n_threads=CORES,
        )

    return Call(run, lambda state: state.betas.toarray().T)


def our_summary(data: Data) -> Call:
    import classica as cl

    model = cl.LogisticRegression() if data.is_classification else cl.LinearRegression()

    def run() -> Any:
        str(model.fit(data.X, data.y).summary())
        return model

    return Call(run, coefs_of)


def statsmodels_summary(data: Data) -> Call:
    import statsmodels.api as sm

    def run() -> Any:
        X = sm.add_constant(data.X, prepend=False, has_constant="add")
        result = (
            sm.Logit(data.y, X).fit(disp=0) if data.is_classification else sm.OLS(data.y, X).fit()
        )
        str(result.summary())
        return result

    return Call(run, lambda result: result.params[None])


def least_squares(name: str, data: Dataset) -> Workload:
    contenders = {
        "classica": estimator("classica", "LinearRegression"),
        "aoclda": aoclda("mse"),
        "intelex": estimator("sklearnex.linear_model", "LinearRegression"),
        "scikit-learn": estimator("sklearn.linear_model", "LinearRegression"),
    }
    quality = Quality("Squared error", squared_error, SLACK, "scikit-learn")
    return Workload("Least squares", name, data.map(as_regression), contenders, quality)


def lasso(group: str, name: str, data: Dataset, eps: float, target: float) -> Workload:
    """adelie is many times slower than scikit-learn on tall data, and faster on wide data."""
    peers = {"scikit-learn": scikit_learn_path} if target == 1 else {"adelie": adelie_path}
    contenders = {"classica": our_path, **peers}
    quality = Quality("Objective", path_objective, SLACK, *peers)
    data = data.map(standardised).map(with_alphas(eps))
    return Workload(group, name, data, contenders, quality, target, warm_up_rows=100)


def scikit_learn(solver: str, **parameters: Any) -> Setup:
    return estimator(
        "sklearn.linear_model", "LogisticRegression", solver=solver, max_iter=5000, **parameters
    )


def logistic(name: str, data: Dataset, *peers: str) -> Workload:
    """The first peer is the reference."""
    known = {
        "scikit-learn (newton-cholesky)": scikit_learn("newton-cholesky"),
        "scikit-learn (newton-cg)": scikit_learn("newton-cg", tol=1e-5),
        "scikit-learn (lbfgs)": scikit_learn("lbfgs"),
        "glum": fit(glum),
    }
    contenders = {"classica": estimator("classica", "LogisticRegression", C=1.0)}
    contenders |= {peer: known[peer] for peer in peers}
    quality = Quality("Objective", logistic_objective, SLACK, peers[0])
    return Workload("Logistic", name, data, contenders, quality)


def lasso_logistic(name: str, data: Dataset) -> Workload:
    contenders = {
        "classica": estimator("classica", "LogisticRegression", C=1.0, l1_ratio=1),
        "scikit-learn (liblinear)": scikit_learn("liblinear", l1_ratio=1),
    }
    quality = Quality(
        "Objective", lambda d, c: logistic_objective(d, c, 1), SLACK, "scikit-learn (liblinear)"
    )
    return Workload("Logistic", name, data, contenders, quality)


def summary(name: str, data: Dataset, loss: Callable[[Data, Any], float]) -> Workload:
    contenders = {"classica": our_summary, "statsmodels": statsmodels_summary}
    quality = Quality("Objective", loss, SLACK, "statsmodels")
    return Workload("Fit and summary", name, data, contenders, quality, 10, warm_up_rows=20_000)


NEWTON, LBFGS = "scikit-learn (newton-cholesky)", "scikit-learn (lbfgs)"
NEWTON_CG = "scikit-learn (newton-cg)"

FAMILY = Family(
    title="linear models",
    peers={
        "adelie": ["--no-deps adelie", "ipython"],
        "aoclda": ["aoclda"],
        "glum": ["glum"],
        "intelex": ["scikit-learn-intelex"],
        "scikit-learn": ["scikit-learn"],
        "statsmodels": ["statsmodels"],
    },
    notes=(
        "Quality is the training objective. Logistic regression has `C=1`. A path has 100 "
        "penalties on standardised columns, down to 0.01 of the largest on wide data and 0.001 on "
        "tall data. `fashion` is float32, which the peers multiply in and classica sums in "
        "float64. `words` is generated: a sparse matrix of 50,000 documents by 100,000 words."
    ),
    workloads=[
        least_squares("one-hot", datasets.one_hot),
        least_squares("dense", datasets.dense),
        least_squares("diamonds", datasets.diamonds),
        least_squares("fashion-50", datasets.fashion_50),
        least_squares("cps_wages", datasets.TABLES["cps_wages"].codes()),
        least_squares("fashion, 20,000 rows", fashion_20k),
        lasso("Lasso path, wide", "wide", datasets.wide, 0.01, 2),
        lasso("Lasso path, wide", "wide, 200 rows", datasets.wide.rows(200), 0.01, 2),
        lasso("Lasso path, tall", "one-hot", datasets.one_hot, 0.001, 1),
        lasso("Lasso path, tall", "diamonds", datasets.diamonds, 0.001, 1),
        logistic("one-hot", datasets.one_hot, NEWTON, "glum"),
        logistic("dense", datasets.dense, NEWTON, LBFGS),
        logistic("crashes", datasets.TABLES["crashes"].codes(), NEWTON, "glum"),
        logistic("marital, five classes", datasets.TABLES["marital"].codes(), NEWTON),
        logistic("fashion-50, ten classes", datasets.fashion_50, NEWTON_CG),
        logistic("fashion, 20,000 rows, shirts", fashion_20k.map(is_shirt), NEWTON),
        logistic("fashion, 5,000 rows, ten classes", datasets.fashion.rows(5000), NEWTON_CG),
        logistic("wide", datasets.wide.map(is_positive), NEWTON_CG),
        lasso_logistic("wide, L1", datasets.wide.map(is_positive)),
        logistic("words", words, NEWTON_CG),
        lasso_logistic("words, L1", words),
        summary("least squares, one-hot", datasets.one_hot.map(as_regression), squared_error),
        summary("logistic, one-hot", datasets.one_hot, logistic_objective),
    ],
)
