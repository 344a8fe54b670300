"""What is being taken lately."""

from typing import NamedTuple

import numpy as np

from graphrec.data.arrays import Floats, pairs_of
from graphrec.data.dataset import Dataset

_DAY = 86_400
_HALF_LIFE = 7 * _DAY
"""A whole week, so that the day of the week is no trend."""
_ENOUGH_PEOPLE, _RECENT_SHARE = 50, 0.1
"""Where traffic is thin, the half-life grows to reach back over this many people, or else this share of them."""
_ALL_TIME = 1e-3
"""What is left of a vote however old it is, so that best sellers follow what is trending."""


class Trend(NamedTuple):
    votes: Floats
    """For each entry, the people who took it, each counting less the longer ago they last did."""
    since: float
    """The midnight, UTC, that reasons count from: two half-lives back at most. NaN where nothing has a time."""


def trend(data: Dataset) -> Trend:
    """A person counts once for an item, so that one wholesaler or robot makes no trend. So does a guest's visit."""
    rows = data.interactions
    rows = rows.where(data.target.hit_by(rows) & (data.target.likings(rows) >= 0))
    order = np.lexsort((np.nan_to_num(rows.times, nan=-np.inf), rows.pairs))
    latest = order[np.diff(rows.pairs[order], append=-1) != 0]
    (people, items), times = pairs_of(rows.pairs[latest]), rows.times[latest]
    lasts = np.full(len(rows), np.nan)
    np.fmax.at(lasts, people, times)
    if not len(lasts := np.sort(lasts[~np.isnan(lasts)])[::-1]):
        return Trend(np.bincount(items, minlength=len(data.catalogue)).astype(np.float32), np.nan)
    reach = min(_ENOUGH_PEOPLE, int(_RECENT_SHARE * len(lasts)))
    # The very latest may be a date that was mistyped.
    now = lasts[min(reach, 1 + reach // 20)]
    half_life = max(_HALF_LIFE, now - lasts[reach])
    fading = np.nan_to_num(0.5 ** ((now - times).clip(0) / half_life))
    votes = np.bincount(items, fading + _ALL_TIME / len(lasts), len(data.catalogue))
    return Trend(
        votes.astype(np.float32), float(max(now - 2 * half_life, np.nanmin(rows.times)) // _DAY * _DAY)
    )
