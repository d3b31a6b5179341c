"""Exact nearest neighbours, and the models that predict from them."""
