"""The context that a core call runs in, with its progress bar."""

from collections.abc import Iterator
from contextlib import contextmanager

from classica._core import Context
from classica.runtime.extras import import_extra


@contextmanager
def running(
    n_jobs: int | None, verbose: bool | int = False, total: int | None = None, unit: str = "step"
) -> Iterator[Context]:
    """A context whose `advance` moves a progress bar, if `verbose`."""
    if not verbose:
        yield Context(n_jobs or 0)
        return
    with import_extra("tqdm.auto", "progress").tqdm(total=total, unit=unit) as bar:
        context = Context(n_jobs or 0, lambda done: bar.update(done - bar.n))
        yield context
        bar.update(context.done - bar.n)
