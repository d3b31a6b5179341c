"""Puts the core's thread pool under threadpoolctl's control."""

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
