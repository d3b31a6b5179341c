"""The process of one contender: reads its job as JSON and writes a `Measurement` to a file."""

import json
import sys
import traceback
from dataclasses import asdict
from pathlib import Path

from benchmarks.measure import Measurement, measure
from benchmarks.spec import load_family


def work(module: str, workload: str, contender: str, scale: float, repeats: int) -> Measurement:
    try:
        chosen = next(w for w in load_family(module).workloads if w.name == workload)
        if not contender:
            chosen.data(scale)
            return Measurement()
        return measure(chosen, contender, scale, repeats)
    except ImportError as error:
        return Measurement("missing", str(error))
    except Exception as error:
        traceback.print_exc()
        return Measurement("failed", f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(asdict(work(**json.loads(sys.argv[1])))))
