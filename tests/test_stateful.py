"""Both databases and a plain Python model go through the same loads, forgets, builds and mishaps."""

import os
import resource
import shutil
from collections import Counter

import pytest
from conftest import empty_neo4j
from earlier import FORMAT_1, place
from graphs import ids, rows, table
from hypothesis import Phase, settings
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
    st.sampled_from(["u1", "01", "ü"]),
    st.sampled_from(list("abcd")),
    st.sampled_from(["/a", "/b/c", "7"]),
)
TIMES = st.sampled_from([1.7e9, 1.7e9 + 0.5, 1.8e9])
GENRES = st.lists(st.sampled_from(["x", "x/y", "z"]), max_size=2, unique=True)
EDGES = {
    "cart": "CARTED",
    "view": "VISITED",
    "dislike": "DISLIKED",
    "purchase": "BOUGHT",
    "share": "INTERACTED",
}
RATINGS = "MATCH (u:User)-[r]->(i:Item) RETURN u.id, i.id, type(r), r.rating, r.time"
FILING = "MATCH (i:Item)-[:IN_CATEGORY]->(c) RETURN i.id, c.id"
VIEWS = "MATCH (s)-[v:VISITED]->(p:Page) RETURN s.id, p.id, v.time ORDER BY s.id, v.step"
IDS = "MATCH (n) WHERE n:Item OR n:Page RETURN n.id"


def some(*columns):
    return st.lists(st.tuples(*columns), min_size=1, max_size=6)


class Machine(RuleBasedStateMachine):
    def __init__(self, server, path, earlier=None):
        """With `earlier`, both start as that graph of an earlier format, whose facts must stay as they are."""
        super().__init__()
        path.unlink(missing_ok=True)
        self.addresses = [path, empty_neo4j(server)]
        for address in self.addresses if earlier else ():
            place(earlier, str(address), path.parent)
        self.graphs = list(map(graphrec.open, self.addresses))
        self.inherited = {
            query: Counter(rows(self.graphs[0], query)) for query in (RATINGS, FILING, VIEWS, IDS)
        }
        self.ratings, self.purchases, self.genres, self.sessions = {}, Counter(), {}, {}
        self.events, self.users, self.pages, self.built = Counter(), set(), set(), False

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

    @rule(new=some(USERS, ITEMS, st.sampled_from(list(EDGES)), TIMES))
    def act(self, new):
        self.both(lambda g: g.load_events(table("user item event time", *new)))
        self.meet(new)
        self.events |= Counter((user, item, EDGES[event], None, time) for user, item, event, time in new)

    @rule(new=st.dictionaries(ITEMS, GENRES, min_size=1))
    def describe(self, new):
        self.both(lambda g: g.load_items(table("item genres", *new.items())))
        self.genres |= new

    @rule(new=some(st.sampled_from(["v1", "v2"]), PAGES, TIMES))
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
        self.events = Counter({key: count for key, count in self.events.items() if id not in key})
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

    @rule()
    def fork(self):
        """The child asks, and then closes all that it inherited."""
        if not (child := os.fork()):
            try:
                self.all_three_agree()
                self.teardown()
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0

    @rule()
    def move(self):
        """The file is taken while it is open, as after a crash, and its log stays behind."""
        self.addresses[0] = self.addresses[0].with_suffix(".b" if self.addresses[0].suffix == ".a" else ".a")
        shutil.copy(self.graphs[0].info()["database"], self.addresses[0])
        self.reopen()

    @rule()
    def fail_to_close(self):
        self.graphs[0]._store.connection._db.create_node(["Unacknowledged"], {})
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, usual[1]))
        try:
            with pytest.raises(graphrec.DatabaseError, match="too large"):
                self.graphs[0].close()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        self.reopen()

    @invariant()
    def all_three_agree(self):
        def stored(query):
            found = self.both(lambda g: Counter(rows(g, query)))
            assert found >= self.inherited[query]
            return found - self.inherited[query]

        def listed(**asked):
            found = ids(self.both(lambda g: g.recommend(n=999, **asked)))
            return sorted(id for id in found if (id,) not in self.inherited[IDS])

        done = self.events + Counter((*key, "RATED", *value) for key, value in self.ratings.items())
        done += {(user, item, "RATED", None, time): n for (user, item, time), n in self.purchases.items()}
        assert stored(RATINGS) == done
        assert stored(FILING) == Counter(
            (item, genre) for item, genres in self.genres.items() for genre in genres
        )
        views = [(session, *view) for session in sorted(self.sessions) for view in self.sessions[session]]
        assert stored(VIEWS) == Counter(views)
        assert [row for row in self.both(lambda g: rows(g, VIEWS)) if row[0] in self.sessions] == views
        if self.built:
            own = [(item, type) for user, item, type, *_ in done if user == "u1"]
            # Whether a view or a cart bars an item depends on what the build aimed at.
            barred = {item for item, type in own if type in ("RATED", "DISLIKED")}
            assert (
                self.genres.keys() - dict(own).keys() <= {*listed(user="u1")} <= self.genres.keys() - barred
            )
            assert listed(session=["/a"]) == sorted(self.pages - {"/a"})


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:.*use of fork")
@pytest.mark.parametrize(
    ("earlier", "examples"), [(None, 5), (FORMAT_1 / "papers.graph", 2)], ids=["new", "format 1"]
)
def test_both_databases_agree_with_a_plain_model(server, tmp_path, earlier, examples):
    quick = settings(max_examples=examples, stateful_step_count=22, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Machine(server, tmp_path / "model.graph", earlier), settings=quick)
