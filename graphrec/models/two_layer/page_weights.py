"""How much a page mattered in a session: the weight of the edges between the two layers."""

import numpy as np

from graphrec.data.arrays import Floats, Ints
from graphrec.data.interactions import Interactions


def stays(sessions: Interactions) -> Floats:
    """Seconds on each view: NaN for a session's last, and for a session whose clock never moves."""
    owners = sessions.people
    seconds = np.diff(sessions.times, append=np.nan)
    seconds[(np.diff(owners, append=-1) != 0) | (seconds < 0)] = np.nan
    timed = np.bincount(owners, seconds > 0, len(sessions)) > 0
    return np.where(timed[owners], seconds, np.nan)


def view_weights(sessions: Interactions, sizes: Floats, in_degrees: Ints | Floats) -> Floats:
    """For each row, its page's weight in its session: the harmonic mean of frequency and duration.

    `sizes` and `in_degrees` are given for each row. A session with no times has frequency alone.
    """
    owners = sessions.people
    _, pairs = np.unique(sessions.pairs, return_inverse=True)
    frequency = np.bincount(pairs)[pairs] / np.diff(sessions.starts)[owners] / np.maximum(in_degrees, 1)

    sizes = np.nan_to_num(_or_session_mean(np.where(sizes > 0, sizes, np.nan), owners), nan=1)
    pace = np.bincount(pairs, np.nan_to_num(_or_session_mean(stays(sessions), owners)) / sizes)[pairs]
    slowest = np.zeros(len(sessions))
    np.maximum.at(slowest, owners, pace)
    timed = slowest[owners] > 0
    duration = pace / np.where(timed, slowest[owners], 1)
    return np.where(timed, 2 * frequency * duration / (frequency + duration), frequency)


def _or_session_mean(values: Floats, owners: Ints) -> Floats:
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        means = np.bincount(owners, np.where(known, values, 0)) / np.bincount(owners, known)
    return np.where(known, values, means[owners])
