"""Which entries are still new: they came after a build, and too few people have had the chance to take them."""

import numpy as np

from graphrec.data.arrays import Floats, distinct, pair_keys, pairs_of
from graphrec.data.dataset import Dataset
from graphrec.store.builds import current_builds, read_weights
from graphrec.store.store import Store

WAITED = "waited"
"""The property of a new entry: the target events that an average one has had since it came."""
_FAIR_CHANCE = 3
"""An entry that is this many events behind the average is hardly just unlucky: for one with none, the chance is 5%."""
_ENOUGH_PEOPLE = 8
"""With this many, an entry's own rows say more about it than its being new does."""


def arrivals(store: Store, data: Dataset, taken: Floats, counted_as: str) -> tuple[Floats, Floats]:
    """Each entry's `Dataset.newness`, and its `WAITED` or NaN.

    `taken` are the target events, which the last build `counted_as` a property.
    """
    last, rows = current_builds(store).get(data.catalogue.label), data.interactions
    if not (last and counted_as in last.nodes):
        return np.zeros(len(taken)), np.full(len(taken), np.nan)
    stored = read_weights(store, last, data.catalogue, (counted_as, WAITED), ()).nodes
    # Entry by entry, since the total stands still where old events are erased as new ones come.
    since = np.maximum(taken - np.nan_to_num(stored[counted_as]), 0).mean()
    waited = np.where(np.isnan(stored[counted_as]), 0, stored.get(WAITED, np.nan) + since)
    own = (waiting := waited - taken < _FAIR_CHANCE)[rows.items]
    entries, _ = pairs_of(distinct(pair_keys(rows.items[own], rows.people[own])))
    newness = waiting * (1 - np.bincount(entries, minlength=len(taken)) / _ENOUGH_PEOPLE).clip(0)
    return newness, np.where(newness > 0, waited, np.nan)
