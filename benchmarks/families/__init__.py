"""One module a family, each defining `FAMILY`. The runner finds them by listing this folder."""
