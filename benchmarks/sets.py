"""The public data sets under GRAPHREC_DATA, generated ones of any size, and their protocols' splits."""

import gzip
import os
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import graphrec

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("loaders", "scripts")]

DATA = Path(os.environ.get("GRAPHREC_DATA", "data"))
MOVIELENS = ("ml-100k", "ml-1m", "ml-latest-small")
GENERATED = {
    "100K": (100_000, 1_000, 1_700),
    "1M": (1_000_000, 6_000, 3_700),
    "10M": (10_000_000, 70_000, 10_700),
}
"""Ratings, users and items."""


@cache
def movielens(name):
    from movielens import read

    ratings, items = read(DATA / name)
    return ratings.astype({"user": str, "item": str}), items.astype({"item": str})


def films(ratings, items, attributes=("year",), address=None):
    g = graphrec.open(address)
    g.load_ratings(ratings)
    g.load_items(items, categories="genres", attributes=attributes)
    return g


def grouplens_folds(ratings):
    return [ratings[start : start + 20_000] for start in range(0, 100_000, 20_000)]


def shuffled(ratings):
    return ratings.iloc[np.random.default_rng(0).permutation(len(ratings))].reset_index(drop=True)


def random_tenth(ratings):
    return shuffled(ratings.assign(row=ratings.index)).set_index("row")[: len(ratings) // 10]


def last_five(ratings):
    return ratings[ratings.groupby("user")["item"].transform("size") >= 15].groupby("user").tail(5)


def in_time_order(name):
    rows, items = movielens(name)
    return shuffled(rows).sort_values("time", kind="stable", ignore_index=True), items


def generated(ratings, users, items, seed=0):
    """Ratings and a catalogue, with long tails of activity and popularity, tastes by genre, and sessions."""
    random = np.random.default_rng(seed)
    activity, popularity = (
        random.lognormal(0, 1.1, users),
        random.permutation(1 / (np.arange(items) + items / 100) ** 1.2),
    )
    genres, drawn = random.integers(20, size=items), int(ratings * 1.6)
    who, what = (random.choice(len(p), drawn, p=p / p.sum()) for p in (activity, popularity))
    kept = random.permutation(np.unique(who * items + what))[:ratings]
    who, what = np.divmod(kept[np.argsort(kept // items, kind="stable")], items)
    liking = random.normal(0, 0.5, (users, 20))[who, genres[what]] + random.normal(0, 0.5, items)[what]
    stars = np.rint(3.5 + liking + random.normal(0, 0.4, users)[who] + random.normal(0, 0.7, len(who))).clip(
        1, 5
    )
    gaps = np.where(random.random(len(who)) < 0.05, 500_000, 30) * random.exponential(size=len(who))
    times = 1.5e9 + random.uniform(0, 1e8, users)[who] + pd.Series(gaps).groupby(who).cumsum()
    paths = [
        f"g{genre // 4}/s{genre}|g{other}"
        for genre, other in zip(genres, random.integers(9, size=items), strict=True)
    ]
    return (
        pd.DataFrame({"user": who, "item": what, "rating": stars, "time": times.round()}).astype(
            {"user": str, "item": str}
        ),
        pd.DataFrame(
            {
                "item": np.arange(items).astype(str),
                "genres": paths,
                "year": random.integers(1950, 2025, items),
            }
        ),
    )


def generated_shop(events, items, seed=0):
    """Views, carts and orders over a year, with long tails of customers and products; and a catalogue with text."""
    random, shelves, users = np.random.default_rng(seed), items // 500, events // 20

    def long_tail(count, size):
        """Zipf's law, from 0."""
        return ((count + 1) ** random.random(size)).astype(np.int64) - 1

    def phrases(length):
        """Half of the words belong to the product's shelf."""
        own = random.random((length, items)) < 0.5
        words = np.where(
            own, 5000 + np.arange(items) % shelves * 20 + long_tail(20, own.shape), long_tail(5000, own.shape)
        )
        return [" ".join(row) for row in np.array([f"w{k}" for k in range(words.max() + 1)], object)[words.T]]

    activity = random.lognormal(0, 1.1, users)
    visitors, visits = (
        random.choice(users, events // 4, p=activity / activity.sum()),
        np.sort(random.integers(events // 4, size=events)),
    )
    tastes = ((shelves + 20) / 20) ** random.random((users, 3)) * 20 - 20
    shelf = tastes[visitors, random.integers(3, size=len(visitors))].astype(np.int64)[visits]
    shelf = np.where(random.random(events) < 0.2, (shelf + 1 + long_tail(5, events)) % shelves, shelf)
    kinds = random.choice(3, events, p=[0.8, 0.1, 0.1])
    ids, brands = np.array([f"p{k}" for k in range(items)], object), long_tail(items // 200, items)
    rows = {
        "user": pd.Categorical.from_codes(visitors[visits], [f"c{k}" for k in range(users)]),
        "item": pd.Categorical.from_codes(long_tail(500, events) * shelves + shelf, ids),
        "event": pd.Categorical.from_codes(kinds, ["view", "cart", "purchase"]),
        "time": (
            1.7e9 + visits / len(visitors) * 3.2e7 + 30 * (np.arange(events) - visits.searchsorted(visits))
        ).round(),
    }
    catalogue = {
        "item": ids,
        "title": phrases(4),
        "description": phrases(12),
        "category": [f"d{k % shelves // 20}/s{k % shelves}" for k in range(items)],
        "brand": [f"b{k}" for k in brands],
    }
    return pd.DataFrame(rows), pd.DataFrame(catalogue)


def wikispeedia(address=None):
    g = graphrec.open(address)
    g.load_pages(DATA / "wikispeedia/pages.jsonl.gz")
    g.load_events(DATA / "wikispeedia/events.csv.gz")
    return g


def epa_events():
    """GETs with status 200 or 304 of .htm, .html, .txt or bare paths outside scripts, in 30-minute sessions."""
    lines = pd.Series(gzip.decompress((DATA / "logs/epa.log.gz").read_bytes()).decode("latin-1").splitlines())
    pattern = r'^(?P<client>\S+) \S+ \S+ \[(?P<time>[^]]+)\] "GET (?P<page>/[^\s?"]*)[^"]*" (?:200|304) '
    views = lines.str.extract(pattern).dropna()
    views = views[
        views["page"].str.contains(r"(?i)(?:\.html?|\.txt|/[^./]*)$")
        & ~views["page"].str.contains("cgi-bin|htbin")
    ]
    views["time"] = pd.to_datetime(views["time"], format="%d/%b/%Y:%H:%M:%S %z", utc=True)
    views = views.sort_values("time", kind="stable")
    opens = ~(views.groupby("client")["time"].diff() <= pd.Timedelta(minutes=30))
    return views.assign(session=views["client"] + "#" + opens.groupby(views["client"]).cumsum().astype(str))[
        ["session", "page", "time"]
    ]


def epa(address=None):
    g = graphrec.open(address)
    g.load_events(epa_events())
    return g


def next_clicks(name):
    """The published test cases: what was seen, and the next click."""
    cases = pd.read_csv(DATA / name / "test.csv.gz", dtype=str)
    return list(zip(cases["seen"].str.split(), cases["next"], strict=True))
