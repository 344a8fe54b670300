"""Erases a person, an item or a page."""

from dataclasses import dataclass

from graphrec.errors import InputError
from graphrec.ingest.stored import stored_edges
from graphrec.store.builds import current_builds
from graphrec.store.connection import query
from graphrec.store.erasing import erase, erase_unused
from graphrec.store.schema import RATED, STARTED
from graphrec.store.store import Store


@dataclass(frozen=True)
class ForgetReport:
    erased: dict[str, int]
    """How many of each kind of thing."""
    remains: tuple[str, ...]
    """What is still derived from it, in sentences."""

    def __str__(self) -> str:
        counts = ", ".join(f"{kind}: {count:,}" for kind, count in self.erased.items())
        return "\n".join([f"Erased {counts}.", *self.remains])


def forget(store: Store, label: str, ids: list[str]) -> ForgetReport:
    stored = store.nodes(label, ids=ids)["id"].to_pylist()
    failed = store.nodes("Missing", ids=ids)["id"].to_pylist() if label == "Page" else []
    if not stored and not failed and not store.resuming:
        raise InputError(f"No such {label.lower()} is stored, so nothing was erased.")
    erased, kept = {f"{label.lower()}s": len(stored)}, 0
    if label == "User":
        sessions = stored_edges(store, STARTED, stored)["target"].tolist()
        erased |= {"ratings": len(stored_edges(store, RATED.only(), stored)), "sessions": len(sessions)}
        kept += erase(store, "Session", sessions)
    elif label == "Page":
        store.touch("Session.VISITED")
        store.connection.write([(query("referrers_forget"), {"page": id}) for id in ids])
        erase(store, "Missing", failed)
    kept += erase(store, label, stored)
    erase_unused(store)
    store.connection.scrub()

    remains = []
    if current_builds(store):
        remains.append(
            "Built weights of other items and pages still reflect it, without naming it, until the next build."
        )
    if kept:
        remains.append(
            f"{kept:,} of its nodes have another program's edges, and stay with nothing but their id."
        )
    if store.connection.shared:
        remains.append(
            "Neo4j keeps deleted values in its store and log files until it reuses or prunes them."
        )
    return ForgetReport(erased, (*remains, "Earlier backups and source files are unchanged."))
