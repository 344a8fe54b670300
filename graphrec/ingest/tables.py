"""The four kinds of table, from a file, a DataFrame or a query: how each is read, and how it is stored."""

from dataclasses import dataclass
from typing import Any

from graphrec.ingest.events import load_events
from graphrec.ingest.listings import load_listed
from graphrec.ingest.loads import named
from graphrec.ingest.origins import Origin
from graphrec.ingest.pages import load_pages, url_rules
from graphrec.ingest.report import LoadReport
from graphrec.readers.clean import Entries, Events
from graphrec.readers.entries import read_items, read_pages
from graphrec.readers.events import read_events, read_ratings
from graphrec.readers.options import TableOptions
from graphrec.readers.tables import Source
from graphrec.store.store import Store

_READERS: dict[str, Any] = {
    "items": read_items,
    "pages": read_pages,
    "ratings": read_ratings,
    "events": read_events,
}


@dataclass(frozen=True)
class TableLoad:
    kind: str
    options: dict[str, Any]
    """The fields of `TableOptions`."""
    arguments: dict[str, Any]
    """Those of this kind's own reader."""
    existing: str = "error"

    def read(self, source: Source) -> Events | Entries:
        rows: Events | Entries = _READERS[self.kind](
            source, named(TableOptions, self.options), **self.arguments
        )
        return rows

    def store(self, store: Store, rows: Events | Entries, origin: Origin, dry_run: bool) -> LoadReport:
        if isinstance(rows, Events):
            item_is_named = self.kind == "ratings" or "item" in (self.options.get("columns") or ())
            return load_events(store, self.kind, rows, self.existing, origin, dry_run, item_is_named)
        if self.kind == "pages":
            return load_pages(store, rows, url_rules(store), origin, dry_run)
        return load_listed(store, "Item", rows, origin, dry_run)
