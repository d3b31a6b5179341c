"""Why a fitted model predicts what it does, in the user's own columns."""
