"""More processes on one port. Each is forked with the first copy of the graph, and then follows it by itself."""

import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, multiprocess, values

from graphrec.errors import InputError

_COUNTS = "PROMETHEUS_MULTIPROC_DIR"


def counted_in(registry: CollectorRegistry) -> CollectorRegistry | None:
    """Where to register counters. With several workers they go to files, which the registry then adds up."""
    if _COUNTS not in os.environ:
        return registry
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return None


@contextmanager
def forked(count: int, serve: Callable[[], None]) -> Iterator[None]:
    """`serve` runs in this many other processes while the context lasts."""
    if not count:
        yield
        return
    if not hasattr(os, "fork"):
        raise InputError("--workers needs a system that can fork. Run several servers behind a proxy.")
    with tempfile.TemporaryDirectory() as os.environ[_COUNTS]:
        values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]
        others = [
            multiprocessing.get_context("fork").Process(target=_work, args=(serve,)) for _ in range(count)
        ]
        for each in others:
            each.start()
        # uvicorn raises the signal again once it has stopped, which must not skip the lines below.
        signal.signal(signal.SIGTERM, lambda *_: None)
        try:
            yield
        finally:
            for each in others:
                each.terminate()
                each.join()


def _work(serve: Callable[[], None]) -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    serve()
