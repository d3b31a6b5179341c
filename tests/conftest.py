from pathlib import Path

import pytest

TESTS = Path(__file__).parent
# Every other folder of tests reaches SIMD kernels, so CI repeats it at each instruction set.
WITHOUT_KERNELS = {"benchmarks", "capi", "data", "distributed", "plot", "runtime"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        folders = item.path.relative_to(TESTS).parts[:-1] if TESTS in item.path.parents else ()
        if folders and folders[0] not in WITHOUT_KERNELS:
            item.add_marker(pytest.mark.kernels)
