"""The commands that look after a graph, serve it, or show one off."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import graphrec
from graphrec.cli.options import DEFAULT_DB, As, Db, Format, Item, Page, Timeout, User, text
from graphrec.cli.output import show_record
from graphrec.errors import GraphrecError
lazy from graphrec.cli.demo import run as run_demo

Folder = Annotated[Path, Argument(show_default=False)]


def info(db: Db = DEFAULT_DB, timeout: Timeout = 60, form: As = Format.table) -> None:
    """Show what the graph holds, which models are built, and how stale they are."""
    with graphrec.open(db, read_only=True, timeout=timeout) as graph:
        about = graph.info()
    if form is Format.table:
        about["page_states"] = {
            state: {why: "  ".join([f"{own['count']:,}", *own["examples"]]) for why, own in reasons.items()}
            for state, reasons in about["page_states"].items()
        }
    show_record(about, form)


def forget(
    user: User = None,
    visitor: Annotated[str | None, text(help="A client's address, as it was logged.")] = None,
    order: Annotated[str | None, text(help="An order's id, as it was loaded.")] = None,
    session: Annotated[str | None, text(help="A session's id.")] = None,
    item: Item = None,
    page: Page = None,
    before: Annotated[str | None, text(help="Erase all events before this date.")] = None,
    keep_days: Annotated[
        int | None, text(help="Erase older events, now and at each load. 0 ends that.")
    ] = None,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """Erase a user or a visitor with all that they did, or an order, a session, an item, a page or old events."""
    with graphrec.open(db, create=False, timeout=timeout) as graph:
        report = graph.forget(
            user,
            visitor=visitor,
            order=order,
            session=session,
            item=item,
            page=page,
            before=before,
            keep_days=keep_days,
        )
    if form is Format.table:
        print(report)
    else:
        show_record(asdict(report), form)


def export(
    path: Annotated[Path, Argument(help="The GraphML file to write.", show_default=False)],
    user: User = None,
    item: Item = None,
    page: Page = None,
    hops: Annotated[int, Option(min=0, help="How far around the user, item or page.")] = 1,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
) -> None:
    """Write the graph as GraphML, whole or around one node."""
    with graphrec.open(db, read_only=True, timeout=timeout) as graph:
        graph.export(path, user=user, item=item, page=page, hops=hops)
    print(f"Wrote {path}.", file=sys.stderr)


def backup(folder: Folder, db: Db = DEFAULT_DB, timeout: Timeout = 60) -> None:
    """Write the whole graph to a new folder of Parquet files."""
    # On Neo4j, a handle that may write waits for its turn, and so sees no load half done.
    with graphrec.open(db, read_only="://" not in db, timeout=timeout) as graph:
        graph.backup(folder)
    print(f"Backed up to {folder}.", file=sys.stderr)


def restore(folder: Folder, db: Db = DEFAULT_DB, timeout: Timeout = 60) -> None:
    """Fill an empty graph from a backup of either database."""
    with graphrec.open(db, timeout=timeout) as graph:
        graph.restore(folder)
    print(f"Restored {folder}.", file=sys.stderr)


def serve(
    host: Annotated[
        str, Option(help="Any address but loopback needs a token in GRAPHREC_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    allow_host: Annotated[list[str] | None, text(help="Another name to accept in Host. Repeatable.")] = None,
    wait: Annotated[bool, Option("--wait", help="If nothing is built yet, wait for a build.")] = False,
    accept_events: Annotated[
        bool, Option("--accept-events", help="Take events, items and erasures. Needs the token.")
    ] = False,
    rebuild_every: Annotated[str | None, text(help="Build in the background, as in 30m, 6h or 1d.")] = None,
    box_origin: Annotated[
        list[str] | None, text(help="A site that may show the box, as in https://shop.example. Repeatable.")
    ] = None,
    control: Annotated[
        float, Option(min=0, max=0.5, help="The share of the box's lists that get what is trending.")
    ] = 0,
    journal: Annotated[Path | None, text(help="The file for waiting events and counts of clicks.")] = None,
    workers: Annotated[
        int, Option(min=1, max=256, help="Processes that answer. One for each core is quickest.")
    ] = 1,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
) -> None:
    """Answer over HTTP from memory, with a dashboard, and pick up each new build."""
    try:
        from graphrec.server.run import Serving, run
    except ModuleNotFoundError as error:
        raise GraphrecError(f"Serving needs the `serve` extra: pip install '.[serve]' ({error})") from None
    hosts, origins = tuple(allow_host or ()), tuple(box_origin or ())
    run(
        db,
        Serving(host, port, hosts, wait, accept_events, rebuild_every, origins, control, journal, workers),
        timeout,
    )


def demo(
    db: Annotated[str | None, text(help="Keep the sample in this empty graph, not just in memory.")] = None,
    shop: Annotated[
        bool, Option("--shop", help="The shop alone. Without it, --db keeps the films and the site.")
    ] = False,
) -> None:
    """Load small generated samples of films, a site and a shop, build, and recommend."""
    run_demo(db, shop)
