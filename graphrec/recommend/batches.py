"""Recommendations and predictions for many users at once, as DataFrames."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from graphrec.data.ids import as_id
from graphrec.data.query import Query
from graphrec.readers.pairs import read_askers
from graphrec.recommend.question import Wanted
from graphrec.recommend.recommender import Recommender

_PICKS_AT_ONCE = 2_000_000


def recommend_many(side: Recommender, users: Any, time: float, wanted: Wanted) -> pd.DataFrame:
    """`users` are ids, or a table of user and time. The answer has a column `time` if that table gave any."""
    times = None
    if isinstance(users, pd.DataFrame | os.PathLike):
        askers = read_askers(users).drop_duplicates()
        ids, times = askers["user"].tolist(), askers["time"].to_numpy()
    elif users is None:
        ids = sorted(side.facts.people(side.side).users.ids)
    else:
        given = users if isinstance(users, Iterable) and not isinstance(users, str) else [users]
        ids = list(dict.fromkeys(map(as_id, given)))
    rows, usual = side.histories(ids), side.now if np.isnan(time) else time
    when = np.full(len(ids), usual) if times is None else np.where(np.isnan(times), usual, times)
    query = Query(rows, when, np.zeros(len(ids), np.int64), side.target.bars(rows) & (not wanted.repeats))
    names, items, sources = (pd.array(each, "str") for each in (ids, side.catalogue.ids, side.source_names))
    size, parts = max(1, _PICKS_AT_ONCE // max(wanted.n, 1)), []
    for start in range(0, max(len(ids), 1), size):
        ranking, origins = side.rank(side.ranker, query.between(start, min(start + size, len(ids))), wanted)
        asked, ranks = np.nonzero(found := ranking.picks >= 0)
        columns: dict[str, Any] = {"user": names[asked + start]}
        columns |= {} if times is None or np.isnan(times).all() else {"time": when[asked + start]}
        columns |= {"item": items[ranking.picks[found]], "rank": ranks + 1}
        scores = ranking.scores[found].astype(np.float64)
        parts.append(pd.DataFrame(columns | {"score": scores, "source": sources[origins[found]]}))
    return pd.concat(parts, ignore_index=True)


def predict_many(side: Recommender, pairs: pd.DataFrame) -> dict[str, Any]:
    """`prediction` and `prediction_source` for each row of a clean table of user, item and time."""
    users, user_ids = pd.factorize(pairs["user"])
    items, item_ids = pd.factorize(pairs["item"])
    histories, places = (
        side.histories(user_ids.tolist()),
        side.catalogue.of(map(side.identify, item_ids.tolist())),
    )
    ratings, fallback = side.predictor.predict(
        histories, users.astype(np.int32), places[items], pairs["time"].to_numpy()
    )
    sources = pd.array([side.build.name, "fallback:average"], "str")
    return {"prediction": ratings.astype(np.float64), "prediction_source": sources[fallback.astype(np.int8)]}
