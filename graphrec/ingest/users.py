"""Stores the events that are in no session: ratings, and whatever else a user did."""

import numpy as np
import pandas as pd

from graphrec.data.arrays import Mask, pair_keys
from graphrec.ingest.origins import Claims, Origin
from graphrec.ingest.stored import add_events, beyond
from graphrec.store.batching import Rows
from graphrec.store.connection import side_query
from graphrec.store.schema import EVENT_FACTS, RATED, USER_EVENTS
from graphrec.store.store import Store, batches, listed


class UserEvents:
    """Works out how the stored edges differ from the new rows, and writes the difference when asked."""

    def __init__(
        self, store: Store, side: str, rows: pd.DataFrame, origin: Origin, unrated: tuple[float, ...]
    ) -> None:
        self._store, self._side, self._rows = store, side, rows.reset_index(drop=True)
        (users, user_ids), (items, item_ids) = pd.factorize(rows["source"]), pd.factorize(rows["target"])
        new = self._rows.assign(pair=pair_keys(users, items))
        relation = USER_EVENTS[side].only(*EVENT_FACTS)
        holders = origin.holders(store, relation, user_ids.tolist())
        self._origin, self._claims = origin, Claims(store, relation, holders, rows, origin)
        stored, self.removed, self.held = self._claims.remaining, self._claims.removed, self._claims.held
        ends = (
            ids.get_indexer(pd.Index(stored[end]))
            for ids, end in ((user_ids, "source"), (item_ids, "target"))
        )
        stored = stored.assign(pair=pair_keys(*ends)).query("pair >= 0")
        has_rating, had_rating = new["rating"].notna(), stored["rating"].notna()
        # An earlier load may have stored as a rating what this one knows to mean "not rated".
        mistaken = (
            ~has_rating
            & (new["type"] == RATED.type)
            & new["pair"].isin(stored["pair"][stored["rating"].isin(unrated)])
        )
        if mistaken.any():
            mistaken &= ~new["pair"].isin(new["pair"][has_rating]) & ~new["pair"].where(mistaken).duplicated()
        others = new[~has_rating & ~mistaken]
        fresh = others.index[
            beyond(others, stored[~had_rating], ["pair", "type", "event", "time", "quantity"])
        ]

        keys = ["pair", "rating", "time"]
        rated, before = new.loc[has_rating, keys], stored.loc[had_rating, keys]
        latest = rated[_winners(rated)]
        changed = latest[beyond(latest, before, keys)]
        replacing = changed["pair"].isin(before["pair"])
        stored_times = changed.loc[replacing, "pair"].map(before.groupby("pair")["time"].max())
        wins = ~(changed.loc[replacing, "time"] < stored_times).to_numpy()
        self._new = np.sort(np.concatenate((changed.index[~replacing], fresh)))
        self._replacing = np.concatenate((changed.index[replacing][wins], new.index[mistaken]))
        self._claims.take_over(before.index[before["pair"].isin(new.loc[self._replacing, "pair"])])
        self.added, self.updated = len(self._new), len(self._replacing)
        self.superseded = len(rated) - len(latest) + int((~wins).sum())

    def write(self) -> None:
        self._claims.write()
        if not self.added + self.updated:
            return
        store, rows, relation = self._store, self._rows, USER_EVENTS[self._side]
        origins = np.full(len(rows), self._origin.stored or np.nan)
        # The rows of a query have no order of input.
        positions = (
            np.full(len(rows), np.nan)
            if self._origin.is_query
            else store.reserve(len(rows)) + np.arange(len(rows))
        )
        add_events(
            store, relation, rows.iloc[self._new], position=positions[self._new], origins=origins[self._new]
        )
        values = {
            "users": rows["source"],
            "items": rows["target"],
            "rating": rows["rating"],
            "time": rows["time"],
        }
        for some in (self._replacing[part] for part in batches(self.updated)):
            store.touch(relation.key)
            given = listed(
                {name: column.iloc[some] for name, column in values.items()} | {"position": positions[some]}
            )
            store.connection.write([(side_query("ratings_update", self._side), Rows(given))])


def _winners(ratings: pd.DataFrame) -> Mask:
    """For each pair of user and item, the later time wins, where none is the latest, and then the higher rating."""
    pairs, wins = ratings["pair"].to_numpy(), np.ones(len(ratings), bool)
    ordered = np.sort(pairs)
    if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        rows = np.flatnonzero(ratings["pair"].isin(repeated))
        rows = rows[np.lexsort([ratings[key].to_numpy()[rows] for key in ("rating", "time", "pair")])]
        wins[rows[:-1][pairs[rows[:-1]] == pairs[rows[1:]]]] = False
    return wins
