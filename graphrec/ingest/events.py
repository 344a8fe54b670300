"""Stores a table of events: each row as an edge from its order or its session, or else from its user."""

from dataclasses import replace

import pandas as pd

from graphrec.errors import InputError
from graphrec.ingest.entries import add_titles
from graphrec.ingest.listings import add_listed_pages
from graphrec.ingest.origins import Origin
from graphrec.ingest.pages import canonical, keep_rules, spellings, url_rules
from graphrec.ingest.report import LoadReport
from graphrec.ingest.retention import TOO_OLD, oldest_kept
from graphrec.ingest.sessions import SessionEvents, in_sessions
from graphrec.ingest.stored import add_absent, as_edges, note_latest
from graphrec.ingest.users import UserEvents
from graphrec.readers.clean import Events
from graphrec.readers.entries import merged
from graphrec.store.schema import SESSION_EVENTS, order_node
from graphrec.store.store import Store

_SAMPLED_IDS = 200


def load_events(
    store: Store, what: str, events: Events, existing: str, origin: Origin, dry_run: bool, item_is_named: bool
) -> LoadReport:
    if existing not in ("error", "append", "replace"):
        raise InputError(f"existing is error, append or replace, not {existing!r}.")
    old = events.table["time"] < oldest_kept(store)
    table, side, rules = events.table[~old] if old.any() else events.table, events.side, url_rules(store)
    if side == "Page":
        pages, rules = canonical(table["id"], rules)
        table = table.assign(id=pages, url=spellings(table["id"], pages))
    elif not item_is_named and table["session"].notna().any():
        _refuse_stored_pages(store, table["id"], events.tally.columns.get("item", "item"))
    edges = in_sessions(store, as_edges(table.rename(columns={"id": "target"})), origin)
    alone = edges["source"].isna()
    own = UserEvents(store, side, edges.assign(source=edges["user"])[alone], origin, events.unrated)
    held = SessionEvents(store, side, edges[~alone], existing, origin, "status" in events.tally.columns)
    if not dry_run:
        origin.begin()
        if side == "Page":
            keep_rules(store, rules)
            add_listed_pages(store, table["id"].unique().tolist(), origin)
            add_absent(store, side, "url", merged(table[["id", "url"]].dropna()))
        note_latest(store, side, table["time"])
        own.write()
        held.write()
        if table["title"].notna().any():
            add_titles(store, side, _titles(table), renew=origin.is_query)

    added, updated = own.added + held.added, own.updated + held.updated
    origin.removed, origin.yielded = own.removed + held.removed, own.held + held.held + added < len(table)
    counts = added, updated, len(table) - added - updated - own.superseded
    skipped = {
        "a later or higher rating of the same item by the same user wins": own.superseded,
        TOO_OLD: int(old.sum()),
    }
    kinds = table["event"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return replace(
        LoadReport.of(what, events.tally, counts, dry_run, skipped),
        events={} if set(kinds.index) <= {"rate", "choose"} else {str(k): int(n) for k, n in kinds.items()},
        notes=(*events.tally.notes, *_shared_ids(edges), *held.notes),
        guests=int(edges["user"].isna().sum()) if "user" in events.tally.columns else 0,
        removed=origin.removed,
    )


def _shared_ids(edges: pd.DataFrame) -> list[str]:
    orders = edges.dropna(subset="order").drop_duplicates("source")
    apart = orders[orders["source"] != order_node("") + orders["order"]]
    return [
        f"{len(apart):,} orders, such as {order!r}, have an id that another user's order has too, and count apart; "
        "if they are the same orders, give each customer one id in all tables"
        for order in apart["order"].sort_values()[:1]
    ]


def _refuse_stored_pages(store: Store, ids: pd.Series, column: str) -> None:
    """Sessions of products may have been loaded as pages. Loading them as items would split them in two."""
    if store.count("Page") and not store.count(SESSION_EVENTS["Item"]):
        pages = canonical(ids.drop_duplicates()[:_SAMPLED_IDS], url_rules(store))[0].tolist()
        if 2 * len(store.nodes("Page", ids=pages)) > len(pages):
            raise InputError(
                f"The ids in {column!r} are stored as pages. To add to those, set page={column} in the columns "
                f"option (--columns). To store them as items, set item={column}, best in a new graph."
            )


def _titles(table: pd.DataFrame) -> pd.DataFrame:
    """On a return, the column for a title often holds a remark such as "damaged", so other rows come first."""
    titled = table.loc[table["title"].notna() & ~table["event"].isin(["return", "cancel"]), ["id", "title"]]
    remarks = table.loc[table["title"].notna() & table["user"].notna() & ~table["id"].isin(titled["id"])]
    return merged(pd.concat([titled, remarks[["id", "title"]]]))
