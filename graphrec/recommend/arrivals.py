"""Which entries are still new: they came after a build, and too few people have had the chance to take them."""

import numpy as np

from graphrec.data.arrays import Floats, distinct, pairs_of
from graphrec.data.dataset import Dataset
from graphrec.store.builds import current_builds, read_weights
from graphrec.store.store import Store

WAITED = "waited"
"""The property of a new entry: the target events that an average one has had since it came."""
_FAIR_CHANCE = 3
"""An entry that is this many events behind the average is hardly just unlucky: for one with none, the chance is 5%."""
_FEWEST_PEOPLE = 8
"""An entry is new until it has as many people as a middling one, or this many where most have hardly any."""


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
    if not (newness := 1.0 * (waited - taken < _FAIR_CHANCE)).any():
        return newness, np.full(len(taken), np.nan)
    people = np.bincount(pairs_of(distinct(rows.pairs))[1], minlength=len(taken))
    enough = max(_FEWEST_PEOPLE, np.median(people[people > 0]) if people.any() else 0)
    newness *= (1 - people / enough).clip(0)
    return newness, np.where(newness > 0, waited, np.nan)
