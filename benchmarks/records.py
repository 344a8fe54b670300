"""The default ranker under the protocols that have published records, and beside `evaluate`'s baselines.

python benchmarks/records.py [PART ...]
"""

from dataclasses import replace
from functools import partial

import measure
import numpy as np
import pandas as pd
import protocols
import sets
from scipy import sparse

import graphrec

PROTOCOLS = {
    "gowalla": protocols.gowalla,
    "beauty": protocols.beauty,
    "taobao": protocols.taobao,
    "tafeng": protocols.tafeng,
    "online_retail": protocols.online_retail,
    "visit_1m": partial(protocols.next_visit, "ml-1m"),
    "visit_small": partial(protocols.next_visit, "ml-latest-small"),
    "one_out": protocols.one_out,
}


def _variants(name):
    yield name, (protocol := PROTOCOLS[name]())
    if name == "online_retail":
        yield f"{name}, new", replace(protocol, wanted={})


def lists(name):
    g = None
    for label, protocol in _variants(name):
        g = g or protocol.built()
        yield {"default": label} | protocol.figures(g)


def baselines():
    for label, protocol in (each for name in PROTOCOLS for each in _variants(name)):
        names = ["popularity", "item-knn", "ease"] + ["trending"] * ("time" in protocol.train)
        names += ["buy-again"] * ("repeats" in protocol.wanted or "event" in protocol.train)
        for model, row in protocol.baselines(names).iterrows():
            yield {"set": label, "baseline": model} | row.to_dict()


def clicks(name):
    with graphrec.open() as g:
        g.load_events(sets.DATA / name / "train.csv.gz")
        g.build()
        ranks = np.full(len(cases := sets.next_clicks(name)), np.inf)
        for case, (seen, next) in enumerate(cases):
            if next in (ids := [each.id for each in g.recommend(session=seen, n=20, repeats=True)]):
                ranks[case] = ids.index(next) + 1
    yield {"default": name, "hit rate@20": np.isfinite(ranks).mean(), "mrr@20": (1 / ranks).mean()}


def _unit_rows(rows):
    return sparse.diags_array(1 / np.sqrt((rows * rows).sum(axis=1)).clip(1e-9)) @ rows


def _counts(rows, columns, shape=None):
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)


def _by_titles(train, items, cold):
    """Each user's ten cold items whose titles have the largest TF-IDF cosines with those of their history."""
    words = (
        items["title"].fillna("").str.lower().str.findall(r"\w\w+").reset_index(drop=True).explode().dropna()
    )
    terms = pd.factorize(words)[0]
    titles = _counts(words.index, terms, (len(items), terms.max() + 1))
    titles = _unit_rows(titles * (1 + np.log((1 + len(items)) / (1 + (titles > 0).sum(axis=0)))))
    places, (users, ids) = pd.Index(items["item"]), pd.factorize(train["user"])
    taken = _counts(users, places.get_indexer(train["item"]), (len(ids), len(items)))
    top = np.argsort(-((taken @ titles) @ titles[places.get_indexer(cold)].T).toarray(), axis=1)[:, :10]
    ranks = np.tile(np.arange(1, 11), len(ids))
    return pd.DataFrame({"user": ids.repeat(10), "item": cold.to_numpy()[top.ravel()], "rank": ranks})


def new_items():
    """A tenth of Beauty's items have no row in training. They alone are ranked, for the users who took one."""
    whole = protocols.beauty()
    rows, items = pd.concat([whole.train, whole.late, whole.test]), whole.items
    cold = items["item"].sample(frac=0.1, random_state=0)
    cases = {
        "as their next item": (rows.drop(whole.test.index), whole.test),
        "at any time": (rows, rows.drop(columns="time")),
    }
    for case, (past, test) in cases.items():
        train = past[~past["item"].isin(cold)]
        test = test[test["item"].isin(cold) & test["user"].isin(train["user"])]
        found = {"TF-IDF of titles": _by_titles(train, items, cold)}
        for when, known in (("before", items), ("after", items[~items["item"].isin(cold)])):
            with replace(whole, train=train, items=known, late=None).built() as g:
                g.load_items(items)
                found[f"default, loaded {when} the build"] = g.recommend_many(
                    test.drop(columns="item"), allow=cold
                )
        for name, each in found.items():
            yield {"taken": case, "by": name} | protocols.scored(each, test)[["hit_rate", "ndcg"]].to_dict()


def similar(name="ml-latest-small"):
    """The ten similar to each of the 300 most rated films: their genres, and their audiences."""
    rows, items = sets.movielens(name)
    (films, ids), genres = pd.factorize(rows["item"]), items.set_index("item")["genres"].map(set)
    audiences, overlaps, close = _unit_rows(_counts(films, pd.factorize(rows["user"])[0])), [], []
    with sets.films(rows, items) as g:
        g.build()
        for film in rows["item"].value_counts().index[:300]:
            cosines = pd.Series(audiences @ audiences[[ids.get_loc(film)]].toarray()[0], ids).drop(film)
            closest, own = cosines.nlargest(100).index, genres[film]
            for each in g.similar(film):
                overlaps.append(len(own & genres[each.id]) / len(own | genres[each.id]))
                close.append(each.id in closest)
    yield {"similar": name, "genre Jaccard": np.mean(overlaps), "among the 100 closest": np.mean(close)}


if __name__ == "__main__":
    measure.main(
        {name: partial(lists, name) for name in PROTOCOLS}
        | {name: partial(clicks, name) for name in ("tmall", "retailrocket", "diginetica")}
        | {part.__name__: part for part in (new_items, similar, baselines)}
    )
