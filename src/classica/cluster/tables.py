"""Small result tables that print as text or HTML, and turn into frames."""

import html
from typing import Any

from classica.display import as_text, indexed_frame

_MOST_LINES_SHOWN = 40


class _Tabular:
    def to_frame(self, backend: Any = "pandas") -> Any:
        """A frame of pandas (indexed by its first column), "polars" or "pyarrow"."""
        return indexed_frame(self._columns(), backend)

    def _columns(self) -> dict[str, Any]:
        raise NotImplementedError

    def _lines(self, most: int) -> list[list[str]]:
        """The headings, then the cells of at most `most` lines."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._lines(_MOST_LINES_SHOWN))

    def _repr_html_(self) -> str:
        def line(cells: list[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        headings, *body = self._lines(_MOST_LINES_SHOWN)
        return f"<table>{line(headings, 'th')}{''.join(line(c, 'td') for c in body)}</table>"
