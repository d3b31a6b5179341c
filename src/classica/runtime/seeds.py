"""From `random_state` to the seed of the core's random streams."""

import numpy as np
from sklearn.utils import check_random_state

RandomState = int | np.random.RandomState | np.random.Generator | None


def seed_from(random_state: RandomState) -> int:
    """A 64-bit seed. None draws it from numpy's global state, as scikit-learn does."""
    if isinstance(random_state, int | np.integer):
        return int(random_state) % 2**64
    return int.from_bytes((random_state or check_random_state(None)).bytes(8), "little")
