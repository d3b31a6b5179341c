"""Linear models: one design matrix, one set of solvers, one kind of summary."""
