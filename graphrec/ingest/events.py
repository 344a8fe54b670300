"""Stores a table of events: each row as an edge from its order or its session, or else from its user."""

from dataclasses import replace

import pandas as pd

from graphrec.errors import InputError
from graphrec.ingest.entries import add_pages, add_titles
from graphrec.ingest.pages import canonical, keep_rules, url_rules
from graphrec.ingest.report import LoadReport
from graphrec.ingest.sessions import SessionEvents, in_sessions
from graphrec.ingest.stored import as_edges, note_latest
from graphrec.ingest.users import UserEvents
from graphrec.readers.clean import Events
from graphrec.readers.entries import merged
from graphrec.store.store import Store


def load_events(store: Store, what: str, events: Events, existing: str, dry_run: bool) -> LoadReport:
    if existing not in ("error", "append", "replace"):
        raise InputError(f"existing is error, append or replace, not {existing!r}.")
    table, side, rules = events.table, events.side, url_rules(store)
    if side == "Page":
        pages, rules = canonical(table["id"], rules)
        table = table.assign(id=pages)
    edges = in_sessions(store, as_edges(table.rename(columns={"id": "target"})))
    alone = edges["source"].isna()
    own = UserEvents(store, side, edges.assign(source=edges["user"])[alone])
    held = SessionEvents(store, side, edges[~alone], existing)
    if not dry_run:
        if side == "Page":
            keep_rules(store, rules)
            add_pages(store, table["id"].unique().tolist(), public=True)
        note_latest(store, side, table["time"])
        own.write()
        held.write()
        if table["title"].notna().any():
            add_titles(store, side, _titles(table))

    added, updated = own.added + held.added, own.updated + held.updated
    counts = added, updated, len(table) - added - updated - own.superseded
    skipped = {"a later or higher rating of the same item by the same user wins": own.superseded}
    kinds = table["event"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return replace(
        LoadReport.of(what, events.tally, counts, dry_run, skipped),
        events={} if set(kinds.index) <= {"rate", "choose"} else {str(k): int(n) for k, n in kinds.items()},
        guests=int(edges["user"].isna().sum()) if "user" in events.tally.columns else 0,
    )


def _titles(table: pd.DataFrame) -> pd.DataFrame:
    """On a return, the column for a title often holds a remark such as "damaged", so other rows come first."""
    titled = table.loc[table["title"].notna() & ~table["event"].isin(["return", "cancel"]), ["id", "title"]]
    remarks = table.loc[table["title"].notna() & table["user"].notna() & ~table["id"].isin(titled["id"])]
    return merged(pd.concat([titled, remarks[["id", "title"]]]))
