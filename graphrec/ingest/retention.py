"""Erases the events before a time, and whoever is left with none."""

from collections import Counter
from time import time as now

import numpy as np

from graphrec.data.urls import UrlRules, page_id
from graphrec.store.erasing import erase, erase_unless, erase_unused
from graphrec.store.published import withdraw
from graphrec.store.schema import EVENTS, SESSION_EVENTS, STARTED, marked
from graphrec.store.store import Store

TOO_OLD = "older than the period that is kept"
_DAY = 86_400


def oldest_kept(store: Store) -> float:
    """A midnight, UTC, so that only the first load of a day has anything to erase."""
    days = store.state.retention.get("days")
    return np.ceil(now() / _DAY - days) * _DAY if days else -np.inf


def apply_retention(store: Store) -> Counter[str]:
    if (before := oldest_kept(store)) <= store.state.retention.get("erased", -np.inf):
        return Counter()
    erased = erase_before(store, before)
    store.update(retention=store.state.retention | {"erased": before})
    return erased


def erase_before(store: Store, before: float) -> Counter[str]:
    """How many of each kind of thing went. Events with no time stay."""
    erased, old = Counter(events=0), "e.time < $before"
    for relation in (each for each in EVENTS if store.state.changes.get(each.key)):
        text = f"MATCH {relation.pattern()} WHERE {old} RETURN DISTINCT a.id AS id"
        if holders := store.connection.table(text, {"before": before})["id"].to_pylist():
            store.touch(relation.key)
            if relation == SESSION_EVENTS["Page"]:
                store.change_all(f"(e:{marked('Page')})", "SET e.public = null", "e.public")
            erased["events"] += sum(
                len(places) for places, _ in store.edges(relation.only(), holders, old, before=before)
            )
            store.delete_edges(relation, holders, old, before=before)
    erased["sessions"] = len(erase_unless(store, "Session", "true", EVENTS))
    # A robot has no events, and is remembered for as long as it keeps coming.
    gone = "(a.crawler IS NULL OR a.seen IS NULL OR a.seen < $before)"
    users = erase_unless(store, "User", gone, [*EVENTS, STARTED], before=before)
    erased["users"] = len(users)
    withdraw(store, "users", users)
    erase_unused(store)
    pages, rules = store.ids("Page").place, UrlRules(**store.state.urls)
    failures = store.nodes("Missing", ["time"]).to_pylist()
    urls = [each["id"] for each in failures if each["time"] < before]
    erase(
        store,
        "Missing",
        [url for url in urls if not {(id := page_id(url, rules)), f"{id}.html"} & pages.keys()],
    )
    if store.touched or store.resuming:
        store.connection.scrub()
    return erased
