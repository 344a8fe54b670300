"""Runs a pure function over blocks of rows, on this machine's threads or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from itertools import islice, pairwise
from typing import Any

import numpy as np
lazy from threadpoolctl import ThreadpoolController

from graphrec.compute.progress import track
from graphrec.data.arrays import Ints
from graphrec.errors import GraphrecError, InputError

ENTRIES_PER_PART = 3_000_000
"""A few tens of megabytes to send, and long enough to work on that its scratch arrays cost little."""
_PATIENCE_SECONDS = 10
"""For a scheduler to answer, and for its first worker to join."""
_cluster: ContextVar[Any] = ContextVar("cluster", default=None)


def threads() -> int:
    """The cores that this process may use, or `GRAPHREC_THREADS`."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if (given := os.environ.get("GRAPHREC_THREADS", "").strip()) and not (given.isdecimal() and int(given)):
        raise InputError(f"GRAPHREC_THREADS is a number of cores, such as 2, not {given!r}.")
    return int(given or usable or 1)


def within_threads() -> Any:
    """A context in which BLAS keeps to `GRAPHREC_THREADS` too."""
    return _blas().limit(limits=threads()) if os.environ.get("GRAPHREC_THREADS") else nullcontext()


def workers() -> int:
    """How many blocks can run at once."""
    client = _cluster.get()
    return max(2, sum(client.nthreads().values())) if client else threads()


def map_blocks[T](
    function: Callable[..., T], count: int, size: int, *shared: object, label: str = ""
) -> Iterator[T]:
    """Yield `function(start, stop, *shared)` for each block of `size` among `count` rows, in order.

    The function is defined at module level, changes none of its arguments, and returns its result. Blocks
    do not depend on the number of workers, so results do not either.
    """
    bounds = [(start, min(start + size, count)) for start in range(0, max(count, 1), size)]
    if len(bounds) == 1:
        yield function(*bounds[0], *shared)
    elif client := _cluster.get():
        yield from track(_on_cluster(client, function, bounds, shared), label, len(bounds))
    else:
        yield from track(_on_threads(lambda block: function(*block, *shared), bounds), label, len(bounds))


def map_parts[T](
    function: Callable[..., T],
    costs: Ints,
    part: Callable[[slice], tuple[Any, ...]],
    narrowed: Callable[..., tuple[Any, ...]] = lambda *given: given,
    label: str = "",
) -> Iterator[T]:
    """Yield `function(*part(rows))` for runs of rows, in order. `costs` counts the entries that each row reads.

    A worker is sent only `narrowed(*part(rows))`, which gives the same result without what those rows do not read.
    """
    cuts = np.flatnonzero(np.diff(np.cumsum(costs + 1) // ENTRIES_PER_PART)) + 1
    runs = [slice(*run) for run in pairwise([0, *cuts.tolist(), len(costs)])]
    return map_each(function, runs, part, narrowed, label)


def map_each[T](
    function: Callable[..., T],
    parts: Sequence[Any],
    given: Callable[[Any], tuple[Any, ...]],
    narrowed: Callable[..., tuple[Any, ...]] = lambda *given: given,
    label: str = "",
) -> Iterator[T]:
    """Yield `function(*given(part))` for each part, in order. A worker is sent `narrowed(*given(part))`."""
    if len(parts) == 1:
        yield function(*given(parts[0]))
    elif client := _cluster.get():
        sent = (
            client.submit(_Work.run, _Work(function, narrowed(*given(part))), (), pure=False)
            for part in parts
        )
        yield from track(_in_turn(sent, workers()), label, len(parts))
    else:
        yield from track(_on_threads(lambda part: function(*given(part)), parts), label, len(parts))


def _on_threads[T](function: Callable[[Any], T], blocks: Iterable[Any]) -> Iterator[T]:
    with one_blas_thread():
        pool = ThreadPoolExecutor(threads())
        try:
            yield from _in_turn((pool.submit(function, block) for block in blocks), 2 * threads())
        finally:
            pool.shutdown(cancel_futures=True)


def _in_turn(futures: Iterator[Any], ahead: int) -> Iterator[Any]:
    """Their results. Only a few are asked for ahead, so that neither inputs nor results pile up."""
    waiting = deque(islice(futures, ahead))
    while waiting:
        waiting.extend(islice(futures, 1))
        yield waiting.popleft().result()


@contextmanager
def here() -> Iterator[None]:
    """Keep blocks on this machine, where all that a worker would need is too much to send."""
    token = _cluster.set(None)
    try:
        yield
    finally:
        _cluster.reset(token)


def one_blas_thread() -> Any:
    """A context for small products, and for those made from several threads, which BLAS's own threads slow."""
    return _blas().limit(limits=1)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (scipy has a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def cluster(scheduler: str | None) -> Iterator[None]:
    """Send blocks to the Dask scheduler at this address while the context lasts."""
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except ImportError:
        raise GraphrecError("A scheduler needs the `dask` extra: pip install '.[dask]'") from None
    except (OSError, ValueError) as error:
        raise GraphrecError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    token = _cluster.set(client)
    try:
        try:
            client.wait_for_workers(1, _PATIENCE_SECONDS)
        except TimeoutError:
            raise GraphrecError(
                f"The Dask scheduler at {scheduler} has no workers. Start one: dask worker {scheduler}"
            ) from None
        yield
    finally:
        _cluster.reset(token)
        client.close()


def _on_cluster[T](
    client: Any, function: Callable[..., T], bounds: list[tuple[int, int]], shared: tuple[object, ...]
) -> Iterator[T]:
    # Scattered data dies with its worker; a task's result is made again from the scheduler's copy.
    work = client.submit(_Work, function, shared, pure=False)
    futures = client.map(_Work.run, [work] * len(bounds), bounds, pure=False)
    while futures:
        yield futures.pop(0).result()


class _Work:
    def __init__(self, function: Callable[..., Any], shared: tuple[object, ...]) -> None:
        self.function, self.shared = function, shared

    def run(self, block: tuple[int, ...]) -> Any:
        with one_blas_thread():
            return self.function(*block, *self.shared)
