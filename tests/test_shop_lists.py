"""Bought together, buy again, trending and audiences."""

import numpy as np
import pandas as pd
import pytest
from graphs import NOON, ids, load_films, load_shop, load_site, table

import graphrec
from graphrec import sample

DAY = 86_400
SKUS = sample.products().set_index("title")["sku"]


@pytest.fixture(scope="module")
def shop():
    with graphrec.open() as g:
        load_shop(g, 400).build()
        yield g


def bought(*rows):
    """Each of user, item and day is an order of its own."""
    lines = table("user item time", *rows)
    return lines.assign(time=NOON + lines["time"] * DAY, order=[" ".join(map(str, row)) for row in rows])


@pytest.mark.parametrize("customers", [40, 400])
def test_a_product_gets_what_goes_with_it_before_its_rivals(customers):
    with graphrec.open() as g:
        load_shop(g, customers).build()
        for product, complement in (
            ("Teapot", "Tea Cosy"),
            ("Cafetiere", "Mug"),
            ("Picnic Basket", "Blanket"),
        ):
            results = g.recommend(basket=SKUS[f"Meadow {product}"], n=3, deny="POST")
            assert results[0].title == f"Meadow {complement}"
            assert results[0].reasons[0].endswith(f"orders held both Meadow {product} and this")
            assert not any(product in each.title for each in results)


@pytest.mark.parametrize("model", ["default", "htcf", "two-layer"])
def test_a_baskets_order_and_its_repeated_lines_do_not_matter(g, model):
    load_shop(g, 40).build(model)
    basket = ["MEA-01", "HAR-06", "ORC-09", "MEA-04"]
    results = g.recommend(basket=basket)
    assert len(results) == 10
    assert results == g.recommend(basket=[*basket[::-1], "MEA-01", "unknown"])


def test_what_is_in_the_basket_is_not_offered_and_not_called_bought(shop):
    own = ids(shop.recommend("c1", repeats="only"))
    results = shop.recommend("c1", n=99, basket=[own[0], "WIN-11"], repeats=True)
    assert set(ids(results)) == {*SKUS, "POST"} - {own[0], "WIN-11"}
    reasons = [reason for each in shop.recommend(basket="WIN-11", n=99) for reason in each.reasons]
    assert not [reason for reason in reasons if "you bought" in reason]


def test_buying_again_lists_all_that_was_kept_and_nothing_else(g):
    load_shop(g, 40).build()
    g.load_events(
        table(
            "user item event",
            *(("ann", item, "purchase") for item in ("MEA-01", "MEA-03", "MEA-04", "MEA-05")),
            *(("ann", "MEA-04", "return"), ("ann", "MEA-05", "dislike"), ("ann", "MEA-06", "view")),
        )
    )
    results = g.recommend("ann", repeats="only")
    assert sorted(ids(results)) == ["MEA-01", "MEA-03"]
    assert [each.reasons for each in results] == [("you bought this",)] * 2
    assert g.recommend("nobody", repeats="only") == []
    lists = g.recommend_many(["c1", "nobody", "ann"], repeats="only")
    assert lists["item"].tolist() == ids(g.recommend("c1", repeats="only") + results)


@pytest.mark.parametrize("customers", [3, 400])
def test_what_is_due_comes_before_what_was_just_bought(customers):
    def habit(user, item, last):
        return [(user, item, last - 30 * k) for k in range(4)]

    with graphrec.open() as g:
        load_shop(g, customers)
        for user, due, fresh in (("ann", "MEA-03", "MEA-08"), ("bob", "MEA-08", "MEA-03")):
            g.load_events(bought(*habit(user, due, 208), *habit(user, fresh, 237)))
        g.build()
        ann, bob = (g.recommend(user, repeats="only", time=NOON + 238 * DAY) for user in ("ann", "bob"))
    assert ids(ann) == ids(bob)[::-1] == ["MEA-03", "MEA-08"]
    assert ann[0].reasons == (
        "you bought this 4 times",
        "you last bought it on 10 Jan 2026, with 30 days between on average",
    )


def seasons():
    """`old` sold most, long ago. `new` sells now, and one customer buys `bulk` every hour."""
    return bought(
        *((f"a{k}", "old", k % 20) for k in range(60)),
        *((f"b{k}", "new", 300 + k % 5) for k in range(12)),
        *(("wholesaler", "bulk", 303 + k / 24) for k in range(40)),
    )


def test_what_many_took_lately_is_trending_and_greets_a_new_visitor(g):
    g.load_events(seasons())
    g.load_items(table("item category", ("old", "A/B"), ("new", "C"), ("bulk", "C"), ("unsold", "A")))
    g.build()
    results = g.trending()
    assert (
        ids(results)
        == ids(g.recommend("stranger"))
        == ids(g.recommend(session=[]))
        == ["new", "bulk", "old", "unsold"]
    )
    assert (results[0].reasons, results[0].reasons[0].support) == (
        ("12 people bought it since 2 Apr 2026",),
        12,
    )
    assert results[2].reasons == ("60 people bought it",)
    assert ids(g.trending(category="A")) == ["old", "unsold"]


def test_a_trend_follows_loads_with_no_build_and_ignores_a_mistyped_date(g):
    g.load_events(seasons())
    g.build()
    g.load_events(bought(("typo", "old", 30_000), *((f"c{k}", "newer", 306) for k in range(20))))
    before = g.trending()
    assert ids(before)[:2] == ["newer", "new"]
    g.build()
    assert g.trending() == before


def test_with_no_times_the_best_sellers_are_trending_and_dislikes_do_not_count():
    with graphrec.open() as g:
        g.load_ratings(
            table(
                "user item rating",
                *((k, "bad", 1) for k in range(9)),
                *((k, "good", 5) for k in range(3)),
                (0, "rare", 5),
            )
        )
        g.build()
        assert ids(g.trending()) == ["good", "rare", "bad"]


def test_pages_trend_too(tmp_path):
    with graphrec.open() as g:
        load_site(g, tmp_path).build()
        assert (pages := ids(g.trending()))[0] == "/"
        load_films(g).build()
        assert ids(g.trending(pages=True)) == pages != ids(g.trending())


def test_an_audiences_scores_are_chances_that_later_orders_bear_out():
    orders = sample.orders(1500).dropna()
    later = orders["time"] > orders["time"].quantile(0.88)
    buyers = orders[later].groupby("sku")["customer"].agg(set)
    with graphrec.open() as g:
        g.load_events(orders[~later])
        g.build("htcf")
        found = [(sku, each) for sku in SKUS[:48] if sku in buyers for each in g.audience(sku, 2000)]
    scores = pd.DataFrame(
        [(each.score, each.id in buyers[sku]) for sku, each in found], columns=["said", "was"]
    )
    bands = scores.groupby(np.digitize(scores["said"], [0.02, 0.1, 0.4])).mean()
    assert len(bands) == 4
    assert bands["was"].is_monotonic_increasing
    assert bands["was"].tolist() == pytest.approx(bands["said"].tolist(), rel=0.5, abs=0.005)


def test_an_audience_takes_users_filters_and_leaves_out_those_who_dislike_it(g):
    load_shop(g, 60).build()
    orders = sample.orders(60).dropna()
    everyone, takers = set(orders["customer"]), set(orders.query("sku == 'MEA-08'")["customer"])
    first, second, *_ = ranked = ids(g.audience("MEA-08"))
    assert set(ranked) == everyone and first in takers
    assert set(ids(g.audience("MEA-08", repeats=False))) == everyone - takers
    assert set(ids(g.audience("MEA-08", repeats="only"))) == takers
    assert ids(g.audience("MEA-08", 2, allow=ranked[:9], deny=second)) == [first, ranked[2]]
    g.load_events(table("user item event", (first, "MEA-08", "dislike")))
    assert first not in ids(g.audience("MEA-08"))
    with pytest.raises(graphrec.InputError, match="no item 'MEA-99'"):
        g.audience("MEA-99")


def test_a_film_is_offered_to_those_who_have_not_seen_it_and_a_new_one_to_its_genres_fans():
    ratings = sample.ratings(150)
    horror = (
        ratings[ratings["item"].astype(int).between(21, 40) & (ratings["rating"] >= 3)].groupby("user").size()
    )
    with graphrec.open() as g:
        load_films(g, 150).build()
        assert not set(ids(g.audience(21))) & set(ratings.query("item == '21'")["user"])
        g.load_items(table("item genres", ("fresh", "Sci-Fi/Horror")))
        assert horror.reindex(ids(g.audience("fresh", 20)), fill_value=0).mean() > 1.5 * horror.sum() / 150


@pytest.mark.parametrize(
    "rows",
    [
        table("user item", (1, 1)),
        table("session item", (1, 1), (1, 2)),
        table("user item event", (1, 1, "dislike")),
    ],
)
def test_every_list_answers_on_next_to_nothing(rows):
    with graphrec.open() as g:
        g.load_events(rows)
        g.build()
        assert [bool(each.reasons) for each in g.trending()] == [True] * rows["item"].nunique()
        assert g.audience(1) == []
        assert len(g.recommend(basket=1)) == len(g.similar_many(1)) == rows["item"].nunique() - 1


def test_evaluate_measures_baskets_and_buying_again(shop):
    baskets = shop.evaluate("baskets", n=3).set_index("model")["hit_rate"]
    assert baskets["default"] > 1.5 * baskets["trending"]
    assert baskets["order-cosine"] > baskets["trending"]
    again = shop.evaluate("ranking", ["default", "buy-again"], split="order", repeats="only")
    assert again["ndcg"][0] > again["ndcg"][1]
    with graphrec.open() as g, pytest.raises(graphrec.InputError, match="no order"):
        load_films(g).evaluate("baskets")


def test_a_product_that_nobody_has_bought_gets_what_goes_with_its_kind():
    new = table("sku title category", ("NEW", "Meadow Large Teapot", "Tea/Pots"))
    with graphrec.open() as g:
        load_shop(g, 400).load_items(new)
        g.build()
        assert "Cosy" in g.recommend(basket="NEW", deny="POST")[0].title


def test_markup_and_boilerplate_do_not_make_products_alike():
    titles = ["Oak Desk", "Oak Desk Drawer", "Wool Scarf", "Brass Bell", "Clay Vase"]
    plain = "<p class='note'>Free delivery&nbsp;and returns.</p>"
    items = pd.DataFrame({"item": titles, "title": titles, "description": [plain, "", plain, "", ""]})
    items["description"] += [" ".join(f"word{k}x{j}" for j in range(30)) for k in range(5)]
    with graphrec.open() as g:
        g.load_items(items)
        g.load_events(bought(("ann", "Brass Bell", 0), ("bob", "Clay Vase", 1)))
        g.build()
        assert g.similar("Oak Desk")[0].id == "Oak Desk Drawer"


def test_reasons_name_no_denied_item_and_nothing_that_most_items_share():
    with graphrec.open() as g:
        load_shop(g, 120).load_items(sample.products().assign(brand="Own").reindex(range(len(SKUS))))
        g.load_items(table("sku title", ("POST", "Postage")))
        g.build()
        g.rules(deny=["POST"])
        lists = [
            *(g.recommend(f"c{k}") for k in range(1, 60)),
            *map(g.audience, SKUS[:9]),
            *map(g.similar, SKUS),
        ]
        told = [reason for results in lists for each in results for reason in each.reasons]
        assert len(told) > 1000
        assert not [reason for reason in told if "Postage" in reason or "brand Own" in reason]


def test_an_opt_out_holds_in_any_case_and_an_unknown_value_is_warned_of(shop, caplog):
    first = shop.audience("MEA-08")[0].id
    assert first not in ids(shop.audience("MEA-08", deny=[first.upper()]))
    assert shop.trending(where="brand=Acne") == []
    assert "No item has the brand 'Acne'. The closest are 'Acme'" in caplog.text
