"""What every model's answers have in common."""

import math
import pickle
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from graphs import ids, load_films, load_site, rows, table
from shapes import Shape

import graphrec
from graphrec import limits, sample
from graphrec.store.connection import query, query_names

FILMS = sample.films().set_index("item")
each_item_model = pytest.mark.parametrize("model", ["default", "htcf"])


@pytest.fixture(scope="module", params=["default", "htcf"])
def films(request):
    with graphrec.open() as g:
        load_films(g, users=150).build(request.param)
        yield g


@pytest.fixture(scope="module", params=["default", "two-layer"])
def site(request, tmp_path_factory):
    with graphrec.open() as g:
        load_site(g, tmp_path_factory.mktemp("site"), visits=400).build(request.param)
        yield g


def in_order(results):
    return [(-each.score, each.id) for each in results] == sorted((-each.score, each.id) for each in results)


@pytest.mark.parametrize("models", [["default"], ["htcf", "two-layer"]])
def test_both_databases_give_the_same_answers(neo4j_address, tmp_path, models):
    def answers(address):
        with graphrec.open(address) as g:
            load_site(load_films(g), tmp_path)
            for model in models:
                g.build(model)
            asked = {
                "user": "1",
                "item": "1",
                "first": "1",
                "second": "2",
                "page": "/guides",
                "session": min(rows(g, "MATCH (s:Session) RETURN s.id"))[0],
            }
            ready = [name for name in query_names() if name in INSPECTION]
            tables = [
                g.cypher(name, asked).drop(columns="parts", errors="ignore").round(9).to_csv()
                for name in ready
            ]
            lists = (
                g.recommend(user=1),
                g.similar(5),
                g.recommend(session=["/", "/guides"]),
                g.similar(page="/shop"),
            )
            return lists, g.recommend_many().to_csv(), g.predict_many(sample.ratings(45)).to_csv(), tables

    assert answers(neo4j_address) == answers(None)


INSPECTION = (
    *("recommend_items", "similar_items", "user_ratings", "item_features", "popular_items", "category_sizes"),
    *("user_events", "bought_both"),
    *("similar_pages", "next_pages", "session_views", "similar_sessions"),
)


def test_every_query_opens_with_what_it_answers():
    assert set(INSPECTION) <= set(query_names())
    assert [name for name in query_names() if not query(name).startswith("// ")] == []


def test_the_pure_cypher_recommendation_leaves_out_what_was_seen(films):
    found = films.cypher("recommend_items", user="1")
    assert len(found) == 10
    assert not set(found["item"]) & set(films.cypher("user_ratings", user="1")["item"])


def test_a_list_is_sorted_unseen_and_explained(films):
    results, seen = films.recommend(user=1, n=500), set(films.cypher("user_ratings", user="1")["item"])
    assert sorted(ids(results)) == sorted(set(FILMS.index) - seen)
    assert in_order(results)
    assert results[:10] == films.recommend(user="1")
    assert any("you rated " in reason and reason.via in seen for reason in results[0].reasons)
    assert all(each.reasons and each.title == FILMS["title"][each.id] for each in results)


def test_filters_combine_before_the_cut(films):
    space = set(FILMS.index[FILMS["genres"] == "Sci-Fi/Space"])
    everything = ids(films.recommend(user=2, n=500))
    allow, deny = everything[::2], everything[:9]
    expected = [
        id for id in everything if FILMS["genres"][id].startswith("Sci-Fi") and id in allow and id not in deny
    ]
    assert ids(films.recommend(user=2, n=5, category="Sci-Fi", allow=allow, deny=deny)) == expected[:5]
    assert set(ids(films.recommend(user=2, n=500, category="Space", repeats=True))) == space
    assert films.recommend(user=2, allow=[]) == films.recommend(user=2, n=0) == []
    with pytest.raises(graphrec.InputError, match="Did you mean 'Sci-Fi'"):
        films.recommend(user=2, category="SciFi")


def test_unknown_people_get_a_marked_fallback(films):
    assert len(trending := ids(films.trending())) == 10
    for results in (
        films.recommend(user="nobody"),
        films.recommend(history=[]),
        films.recommend(history=["?"]),
        films.similar("?"),
    ):
        assert ids(results) == trending
        assert {each.source for each in results} == {"fallback:popularity"}
    assert films.recommend(history=["?", 21]) == films.recommend(history={"21": None})
    assert films.predict("nobody", 1).source == films.predict(1, "?").source == "fallback:average"


def test_a_low_rating_does_not_promote_its_neighbours(films):
    def horror(rating):
        return sum(
            FILMS["genres"][id] == "Sci-Fi/Horror" for id in ids(films.recommend(history={21: rating}))
        )

    assert horror(5) >= 5
    assert horror(1) <= 1


def test_batches_agree_with_single_queries(films):
    lists = films.recommend_many([2, "nobody", 1], n=4, category="Drama")
    assert lists["user"].unique().tolist() == ["2", "nobody", "1"]
    for user, own in lists.groupby("user"):
        single = films.recommend(user=user, n=4, category="Drama")
        assert own[["rank", "item", "source"]].to_numpy().tolist() == [
            [k + 1, r.id, r.source] for k, r in enumerate(single)
        ]
        assert own["score"].tolist() == pytest.approx([each.score for each in single], abs=1e-5)
    assert films.recommend_many(n=1)["user"].nunique() == 150
    assert films.recommend_many([]).empty

    pairs = pd.DataFrame(
        {"user": [1, "nobody", 2], "item": [5, 5, "?"], "note": list("abc")}, index=[7, 7, 3]
    )
    predicted = films.predict_many(pairs)
    pd.testing.assert_frame_equal(predicted[pairs.columns], pairs)
    assert predicted["prediction"].tolist() == pytest.approx(
        [films.predict(*row) for row in pairs.to_numpy()[:, :2]], abs=1e-4
    )
    assert films.predict_many(pairs[:0]).empty


def test_diversity_widens_a_list(films):
    def genres(diversity):
        return FILMS["genres"][ids(films.recommend(history=[21, 22, 23], diversity=diversity))].nunique()

    assert genres(0.9) > genres(0)


def test_results_pickle_and_show_as_text(films):
    results, rating = films.recommend(user=1, n=2), films.predict(1, 2)
    assert pickle.loads(pickle.dumps(results)) == results
    assert pickle.loads(pickle.dumps(rating)).reasons == rating.reasons
    assert asdict(results[0])["reasons"] == results[0].reasons
    assert (
        "&lt;b&gt;"
        in graphrec.Recommendations([graphrec.Recommendation("1", "<b>", 1, "default")])._repr_html_()
    )


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"user": 1, "n": -1},
        {"user": 1, "n": 2.5},
        {"history": {1: "five"}},
        {"user": [1]},
        {"user": 1, "mode": "content"},
        {"user": 1, "diversity": 2},
        {"history": range(limits.LIST_LENGTH + 1)},
    ],
)
def test_a_bad_question_is_an_input_error(films, arguments):
    with pytest.raises(graphrec.InputError):
        films.recommend(**arguments)


@each_item_model
def test_new_ratings_and_items_count_without_a_rebuild(g, model):
    load_films(g).build(model)
    g.load_ratings(table("user item rating", ("new", 21, 5), ("new", 22, 5), ("new", 61, 1)))
    g.load_items(table("item genres", ("fresh", "Sci-Fi/Horror"), ("plain", "Drama/Romance")))
    assert g.recommend(user="new")[0].source == model
    assert g.predict("new", "fresh") > g.predict("new", "plain")
    assert ids(g.recommend(user="new", allow=["fresh", "plain"])) == ["fresh", "plain"]
    assert FILMS["genres"][g.similar("fresh")[0].id] == "Sci-Fi/Horror"
    built = g.info()["models"]["items"]
    assert (built["stale"], built["since"]) == (True, {"items": 2, "ratings": 3})


def test_a_build_replaces_the_last_one_on_its_side_alone(g, tmp_path):
    load_site(load_films(g), tmp_path).build()
    pages = g.recommend(session=["/"])
    report = g.build("htcf", k=7)
    assert rows(g, "MATCH (:Item)-[e]->(:Item) RETURN type(e), e.build, count(e)") == [
        ("SIMILAR_TO", 2, report.counts["edges"])
    ]
    assert sorted(rows(g, "MATCH (i:Item {id: '1'}) RETURN keys(i)")[0][0]) == [
        "id",
        "popularity",
        "title",
        "trend",
    ]
    assert g.info()["models"]["items"]["settings"]["htcf"]["k"] == 7
    assert g.recommend(session=["/"]) == pages


@pytest.mark.parametrize(
    "arguments",
    [
        {"model": "svd"},
        {"kk": 3},
        {"model": "htcf", "k": 0},
        {"model": "htcf", "k": "3"},
        {"model": "ibcf", "omega": 1},
    ],
)
def test_a_bad_setting_leaves_the_build_alone(films, arguments):
    before = films.info()
    with pytest.raises(graphrec.InputError):
        films.build(**arguments)
    assert films.info() == before


def test_what_is_missing_is_said():
    with graphrec.open() as g:
        for verb in (g.build, lambda: g.recommend(user=1), lambda: g.recommend(session=[])):
            with pytest.raises(graphrec.NotBuiltError, match="Load"):
                verb()
        g.load_ratings(table("user item", (1, 1), (1, 2), (2, 1)))
        with pytest.raises(graphrec.NotBuiltError, match="Run build"):
            g.recommend(user=1)
        g.build()
        assert ids(g.recommend(user=2)) == ["2"]
        assert g.recommend(user=1) == []
        with pytest.raises(graphrec.NotBuiltError, match="needs ratings"):
            g.predict(1, 1)


@each_item_model
@pytest.mark.parametrize(
    "scale", [lambda r: r - 1, lambda r: r - 9, lambda r: r / 2, lambda r: r * 25 - 25, lambda r: r * 0 + 3]
)
def test_any_scale_works_on_twenty_rows(model, scale):
    ratings = (
        sample.ratings(4)
        .groupby("user")
        .head(5)
        .assign(item=np.arange(20) % 7, rating=lambda t: scale(t["rating"]))
    )
    with graphrec.open() as g:
        g.load_ratings(ratings)
        g.build(model)
        predicted = g.predict_many([(user, item) for user in range(6) for item in range(8)])["prediction"]
        assert predicted.between(ratings["rating"].min(), ratings["rating"].max()).all()
        assert [math.isfinite(each.score) for each in g.recommend(user=1)] == [True, True]


@each_item_model
def test_a_catalogue_alone_can_be_built(model):
    with graphrec.open() as g:
        g.load_items(sample.films())
        g.build(model)
        assert {FILMS["genres"][id] for id in ids(g.similar(21, n=5) + g.recommend(history=[21], n=5))} == {
            "Sci-Fi/Horror"
        }


def test_the_next_page_is_new_sorted_and_explained(site):
    results = site.recommend(session=["/", "https://example.com/guides/?utm=1", "/unknown"], n=99)
    assert results == site.recommend(session=["/", "/guides"], n=99)
    assert len(set(ids(results)) - {"/", "/guides"}) == len(results) == 18
    assert in_order(results)
    assert all(each.reasons for each in results)
    assert any(id.startswith("/guides/") for id in ids(results[:3]))
    assert "/" in ids(site.recommend(session=["/", "/guides"], n=99, repeats=True))
    assert sorted(ids(site.recommend(session=["/"], category="herbs", deny="/plants/herbs/mint/"))) == [
        "/plants/herbs/basil",
        "/plants/herbs/thyme",
    ]
    assert {each.source for each in site.recommend(session=[])} == {"fallback:popularity"}
    assert site.similar(page="/plants/herbs/mint")[0].id.startswith("/plants/herbs")


def test_modes_belong_to_the_two_layer_model(site):
    def kinds(mode):
        return {reason.kind for reason in site.recommend(session=["/guides"], mode=mode, window=1)[0].reasons}

    if site.info()["models"]["pages"]["name"] == "default":
        with pytest.raises(graphrec.InputError, match="two-layer"):
            kinds("content")
    else:
        assert [kinds(mode) for mode in ("content", "collaborative")] == [{"content"}, {"sessions"}]


@pytest.mark.parametrize("model", ["default", "two-layer"])
def test_a_new_page_is_reachable_without_a_rebuild(g, tmp_path, model):
    load_site(g, tmp_path).build(model)
    g.load_pages(
        table(
            "url links", ("/plants/herbs/sage", "/plants/herbs"), ("/plants/herbs/mint", "/plants/herbs/sage")
        )
    )
    assert "/plants/herbs/sage" in ids(g.recommend(session=["/plants/herbs/mint"], n=12))
    assert g.info()["models"]["pages"]["since"] == {"pages": 1, "sessions": 0}


def test_cypher_is_read_only_unless_asked(g):
    g.load_ratings(table("user item", (1, 2)))
    for change in (
        "MATCH (n) DETACH DELETE n",
        "MATCH (i:Item) SET i.title = 'x'",
        "CREATE INDEX mine FOR (n:X) ON (n.y)",
    ):
        with pytest.raises(graphrec.DatabaseError, match="write=True"):
            g.cypher(change)
    assert rows(g, "MATCH (u:User)-[r]->(i) RETURN u, i.title, $x", x="a'b") == [({"id": "1"}, None, "a'b")]
    g.cypher("MATCH (i:Item) SET i.title = $title", title="Two", write=True)
    assert g.cypher("MATCH (i:Item) RETURN i.title AS title")["title"].tolist() == ["Two"]
    with pytest.raises(graphrec.DatabaseError):
        g.cypher("MATCH (n")


def test_a_panic_in_the_embedded_engine_is_an_error():
    with graphrec.open() as g:
        g.load_ratings(pd.DataFrame({"user": range(400), "item": "hub"}))
        try:
            assert len(g.cypher("MATCH (a:User)-->(x)<--(b:User) RETURN a.id, b.id")) == 400 * 399
        except graphrec.DatabaseError as error:
            assert "embedded engine failed" in str(error)
        assert g.info()["ratings"] == 400


@pytest.mark.parametrize("model", ["default", "htcf", "two-layer"])
def test_a_fresh_build_answers_as_it_does_once_read_back(g, model):
    Shape(ratings="mixed", groups="visits", events="typed").load(g).build(model)

    def answers():
        ratings = [] if model == "two-layer" else [g.predict(f"u{k}", "sku3") for k in range(5)]
        return (
            [g.recommend(f"u{k}", session=["sku2"]).rows() for k in range(5)],
            g.similar("sku1").rows(),
            ratings,
        )

    assert g._facts.learned("Item")
    fresh = answers()
    g._facts.clear()
    assert answers() == fresh


def test_reasons_are_the_same_whether_read_at_once_or_after_other_lists():
    with graphrec.open() as g:
        Shape().load(g).build()
        asked = [{"user": "u1"}, {"basket": ["sku1", "sku7"]}, {"user": "u2", "n": 40, "repeats": True}]
        at_once, later = (
            [g.recommend(**each).rows() for each in asked],
            [g.recommend(**each) for each in asked],
        )
        assert [each.rows() for each in later] == at_once
