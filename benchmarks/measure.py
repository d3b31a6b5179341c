"""Times one contender on one workload, in the current process."""

import ctypes
import gc
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from benchmarks.spec import Call, SelfTimed, Workload

BUDGET_SECONDS = 2.5
LEAST_SECONDS = 0.1


@dataclass
class Measurement:
    status: Literal["ok", "missing", "failed"] = "ok"
    reason: str = ""
    seconds: float = 0.0
    runs: int = 0
    loss: float | None = None
    megabytes: float | None = None
    extra: float | None = None
    version: str = ""


def _status_megabytes(field: str) -> float:
    kibibytes = re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kibibytes) * 1024 / 1e6


def _reset_peak_memory() -> float | None:
    """Return the resident size, now also the peak; None where the peak cannot be reset."""
    gc.collect()
    try:
        # Pages that the set-up freed would be reused without showing in the peak.
        ctypes.CDLL("libc.so.6").malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    return _status_megabytes("VmRSS")


def _timed(call: Call) -> tuple[float, object]:
    start = time.perf_counter()
    result = call.run()
    elapsed = time.perf_counter() - start
    return result.seconds if isinstance(result, SelfTimed) else elapsed, result


def measure(workload: Workload, contender: str, scale: float, repeats: int) -> Measurement:
    data, setup = workload.data(scale), workload.contenders[contender]
    if workload.warm_up_rows:
        # A slice may lack a class or be too short; a real fault shows again on all the rows.
        with suppress(Exception):
            setup(data.head(workload.warm_up_rows)).run()
    call = setup(data)

    resident = _reset_peak_memory()
    start = time.perf_counter()
    seconds, result = _timed(call)
    first = spent = time.perf_counter() - start
    found = Measurement()
    if isinstance(result, SelfTimed):
        found.version, result = result.version, result.result
    elif resident is not None:
        found.megabytes = max(0.0, _status_megabytes("VmHWM") - resident)

    times = [seconds]
    while spent < LEAST_SECONDS or (len(times) < repeats and spent + first < BUDGET_SECONDS):
        times.append(_timed(call)[0])
        spent = time.perf_counter() - start
    found.seconds, found.runs = min(times) / call.calls, len(times)
    # Last, since a loss may wake BLAS threads that go on spinning.
    found.loss = float(workload.quality.loss(data, call.output(result)))
    found.extra = float(call.extra(result)) if call.extra else None
    return found
