"""How each public set is cut for top-N lists, and how lists are scored against what was held out."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import sets

import graphrec


@dataclass(frozen=True)
class Protocol:
    train: pd.DataFrame
    test: pd.DataFrame
    measures: tuple[str, ...]
    split: dict
    """The options that make `evaluate` hold out the same rows."""
    items: pd.DataFrame | None = None
    attributes: tuple[str, ...] = ()
    late: pd.DataFrame | None = None
    """Rows that are loaded after the build."""
    wanted: dict = field(default_factory=dict)
    own_moments: bool = True
    """Whether each user is asked at the time of their first held-out row."""

    def graph(self, *rows):
        g = graphrec.open()
        g.load_events(pd.concat(rows))
        if self.items is not None:
            g.load_items(self.items, attributes=self.attributes)
        return g

    def built(self):
        (g := self.graph(self.train)).build()
        if self.late is not None:
            g.load_events(self.late)
        return g

    def figures(self, g):
        """Of the lists that a built graph gives, for the held-out users who have an earlier row."""
        test = self.test[self.test["user"].isin(self.train["user"])]
        askers = test["user"].unique()
        if self.own_moments and "time" in test:
            askers = test.groupby("user", as_index=False)["time"].min()
        lists = g.recommend_many(askers, **self.wanted)
        if not self.wanted.get("repeats") and "event" not in test:
            test = test[~_pairs(test).isin(_pairs(self.train))]
        return scored(lists, test, self.wanted.get("n", 10))[list(self.measures)].to_dict()

    def baselines(self, names):
        with self.graph(self.train, self.late, self.test) as g:
            table = g.evaluate("ranking", names, **self.split, **self.wanted)
        return table.set_index("model")[list(self.measures)]


def _pairs(rows):
    return pd.MultiIndex.from_frame(rows[["user", "item"]])


def scored(lists, test, n=10):
    """Means over the users of `test`. An item counts once, and NDCG's ideal is min(n, held-out items)."""
    test = test[["user", "item"]].drop_duplicates()
    hits, sizes = lists.merge(test), test.groupby("user").size()
    gains, ranks = 1 / np.log2(np.arange(2, n + 2)), hits.groupby("user")["rank"]
    each = {
        "recall": ranks.size() / sizes,
        "hit_rate": ranks.size().clip(upper=1),
        "mrr": 1 / ranks.min(),
        "ndcg": pd.Series(gains[hits["rank"] - 1]).groupby(hits["user"]).sum()
        / pd.Series(gains.cumsum()[sizes.clip(upper=n) - 1], sizes.index),
    }
    return pd.DataFrame(each, sizes.index).fillna(0).mean()


def _read(name):
    return pd.read_csv(sets.DATA / name, dtype=dict.fromkeys(("user", "item", "order"), str))


def _one_out(rows, **more):
    """`rows` are in order of time. Each user's last is predicted, and their second last comes after the build."""
    from_end = rows.groupby("user").cumcount(ascending=False)
    train, late, test = rows[from_end > 1], rows[from_end == 1], rows[from_end == 0]
    return Protocol(train, test, ("hit_rate", "ndcg"), {"last": 1, "late": 1}, late=late, **more)


def _films(name):
    rows, items = sets.movielens(name)
    described = {"items": items.rename(columns={"genres": "categories"}), "attributes": ("year",)}
    return rows.sort_values(["user", "time"], kind="stable"), described


def gowalla():
    train, test = _read("gowalla/train.csv.gz"), _read("gowalla/test.csv.gz")
    return Protocol(train, test, ("recall", "ndcg"), {"test": test}, wanted={"n": 20})


def beauty():
    items = pd.read_json(sets.DATA / "beauty/items.jsonl.gz", lines=True, dtype={"item": str})
    return _one_out(_read("beauty/events.csv.gz").sort_values(["user", "time"]), items=items)


def one_out():
    rows, described = _films("ml-1m")
    ties = rows.groupby(["user", "time"]).cumcount() / 1000
    return _one_out(rows.drop(columns="rating").assign(time=rows["time"] + ties), **described)


def next_visit(name):
    rows, described = _films(name)
    visits = (rows.groupby("user")["time"].diff() > 86_400).groupby(rows["user"]).cumsum()
    last = (visits > 0) & (visits == visits.groupby(rows["user"]).transform("max"))
    return Protocol(rows[~last], rows[last], ("ndcg",), {"split": "visit"}, **described)


def taobao():
    train, test = _read("taobao/events.csv.gz"), _read("taobao/test.csv.gz").assign(event="purchase")
    return Protocol(train, test, ("hit_rate", "ndcg"), {"test": test})


def tafeng():
    rows = _read("tafeng/orders.csv.gz")
    last = rows["time"] == rows.groupby("user")["time"].transform("max")
    return Protocol(rows[~last], rows[last], ("recall",), {"split": "order"}, wanted={"repeats": True})


def online_retail():
    """With repeats. The same with `wanted={}` bars, and leaves out of the truth, what a customer had bought."""
    names = {"CustomerID": "user", "InvoiceNo": "order", "StockCode": "item", "Description": "title"}
    rows = pd.read_csv(sets.DATA / "online-retail/orders.csv.gz", dtype=dict.fromkeys(names, str))
    rows = rows[rows["CustomerID"].notna() & (rows["Quantity"] > 0)]
    rows = rows[list(names)].rename(columns=names).assign(time=pd.to_datetime(rows["InvoiceDate"]))
    later = rows["time"] >= (cut := "2011-11-09")
    return Protocol(
        rows[~later], rows[later], ("ndcg",), {"at": cut}, wanted={"repeats": True}, own_moments=False
    )
