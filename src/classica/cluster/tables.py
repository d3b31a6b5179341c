"""Small result tables that print as text or HTML, and turn into frames."""

import html
from typing import Any

import narwhals.stable.v2 as nw

_MOST_LINES_SHOWN = 40


class _Tabular:
    def to_frame(self, backend: Any = "pandas") -> Any:
        """A frame of pandas (indexed by its first column), "polars" or "pyarrow"."""
        columns = self._columns()
        frame = nw.from_dict(columns, backend=backend)
        native = frame.to_native()
        return native.set_index(next(iter(columns))) if frame.implementation.is_pandas() else native

    def _columns(self) -> dict[str, Any]:
        raise NotImplementedError

    def _lines(self, most: int) -> list[list[str]]:
        """The headings, then the cells of at most `most` lines."""
        raise NotImplementedError

    def __repr__(self) -> str:
        lines = self._lines(_MOST_LINES_SHOWN)
        first, *others = (max(map(len, column)) for column in zip(*lines, strict=True))
        padded = ([name.ljust(first), *map(str.rjust, cells, others)] for name, *cells in lines)
        return "\n".join("  ".join(cells).rstrip() for cells in padded)

    def _repr_html_(self) -> str:
        def line(cells: list[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        headings, *body = self._lines(_MOST_LINES_SHOWN)
        return f"<table>{line(headings, 'th')}{''.join(line(c, 'td') for c in body)}</table>"
