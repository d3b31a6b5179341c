import numpy as np  # noqa: F401 (loads BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

from classica.runtime.threads import _SerialBlas


def blas_threads():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


def test_the_last_caller_to_leave_lifts_the_limit():
    serial = _SerialBlas()
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with serial:
            with serial:
                assert blas_threads() <= {1}
            assert blas_threads() <= {1}
        assert blas_threads() == before
