"""Reasons, held against the rows that were loaded."""

import re
from collections import Counter
from dataclasses import replace
from itertools import cycle

import numpy as np
import pandas as pd
import pytest
from graphs import ids, load_site, rows, table
from shapes import Shape

import graphrec
from graphrec import sample

VERBS = {"chose": "choose", "viewed": "view", "bought": "purchase", "added": "cart", "shared": "share"}
SHAPES = [
    Shape(),
    Shape(ratings="rated", groups="users", repeats="once"),
    Shape(ratings="mixed", groups="users", events="typed", repeats="once"),
    Shape(times="untimed", groups="users", catalogue="bare"),
    Shape(groups="visits", catalogue="filed"),
    Shape(groups="visits", events="typed"),
]


class Raw:
    """Counts by plain pandas, over rows with no returns."""

    def __init__(self, events):
        usual = "purchase" if "order" in events else "view" if "session" in events else "choose"
        events = pd.DataFrame({"event": usual, "rating": np.nan} | dict(events.items()))
        self.rows = events.assign(event=events["event"].mask(events["rating"].notna(), "rate"))

    def who(self, unit, item, event, least=None):
        own = self.rows[(self.rows["item"] == item) & (self.rows["event"] == event)]
        return set(own[own["rating"] >= least][unit].dropna() if least else own[unit].dropna())

    def count(self, reason, item, user):
        """The kind of sentence, and the number that the rows give for it."""
        via, who = reason.via, self.who
        if found := re.fullmatch(r"(.*) since (\d+ \w+ \d+)", reason):
            lately = Raw(self.rows[self.rows["time"] >= pd.Timestamp(found[2]).timestamp()])
            return "trending", lately.count(graphrec.Reason(found[1]), item, user)[1]
        if "they placed" in reason:
            return "active", self.rows.query("user == @user and event == 'purchase'")["order"].nunique()
        if found := re.match(r"they (\w+) \d+ item", reason):
            event = VERBS.get(found[1], "rate")
            return "active", self.rows[(self.rows["user"] == user) & (self.rows["event"] == event)][
                "item"
            ].nunique()
        if found := re.search(r"people rated both .* and this (\d)", reason):
            return "rated", len(
                who("user", via, "rate", int(found[1])) & who("user", item, "rate", int(found[1]))
            )
        if found := re.search(r"people rated it (\d)", reason):
            return "popular", len(who("user", item, "rate", int(found[1])))
        if found := re.search(r"people who (\w+) .* (\w+) this", reason):
            return "people", len(who("user", via, VERBS[found[1]]) & who("user", item, VERBS[found[2]]))
        if found := re.search(r"people (\w+) it", reason):
            return "popular", len(who("user", item, VERBS[found[1]]))
        if "orders held both" in reason:
            return "orders", len(who("order", via, "purchase") & who("order", item, "purchase"))
        if "visits took in both" in reason:
            return "visits", len(who("session", via, "view") & who("session", item, "view"))
        if ", and later this" in reason:
            views = self.rows[self.rows["event"] == "view"].reset_index()
            first, last = (views[views["item"] == each].groupby("session")["index"] for each in (via, item))
            return "in turn", int((last.max() - first.min() > 0).sum())
        if found := re.fullmatch(r"it was in [\d,]+ (orders|visits)", reason):
            return "popular", len(
                who(*{"orders": ("order", item, "purchase"), "visits": ("session", item, "view")}[found[1]])
            )
        verb = re.match(r"(?:you|they) (\w+) this", reason)[1]
        own = self.rows.query(
            "user == @user and item == @item and event == @event",
            local_dict={"user": user, "item": item, "event": VERBS.get(verb, "rate")},
        )
        return "again", own["order"].nunique() if "order" in own else len(own)


def test_every_counted_reason_is_borne_out_by_the_raw_rows(address, monkeypatch):
    seen = Counter()
    for shape, few in zip(SHAPES[:: 4 if "://" in address else 1], cycle((0, 10_000, 10_000))):
        monkeypatch.setattr("graphrec.recommend.support._FEW_MEMBERS", few)
        events = shape.rows()
        events = events[events["event"] != "return"] if "event" in events else events
        raw, titles = Raw(events), shape.items().set_index("item").get("title")
        with graphrec.open(address if "://" in address else None) as g:
            for model in ("default", "htcf"):
                shape.load(g, events).build(model)
                lists = [(f"u{k}", g.recommend(f"u{k}", repeats=k % 2 == 1)) for k in (0, 1, 2, 3, 5, 6, 999)]
                lists += [(None, g.recommend(session=["sku1", "sku7"])), (None, g.similar("sku2"))]
                lists += [(None, g.recommend(basket=["sku1", "sku7"])), (None, g.trending())]
                lists += [("u2", g.recommend("u2", repeats="only"))]
                lists += [(each.id, [replace(each, id="sku3")]) for each in g.audience("sku3", 30)]
                for user, result, reason in ((u, e, r) for u, own in lists for e in own for r in e.reasons):
                    assert "sku" not in reason
                    assert (
                        not (reason.via and titles is not None and reason.via != result.id)
                        or titles[reason.via] in reason
                    )
                    assert not (user and reason.via) or reason.via in set(
                        events["item"][events["user"] == user]
                    )
                    if reason.support is None:
                        assert not re.search(r"people|orders|visits", reason)
                    else:
                        kind, count = raw.count(reason, result.id, user)
                        assert (reason.support, str(count) in reason or kind == "again") == (count, True), (
                            reason
                        )
                        seen[kind] += 1
            if "://" in address:
                for label in ("session", "user", "item"):
                    g.cypher(f"MATCH (n:{label.title()}) DETACH DELETE n", write=True)
    assert set(seen) >= {"people", "popular", "again", "orders", "in turn", "trending", "active"} | (
        set() if "://" in address else {"rated"}
    )


def test_cypher_confirms_a_reason(g):
    Shape().load(g).load_events(
        table("user order item quantity", ("u0", "R", "sku0", -99), ("u6", "S", "sku6", -99))
    )
    g.build()
    pairs = [
        (r, each.id)
        for each in g.recommend("u12", repeats=True) + g.similar("sku0")
        for r in each.reasons
        if "people who" in r
    ]
    assert len(pairs) > 9
    for reason, item in pairs:
        assert rows(g, "bought_both", first=reason.via, second=item) == [(reason.support,)]


def test_someone_who_only_viewed_a_product_is_not_spoken_of_as_its_buyer():
    with Shape().load(graphrec.open()) as g:
        g.build()
        counted = [r for each in g.recommend(session=["sku1"]) for r in each.reasons if "who bought" in r]
    assert counted and all(reason.startswith("you viewed ") for reason in counted)


def test_counts_are_the_same_from_a_few_rows_as_from_all(g, monkeypatch):
    Shape(groups="visits", events="typed").load(g).build()
    expected = g.recommend("u0", session=["sku1"]).rows()
    monkeypatch.setattr("graphrec.store.facts._ROWS_PER_QUERY", -10_000)
    g._facts.clear()
    assert g.recommend("u0", session=["sku1"]).rows() == expected
    assert not g._facts.in_memory("Item")


@pytest.mark.parametrize("model", ["default", "htcf"])
@pytest.mark.parametrize("size", ["tiny", "small"])
def test_a_dislike_never_argues_for_a_result(model, size):
    with graphrec.open() as g:
        Shape(size, "rated", groups="users").load(g).build(model)
        g.load_ratings(table("user item rating", ("new", "sku0", 1), ("new", "sku1", 5)))
        g.load_events(table("user item event", ("new", "sku2", "purchase"), ("new", "sku2", "dislike")))
        results = g.recommend("new", n=99)
        assert {reason.via for each in results for reason in each.reasons} - {None} == {"sku1"}
        assert size == "tiny" or int(results[0].id[3:]) % 6 == 1
        assert not [r for r in g.predict("new", "sku6").reasons if r.via == "sku0" and r.amount > 0]


def test_a_persons_own_item_leads_and_a_guess_is_worded_as_one():
    with graphrec.open() as g:
        g.load_events(table("user item event", (1, "a", "buy"), (2, "a", "buy"), (2, "b", "buy")))
        g.load_items(table("item title", ("a", "Teacup"), ("b", "Saucer")))
        g.build()
        [reason] = g.recommend(1)[0].reasons
    assert (reason, reason.via, reason.support) == (
        "it may suit you, judging by Teacup, which you bought",
        "a",
        None,
    )


def test_a_reason_about_pages_is_in_the_sessions_or_the_links(g, tmp_path):
    load_site(g, tmp_path).build()
    views = rows(g, "MATCH (s:Session)-[v:VISITED]->(p:Page) RETURN s.id, p.id ORDER BY s.id, v.step")
    raw, links = Raw(table("session item", *views)), rows(g, "MATCH (a)-[:LINKS_TO]->(b) RETURN a.id, b.id")
    for page in ids(g.recommend(session=[], n=20)):
        for result, reason in ((e, r) for e in g.recommend(session=["/", page]) for r in e.reasons):
            if reason.support:
                assert reason.support == raw.count(reason, result.id, None)[1]
            elif "links to" in reason:
                assert (reason.via, result.id)[:: -1 if reason.startswith("it links") else 1] in links


def test_a_return_of_something_bought_before_the_data_begins_lowers_no_count(g):
    lines = [("x", -1), ("x", 1), ("y", 1)]
    events = [(user, item, n, 1e9 + k) for user in "ab" for k, (item, n) in enumerate(lines)]
    g.load_events(table("user item quantity time", *events, ("c", "x", 1, 1e9)))
    g.build()
    assert g.recommend("c")[0].reasons[0].support == 2
    assert rows(g, "bought_both", first="x", second="y") == [(2,)]


def test_a_likeness_of_titles_names_a_word_that_means_something():
    titles = ["Jack's chowder", "Grandma's spread", "The lamp", "The spade", "Clam chowder"]
    with graphrec.open() as g:
        g.load_items(table("item title", *enumerate(titles)))
        g.load_events(table("user item", (1, 0), (1, 2)))
        g.build()
        said = {each.id: each.reasons[0] for each in g.recommend(1)}
    assert said.pop("4") == """its title shares "chowder" with Jack's chowder, which you chose"""
    assert not [reason for reason in said.values() if "title" in reason or "wording" in reason]


def test_words_that_most_titles_have_are_no_reason():
    with graphrec.open() as g:
        g.load_items(
            table("item title", *((k, f"Notes on {('rye', 'oats', 'spelt')[k % 3]} {k}") for k in range(18)))
        )
        g.load_events(table("user item", *((k, k) for k in range(18))))
        g.build()
        assert g.similar(0, 1)[0].reasons == ('its title shares "rye" with Notes on rye 0',)


def test_goods_are_most_like_those_of_their_kind_and_both_the_words_and_the_count_are_told():
    brands, kinds = ("Acme", "Bolt", "Crest"), ("Kettle", "Toaster")
    goods = [(b + k, f"{b} Classic {k}", f"Kitchen/{k}s", b) for b in brands for k in kinds]
    lines = [(user, user, brands[user % 3] + kind) for user in range(60) for kind in kinds]
    with graphrec.open() as g:
        g.load_items(table("item title category brand", *goods))
        g.load_events(table("user order item", *lines))
        g.build()
        alike = g.similar("AcmeKettle", 3)
        assert ids(alike) == ["BoltKettle", "CrestKettle", "AcmeToaster"]
        assert alike[0].reasons == ('its title shares "classic" and "kettle" with Acme Classic Kettle',)
        [toaster] = g.recommend(history=["AcmeKettle"], allow="AcmeToaster")
        assert [each.support for each in toaster.reasons if each.via and each.support] == [20]


def test_no_rating_is_given_as_a_reason_for_an_unknown_item():
    with graphrec.open() as g:
        g.load_ratings(sample.ratings())
        g.build()
        assert all(
            reason.via is None for user in range(1, 30) for reason in g.predict(user, "unknown").reasons
        )
