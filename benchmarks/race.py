"""Runs each contender in a process of its own, and judges the outcome."""

import json
import math
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.measure import Measurement
from benchmarks.spec import OURS, Workload, library_of

ROOT = Path(__file__).parent.parent
BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


@dataclass(frozen=True)
class Launcher:
    peer_python: tuple[str, ...]
    scale: float = 1.0
    repeats: int = 5
    timeout: float = 600.0

    def prepare(self, module: str, workload: str) -> None:
        """Fill the data cache, in the environment that has the sources of the data."""
        self.run(module, workload, contender="")

    def run(self, module: str, workload: str, contender: str) -> Measurement:
        job = {"module": module, "workload": workload, "contender": contender}
        arguments = json.dumps({**job, "scale": self.scale, "repeats": self.repeats})
        python = (sys.executable,) if library_of(contender) == OURS else self.peer_python
        environ = {k: v for k, v in os.environ.items() if k not in BLAS_OVERRIDES}
        with tempfile.TemporaryDirectory() as folder:
            answer = Path(folder) / "answer.json"
            try:
                done = subprocess.run(
                    [*python, "-m", "benchmarks.worker", arguments, answer],
                    cwd=ROOT,
                    env=environ,
                    capture_output=True,
                    timeout=self.timeout,
                    check=False,
                )
            except subprocess.TimeoutExpired:
                return Measurement("failed", f"no answer in {self.timeout:g} s")
            if answer.exists():
                found = Measurement(**json.loads(answer.read_text()))
            else:
                found = Measurement("failed", f"exit status {done.returncode}")
        if found.status == "failed":
            print(done.stderr.decode(errors="replace")[-1500:], end="", file=sys.stderr)
        return found


@dataclass
class Race:
    """The outcome of a workload, with all that is needed to judge and print it."""

    group: str
    input: str
    scale: float
    target: float
    loss_name: str
    slack: float
    reference: str | None
    extra_name: str = ""
    machine: dict[str, Any] = field(default_factory=dict)
    entries: dict[str, Measurement] = field(default_factory=dict)

    @classmethod
    def of(cls, work: Workload, scale: float, machine: dict[str, Any]) -> "Race":
        rule = (work.quality.name, work.quality.slack, work.quality.reference)
        return cls(work.group, work.input, scale, work.target, *rule, work.extra, machine)

    @property
    def name(self) -> str:
        return f"{self.group}: {self.input}"

    @property
    def loss_limit(self) -> float | None:
        """None if the reference peer gave no loss."""
        if self.reference is None:
            return self.slack
        loss = self.entries.get(self.reference, Measurement()).loss
        return None if loss is None else loss + self.slack * abs(loss)

    def qualifies(self, contender: str) -> bool:
        entry, limit = self.entries.get(contender), self.loss_limit
        if entry is None or entry.loss is None or not math.isfinite(entry.loss):
            return False
        return limit is None or entry.loss <= limit

    @property
    def fastest_peer(self) -> str | None:
        peers = [c for c in self.entries if library_of(c) != OURS and self.qualifies(c)]
        return min(peers, key=lambda peer: self.entries[peer].seconds, default=None)

    def ratio(self, contender: str = OURS) -> float | None:
        """The fastest peer's time over the contender's: above 1 is faster."""
        peer, entry = self.fastest_peer, self.entries.get(contender)
        if peer is None or entry is None or entry.status != "ok":
            return None
        return self.entries[peer].seconds / entry.seconds

    @property
    def failing(self) -> bool:
        """Whether one of our contenders crashed, was missing or lost too much quality."""
        return any(library_of(c) == OURS and not self.qualifies(c) for c in self.entries)
