"""The routes."""

import json
from collections.abc import Collection
from functools import partial
from html import escape
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse, StreamingResponse
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from graphrec.errors import InputError, NotBuiltError
from graphrec.server.gate import Endpoint, Gate
from graphrec.server.parameters import PARAMETERS, documented, read
from graphrec.server.questions import QUESTIONS, Download, Question
from graphrec.server.replica import Follower

MOST_BODY_BYTES = 1 << 20
_ANSWERS_KEPT, _ANSWER_BYTES = 20_000, 8 << 10
_FILES = {
    "/": ("explorer.html", "text/html"),
    "/explorer.js": ("explorer.js", "text/javascript"),
    "/explorer.css": ("explorer.css", "text/css"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
}
_REFUSED: dict[int | str, dict[str, Any]] = {
    400: {"description": "A JSON object whose `error` names the cause."}
}


def create_app(follower: Follower, hosts: Collection[str], token: str) -> Gate:
    # FastAPI's own docs page loads its scripts from another host.
    app = FastAPI(title="graphrec", version="1", docs_url=None, redoc_url=None)
    public = {*_FILES, "/health", "/docs", "/openapi.json"}
    gate = Gate(app, {*QUESTIONS, *public, "/metrics"}, public, hosts, token)

    for path, question in QUESTIONS.items():
        gate.shortcuts[path] = _asking(follower, path, question)
        for method in ("GET", "POST"):
            app.add_api_route(
                path,
                gate.shortcuts[path],
                methods=[method],
                name=f"{method.lower()} {path[1:]}",
                description=question.answer.__doc__,
                responses=_REFUSED,
                openapi_extra=documented(question.parameters, method),
            )

    @app.get("/health")
    async def health() -> Response:
        """Always 200 while answers are served. `following` is false while the database cannot be read."""
        models = {
            f"{side.lower()}s": {"name": b.name, "build": b.build}
            for side, b in follower.replica.builds.items()
        }
        return JSONResponse({"status": "ok", "following": follower.reachable, "models": models})

    @app.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> str:
        """Requests, their times and the age of the builds, for Prometheus."""
        lines = [
            *gate.metrics(),
            f"# TYPE graphrec_reloads_total counter\ngraphrec_reloads_total {follower.reloads}",
            f"# TYPE graphrec_following gauge\ngraphrec_following {int(follower.reachable)}",
            "# TYPE graphrec_build_time_seconds gauge",
            *(
                f'graphrec_build_time_seconds{{side="{k.lower()}s"}} {b.time}'
                for k, b in follower.replica.builds.items()
            ),
        ]
        return "\n".join(lines) + "\n"

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def abandoned(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=400)

    pages = {
        path: (files(__package__).joinpath(name).read_bytes(), kind) for path, (name, kind) in _FILES.items()
    }
    for path, (content, kind) in (pages | {"/docs": (_docs().encode(), "text/html")}).items():
        app.add_api_route(path, _showing(content, kind), include_in_schema=False)
    return gate


def _asking(follower: Follower, path: str, question: Question) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        replica, query = follower.replica, request.scope["query_string"]
        body, answers = await _body(request) if request.method == "POST" else b"", replica.answers
        if (content := answers.pop(key := (path, query, body), None)) is None:
            try:
                ask = partial(question.answer, replica, **read(query, body, question.parameters))
                answer = await run_in_threadpool(ask) if question.slow else ask()
            except (InputError, NotBuiltError) as error:
                status = 400 if isinstance(error, InputError) else 409
                return Response(json.dumps({"error": str(error)}), status, media_type="application/json")
            if isinstance(answer, Download):
                return StreamingResponse(answer.parts, media_type=answer.media_type)
            content = json.dumps(answer).encode()
        if len(query) + len(body) + len(content) <= _ANSWER_BYTES:
            if len(answers) >= _ANSWERS_KEPT:
                answers.popitem(last=False)
            answers[key] = content
        return Response(content, media_type="application/json")

    return endpoint


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BODY_BYTES:
            raise HTTPException(
                413, f"The body is over the limit of {MOST_BODY_BYTES:,} bytes.", {"Connection": "close"}
            )
    return bytes(body)


def _showing(content: bytes, kind: str) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=kind, headers=_PAGE_HEADERS)

    return endpoint


def _docs() -> str:
    def section(path: str, question: Question) -> str:
        rows = (
            f"<tr><td><code>{name}</code><td>{PARAMETERS[name].type}<td>{escape(PARAMETERS[name].about)}"
            for name in question.parameters
        )
        return f"<h2>{path}</h2><p>{escape(question.answer.__doc__ or '')}</p><table>{''.join(rows)}</table>"

    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>graphrec API</title>'
        '<link rel="stylesheet" href="explorer.css"><article><h1>graphrec API</h1>'
        "<p>GET with a query string, repeating a parameter for a list, or POST a JSON object. "
        'The OpenAPI description is <a href="openapi.json">openapi.json</a>.</p>'
        f"{''.join(section(*each) for each in QUESTIONS.items())}</article></html>"
    )
