"""The errors and warnings that callers may want to catch by kind."""

import sys
import warnings
from collections.abc import Sequence
from types import FrameType

__all__ = ["DamagedFileError", "NewerFormatError", "SeparationWarning", "UnseenLevelWarning"]


class DamagedFileError(ValueError):
    """A file is not a whole, consistent classica model."""


class NewerFormatError(ValueError):
    """A model was saved by a later version of classica."""


class SeparationWarning(UserWarning):
    """Some columns split the classes, so that no finite maximum likelihood estimate exists."""


class UnseenLevelWarning(UserWarning):
    """A categorical column holds a level that the model did not see in fit."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's code that called into classica."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("classica."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(items: Sequence[object], most: int = 5) -> str:
    """The first few items, quoted for a message."""
    shown = ", ".join(repr(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"
