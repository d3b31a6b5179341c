"""An ensemble as the sequence of its members."""

from collections.abc import Iterator
from typing import Any


class _Members:
    """`len(model)`, `model[k]` and iteration are those of `estimators_`."""

    estimators_: Any

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        return True  # also before a fit, when there is no length
