"""Conditions, caps and stored rules."""

import operator
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from graphs import ids, load_shop, load_site, table
from hypothesis import given, settings
from hypothesis import strategies as st

import graphrec
from graphrec import limits, sample

NO_RULES = {"where": [], "deny": [], "per_category": None, "boost": {}, "pages": {}}
OPERATORS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def catalogue():
    """More items than the ranker scores, with gaps in every column, and some in two categories or in none."""
    random, sold = np.random.default_rng(0), sample.products()
    more = pd.DataFrame({"sku": [f"x{k}" for k in range(240)]}).assign(
        title=lambda t: "Thing " + t["sku"],
        category=random.choice(
            ["Sale", "Sale|Tea/Pots", "Home", "Home/Candles", None], 240, p=[0.6, 0.1, 0.1, 0.1, 0.1]
        ),
        brand=random.choice(["Acme", "Acme|Bolt", "Dent", None], 240),
        price=random.choice([1, 8.99, 20, 50, np.nan], 240),
        stock=random.choice([0, 1, 9, np.nan], 240),
    )
    items = pd.concat([sold, more, table("sku", ("POST",))]).set_index("sku")
    return items.assign(year=random.choice([1999, 2005, 2020, np.nan], len(items)))


ITEMS, ORDERS = catalogue(), sample.orders(60)
FILED = ITEMS["category"].fillna("").map(lambda text: set(filter(None, text.split("|")))).to_dict()


def meeting(name, comparison, value):
    if comparison == "!=":
        return set(ITEMS.index) - meeting(name, "=", value)
    if name == "category":
        return {id for id, own in FILED.items() if any(value in path.split("/") for path in own)}
    if name == "brand":
        return {id for id, own in ITEMS["brand"].dropna().items() if value in own.split("|")}
    return set(ITEMS.index[OPERATORS[comparison](ITEMS[name], value)])


def typed(conditions):
    return ["".join(map(str, each)) for each in conditions]


comparisons, equalities = st.sampled_from([*OPERATORS, "!="]), st.sampled_from(["=", "!="])
conditions = st.one_of(
    st.tuples(st.sampled_from(["price", "stock"]), comparisons, st.sampled_from([0, 1, 8.99, 20])),
    st.tuples(st.just("year"), comparisons, st.sampled_from([1999, 2005])),
    st.tuples(st.just("brand"), equalities, st.sampled_from(["Acme", "Bolt", "Dent"])),
    st.tuples(st.just("category"), equalities, st.sampled_from(["Sale", "Tea", "Home", "Candles"])),
)
limitations = st.fixed_dictionaries(
    {
        "where": st.lists(conditions, max_size=2),
        "deny": st.lists(st.sampled_from(list(ITEMS.index[:70])), max_size=20),
        "per_category": st.none() | st.integers(1, 3),
    }
)


@pytest.mark.parametrize("model", ["default", "htcf"])
def test_no_list_breaks_a_filter_or_a_rule_or_is_short_while_allowed_items_remain(g, model):
    g.load_events(ORDERS)
    g.load_items(ITEMS.reset_index(), attributes="year")
    g.build(model)
    own = set(ORDERS.query("customer == 'c2'")["sku"])

    @settings(max_examples=40)
    @given(
        limitations,
        limitations,
        st.dictionaries(conditions, st.sampled_from([0.001, 0.5, 1.5, 1000]), max_size=2),
        st.sampled_from([1, 10, 70, 400]),
        st.sampled_from([0, 0, 0.5]),
    )
    def check(rules, asked, boost, n, diversity):
        g.rules(
            **rules | {"where": typed(rules["where"])},
            boost=dict(zip(typed(boost), boost.values(), strict=True)),
        )
        allowed = set(ITEMS.index).intersection(*(meeting(*each) for each in rules["where"] + asked["where"]))
        allowed -= {*rules["deny"], *asked["deny"]}
        cap = min(rules["per_category"] or 999, asked["per_category"] or 999)
        options = asked | {"where": typed(asked["where"]), "n": n}
        varied = options | {"diversity": diversity * (n <= 10)}
        lists = [
            (ids(g.recommend("c2", **varied)), allowed - own),
            (ids(g.recommend("c2", repeats=True, **options)), allowed),
            (ids(g.recommend("c2", repeats="only", **varied)), allowed & own),
            (ids(g.recommend("nobody", **options)), allowed),
            (ids(g.recommend(session=["MEA-01"], basket="x1", **options)), allowed - {"MEA-01", "x1"}),
            (ids(g.recommend(history={"MEA-01": 1}, **options)), allowed - {"MEA-01"}),
            (ids(g.trending(**varied)), allowed),
            (ids(g.similar("MEA-03", **options)), allowed - {"MEA-03"}),
            (g.recommend_many(["c1", "c2"], **options).query("user == 'c2'")["item"].tolist(), allowed - own),
            *(
                (
                    g.similar_many(["x2", "x3"], together=together, **options)
                    .query("item == 'x3'")["neighbour"]
                    .tolist(),
                    allowed - {"x3"},
                )
                for together in (False, True)
            ),
        ]
        for listed, possible in lists:
            held = Counter(category for id in listed for category in FILED[id])
            assert len(set(listed)) == len(listed) <= n
            assert set(listed) <= possible
            assert max(held.values(), default=0) <= cap
            left = [id for id in possible - set(listed) if all(held[each] < cap for each in FILED[id])]
            assert len(listed) == n or not left

    check()


@pytest.fixture(scope="module")
def goods():
    with graphrec.open() as g:
        g.load_items(
            table(
                "item title price brand Fair-Trade code released category",
                ("a", "Tea", "£19.99", "Acme & Sons", "TRUE", "007", "2024-03-01", "Food/Tea"),
                ("b", "Mug", 0.5, "O'Neil", "no", "7", "2025-01-31T10:00:00Z", "Home"),
                ("c", None, None, None, None, "A=1", None, None),
            ).astype({"price": "str"}),
            attributes=["Fair-Trade", "code", "released"],
        )
        g.build()
        yield g


@pytest.mark.parametrize(
    ("condition", "met"),
    [
        *((" Price  <= 19.99 ", "ab"), ("price<19.99", "b"), ("price==.5", "b"), ("price!=0.50", "ac")),
        *(("price≥1", "a"), ("price=0.5|19.99", "ab"), ("brand=acme & sons", "a"), ('brand="O\'Neil"', "b")),
        *(("brand!=O'Neil", "ac"), ("brand=Bolt|O'Neil", "b"), ("brand=Nobody", ""), ("title=mug", "b")),
        *(("fair_trade=true", "a"), ("Fair Trade=0", "b"), ("fair-trade!=yes", "bc"), ("id=a|c", "ac")),
        *(("code=007", "a"), ("code=7.0", "b"), ("code=A=1", "c"), ("released>=2025-01-01", "b")),
        *(("category=food", "a"), ("category=Food > Tea", "a"), ("category!=Tea|Home", "c")),
        ("brand=x' OR 1=1 WITH 1 AS x MATCH (n) DETACH DELETE n //", ""),
    ],
)
def test_a_condition_is_read_as_people_type_it(goods, condition, met):
    assert "".join(sorted(ids(goods.trending(where=condition)))) == met


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"where": "colour=red"}, "'colour'. They have: brand, category, code, fair trade, id, price"),
        ({"where": "stock>0"}, "'stock'"),
        *(
            ({"where": text}, f"{text!r} is not a condition")
            for text in ("price", "price=>2", "price<", "<2", "a=~b")
        ),
        ({"where": "price<cheap"}, "'price<cheap': price is compared with a plain number"),
        ({"where": "price<nan"}, "plain number"),
        ({"where": "brand<5"}, "'brand<5': brand holds text"),
        ({"where": "released>2024"}, "plain date"),
        ({"where": "category>Tea"}, "only = and !="),
        ({"where": "category=Hom"}, "Did you mean 'Home'"),
        ({"where": "brand=Acme and price<20"}, "each condition by itself"),
        ({"where": {"brand": "Acme"}}, "list of conditions"),
        ({"where": [20]}, "is text"),
        ({"where": ["price<20"] * (limits.CONDITIONS + 1)}, "limit"),
        ({"where": "brand=" + "x" * limits.ID_BYTES}, "limit"),
        ({"deny": "a,b"}, "several ids"),
        *(({"per_category": cap}, "per_category must be") for cap in (-1, 1.5, "2", True)),
    ],
)
def test_a_bad_filter_or_rule_is_named_and_stores_nothing(goods, options, cause):
    for verb in (goods.trending, goods.rules):
        with pytest.raises(graphrec.InputError, match=cause):
            verb(**options)
    assert goods.rules() == NO_RULES


@pytest.mark.parametrize(
    "boost", [["price<2"], {"price<2": 0}, {"price<2": "2"}, {"price<2": np.nan}, {"Sale": 2}]
)
def test_a_bad_boost_is_refused(goods, boost):
    with pytest.raises(graphrec.InputError):
        goods.rules(boost=boost)


@pytest.mark.parametrize("model", ["default", "htcf"])
def test_a_boost_lifts_from_any_depth_and_keeps_the_rest_in_order(model):
    with graphrec.open() as g:
        g.load_events(ORDERS)
        g.load_items(ITEMS.reset_index())
        g.build(model)
        for ask in (lambda n: g.recommend("c2", n), lambda n: g.similar("MEA-03", n), g.trending):
            g.rules(boost=None)
            before = ask(12)
            g.rules(boost={f"id={before[11].id}": 1000, f"id={before[0].id}": 0.001})
            assert ids(ask(3)) == ids([before[11], before[1], before[2]])


def test_a_boost_multiplies_the_odds():
    with graphrec.open() as g:
        load_shop(g).build()
        before = {each.id: each.score for each in g.recommend("c2", 99)}
        g.rules(boost={"brand=Bolt": 1.5, "price<10": 2})
        for each in g.recommend("c2", 99):
            factor = 1.5 ** (ITEMS["brand"][each.id] == "Bolt") * 2 ** (ITEMS["price"][each.id] < 10)
            assert each.score == pytest.approx(before[each.id] + np.log(factor), abs=1e-4)


def test_rules_survive_loads_builds_and_backups_and_change_by_kind(address, tmp_path, caplog):
    rules = {"where": ["stock>0"], "deny": ["POST"], "per_category": 1, "boost": {"category=Home": 1.5}}
    with graphrec.open(address) as g:
        assert load_shop(g, 30).rules(**rules) == (rules := rules | {"pages": {}})
        load_shop(g, 40).build()
        g.backup(tmp_path / "backup")
    with graphrec.open(address) as g, graphrec.open() as copy:
        copy.restore(tmp_path / "backup")
        assert g.rules() == copy.rules() == g.info()["rules"] == rules
        assert len(g.trending(99)) == len(copy.trending(99)) == 12
        assert g.rules(deny="MEA-01", per_category=None) == rules | {"deny": ["MEA-01"], "per_category": None}
        assert "No longer in force, under deny: 'POST'" in caplog.text
        assert g.rules(**NO_RULES) == NO_RULES
        assert len(g.trending(99)) == 61


def test_new_stock_and_prices_count_in_the_next_query_and_leave_the_build_fresh(g):
    load_shop(g, 40).build()
    g.rules(where="stock>0")
    first, second, third = ids(g.recommend("c1", 3))
    g.load_items(table("sku stock price", (first, 0, 5), (second, 3, 999), (third, 3, 5)))
    assert ids(g.recommend("c1", 2)) == [second, third]
    assert ids(g.recommend("c1", 1, where="price<100")) == [third]
    assert not g.info()["models"]["items"]["stale"]


def test_rules_bind_pages_but_stock_is_not_asked_of_them(g, tmp_path):
    load_site(load_shop(g, 20), tmp_path).build()
    g.rules(where=["stock>0", "category!=herbs"], deny="https://example.com/shop/checkout/", per_category=2)
    for results in (g.recommend(session=["/"], n=99), g.similar(page="/", n=99), g.trending(99, pages=True)):
        folders = Counter(id.rpartition("/")[0] for id in ids(results) if id.count("/") > 1)
        assert folders == {"/guides": 2, "/plants": 2, "/plants/vegetables": 2, "/shop": 2}
        assert "/shop/checkout" not in ids(results)
    assert len(g.trending()) == 10


def test_a_rule_whose_subject_has_left_the_catalogue_still_binds(g):
    g.load_items(table("item category stock", ("a", "Old", 1), ("b", "Hidden", 1), ("c", "Shown", 1)))
    g.build()
    g.rules(where="category!=Old|Hidden")
    g.load_items(table("item category", ("a", "Shown")))
    assert ids(g.trending()) == ["a", "c"]
    g.rules(where="category=Hidden")
    g.load_items(table("item category", ("b", "Shown")))
    assert g.trending() == []
