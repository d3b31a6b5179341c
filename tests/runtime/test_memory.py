import subprocess
import sys

import pytest

SCRIPT = """
import resource
import numpy as np
import classica as cl

X = np.random.default_rng(0).random((3_000_000, 4))
y = X[:, 0] > 0.5
models = [cl.RandomForestClassifier(2), cl.GradientBoostingClassifier(2), cl.HDBSCAN(), cl.SVC()]
for model in models:
    model.set_params(n_jobs=2).fit(X[:3000], y[:3000])
with open("/proc/self/statm") as sizes:
    in_use = int(sizes.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 60_000_000, resource.RLIM_INFINITY))
for model in models:
    try:
        model.fit(X, y)
    except MemoryError:
        print(len(model.predict(X[:7])))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space as Linux does")
def test_running_out_of_memory_raises_and_keeps_the_earlier_fit():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=300
    )
    assert done.stdout.split() == ["7"] * 4, done.stderr
