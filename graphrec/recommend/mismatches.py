"""Tells when the ids in events and those in the catalogue fail to meet, which would leave lists without titles."""

from graphrec.store.store import Store

_FEWEST_MISSING = 0.5
"""Postage and discontinued products are in no catalogue, but they are not half of what people take."""


def _loosely(id: str) -> str:
    return "".join(filter(str.isalnum, id.casefold())).lstrip("0")


def mismatches(store: Store, taken: set[str]) -> list[str]:
    """A note, or none. `taken` are the items that have an event."""
    items = store.nodes("Item", ["origins"]).to_pydict()
    listed = {id for id, origins in zip(items["id"], items["origins"], strict=True) if origins != 0}
    if not listed or not (missing := sorted(taken - listed)):
        return []
    untaken = {_loosely(id): id for id in sorted(listed - taken)}
    count = f"{len(missing):,} of the {len(taken):,} items that have events are in no catalogue"
    if twins := [id for id in missing if _loosely(id) in untaken]:
        return [
            f"{count}, and it has {len(twins):,} of them in another spelling: {twins[0]!r} as "
            f"{untaken[_loosely(twins[0])]!r}. They count as different items. A spreadsheet may have changed the ids."
        ]
    is_odd = untaken and len(missing) >= _FEWEST_MISSING * len(taken)
    return [f"{count}, such as {missing[0]!r}. Check that both tables use the same ids."] * bool(is_odd)
