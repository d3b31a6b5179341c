"""The families and links that users name: their domains, defaults and likelihoods."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from classica.errors import listing
from classica.linear.solvers.likelihood import Family
from classica.rules import NONE, POSITIVE, one_of, real

# From a mean to its linear predictor. The core has the inverses.
LINKS: dict[str, Any] = {
    "identity": np.positive,
    "log": np.log,
    "logit": special.logit,
    "probit": special.ndtri,
    "cloglog": lambda mean: np.log(-np.log1p(-mean)),
    "inverse": np.reciprocal,
    "inverse_squared": lambda mean: mean**-2.0,
    "sqrt": np.sqrt,
}
_PROBABILITY_LINKS = ("logit", "probit", "cloglog")
_CANONICAL_LINKS = {
    "gaussian": "identity",
    "binomial": "logit",
    "poisson": "log",
    "gamma": "inverse",
    "inverse_gaussian": "inverse_squared",
}
_TWEEDIE_CASES = {0: "gaussian", 1: "poisson", 2: "gamma", 3: "inverse_gaussian"}


@dataclass(frozen=True)
class Kind:
    distribution: str  # in the core
    link: str = "log"  # by default
    has_dispersion: bool = True  # else it is fixed at 1
    has_likelihood: bool = True


KINDS = {
    "gaussian": Kind("gaussian", "identity"),
    "binomial": Kind("binomial", "logit", has_dispersion=False),
    "poisson": Kind("poisson", has_dispersion=False),
    "negative_binomial": Kind("negative_binomial", has_dispersion=False),
    "gamma": Kind("gamma"),
    "exponential": Kind("gamma", has_dispersion=False),
    "inverse_gaussian": Kind("inverse_gaussian"),
    "tweedie": Kind("tweedie", has_likelihood=False),
    "quasi_binomial": Kind("binomial", "logit", has_likelihood=False),
    "quasi_poisson": Kind("poisson", has_likelihood=False),
}

FAMILY_RULES = {
    "family": one_of(*KINDS),
    "link": NONE | one_of(*LINKS),
    "power": NONE | real(0, 0, "[]") | real(1, 10, "[]"),
    "theta": NONE | POSITIVE,
}


def choose_family(name: str, link: str | None, power: float | None, theta: float | None) -> Family:
    """A negative binomial whose shape is still to be estimated has a parameter of 0."""
    for value, parameter, owner in (
        (power, "power", "tweedie"),
        (theta, "theta", "negative_binomial"),
    ):
        if value is not None and name != owner:
            raise ValueError(
                f"{parameter} belongs to family={owner!r}, not {name!r}. Leave it out."
            )
    distribution, link = KINDS[name].distribution, link or KINDS[name].link
    if link in _PROBABILITY_LINKS and distribution != "binomial":
        others = [other for other in LINKS if other not in _PROBABILITY_LINKS]
        raise ValueError(
            f"The {link} link is for probabilities. The {name} family takes {listing(others)}."
        )
    if name != "tweedie":
        return Family(distribution, link, float(theta or 0))
    power = 1.5 if power is None else float(power)
    return Family(_TWEEDIE_CASES.get(power, "tweedie"), link, power)  # type: ignore[call-overload]


def allows_zero(family: Family) -> bool:
    """Whether y can be 0 though the mean cannot, so that a fit may run off towards 0."""
    if family.distribution == "tweedie":
        return family.parameter < 2
    return family.distribution in ("binomial", "poisson", "negative_binomial")


def is_unbounded(family: Family) -> bool:
    """Whether every linear predictor gives a valid mean."""
    if family.distribution == "binomial":
        return family.link in _PROBABILITY_LINKS
    return family.link == "log" or family.distribution == "gaussian"


def is_canonical(family: Family) -> bool:
    """Whether the observed information is Fisher's."""
    return _CANONICAL_LINKS.get(family.distribution) == family.link


def is_log_concave(family: Family) -> bool:
    """Whether the link is not canonical, and yet each row's observed information is positive."""
    if family.link != "log":
        return family.link in ("probit", "cloglog")
    is_tweedie = family.distribution == "tweedie" and family.parameter < 2
    return is_tweedie or family.distribution in ("gamma", "negative_binomial")


def mean_of(family: Family, eta: np.ndarray) -> np.ndarray:
    """The mean. Beyond the link's range, it is the limit at the end of that range."""
    with np.errstate(over="ignore", divide="ignore"):
        if family.link == "log":
            return np.exp(eta)
        if family.link == "identity":
            if family.distribution == "gaussian":
                return eta
            mean = eta
        elif family.link == "inverse" and family.distribution == "gaussian":
            return 1 / eta
        elif family.link in _PROBABILITY_LINKS:
            return family.at(np.zeros(eta.size), eta.ravel()).mean.reshape(eta.shape)
        else:
            exponent = {"inverse": -1, "inverse_squared": -0.5, "sqrt": 2}[family.link]
            mean = np.maximum(eta, 0) ** exponent
    return np.clip(mean, 0, 1 if family.distribution == "binomial" else np.inf)


def require_domain(name: str, family: Family, y: np.ndarray, target: str) -> None:
    if family.distribution == "gaussian":
        return
    if family.distribution == "binomial":
        bad, domain = (y < 0) | (y > 1), "from 0 to 1"
        remedy = "For successes out of several trials, pass trials to fit."
    elif allows_zero(family):
        bad, domain, remedy = y < 0, "of 0 or more", 'Correct them, or use family="gaussian".'
    else:
        bad, domain, remedy = y <= 0, "above 0", 'For amounts with zeros, use family="tweedie".'
    if bad.any():
        first = int(bad.argmax())
        raise ValueError(
            f"The {name} family needs a response {domain}, but {target!r} is outside that range "
            f"in {bad.sum()} row(s), such as {y[first]:g} at position {first}. {remedy}"
        )


def saturated(family: Family, y: np.ndarray, dispersion: float) -> np.ndarray:
    """The log density of each y at a mean of y. For the binomial, see `saturated_binomial`."""
    match family.distribution:
        case "poisson":
            return special.xlogy(y, y) - y - special.gammaln(y + 1)
        case "negative_binomial":
            theta = family.parameter
            ways = -special.betaln(y + 1, theta) - np.log(y + theta)
            return ways + special.xlogy(y, y / (y + theta)) - theta * np.log1p(y / theta)
        case "gamma":
            shape = 1 / dispersion
            return shape * np.log(shape) - shape - special.gammaln(shape) - np.log(y)
        case "inverse_gaussian":
            return -(np.log(2 * np.pi * dispersion) + 3 * np.log(y)) / 2
    return np.full(len(y), -np.log(2 * np.pi * dispersion) / 2)


def saturated_binomial(shares: np.ndarray, trials: np.ndarray) -> np.ndarray:
    won, lost = trials * shares, trials * (1 - shares)
    ways = -special.betaln(won + 1, lost + 1) - np.log1p(trials)
    return ways + special.xlogy(won, shares) + special.xlogy(lost, 1 - shares)
