"""Intake: arrays, sparse matrices and frames to numbers plus a schema."""
