"""Stores ready-made sessions and orders."""

from functools import partial

import numpy as np
import pandas as pd

from graphrec.data.arrays import Mask
from graphrec.data.frames import TEXT
from graphrec.errors import InputError
from graphrec.ingest.origins import Claims, Origin, as_bits, as_property
from graphrec.ingest.stored import (
    Difference,
    add_events,
    beyond,
    carried_forward,
    pairs,
    set_properties,
    stored_edges,
)
from graphrec.ingest.views import differing, stored_views, write_views
from graphrec.limits import SESSION_VIEWS
from graphrec.readers.options import option
from graphrec.store.schema import EVENT_FACTS, FILES, SESSION_EVENTS, STARTED, VISITED, Relation, order_node
from graphrec.store.store import Store

_SAME_EVENT = ["source", "target", "type", *EVENT_FACTS]
_SAME_VIEW = ["session", "page", "time"]
_TIMELESS = [name for name in _SAME_EVENT if name != "time"]
_SAME_LINE = [name for name in _TIMELESS if name != "quantity"]


def in_sessions(store: Store, rows: pd.DataFrame, origin: Origin) -> pd.DataFrame:
    """The rows with `source`, the id of their `Session` if they have one, and with its `user` where they name none."""
    sessions = _apart_by_user(store, rows["session"], rows["user"], origin)
    users = rows["user"].fillna(_user_of(sessions, rows["user"]))
    orders = _apart_by_user(store, order_node("") + rows["order"], users, origin)
    users = users.fillna(_user_of(orders, users))
    sources = orders.fillna(sessions)
    if (lone := sources.isna() & users.isna()).any():
        # Nothing ties a guest's row to any other. Its id comes from what it says, so that it is known again.
        said = rows.loc[lone, _SAME_EVENT[1:]].astype(TEXT).fillna("")
        digests = pd.util.hash_pandas_object(said, index=False).map("guest:{:016x}".format).astype(TEXT)
        sources[lone] = digests + "-" + digests.groupby(digests).cumcount().astype(TEXT)
    return rows.assign(source=sources, user=users, visit=sessions.where(orders.notna()))


def _user_of(sessions: pd.Series, users: pd.Series) -> pd.Series:
    named = sessions.notna() & users.notna()
    if not named.any() or named.all():
        return users
    return sessions.map(users[named].groupby(sessions[named]).first()).astype(TEXT)


def _apart_by_user(store: Store, sessions: pd.Series, users: pd.Series, origin: Origin) -> pd.Series:
    """An id that several users share, as where each one's orders count from 1, becomes a session for each."""
    named = pd.DataFrame({"session": sessions, "user": users}).dropna().drop_duplicates()
    if named.empty:
        return sessions
    own = named["session"] + " of " + named["user"]
    stored = _owners(store, [*named["session"].unique(), *own], origin)
    owner = named["session"].map(stored)
    shared = owner.notna() | named["session"].duplicated(keep=False)
    apart = own[own.isin(list(stored)) | (shared & (owner != named["user"]))]
    if apart.empty:
        return sessions
    return sessions.mask((ids := sessions + " of " + users).isin(apart), ids)


def _owners(store: Store, sessions: list[str], origin: Origin) -> dict[str, str]:
    """Each session's user, unless that is known only from queries that are being run again."""
    found = stored_edges(store, STARTED.reversed(), sessions if store.state.changes.get(STARTED.key) else [])
    found = found[as_bits(found["origins"]) & ~((origin.stored or 0) | origin.later) != 0]
    return dict(zip(found["source"].tolist(), found["target"].tolist(), strict=True))


class SessionEvents:
    """Works out how the stored sessions differ from the new rows, and writes the difference when asked."""

    def __init__(
        self, store: Store, side: str, rows: pd.DataFrame, existing: str, origin: Origin, has_statuses: bool
    ) -> None:
        self._store, self._side, self._origin = store, side, origin
        self._has_statuses, self.notes = has_statuses, list[str]()
        self._nodes = rows.sort_values("visit").drop_duplicates("source")
        ids = rows["source"].unique().tolist()
        self._known = store.nodes("Session", ["visit"], ids).to_pandas().astype({"id": TEXT, "visit": TEXT})
        self.added = self.updated = self.removed = self.held = 0
        self._shared: set[str] = set()
        """The sessions to which other loads have given events."""
        is_view = rows["type"] == VISITED[side].type
        self._plan_views(rows[is_view], existing)
        remaining = self._plan_lines(rows[~is_view], existing)
        _refuse_long(pd.concat([self._views["session"], self._lines["source"], remaining]))

    def _holders(self, relation: Relation, rows: pd.DataFrame) -> list[str]:
        """The stored sessions that matter to these rows. A query must know all that its sessions hold."""
        known = self._known["id"]
        given = known if self._origin.is_query else known[known.isin(rows["source"].unique())]
        return self._origin.holders(self._store, relation, sorted(given.tolist()))

    def _plan_views(self, rows: pd.DataFrame, existing: str) -> None:
        """A query's earlier views are left out, so that its new ones take their place in their own order."""
        origin, holders = self._origin, self._holders(VISITED[self._side], rows)
        stored = stored_views(self._store, self._side, holders, "origins")
        stored["origins"] = as_bits(stored["origins"])
        own = stored["origins"] == origin.stored
        ids = list(dict.fromkeys([*rows["source"].unique(), *holders]))
        views = rows[["source", "target", "time"]].set_axis(_SAME_VIEW, axis=1).assign(origins=origin.bit)
        views = _in_order(views.reindex(columns=stored.columns).astype(stored.dtypes), ids)
        kept, new = _merged(views, stored[~own], existing)
        again = ~beyond(kept, views[beyond(views, new, _SAME_VIEW)], _SAME_VIEW)
        kept = kept.assign(origins=origin.renewed(kept["origins"].to_numpy(), again))
        self._stored_views, self._views = stored, _in_order(pd.concat([kept, new], ignore_index=True), ids)
        self._shared.update(kept["session"].unique())

        fresh = new[beyond(new, stored[own], _SAME_VIEW)]
        updated = (
            int(fresh["session"].isin(stored.loc[~own, "session"]).sum()) if existing == "replace" else 0
        )
        self._count(
            len(fresh), updated, int(beyond(stored[own], views, _SAME_VIEW).sum()), len(views) - len(fresh)
        )

    def _plan_lines(self, lines: pd.DataFrame, existing: str) -> pd.Series:
        """All events but views. Answers with the session of each stored one that stays."""
        origin, events = self._origin, SESSION_EVENTS[self._side]
        self._others = events.typed(events.type.replace("VISITED|", "")).only(*EVENT_FACTS)
        holders = self._holders(self._others, lines)
        self._claims = Claims(
            self._store, self._others, holders, lines, origin, partial(self._compared, lines)
        )
        before = self._claims.remaining
        self._shared.update(before.loc[before["origins"] != origin.bit, "source"].unique())
        before = before[before["source"].isin(lines["source"].unique())]
        fresh, self._emptied = _new_lines(lines, before)
        if self._has_statuses and (paid := _paid_after_all(lines, before)):
            fresh = fresh | lines["source"].isin(paid).to_numpy()
            self._emptied = sorted({*self._emptied, *paid})
        if existing != "replace" and not before.empty:
            self.notes += _edits(lines[fresh & ~lines["source"].isin(self._emptied)], lines, before)
        filed = before[(before["origins"] & FILES != 0) & before["source"].isin(self._emptied)]
        if existing == "replace":
            changed = {*lines.loc[fresh, "source"], *before["source"][beyond(before, lines, _SAME_EVENT)]}
            self._emptied, filed = sorted(changed & {*before["source"]}), before[:0]
            fresh = lines["source"].isin(changed).to_numpy()
        self._lines = lines[fresh]
        self._origins = np.where(beyond(self._lines, filed, _SAME_LINE), origin.bit, origin.bit | FILES)

        updated = int(self._lines["source"].isin(self._emptied).sum())
        self._count(len(self._lines), updated, self._claims.removed, self._claims.held)
        return pd.Series(before["source"][~before["source"].isin(self._emptied)])

    def _compared(self, lines: pd.DataFrame, edges: pd.DataFrame) -> pd.DataFrame:
        """A file's purchases are an order's stored ones whatever their times, and must outlast a query's claim."""
        if self._origin.is_query:
            return edges
        bought = (edges["type"] == "BOUGHT") & edges["source"].str.startswith(order_node(""))
        counted = edges["source"].isin(lines.loc[lines["quantity"].notna(), "source"].unique())
        return edges.assign(
            time=edges["time"].mask(bought), quantity=edges["quantity"].mask(bought & ~counted)
        )

    def _count(self, written: int, updated: int, removed: int, held: int) -> None:
        self.added += written - updated
        self.updated += updated
        self.removed += removed
        self.held += held

    def write(self) -> None:
        store, nodes, views = self._store, self._nodes, VISITED[self._side]
        store.add_nodes("Session", nodes["source"].tolist(), order=nodes["order"], visit=nodes["visit"])
        if self._origin.is_query:
            self._renew_visits()
        # A session gets its user before its events, so that an interruption leaves none that `forget` would miss.
        named = nodes.dropna(subset="user")
        started = pairs(named["source"], named["user"])
        owners = Claims(
            store, STARTED.reversed().only(), self._holders(STARTED.reversed(), named), started, self._origin
        )
        before = owners.remaining[owners.remaining["source"].isin(named["source"])]
        Difference(
            STARTED, pairs(named["user"], named["source"]), pairs(before["target"], before["source"])
        ).write(store, origins=self._origin.stored)
        write_views(store, self._side, self._views, self._stored_views, unit="session")
        self._empty(
            views, sorted({*self._stored_views["session"].unique()} - {*self._views["session"].unique()})
        )
        self._claims.write()
        self._empty(self._others, self._emptied)
        add_events(store, self._others, self._lines, origins=as_property(self._origins))
        owners.write()

    def _empty(self, relation: Relation, sessions: list[str]) -> None:
        if sessions:
            self._store.touch(relation.key)
            self._store.delete_edges(relation, sessions)

    def _renew_visits(self) -> None:
        """The visit in which an order was placed. Where the query names none, another load's word stands."""
        both = self._nodes.merge(self._known, left_on="source", right_on="id", suffixes=("", "_stored"))
        differs = both["visit"].fillna("") != both["visit_stored"].fillna("")
        both = both[differs & (both["visit"].notna() | ~both["source"].isin(self._shared))]
        if len(both):
            self._store.touch(STARTED.key)
            set_properties(self._store, "Session", both["source"].tolist(), {"visit": both["visit"]})


def _new_lines(lines: pd.DataFrame, before: pd.DataFrame) -> tuple[Mask, list[str]]:
    """The lines to write, and the orders whose stored lines they replace.

    Two sources may give one order slightly different times, or one of them no times or no quantities. Its purchases
    are still the same. A stored order gains what it lacks, if all its lines are given again and lose nothing by it.
    """
    fresh = beyond(lines, before, _SAME_EVENT)
    if before.empty or not (bought := fresh & (lines["type"] == "BOUGHT") & lines["order"].notna()).any():
        return fresh, []
    new, old = (
        each[each["type"] == "BOUGHT"].groupby("source")[["time", "quantity"]].count() > 0
        for each in (lines, before)
    )
    new, old = new[new.index.isin(lines.loc[bought, "source"])].align(old, join="inner")
    uncounted = new.index[~(new & old)["quantity"]]

    def loosely(edges: pd.DataFrame) -> pd.DataFrame:
        return edges.assign(quantity=edges["quantity"].mask(edges["source"].isin(uncounted)))

    fresh[bought] = beyond(
        loosely(lines[bought]), loosely(before[beyond(before, lines, _SAME_EVENT)]), _TIMELESS
    )
    undated = new["time"] & new.index.isin(before.loc[before["time"].isna(), "source"])
    gaining = {*new.index[(undated | (new > old)["quantity"]) & (new >= old).all(axis=1)]}
    gaining -= {*before.loc[beyond(loosely(before), loosely(lines), _TIMELESS), "source"]}
    return fresh | lines["source"].isin(gaining).to_numpy(), sorted(gaining)


def _paid_after_all(lines: pd.DataFrame, before: pd.DataFrame) -> set[str]:
    """The orders whose payment had failed, and that now come with a good status."""
    failed = before.loc[(before["type"] == "CANCELLED") & (before["quantity"] == 0), "source"]
    own = lines[lines["source"].isin(failed)]
    return {*own.loc[own["type"] == "BOUGHT", "source"]} - {*own.loc[own["type"] == "CANCELLED", "source"]}


def _edits(fresh: pd.DataFrame, lines: pd.DataFrame, before: pd.DataFrame) -> list[str]:
    """A note, if a new line stands where its order has a stored one that is not given again."""
    if (fresh := fresh[fresh["order"].notna() & fresh["quantity"].notna()]).empty:
        return []
    edited = fresh[~beyond(fresh, before[beyond(before, lines, _TIMELESS)], ["source", "target", "type"])]
    return [
        f"{len(edited):,} lines, as in order {order!r}, were added beside a stored one of the same item and another "
        f"quantity; if they are edits, load them again with {option('existing')} as 'replace'"
        for order in edited["order"].sort_values()[:1]
    ]


def _refuse_long(sessions: pd.Series) -> None:
    lengths = sessions.value_counts()
    if len(lengths) and lengths.iloc[0] > SESSION_VIEWS:
        raise InputError(
            f"Session {lengths.index[0]!r} has {lengths.iloc[0]:,} events, and the limit is {SESSION_VIEWS:,}. "
            "Check that its column names one visit or one order, or leave that one out."
        )


def _in_order(views: pd.DataFrame, ids: list[str]) -> pd.DataFrame:
    """By session, then time, then row."""
    sessions = pd.Index(ids, dtype=TEXT).get_indexer(pd.Index(views["session"]))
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
    return stored, events[np.where(untimed, appended, beyond(events, stored, _SAME_VIEW))]
