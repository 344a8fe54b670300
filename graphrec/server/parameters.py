"""The parameters of requests: one table, from which they are both read and documented."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from graphrec.errors import InputError
from graphrec.recommend.question import typed_history

MOST_RESULTS = 1000
MOST_ENTRIES = 10_000
"""In all the lists of one request."""


@dataclass(frozen=True)
class Parameter:
    type: str
    """As in JSON Schema. An array holds text, and is repeated in a URL."""
    about: str

    @property
    def schema(self) -> dict[str, Any]:
        return {"type": self.type, "description": self.about} | (
            {"items": {"type": "string"}} if self.type == "array" else {}
        )


PARAMETERS = {
    "user": Parameter("string", "A stored user's id."),
    "history": Parameter(
        "array", "Liked items, or ITEM=RATING, oldest first. In a body, also a map to ratings."
    ),
    "session": Parameter("array", "The pages or items of a live visit, oldest first."),
    "basket": Parameter(
        "array", "The items in a basket, or the one in view, to get what is bought with them."
    ),
    "item": Parameter("string", "An item's id."),
    "page": Parameter("string", "A page's URL or id."),
    "time": Parameter(
        "string", "When the list is wanted, or the rating given: seconds since 1970, or ISO 8601."
    ),
    "n": Parameter("integer", f"The length of the list: 10 unless given, and at most {MOST_RESULTS}."),
    "category": Parameter("array", "Only what is in or under one of these categories."),
    "allow": Parameter("array", "Only these ids."),
    "deny": Parameter("array", "Never these ids."),
    "where": Parameter("array", "Only what meets each of these conditions, such as price<20 or brand=Acme."),
    "per_category": Parameter("integer", "At most this many from any one category."),
    "repeats": Parameter("string", "true lets in what was already taken, and `only` nothing else."),
    "pages": Parameter("boolean", "List pages, in a graph that has items too."),
    "users": Parameter("array", "Only these users' lists."),
    "items": Parameter("array", "Only these items' lists."),
    "together": Parameter("boolean", "List what is bought with each item, in place of what is like it."),
    "format": Parameter("string", "jsonl, csv or parquet. It is jsonl unless given."),
    "diversity": Parameter("number", "From 0 to 1: trade score for variety."),
    "mode": Parameter("string", "For the two-layer model: content, collaborative or hybrid."),
    "window": Parameter("integer", "For the two-layer model: how many of the last pages count."),
    "reasons": Parameter("boolean", "False leaves the reasons out, which is quicker."),
    "q": Parameter("string", "Part of an id or a title."),
}
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_FROM_TEXT: dict[str, Any] = {
    "integer": int,
    "number": float,
    "boolean": lambda text: _BOOLEANS[text.lower()],
}
_IN_JSON: dict[str, Any] = {
    "integer": int,
    "number": int | float,
    "boolean": bool,
    "string": str | int | float,
}


def read(query: bytes, body: bytes, accepted: Sequence[str]) -> dict[str, Any]:
    """The arguments in a query string and a JSON body."""
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
        posted = json.loads(body) if body else {}
    except (ValueError, RecursionError):
        raise InputError("The URL must be UTF-8, and a body must be JSON.") from None
    if not isinstance(posted, dict):
        raise InputError("The body must be a JSON object of parameters.")
    arguments: dict[str, Any] = {}
    for name, text in pairs:
        if (kind := _type(name, accepted)) == "array":
            arguments.setdefault(name, []).extend([text] if text else [])
        elif name in arguments:
            raise InputError(f"{name} is given twice.")
        else:
            try:
                arguments[name] = _FROM_TEXT.get(kind, str)(text)
            except (ValueError, KeyError):
                raise InputError(f"{name} must be of type {kind}.") from None
    if (repeats := arguments.get("repeats")) is not None:
        arguments["repeats"] = _BOOLEANS.get(repeats.lower(), repeats)
    if "history" in arguments:
        arguments["history"] = typed_history(arguments["history"])
    for name, value in posted.items():
        kind = _type(name, accepted)
        if value is not None:
            if not isinstance(
                value, _IN_JSON.get(kind, list | dict | str if name == "history" else list | str)
            ):
                raise InputError(f"{name} must be of type {kind}.")
            arguments[name] = value
    if sum(len(value) for value in arguments.values() if isinstance(value, list | dict)) > MOST_ENTRIES:
        raise InputError(f"A request's lists may hold {MOST_ENTRIES:,} entries in all.")
    if not 0 <= arguments.get("n", 0) <= MOST_RESULTS:
        raise InputError(f"n must lie between 0 and {MOST_RESULTS}.")
    return arguments


def _type(name: str, accepted: Sequence[str]) -> str:
    if name not in accepted:
        raise InputError(f"{name[:40]!r} is not a parameter here. They are: {', '.join(accepted)}.")
    return PARAMETERS[name].type


def documented(accepted: Sequence[str], method: str) -> dict[str, Any]:
    """The OpenAPI description of an operation's inputs."""
    if method == "GET":
        return {
            "parameters": [
                {"name": name, "in": "query", "schema": PARAMETERS[name].schema} for name in accepted
            ]
        }
    schema = {"type": "object", "properties": {name: PARAMETERS[name].schema for name in accepted}}
    return {"requestBody": {"content": {"application/json": {"schema": schema}}}}
