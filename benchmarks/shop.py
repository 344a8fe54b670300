"""A shop's lists on Online Retail's split by date, each beside what an analyst would otherwise do.

python benchmarks/shop.py [PART ...]
"""

from functools import cache, partial

import measure
import numpy as np
import pandas as pd
import protocols
from scipy import sparse


@cache
def retail():
    return (protocol := protocols.online_retail()), protocol.built()


def together():
    """One line of each later order is hidden, and the rest is the basket. Items are those sold before the cut."""
    (protocol, g), random = retail(), np.random.default_rng(0)
    lines = protocol.train.drop_duplicates(["order", "item"])
    places, items = pd.factorize(lines["item"])
    orders = sparse.csr_array((np.ones(len(lines)), (pd.factorize(lines["order"])[0], places)))
    counts = (orders.T @ orders).toarray()
    cosines = counts / np.sqrt(np.outer(counts.diagonal(), counts.diagonal()))
    hits = []
    for own in protocol.test[protocol.test["item"].isin(items)].groupby("order")["item"].unique():
        hidden, *basket = random.permutation(np.array(own))
        if basket:
            found, rest = [[each.id for each in g.recommend(basket=basket)]], items.get_indexer(basket)
            for scores in (counts[rest].sum(axis=0), cosines[rest].sum(axis=0)):
                scores[rest] = -1
                found.append(items[np.argpartition(-scores, 10)[:10]])
            hits.append([hidden in each for each in found])
    names = "graphrec", "co-occurrence counts", "their cosine"
    yield {"bought together, orders": len(hits)} | dict(zip(names, np.mean(hits, axis=0), strict=True))


def again():
    """NDCG@10 against all that each customer bought later. Equal counts go by the item's sales."""
    protocol, g = retail()
    test = protocol.test[protocol.test["user"].isin(protocol.train["user"])]
    own = protocol.train.groupby(["user", "item"], as_index=False).size()
    own = own.assign(sales=own.groupby("item")["size"].transform("sum")).sort_values(
        ["size", "sales"], ascending=False
    )
    own["rank"] = own.groupby("user").cumcount() + 1
    lists = {
        "graphrec": g.recommend_many(test["user"].unique(), repeats="only"),
        "own counts": own[own["rank"] <= 10],
    }
    yield {"buy again, customers": test["user"].nunique()} | {
        name: protocols.scored(each, test)["ndcg"] for name, each in lists.items()
    }


def audiences():
    """Later buyers among 100 customers, for 200 random products that sold on both sides of the cut."""
    protocol, g = retail()
    train, buyers = protocol.train, protocol.test.groupby("item")["user"].agg(set)
    items = buyers[buyers.index.isin(train["item"])].sample(200, random_state=0).index
    by_lines, by_orders = (
        train["user"].value_counts().index,
        train.groupby("user")["order"].nunique().sort_values(ascending=False).index,
    )
    for repeats in (None, False):
        found = []
        for item in items:
            barred = train["user"][train["item"] == item] if repeats is False else []
            chosen = [[each.id for each in g.audience(item, repeats=repeats)]]
            chosen += [active[~active.isin(barred)][:100] for active in (by_lines, by_orders)]
            found.append([len(buyers[item].intersection(each)) for each in chosen])
        names = "graphrec", "most lines", "most orders"
        yield {"audience": "all" if repeats is None else "new buyers"} | dict(
            zip(names, np.mean(found, axis=0), strict=True)
        )


def filters():
    """Milliseconds for a list, with made-up prices, brands and categories of which each filter leaves 1%."""
    protocol, g = retail()
    items = pd.DataFrame({"item": protocol.train["item"].unique()}).sample(
        frac=1, random_state=0, ignore_index=True
    )
    hundredths = items.index % 100
    g.load_items(items.assign(price=hundredths, brand=hundredths, category=hundredths))
    users = protocol.train["user"].unique()[:1500].tolist()
    cases = {
        "none": lambda k: {},
        "price": lambda k: {"where": "price<1"},
        "a new price each time": lambda k: {"where": f"price<0.{k + 1:05}"},
        "brand": lambda k: {"where": f"brand={k % 100}"},
        "category": lambda k: {"category": str(k % 100)},
        "allow": partial(lambda allowed, k: {"allow": allowed}, items["item"][::100].tolist()),
        "per_category=1": lambda k: {"per_category": 1},
    }
    times = {
        name: measure.latencies(lambda k, case=case: g.recommend(users[k], **case(k)), range(len(users)))[
            "seconds"
        ]
        for name, case in cases.items()
    }
    for name, seconds in times.items():
        yield {"filter": name, "ms": 1000 * seconds, "times unfiltered": seconds / times["none"]}


if __name__ == "__main__":
    measure.main({part.__name__: part for part in (together, again, audiences, filters)})
