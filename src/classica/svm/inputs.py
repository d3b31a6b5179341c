"""Labels and their weights, in the form that the solvers take."""

from typing import Any

import numpy as np

from classica.data.table import Table
from classica.data.targets import apply_class_weight, read_labels


def read_classes(
    table: Table, y: Any, class_weight: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The classes, each row's position among them, and each row's weight times its class's."""
    classes, codes = read_labels(y, table.n_rows)
    weights = apply_class_weight(class_weight, classes, codes, table.weights)
    present = classes if weights is None else classes[np.bincount(codes, weights) > 0]
    if len(present) < 2:
        raise ValueError(
            f"y has only one class{'' if len(classes) == 1 else ' of positive weight'}, "
            f"{present.tolist()[0]!r}. A classifier needs rows of two classes or more."
        )
    return classes, codes, weights
