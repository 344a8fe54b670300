"""Stores ratings, and purchases or plays that have none."""

import numpy as np
import pandas as pd

from graphrec.ingest.report import LoadReport, with_reason
from graphrec.ingest.stored import beyond, stored_edges
from graphrec.readers.clean import Rows
from graphrec.store.connection import query
from graphrec.store.histories import carried_forward
from graphrec.store.schema import RATED
from graphrec.store.store import Store, batches, listed


def load_ratings(store: Store, rows: Rows, dry_run: bool) -> LoadReport:
    table = rows.table
    users, user_ids = pd.factorize(table["user"])
    items, item_ids = pd.factorize(table["item"])
    new = pd.DataFrame(
        {"pair": users << 32 | items, "rating": table["rating"].to_numpy(), "time": table["time"].to_numpy()}
    )
    stored = stored_edges(store, RATED.only("rating", "time"), user_ids.tolist())
    sources, targets = pd.Index(stored["source"]), pd.Index(stored["target"])
    stored["pair"] = user_ids.get_indexer(sources) << 32 | item_ids.get_indexer(targets)
    added, updated, superseded = _changes(new, stored.loc[stored["pair"] >= 0, list(new.columns)])

    if not dry_run and len(added) + len(updated):
        user_handles, _ = store.add_nodes("User", user_ids.tolist())
        item_handles, _ = store.add_nodes("Item", item_ids.tolist())
        first = store.reserve(len(new))
        values = {"rating": new["rating"].to_numpy(), "time": new["time"].to_numpy()}
        values["position"] = np.arange(first, first + len(new))
        # Each user's rows are written together, so an interrupted load leaves no history half done.
        order = added[np.argsort(users[added], kind="stable")]
        columns = {name: column[order] for name, column in values.items()}
        given = {name: column for name, column in columns.items() if not np.isnan(column).all()}
        store.add_edges(RATED, user_handles[users[order]], item_handles[items[order]], given)
        updated = updated[np.argsort(users[updated], kind="stable")]
        for some in (updated[part] for part in batches(len(updated))):
            store.touch(RATED.key)
            ids = {"users": user_ids[users[some]].tolist(), "items": item_ids[items[some]].tolist()}
            store.connection.write([(query("ratings_update"), ids | listed(values, some))])

    reasons = with_reason(
        rows.tally.skipped, "a later rating of the same item by the same user wins", superseded
    )
    unchanged = len(new) - len(added) - len(updated) - superseded
    return LoadReport(
        "ratings", rows.tally.read, len(added), len(updated), unchanged, reasons, rows.tally.examples, dry_run
    )


def _changes(new: pd.DataFrame, stored: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, int]:
    """The new rows to add, those that replace a stored rating, and how many lose to a later rating."""
    has_rating, had_rating = new["rating"].notna(), stored["rating"].notna()
    events = new[~has_rating]
    new_events = events.index[beyond(events, stored[~had_rating], ["pair", "time"])]

    rated, before = new[has_rating], stored[had_rating]
    latest = rated[_winners(rated)]
    changed = latest[beyond(latest, before, ["pair", "rating", "time"])]
    replacing = changed["pair"].isin(before["pair"])
    contest = pd.concat([before[before["pair"].isin(changed["pair"])], changed[replacing]], ignore_index=True)
    wins = _winners(contest)[len(contest) - replacing.sum() :]
    added = np.sort(np.concatenate((changed.index[~replacing], new_events)))
    return added, changed.index[replacing][wins].to_numpy(), len(rated) - len(latest) + int((~wins).sum())


def _winners(ratings: pd.DataFrame) -> np.ndarray:
    """For each pair of user and item, the later time wins, and then the later row."""
    pairs = ratings["pair"].to_numpy()
    ordered = np.sort(pairs)
    wins = np.ones(len(pairs), bool)
    if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        rows = np.flatnonzero(ratings["pair"].isin(repeated))
        rows = rows[np.argsort(pairs[rows], kind="stable")]
        groups = np.unique(pairs[rows], return_inverse=True)[1]
        rows = rows[np.lexsort((carried_forward(ratings["time"].to_numpy()[rows], groups), groups))]
        wins[rows[:-1][groups[:-1] == groups[1:]]] = False
    return wins
