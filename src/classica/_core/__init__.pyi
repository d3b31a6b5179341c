from collections.abc import Callable

simd_level: str
supported_simd_level: str
c_api: object

def new_handle(family: str, parts: dict[str, object]) -> int: ...

class Context:
    def __init__(
        self, n_jobs: int = 0, on_progress: Callable[[int], object] | None = None
    ) -> None: ...
    @property
    def threads(self) -> int: ...
    @property
    def done(self) -> int: ...
    def advance(self, units: int) -> None: ...
