"""Generalised linear models, and what additive models share with them."""
