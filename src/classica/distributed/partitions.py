"""Values that Dask holds or can compute, one for each partition, and the passes over them."""

import functools
import operator
import pickle
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import dask.base
import dask.threaded
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, Task, TaskRef
from distributed import Client
from distributed.system import MEMORY_LIMIT

_FAN_IN = 8

Step = tuple[Callable[..., Any], tuple[Any, ...]]  # a function, and its arguments after the value


def _scheduler() -> Any:
    return dask.base.get_scheduler() or dask.threaded.get


def current_client() -> Client | None:
    """The client that `dask.compute` would use."""
    owner = getattr(_scheduler(), "__self__", None)
    return owner if isinstance(owner, Client) else None


@dataclass
class Worker:
    threads: int
    memory: int


def workers() -> dict[str, Worker]:
    """By address. Without a client, this process is the only one."""
    if (client := current_client()) is None:
        return {"": Worker(CPU_COUNT, MEMORY_LIMIT)}
    client.wait_for_workers(1)
    found = client.scheduler_info(n_workers=-1)["workers"]
    return {
        address: Worker(about["nthreads"], about["memory_limit"] or MEMORY_LIMIT)
        for address, about in sorted(found.items())
    }


def compute(graph: dict[Any, Any], keys: list[Any]) -> list[Any]:
    return list(_scheduler()(graph, keys))


def start(graph: dict[Any, Any], keys: list[Any]) -> list[Any]:
    """Futures of the values; or without a client, the values."""
    client = current_client()
    return compute(graph, keys) if client is None else client.get(graph, keys, sync=False)


def call_on_workers(function: Callable[..., Any], calls: Mapping[str, Sequence[Any]]) -> list[Any]:
    """Each call runs at its address, or elsewhere if that worker is lost."""
    if (client := current_client()) is None:
        return [function(*arguments) for arguments in calls.values()]
    return client.gather(
        [
            client.submit(
                function, *arguments, workers=[address], allow_other_workers=True, pure=False
            )
            for address, arguments in calls.items()
        ]
    )


def add_task(graph: dict[Any, Any], name: str, function: Callable[..., Any], *args: Any) -> Any:
    """Returns the new key. Tasks of one `name` are one group to the scheduler."""
    key = (name, len(graph))
    graph[key] = Task(key, function, *args)
    return key


def unique(purpose: str) -> str:
    return f"classica_{purpose}-{uuid.uuid4().hex}"


@dataclass
class Held:
    """A value that tells Dask its size, which decides when it is spilled to disk."""

    value: Any

    def __sizeof__(self) -> int:
        buffers: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(self.value, 5, buffer_callback=buffers.append)
        return len(rest) + sum(buffer.raw().nbytes for buffer in buffers)


@dataclass
class Partition:
    number: int  # in the user's collection
    key: Any
    steps: tuple[Step, ...] = ()
    held: Any = None  # once kept: the value, or the future that keeps it alive

    def add_to(self, graph: dict[Any, Any], name: str) -> Any:
        """Add one task that takes all the steps, and return its key."""
        return add_task(
            graph, name, functools.partial(_run, self.number, self.steps), TaskRef(self.key)
        )


def _run(number: int, steps: tuple[Step, ...], value: Any) -> Any:
    value = value.value if isinstance(value, Held) else value
    try:
        for function, arguments in steps:
            value = None if value is None else function(value, *arguments)
    except ValueError as error:
        error.add_note(f"Any counts and positions are those of partition {number}.")
        raise
    return value


def _merged(merge: Callable[[Any, Any], Any], *values: Any) -> Any:
    present = [value for value in values if value is not None]
    return functools.reduce(merge, present) if present else None


@dataclass
class Partitions:
    """None stands for a partition without rows: no function is called on it."""

    graph: dict[Any, Any] = field(repr=False)
    parts: list[Partition]

    def __len__(self) -> int:
        return len(self.parts)

    def select(self, positions: Iterable[Any]) -> "Partitions":
        return replace(self, parts=[self.parts[i] for i in positions])

    def map(self, function: Callable[..., Any], *each: Sequence[Any]) -> "Partitions":
        """Lazily. As in the built-in, the sequences give each partition further arguments."""
        parts = [
            replace(part, steps=(*part.steps, (function, tuple(arguments))))
            for part, *arguments in zip(self.parts, *each, strict=True)
        ]
        return replace(self, parts=parts)

    def add_to(self, graph: dict[Any, Any]) -> list[Any]:
        name = unique("pass")
        graph.update(self.graph)
        return [part.add_to(graph, name) for part in self.parts]

    def gather(self) -> list[Any]:
        graph: dict[Any, Any] = {}
        return compute(graph, self.add_to(graph))

    def reduce(
        self, function: Callable[[Any], Any], merge: Callable[[Any, Any], Any] = operator.add
    ) -> Any:
        """The answers, merged in order by a tree whose shape does not depend on the workers."""
        graph: dict[Any, Any] = {}
        keys = self.map(function).add_to(graph)
        while len(keys) > _FAN_IN:
            name = unique("merge")
            keys = [
                add_task(graph, name, _merged, merge, *map(TaskRef, keys[i : i + _FAN_IN]))
                for i in range(0, len(keys), _FAN_IN)
            ]
        return _merged(merge, *compute(graph, keys))

    def kept(self) -> "Partitions":
        """Computed once. Dask computes a value anew if its worker is lost."""
        graph: dict[Any, Any] = {}
        keys = self.map(Held).add_to(graph)
        values = dict(zip(keys, start(graph, keys), strict=True))
        pairs = zip(self.parts, values.items(), strict=True)
        parts = [Partition(part.number, key, (), value) for part, (key, value) in pairs]
        return Partitions(
            {} if current_client() else {k: DataNode(k, v) for k, v in values.items()}, parts
        )
