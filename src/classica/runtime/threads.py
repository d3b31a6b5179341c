"""Puts the core's thread pool under threadpoolctl's control, and keeps BLAS out of its way."""

import threading
from contextlib import ContextDecorator
from functools import cached_property

import threadpoolctl

from classica import _core  # noqa: F401 (a limit only reaches libraries that are loaded)


class _PoolController(threadpoolctl.LibController):
    user_api = "classica"
    internal_api = "classica"
    filename_prefixes = ("_core",)
    check_symbols = ("classica_get_threads",)

    def get_num_threads(self) -> int:
        return int(self.dynlib.classica_get_threads())

    def set_num_threads(self, num_threads: int) -> None:
        self.dynlib.classica_limit_threads(num_threads)

    def get_version(self) -> None:
        return None


threadpoolctl.register(_PoolController)


class _SerialBlas(ContextDecorator):
    """A context in which BLAS has one thread.

    Its idle threads spin for a long while, so one small call slows every pass of our pool that
    follows. The limit holds for the process, and the last caller to leave lifts it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0

    @cached_property
    def _libraries(self) -> threadpoolctl.ThreadpoolController:
        return threadpoolctl.ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limits = self._libraries.limit(limits=1)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limits.restore_original_limits()


serial_blas = _SerialBlas()
