"""Summaries, intervals and checks of the assumptions."""
