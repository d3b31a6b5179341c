"""From a table or a formula to a design matrix, and its products."""
