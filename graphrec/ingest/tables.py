"""The four kinds of table, from a file, a DataFrame or a query: how each is read, and how it is stored."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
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

_ROWS_SHOWN, _CHARACTERS_SHOWN = 3, 40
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
        return replace(self._stored(store, rows, origin, dry_run), first_rows=_first_rows(rows))

    def _stored(self, store: Store, rows: Events | Entries, origin: Origin, dry_run: bool) -> LoadReport:
        if isinstance(rows, Events):
            item_is_named = self.kind == "ratings" or "item" in (self.options.get("columns") or ())
            return load_events(store, self.kind, rows, self.existing, origin, dry_run, item_is_named)
        if self.kind == "pages":
            return load_pages(store, rows, url_rules(store), origin, dry_run)
        return load_listed(store, "Item", rows, origin, dry_run)


def _first_rows(rows: Events | Entries) -> tuple[dict[str, Any], ...]:
    def shown(row: dict[Any, Any]) -> dict[str, Any]:
        if isinstance(rows, Events):
            row = {rows.side.lower() if name == "id" else name: value for name, value in row.items()}
            if row["time"] == row["time"]:
                row["time"] = (
                    f"{datetime.fromtimestamp(0, UTC) + timedelta(seconds=row['time']):%Y-%m-%d %H:%M:%S}"
                )
        else:
            if (filed := rows.categories) is not None:
                row["categories"] = " | ".join(map(" > ".join, filed.loc[filed["id"] == row["id"], "path"]))
            if (held := rows.attributes) is not None:
                row |= held[held["id"] == row["id"]].groupby("kind")["value"].agg(" | ".join).to_dict()
        present = {name: value for name, value in row.items() if value == value and value not in (None, "")}
        return {
            name: value[:_CHARACTERS_SHOWN] if isinstance(value, str) else value
            for name, value in present.items()
        }

    return tuple(map(shown, rows.table[:_ROWS_SHOWN].to_dict("records")))
