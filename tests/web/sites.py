"""Small generated sites and sessions for the web models' tests."""

import numpy as np

from graphrec.data.arrays import Edges
from graphrec.web.data import Sessions, Site


def sessions_of(visits, times=None):
    starts = np.cumsum([0, *map(len, visits)], dtype=np.int64)
    pages = np.array([page for visit in visits for page in visit], np.int32)
    seconds = np.full(len(pages), np.nan) if times is None else np.concatenate(times).astype(float)
    return Sessions(starts, pages, seconds)


def site_of(count, texts=None, places=None, links=()):
    sources, targets = np.array(sorted(set(links)), np.int32).reshape(-1, 2).T
    edges = Edges.of(sources, targets)
    return Site(texts or [""] * count, places or [()] * count, edges, np.full(count, np.nan))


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
