"""Threads, progress, random seeds and optional packages."""
