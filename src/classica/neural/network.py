"""A feed-forward network of logistic layers under a linear one, and backpropagation."""

from dataclasses import dataclass

import numpy as np

from classica._core import Context
from classica._core.neural import SECOND_MOMENT_MEMORY, descend, propagate, propagate_back
from classica._core.product import multiply

Gradient = tuple[np.ndarray, np.ndarray]  # left @ right, which the core steps by and never forms

_ADAM_MOMENTUM = 0.9


@dataclass
class Network:
    """Targets are class codes, with a softmax and cross-entropy, or else rows of real numbers,
    with half the squared error.
    """

    weights: list[np.ndarray]  # each is inputs by outputs
    biases: list[np.ndarray]
    context: Context

    @property
    def arrays(self) -> list[np.ndarray]:
        return self.weights + self.biases

    def forward(self, inputs: np.ndarray) -> list[np.ndarray]:
        """The inputs, each hidden layer's means, and the linear outputs."""
        layers = [inputs]
        for weights, bias in zip(self.weights, self.biases, strict=True):
            is_hidden = len(layers) < len(self.weights)
            means, _ = propagate(self.context, layers[-1], weights, bias, is_hidden, True, None)
            layers.append(means)
        return layers

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        return self.forward(inputs)[-1]

    def wake(self, inputs: np.ndarray, rng: np.random.Generator) -> None:
        """Add random weights to each unit whose total input has a variance under 1, up to that.

        A unit that barely varies passes neither signal up nor gradient down (Mishkin and Matas
        2016). On a small table, pretraining leaves many such units, and all of them alike.
        """
        for weights, bias in zip(self.weights, self.biases, strict=True):
            mean, variances = inputs.mean(axis=0), inputs.var(axis=0)
            present = multiply(self.context, inputs, weights, None).var(axis=0)
            lacking = np.sqrt(np.maximum(1 - present, 0))
            noise = rng.standard_normal(weights.shape, weights.dtype)
            noise *= lacking / max(float(variances.sum()), 0.01) ** 0.5
            weights += noise
            bias += lacking * rng.uniform(-1, 1, len(bias)) - np.einsum("i,ij->j", mean, noise)
            inputs = propagate(self.context, inputs, weights, bias, True, True, None)[0]

    def backpropagate(
        self, inputs: np.ndarray, targets: np.ndarray
    ) -> tuple[np.ndarray, list[Gradient]]:
        """Each row's loss, and the gradient of their mean for each of `arrays`."""
        *layers, outputs = self.forward(inputs)
        losses, slopes = losses_and_slopes(outputs, targets)
        slopes /= len(inputs)
        ones = np.ones((1, len(inputs)), inputs.dtype)  # a bias is the weight of a constant
        of_weights: list[Gradient] = []
        of_biases: list[Gradient] = []
        for below, weights in zip(reversed(layers), reversed(self.weights), strict=True):
            of_weights.insert(0, (below.T, slopes))
            of_biases.insert(0, (ones, slopes))
            if below is not inputs:
                slopes = propagate_back(self.context, slopes, weights.T, below)
        return losses, of_weights + of_biases


class Adam:
    """Changes a network in place (Kingma and Ba 2015). Biases don't decay."""

    def __init__(self, network: Network, weight_decay: float) -> None:
        self.context = network.context
        self.states = [(a, np.zeros_like(a), np.zeros_like(a)) for a in network.arrays]
        self.decays = [weight_decay if a.ndim == 2 else 0.0 for a in network.arrays]
        self.n_steps = 0

    def step(self, gradients: list[Gradient], rate: float) -> None:
        self.n_steps += 1
        rate *= (1 - SECOND_MOMENT_MEMORY**self.n_steps) ** 0.5 / (1 - _ADAM_MOMENTUM**self.n_steps)
        for state, (left, right), decay in zip(self.states, gradients, self.decays, strict=True):
            descend(self.context, state, left, right, rate, _ADAM_MOMENTUM, decay)


def log_softmax(outputs: np.ndarray) -> np.ndarray:
    """By rows. It works on the transpose, because numpy is slow along short rows."""
    shifted = outputs.T.copy()
    shifted -= shifted.max(axis=0)
    shifted -= np.log(np.exp(shifted).sum(axis=0))
    return shifted.T


def losses_and_slopes(outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's loss, and its derivatives by the outputs."""
    if targets.ndim == 2:
        errors = outputs - targets
        return np.einsum("ij,ij->i", errors, errors) / 2, errors
    chosen = np.arange(len(targets)), targets
    logs = log_softmax(outputs)
    slopes = np.exp(np.maximum(logs, -30))  # subnormal slopes would slow every product
    slopes[chosen] -= 1
    return -logs[chosen], slopes
