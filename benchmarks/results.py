"""Stored races, and the machine they ran on."""

import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.cache import write_atomically
from benchmarks.measure import Measurement
from benchmarks.race import Race
from benchmarks.spec import CORES


def describe_machine() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    models = re.findall(r"model name\s*: (.+)", text)
    levels = {"avx512bw": "AVX-512", "avx2": "AVX2", "asimd": "NEON", "sse2": "SSE2"}
    widest = next((name for flag, name in levels.items() if flag in text), "unknown")
    return {
        "cpu": models[0] if models else platform.machine(),
        "cores": CORES,
        "simd": os.environ.get("CLASSICA_SIMD") or widest,
    }


def our_version() -> str:
    code = "import classica; print(classica.__version__)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    return done.stdout.strip()


def load(path: Path) -> list[Race]:
    stored = json.loads(path.read_text()) if path.exists() else []
    races = [Race(**race) for race in stored]
    for race, fields in zip(races, stored, strict=True):
        race.entries = {name: Measurement(**entry) for name, entry in fields["entries"].items()}
    return races


def store(path: Path, races: Iterable[Race], names: list[str]) -> list[Race]:
    """Replace races of the same workload and scale; keep only `names`, and in their order."""
    merged = {(race.name, race.scale): race for race in [*load(path), *races] if race.name in names}
    kept = sorted(merged.values(), key=lambda race: (race.scale, names.index(race.name)))
    text = json.dumps([asdict(race) for race in kept], indent=1) + "\n"
    write_atomically(path, lambda partial: partial.write_text(text))
    return kept
