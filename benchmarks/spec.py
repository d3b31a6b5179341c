"""What a family file declares.

A family file is imported in the peers' environment and in classica's, so it imports each
contender inside that contender's set-up function.
"""

import importlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchmarks.data import Data

OURS = "classica"
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Call:
    """The timed call of one contender."""

    run: Callable[[], Any]
    output: Callable[[Any], Any] = lambda result: result
    """Turns the result of `run` into the argument of the quality function; untimed."""
    extra: Callable[[Any], float] | None = None
    """Turns the result of `run` into the workload's extra figure; untimed."""
    calls: int = 1
    """How many calls `run` makes. The time is reported per call."""


@dataclass(frozen=True)
class SelfTimed:
    """What `Call.run` returns when the work was done, and timed, in another process."""

    seconds: float
    result: Any
    version: str = ""


Setup = Callable[[Data], Call]
"""A contender: does the untimed set-up and returns the call to time."""


@dataclass(frozen=True)
class Quality:
    """A loss (lower is better), and how much of it is allowed.

    The limit is the reference peer's loss plus the share `slack` of it. Without a reference,
    `slack` is itself the limit.
    """

    name: str
    loss: Callable[[Data, Any], float]
    slack: float
    reference: str | None = None


@dataclass(frozen=True)
class Workload:
    """One task on one input, for every contender.

    A contender is named after its library, with any variant in brackets: "aoclda (histogram)".
    """

    group: str
    input: str
    data: Callable[[float], Data]
    """Takes the scale; usually a `Dataset`."""
    contenders: Mapping[str, Setup]
    quality: Quality
    target: float = 2.0
    """The wanted ratio of the fastest peer's time to ours."""
    extra: str = ""
    """The heading of `Call.extra`'s figure."""
    warm_up_rows: int = 500
    """The slice that set-up and call first run on; 0 suits a costly set-up."""

    @property
    def name(self) -> str:
        return f"{self.group}: {self.input}"


@dataclass(frozen=True)
class Family:
    """Workloads, and for each peer library the arguments of its `pip install` commands."""

    title: str
    peers: Mapping[str, Sequence[str]]
    workloads: Sequence[Workload]
    notes: str = ""
    """Markdown for the top of the family's results page: the settings, above all."""
    compares_losses: bool = False
    """Whether that page starts with a table of the peers' losses over ours."""


def library_of(contender: str) -> str:
    return contender.partition(" (")[0]


def load_family(module: str) -> Family:
    family: Family = importlib.import_module(module).FAMILY
    return family
