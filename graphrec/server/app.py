"""The application: its routes, its token, its errors and its pages."""

import asyncio
import json
import secrets
from collections.abc import Callable, Collection
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cache, partial
from importlib.resources import files
from mimetypes import guess_type
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from graphrec.errors import GraphrecError, InputError, NotBuiltError
from graphrec.server.box import Box
from graphrec.server.follower import Follower
from graphrec.server.gate import Gate
from graphrec.server.live import Live
from graphrec.server.parameters import explained, model
from graphrec.server.questions import QUESTIONS, Download, Question
from graphrec.server.replica import Replica
from graphrec.server.status import status
from graphrec.server.workers import counted_in

_THREADS = 40
"""As many as FastAPI's own pool has. Handing a request to that one takes several times as long."""
_OWN, _SWAGGER = files("graphrec.server.pages"), files("fastapi_offline") / "static"
_PAGES = {
    "/": _OWN / "dashboard.html",
    "/docs": _OWN / "docs.html",
    **{
        f"/{name}": _OWN / name
        for name in ("dashboard.js", "dashboard.css", "overview.js", "page.js", "docs.js")
    },
    **{f"/{name}": _SWAGGER / name for name in ("swagger-ui-bundle.js", "swagger-ui.css")},
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
    "frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
}
_REFUSED: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "A JSON object whose `error` names the cause."}
}
_BEARER = HTTPBearer(auto_error=False, description="The server's GRAPHREC_TOKEN.")
_NO_TELEMETRY: Any = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
"""A trace would hold the URLs of people's visits, and the environment alone could send it elsewhere."""


def create_app(
    follower: Follower, hosts: Collection[str], token: str, live: Live | None = None, box: Box | None = None
) -> FastAPI:
    # FastAPI's own docs page loads its scripts from another host.
    app = FastAPI(
        title="graphrec",
        version="1",
        docs=None,
        responses=_REFUSED,
        telemetry=_NO_TELEMETRY,
    )
    (registry := CollectorRegistry()).register(_Gauges(follower, live))
    guarded = APIRouter(dependencies=[Depends(_checking(token))] if token else [])
    threads = ThreadPoolExecutor(_THREADS)
    for path, question in QUESTIONS.items():
        _add_question(app, guarded, path, question, follower, threads, token)

    @guarded.get("/status")
    def overview() -> Response:
        """What is loaded and how fresh it is, the builds, click-through and the rules."""
        return _json(status(follower, live, box))

    @guarded.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Requests, their times and the age of the builds, for Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health")
    async def health() -> Response:
        """Always 200 while answers are served. `following` is false while the database cannot be read."""
        models = {
            f"{side.lower()}s": {"name": b.name, "build": b.build}
            for side, b in follower.replica.builds.items()
        }
        return _json({"status": "ok", "following": follower.reachable, "models": models})

    if live:
        guarded.include_router(live.routes())
    app.include_router(guarded)
    if box:
        app.include_router(box.routes())
    for path, file in (_PAGES | ({"/box.js": _OWN / "box.js"} if box else {})).items():
        app.add_api_route(
            path, _showing(file.read_bytes(), guess_type(file.name)[0]), include_in_schema=False
        )
    for kind in (HTTPException, RequestValidationError, GraphrecError, Exception):
        app.add_exception_handler(kind, _refusal)
    app.add_middleware(Gate, hosts=hosts, registry=counted_in(registry))
    if box:
        box.allow_origins(app)
    app.openapi = cache(partial(_with_gets, app.openapi))  # type: ignore[method-assign]
    return app


def _check_token(token: str, sent: HTTPAuthorizationCredentials | None) -> None:
    if not (sent and secrets.compare_digest(sent.credentials.encode(), token.encode())):
        message = (
            "That is not the server's token."
            if sent
            else "Send the server's token as `Authorization: Bearer TOKEN`."
        )
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _checking(token: str) -> Callable[..., Any]:
    async def check(sent: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]) -> None:
        _check_token(token, sent)

    return check


def _add_question(
    app: FastAPI,
    guarded: APIRouter,
    path: str,
    question: Question,
    follower: Follower,
    threads: Executor,
    token: str,
) -> None:
    """A GET is a plain route that pydantic checks, since FastAPI would take as long over its fields as a list takes."""
    name, about = path[1:], question.answer.__doc__
    in_url, in_body = (
        model(f"{method}{name.title()}", question.parameters, method == "Post") for method in ("Get", "Post")
    )

    async def get(request: Request) -> Response:
        if token:
            _check_token(token, await _BEARER(request))
        try:
            parameters = in_url.model_validate(request.scope["state"]["parameters"])
        except ValidationError as error:
            raise RequestValidationError(
                [each | {"loc": ("query", *each["loc"])} for each in error.errors()]
            ) from None
        return await post(parameters)

    async def post(parameters: Any) -> Response:
        graph, given = follower.replica, parameters.given
        # Handing a short list to a thread would take as long as making it.
        if question.is_brief(given) and graph.guard.acquire(blocking=False):
            try:
                return _answered(graph, question, given)
            finally:
                graph.guard.release()
        return await asyncio.get_running_loop().run_in_executor(threads, _answered, graph, question, given)

    post.__annotations__["parameters"] = in_body
    app.add_route(path, get, ["GET"])
    guarded.post(path, name=f"post {name}", description=about)(post)


def _with_gets(generate: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The API's description, in which each GET is its POST with the parameters in the URL."""
    api = generate()
    for path, question in QUESTIONS.items():
        methods, fields = api["paths"][path], model("Get", question.parameters, False).model_json_schema()
        described = [
            {"name": field, "in": "query", "description": schema["description"], "schema": schema}
            for field, schema in fields["properties"].items()
        ]
        own = {
            "summary": f"Get {path[1:].title()}",
            "operationId": f"get_{path[1:]}",
            "parameters": described,
        }
        post = methods.pop("post")
        methods |= {
            "get": {key: value for key, value in post.items() if key != "requestBody"} | own,
            "post": post,
        }
    return api


def _answered(graph: Replica, question: Question, given: dict[str, Any]) -> Response:
    answer = question.answer(graph, **given)
    return (
        StreamingResponse(answer.parts, media_type=answer.media_type)
        if isinstance(answer, Download)
        else Response(to_json(answer), media_type=JSONResponse.media_type)
    )


def _json(answer: Any, status: int = 200, headers: Any = None) -> Response:
    """In ASCII, since a request's own text may come back in an error, and need not be Unicode."""
    return Response(json.dumps(answer), status, headers, JSONResponse.media_type)


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error.__cause__, ValueError | RecursionError) and isinstance(error, HTTPException):
        return _json({"error": "The body must be JSON in UTF-8, and not deeply nested."}, 400)
    if isinstance(error, HTTPException):
        return _json({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        return _json({"error": explained(error.errors())}, 400)
    if isinstance(error, GraphrecError):
        return _json({"error": str(error)}, {InputError: 400, NotBuiltError: 409}.get(type(error), 503))
    return _json({"error": "The server failed on this request. Its log has the cause."}, 500)


def _showing(content: bytes, kind: str | None) -> Callable[[], Any]:
    async def endpoint() -> Response:
        return Response(content, media_type=kind, headers=_PAGE_HEADERS)

    return endpoint


class _Gauges(Collector):
    def __init__(self, follower: Follower, live: Live | None) -> None:
        self._follower, self._live = follower, live

    def collect(self) -> list[Any]:
        built = GaugeMetricFamily("graphrec_build_time_seconds", "When each side was built.", labels=["side"])
        for side, build in self._follower.replica.builds.items():
            built.add_metric([f"{side.lower()}s"], build.time)
        return [
            built,
            CounterMetricFamily("graphrec_reloads", "New copies of the graph.", self._follower.reloads),
            GaugeMetricFamily(
                "graphrec_following", "Whether the database can be read.", self._follower.reachable
            ),
            GaugeMetricFamily(
                "graphrec_waiting_rows",
                "Live rows not yet in the graph.",
                self._live.waiting if self._live else 0,
            ),
        ]
