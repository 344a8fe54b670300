"""What every request passes first: the Host and token checks, and the counting."""

import secrets
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_URL_BYTES = 32 << 10
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, float("inf"))

type Endpoint = Callable[[Request], Awaitable[Response]]


class Gate:
    def __init__(
        self,
        app: ASGIApp,
        routes: Collection[str],
        public: Collection[str],
        hosts: Collection[str],
        token: str,
    ) -> None:
        """No `hosts` means any. `public` routes hold no data, and need no token."""
        self._app, self._routes, self._public = app, routes, public
        self.shortcuts: dict[str, Endpoint] = {}
        """GET routes that are called directly, since the framework's routing takes as long as an answer."""
        self._hosts = {host.lower().encode() for host in hosts}
        self._authorization = f"Bearer {token}".encode() if token else b""
        self._statuses: Counter[tuple[str, int]] = Counter()
        self._buckets: Counter[tuple[str, int]] = Counter()
        self._seconds: dict[str, float] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, route = time.perf_counter(), scope["path"] if scope["path"] in self._routes else "other"

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                seconds = time.perf_counter() - began
                self._statuses[route, message["status"]] += 1
                self._buckets[route, bisect_left(_BUCKETS, seconds)] += 1
                self._seconds[route] = self._seconds.get(route, 0) + seconds
            await send(message)

        answer: ASGIApp | None = self._refusal(scope)
        if answer is None and scope["method"] == "GET" and route in self.shortcuts:
            answer = await self.shortcuts[route](Request(scope, receive))
        await (answer or self._app)(scope, receive, counted)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = dict(scope["headers"])
        host = headers.get(b"host", b"").lower()
        # A page on another site can point its own name at 127.0.0.1, and only Host tells it apart.
        if self._hosts and (host if host.endswith(b"]") else host.rsplit(b":", 1)[0]) not in self._hosts:
            return JSONResponse(
                {"error": "The Host header names another site. --allow-host adds a name."}, 400
            )
        guarded = self._authorization and scope["path"] not in self._public
        if guarded and not secrets.compare_digest(headers.get(b"authorization", b""), self._authorization):
            message = {"error": "Send the server's token as `Authorization: Bearer TOKEN`."}
            return JSONResponse(message, 401, {"WWW-Authenticate": "Bearer"})
        if len(scope["query_string"]) > MOST_URL_BYTES:
            return JSONResponse({"error": f"The URL is over {MOST_URL_BYTES:,} bytes. POST it as JSON."}, 414)
        return None

    def metrics(self) -> Iterator[str]:
        """Lines of Prometheus's text format."""
        yield "# TYPE graphrec_requests_total counter"
        for (route, status), count in sorted(self._statuses.items()):
            yield f'graphrec_requests_total{{route="{route}",status="{status}"}} {count}'
        yield "# TYPE graphrec_request_seconds histogram"
        for route, seconds in sorted(self._seconds.items()):
            total = 0
            for bucket, bound in enumerate(_BUCKETS):
                total += self._buckets[route, bucket]
                edge = str(bound).replace("inf", "+Inf")
                yield f'graphrec_request_seconds_bucket{{route="{route}",le="{edge}"}} {total}'
            yield f'graphrec_request_seconds_sum{{route="{route}"}} {seconds}'
            yield f'graphrec_request_seconds_count{{route="{route}"}} {total}'
