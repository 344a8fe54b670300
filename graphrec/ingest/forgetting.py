"""Erases a person, an order, a session, an item or a page, or all that is old."""

from dataclasses import dataclass

from graphrec.data.urls import UrlRules, page_id
from graphrec.errors import InputError
from graphrec.ingest.retention import apply_retention, erase_before
from graphrec.ingest.stored import stored_edges
from graphrec.store.builds import current_builds
from graphrec.store.connection import query
from graphrec.store.erasing import erase, erase_unused
from graphrec.store.published import withdraw
from graphrec.store.schema import RATED, STARTED, USER_EVENTS, VISITED
from graphrec.store.store import Store

_LONGEST_DAYS = 36_500


@dataclass(frozen=True)
class ForgetReport:
    erased: dict[str, int]
    """How many of each kind of thing."""
    remains: tuple[str, ...]
    """What is still derived from it, in sentences."""

    def __str__(self) -> str:
        counts = ", ".join(f"{kind}: {count:,}" for kind, count in self.erased.items())
        return "\n".join([f"Erased {counts}.", *self.remains])


def forget(store: Store, kind: str, label: str, ids: list[str]) -> ForgetReport:
    """`kind` is what the caller calls the nodes."""
    stored = store.nodes(label, ids=ids)["id"].to_pylist()
    failures = store.nodes("Missing", ["moved_to"]).to_pylist() if label == "Page" else []
    rules = UrlRules(**store.state.urls)
    failed = [each["id"] for each in failures if page_id(each["id"], rules) in ids or each["moved_to"] in ids]
    published = _unpublished(store, label, ids)
    if not stored and not failed and not published and not store.resuming:
        raise InputError(f"No such {kind} is stored, so nothing was erased.")
    erased, kept = {f"{kind}s": len(stored)}, 0
    erased |= {"published edges": published} if published else {}
    if label == "User":
        sessions = stored_edges(store, STARTED, stored)["target"].tolist()
        own = [stored_edges(store, each.only(), stored)["type"] for each in USER_EVENTS.values()]
        ratings = int((own[0] == RATED.type).sum())
        erased |= {"ratings": ratings, "sessions": len(sessions)}
        erased |= {"events": others} if (others := sum(map(len, own)) - ratings) else {}
        kept += erase(store, "Session", sessions)
    elif label == "Page":
        store.touch(VISITED[label].key)
        store.connection.write([(query("referrers_forget"), {"page": id}) for id in ids])
        erase(store, "Missing", failed)
    kept += erase(store, label, stored)
    erase_unused(store)
    store.connection.scrub()
    return ForgetReport(erased, _remains(store, kind, label, kept))


def forget_before(store: Store, before: float) -> ForgetReport:
    if before in range(1900, 2100) and max(store.state.latest.values(), default=0) > 1e8:
        raise InputError(f"{before:.0f} would be seconds since 1970. Give a date, as in {before:.0f}-01-01.")
    return ForgetReport(dict(erase_before(store, before)), _remains(store, "data", "", 0))


def keep_for(store: Store, days: int) -> ForgetReport:
    """Store the period, or with 0 remove it, and apply it."""
    if isinstance(days, bool) or not isinstance(days, int) or not 0 <= days <= _LONGEST_DAYS:
        raise InputError(
            f"keep_days is a whole number of days up to {_LONGEST_DAYS:,}, or 0 to keep everything."
        )
    store.update(retention={"days": days} if days else {})
    if not days:
        return ForgetReport({"events": 0}, ("Loads now keep everything.",))
    told = f"Each load now erases what is older than {days:,} days.", *_remains(store, "data", "", 0)
    return ForgetReport(dict(apply_retention(store)), told)


def _remains(store: Store, kind: str, label: str, kept: int) -> tuple[str, ...]:
    remains = []
    if current_builds(store):
        remains.append(
            "Built weights of other items and pages still reflect it, without naming it, until the next build."
        )
    if label == "Item" and store.state.published:
        remains.append("The reasons of other published edges may name it, until the next publish.")
    if store.state.queries:
        remains.append(
            f"A remembered query will bring this {kind} back at the next sync, unless you delete it at the source."
        )
    if kept:
        remains.append(
            f"{kept:,} of its nodes have another program's edges, and stay with nothing but their id."
        )
    if store.connection.shared:
        remains.append(
            "Neo4j keeps deleted values in its store and log files until it reuses or prunes them."
        )
    return *remains, "Earlier backups and source files are unchanged."


def _unpublished(store: Store, label: str, ids: list[str]) -> int:
    """A published list's reasons tell of its user's orders and visits, so it goes with any of those too."""
    if label == "Session":
        label, ids = "User", stored_edges(store, STARTED.only().reversed(), ids)["target"].tolist()
    return withdraw(store, f"{label.lower()}s", ids)
