"""What the result tables of all families share: aligned text, and frames."""

from typing import Any

import narwhals.stable.v2 as nw


def as_text(cells: list[list[str]]) -> str:
    """Rows of cells, with the first column aligned left and the others right."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    )


def indexed_frame(columns: dict[str, Any], backend: Any) -> Any:
    """A frame of that library. For pandas, the first column is the index."""
    frame = nw.from_dict(columns, backend=backend)
    native = frame.to_native()
    return native.set_index(next(iter(columns))) if frame.implementation.is_pandas() else native
