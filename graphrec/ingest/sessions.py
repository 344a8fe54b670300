"""Stores ready-made sessions and orders."""

import numpy as np
import pandas as pd

from graphrec.data.arrays import Mask
from graphrec.errors import InputError
from graphrec.ingest.stored import Difference, add_events, beyond, carried_forward, pairs, stored_edges
from graphrec.ingest.views import FACTS, differing, stored_views, write_views
from graphrec.limits import SESSION_VIEWS
from graphrec.store.connection import deleting_edges
from graphrec.store.schema import EVENT_FACTS, SESSION_EVENTS, STARTED, VISITED, order_node
from graphrec.store.store import Store, batches

_SAME_EVENT = ["source", "target", "type", *EVENT_FACTS]


def in_sessions(store: Store, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with `source`, the id of their `Session` if they have one, and with its `user` where they name none."""
    sessions = _apart_by_user(store, rows["session"], rows["user"])
    users = rows["user"].fillna(_user_of(sessions, rows["user"]))
    orders = _apart_by_user(store, order_node("") + rows["order"], users)
    users = users.fillna(_user_of(orders, users))
    sources = orders.fillna(sessions)
    if (lone := sources.isna() & users.isna()).any():
        # Nothing ties a guest's row to any other. Its id comes from what it says, so that it is known again.
        said = rows.loc[lone, _SAME_EVENT[1:]].astype("str").fillna("")
        digests = pd.util.hash_pandas_object(said, index=False).map("guest:{:016x}".format).astype("str")
        sources[lone] = digests + "-" + digests.groupby(digests).cumcount().astype("str")
    return rows.assign(source=sources, user=users, visit=sessions.where(orders.notna()))


def _user_of(sessions: pd.Series, users: pd.Series) -> pd.Series:
    named = sessions.notna() & users.notna()
    if not named.any() or named.all():
        return users
    return sessions.map(users[named].groupby(sessions[named]).first()).astype("str")


def _apart_by_user(store: Store, sessions: pd.Series, users: pd.Series) -> pd.Series:
    """An id that several users share, as where each one's orders count from 1, becomes a session for each."""
    named = pd.DataFrame({"session": sessions, "user": users}).dropna().drop_duplicates()
    if named.empty:
        return sessions
    own = named["session"] + " of " + named["user"]
    stored = _owners(store, [*named["session"].unique(), *own])
    owner = named["session"].map(stored)
    shared = owner.notna() | named["session"].duplicated(keep=False)
    apart = own[own.isin(list(stored)) | (shared & (owner != named["user"]))]
    if apart.empty:
        return sessions
    return sessions.mask((ids := sessions + " of " + users).isin(apart), ids)


def _owners(store: Store, sessions: list[str]) -> dict[str, str]:
    found = store.table("session_people", sessions=sessions).to_pylist() if sessions else []
    return {row["session"]: row["user"] for row in found if row["user"]}


class SessionEvents:
    """Works out how the stored sessions differ from the new rows, and writes the difference when asked."""

    def __init__(self, store: Store, side: str, rows: pd.DataFrame, existing: str) -> None:
        self._store, self._side, self._rows = store, side, rows
        ids = rows["source"].unique().tolist()
        known = store.nodes("Session", ids=ids)["id"].to_pylist() if ids else []
        is_view = rows["type"] == VISITED[side].type

        views = rows.loc[is_view, ["source", "target", "time"]].set_axis(["session", "page", "time"], axis=1)
        stored = stored_views(store, side, sorted({*known} & {*views["session"].unique()}))
        views = _in_order(views.reindex(columns=["session", *FACTS]).astype(stored.dtypes), ids)
        kept, new = _merged(views, stored, existing)
        self._stored_views, self._views = stored, _in_order(pd.concat([kept, new], ignore_index=True), ids)

        self._others = SESSION_EVENTS[side].typed(SESSION_EVENTS[side].type.replace("VISITED|", ""))
        lines = rows[~is_view]
        before = stored_edges(
            store, self._others.only(*EVENT_FACTS), sorted({*known} & {*lines["source"].unique()})
        )
        fresh, self._emptied = _new_lines(lines, before)
        if existing == "replace":
            changed = {*lines.loc[fresh, "source"], *before.loc[beyond(before, lines, _SAME_EVENT), "source"]}
            self._emptied = sorted(changed & {*before["source"]})
            fresh = lines["source"].isin(changed).to_numpy()
        self._lines = lines[fresh]

        remaining = before.loc[~before["source"].isin(self._emptied), "source"]
        _refuse_long(pd.concat([self._views["session"], self._lines["source"], remaining]))
        self.updated = int(self._lines["source"].isin(self._emptied).sum())
        self.updated += int(new["session"].isin(stored["session"]).sum()) if existing == "replace" else 0
        self.added = len(new) + len(self._lines) - self.updated

    def write(self) -> None:
        store, nodes = self._store, self._rows.sort_values("visit").drop_duplicates("source")
        if nodes.empty:
            return
        store.add_nodes("Session", nodes["source"].tolist(), order=nodes["order"], visit=nodes["visit"])
        # A session gets its user before its events, so that an interruption leaves none that `forget` would miss.
        named = nodes.dropna(subset="user")
        owners = _owners(store, named["source"].tolist())
        Difference(STARTED, pairs(named["user"], named["source"]), pairs(owners.values(), owners)).write(
            store
        )
        write_views(store, self._side, self._views, self._stored_views, unit="session")
        for some in batches(len(self._emptied)):
            store.touch(self._others.key)
            store.connection.write([deleting_edges(self._others, self._emptied[some])])
        add_events(store, self._others, self._lines)


def _new_lines(lines: pd.DataFrame, before: pd.DataFrame) -> tuple[Mask, list[str]]:
    """The lines to write, and the orders whose stored lines they replace.

    Two sources may give one order slightly different times, or one of them none. Its purchases are still the
    same. An order that is stored with no time gains one, if all its lines are given again.
    """
    fresh = beyond(lines, before, _SAME_EVENT)
    if before.empty or not (bought := fresh & (lines["type"] == "BOUGHT") & lines["order"].notna()).any():
        return fresh, []
    timeless = [name for name in _SAME_EVENT if name != "time"]
    fresh[bought] = beyond(lines[bought], before[beyond(before, lines, _SAME_EVENT)], timeless)
    dated = {*lines.loc[bought & lines["time"].notna(), "source"]} & {
        *before.loc[before["time"].isna(), "source"]
    }
    dated -= {*before.loc[beyond(before, lines, timeless), "source"]}
    return fresh | lines["source"].isin(dated).to_numpy(), sorted(dated)


def _refuse_long(sessions: pd.Series) -> None:
    lengths = sessions.value_counts()
    if len(lengths) and lengths.iloc[0] > SESSION_VIEWS:
        raise InputError(
            f"Session {lengths.index[0]!r} has {lengths.iloc[0]:,} events, and the limit is {SESSION_VIEWS:,}. "
            "Check that its column names one visit or one order, or leave that one out."
        )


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
