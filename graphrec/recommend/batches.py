"""Recommendations and predictions for many users at once, as DataFrames."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from graphrec.data.ids import as_id
from graphrec.recommend.items import ItemSide
from graphrec.recommend.question import Wanted

_PICKS_AT_ONCE = 2_000_000


def recommend_many(side: ItemSide, users: Any, wanted: Wanted) -> pd.DataFrame:
    if users is None:
        known, histories, _ = side.facts.ratings
        ids = known.ids
    else:
        given = users if isinstance(users, Iterable) and not isinstance(users, str) else [users]
        ids = list(dict.fromkeys(map(as_id, given)))
        histories = side.facts.histories(ids)
    names, items = pd.array(ids, "str"), pd.array(side.entries.ids, "str")
    sources = pd.array(side.source_names, "str")
    size, parts = max(1, _PICKS_AT_ONCE // max(wanted.n, 1)), []
    for start in range(0, max(len(ids), 1), size):
        some = histories if len(ids) <= size else histories.of(np.arange(start, min(start + size, len(ids))))
        ranking, origins = side.rank(some, wanted, side.ranker)
        rows, ranks = np.nonzero(found := ranking.picks >= 0)
        columns = {"user": names[rows + start], "item": items[ranking.picks[found]], "rank": ranks + 1}
        scores = ranking.scores[found].astype(np.float64)
        parts.append(pd.DataFrame(columns | {"score": scores, "source": sources[origins[found]]}))
    return pd.concat(parts, ignore_index=True)


def predict_many(side: ItemSide, pairs: pd.DataFrame) -> dict[str, Any]:
    """`prediction` and `prediction_source` for each row of a clean table of user, item and time."""
    users, user_ids = pd.factorize(pairs["user"])
    items, item_ids = pd.factorize(pairs["item"])
    histories, places = side.facts.histories(user_ids.tolist()), side.entries.of(item_ids.tolist())
    ratings, fallback = side.predictor.predict(
        histories, users.astype(np.int32), places[items], pairs["time"].to_numpy()
    )
    sources = pd.array([side.build.name, "fallback:average"], "str")
    return {"prediction": ratings.astype(np.float64), "prediction_source": sources[fallback.astype(np.int8)]}
