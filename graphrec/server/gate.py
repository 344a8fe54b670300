"""What every request passes first: the limits, the check of its Host, the reading of its URL, and the counting."""

import time
from collections.abc import Collection
from functools import cache
from typing import Any
from urllib.parse import parse_qsl

from prometheus_client import CollectorRegistry, Histogram
from prometheus_client import Counter as Total
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphrec.server.parameters import is_list

MOST_URL_BYTES, MOST_BODY_BYTES = 32 << 10, 1 << 20
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)


class Gate:
    def __init__(self, app: ASGIApp, hosts: Collection[str], registry: CollectorRegistry | None) -> None:
        """No `hosts` means any."""
        self._app, self._hosts = app, {host.lower().encode() for host in hosts}
        requests = Total("graphrec_requests", "Requests.", ("route", "status"), registry=registry)
        seconds = Histogram(
            "graphrec_request_seconds",
            "Time until an answer began.",
            ("route",),
            buckets=_BUCKETS,
            registry=registry,
        )
        self._counters = cache(lambda route, status: (requests.labels(route, status), seconds.labels(route)))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began = time.perf_counter()

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                # Only a route's own path is a label, since any other may be someone's private URL.
                requests, seconds = self._counters(
                    scope["path"] if "endpoint" in scope else "other", message["status"]
                )
                requests.inc()
                seconds.observe(time.perf_counter() - began)
            await send(message)

        try:
            self._check(scope)
            receive = await _within_limit(scope, receive) if scope["method"] == "POST" else receive
        except HTTPException as error:
            await JSONResponse({"error": error.detail}, error.status_code, error.headers)(
                scope, receive, counted
            )
        except ClientDisconnect:
            pass
        else:
            await self._app(scope, receive, counted)

    def _check(self, scope: Scope) -> None:
        host = dict(scope["headers"]).get(b"host", b"").lower()
        # A page on another site can point its own name at 127.0.0.1, and only Host tells it apart.
        if self._hosts and (host if host.endswith(b"]") else host.rsplit(b":", 1)[0]) not in self._hosts:
            raise HTTPException(400, "The Host header names another site. --allow-host adds a name.")
        if len(scope["query_string"]) > MOST_URL_BYTES:
            raise HTTPException(414, f"The URL is over {MOST_URL_BYTES:,} bytes. POST it as JSON.")
        try:
            pairs = parse_qsl(scope["query_string"].decode(), keep_blank_values=True, errors="strict")
        except ValueError:
            raise HTTPException(400, "The URL must be UTF-8.") from None
        given: dict[str, Any] = {}
        scope.setdefault("state", {})["parameters"] = given
        for name, value in pairs:
            if is_list(name):
                given.setdefault(name, []).append(value)
            elif name in given:
                raise HTTPException(400, f"{name[:40]} is given twice.")
            else:
                given[name] = value
        if pairs and scope["method"] == "POST":
            raise HTTPException(400, "A POST takes its parameters in the body, as a JSON object.")


async def _within_limit(scope: Scope, receive: Receive) -> Receive:
    """Reads the body, to give it again. It counts as JSON whatever its type, which curl and browsers leave wrong."""
    body = bytearray()
    async for chunk in Request(scope, receive).stream():
        body += chunk
        if len(body) > MOST_BODY_BYTES:
            raise HTTPException(
                413, f"The body is over the limit of {MOST_BODY_BYTES:,} bytes.", {"Connection": "close"}
            )
    scope["headers"] = [
        *(each for each in scope["headers"] if each[0] != b"content-type"),
        (b"content-type", b"application/json"),
    ]
    waiting: list[Message] = [{"type": "http.request", "body": bytes(body) or b"{}"}]

    async def again() -> Message:
        return waiting.pop() if waiting else await receive()

    return again
