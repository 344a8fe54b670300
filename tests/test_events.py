"""A shop's orders and clicks, from the rows to the lists."""

import numpy as np
import pandas as pd
import pytest
from graphs import contents, ids, rows, table
from hypothesis import given, settings
from hypothesis import strategies as st
from shapes import Shape, covering

import graphrec
from graphrec import limits
from graphrec.data.events import event_name

T = 1_700_000_000
LINES = "MATCH (s:Session)-[e]->(i:Item) RETURN s.id, type(e), i.id, e.quantity ORDER BY s.id, i.id, type(e)"


def counts(report):
    return report.added, report.updated, report.unchanged, report.skipped


def history(g, user):
    """What the models are given for a user."""
    own, items = g._facts.people("Item").of([user]), g._facts.catalogue("Item").ids
    return [
        (own.name(event), items[item]) for event, item in zip(own.events.tolist(), own.items, strict=True)
    ]


def test_an_export_of_orders_loads_as_it_is(g, tmp_path):
    (path := tmp_path / "orders.csv").write_text(
        "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID\n"
        "1,A,Teacup,2,2024-01-05 10:00,2.5,17.0\n1,B,Saucer,1,2024-01-05 10:00,1.5,17.0\n"
        "2,A,Teacup,1,2024-01-06 10:00,2.5,\nC3,B,damaged,-1,2024-01-07 10:00,1.5,17.0\n"
    )
    report = g.load_events(path)
    assert (report.events, report.guests, report.left_out) == (
        {"purchase": 3, "return": 1},
        1,
        ("UnitPrice",),
    )
    assert rows(g, LINES) == [
        ("order:1", "BOUGHT", "A", 2),
        ("order:1", "BOUGHT", "B", 1),
        ("order:2", "BOUGHT", "A", 1),
        ("order:C3", "RETURNED", "B", 1),
    ]
    assert rows(g, "MATCH (i:Item) RETURN i.id, i.title ORDER BY i.id") == [("A", "Teacup"), ("B", "Saucer")]
    assert history(g, "17") == [("purchase", "A")]
    assert g.cypher("user_events", user="17")["event"].tolist() == ["RETURNED", "BOUGHT", "BOUGHT"]
    assert [g.info()[what] for what in ("users", "orders", "pages")] == [1, 3, 0]


@pytest.mark.parametrize("shape", covering("tiny", 1, seed=0), ids=str)
def test_loading_again_or_in_overlapping_parts_changes_nothing(g, shape):
    events = shape.rows()
    g.load_events(events[events["user"] == "u1"])
    shape.load(g).build()
    before = contents(g, ignoring=())
    assert counts(g.load_events(events))[:2] == (0, 0)
    assert contents(g, ignoring=()) == before
    assert not g.info()["models"]["items"]["stale"]
    with graphrec.open() as whole:
        assert contents(shape.load(whole), built=False) == contents(g, built=False)


def test_a_second_order_on_the_same_date_is_a_second_event(g):
    for order in (1, 2):
        assert counts(g.load_events(table("user order item time", (7, order, "a", "2024-01-05")))) == (
            1,
            0,
            0,
            0,
        )
    assert history(g, "7") == [("purchase", "a")] * 2


@pytest.mark.parametrize(
    "undo",
    [
        lambda g: g.forget(order=2),
        lambda g: g.load_events(
            table("user order item status", (7, 2, "a", "Cancelled"), (7, 2, "b", "Cancelled"))
        ),
        lambda g: g.load_events(table("user order item event", (7, 2, "a", "cancel"), (7, 2, "b", "refund"))),
    ],
    ids=["forget", "status", "event"],
)
def test_a_cancelled_order_can_be_taken_back(g, undo):
    g.load_events(table("user order item", (7, 1, "a"), (7, 2, "a"), (7, 2, "b")))
    undo(g)
    assert history(g, "7") == [("purchase", "a")]


def test_replace_takes_out_the_lines_that_an_order_no_longer_has(g):
    g.load_events(table("user order item", (7, 1, "a"), (7, 1, "b"), (7, 2, "c")))
    g.load_events(table("user order item", (7, 1, "a")), existing="replace")
    assert history(g, "7") == [("purchase", "a"), ("purchase", "c")]


@settings(max_examples=40)
@given(st.lists(st.integers(-4, 4).filter(bool), min_size=1, max_size=6))
def test_a_return_cancels_that_much_of_the_purchases_before_it(quantities):
    left = []
    for quantity in quantities:
        while quantity < 0 and left:
            quantity += left.pop()
        left += [quantity] * (quantity > 0)
    with graphrec.open() as g:
        g.load_events(
            table("user item quantity time", *((7, "a", n, T + k) for k, n in enumerate(quantities)))
        )
        assert history(g, "7") == [("purchase", "a")] * len(left)


def test_a_refund_that_is_told_twice_leaves_an_earlier_order_alone(g):
    lines = (7, 1, "a", 1, "paid", T), (7, 2, "a", 1, "refunded", T + 1), (7, 2, "a", -1, "refunded", T + 2)
    g.load_events(table("user order item quantity status time", *lines))
    assert history(g, "7") == [("purchase", "a")]


def test_the_views_that_led_to_a_returned_purchase_count_for_others_but_not_for_the_buyer(g):
    events = (
        "view a",
        "view b",
        "view c",
        "purchase a",
        "purchase b",
        "purchase b",
        "return a",
        "return b",
        "cart a",
    )
    g.load_events(
        table("user event item time", *((7, *each.split(), T + k) for k, each in enumerate(events)))
    )
    assert history(g, "7") == [("view", "b"), ("view", "c"), ("purchase", "b"), ("cart", "a")]
    assert len(g._facts.people("Item").rows.items) == 5


def test_someone_who_only_returned_goods_is_not_told_that_they_chose_them(g):
    Shape("tiny").load(g).load_events(table("user order item quantity", ("back", "C1", "sku0", -3)))
    g.build()
    results = g.recommend("back")
    assert results == g.recommend("nobody")
    assert not [reason for each in results for reason in each.reasons if reason.via or "you" in reason]


@pytest.mark.parametrize("nobody", ["NULL", "\\N", "NA", ""])
def test_a_mark_for_nobody_among_numbered_users_makes_guests(g, tmp_path, nobody):
    (path := tmp_path / "rows.csv").write_text(f"user,item\n1,a\n2,b\n{nobody},a\n{nobody},b\n{nobody},b\n")
    assert g.load_ratings(path).guests == 3
    assert counts(g.load_ratings(path)) == (0, 0, 5, 0)
    assert rows(g, "MATCH (u:User) RETURN u.id ORDER BY u.id") == [("1",), ("2",)]
    assert np.diff(g._facts.people("Item").rows.starts).tolist() == [1] * 5


def test_among_names_na_is_a_name(g):
    assert g.load_ratings(table("user item", ("NA", 1), ("Ann", 1), ("Bo", 2))).guests == 0


def test_a_visit_belongs_to_whoever_signs_in_during_it(g):
    g.load_events(table("session user item event", ("s", None, "a", "view"), ("s", 7, "b", "purchase")))
    assert history(g, "7") == [("view", "a"), ("purchase", "b")]
    g.forget(user=7)
    assert rows(g, LINES) == []


def test_orders_that_each_user_numbers_from_one_stay_apart(g):
    g.load_events(table("user order item", (1, 1, "a"), (2, 1, "b")))
    g.load_events(table("user order item", (3, 1, "c"), (2, 1, "b")))
    assert [history(g, user) for user in "123"] == [[("purchase", item)] for item in "abc"]


def test_an_option_names_the_values_that_mean_unrated(g, tmp_path):
    (path := tmp_path / "rows.csv").write_text("user,item,rating\n1,a,-1\n1,b,8\n1,c,n/a\n")
    g.load_ratings(path, unrated=[-1, "n/a"])
    assert sorted(history(g, "1")) == [("choose", "a"), ("choose", "c"), ("rate", "b")]


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("view", "View|view_item|Product Viewed|pv|detail-page-view|click"),
        ("cart", "add_to_cart|addtocart|Product Added|cart"),
        ("purchase", "buy|transaction|Order Completed|PURCHASED"),
        ("return", "refund|Returned"),
        ("dislike", "thumbs_down|not interested"),
        ("remove_from_cart", "Remove_From_Cart"),
    ],
)
def test_the_usual_spellings_are_understood(name, spellings):
    assert set(map(event_name, spellings.split("|"))) == {name}


def test_too_many_kinds_of_event_are_refused():
    with graphrec.open() as g, pytest.raises(graphrec.InputError, match="event=none"):
        g.load_events(pd.DataFrame({"user": 1, "item": 1, "event": range(limits.EVENT_KINDS + 1)}))


def test_only_target_events_and_dislikes_bar_an_item(g):
    kinds = ("view", "cart", "purchase", "dislike", "share")
    g.load_events(table("user item event", *((1, kind, kind) for kind in kinds)))
    g.build()
    assert sorted(ids(g.recommend(1))) == ["cart", "share", "view"]
    g.build(target=["Add to cart", "share"])
    g.build()
    assert sorted(ids(g.recommend(1))) == ["purchase", "view"]
    with pytest.raises(graphrec.InputError, match="The events are: cart, purchase, share, view"):
        g.build(target="rent")
    assert g.info()["events"] == dict.fromkeys(sorted(kinds), 1)


def test_what_an_unknown_event_is_worth_is_learned():
    random, events = np.random.default_rng(0), []
    for user in range(400):
        wanted, other, usual = random.permutation(60)[:3]
        moment = T + user * 1000
        events += [(user, usual, "purchase", moment), (user, wanted, "zap", moment + 1)]
        events += [(user, other, "blip", moment + 1), (user, wanted, "purchase", moment + 2)]
    with graphrec.open() as g:
        g.load_events(table("user item event time", *events))
        g.build()
        g.load_events(
            table("user item event time", *(("new", k, e, moment) for k, e in ((1, "blip"), (2, "zap"))))
        )
        assert g.recommend("new")[0].id == "2"


def test_clicked_products_are_the_catalogues_items(g):
    shape = Shape(groups="visits")
    g.load_events(shape.rows()[["session", "item", "time"]])
    g.load_items(shape.items())
    g.build()
    results = g.recommend(session=["sku0"], category="teacup", deny="sku6")
    assert g.info()["pages"] == 0
    assert all(each.title.startswith("Teacup") and each.id not in ("sku0", "sku6") for each in results)
    g.forget(item=results[0].id)
    assert results[0].id not in ids(g.recommend(session=["sku0"], n=99))


def test_one_query_joins_a_user_a_history_and_a_live_session(g):
    Shape(groups="visits", events="typed").load(g).build()
    results = g.recommend("u0", history={"sku1": 5}, session=["sku2", "sku8"], n=99)
    vias = {int(reason.via[3:]) % 6 for each in results for reason in each.reasons if reason.via}
    assert vias >= {0, 1, 2}
    assert not {"sku1", "sku2", "sku8"} & set(ids(results))


def test_items_keep_their_text_and_the_types_of_their_attributes(g):
    columns = "sku name description brand price stock url image organic weight code cost"
    row = ("a", "Tea", "Green tea.", "Acme", 4.5, 3, "/tea", "/tea.png", True, 0.25, "007", 1)
    assert g.load_items(table(columns, row), attributes=["organic", "weight", "code"]).left_out == ("cost",)
    assert rows(g, "MATCH (i:Item) RETURN i.title, i.text, i.price, i.stock, i.url, i.image") == [
        ("Tea", "Green tea.", 4.5, 3, "/tea", "/tea.png")
    ]
    assert rows(g, "MATCH (a:Attribute) RETURN a.kind, a.number, a.boolean ORDER BY a.kind") == [
        ("brand", None, None),
        ("code", None, None),
        ("organic", None, True),
        ("weight", 0.25, None),
    ]


def test_a_catalogues_title_outranks_that_of_an_orders_line(g):
    g.load_items(table("item title", ("a", "Green teacup")))
    g.load_events(table("order item title", (1, "a", "TEACUP GRN"), (1, "b", "SAUCER")))
    assert rows(g, "MATCH (i:Item) RETURN i.title ORDER BY i.id") == [("Green teacup",), ("SAUCER",)]


def test_events_of_every_type_survive_a_backup(g, tmp_path):
    with graphrec.open() as source:
        for shape in (
            Shape("tiny", "mixed", groups=groups, events="typed") for groups in ("orders", "users")
        ):
            shape.load(source)
        source.build()
        source.backup(tmp_path / "backup")
        g.restore(tmp_path / "backup")
        assert contents(g, ignoring=()) == contents(source, ignoring=())
        assert g.recommend("u0") == source.recommend("u0")


def reordered(events, seed):
    """Any order but that among the rows of one visit."""
    if "session" in events:
        keys = np.random.default_rng(seed).permutation(events["session"].max() + 1)[events["session"]]
        return events.iloc[np.argsort(keys, stable=True)]
    return events.sample(frac=1, random_state=seed).sort_values(
        ["item", "rating"][seed % 2 * ("rating" in events)]
    )


@pytest.mark.parametrize("shape", covering("small", 1, seed=4), ids=str)
def test_the_same_rows_in_any_order_give_the_same_lists_on_both_databases(neo4j_address, shape):
    answers = []
    for seed, address in enumerate((None, None, neo4j_address)):
        with graphrec.open(address) as g:
            shape.load(g, reordered(shape.rows(), seed) if seed else None)
            answers.append([])
            for model in ("default", "htcf"):
                g.build(model)
                answers[-1] += [g.recommend_many().to_csv(), g.recommend("u0"), g.similar("sku0")]
    assert answers[0] == answers[1] == answers[2]


@pytest.mark.parametrize(
    "more", [{}, {"time": T}, {"order": lambda t: t["user"], "time": lambda t: T + t["user"]}]
)
def test_rows_that_nothing_puts_in_order_are_not_learned_as_a_sequence(more):
    with graphrec.open() as g:
        g.load_ratings(
            table("user item", *((user, user % 9 + k) for user in range(90) for k in range(5))).assign(**more)
        )
        g.build()
        assert rows(g, "MATCH ()-[e:LEADS_TO]->() RETURN count(e)") == [(0,)]


def test_products_that_are_stored_as_pages_are_not_stored_again_as_items(g):
    clicks = table("session sku", (1, "a"), (1, "b"))
    g.load_events(clicks, columns={"page": "sku"})
    with pytest.raises(graphrec.InputError, match="set page=sku"):
        g.load_events(clicks)
    assert counts(g.load_events(clicks, columns={"page": "sku"})) == (0, 0, 2, 0)
    assert g.load_events(clicks, columns={"item": "sku"}).added == 2


def test_a_score_beside_a_page_leaves_it_a_view(g):
    report = g.load_events(table("session page score", (1, "/a", 3), (1, "/b", 9)))
    assert (report.events, report.left_out) == ({"view": 2}, ("score",))


def test_the_two_layer_graph_of_items_sees_a_new_session_at_once(g):
    g.load_events(table("session item", (1, "a"), (1, "b"), (2, "c"), (2, "d"), (3, "d"), (3, "b")))
    g.build("two-layer")
    before = g.recommend(session=["a"], mode="collaborative")
    g.load_events(table("session item", *((k, item) for k in (4, 5, 6) for item in "ac")))
    assert (before[0].id, g.recommend(session=["a"], mode="collaborative")[0].id) == ("b", "c")


@pytest.mark.parametrize(
    ("typed", "other", "decimal", "meant"),
    [
        ("1\N{NO-BREAK SPACE}200", "6", None, 1200),
        ("1.200", "6", ",", 1200),
        ("1.200", "6", ".", 1.2),
        ("1.200", "0.5", None, 1.2),
        ("1.200", "6", None, None),
        ("1,200", "6", None, None),
    ],
)
def test_a_quantity_with_a_mark_for_thousands_is_read_or_refused(tmp_path, typed, other, decimal, meant):
    (path := tmp_path / "orders.csv").write_text(f"order;item;quantity\n1;a;{typed}\n1;b;{other}\n")
    with graphrec.open() as g:
        if meant is None:
            with pytest.raises(graphrec.InputError, match="decimal"):
                g.load_events(path)
        else:
            g.load_events(path, decimal=decimal)
            assert rows(g, LINES)[0][3] == meant


def test_a_status_on_an_orders_first_line_holds_for_all_its_lines(g):
    lines = [(1, "a", "refunded"), (1, "b", None), (2, "c", "paid"), (2, "d", None), (3, "e", "wc-refunded")]
    g.load_events(table("order item status", *lines).assign(user="ann"))
    assert history(g, "ann") == [("purchase", "c"), ("purchase", "d")]


def test_an_order_that_two_sources_date_differently_is_one_order(g):
    order = table("user order item quantity", (7, 1, "a", 2), (7, 1, "b", 1))
    g.load_events(order)
    assert counts(g.load_events(order.assign(time=T))) == (0, 2, 0, 0)
    assert counts(g.load_events(order.assign(time=T + 3))) == (0, 0, 2, 0)
    assert rows(g, "MATCH ()-[e:BOUGHT]->() RETURN e.time") == [(T,), (T,)]
    g.load_events(order.assign(time=T + 3, quantity=5))
    g.load_events(order.assign(time=T, status="cancelled"))
    assert history(g, "7") == []
    assert rows(g, "bought_both", first="a", second="b") == [(0,)]


def test_the_report_tells_of_an_order_that_comes_under_two_users(g):
    assert not g.load_events(table("user order item", ("ann", 1, "a"))).notes
    assert "such as '1'" in g.load_events(table("user order item", ("U77", 1, "a"))).notes[0]


@pytest.mark.parametrize(
    ("orders", "status", "guests"),
    [(2, "wc-completed", 2), (2, "paid", 0), (19, "paid", 0), (20, "paid", 20)],
)
def test_customer_zero_is_a_guest_where_a_shop_means_that(orders, status, guests):
    lines = table("customer_id order_id sku", (5, "x", "a"), *((0, k, "a") for k in range(orders)))
    with graphrec.open() as g:
        assert g.load_events(lines.assign(status=status)).guests == guests


def test_an_order_that_is_not_set_leaves_a_view_in_its_session(g):
    columns = "ga_session_id item_id event_name transaction_id"
    g.load_events(table(columns, (1, "a", "view_item", "(not set)"), (2, "b", "view_item", "(not set)")))
    assert rows(g, LINES) == [("1", "VISITED", "a", None), ("2", "VISITED", "b", None)]


def test_a_column_of_addresses_is_offered_and_not_taken():
    lines = table("Email order_id sku", ("ann@example.com", 1, "a"))
    with graphrec.open() as g:
        assert "user=Email" in g.load_events(lines).notes[0]
        assert g.info()["users"] == 0
        g.load_events(lines, columns={"user": "Email"})
        assert history(g, "ann@example.com") == [("purchase", "a")]


def test_a_live_visit_outweighs_a_customers_past_where_visits_lead_to_orders():
    """Each person keeps to one of ten ranges, but in a third of their visits browses and buys in another."""
    random, events = np.random.default_rng(0), []
    for visit in range(4000):
        user, moment = visit % 800, T + visit * 3600
        own = (user if random.random() < 0.67 else random.integers(10)) % 10 + 10 * random.permutation(20)
        events += [(user, visit, None, own[k], "view", moment + 30 * k) for k in range(3)]
        events += [(user, visit, f"o{visit}", own[3], "purchase", moment + 200)]
    with graphrec.open() as g:
        g.load_events(table("user session order item event time", *events))
        g.build()
        found = [each.id for user in range(0, 200, 10) for each in g.recommend(user, session=[11, 21, 31])]
    assert np.mean([int(id) % 10 == 1 for id in found]) > 0.9


@pytest.mark.parametrize("first", [0, 1])
def test_an_order_from_a_source_with_no_quantities_is_the_same_order(g, first):
    shop = table("user order item quantity time", ("ann", 1, "a", 3, 1e9), ("ann", 1, "b", 1, 1e9))
    sources = [shop, shop.drop(columns="quantity").assign(time=1e9 + 5)]
    for source in (sources[first], sources[1 - first], sources[first]):
        g.load_events(source)
    assert rows(g, "MATCH ()-[e:BOUGHT]->(i) RETURN i.id, e.quantity ORDER BY i.id") == [("a", 3), ("b", 1)]


SHOPIFY_ORDERS = """Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem sku,Cancelled at,Id
#1001,ann@example.com,paid,2026-09-01 10:00:00 +0100,1,tea,,5001
#1001,ann@example.com,,,2,jam,,
#1002,ann@example.com,paid,2026-09-02 10:00:00 +0100,1,mug,2026-09-02 11:00:00 +0100,5002
#1002,ann@example.com,,,1,pot,,
"""


def test_what_an_orders_first_line_says_holds_for_all_and_its_id_needs_no_hash_sign(g, tmp_path):
    (path := tmp_path / "orders.csv").write_text(SHOPIFY_ORDERS.replace("Name,", "NAME,"))
    assert g.load_events(path, columns={"user": "Email"}).events == {"cancel": 2, "purchase": 2}
    assert rows(
        g, "MATCH (:Session)-[e]->(:Item) RETURN count(e.time) AS timed, count(DISTINCT e.time) AS n"
    ) == [(4, 2)]
    analytics = table("user transaction_id item time", ("ann@example.com", 1001, "tea", 1_788_253_300))
    assert g.load_events(analytics).added == 0
    assert g.forget(order="#1001").erased["orders"] == 1
    report = g.load_events(path, columns={"user": "Email", "order": "Id", "time": "none"}, dry_run=True)
    assert "purchases that have no order, and so were bought with nothing else: 2" in report.notes


@pytest.mark.parametrize(
    "marks", [("", "2026-09-02"), ("FALSE", "TRUE"), (0, 1), ("0000-00-00 00:00:00", "yes")]
)
def test_without_statuses_a_cancellation_is_its_own_lines(marks):
    lines = table("user order item is_canceled", ("ann", 1, "tea", marks[0]), ("ann", 1, "jam", marks[1]))
    with graphrec.open() as g:
        assert g.load_events(lines).events == {"cancel": 1, "purchase": 1}


def test_times_that_a_spreadsheet_has_rounded_are_pointed_out(tmp_path):
    (path := tmp_path / "clicks.csv").write_text("user;item;time\nann;tea;1,78829E+15\nann;jam;1,7883E+15\n")
    with graphrec.open() as g:
        assert "a spreadsheet has rounded the times" in str(g.load_events(path))


def test_a_failed_payment_gives_way_to_a_good_status_and_a_refund_does_not(g):
    def after(*statuses):
        for status in statuses:
            g.load_events(table("user order item quantity status", (7, 1, "a", 2, status)))
        return history(g, "7")

    assert after("on-hold", "wc-failed") == []
    g.load_events(table("user order item", (7, 1, "a")))
    assert after() == []
    assert after("completed") == after("wc-failed", "completed") == [("purchase", "a")]
    assert after("refunded", "completed") == []


def test_statuses_are_known_in_other_shops_words_and_the_rest_are_listed():
    off = [
        "Annulé",
        "Remboursé",
        "Erreur de paiement",
        "Storniert",
        "Erstattet",
        "fraud",
        "wc-checkout-draft",
    ]
    lines = [(7, k, "a", 2, 0, status) for k, status in enumerate([*off, "Livré", "Partiellement remboursé"])]
    lines += [(7, 98, "a", 2, 2, "closed"), (7, 99, "a", 2, 1, "Livré")]
    with graphrec.open() as g:
        report = g.load_events(table("user increment_id sku qty_ordered qty_refunded status", *lines))
    assert report.events == {"cancel": len(off) + 1, "purchase": 3}
    assert report.notes == ("statuses that count as bought: Livré, Partiellement remboursé",)


def test_a_line_that_comes_again_with_another_quantity_is_pointed_out():
    with graphrec.open() as g:
        g.load_events(table("user order item quantity", (7, 1, "a", 2)))
        assert not g.load_events(
            table("user order item quantity", (7, 1, "a", 2), (7, 1, "a", 3)), dry_run=True
        ).notes
        assert "if they are edits" in str(g.load_events(table("user order item quantity", (7, 1, "a", 1))))


def test_naming_a_value_as_unrated_corrects_an_earlier_load(g):
    ratings = table("user item rating time", (7, "a", 0, T), (7, "b", 5, T))
    g.load_ratings(ratings)
    assert counts(g.load_ratings(ratings, unrated=0)) == (0, 1, 1, 0)
    assert counts(g.load_ratings(ratings, unrated=0)) == (0, 0, 2, 0)
    assert sorted(history(g, "7")) == [("choose", "a"), ("rate", "b")]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ('user,item\n7,"=""007"""\n7,"="""""\n', {}, "line 3: bad item"),
        ("user,item,time\n7,a,2026-12-01\n7,b,2026\n", {}, "line 3: bad time"),
        ("user,item\n7,a\n8,a\n", {"user": "ann"}, "several users"),
    ],
)
def test_what_would_be_misread_in_a_persons_export_is_refused(tmp_path, text, options, cause):
    (path := tmp_path / "export.csv").write_text(text)
    with graphrec.open() as g, pytest.raises(graphrec.InputError, match=cause):
        g.load_ratings(path, **options)


def test_a_year_is_not_silently_taken_for_seconds():
    with graphrec.open() as g:
        assert "if they are years" in str(
            g.load_ratings(table("user item time", (7, "a", 2019)), dry_run=True)
        )
        g.load_ratings(table("user item time", (7, "a", T)))
        with pytest.raises(graphrec.InputError, match="2025-01-01"):
            g.forget(before=2025)
