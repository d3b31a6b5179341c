"""Contenders that need no library, and report a time of their own choosing."""

import os
import time

import numpy as np

from benchmarks.data import Data
from benchmarks.spec import Call, Family, Quality, SelfTimed, Workload


def absent(data):
    import no_such_peer

    return no_such_peer


CONTENDERS = {
    "classica": lambda data: Call(lambda: SelfTimed(8.0, len(data.X)), extra=abs, calls=4),
    "absent": absent,
    "raises": lambda data: Call(lambda: 1 / 0),
    "dies": lambda data: Call(lambda: os._exit(7)),
    "hangs": lambda data: Call(lambda: time.sleep(60)),
    "hungry": lambda data: Call(lambda: np.ones(5_000_000).sum()),
    "environment": lambda data: Call(lambda: "OPENBLAS_CORETYPE" in os.environ),
}


def rows(scale):
    np.ones(20_000_000)  # a peak before the call, which must not count
    return Data(np.zeros((round(1000 * scale), 1)))


QUALITY = Quality("Loss", lambda data, output: output, slack=0)
FAMILY = Family("toy", {}, [Workload("Toy", "zeros", rows, CONTENDERS, QUALITY)])
