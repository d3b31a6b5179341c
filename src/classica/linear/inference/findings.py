"""What `check` returns."""

import html
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    assumption: str
    problem: str  # in plain words, with the figure
    figure: float
    remedy: str
    columns: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()  # positions

    def __str__(self) -> str:
        return f"{self.assumption.capitalize()}: {self.problem} {self.remedy}"


class Findings(list[Finding]):
    def __repr__(self) -> str:
        return "\n".join(map(str, self)) or "No findings."

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{html.escape(line)}</p>" for line in list(map(str, self)) or [repr(self)]
        )
