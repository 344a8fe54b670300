"""The `load_*` verbs of a graph.

Each reads and checks all of its input before it writes. Readers are imported on use, because they bring
pandas with them and a query needs none of it.
"""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from graphrec.errors import InputError
from graphrec.ingest.report import LoadReport
from graphrec.ingest.retention import TOO_OLD, apply_retention
from graphrec.readers.log_options import LogOptions
from graphrec.readers.options import TableOptions
from graphrec.recommend.question import several
from graphrec.store.handle import Handle
from graphrec.store.privacy import amended
from graphrec.store.store import Store
lazy from graphrec.ingest import queries
lazy from graphrec.ingest.listings import mark_withdrawn
lazy from graphrec.ingest.logs import LogSettings, load_logs
lazy from graphrec.ingest.origins import Origin
lazy from graphrec.ingest.pages import url_rules
lazy from graphrec.ingest.queries import drop, reload
lazy from graphrec.ingest.sites import load_site, unlisted_pages
lazy from graphrec.ingest.tables import TableLoad
lazy from graphrec.readers.entries import read_parents
lazy from graphrec.readers.logs import read_logs
lazy from graphrec.readers.site import read_site
lazy from graphrec.readers.tables import Source
lazy from graphrec.recommend.rules import Filters

type FilePath = str | os.PathLike[str]


class Loads(Handle):
    """`options` are those of docs/files.md and docs/logs.md. With `dry_run`, a load reports and writes nothing.

    A table is a `source`, or the answer to a Cypher `query` on the open database. The graph remembers a query under
    its `name`, which is the kind of load unless given. Loaded again, it also removes the rows that it no longer
    returns; if it returns none, or under a tenth as many as before, that takes `allow_shrink`.
    """

    def load_ratings(
        self,
        source: Source | None = None,
        *,
        query: str | None = None,
        name: str | None = None,
        allow_shrink: bool = False,
        dry_run: bool = False,
        **options: Any,
    ) -> LoadReport:
        """Load user, item[, rating][, time]. A user's later rating of an item replaces the earlier one."""
        return self._load(TableLoad("ratings", options, {}), source, query, name, allow_shrink, dry_run)

    def load_items(
        self,
        source: Source | None = None,
        *,
        query: str | None = None,
        name: str | None = None,
        allow_shrink: bool = False,
        categories: str | Sequence[str] | None = None,
        attributes: str | Sequence[str] = (),
        separator: str | None = "|",
        path_separator: str | None = "/",
        hierarchy: Source | None = None,
        dry_run: bool = False,
        **options: Any,
    ) -> LoadReport:
        """Load items with any of title, description, brand, price, stock, url and image, and the columns named.

        "a|b" or a list is several values, and "Rock/Punk" is a category inside another. `hierarchy` is a table
        of category and parent, for categories that are given by name alone.
        """
        arguments = {
            "categories": categories,
            "attributes": several(attributes or (), "attributes"),
            "separator": separator,
            "path_separator": path_separator,
            "hierarchy": None if hierarchy is None else read_parents(hierarchy, named(TableOptions, options)),
        }
        report = self._load(
            TableLoad("items", options, arguments), source, query, name, allow_shrink, dry_run
        )
        if self._store.state.rules.get("where") and not self._read(
            lambda facts: Filters.of(facts, "Item").ruled.allowed.any()
        ):
            return replace(
                report, notes=(*report.notes, "the stored rules allow no item, so every list is empty")
            )
        return report

    def load_logs(
        self,
        paths: FilePath | Iterable[FilePath],
        *,
        host: str | None = None,
        keep_query: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        robots: str | Sequence[str] = (),
        session_gap: float = 1800,
        split_below: float = 0,
        dry_run: bool = False,
        **options: Any,
    ) -> LoadReport:
        """Load raw access logs as sessions. The graph remembers `host`, `keep_query`, `exclude` and `robots`.

        A session ends after `session_gap` idle seconds, or where a page is less similar to the one before
        than `split_below`.
        """
        files = several(paths, "paths")
        with self._loading(_task("logs", *files), dry_run) as store:
            rules = url_rules(store, host, tuple(several(keep_query, "keep_query")))
            agents = amended(
                store.state.robots, several(robots, "robots"), "robots takes parts of user agents."
            )
            settings = LogSettings(session_gap, split_below, several(exclude, "exclude"), host, agents)
            return load_logs(
                store, read_logs(files, rules, named(LogOptions, options), host, agents), settings, dry_run
            )

    def load_site(
        self,
        folder: FilePath | Iterable[FilePath],
        *,
        host: str | None = None,
        allow_shrink: bool = False,
        dry_run: bool = False,
    ) -> LoadReport:
        """Load a site's folder of HTML, or its sitemap, in place of the pages that the site had.

        `host` names the site, and may go on with a path, as in "example.com/docs". Losing most of the site's pages
        takes `allow_shrink`.
        """
        sources = several(folder, "folder")
        with self._loading(_task("site", *sources), dry_run) as store:
            rules = url_rules(store, host)
            site = read_site(sources, rules, host, unlisted_pages(store))
            return load_site(store, site, rules, host, allow_shrink, dry_run)

    def load_pages(
        self,
        source: Source | None = None,
        *,
        query: str | None = None,
        name: str | None = None,
        allow_shrink: bool = False,
        separator: str | None = "|",
        path_separator: str | None = "/",
        dry_run: bool = False,
        **options: Any,
    ) -> LoadReport:
        """Load url[, title][, text][, links][, categories][, size]."""
        load = TableLoad("pages", options, {"separator": separator, "path_separator": path_separator})
        return self._load(load, source, query, name, allow_shrink, dry_run)

    def load_events(
        self,
        source: Source | None = None,
        *,
        query: str | None = None,
        name: str | None = None,
        allow_shrink: bool = False,
        existing: str = "error",
        dry_run: bool = False,
        **options: Any,
    ) -> LoadReport:
        """Load a user, a session or an order; an item or a page; and any of time, event, quantity, rating and title.

        A stored order, or a session with times, gains its new events. A session with no times that is stored with
        other views is an error, unless `existing` is "append". With "replace", the new rows take the place of the old.
        """
        return self._load(
            TableLoad("events", options, {}, existing), source, query, name, allow_shrink, dry_run
        )

    def drop_query(self, name: str, *, dry_run: bool = False) -> LoadReport:
        """Stop remembering a query, and remove the rows that came from it alone."""
        with self._write(f"drop of the query {name!r}", dry_run) as store:
            return drop(store, name, dry_run)

    def _reload(self, *, allow_shrink: bool = False, dry_run: bool = False) -> dict[str, LoadReport]:
        """Run every remembered query again, and answer with their reports by name. All are read before any write."""
        with self._write() as store:
            if not store.state.queries:
                return {}
        with self._loading("sync", dry_run) as store:
            return reload(store, allow_shrink, dry_run)

    @contextmanager
    def _loading(self, task: str, dry_run: bool) -> Iterator[Store]:
        """The writers' turn, which ends by erasing what is now too old to keep."""
        with self._write(task, dry_run) as store:
            yield store
            if not dry_run and (count := apply_retention(store)["events"]):
                logging.getLogger("graphrec").info("Erased %s events that are %s.", f"{count:,}", TOO_OLD)

    def _load(
        self,
        load: TableLoad,
        source: Source | None,
        query: str | None,
        name: str | None,
        allow_shrink: bool,
        dry_run: bool,
    ) -> LoadReport:
        if (source is None) == (query is None):
            raise InputError("Give either a table to load, or a query (--query).")
        if source is not None:
            if name is not None or allow_shrink:
                raise InputError(
                    "name and allow_shrink (--name, --allow-shrink) go with a query, not with a table."
                )
            rows = load.read(source)
            with self._loading(_task(load.kind, source), dry_run) as store:
                report = load.store(store, rows, Origin(), dry_run)
                if queries.has_catalogue(store) and not dry_run:
                    mark_withdrawn(store, catalogued=True)
                return report
        if not isinstance(query, str) or not query.strip():
            raise InputError("A query is Cypher text, such as MATCH (p:Product) RETURN p.sku AS item.")
        with self._write() as store:
            chosen = queries.chosen(store, load, query, name)
            rows = queries.read(store, chosen, allow_shrink)
        with self._loading(queries.task(chosen.name), dry_run) as store:
            # Another writer may have changed the remembered queries while this one was read.
            return queries.load_query(
                store, queries.chosen(store, load, query, name), rows, allow_shrink, dry_run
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
