"""The solvers. Each sees the data only through passes over the rows."""
