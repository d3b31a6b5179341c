"""Support vector machines, and linear models trained by stochastic gradient descent."""
