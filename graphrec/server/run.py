"""Starts the server."""

import gc
import ipaddress
import logging
import os
import socket
import threading
import time
from functools import cache

import uvicorn

from graphrec.errors import InputError, NotBuiltError
from graphrec.server.app import create_app
from graphrec.server.replica import Follower

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
_SHORTEST_TOKEN = 16


def run(address: str, host: str, port: int, more_hosts: list[str], timeout: float, wait: bool) -> None:
    token, name = os.environ.get("GRAPHREC_TOKEN", ""), f"[{host}]" if ":" in host else host
    if not _is_loopback(host) and not token:
        raise InputError(
            f"Serving on {host} needs a token. Set GRAPHREC_TOKEN, say to `openssl rand -hex 24`."
        )
    if 0 < len(token) < _SHORTEST_TOKEN:
        raise InputError(f"GRAPHREC_TOKEN must have at least {_SHORTEST_TOKEN} characters.")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {name}:{port}: {os.strerror(error.errno or 0)}. Try --port."
        ) from None
    with listener:
        follower = _first_copy(address, timeout, wait)
        hosts = [*_LOOPBACK_NAMES, name, *more_hosts] if _is_loopback(host) or more_hosts else []
        # An access log would record the URLs of people's visits.
        config = uvicorn.Config(
            create_app(follower, hosts, token),
            log_level="warning",
            access_log=False,
            server_header=False,
            ws="none",
        )
        threading.Thread(target=follower.follow, daemon=True).start()
        gc.freeze()
        logging.getLogger("graphrec").info("Serving at http://%s:%d/", name, listener.getsockname()[1])
        try:
            uvicorn.Server(config).run([listener])
        finally:
            follower.stop()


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
