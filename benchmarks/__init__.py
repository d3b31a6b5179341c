"""Races classica against the fastest specialist libraries; see docs/benchmarks.md."""
