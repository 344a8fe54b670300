"""`load`, `drop-query` and `build`."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import graphrec
from graphrec.cli.options import (
    DEFAULT_DB,
    As,
    Db,
    Format,
    Scheduler,
    Settings,
    Timeout,
    assignments,
    given,
    settings_of,
    text,
)
from graphrec.cli.output import printable, show, show_record
from graphrec.errors import InputError
from graphrec.ingest.report import LoadReport

Kind = StrEnum("Kind", "ratings items logs site pages events")
Exclude = Annotated[
    list[str] | None, text(help="Keep pages private, such as '/admin/*'. Repeatable.", panel="Logs")
]
_TABLES, _ITEMS, _LOGS, _QUERIES = "Tables", "Items and pages", "Logs", "Queries"


def load(
    kind: Kind,
    paths: Annotated[
        list[str] | None, Argument(help="Files; for a site, its folder or sitemap.", show_default=False)
    ] = None,
    query: Annotated[
        str | None, text(help="Cypher that returns the table, or @FILE that holds it.", panel=_QUERIES)
    ] = None,
    name: Annotated[
        str | None,
        text(help="What the query is remembered as. It replaces any of that name.", panel=_QUERIES),
    ] = None,
    allow_shrink: Annotated[
        bool | None,
        text("--allow-shrink", help="Accept a query or a site that has lost most rows.", panel=_QUERIES),
    ] = None,
    columns: Annotated[
        list[str] | None, text(help="Name a column, or give its number.", panel=_TABLES, metavar="ROLE=NAME")
    ] = None,
    delimiter: Annotated[str | None, text(help="What stands between cells.", panel=_TABLES)] = None,
    decimal: Annotated[str | None, text(help="The decimal mark.", panel=_TABLES)] = None,
    encoding: Annotated[str | None, text(help="If not UTF-8, such as cp1252.", panel=_TABLES)] = None,
    header: Annotated[bool | None, text(help="Whether there is a header row.", panel=_TABLES)] = None,
    time_format: Annotated[str | None, text(help="A strftime pattern, or s or ms.", panel=_TABLES)] = None,
    day_first: Annotated[
        bool | None, text("--day-first/--month-first", help="In 03/04/2024.", panel=_TABLES)
    ] = None,
    sheet: Annotated[str | None, text(help="A workbook's sheet.", panel=_TABLES)] = None,
    skip_bad_rows: Annotated[
        bool | None, text("--skip-bad-rows", help="And report them.", panel=_TABLES)
    ] = None,
    unrated: Annotated[
        list[str] | None, text(help="A value that means not rated, such as -1. Repeatable.", panel=_TABLES)
    ] = None,
    user: Annotated[str | None, text(help="Whose rows these are, if no column says.", panel=_TABLES)] = None,
    existing: Annotated[
        str | None, text(help="append or replace, for sessions and orders that are stored.", panel=_TABLES)
    ] = None,
    categories: Annotated[list[str] | None, text(help="The column of categories.", panel=_ITEMS)] = None,
    attributes: Annotated[list[str] | None, text(help="Columns of attributes: a,b.", panel=_ITEMS)] = None,
    separator: Annotated[
        str | None, text(help="Between values, if not |. '' for none.", panel=_ITEMS)
    ] = None,
    path_separator: Annotated[
        str | None, text(help="In a category, if not /. '' for none.", panel=_ITEMS)
    ] = None,
    hierarchy: Annotated[str | None, text(help="A table of category and parent.", panel=_ITEMS)] = None,
    log_format: Annotated[str | None, text(help="An Apache or nginx format string.", panel=_LOGS)] = None,
    proxy: Annotated[bool | None, text(help="Whether clients are in X-Forwarded-For.", panel=_LOGS)] = None,
    proxies: Annotated[
        int | None, text(help="How many public ones, such as a CDN and a balancer.", panel=_LOGS)
    ] = None,
    robot: Annotated[
        list[str] | None, text(help="Part of a robot's user agent. Repeatable.", panel=_LOGS)
    ] = None,
    host: Annotated[
        str | None, text(help="The site's own host name, and a folder's path there.", panel=_LOGS)
    ] = None,
    keep_query: Annotated[
        list[str] | None, text(help="A query key that tells pages apart.", panel=_LOGS)
    ] = None,
    drop_query: Annotated[
        bool | None, text("--drop-query", help="Even where it seems to.", panel=_LOGS)
    ] = None,
    exclude: Exclude = None,
    session_gap: Annotated[
        float | None, text(help="Idle seconds that end a session: 1800.", panel=_LOGS)
    ] = None,
    split_below: Annotated[
        float | None, text(help="A page similarity that ends one too.", panel=_LOGS)
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check and report, and write nothing.")] = False,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """Store ratings, items, logs, a site, pages or events. Loading the same data again changes nothing."""
    options = given(
        **given(columns=assignments(_split(columns)) or None, delimiter=delimiter, decimal=decimal),
        **given(encoding=encoding, header=header, time_format=time_format, day_first=day_first, sheet=sheet),
        **given(
            skip_bad_rows=skip_bad_rows, unrated=unrated, user=user, existing=existing, hierarchy=hierarchy
        ),
        **given(categories=_split(categories), attributes=_split(attributes)),
        **given(
            format=log_format,
            proxy=proxies or proxy,
            robots=robot,
            host=host,
            keep_query=_split(keep_query),
            drop_query=drop_query,
        ),
        **given(exclude=exclude, session_gap=session_gap, split_below=split_below),
        **given(query=query and _cypher(query), name=name, allow_shrink=allow_shrink),
    ) | {key: mark or None for key, mark in given(separator=separator, path_separator=path_separator).items()}
    if kind == "site" and options.keys() - {"host", "allow_shrink"}:
        raise InputError("A site takes no option for reading but --host and --allow-shrink.")
    if kind in ("logs", "site") and (query is not None or not paths):
        raise InputError(
            f"Name the {'files' if kind == 'logs' else 'folder'} to load. Only a table can come from a query."
        )
    if paths and "-" in paths and len(paths) > 1:
        raise InputError("The standard input (-) can be read only once, so load it by itself.")
    sources: list[Any] = [paths] if kind in ("logs", "site") or not paths else paths
    # A query needs data that is there already, so a file that does not exist is a mistake.
    with (
        _opened(db, timeout, dry_run)
        if query is None
        else graphrec.open(db, create=False, timeout=timeout, read_only=dry_run)
    ) as graph:
        verb = getattr(graph, f"load_{kind}")
        if len(sources) > 1 and not dry_run:
            # A fault in the last file must be found before the first is written.
            for source in sources:
                verb(source, dry_run=True, **options)
        reports = [verb(source, dry_run=dry_run, **options) for source in sources]
    show_reports(reports, form)


def drop_query(
    name: Annotated[str, Argument(help="What it is remembered as.", show_default=False)],
    dry_run: Annotated[bool, Option("--dry-run", help="Report, and write nothing.")] = False,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """Stop remembering a query, and remove the rows that came from it alone."""
    with graphrec.open(db, create=False, timeout=timeout, read_only=dry_run) as graph:
        show_reports([graph.drop_query(name, dry_run=dry_run)], form)


def _cypher(typed: str) -> str:
    """No query starts with @, so that names a file."""
    if not typed.startswith("@"):
        return typed
    try:
        return Path(typed[1:]).expanduser().read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InputError(f"Cannot read a query from {typed[1:]}: {cause}.") from None


def show_reports(reports: list[LoadReport], form: Format) -> None:
    if form is Format.table:
        print(printable("\n".join(map(str, reports))))
    else:
        rows = [asdict(report) | {"skipped": report.skipped} for report in reports]
        show(list(rows[0]), [list(row.values()) for row in rows], form)


def _opened(db: str, timeout: float, dry_run: bool) -> graphrec.Graph:
    if dry_run and "://" not in db and not Path(db).expanduser().exists():
        return graphrec.open()
    return graphrec.open(db, timeout=timeout, read_only=dry_run)


def _split(lists: list[str] | None) -> list[str] | None:
    return [name.strip() for each in lists for name in each.split(",")] if lists else None


def build(
    model: Annotated[str, Option(help="default, htcf, hcf, tcf, ibcf, gis-gd or two-layer.")] = "default",
    k: Annotated[int | None, text("-k", "--k", help="Neighbours in a prediction.")] = None,
    alpha: Annotated[float | None, text(help="HTCF: Jaccard's share of the hierarchy's similarity.")] = None,
    lambda_: Annotated[
        float | None, text("--lambda", help="HTCF: the hierarchy's share of similarity.")
    ] = None,
    omega: Annotated[float | None, text(help="HTCF: how fast old ratings fade.")] = None,
    target: Annotated[
        list[str] | None, text(help="The events that lists aim at: a,b. '' for the usual.")
    ] = None,
    settings: Settings = None,
    exclude: Exclude = None,
    scheduler: Scheduler = None,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """Fit a model to whatever is loaded, and store its edges and weights in the graph."""
    chosen = settings_of(settings) | given(k=k, alpha=alpha, lambda_=lambda_, omega=omega)
    aims = target and list(filter(None, _split(target) or ()))
    with graphrec.open(db, create=False, timeout=timeout) as graph:
        report = graph.build(**given(model=model, target=aims, exclude=exclude, scheduler=scheduler) | chosen)
    if form is Format.table:
        print(report)
    else:
        show_record(asdict(report), form)
