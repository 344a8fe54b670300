"""The options that several commands share."""

import json
from contextlib import suppress
from enum import StrEnum
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

from graphrec.errors import InputError

DEFAULT_DB = "graphrec.graph"


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


def text(*names: str, help: str, panel: str | None = None, metavar: str | None = None) -> Any:
    return Option(*names, help=help, rich_help_panel=panel, metavar=metavar, show_default=False)


Db = Annotated[
    str, Option("--db", envvar="GRAPHREC_DB", help="A file, or an address such as neo4j://host:7687.")
]
Timeout = Annotated[float, Option(min=0, help="Seconds to wait for a locked graph.")]
As = Annotated[Format, Option("--format", help="How to print the result.")]
Length = Annotated[int, Option("-n", "--n", help="The length of a list.")]
Scheduler = Annotated[str | None, text(help="A Dask scheduler to run on, such as tcp://host:8786.")]
Settings = Annotated[
    list[str] | None, text("--set", help="Any other setting. Repeatable.", metavar="NAME=VALUE")
]
User = Annotated[str | None, text(help="A user's id.")]
Item = Annotated[str | None, text(help="An item's id.")]
Page = Annotated[str | None, text(help="A page's URL or id.")]
Repeats = Annotated[
    str | None,
    text("--repeats", help="Let in what was already taken, or with `only`, nothing else.", metavar="[only]"),
]
_REPEATS = {"true": True, "false": False}


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """`--repeats` is a flag that may also take a value, which Typer has no way to say."""
        bare = [
            each == "--repeats" and after not in ("only", *_REPEATS)
            for each, after in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, [each + "=true" * flag for each, flag in zip(args, bare, strict=True)])


def repeats_of(typed: str | None) -> bool | str | None:
    return _REPEATS.get(typed or "", typed)


def given(**options: Any) -> dict[str, Any]:
    """The options that were typed, so that the API's own defaults hold for the rest."""
    return {name: value for name, value in options.items() if value is not None}


def assignments(typed: list[str] | None) -> dict[str, str]:
    if wrong := [each for each in typed or () if "=" not in each]:
        raise InputError(f"{wrong[0]!r} is not of the form NAME=VALUE.")
    return {name.strip(): value for name, _, value in (each.partition("=") for each in typed or ())}


def value_of(typed: str) -> Any:
    """A number, true, false or a list, where the text is one in JSON; otherwise the text."""
    with suppress(ValueError, RecursionError):
        return json.loads(typed.lower() if typed in ("True", "False") else typed)
    return typed


def settings_of(typed: list[str] | None) -> dict[str, Any]:
    names = {"lambda": "lambda_"}
    return {
        names.get(name, name.replace("-", "_")): value_of(value) for name, value in assignments(typed).items()
    }
