"""Deletes every trace of graphrec from a database."""

from graphrec.store.connection import Statement
from graphrec.store.erasing import deleting_bare, erase
from graphrec.store.schema import LABELS, NODES, marked
from graphrec.store.state import State
from graphrec.store.store import Store, creating_state

_BOOKKEEPING = [label for label in LABELS if label not in NODES]


def remove(store: Store) -> int:
    """Leave an empty graph. Answers with how many nodes stay, with their id alone, for other programs' edges."""
    connection = store.connection
    with store.writing("remove"):
        store.touch("Item.Model", "Page.Model")
        # Sessions and users go first, since most edges are theirs and none has many.
        kept = sum(erase(store, label, store.ids(label).ids) for label in reversed(NODES))
        connection.drop_constraints([label for label in LABELS if label != "Lock"])
        # A file is known for a graph by its Graph node.
        blank = [] if connection.shared else [creating_state(State())]
        connection.write([*(each for label in _BOOKKEEPING for each in _deleting(label)), *blank])
        store.touched.clear()
    # The turn itself rests on this one.
    connection.drop_constraints(["Lock"])
    connection.scrub()
    return kept


def _deleting(label: str) -> list[Statement]:
    found = f"MATCH (n:{marked(label)})"
    return [
        (deleting_bare(found), {}),
        (f"{found} SET n = {{id: n.id}} REMOVE n:{label}, n:{marked(label)}", {}),
    ]
