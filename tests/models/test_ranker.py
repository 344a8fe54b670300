"""What the default ranker learns, and what its settings change."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from graphs import ids, rows, table
from plain_catalogue import PlainCatalogue
from shapes import Shape
from sites import built, generated, live, sessions_of, site_of, top

import graphrec
from graphrec.data.dataset import Dataset
from graphrec.data.interactions import Interactions
from graphrec.data.query import Query
from graphrec.models.ranker.history import LONGEST
from graphrec.models.ranker.model import FEWEST_ROWS, DefaultRanker, RankerSettings
from graphrec.routes import embeddings

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

VISITS, SITE = generated()
DAY = 86_400


def users_of(histories, times=None):
    rows = sessions_of(histories, times)
    return Interactions.plain(rows.starts, rows.items, times=rows.times)


def fit(rows, site, **settings):
    return DefaultRanker.fit(Dataset.of(site, rows), RankerSettings(**settings))


def ranker(rows, site, **settings):
    return next(DefaultRanker.fitted(Dataset.of(site, rows), [RankerSettings(**settings)]))


def scores(model, rows, count=40, time=np.nan):
    """Of every item, for one stored person who may repeat."""
    query = Query(rows, np.array([time], float), np.zeros(1, np.int64), np.zeros(len(rows.items), bool))
    (picks,), (found,) = model.rank(query, np.ones(count, bool), count)
    return found[np.argsort(picks)]


def has_learned_a_scorer(weights):
    return "ranker_output" in weights.numbers


def test_a_build_and_its_lists_are_the_same_on_one_thread_or_two(monkeypatch):
    monkeypatch.setattr(embeddings, "FEWEST_ROWS", 1000)
    monkeypatch.setattr(embeddings, "_MOST_STEPS", 10)
    monkeypatch.setattr("graphrec.compute.blocks.ENTRIES_PER_PART", 1000)
    monkeypatch.setattr("graphrec.models.ranker.model._BLOCK", 32)
    data, results = Dataset.of(SITE, sessions_of(VISITS)), []
    for threads in "12":
        monkeypatch.setenv("GRAPHREC_THREADS", threads)
        weights = DefaultRanker.fit(data, RankerSettings())
        lists = DefaultRanker(weights, data, RankerSettings()).rank(live(VISITS), np.ones(40, bool), 5)
        results.append(pickle.dumps((weights, lists)))
    assert has_learned_a_scorer(weights) and "ranker_output" in weights.vectors
    assert results[0] == results[1]


def test_it_learns_that_the_page_before_the_last_matters():
    """Visits go from a page to one of two hubs, and then where that first page leads."""
    firsts, hubs = np.random.default_rng(0).integers([19, 2], size=(600, 2)).T
    model = built(DefaultRanker, np.column_stack((firsts, 38 + hubs, 19 + firsts)).tolist(), site_of(40))
    for page in range(19):
        assert top(model, [page, 38], 1) == top(model, [page, 39], 1) == [19 + page]
        assert top(model, [page], 1)[0] >= 38


@pytest.mark.parametrize("returning", [True, False])
def test_it_learns_whether_people_take_an_item_again(returning):
    random = np.random.default_rng(0)
    own = [random.permutation(40)[:8] for _ in range(150)]
    histories = [random.choice(items[:3], 8) if returning else [items[0], *items] for items in own]
    model = ranker(users_of(histories), site_of(40))
    best = [scores(model, users_of([items[:3]])).argmax() in items[:3] for items in own[:40]]
    assert np.mean(best) == pytest.approx(float(returning), abs=0.1)


def test_it_follows_what_is_popular_now_unless_time_is_off():
    """Each season has its own five items. The first season is by far the busiest."""
    random, seasons = np.random.default_rng(0), np.append(np.zeros(200, int), np.arange(420) // 60 + 1)
    histories = [[40 + random.integers(5), 5 * season + random.integers(5)] for season in seasons]
    rows = users_of(histories, [day * DAY + np.arange(2) for day in range(len(seasons))])
    for time, season in ((True, 7), (False, 0)):
        found = scores(ranker(rows, site_of(45), time=time), users_of([[40]]), 45)
        assert set(np.argsort(-found[:40])[:5] // 5) == {season}


def test_it_follows_a_person_whose_taste_has_changed():
    random = np.random.default_rng(0)

    def history(*shelves):
        return np.concatenate([10 * shelf + random.permutation(10)[:6] for shelf in shelves])

    model = ranker(users_of([history(*random.permutation(4)[:2]) for _ in range(150)]), site_of(40))
    for before, now in ((0, 1), (1, 0), (3, 2)):
        assert set(np.array(top(model, history(before, now)[:9], 5)) // 10) == {now}


def test_a_long_pause_weakens_the_last_visit():
    """Within a visit each item leads to the next, and a visit weeks later starts anywhere."""
    random, within = np.random.default_rng(0), np.tile(np.arange(3), 4)
    histories = [(random.integers(40, size=4).repeat(3) + within) % 40 for _ in range(200)]
    days = [np.cumsum(random.integers(10, 40, 4)).repeat(3) for _ in histories]
    model = ranker(users_of(histories, [own * DAY + 30 * within for own in days]), site_of(40))
    for item in range(0, 40, 5):
        rows = users_of([[item, item + 1]], [100 * DAY + np.array([0, 30])])
        odds = [np.exp(scores(model, rows, time=100 * DAY + pause)) for pause in (60, 25 * DAY)]
        soon, later = (each[item + 2] / each.sum() for each in odds)
        assert soon > 0.5 and soon > 3 * later


@pytest.mark.parametrize(
    ("switch", "site"),
    [
        ("text", site_of(8, texts=["oak lamp", *"aabbcc", "oak lamp"])),
        ("hierarchy", PlainCatalogue([[(name,)] for name in "xaabbccx"])),
        ("links", site_of(8, links=[(0, 7)])),
    ],
    ids=["text", "hierarchy", "links"],
)
def test_the_catalogue_leads_to_an_untaken_item_unless_that_part_is_switched_off(switch, site):
    visits, every = [[1, 2], [3, 4], [5, 6], [0]], np.ones(8, bool)
    assert top(built(DefaultRanker, visits, site), [0], 1, 8) == [7]
    off, bare = (
        built(DefaultRanker, visits, site, **{switch: False}),
        built(DefaultRanker, visits, site_of(8)),
    )
    assert top(off, [0], 8, 8)[-1] == 7
    np.testing.assert_array_equal(*(model.rank(live(visits), every, 8) for model in (off, bare)))


def test_without_time_the_order_of_a_users_history_counts_for_nothing():
    rows = users_of([[0, 1, 2]] * 20, [[day, day + 1, day + 2] for day in range(20)])
    timed, timeless = (ranker(rows, site_of(3), time=time) for time in (True, False))
    before, _, after = scores(timed, users_of([[1]]), 3)
    assert after > before
    before, _, after = scores(timeless, users_of([[1]]), 3)
    assert after == pytest.approx(before)
    np.testing.assert_allclose(*(scores(timeless, users_of([each]), 3) for each in ([0, 1], [1, 0])), 1e-5)
    assert "LEADS_TO" not in fit(rows, site_of(3), time=False).edges
    assert "LEADS_TO" in fit(sessions_of([[0, 1, 2]]), site_of(3), time=False).edges


@pytest.mark.parametrize("dimensions", [0, 2, 3])
def test_dimensions_and_neighbours_set_the_size_of_what_is_stored(dimensions, monkeypatch):
    monkeypatch.setattr(embeddings, "FEWEST_ROWS", 1000)
    monkeypatch.setattr(embeddings, "_MOST_STEPS", 10)
    data, settings = (
        Dataset.of(SITE, sessions_of(VISITS)),
        RankerSettings(neighbours=4, dimensions=dimensions),
    )
    weights = DefaultRanker.fit(data, settings)
    for name in ("ranker_factors", "ranker_output"):
        assert weights.vectors[name].values.shape == (40, dimensions) if dimensions else not weights.vectors
    for type in ("CHOSEN_WITH", "LEADS_TO"):
        assert np.bincount(weights.edges[type].sources).max() == 4
    model = DefaultRanker(weights, data, settings)
    assert np.mean([top(model, [page], 1) == [page + 1] for page in range(39)]) > 0.6


def test_an_item_loaded_after_the_build_is_recommended_from_its_title_or_its_category_alone(g):
    Shape().load(g).build()
    g.load_items(table("item title", ("new lamp", "Tall lamp")))
    g.load_items(table("item category", ("new spade", "Home/spade")))
    for kind, own, other in ((1, "new lamp", "new spade"), (2, "new spade", "new lamp")):
        alike = [f"sku{k}" for k in range(kind, 90, 6)]
        listed = {each.id: each.source for each in g.recommend(history=alike[:3], n=20)}
        assert own in list(listed)[:13] and other not in list(listed)[:13]
        assert not listed[own].startswith("fallback")
        assert len(set(ids(g.recommend(history=[own], n=5))) & set(alike)) >= 3
        assert set(ids(g.similar(own, 3))) <= set(alike)


def test_a_new_item_keeps_its_standing_through_builds_until_it_has_had_a_fair_chance(g):
    small = {"neighbours": 8, "dimensions": 0}

    def place():
        return ids(g.recommend(history=["sku1", "sku7", "sku13"], n=100)).index("new lamp")

    def after_sales_of_each(count, day):
        sales = [(f"u{k}", f"sku{item}", 1.8e9 + day * DAY) for item in range(90) for k in range(count)]
        g.load_events(table("user item time", *sales))
        g.build(**small)
        return rows(g, "MATCH (n:Item) WHERE n.waited IS NOT NULL RETURN n.id AS id, n.waited AS waited")

    Shape().load(g).build(**small)
    g.load_items(table("item title category", ("new lamp", "Tall lamp", "Home/lamp")))
    g.build(**small)
    assert place() < 20
    assert after_sales_of_each(2, day=1) == [("new lamp", pytest.approx(2 * 90 / 91))]
    assert place() < 20
    assert not after_sales_of_each(2, day=2)
    assert place() >= 20


def test_a_new_item_gives_up_its_head_start_as_it_gains_the_buyers_of_a_middling_one():
    small, lamps = {"neighbours": 8, "dimensions": 0}, ["sku1", "sku7", "sku13"]

    def after_sales_to(*users):
        g.load_events(table("user item time", *((f"u{k}", "new lamp", 1.8e9) for k in users)))
        g.build(**small)
        return rows(g, "MATCH (n:Item) WHERE n.waited IS NOT NULL RETURN n.ranker_new AS newness")

    with Shape().load(graphrec.open()) as g:
        g.build(**small)
        g.load_items(table("item title category", ("new lamp", "Tall lamp", "Home/lamp")))
        [(newness,)] = after_sales_to(0)
        assert 7 / 8 <= newness < 1
        assert "new lamp" in ids(g.recommend(history=lamps, n=20))
        assert after_sales_to(*range(1, 7)) == [(pytest.approx(1 - 7 * (1 - newness), abs=0.02),)]
        assert "new lamp" in ids(g.recommend(history=lamps, n=20))
        assert not after_sales_to(*range(100))


@pytest.mark.parametrize("times", ["timed", "untimed"])
def test_a_new_item_has_about_the_odds_of_an_average_one(times):
    shop = Shape(times=times)
    with shop.load(graphrec.open()) as g:
        g.build()
        g.load_items(shop.items()[:6].assign(item=lambda t: "new-" + t["item"]))
        lists = g.recommend_many(n=96)
    odds = np.exp(lists["score"]).groupby(lists["user"]).transform(lambda own: own / own.mean())
    assert 1 / 2 < odds[lists["item"].str.startswith("new-")].mean() < 2.5


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_new_item_is_in_the_upper_half_of_those_like_its_twin(rebuilt):
    """The shop has fourteen other lamps, which all have buyers in common."""
    with Shape().load(graphrec.open()) as g:
        g.build()
        g.load_items(Shape().items()[7:8].assign(item="twin"))
        if rebuilt:
            g.build()
        assert "twin" in ids(g.similar("sku7", 8))


@pytest.mark.parametrize("loaded", ["before the build", "after the build"])
def test_hundreds_of_items_that_nobody_has_taken_do_not_flood_the_lists(loaded):
    """They are described just as the shop's 90 taken items are, and outnumber those five to one."""
    shop = Shape()
    crowd = pd.concat([shop.items().assign(item=lambda t, k=k: f"new{k}-" + t["item"]) for k in range(5)])
    with shop.load(graphrec.open()) as g:
        if loaded == "before the build":
            g.load_items(crowd)
        g.build()
        g.load_items(crowd)
        lists = g.recommend_many()
        untaken = lists["item"].isin(crowd["item"])
        assert untaken.mean() < 0.1
        assert untaken.groupby(lists["user"]).mean().max() <= 0.5
        among = g.recommend(history=["sku1", "sku7", "sku13"], allow=crowd["item"].tolist())
        assert [each.title.split()[0] for each in among] == ["Lamp"] * 10


def test_similar_prefers_a_stand_in_to_a_mere_companion():
    """Everyone who takes the first teapot takes tea, and only some of them the other teapot."""
    filed = [("home", "teapots"), ("home", "teapots"), ("food", "tea"), ("food", "tea"), ("home", "lamps")]
    visits = [[0, 2]] * 20 + [[0, 1, 2]] * 8 + [[1, 3]] * 10 + [[4]] * 5
    model = built(DefaultRanker, visits, PlainCatalogue([[path] for path in filed]))
    items, weights = model.similar(0)
    assert items[weights.argmax()] == 1 and 2 in items
    assert top(model, [0], 1, 5) == [2]


def test_a_tiny_graph_keeps_the_fixed_weights_and_gives_sound_lists():
    visits = [[0, 1, 2]] * 3 + [[3, 4]] * 4 + [[0, 5], [6]]
    assert not has_learned_a_scorer(fit(sessions_of(visits), site_of(8)))
    model = built(DefaultRanker, visits, site_of(8))
    assert top(model, [3], 1, 8) == [4]
    assert top(model, [0], 3, 8) == [1, 2, 5]
    assert top(model, [0, 1], 1, 8) == [2]
    assert top(model, [], 8, 8) == []


def test_many_rows_from_a_few_people_keep_the_fixed_weights():
    histories = [np.arange(start, start + FEWEST_ROWS) % 40 for start in range(5)]
    assert not has_learned_a_scorer(fit(users_of(histories), site_of(40)))
    assert top(ranker(users_of(histories), site_of(40)), [3, 4], 1) == [5]


@pytest.mark.parametrize("visits", [[], [[0]], [[0], [], [1]], [[0, 0]]], ids=str)
def test_a_site_with_no_moves_is_walked_by_its_links(visits):
    assert top(built(DefaultRanker, visits, SITE), [3], 1)[0] in SITE.links.leaving(3).targets


def test_a_low_rating_counts_against_the_items_that_go_with_it():
    rows = users_of([[0, 1]] * 9 + [[2, 3]] * 9 + [[4, 1], [4, 3]] * 3)
    model = ranker(replace(rows, ratings=np.resize(np.float32([5, 5, 4, 4]), len(rows.items))), site_of(5))
    for disliked, companion in ((0, 1), (2, 3)):
        rated = Interactions.plain(np.array([0, 2]), np.int32([disliked, 4]), np.float32([1, 5]))
        plain, found = scores(model, rated.latest(1), 5), scores(model, rated, 5)
        assert found[companion] < plain[companion] - 0.1
        assert found[4 - companion] == pytest.approx(plain[4 - companion])


def test_rows_older_than_the_longest_history_bar_their_items_and_do_nothing_else():
    model = built(DefaultRanker, [[0, 1], [2, 3], [4, 5], [4, 6]] * 5, site_of(7))
    read, old = [4] * LONGEST, [0] * 50 + [5]
    assert sorted(top(model, old + read, 7, 7)) == [1, 2, 3, 6]
    np.testing.assert_array_equal(*(scores(model, users_of([each]), 7) for each in (old + read, read)))
    assert scores(model, users_of([old + read[:-51]]), 7)[1] > scores(model, users_of([read]), 7)[1]


def test_a_rare_item_of_a_large_catalogue_has_its_own_edges():
    count = 12_000
    rows = users_of([[0, item, item + 1] for item in range(2, count - 2, 2)] * 2 + [[count - 1, count - 2]])
    data, settings = Dataset.of(site_of(count), rows), RankerSettings(dimensions=0, time=False)
    weights = DefaultRanker.fit(data, settings)
    edges = weights.edges["CHOSEN_WITH"]
    assert set(edges.sources) == set(range(count)) - {1}
    assert edges.leaving(count - 1).targets.tolist() == [count - 2]
    assert count - 2 in top(DefaultRanker(weights, data, settings), [count - 1], 2, count)


def test_a_catalogue_that_describes_only_what_nobody_takes_still_builds():
    with graphrec.open() as g:
        g.load_events(Shape().rows())
        g.load_items(table("item title category", ("x", "Tall lamp", "Lamps"), ("y", "Small lamp", "Lamps")))
        g.build()
        assert {each.source for each in g.recommend("u0")} == {"default"}
        assert ids(g.similar("x", 1)) == ["y"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_graph_of_nothing_but_dislikes_builds():
    with graphrec.open() as g:
        g.load_events(Shape().rows().assign(event="dislike"))
        g.build()
        assert len(g.recommend("u0")) == 10


def test_a_long_tail_past_the_budgets_keeps_few_edges_and_no_vectors_and_still_answers(g, monkeypatch):
    for name, value in (("_MOST_EDGES", 320), ("_ROWS_PER_EDGE", 1000), ("_MOST_VECTORS", 30)):
        monkeypatch.setattr(f"graphrec.routes.past.{name}", value)
    monkeypatch.setattr("graphrec.store.builds._MOST_AT_ONCE", 100)
    Shape().load(g)
    for _ in range(2):
        g.build()
    for type in ("CHOSEN_WITH", "SIMILAR_TO"):
        assert 200 < rows(g, f"MATCH ()-[e:{type}]->() RETURN count(e)")[0][0] <= 320
    assert rows(g, "MATCH (n:Item) WHERE n.ranker_factors IS NOT NULL RETURN count(n)") == [(30,)]
    stored = {id for (id,) in rows(g, "MATCH (n:Item)-[:SIMILAR_TO]->() RETURN n.id")}
    for k in (k for k in range(90) if f"sku{k}" not in stored):
        alike = g.similar(f"sku{k}", 5)
        assert [(int(each.id[3:]) % 6, each.source) for each in alike] == [(k % 6, "default")] * 5
        assert all(each.reasons for each in alike)
        assert {each.source for each in g.recommend(history=[f"sku{k}"])} == {"default"}


@pytest.mark.parametrize("n", [1, 128, 129, 400])
def test_a_list_of_any_length_is_sorted_and_its_reasons_do_not_depend_on_its_other_results(n):
    rows = users_of([np.random.default_rng(k).permutation(500)[:60] for k in range(40)])
    model, every = ranker(rows, site_of(500)), np.ones(500, bool)
    query = Query(rows.between(0, 1), np.array([np.nan]), np.zeros(1, np.int64), np.ones(60, bool))
    (picks,), (found,) = model.rank(query, every, n)
    assert len({*picks} - {-1, *query.history.items}) == n and (np.diff(found) <= 0).all()
    assert model.explain(query, picks)[-1] == model.explain(query, picks[-1:])[0]
