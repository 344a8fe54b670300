"""VSTAN (Ludewig et al.) in plain numba: the baseline for the speed of one next-page query.

The steps and both sets of Diginetica settings follow github.com/rn5l/session-rec, in
algorithms/knn/vstan.py and conf/save/diginetica/window/window_multiple_digi_vstan.yml.
"""

from dataclasses import dataclass

import numba
import numpy as np

from graphrec.data.arrays import offsets
from graphrec.data.query import Ranking


@dataclass(frozen=True)
class VstanSettings:
    k: int
    sample: int
    position_decay: float
    age_decay_days: float
    distance_decay: float
    match_decay: float
    idf_weight: float


FOR_HIT_RATE = VstanSettings(100, 1000, 4.9, 80.0, 9.8, 4.9, 5.0)
FOR_MRR = VstanSettings(1500, 5000, 4.9, 40.0, 4.9, 1.225, 10.0)
UNTIMED_DAYS = 150
"""Sessions with no times are spread evenly over this many days."""


class Vstan:
    def __init__(self, sessions, count, settings=FOR_HIT_RATE):
        pages, owners = np.divmod(
            np.unique(sessions.items * np.int64(len(sessions)) + sessions.people), len(sessions)
        )
        days = sessions.times[sessions.starts[1:] - 1] / 86400
        if np.isnan(days).any():
            days = np.linspace(0, UNTIMED_DAYS, len(sessions))
        freshness = np.exp((days - days.max()) / settings.age_decay_days)
        idf = np.log(len(sessions) / np.bincount(sessions.items, minlength=count).clip(1))
        self._arguments = (
            sessions.starts,
            sessions.items,
            offsets(pages, count),
            owners.astype(np.int32),
            freshness / np.sqrt(np.bincount(owners, minlength=len(sessions)).clip(1)),
            1 + settings.idf_weight * idf,
            settings.k,
            settings.sample,
            settings.position_decay,
            settings.distance_decay,
            settings.match_decay,
            # Working space, reused so that a query allocates nothing as large as the data. One thread only.
            np.zeros(len(sessions)),
            np.zeros(count, np.int32),
            np.zeros(count),
            np.zeros(count, np.bool_),
        )

    def rank(self, visit, allowed, n, repeats):
        ranking = Ranking.empty(1, n)
        _query(visit, allowed, repeats, ranking.picks[0], ranking.scores[0], *self._arguments)
        return ranking


@numba.njit(cache=True)
def _query(
    visit, allowed, repeats, picks, scores, starts, pages, index_starts, index, session_weights, page_weights,
    k, sample, position_decay, distance_decay, match_decay, overlap, position, total, counted,
):  # fmt: skip
    for at in range(len(visit)):
        position[visit[at]] = at + 1
    found, count = np.empty(len(visit) * sample, np.int32), 0
    for at, page in enumerate(visit):
        if position[page] == at + 1:
            weight = np.exp((at + 1 - len(visit)) / position_decay)
            for session in index[index_starts[page] : index_starts[page + 1]][-sample:]:
                if overlap[session] == 0:
                    found[count] = session
                    count += 1
                overlap[session] += weight
    recent = found[:count] if count <= sample else np.sort(found[:count])[-sample:]
    similarity = overlap[recent] * session_weights[recent]
    overlap[found[:count]] = 0

    voted = []
    for neighbour in np.argsort(-similarity)[:k]:
        views = pages[starts[recent[neighbour]] : starts[recent[neighbour] + 1]]
        shared, latest = 0, 0
        for at, page in enumerate(views):
            if position[page]:
                shared, latest = at, max(latest, position[page])
        weight = similarity[neighbour] * np.exp((latest - len(visit)) / match_decay)
        for at in range(len(views) - 1, -1, -1):
            page = views[at]
            if allowed[page] and not counted[page] and (repeats or not position[page]):
                if total[page] == 0:
                    voted.append(page)
                total[page] += weight * np.exp(-abs(at - shared) / distance_decay) * page_weights[page]
                counted[page] = True
        for page in views:
            counted[page] = False

    candidates = np.array(voted)
    for place, best in enumerate(np.argsort(-total[candidates])[: len(picks)]):
        picks[place], scores[place] = candidates[best], total[candidates[best]]
    total[candidates] = 0
    position[visit] = 0
