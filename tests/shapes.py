"""Generated events and catalogues of every shape that graphrec is given."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd

_SIZES = {"tiny": (5, 12, 4), "small": (130, 90, 14), "large": (2400, 2300, 14)}
"""People, items, and a person's usual rows. `small` is enough to learn a scorer, and `large` embeddings too."""
_CHOICES = {
    "ratings": ["rated", "unrated", "mixed"],
    "times": ["timed", "untimed", "tied"],
    "groups": ["users", "orders", "visits"],
    "events": ["plain", "typed"],
    "repeats": ["once", "again"],
    "catalogue": ["bare", "filed", "worded"],
}
_KINDS = ("teacup", "lamp", "spade", "kettle", "candle", "basket")


@dataclass(frozen=True)
class Shape:
    size: str = "small"
    ratings: str = "unrated"
    times: str = "timed"
    groups: str = "orders"
    events: str = "plain"
    repeats: str = "again"
    catalogue: str = "worded"

    def __str__(self):
        return "-".join(vars(self).values())

    def items(self):
        """Item k is of the kind `k % 6`."""
        count = _SIZES[self.size][1]
        kinds = pd.Series(np.resize(_KINDS, count))
        table = pd.DataFrame({"item": [f"sku{k}" for k in range(count)], "category": "Home/" + kinds})
        if self.catalogue == "worded":
            table["title"] = kinds.str.title() + [f" model {k}" for k in range(count)]
            table["description"] = (
                "A fine " + kinds + np.resize([" in red", " in blue", "", " of tin", ""], count)
            )
            table["brand"], table["price"] = (
                np.resize(["Acme", "Bolt", "Cog", None], count),
                table.index + 0.5,
            )
        return table

    def rows(self):
        """Each person keeps mostly to one kind of item. In orders and visits, a fifth of them are guests."""
        (people, count, usual), random = _SIZES[self.size], np.random.default_rng(0)
        lengths = random.integers(1, 2 * usual, people)
        lengths[1] = 2200 if self.size == "large" else lengths[1]
        who = np.repeat(np.arange(people), lengths)
        kinds = (
            np.where((random.random(len(who)) < 0.8) & (who != 1), who, random.integers(6, size=len(who))) % 6
        )
        what = (random.random(len(who)) ** np.where(who == 1, 1, 2) * (count // 6)).astype(int) * 6 + kinds
        table = pd.DataFrame({"user": who, "item": what}).astype(str).radd(["u", "sku"])
        groups = np.cumsum((np.diff(who, prepend=-1) != 0) | (random.random(len(who)) < 0.25))
        if self.times != "untimed":
            begins = 1.7e9 + random.permutation(groups.max() + 1)[groups] * 3600.0
            within = 0 if self.groups == "orders" else table.groupby(groups).cumcount() * 20
            table["time"] = begins + within if self.times == "timed" else 1.7e9
        if self.groups != "users":
            table["order" if self.groups == "orders" else "session"] = groups
        if self.events == "typed":
            names = ["view", "cart", "purchase", "return", "dislike", "share"]
            table["event"] = random.choice(names, len(who), p=[0.4, 0.1, 0.38, 0.03, 0.03, 0.06])
        if self.ratings != "unrated":
            stars = np.where(kinds == who % 6, 4, 1) + random.integers(2, size=len(who))
            table["rating"] = np.where(
                (self.ratings == "rated") | (random.random(len(who)) < 0.4), stars, np.nan
            )
        if self.repeats == "once":
            table = table.drop_duplicates(["user", "item"])
        if self.groups != "users":
            table["user"] = table["user"].mask(who[table.index] % 5 == 4)
        return table.reset_index(drop=True)

    def load(self, g, rows=None):
        g.load_events(self.rows() if rows is None else rows)
        if self.catalogue != "bare":
            g.load_items(self.items())
        return g


def covering(size, together, seed):
    """Shapes among which every combination of values occurs, for any `together` of the choices."""
    every = list(product(*_CHOICES.values()))
    every = [every[k] for k in np.random.default_rng(seed).permutation(len(every))]
    missing, chosen = {part for each in every for part in combinations(each, together)}, []
    while missing:
        chosen.append(max(every, key=lambda each: len(missing & {*combinations(each, together)})))
        missing -= {*combinations(chosen[-1], together)}
    return [Shape(size, *each) for each in chosen]
