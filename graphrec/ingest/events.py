"""Stores ready-made sessions."""

import numpy as np
import pandas as pd

from graphrec.errors import InputError
from graphrec.ingest.entries import add_pages
from graphrec.ingest.pages import canonical, keep_rules, url_rules
from graphrec.ingest.report import LoadReport
from graphrec.ingest.sessions import FACTS, differing, stored_views, write_views
from graphrec.ingest.stored import Difference, beyond, pairs
from graphrec.limits import SESSION_VIEWS
from graphrec.readers.clean import Rows
from graphrec.store.histories import carried_forward
from graphrec.store.schema import STARTED
from graphrec.store.store import Store


def load_events(store: Store, rows: Rows, existing: str, dry_run: bool) -> LoadReport:
    if existing not in ("error", "append", "replace"):
        raise InputError(f"existing is error, append or replace, not {existing!r}.")
    pages, rules = canonical(rows.table["page"], url_rules(store))
    ids = rows.table["session"].unique().tolist()
    stored = stored_views(store, ids)
    events = rows.table.assign(page=pages).reindex(columns=["session", *FACTS]).astype(stored.dtypes)
    events = _in_order(events, ids)
    kept, new = _merged(events, stored, existing)
    views = _in_order(pd.concat([kept, new], ignore_index=True), ids)
    lengths = views["session"].value_counts()
    if len(lengths) and lengths.iloc[0] > SESSION_VIEWS:
        raise InputError(
            f"Session {lengths.index[0]!r} has {lengths.iloc[0]:,} events, and the limit is {SESSION_VIEWS:,}. "
            "Check that the session column names one visit, or leave that session out."
        )
    if not dry_run:
        keep_rules(store, rules)
        add_pages(store, pages.unique().tolist(), public=True)
        if (store.handles("Session", ids) < 0).any():
            store.add_nodes("Session", ids, position=store.reserve(len(ids)) + np.arange(len(ids)))
        _set_users(store, rows.table.dropna(subset="user").drop_duplicates("session", keep="last"))
        write_views(store, views, stored, unit="session")
    replaced = int(new["session"].isin(stored["session"]).sum()) if existing == "replace" else 0
    counts = len(new) - replaced, replaced, len(events) - len(new)
    return LoadReport("events", rows.tally.read, *counts, rows.tally.skipped, rows.tally.examples, dry_run)


def _in_order(views: pd.DataFrame, ids: list[str]) -> pd.DataFrame:
    """By session, then time, then row."""
    sessions = pd.Index(ids, dtype="str").get_indexer(pd.Index(views["session"]))
    rows = np.argsort(sessions, kind="stable")
    times = carried_forward(views["time"].to_numpy()[rows], sessions[rows])
    return views.iloc[rows[np.lexsort((times, sessions[rows]))]].reset_index(drop=True)


def _merged(events: pd.DataFrame, stored: pd.DataFrame, existing: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The stored views to keep, and the events to add to them."""
    changed = differing(events, stored)
    events = events[~events["session"].isin(stored["session"]) | events["session"].isin(changed)]
    if existing == "replace":
        return stored[~stored["session"].isin(changed)], events
    both = pd.concat([stored, events])
    untimed = events["session"].isin(changed & set(both.loc[both["time"].isna(), "session"]))
    if untimed.any() and existing == "error":
        raise InputError(
            f"Session {events.loc[untimed, 'session'].iloc[0]!r} is stored with other events, and without times "
            "there is no telling whether these continue it. Choose existing='append' or existing='replace' "
            "(--existing in the shell), or give new sessions new ids."
        )
    # A session that already ends with these events has had them appended.
    wanted = events.loc[untimed, "session"].value_counts().reindex(stored["session"], fill_value=0).to_numpy()
    tails = stored[stored.groupby("session").cumcount(ascending=False) < wanted]
    appended = events["session"].isin(differing(events[untimed], tails))
    return stored, events[np.where(untimed, appended, beyond(events, stored, ["session", "page", "time"]))]


def _set_users(store: Store, named: pd.DataFrame) -> None:
    if len(named):
        stored = store.table("session_users", sessions=named["session"].tolist())
        before = pairs(stored["user"].to_pylist(), stored["session"].to_pylist())
        Difference(STARTED, pairs(named["user"], named["session"]), before).write(store)
