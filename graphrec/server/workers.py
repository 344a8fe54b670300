"""More processes on one port. Each is forked with the first copy of the graph, and then follows it by itself."""

import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from prometheus_client import CollectorRegistry, multiprocess, values
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphrec.errors import InputError

_COUNTS = "PROMETHEUS_MULTIPROC_DIR"
_SHEDDING_SECONDS = 0.02
"""A worker closes a connection at most this often, which costs little even if no other ever takes one."""


def counted_in(registry: CollectorRegistry) -> CollectorRegistry | None:
    """Where to register counters. With several workers they go to files, which the registry then adds up."""
    if _COUNTS not in os.environ:
        return registry
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return None


def listeners(host: str, port: int, count: int) -> list[socket.socket]:
    """One for each worker. Linux deals connections out among them; on one socket, the first to wake would take all."""
    listen = partial(socket.create_server, family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    # This fails if the port is in use, even by a server that would share it.
    with listen((host, port)) as alone:
        if count == 1 or sys.platform != "linux":
            return [alone.dup() for _ in range(count)]
        port = alone.getsockname()[1]
    return [listen((host, port), reuse_port=True) for _ in range(count)]


class Shedding:
    """Connections are dealt at random, and a proxy keeps its few for hours. A worker with too many closes one."""

    def __init__(self, app: ASGIApp, loads: Any, own: int, connections: Callable[[], int]) -> None:
        """`loads` is an array that the workers share, with the number of connections that each has."""
        self._app, self._loads, self._own, self._connections, self._next = app, loads, own, connections, 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def closing(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"connection", b"close")]
            await send(message)

        self._loads[self._own] = load = self._connections()
        if shed := load > min(self._loads[:]) + 1 and time.monotonic() > self._next:
            self._next = time.monotonic() + _SHEDDING_SECONDS
        await self._app(scope, receive, closing if shed else send)


@contextmanager
def forked(sockets: list[socket.socket], serve: Callable[[socket.socket], None]) -> Iterator[None]:
    """While the context lasts, another process serves each of the sockets but the first."""
    if len(sockets) == 1:
        yield
        return
    if not hasattr(os, "fork"):
        raise InputError("--workers needs a system that can fork. Run several servers behind a proxy.")
    with tempfile.TemporaryDirectory() as os.environ[_COUNTS]:
        values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]
        process = multiprocessing.get_context("fork").Process
        others = [process(target=_work, args=(serve, own, sockets)) for own in sockets[1:]]
        for each, own in zip(others, sockets[1:], strict=True):
            each.start()
            own.close()
        # uvicorn raises the signal again once it has stopped, which must not skip the lines below.
        signal.signal(signal.SIGTERM, lambda *_: None)
        try:
            yield
        finally:
            for each in others:
                each.terminate()
                each.join()


def _work(serve: Callable[[socket.socket], None], own: socket.socket, sockets: list[socket.socket]) -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    # A socket that outlived its worker would be dealt connections that nobody answers.
    for other in set(sockets) - {own}:
        other.close()
    serve(own)
