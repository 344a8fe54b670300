"""Starts the server."""

import gc
import ipaddress
import logging
import os
import re
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing.sharedctypes import RawArray
from pathlib import Path

import uvicorn

from graphrec.errors import DatabaseError, InputError, NotBuiltError
from graphrec.server.app import create_app
from graphrec.server.box import Box, as_origin
from graphrec.server.follower import Follower
from graphrec.server.journal import Journal, usual_path
from graphrec.server.live import Live
from graphrec.server.storing import keep_rebuilding
from graphrec.server.workers import Shedding, forked, listeners

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
_SHORTEST_TOKEN = 16
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


@dataclass(frozen=True)
class Serving:
    """The options of `graphrec serve`."""

    host: str = "127.0.0.1"
    port: int = 8000
    allow_host: tuple[str, ...] = ()
    wait: bool = False
    accept_events: bool = False
    rebuild_every: str | None = None
    box_origin: tuple[str, ...] = ()
    control: float = 0
    journal: Path | None = None
    workers: int = 1

    def checked_token(self) -> str:
        token = os.environ.get("GRAPHREC_TOKEN", "")
        needs = {
            f"Serving on {self.host}": not _is_loopback(self.host),
            "--accept-events": self.accept_events,
            # Browsers must reach the server, and whoever reaches the box reaches the other routes.
            "--box-origin": bool(self.box_origin),
        }
        if not token and (what := next((what for what, needed in needs.items() if needed), None)):
            raise InputError(f"{what} needs a token. Set GRAPHREC_TOKEN, say to `openssl rand -hex 24`.")
        if token and not re.fullmatch(rf"[!-~]{{{_SHORTEST_TOKEN},}}", token):
            raise InputError(
                f"GRAPHREC_TOKEN must have at least {_SHORTEST_TOKEN} ASCII characters, and no space."
            )
        return token

    def rebuild_seconds(self) -> float:
        if self.rebuild_every is None:
            return 0
        if not (found := re.fullmatch(r"([1-9]\d{0,4}) ?([smhd])", self.rebuild_every.strip().lower())):
            raise InputError(
                f"--rebuild-every takes a time such as 30m, 6h or 1d, not {self.rebuild_every!r}."
            )
        return int(found[1]) * _SECONDS[found[2]]


def run(address: str, options: Serving, timeout: float) -> None:
    host, token, every = options.host, options.checked_token(), options.rebuild_seconds()
    name, origins = f"[{host}]" if ":" in host else host, list(map(as_origin, options.box_origin))
    if options.control and not origins:
        raise InputError("--control is a share of the box's lists, so it needs --box-origin.")
    if options.workers > 1 and (options.accept_events or origins):
        raise InputError("--accept-events and --box-origin keep one journal, so they need a single worker.")
    try:
        sockets = listeners(host, options.port, options.workers)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {name}:{options.port}: {os.strerror(error.errno or 0)}. Try --port."
        ) from None
    with sockets[0] as listener:
        follower, live, box = _first_copy(address, timeout, options.wait), None, None
        chores: list[Callable[[], None]] = [partial(keep_rebuilding, address, every)] * bool(every)
        if options.accept_events or origins:
            journal = Journal(options.journal or usual_path(address, follower.name))
            if options.accept_events:
                chores.append((live := Live(address, follower, journal)).keep_storing)
            if origins:
                chores.append(partial(_keep_saving, box := Box(follower, journal, origins, options.control)))
        hosts = (
            [*_LOOPBACK_NAMES, name, *options.allow_host] if _is_loopback(host) or options.allow_host else []
        )

        loads = RawArray("i", len(sockets))

        def serve(listener: socket.socket, *chores: Callable[[], None]) -> None:
            app = create_app(follower, hosts, token, live, box)
            for chore in (follower.follow, *chores):
                threading.Thread(target=chore, daemon=True).start()
            if box:
                app.router.on_shutdown.append(box.clicks.save)
            shedding = Shedding(
                app, loads, sockets.index(listener), lambda: len(server.server_state.connections)
            )
            own = shedding if len(sockets) > 1 else app
            # An access log would record the URLs of people's visits.
            config = uvicorn.Config(
                own, log_level="warning", access_log=False, server_header=False, ws="none"
            )
            server: uvicorn.Server = uvicorn.Server(config)
            gc.freeze()
            try:
                server.run([listener])
            finally:
                follower.stop()

        gc.freeze()
        with forked(sockets, serve):
            logging.getLogger("graphrec").info("Serving at http://%s:%d/", name, listener.getsockname()[1])
            serve(listener, *chores)


def _keep_saving(box: Box) -> None:
    while True:
        time.sleep(1)
        with suppress(DatabaseError):
            box.clicks.save()


def _first_copy(address: str, timeout: float, wait: bool) -> Follower:
    announce = cache(logging.getLogger("graphrec").warning)
    while True:
        try:
            return Follower(address, timeout)
        except NotBuiltError as error:
            if not wait:
                raise
            announce(f"Waiting for a build. {error}")
        time.sleep(1)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
