"""The customers most likely to want an item, with reasons."""

import logging
from functools import partial
from typing import Any

import numpy as np

from graphrec.data.arrays import best
from graphrec.data.events import Event
from graphrec.data.ids import as_id
from graphrec.data.query import Query, leading
from graphrec.errors import InputError
from graphrec.models.audience import Audiences
from graphrec.recommend.question import Wanted, user_ids
from graphrec.recommend.reasons import Wording
from graphrec.recommend.recommender import Recommender
from graphrec.recommend.results import Reasons, Recommendation, Recommendations


def audience(side: Recommender, given: Any, wanted: Wanted, usual_repeats: bool) -> Recommendations:
    """`wanted.allow` and `wanted.deny` are users. By `usual_repeats`, takers count if people take things again."""
    if (item := side.catalogue.place.get(id := as_id(given))) is None:
        raise InputError(
            f"There is no item {id[:200]!r} in the graph. Load it, even if nobody has bought it yet."
        )
    if causes := [cause for cause, barred in side.filters.bars.items() if barred[item]]:
        logging.getLogger("graphrec").warning("%r is in no list, since %s.", id, causes[0])
    people, model = side.facts.people(side.side), side.kept("audiences", partial(Audiences, side.data))
    users, rows, target = people.users, people.rows, side.target
    found = model.of(item, side.ranker.similar(item))

    own = rows.where(rows.items == item)
    took = np.bincount(own.people, target.hit_by(own), len(rows)) > 0
    allowed = (
        np.bincount(own.people, (target.likings(own) < 0) | (own.events == Event.DISLIKE), len(rows)) == 0
    )
    if wanted.repeats == "only" or not (model.repeating if usual_repeats else wanted.repeats):
        allowed &= took if wanted.repeats == "only" else ~took
    allowed = allowed[: len(users)]
    if wanted.allow is not None:
        places = users.of(user_ids(users, wanted.allow, "allow"))
        allowed &= users.mask(places[places >= 0])
    if wanted.deny is not None:
        # These may be the addresses of people who have opted out, whose case varies from list to list.
        denied = {id.casefold() for id in user_ids(users, wanted.deny, "deny")}
        allowed &= np.array([id.casefold() not in denied for id in users.ids], bool)
    chances, usual, support = (
        found.chances,
        found.terms[: len(users) or None].mean(axis=0) if len(rows) else np.zeros(0),
        side.support(),
    )
    by_id = side.kept("users by id", lambda: np.argsort(np.array(users.ids, object), kind="stable"))
    words, _, denied_items = side.words, side.catalogue.features, side.filters.denied

    def why(user: str) -> Reasons:
        history = rows.between(person := users.place[user], person + 1)
        query = Query(history, np.array([np.nan]), np.zeros(1, np.int64), np.zeros(len(history.items), bool))
        terms = (
            term
            for term in found.explain(person, usual)
            if term.via in (-1, item) or not denied_items[term.via]
        )
        return Wording(words, query, support, who="they").for_audience(item, leading(terms))

    top = by_id[best(chances[by_id], np.flatnonzero(allowed[by_id]), wanted.n)].tolist()
    return Recommendations(
        Recommendation(users.ids[k], None, float(chances[k]), "audience", why) for k in top
    )
