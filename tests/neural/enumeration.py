"""A tiny machine's exact probabilities, from its energy at every state."""

from itertools import product

import numpy as np
from scipy.special import logsumexp

from classica._core import Context
from classica.neural.machine import Machine


def states(n_units):
    return np.array(list(product([0.0, 1.0], repeat=n_units)))


def tiny_machine(binary, n_visible=5, n_hidden=3):
    rng = np.random.default_rng(0)
    shapes = (n_visible, n_hidden), n_visible, n_hidden
    return Machine(*(rng.normal(0, 0.7, shape) for shape in shapes), binary, Context())


def log_weights(machine, v):
    """The log of the sum over h of exp(-energy)."""
    weights, visible_bias, hidden_bias = machine.arrays
    h = states(len(hidden_bias))
    own = v @ visible_bias - (0 if machine.binary else (v**2).sum(axis=1) / 2)
    return own + logsumexp(v @ weights @ h.T + h @ hidden_bias, axis=1)


def log_partition(machine):
    weights, visible_bias, hidden_bias = machine.arrays
    if machine.binary:
        return logsumexp(log_weights(machine, states(len(visible_bias))))
    h = states(len(hidden_bias))  # the integral over v is Gaussian
    squares = ((visible_bias + h @ weights.T) ** 2).sum(axis=1)
    return logsumexp(h @ hidden_bias + squares / 2) + len(visible_bias) * np.log(2 * np.pi) / 2


def log_likelihood(machine, v):
    return log_weights(machine, v) - log_partition(machine)


def numerical_gradient(function, array, step=1e-6):
    gradient = np.empty(array.shape)
    for place in np.ndindex(array.shape):
        value, sides = array[place], []
        for change in (step, -step):
            array[place] = value + change
            sides.append(function())
        array[place] = value
        gradient[place] = (sides[0] - sides[1]) / (2 * step)
    return gradient
