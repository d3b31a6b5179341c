"""Annealed importance sampling for an RBM (Salakhutdinov and Murray 2008)."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from classica.neural.machine import Machine, softplus


class Estimate(NamedTuple):
    value: float
    std_error: float


def log_partition(
    machine: Machine, base: np.ndarray, n_chains: int, n_temperatures: int, seeds: Iterator[int]
) -> Estimate:
    """Estimate log Z along a path from independent visible units with the biases `base`."""
    n_visible, n_hidden = machine.weights.shape
    change = machine.visible_bias - base
    log_ratios = np.zeros(n_chains)
    h = np.zeros((n_chains, n_hidden), machine.weights.dtype)
    tempered = replace(machine, visible_bias=base)
    for before, beta in pairwise(np.linspace(0, 1, n_temperatures + 1).tolist()):
        v = tempered.draw_visible(h, next(seeds))
        inputs = machine.hidden_inputs(v).astype(np.float64)
        log_ratios += (beta - before) * (v * change).sum(axis=1)
        log_ratios += (softplus(beta * inputs) - softplus(before * inputs)).sum(axis=1)
        tempered = replace(
            machine,
            weights=beta * machine.weights,
            visible_bias=base + beta * change,
            hidden_bias=beta * machine.hidden_bias,
        )
        h = tempered.draw_hidden(v, next(seeds))
        machine.context.advance(1)

    base = base.astype(np.float64)
    if machine.binary:
        log_base = softplus(base).sum()
    else:
        log_base = (base @ base + n_visible * np.log(2 * np.pi)) / 2
    log_mean = logsumexp(log_ratios) - np.log(n_chains)
    std_error = np.exp(log_ratios - log_mean).std(ddof=1) / np.sqrt(n_chains)
    return Estimate(float(log_base + n_hidden * np.log(2) + log_mean), float(std_error))
