"""The commands for a database that holds someone's own graph: `publish`, `sync` and `remove`."""

import sys
from dataclasses import asdict
from typing import Annotated, Any

from typer import Option, confirm

import graphrec
from graphrec.cli.asking import Allow, Category, Deny, PerCategory, Where
from graphrec.cli.options import (
    DEFAULT_DB,
    As,
    Db,
    Format,
    Repeats,
    Scheduler,
    Timeout,
    given,
    repeats_of,
    text,
)
from graphrec.cli.output import printable, show_record
from graphrec.errors import InputError


def publish(
    users: Annotated[
        str | None, text(help="Your users, as in Customer.customerID.", metavar="LABEL.KEY")
    ] = None,
    items: Annotated[
        str | None, text(help="Your items, as in Product.productID.", metavar="LABEL.KEY")
    ] = None,
    n: Annotated[int | None, text("-n", "--n", help="The length of a list: 10.")] = None,
    category: Category = None,
    allow: Allow = None,
    deny: Deny = None,
    where: Where = None,
    per_category: PerCategory = None,
    repeats: Repeats = None,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """Write lists as RECOMMENDED and RELATED edges on your own nodes. With no --users or --items, as last time."""
    filters = given(
        category=category,
        allow=allow,
        deny=deny,
        where=where,
        per_category=per_category,
        repeats=repeats_of(repeats),
    )
    with graphrec.open(db, create=False, timeout=timeout) as graph:
        _report(graph.publish(users=users, items=items, n=n, **filters), form)


def unpublish(db: Db = DEFAULT_DB, timeout: Timeout = 60) -> None:
    """Delete the published edges, and publish no more at a sync."""
    with graphrec.open(db, create=False, timeout=timeout) as graph:
        graph.unpublish()
    print("No published edge is left.", file=sys.stderr)


def sync(
    allow_shrink: Annotated[
        bool, Option("--allow-shrink", help="Accept a query that has lost nearly all of its rows.")
    ] = False,
    scheduler: Scheduler = None,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """Run the remembered queries again, build, and publish."""
    with graphrec.open(db, create=False, timeout=timeout) as graph:
        _report(graph.sync(allow_shrink=allow_shrink, scheduler=scheduler), form)


def remove(
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
) -> None:
    """Delete every trace of graphrec from a database, and nothing else."""
    if not yes and not sys.stdin.isatty():
        raise InputError(
            "This deletes all that graphrec has loaded, built and published. Add --yes to go on."
        )
    with graphrec.open(db, create=False, timeout=timeout) as graph:
        name = graph.info()["database"]
        if not yes:
            confirm(
                f"Delete all that graphrec has loaded, built and published in {name}?", abort=True, err=True
            )
        graph.remove()
    print(f"Removed graphrec from {name}.", file=sys.stderr)


def _report(report: Any, form: Format) -> None:
    if form is Format.table:
        print(printable(str(report)))
    else:
        show_record(asdict(report), form)
