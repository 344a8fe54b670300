"""The `load_*` verbs of a graph.

Each reads and checks all of its input before it writes. Readers are imported on use, because they bring
pandas with them and a query needs none of it.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphrec.errors import InputError
from graphrec.ingest.report import LoadReport
from graphrec.readers.log_options import LogOptions
from graphrec.readers.options import TableOptions
from graphrec.recommend.question import several
from graphrec.store.handle import Handle

if TYPE_CHECKING:
    from graphrec.readers.tables import Source

type FilePath = str | os.PathLike[str]


class Loads(Handle):
    """`options` are those of docs/files.md and docs/logs.md. With `dry_run`, a load reports and writes nothing."""

    def load_ratings(self, source: "Source", *, dry_run: bool = False, **options: Any) -> LoadReport:
        """Load user, item[, rating][, time]. A user's later rating of an item replaces the earlier one."""
        from graphrec.ingest.events import load_events
        from graphrec.readers.events import read_ratings

        rows = read_ratings(source, named(TableOptions, options))
        with self._write(_task("ratings", source), dry_run) as store:
            return load_events(store, "ratings", rows, "error", dry_run)

    def load_items(
        self,
        source: "Source",
        *,
        categories: str | Sequence[str] | None = None,
        attributes: str | Sequence[str] = (),
        separator: str | None = "|",
        path_separator: str | None = "/",
        hierarchy: "Source | None" = None,
        dry_run: bool = False,
        **options: Any,
    ) -> LoadReport:
        """Load items with any of title, description, brand, price, stock, url and image, and the columns named.

        "a|b" or a list is several values, and "Rock/Punk" is a category inside another. `hierarchy` is a table
        of category and parent, for categories that are given by name alone.
        """
        from graphrec.ingest.entries import load_entries
        from graphrec.readers.entries import read_items

        entries = read_items(
            source,
            named(TableOptions, options),
            categories=categories,
            attributes=several(attributes or (), "attributes"),
            separator=separator,
            path_separator=path_separator,
            hierarchy=hierarchy,
        )
        with self._write(_task("items", source), dry_run) as store:
            return load_entries(store, "Item", entries, dry_run)

    def load_logs(
        self,
        paths: FilePath | Iterable[FilePath],
        *,
        host: str | None = None,
        keep_query: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        session_gap: float = 1800,
        split_below: float = 0,
        dry_run: bool = False,
        **options: Any,
    ) -> LoadReport:
        """Load raw access logs as sessions. The graph remembers `host`, `keep_query` and `exclude`.

        A session ends after `session_gap` idle seconds, or where a page is less similar to the one before
        than `split_below`.
        """
        from graphrec.ingest.logs import load_logs
        from graphrec.ingest.pages import url_rules
        from graphrec.readers.logs import read_logs

        files = several(paths, "paths")
        with self._write(_task("logs", *files), dry_run) as store:
            rules = url_rules(store, host, tuple(several(keep_query, "keep_query")))
            log = read_logs(files, rules, named(LogOptions, options))
            return load_logs(store, log, session_gap, split_below, several(exclude, "exclude"), dry_run)

    def load_site(self, folder: FilePath, *, host: str | None = None, dry_run: bool = False) -> LoadReport:
        """Load a folder of HTML: each page's title, main text and links."""
        from graphrec.ingest.pages import load_site, url_rules
        from graphrec.readers.site import read_site

        with self._write(_task("site", folder), dry_run) as store:
            rules = url_rules(store, host)
            return load_site(store, read_site(folder, rules), rules, dry_run)

    def load_pages(
        self,
        source: "Source",
        *,
        separator: str | None = "|",
        path_separator: str | None = "/",
        dry_run: bool = False,
        **options: Any,
    ) -> LoadReport:
        """Load url[, title][, text][, links][, categories][, size]."""
        from graphrec.ingest.pages import load_pages, url_rules
        from graphrec.readers.entries import read_pages

        entries = read_pages(
            source, named(TableOptions, options), separator=separator, path_separator=path_separator
        )
        with self._write(_task("pages", source), dry_run) as store:
            return load_pages(store, entries, url_rules(store), dry_run)

    def load_events(
        self, source: "Source", *, existing: str = "error", dry_run: bool = False, **options: Any
    ) -> LoadReport:
        """Load a user, a session or an order; an item or a page; and any of time, event, quantity, rating and title.

        A stored order, or a session with times, gains its new events. A session with no times that is stored with
        other views is an error, unless `existing` is "append". With "replace", the new rows take the place of the old.
        """
        from graphrec.ingest.events import load_events
        from graphrec.readers.events import read_events

        rows = read_events(source, named(TableOptions, options))
        with self._write(_task("events", source), dry_run) as store:
            return load_events(
                store, "events", rows, existing, dry_run, "item" in (options.get("columns") or ())
            )


def named[T: (TableOptions, LogOptions)](kind: type[T], options: dict[str, Any]) -> T:
    known = [each.name for each in fields(kind)]
    if unknown := [name for name in options if name not in known]:
        raise InputError(
            f"{unknown[0]!r} is not an option here. The options for reading are: {', '.join(known)}."
        )
    return kind(**options)


def _task(kind: str, *sources: object) -> str:
    """Names a load by its first file, so that running it again is known to finish it."""
    names = sorted(Path(each).name for each in sources if isinstance(each, str | os.PathLike))
    return f"load of {kind} from {names[0].encode(errors='replace').decode() if names else 'a DataFrame'}"
