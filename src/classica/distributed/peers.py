"""Runs one function on several workers at once, with sums and gathers between them.

The workers form a tree. Each has a Dask actor, which its children call with their values, and
which answers once the root has merged them all.
"""

import asyncio
import concurrent.futures
import contextlib
import functools
import queue
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Actor, Client, get_worker, secede, wait

_CHILDREN = 3
_PATIENCE = 0.2  # seconds between looks at whether the others are still there
_LOST = (
    "A worker was lost during the fit, and boosting needs every worker until the end. Fit again. "
    "If it ran out of memory, add workers or raise their memory limit."
)


class Mailbox:
    """The actor. Its methods run in the worker's event loop."""

    def __init__(self) -> None:
        self.letters: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.replies: dict[int, concurrent.futures.Future[np.ndarray]] = {}
        self.is_closed = False

    async def exchange(self, rank: int, values: np.ndarray) -> np.ndarray:
        if self.is_closed:
            raise OSError("the fit has ended")
        reply = self.replies[rank] = concurrent.futures.Future()
        self.letters.put((rank, values))
        return await asyncio.wrap_future(reply)

    def close(self) -> None:
        self.is_closed = True
        for reply in self.replies.values():
            with contextlib.suppress(concurrent.futures.InvalidStateError):
                reply.set_exception(OSError("the fit has ended"))


@dataclass
class Peers:
    """What cpp/core/boosting/peers.h asks for. Every peer makes the same calls."""

    rank: int
    count: int
    mailbox_key: Any
    parent_place: tuple[str, Any]  # the address and the key of its mailbox

    def add(self, values: np.ndarray) -> np.ndarray:
        return self._exchange(values, lambda parts: functools.reduce(np.add, parts))

    def gather(self, values: Any) -> np.ndarray:
        return self._exchange(np.atleast_1d(values), np.concatenate)

    @functools.cached_property
    def _mailbox(self) -> Any:
        return get_worker().state.actors[self.mailbox_key]

    @functools.cached_property
    def _parent(self) -> Any:
        return Actor(Mailbox, *self.parent_place)

    def _exchange(self, own: np.ndarray, merge: Callable[[list[Any]], np.ndarray]) -> np.ndarray:
        children = range(self.count)[_CHILDREN * self.rank + 1 :][:_CHILDREN]
        letters = dict(self._wait(self._mailbox.letters.get) for _ in children)
        merged = merge([own, *(letters[child] for child in children)])
        if self.rank:
            merged = self._wait(self._parent.exchange(self.rank, merged).result)
        for child in children:
            self._mailbox.replies[child].set_result(merged)
        return merged

    def _wait(self, get: Callable[..., Any]) -> Any:
        while not self._mailbox.is_closed:
            try:
                return get(timeout=_PATIENCE)
            except (queue.Empty, TimeoutError):
                continue
            except OSError:
                break
        raise RuntimeError(_LOST)


def run_together(
    client: Client, function: Callable[..., Any], arguments: Mapping[str, Sequence[Any]]
) -> list[Any]:
    """Call `function(peers, *arguments[address])` on each worker. If one fails, all are stopped."""
    addresses = list(arguments)
    boxes = [client.submit(Mailbox, actor=True, workers=[a], pure=False) for a in addresses]
    keys, runs = [box.key for box in boxes], []
    try:
        _watch(client, boxes, addresses)
        for rank, address in enumerate(addresses):
            parent = max(rank - 1, 0) // _CHILDREN
            peers = Peers(rank, len(addresses), keys[rank], (addresses[parent], keys[parent]))
            runs.append(
                client.submit(
                    _take_part, function, peers, *arguments[address], workers=[address], pure=False
                )
            )
        _watch(client, runs, addresses)
        return client.gather(runs)
    finally:
        alive = list(client.nthreads().keys() & addresses)
        client.run(_close, keys, workers=alive, on_error="ignore")
        client.cancel(runs + boxes)


def _take_part(function: Callable[..., Any], peers: Peers, *arguments: Any) -> Any:
    secede()  # two fits that each held one worker's only thread would wait for ever
    return function(peers, *arguments)


def _close(keys: list[Any], dask_worker: Any) -> None:
    for key in set(keys) & dask_worker.state.actors.keys():
        dask_worker.state.actors[key].close()


def _watch(client: Client, futures: list[Any], addresses: list[str]) -> None:
    """Wait for all. Dask would wait for ever for a lost worker to take up its task again."""
    while pending := [future for future in futures if future.status != "finished"]:
        if not set(addresses) <= client.nthreads().keys():
            raise RuntimeError(_LOST)
        for future in pending:
            if future.status in ("error", "cancelled"):
                future.result()
        with contextlib.suppress(TimeoutError), client.as_current():
            wait(pending, _PATIENCE, return_when="FIRST_COMPLETED")
