"""The verbs of a graph that ask for lists and ratings, and `rules`, which binds them."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from types import EllipsisType
from typing import Any, Unpack

lazy import pandas as pd

from graphrec.compute.blocks import cluster
from graphrec.errors import InputError
from graphrec.readers.options import TableOptions
from graphrec.recommend.question import Asker, Id, ListFilters, Repeats, SomeIds, Wanted, moment, one_of
from graphrec.recommend.results import Prediction, Recommendations
from graphrec.store.facts import Facts
from graphrec.store.handle import Handle
lazy from graphrec.ingest.loads import named
lazy from graphrec.readers.pairs import read_pairs
lazy from graphrec.readers.tables import Source
lazy from graphrec.recommend.audience import audience
lazy from graphrec.recommend.batches import Batch, predict_many
lazy from graphrec.recommend.exports import write_lists
lazy from graphrec.recommend.recommender import Recommender
lazy from graphrec.recommend.rules import change_rules
lazy from graphrec.recommend.sides import recommender, side_for
lazy from graphrec.recommend.static import write_pages

type Time = float | str | datetime


class Questions(Handle):
    """`filters` are `category`, `allow`, `deny`, `where` and `per_category`. They apply before the cut to n."""

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        history: Mapping[Any, float | None] | Iterable[Id] | None = None,
        session: SomeIds | None = None,
        basket: SomeIds | None = None,
        time: Time | None = None,
        repeats: Repeats = False,
        diversity: float = 0,
        mode: str | None = None,
        window: int | None = None,
        **filters: Unpack[ListFilters],
    ) -> Recommendations:
        """The best n items or pages for a `user`, a `history`, a live `session` and a `basket`, in any combination.

        A history is oldest first: items with their ratings, or a list of liked ones. A basket, or one product,
        gets what is bought with it. `time` is when the list is wanted, if not at the graph's latest time.
        `repeats` lets in what was already taken, and "only" keeps to that. `diversity`, from 0 to 1, trades score
        for variety. `mode` and `window` steer the two-layer model.
        """
        wanted, asker = (
            Wanted.of(n, repeats, diversity, **filters),
            Asker.of(user, history, session, basket, time),
        )
        steering = ({} if mode is None else {"mode": mode}) | ({} if window is None else {"window": window})
        if user is None and history is None and session is None and basket is None:
            raise InputError(
                "Say who the list is for: a user, a history, a session, a basket, or several of those."
            )
        return self._read(lambda facts: side(facts, asker).recommend(asker, wanted, steering))

    def similar(
        self, item: Id | None = None, n: int = 10, *, page: Id | None = None, **filters: Unpack[ListFilters]
    ) -> Recommendations:
        """The n items most like an item, or the n pages most like a page."""
        wanted, (kind, id) = Wanted.of(n, **filters), one_of(item=item, page=page)
        return self._read(lambda facts: side(facts, kind.title()).similar(id, wanted))

    def trending(
        self, n: int = 10, *, pages: bool = False, diversity: float = 0, **filters: Unpack[ListFilters]
    ) -> Recommendations:
        """What most people have taken lately. It is of `pages` if asked, or if the graph has no items."""
        wanted = Wanted.of(n, diversity=diversity, **filters)
        return self._read(lambda facts: side(facts, "Page" if pages else None).trending(wanted))

    def audience(
        self,
        item: Id,
        n: int = 100,
        *,
        repeats: Repeats | None = None,
        allow: SomeIds | None = None,
        deny: SomeIds | None = None,
    ) -> Recommendations:
        """The n users most likely to take an item soon. A score is that chance, so scores compare across users.

        Those who already took it count where people take things again, unless `repeats` says. `allow` and
        `deny` name users.
        """
        wanted = Wanted.of(n, repeats, allow=allow, deny=deny)
        return self._read(
            lambda facts: audience(side(facts, "Item"), item, wanted, usual_repeats=repeats is None)
        )

    def recommend_many(
        self,
        users: SomeIds | pd.DataFrame | None = None,
        n: int = 10,
        *,
        time: Time | None = None,
        repeats: Repeats = False,
        diversity: float = 0,
        reasons: bool = False,
        scheduler: str | None = None,
        **filters: Unpack[ListFilters],
    ) -> pd.DataFrame:
        """user, item, rank, score and source for some ids, for a table of user and time, or for every user.

        `reasons` adds title, reasons, build and built.
        """
        batch = _for_users(users, n, time=time, repeats=repeats, diversity=diversity, **filters)
        with cluster(scheduler):
            return self._read(lambda facts: batch(facts).frame(reasons))

    def similar_many(
        self,
        items: SomeIds | None = None,
        n: int = 10,
        *,
        together: bool = False,
        pages: bool = False,
        reasons: bool = False,
        **filters: Unpack[ListFilters],
    ) -> pd.DataFrame:
        """item, neighbour, rank, score and source for some items or for all, or for `pages`.

        The neighbours are the similar ones, or those that are bought `together` with it. `reasons` adds title,
        reasons, build and built.
        """
        batch = _for_items(items, n, together=together, pages=pages, **filters)
        return self._read(lambda facts: batch(facts).frame(reasons))

    def export_lists(
        self,
        path: str | os.PathLike[str],
        of: str = "users",
        *,
        reasons: bool = True,
        scheduler: str | None = None,
        **options: Any,
    ) -> None:
        """Stream the lists `of` "users" or "items" to a .parquet, .csv or .jsonl file.

        The file changes only if all goes well. The options are those of `recommend_many` or of `similar_many`.
        """
        batch = planned(of, options)
        with cluster(scheduler):
            self._read(lambda facts: write_lists(batch(facts).tables(reasons), Path(path).expanduser()))

    def export_pages(
        self,
        folder: str | os.PathLike[str],
        n: int = 5,
        *,
        host: str | None = None,
        reasons: bool = False,
        **filters: Unpack[ListFilters],
    ) -> int:
        """Write what to read after each page as `folder/PATH/index.json`, for a static site. Answers with how many.

        The pages are those of the main host, or of `host`. Files of pages that have gone are deleted.
        """
        wanted, path = Wanted.of(n, **filters), Path(folder).expanduser()
        return self._read(lambda facts: write_pages(side(facts, "Page"), path, wanted, host, reasons))

    def rules(
        self,
        *,
        where: str | Iterable[str] | EllipsisType | None = ...,
        deny: SomeIds | EllipsisType | None = ...,
        per_category: int | EllipsisType | None = ...,
        boost: Mapping[str, float] | EllipsisType | None = ...,
        pages: Mapping[str, str] | EllipsisType | None = ...,
    ) -> dict[str, Any]:
        """Store rules that bind every list from now on, and answer with those in force.

        Each kind that is given replaces the stored ones of that kind, and None removes them. `boost` maps
        conditions to factors, as in {"category=Sale": 1.5}. `pages` maps patterns to "recommended", "evidence" or
        "private", as in {"/about$": "evidence"}.
        """
        kinds = {"where": where, "deny": deny, "per_category": per_category, "boost": boost, "pages": pages}
        if given := {kind: value for kind, value in kinds.items() if value is not ...}:
            with self._write("change of rules"):
                change_rules(self._facts, given)
        return self._read(lambda facts: facts.store.state.rules_shown)

    def predict(
        self,
        user: Id | None,
        item: Id,
        time: Time | None = None,
        *,
        history: Mapping[Any, float | None] | None = None,
    ) -> Prediction:
        """The rating that a user, or someone with this history, would give an item: a float with `.reasons`."""
        asker = Asker.of(user, history, time=time)
        return self._read(lambda facts: side(facts, "Item").predict(asker, item))

    def predict_many(self, pairs: Source | Sequence[Sequence[Any]], **options: Any) -> pd.DataFrame:
        """The rows of user, item[, time], with `prediction` and `prediction_source`."""
        if isinstance(pairs, list | tuple):
            width = max(map(len, pairs), default=2)
            pairs = pd.DataFrame(pairs, columns=["user", "item", "time"][:width], dtype=object)
        clean = read_pairs(pairs, named(TableOptions, options))
        rows = pairs.iloc[clean.index] if isinstance(pairs, pd.DataFrame) else clean.dropna(axis=1, how="all")
        return rows.assign(**self._read(lambda facts: predict_many(side(facts, "Item"), clean)))


def side(facts: Facts, asked: Asker | str | None) -> Recommender:
    """The side with this label, or that this question is about. With neither, the items if there are any."""
    return recommender(
        facts, asked if isinstance(asked, str) else side_for(facts, asked or Asker(history=[]))
    )


def planned(of: str, options: Mapping[str, Any]) -> Callable[[Facts], Batch]:
    if of not in ("users", "items"):
        raise InputError(f"Lists are of 'users' or of 'items', not of {str(of)[:40]!r}.")
    return (_for_users if of == "users" else _for_items)(**options)


def _for_users(
    users: Any = None, n: int = 10, *, time: Any = None, **options: Any
) -> Callable[[Facts], Batch]:
    wanted, when = Wanted.of(n, **options), moment(time)
    return lambda facts: Batch.for_users(side(facts, None), users, when, wanted)


def _for_items(
    items: Any = None, n: int = 10, *, together: bool = False, pages: bool = False, **options: Any
) -> Callable[[Facts], Batch]:
    wanted = Wanted.of(n, **options)
    return lambda facts: Batch.for_items(side(facts, "Page" if pages else None), items, together, wanted)
