"""Restricted Boltzmann machines, and the deep belief networks that stack them."""
