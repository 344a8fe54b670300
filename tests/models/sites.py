"""Small generated sites and sessions, as the arrays that models take."""

from dataclasses import replace

import numpy as np
from plain_catalogue import PlainCatalogue

from graphrec.data.dataset import Dataset
from graphrec.data.events import Event
from graphrec.data.interactions import Interactions
from graphrec.data.query import Query


def sessions_of(visits, times=None):
    starts = np.cumsum([0, *map(len, visits)], dtype=np.int64)
    pages = np.array([page for visit in visits for page in visit], np.int32)
    rows = Interactions.plain(starts, pages, times=times and np.concatenate(times).astype(float))
    return replace(rows, sessions=rows.people, events=np.full(len(pages), Event.VIEW, np.int32))


def live(visits, repeats=False):
    rows = sessions_of(visits)
    return Query(
        rows, np.full(len(rows), np.nan), np.diff(rows.starts), np.full(len(rows.items), not repeats)
    )


def site_of(count, texts=None, places=None, links=()):
    categories = [[place[:-1] for place in own if place[:-1]] for own in places or [()] * count]
    return PlainCatalogue(categories, texts=texts, links=links, places=places)


def built(kind, visits, site, **settings):
    return next(kind.fitted(Dataset.of(site, sessions_of(visits)), [kind.Settings(**settings)]))


def top(model, visit, n=10, count=40, repeats=False):
    picks = model.rank(live([visit], repeats), np.ones(count, bool), n).picks[0]
    return picks[picks >= 0].tolist()


def generated(count=40, sessions=300, seed=0):
    """Pages in sections of ten, and visits that follow links, mostly to the next page."""
    random = np.random.default_rng(seed)
    onward = [[(page + 1) % count, *random.integers(count, size=3).tolist()] for page in range(count)]
    texts = [
        f"section{page // 10} " + " ".join(map(str, random.integers(30, size=8))) for page in range(count)
    ]
    places = [((f"s{page // 10}", f"p{page}"),) for page in range(count)]
    visits = [[int(random.integers(count))] for _ in range(sessions)]
    for visit in visits:
        for _ in range(random.integers(1, 7)):
            visit.append(onward[visit[-1]][random.choice(4, p=[0.55, 0.15, 0.15, 0.15])])
    links = [(page, target) for page in range(count) for target in onward[page] if target != page]
    return visits, site_of(count, texts, places, links)
