"""Which entries are still new: they came after a build, and have had too little chance to be taken since."""

import numpy as np

from graphrec.data.arrays import Floats
from graphrec.data.dataset import Dataset
from graphrec.store.builds import current_builds, read_weights
from graphrec.store.store import Store

WAITED = "waited"
"""The property of a new entry: the target events that an average one has had since it came."""
_FAIR_CHANCE = 3
"""By then an average entry has been taken with a chance of 95%, so one with no row is not just unlucky."""


def waits(store: Store, data: Dataset, taken: Floats, counted_as: str) -> Floats:
    """`WAITED` for each entry, or NaN. `taken` are the target events, which the last build `counted_as` a property."""
    untaken, last = (
        ~data.catalogue.mask(data.interactions.items),
        current_builds(store).get(data.catalogue.label),
    )
    if not (untaken.any() and last and counted_as in last.nodes):
        return np.full(len(taken), np.nan)
    stored = read_weights(store, last, data.catalogue, (counted_as, WAITED), ()).nodes
    # Entry by entry, since the total stands still where old events are erased as new ones come.
    since = np.maximum(taken - np.nan_to_num(stored[counted_as]), 0).mean()
    waited = np.where(np.isnan(stored[counted_as]), 0, stored.get(WAITED, np.nan) + since)
    return np.where(untaken & (waited < _FAIR_CHANCE), waited, np.nan)
