"""Lists and predictions for many users or items at once."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphrec.data.arrays import Mask
from graphrec.data.frames import TEXT
from graphrec.data.ids import as_id
from graphrec.data.query import Query
from graphrec.readers.pairs import read_askers
from graphrec.recommend.alike import Alike
from graphrec.recommend.question import Wanted
from graphrec.recommend.recommender import Recommender
from graphrec.recommend.selection import Lists, Selection

_PICKS_AT_ONCE = 2_000_000
_EXPLAINED_AT_ONCE = 20_000
"""Sentences take far more memory than numbers."""


@dataclass(frozen=True)
class Batch:
    """Many lists that are yet to be made."""

    side: Recommender
    selection: Selection
    query: Query
    askers: pa.Table
    """A row for each list, with the columns that say whose it is."""
    listed: str
    """The name of the column of results."""

    @classmethod
    def for_users(cls, side: Recommender, users: Any, time: float, wanted: Wanted) -> Batch:
        """`users` are ids, or a table of user and time. The answer has a column `time` if that table gave any."""
        if isinstance(users, os.PathLike) or hasattr(users, "columns"):
            table = read_askers(users).drop_duplicates()
            ids, times = table["user"].tolist(), table["time"].to_numpy()
        else:
            ids = sorted(side.facts.people(side.side).users.ids) if users is None else _distinct(users, as_id)
            times = np.full(len(ids), np.nan)
        rows, when = (
            side.histories(ids),
            np.where(np.isnan(times), side.now if np.isnan(time) else time, times),
        )
        query = Query(rows, when, np.zeros(len(ids), np.int64), side.target.bars(rows) & (not wanted.repeats))
        askers = {"user": pa.array(ids, pa.string())} | ({} if np.isnan(times).all() else {"time": when})
        return cls(side, side.selection(side.ranker, wanted), query, pa.table(askers), "item")

    @classmethod
    def for_items(cls, side: Recommender, items: Any, together: bool, wanted: Wanted) -> Batch:
        ids = side.catalogue.ids if items is None else _distinct(items, side.filters.identify)
        side.filters.listed([id for id in ids if "," in id and items is not None], "items")
        selection = side.selection(side.ranker if together else Alike(side.ranker), wanted)
        query = side.each_alone(side.catalogue.of(ids), as_baskets=together)
        return cls(side, selection, query, pa.table({"item": pa.array(ids, pa.string())}), "neighbour")

    def within(self, allowed: Mask) -> Batch:
        scope = self.selection.scope._replace(allowed=self.selection.scope.allowed & allowed)
        return replace(self, selection=self.selection._replace(scope=scope))

    def tables(self, described: bool, picks: int | None = None) -> Iterator[pa.Table]:
        """Whole lists, about `picks` rows at a time. If `described`, with titles, reasons and the build."""
        side, count = self.side, len(self.query)
        size = max(
            1,
            (picks or (_EXPLAINED_AT_ONCE if described else _PICKS_AT_ONCE))
            // max(self.selection.wanted.n, 1),
        )
        ids, titles, urls, sources = (
            pa.array(each, pa.string())
            for each in (side.catalogue.ids, side.catalogue.titles, side.catalogue.urls, side.source_names)
        )
        for start in range(0, max(count, 1), size):
            lists = self.selection.lists(query := self.query.between(start, min(start + size, count)))
            asked, ranks = np.nonzero(found := lists.picks >= 0)
            columns = {
                self.listed: ids.take(lists.picks[found]),
                "rank": ranks + 1,
                "score": lists.scores[found].astype(np.float64),
                "source": sources.take(lists.sources[found]),
            }
            if described:
                built = datetime.fromtimestamp(side.build.time, UTC).isoformat(timespec="seconds")
                columns |= {
                    "title": titles.take(lists.picks[found]),
                    "url": urls.take(lists.picks[found]),
                    "reasons": pa.array(self._reasons(query, lists), pa.list_(pa.string())),
                    "build": np.full(len(asked), side.build.build),
                    "built": pa.repeat(built, len(asked)),
                }
            whose = self.askers.take(asked + start)
            yield pa.table(dict(zip(whose.column_names, whose.columns, strict=True)) | columns)

    def _reasons(self, query: Query, lists: Lists) -> list[list[str]]:
        return [
            list(map(str, result.reasons))
            for k in range(len(query))
            for result in self.side.results(self.selection, query.between(k, k + 1), lists.at([k]))
        ]

    def frame(self, described: bool) -> pd.DataFrame:
        table = pa.concat_tables(self.tables(described))
        frame: pd.DataFrame = table.to_pandas()
        return frame.assign(reasons=table["reasons"].to_pylist()) if described else frame


def _distinct(given: Any, identify: Any) -> list[str]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return list(dict.fromkeys(map(identify, given if several else [given])))


def predict_many(side: Recommender, pairs: pd.DataFrame) -> dict[str, Any]:
    """`prediction` and `prediction_source` for each row of a clean table of user, item and time."""
    users, user_ids = pd.factorize(pairs["user"])
    items, item_ids = pd.factorize(pairs["item"])
    histories, places = (
        side.histories(user_ids.tolist()),
        side.catalogue.of(map(side.filters.identify, item_ids.tolist())),
    )
    ratings, fallback = side.predictor.predict(
        histories, users.astype(np.int32), places[items], pairs["time"].to_numpy()
    )
    sources = pd.array([side.build.name, "fallback:average"], TEXT)
    return {"prediction": ratings.astype(np.float64), "prediction_source": sources[fallback.astype(np.int8)]}
