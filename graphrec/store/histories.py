"""Reads what users rated or took."""

import numpy as np

from graphrec.data.arrays import Floats, Ints, offsets
from graphrec.ratings.data import Histories
from graphrec.store.ids import Ids, floats
from graphrec.store.schema import RATED
from graphrec.store.store import Store


def read_histories(store: Store, users: list[str], items: Ids) -> tuple[Histories, Floats]:
    """These users' histories, in the order given, and each row's place in the order of input."""
    parts: list[tuple[Ints, Ints, Floats, Floats, Floats]] = [
        (np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32), np.zeros(0), np.zeros(0))
    ]
    for sources, table in store.edges(RATED, users):
        taken, times, positions = (
            items.of_column(table["target"]),
            floats(table["time"]),
            floats(table["position"]),
        )
        rows = np.lexsort((positions, sources))
        rows = rows[np.lexsort((carried_forward(times[rows], sources[rows]), sources[rows]))]
        rows = rows[taken[rows] >= 0]
        ratings = floats(table["rating"]).astype(np.float32)
        parts.append((sources[rows], taken[rows], ratings[rows], times[rows], positions[rows]))
    sources, taken, ratings, times, positions = map(np.concatenate, zip(*parts, strict=True))
    return Histories(offsets(sources, len(users)), taken, ratings, times), positions


def carried_forward(times: Floats, groups: Ints) -> Floats:
    """Times to sort by: a row with none comes after the earlier rows of its group. The groups are sorted."""
    unknown = np.isnan(times)
    if not unknown.any():
        return times
    distinct, ranks = np.unique(np.where(unknown, -np.inf, times), return_inverse=True)
    latest = np.maximum.accumulate(groups.astype(np.int64) << 32 | ranks) & 0xFFFFFFFF
    return np.where(unknown, distinct[latest], times)
