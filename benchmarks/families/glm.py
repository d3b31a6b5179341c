"""Generalised linear and additive models."""

from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks import calls, datasets
from benchmarks.data import Data, Dataset
from benchmarks.spec import Call, Family, Quality, Setup, Workload

POWERS = {"gaussian": 0, "poisson": 1, "tweedie": 1.5, "gamma": 2}


def deviance(y: np.ndarray, mean: Any, family: str) -> float:
    from sklearn.metrics import mean_tweedie_deviance

    return float(mean_tweedie_deviance(y, np.ravel(mean), power=POWERS[family]))


def as_counts(data: Data) -> Data:
    y_test = None if data.y_test is None else data.y_test.astype(np.float64)
    return replace(data, y=data.y.astype(np.float64), y_test=y_test, task="regression")


def as_prices(data: Data) -> Data:
    return replace(data, y=np.exp(data.y))


def columns(*positions: int) -> Any:
    def step(data: Data) -> Data:
        return replace(data, X=data.X[:, positions].copy(), X_test=data.X_test[:, positions].copy())

    return step


def factors(*names: str) -> Any:
    def step(data: Data) -> Data:
        hour = data.X["sched_dep_time"] / 100
        frame = data.X[list(names)].astype("category").assign(hour=hour)
        return as_counts(replace(data, X=frame))

    return step


def _waves(n: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    X = rng.random((n, 10))
    return X, np.sin(X * np.arange(1, 11)).sum(axis=1) + rng.standard_normal(n)


waves = datasets.generated("waves", "regression", 250_000, _waves)
pharmacy = datasets.TABLES["pharmacy_visits"].codes()


def glm(name: str, data: Dataset, family: str, *peers: str, alpha: float = 0) -> Workload:
    """The first peer is the reference."""

    def ours(data: Data) -> Any:
        import classica as cl

        return cl.GLM(family, alpha=alpha)

    def glum(data: Data) -> Any:
        from glum import GeneralizedLinearRegressor, TweedieDistribution

        distribution = TweedieDistribution(1.5) if family == "tweedie" else family
        return GeneralizedLinearRegressor(
            family=distribution, link="log", alpha=alpha, l1_ratio=0, drop_first=True
        )

    def scikit_learn(solver: str) -> calls.Make:
        def make(data: Data) -> Any:
            from sklearn import linear_model
            from sklearn.compose import make_column_selector, make_column_transformer
            from sklearn.pipeline import make_pipeline
            from sklearn.preprocessing import OneHotEncoder

            model = {
                "poisson": linear_model.PoissonRegressor(),
                "gamma": linear_model.GammaRegressor(),
                "tweedie": linear_model.TweedieRegressor(power=1.5),
            }[family].set_params(alpha=alpha, solver=solver, max_iter=1000)
            if isinstance(data.X, np.ndarray):
                return model
            dummies = (OneHotEncoder(drop="first"), make_column_selector(dtype_include="category"))
            return make_pipeline(make_column_transformer(dummies, remainder="passthrough"), model)

        return make

    def fit(make: calls.Make) -> Setup:
        def output(model: Any) -> tuple[Any, Any]:
            return model.predict, (model[-1] if hasattr(model, "steps") else model).coef_

        return lambda data: Call(lambda: calls.fitted(make, data), output)

    def objective(data: Data, fitted: tuple[Any, Any]) -> float:
        predict, coefs = fitted
        return deviance(data.y, predict(data.X), family) + alpha * float(coefs @ coefs)

    makers = {NEWTON: scikit_learn("newton-cholesky"), LBFGS: scikit_learn("lbfgs"), "glum": glum}
    contenders = {"classica": fit(ours)} | {peer: fit(makers[peer]) for peer in peers}
    quality = Quality("Deviance", objective, 1e-4, peers[0])
    return Workload("GLM", f"{family}, {name}", data, contenders, quality, 3, warm_up_rows=5000)


def gam(name: str, data: Dataset, family: str, *variants: str) -> Workload:
    def ours(data: Data) -> Any:
        import classica as cl

        return cl.GAM(family)

    def gamrs(method: str) -> Setup:
        def make(data: Data) -> Any:
            from gamrs import Gam

            return Gam(family=family, method=method, k_default=10)

        return calls.fit(make)

    bam = calls.rscript(
        f"bam(formula, {family}, train, discrete = TRUE, nthreads = parallel::detectCores())",
        output="predict(result, test, type = 'response', discrete = FALSE)",
        setup="""formula <- reformulate(sprintf("s(%s, bs='cr')", head(names(train), -1)), "y")""",
        package="mgcv",
    )
    contenders = {"classica": calls.fit(ours), "bam": bam}
    contenders |= {f"gamrs ({method})": gamrs(method) for method in variants}
    quality = Quality("Deviance", lambda d, mean: deviance(d.y_test, mean, family), 2e-3, "bam")
    return Workload("GAM", f"{family}, {name}", data, contenders, quality, 3, warm_up_rows=2000)


NEWTON, LBFGS = "scikit-learn (newton-cholesky)", "scikit-learn (lbfgs)"
ROUTE = ("month", "day", "carrier", "origin", "dest")

FAMILY = Family(
    title="GLM and GAM",
    peers={"gamrs": ["gamrs"], "glum": ["glum"], "scikit-learn": ["scikit-learn"]},
    notes=(
        "A GLM has the log link, and its quality is the mean training deviance. The frames are the "
        "flights with month, day, carrier, origin and destination as categories, and the hour; "
        "the larger has the flight number in place of the day and the destination, and a ridge "
        "penalty of `alpha=1e-4`, which its quality includes. scikit-learn's time on them includes "
        "`OneHotEncoder`. A GAM has a cubic spline of 10 knots for each column, chosen by REML, "
        "and its quality is the mean held-out deviance. `bam` is mgcv's, with `discrete=TRUE`. "
        "`waves` is generated: ten sine curves and noise."
    ),
    workloads=[
        glm("one-hot", datasets.one_hot.map(as_counts), "poisson", NEWTON, "glum"),
        glm("pharmacy visits", pharmacy, "poisson", NEWTON, "glum"),
        glm("pharmacy visits", pharmacy, "tweedie", NEWTON, "glum"),
        glm("diamonds", datasets.diamonds.map(as_prices), "gamma", NEWTON, "glum"),
        glm(
            "frame of 166 levels",
            datasets.flights_frame.map(factors(*ROUTE)),
            "poisson",
            "glum",
            NEWTON,
        ),
        glm(
            "frame of 3,866 levels",
            datasets.flights_frame.map(factors("month", "carrier", "origin", "flight")),
            "poisson",
            "glum",
            LBFGS,
            alpha=1e-4,
        ),
        gam(
            "diamonds, 4 smooths",
            datasets.diamonds.split().map(columns(0, 4, 5, 6)),
            "gaussian",
            "REML",
            "fREML",
        ),
        gam("waves, 10 smooths", waves.split(), "gaussian", "fREML"),
        gam(
            "pharmacy visits, 4 smooths",
            pharmacy.split().map(columns(0, 1, 4, 7)),
            "poisson",
            "REML",
            "fREML",
        ),
        gam(
            "flights, 4 smooths",
            datasets.flights.split().map(as_counts).map(columns(0, 1, 2, 8)),
            "poisson",
            "fREML",
        ),
    ],
)
