"""Both databases and a plain Python model go through the same loads, forgets and builds."""

from collections import Counter

import pytest
from conftest import empty_neo4j
from graphs import ids, rows, table
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import graphrec

USERS, ITEMS, PAGES = (
    st.sampled_from(["1", "01", "ü"]),
    st.sampled_from(list("abcd")),
    st.sampled_from(["/a", "/b/c", "7"]),
)
TIMES = st.sampled_from([1.7e9, 1.7e9 + 0.5, 1.8e9])
GENRES = st.lists(st.sampled_from(["x", "x/y", "z"]), max_size=2, unique=True)


def some(*columns):
    return st.lists(st.tuples(*columns), min_size=1, max_size=6)


class Machine(RuleBasedStateMachine):
    def __init__(self, server, path):
        super().__init__()
        path.unlink(missing_ok=True)
        self.addresses = path, empty_neo4j(server)
        self.graphs = list(map(graphrec.open, self.addresses))
        self.ratings, self.purchases, self.genres, self.sessions = {}, Counter(), {}, {}
        self.users, self.pages, self.built = set(), set(), False

    def teardown(self):
        for g in self.graphs:
            g.close()

    def both(self, verb):
        first, second = map(verb, self.graphs)
        assert first == second
        return first

    def meet(self, new):
        for user, item, *_ in new:
            self.users.add(user)
            self.genres.setdefault(item, [])

    @rule(new=some(USERS, ITEMS, st.sampled_from([0, 2.5, 5]), TIMES))
    def rate(self, new):
        self.both(lambda g: g.load_ratings(table("user item rating time", *new)))
        self.meet(new)
        for user, item, rating, time in sorted(new, key=lambda row: row[2]):
            if time >= self.ratings.get((user, item), (0, 0))[1]:
                self.ratings[user, item] = rating, time

    @rule(new=some(USERS, ITEMS, TIMES))
    def buy(self, new):
        self.both(lambda g: g.load_ratings(table("user item time", *new)))
        self.meet(new)
        self.purchases |= Counter(new)

    @rule(new=st.dictionaries(ITEMS, GENRES, min_size=1))
    def describe(self, new):
        self.both(lambda g: g.load_items(table("item genres", *new.items())))
        self.genres |= new

    @rule(new=some(st.sampled_from("st"), PAGES, TIMES))
    def visit(self, new):
        self.both(lambda g: g.load_events(table("session page time", *new)))
        stored = Counter((session, *view) for session, views in self.sessions.items() for view in views)
        for session, page, time in new:
            stored[session, page, time] -= 1
            if stored[session, page, time] < 0:
                self.sessions[session] = sorted(
                    [*self.sessions.get(session, []), (page, time)], key=lambda view: view[1]
                )
            self.pages.add(page)

    @rule(kind=st.sampled_from(["user", "item", "page"]), data=st.data())
    def forget(self, kind, data):
        if not (known := {"user": self.users, "item": self.genres, "page": self.pages}[kind]):
            return
        id = data.draw(st.sampled_from(sorted(known)))
        self.both(lambda g: g.forget(**{kind: id}).erased)
        known.pop(id) if kind == "item" else known.remove(id)
        self.ratings = {key: value for key, value in self.ratings.items() if id not in key}
        self.purchases = Counter({key: count for key, count in self.purchases.items() if id not in key})
        self.sessions = {
            session: [view for view in views if view[0] != id] for session, views in self.sessions.items()
        }

    @precondition(lambda self: self.genres and self.pages)
    @rule(models=st.sampled_from([["default"], ["htcf", "two-layer"]]))
    def build(self, models):
        for model in models:
            self.both(lambda g, model=model: g.build(model).counts)
        self.built = True

    @rule()
    def reopen(self):
        self.teardown()
        self.graphs = list(map(graphrec.open, self.addresses))

    @invariant()
    def all_three_agree(self):
        def stored(query):
            return self.both(lambda g: Counter(rows(g, query)))

        rated = Counter((*key, *value) for key, value in self.ratings.items())
        bought = Counter(
            {(user, item, None, time): count for (user, item, time), count in self.purchases.items()}
        )
        assert (
            stored("MATCH (u:User)-[r:RATED]->(i:Item) RETURN u.id, i.id, r.rating, r.time") == rated + bought
        )
        filed = Counter((item, genre) for item, genres in self.genres.items() for genre in genres)
        assert stored("MATCH (i:Item)-[:IN_CATEGORY]->(c) RETURN i.id, c.id") == filed
        views = self.both(
            lambda g: rows(g, "MATCH (s)-[v:VISITED]->(p) RETURN s.id, p.id, v.time ORDER BY s.id, v.step")
        )
        assert views == [
            (session, *view) for session in sorted(self.sessions) for view in self.sessions[session]
        ]
        if self.built:
            seen = {item for user, item, *_ in rated + bought if user == "1"}
            assert sorted(ids(self.both(lambda g: g.recommend(user=1)))) == sorted(self.genres.keys() - seen)
            assert sorted(ids(self.both(lambda g: g.recommend(session=["/a"])))) == sorted(
                self.pages - {"/a"}
            )


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_both_databases_agree_with_a_plain_model(server, tmp_path):
    quick = settings(max_examples=12, stateful_step_count=18)
    run_state_machine_as_test(lambda: Machine(server, tmp_path / "model.graph"), settings=quick)
