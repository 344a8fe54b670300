"""Loads from a query on the user's own data, and running those queries again."""

import json
import random
from datetime import UTC, datetime
from operator import itemgetter

import pytest
from graphs import contents, rows, shell, table

import graphrec
from graphrec import DatabaseError, InputError
from graphrec.store import packing, sources

ORDERS = """MATCH (l:Line) RETURN l.user AS user, l.order AS `order`, l.visit AS session, l.item AS item,
    l.quantity AS quantity, l.time AS time, l.title AS title"""
PRODUCTS = (
    "MATCH (p:Product) RETURN p.item AS item, p.title AS title, p.category AS category, p.brand AS brand"
)
REVIEWS = "MATCH (r:Review) RETURN r.user AS user, r.item AS item, r.rating AS rating, r.time AS time"


def hold(g, label, records):
    """Make these the user's own nodes of a label."""
    g.cypher(f"MATCH (n:{label}) DELETE n", write=True)
    if records:
        maps = (
            ", ".join(f"`{k}`: {json.dumps(v)}" for k, v in each.items() if v is not None) for each in records
        )
        g.cypher("CREATE " + ", ".join(f"(:{label} {{{each}}})" for each in maps), write=True)


def lines(*given):
    return [dict(zip(("user", "order", "item", "quantity"), each, strict=False)) for each in given]


def bought(g):
    found = "MATCH (s:GraphrecSession)-[e:BOUGHT]->(i:GraphrecItem) RETURN s.`order`, i.id, e.quantity"
    return sorted(rows(g, found))


def stored(g, label, *names):
    return sorted(
        rows(g, f"MATCH (n:Graphrec{label}) RETURN {', '.join(f'n.{name}' for name in ('id', *names))}")
    )


def facts(g):
    return contents(g, built=False, ignoring=("position", "origins"))


def test_a_query_stores_what_the_same_table_does(g):
    given = [("ann", 1, "tea", 2), ("ann", 1, "cup", 1), ("bob", 2, "tea", -1), (None, 3, "pot", 1)]
    hold(g, "Line", lines(*given))
    dry = g.load_events(query=ORDERS, dry_run=True)
    assert (dry.added, g.info()["items"], g._reload()) == (4, 0, {})
    report = g.load_events(query=ORDERS + " ;\n")
    assert str(report).startswith("events from the query 'events': 4 read, 4 added")
    with graphrec.open() as other:
        other.load_events(table("user order item quantity", *given))
        assert facts(g) == facts(other)
    before = contents(g)
    assert (g.load_events(query=ORDERS).unchanged, contents(g)) == (4, before)


@pytest.mark.parametrize("at_once", [1, 2, 100])
def test_a_column_may_mix_types(g, monkeypatch, at_once):
    monkeypatch.setattr(sources, "_ROWS_AT_ONCE", at_once)
    g.load_ratings(
        query="""UNWIND [[1, 9007199254740993, 4, date('2024-03-01')],
            ['b', 2.0, 4.5, datetime('2024-03-01T12:00:00+02:00')],
            [3.0, 7, '3', localdatetime('2024-03-01T08:00:00')],
            [4, 1000000000000000.0, 1, '2024-03-01T06:00:00Z'], [5, 7, 2, null], [6, 7, 2, 1709251260]] AS r
        RETURN r[0] AS user, r[1] AS item, r[2] AS rating, r[3] AS time"""
    )
    day = datetime(2024, 3, 1, tzinfo=UTC).timestamp()
    assert sorted(rows(g, "MATCH (u:GraphrecUser)-[e:RATED]->(i) RETURN u.id, i.id, e.rating, e.time")) == [
        ("1", "9007199254740993", 4, day),
        ("3", "7", 3, day + 8 * 3600),
        ("4", "1000000000000000", 1, day + 6 * 3600),
        ("5", "7", 2, None),
        ("6", "7", 2, day + 60),
        ("b", "2", 4.5, day + 10 * 3600),
    ]
    g.load_items(
        query="""UNWIND [[1, ['a', 'b'], [1, 'x']], [2, 'c', []], [3, null, [2.5, null]], [4, [], null]] AS r
        RETURN r[0] AS item, r[1] AS category, r[2] AS size""",
        attributes="size",
    )
    assert stored(g, "Category") == [("a",), ("b",), ("c",)]
    assert stored(g, "Attribute") == [("size:1",), ("size:2.5",), ("size:x",)]


def test_columns_need_no_alias(g):
    hold(
        g, "Product", [{"productID": 1, "productName": "Chai", "name": "Drinks", "colour": "red", "cost": 3}]
    )
    report = g.load_items(
        query="MATCH (p:Product) WITH p, p AS category RETURN category.name, p.productID, p.colour, p.cost",
        attributes="colour",
    )
    assert report.columns == {"item": "p.productID", "categories": "category.name", "colour": "p.colour"}
    assert report.left_out == ("p.cost",)


def test_a_row_may_list_several_items(g):
    query = """UNWIND [[1, ['tea', 'cup'], [2, 1]], [2, [], []], [3, ['tea'], {}]] AS r
        RETURN 'ann' AS user, r[0] AS `order`, r[1] AS item, r[2] AS quantity"""
    with pytest.raises(InputError, match="row 3: the lists in 'item' and 'quantity' have 1 and 2 elements"):
        g.load_events(query=query.format("[1, 1]"))
    with pytest.raises(InputError, match="row 3: bad quantity"):
        g.load_events(query=query.format("['many']"))
    assert g.load_events(query=query.format("[5]")).read == 3
    assert bought(g) == [("1", "cup", 1), ("1", "tea", 2), ("3", "tea", 5)]


def test_a_bad_query_is_explained_and_leaves_nothing(g, monkeypatch):
    monkeypatch.setattr(sources, "_ROWS_AT_ONCE", 2)
    hold(g, "Line", lines(("ann", 1, "tea")))
    for query, kind, message in [
        ("MATCH (l:Line) RETURN l AS user, l.item AS item", InputError, "row 1: 'user' holds a whole node"),
        ("MATCH (l:Line) RETURN l.user AS user, collect(l) AS item", InputError, "'item' holds a whole node"),
        ("UNWIND [1, 2, {a: 1}] AS x RETURN 1 AS user, x AS item", InputError, "row 3: 'item' holds"),
        (
            "UNWIND [1, 2, null] AS x RETURN 1 AS user, x AS item",
            InputError,
            "query 'events', row 3: no item",
        ),
        ("MATCH (l:Line) SET l.item = 'x' RETURN l.user, l.item", InputError, "a load only reads"),
        ("MATCH (l:Lime) RETURN l.user, l.item", InputError, "gives no rows"),
        ("MATCH (l:Line) RETURN l.user, l.other", InputError, "AS item in the query"),
        ("MATCH (l:Line RETURN l", DatabaseError, "The query 'events' failed"),
        (" ", InputError, "Cypher text"),
    ]:
        with pytest.raises(kind, match=message):
            g.load_events(query=query)
    for arguments in ({}, {"source": "a.csv", "query": ORDERS}, {"source": "a.csv", "name": "a"}):
        with pytest.raises(InputError, match="query"):
            g.load_events(**arguments)
    assert (rows(g, "MATCH (l:Line) RETURN l.item"), contents(g), g._reload()) == ([("tea",)], {}, {})


def test_rows_leave_with_their_query_unless_another_source_gave_them(g):
    g.load_events(table("user order item quantity", ("ann", 1, "tea", 1)))
    hold(
        g,
        "Line",
        lines(("ann", 1, "tea", 1), ("ann", 1, "cup", 1), ("bob", 2, "pot", 1), ("cy", 3, "jam", 1)),
    )
    hold(g, "Gift", lines(("bob", 2, "pot", 1)))
    g.load_events(query=ORDERS)
    g.load_events(query=ORDERS.replace("Line", "Gift"), name="gifts")
    g.load_events(table("user order item quantity time", ("ann", 1, "cup", 1, None)))
    hold(g, "Line", lines(("di", 4, "tea", 2)))
    dry, report = g.load_events(query=ORDERS, dry_run=True), g.load_events(query=ORDERS)
    assert (dry.added, dry.removed) == (report.added, report.removed) == (1, 1)
    assert bought(g) == [("1", "cup", 1), ("1", "tea", 1), ("2", "pot", 1), ("4", "tea", 2)]
    assert g.drop_query("gifts").removed == 1
    assert (stored(g, "User"), stored(g, "Item")) == ([("ann",), ("di",)], [("cup",), ("tea",)])
    with pytest.raises(InputError, match="They are: 'events'"):
        g.drop_query("gifts")


def test_a_files_purchases_outlast_a_query_that_times_them_otherwise(g):
    g.load_events(table("user order item quantity", ("ann", 1, "tea", 1)))
    hold(g, "Line", [each | {"time": 100} for each in lines(("ann", 1, "tea", 1), ("ann", 2, "cup", 1))])
    g.load_events(query=ORDERS)
    g.load_events(table("user order item quantity time", ("ann", 2, "cup", 1, 160)))
    g.drop_query("events")
    assert bought(g) == [("1", "tea", 1), ("2", "cup", 1)]


def test_a_rating_belongs_to_the_load_that_last_replaced_it(g):
    g.load_ratings(table("user item rating time", ("ann", "a", 1, 10)))
    hold(g, "Review", [{"user": "ann", "item": item, "rating": 5, "time": 20} for item in "ab"])
    assert g.load_ratings(query=REVIEWS).updated == 1
    g.load_ratings(table("user item rating time", ("ann", "b", 2, 30)))
    g.drop_query("ratings")
    assert rows(g, "MATCH (:GraphrecUser)-[e:RATED]->(i) RETURN i.id, e.rating") == [("b", 2)]


def test_items_that_the_catalogues_query_leaves_out_are_withdrawn(g):
    g.load_events(table("user order item quantity", *[("ann", 1, item, 1) for item in ("tea", "old", "pot")]))
    products = [{"item": item, "title": item, "category": item} for item in ("tea", "pot", "unsold")]
    hold(g, "Product", products)
    assert "not recommended: 1" in str(g.load_items(query=PRODUCTS))
    hold(g, "Product", products[:1])
    assert g._reload()["items"].removed == 2
    assert stored(g, "Item", "title", "withdrawn") == [
        ("old", None, True),
        ("pot", None, True),
        ("tea", "tea", None),
    ]
    assert (stored(g, "Category"), len(bought(g))) == ([("tea",)], 3)
    hold(g, "Product", products[:2])
    g.load_items(table("item title", ("old", "Old")))
    g._reload()
    assert stored(g, "Item", "withdrawn") == [("old", None), ("pot", None), ("tea", None)]
    g.load_events(table("user item", ("bob", "new")))
    assert stored(g, "Item", "withdrawn")[0] == ("new", True)
    g.drop_query("items")
    assert not any(withdrawn for _, withdrawn in stored(g, "Item", "withdrawn"))


def test_a_source_that_has_emptied_stops_the_whole_sync(g):
    many = lines(*[("ann", k, "tea", 1) for k in range(20)])
    hold(g, "Line", many)
    hold(g, "Product", [{"item": "tea", "title": "Tea"}])
    g.load_events(query=ORDERS)
    g.load_items(query=PRODUCTS)
    hold(g, "Product", [{"item": "tea", "title": "Chai"}])
    before = contents(g)
    for count in (0, 1):
        hold(g, "Line", many[:count])
        for again in (g._reload, lambda: g.load_events(query=ORDERS)):
            with pytest.raises(InputError, match=r"last gave 20.*--allow-shrink"):
                again()
    assert contents(g) == before
    hold(g, "Line", many[:2])
    assert g._reload()["events"].removed == 18
    hold(g, "Line", [])
    assert g._reload(allow_shrink=True)["events"].removed == 2
    assert (g._reload()["events"].read, stored(g, "User"), stored(g, "Item", "title")) == (
        0,
        [],
        [("tea", "Chai")],
    )


def test_an_edited_query_replaces_the_old_one_by_name(g):
    hold(g, "Product", [{"item": item, "title": "T", "category": "c", "brand": "b"} for item in "xy"])
    g.load_items(query=PRODUCTS)
    edited = "MATCH (p:Product) WHERE p.item = 'x' RETURN p.item AS item, p.title AS title"
    with pytest.raises(InputError, match="To keep both"):
        g.load_items(query=edited)
    with pytest.raises(InputError, match="'items' loads items"):
        g.load_ratings(query=REVIEWS, name="items")
    assert "replaces the query" in str(g.load_items(query=edited, name="items"))
    assert list(g._reload()) == ["items"]
    assert set(facts(g)) == {("Item:x", (("title", "T"),))}


def test_options_and_origins_survive_a_backup(g, tmp_path):
    hierarchy = tmp_path / "tree.csv"
    hierarchy.write_text("category,parent\nPunk,Rock\n")
    with graphrec.open() as first:
        hold(first, "Line", lines(("ann", 1, "a", 1), ("bob", 2, "b", 1)))
        hold(first, "Product", [{"item": "b", "category": "Punk"}])
        first.load_events(query=ORDERS, columns={"order": "order", "quantity": None}, unrated={-1})
        first.load_items(query=PRODUCTS, hierarchy=hierarchy)
        first.backup(tmp_path / "backup")
    hierarchy.unlink()
    g.restore(tmp_path / "backup")
    hold(g, "Line", lines(("ann", 1, "a", 1)))
    hold(g, "Product", [{"item": "a", "category": "Punk"}])
    assert [report.removed for report in g._reload().values()] == [1, 1]
    assert (bought(g), stored(g, "Category")) == ([("1", "a", None)], [("Rock",), ("Rock/Punk",)])
    assert "delete it at the source" in str(g.forget(user="ann"))


def test_the_shell_takes_a_query_or_a_file_of_one(address, tmp_path):
    with graphrec.open(address) as g:
        hold(g, "Line", lines(("ann", 1, "tea", 1)))
    (tmp_path / "orders.cypher").write_text(f"// Orders\n{ORDERS};\n")
    done = shell(
        "load", "events", "--query", f"@{tmp_path}/orders.cypher", "--name", "orders", "--db", address
    )
    assert "from the query 'orders': 1 read, 1 added" in done.stdout
    assert "Cannot read a query" in shell("load", "events", "--query", "@nowhere", "--db", address).stderr


def _pick(draw, *values):
    return draw.choice(values)


def _who(draw):
    return _pick(draw, "ann", "bob", "cy", "di", None)


def _line(draw):
    order = draw.randrange(5)
    about = {
        "user": _who(draw),
        "order": order,
        "visit": _pick(draw, f"v{order}", None),
        "item": draw.randrange(8),
    }
    return about | {"quantity": _pick(draw, 1, 2, -1), "time": 100 * order + _pick(draw, 1, 1, 2)}


def _click(draw):
    about = {"user": _who(draw), "visit": _pick(draw, "v1", "v2", "v9", None), "item": draw.randrange(8)}
    return about | {"event": _pick(draw, "view", "view", "cart", "share"), "time": draw.randrange(1, 5)}


def _review(draw):
    about = {"user": _pick(draw, "ann", "eve"), "item": draw.randrange(4)}
    return about | {"rating": _pick(draw, 1, 3, 4.5), "time": draw.randrange(1, 4)}


def _product(draw):
    about = {"item": draw.randrange(10), "title": _pick(draw, "Tea", "Cup", None), "stock": draw.randrange(3)}
    return about | {"category": _pick(draw, "a/b", "a/c", "d", None), "brand": _pick(draw, "x", "y", None)}


def _article(draw):
    about = {
        "url": f"/{draw.randrange(5)}",
        "title": _pick(draw, "A", "B"),
        "links": [f"/{draw.randrange(7)}"],
    }
    return about | {"category": _pick(draw, "news", "a/b", None)}


def _hit(draw):
    return {"visit": f"w{draw.randrange(3)}", "url": f"/{draw.randrange(7)}"}


MAKERS = {
    "Line": _line,
    "Click": _click,
    "Review": _review,
    "Product": _product,
    "Article": _article,
    "Hit": _hit,
}
CLICKS = """MATCH (c:Click) WITH c ORDER BY c.k
    RETURN c.user AS user, c.visit AS session, c.item AS item, c.event AS event, c.time AS time"""
QUERIES = {
    "products": ("items", PRODUCTS),
    "stock": ("items", "MATCH (p:Product) WHERE p.stock > 0 RETURN p.item AS item, p.stock AS stock"),
    "articles": ("pages", "MATCH (a:Article) RETURN a.url, a.title, a.links, a.category"),
    "orders": ("events", ORDERS),
    "pairs": ("events", ORDERS.replace("RETURN", "WHERE l.quantity = 2 RETURN")),
    "clicks": ("events", CLICKS),
    "hits": ("events", "MATCH (h:Hit) WITH h ORDER BY h.k RETURN h.visit AS session, h.url AS page"),
    "low": ("ratings", REVIEWS.replace("RETURN", "WHERE r.rating < 4 RETURN")),
    "high": ("ratings", REVIEWS.replace("RETURN", "WHERE r.rating > 2 RETURN")),
}


def changed(draw, world):
    """Some records go, some get another value, and some come."""
    for label, make in MAKERS.items():
        kept = [each for each in world.get(label, []) if draw.random() > 0.3]
        for each in kept:
            if draw.random() < 0.3:
                each.update([draw.choice(list(make(draw).items()))])
        kept += [make(draw) | {"k": draw.randrange(10**9)} for _ in range(3 if world.get(label) else 10)]
        world[label] = kept
    return world


def hold_all(g, world):
    for label, records in world.items():
        hold(g, label, records)


def load_all(g, world, names=QUERIES):
    hold_all(g, world)
    g.load_events(table("user order item quantity time", ("ann", 1, 1, 1, 101), ("fay", 7, 2, 1, 700)))
    g.load_events(table("user session item event time", ("bob", "v2", 3, "view", 2)))
    g.load_items(table("item title", (20, "From a file")))
    for name in names:
        kind, query = QUERIES[name]
        getattr(g, f"load_{kind}")(query=query, name=name, allow_shrink=True)


def fresh(world, names=QUERIES):
    with graphrec.open() as g:
        load_all(g, world, names)
        return facts(g)


def check_syncs(g, seed, rounds):
    draw = random.Random(seed)
    world = changed(draw, {})
    load_all(g, world)
    for _ in range(rounds):
        hold_all(g, changed(draw, world))
        g._reload(allow_shrink=True)
        assert facts(g) == fresh(world)
    for name in QUERIES:
        g.drop_query(name)
    assert facts(g) == fresh({}, ())


def test_a_sync_leaves_the_facts_of_a_fresh_load(g):
    check_syncs(g, 0, rounds=2)


def test_a_sync_that_fails_after_its_loads_says_what_they_stored(g, caplog):
    hold(g, "Line", lines(("ann", 1, "tea", 1)))
    g.load_events(query=ORDERS)
    g._store.update(published={"users": "Gone.id", "items": "Gone.sku"})
    hold(g, "Line", lines(("ann", 1, "tea", 1), ("bob", 2, "jam", 1)))
    with pytest.raises(graphrec.GraphrecError, match="Gone"):
        g.sync()
    assert "1 added" in caplog.text and "Those loads are stored" in caplog.text


class Stopped(Exception):
    pass


def test_a_sync_that_stops_at_any_write_can_be_run_again(monkeypatch):
    names = ["products", "orders", "clicks", "hits", "low"]
    draw = random.Random(0)
    world = changed(draw, {})
    with graphrec.open() as g:
        load_all(g, world, names)
        hold_all(g, changed(draw, world))
        connection, allowed = g._store.connection, [0]

        def limited(write):
            def stopping(*arguments):
                # The state is written often, and stopping before each of the other writes covers what matters.
                if "GraphrecGraph" not in str(arguments):
                    allowed[0] -= 1
                    if allowed[0] < 0:
                        raise Stopped
                return write(*arguments)

            return stopping

        for name in ("write", "create_nodes", "create_edges"):
            monkeypatch.setattr(connection, name, limited(getattr(connection, name)))
        # Each run gets one write further than the last, so every later write is the first of some run.
        for runs in range(1, 200):  # noqa: B007
            allowed[0] = 1
            try:
                g._reload(allow_shrink=True)
                break
            except Stopped:
                assert g.info()["unfinished"] == ["sync"]
        assert 20 < runs < 199
        assert (facts(g), g.info()["unfinished"]) == (fresh(world, names), [])


@pytest.mark.parametrize("count", [39, 40, 41, 42, 777])
@pytest.mark.parametrize("order", ["k", "rand()"])
def test_pages_hold_each_row_once_even_where_the_order_changes(neo4j_address, monkeypatch, count, order):
    monkeypatch.setattr(packing, "_SAMPLED", 40)
    monkeypatch.setattr(packing, "_PAGE", 41)
    monkeypatch.setattr(packing, "_OVERLAP", 10)
    with graphrec.open(neo4j_address) as g:
        g.load_ratings(
            query=f"UNWIND range(1, {count}) AS k RETURN k % 7 AS user, k AS item ORDER BY {order}"
        )
        assert (g.info()["items"], g.info()["ratings"]) == (count, count)


@pytest.mark.parametrize(
    ("ending", "count"),
    [
        (" // a remark", 200),
        (" LIMIT 150", 150),
        (" SKIP 5", 195),
        (" UNION UNWIND range(201, 300) AS k RETURN 1 AS user, k AS item", 300),
    ],
)
def test_pages_cut_the_whole_answer_however_the_query_ends(neo4j_address, monkeypatch, ending, count):
    for name, value in {"_SAMPLED": 40, "_PAGE": 41, "_OVERLAP": 10}.items():
        monkeypatch.setattr(packing, name, value)
    with graphrec.open(neo4j_address) as g:
        report = g.load_ratings(query=f"UNWIND range(1, 200) AS k RETURN k % 7 AS user, k AS item{ending}")
        assert (report.read, g.info()["items"]) == (count, count)


@pytest.mark.parametrize(
    "moment",
    [
        "datetime({epochSeconds: k * 2000000, timezone: 'Europe/Berlin'}) + duration({nanoseconds: 1999})",
        "localdatetime('1969-12-30T23:59:59.9999995') + duration({hours: k})",
        "date('1969-12-01') + duration({days: k})",
        "[date('2024-03-01'), null, datetime('2024-03-01T12:00+02:00'), localdatetime('2024-03-01T08:00')][k % 4]",
        "CASE WHEN k < 50 THEN date('2024-03-01') ELSE 1700000000 END",
    ],
)
@pytest.mark.parametrize("returned", ["{}", "[k IN range(k, k + 45) | {}]"])
@pytest.mark.parametrize("order", ["k", "rand()"])
def test_dates_that_the_server_counts_are_those_that_the_driver_reads(
    neo4j_address, monkeypatch, moment, returned, order
):
    query = f"UNWIND range(1, 60) AS k RETURN k, {returned.replace('{}', moment)} AS time ORDER BY {order}"
    with graphrec.open(neo4j_address) as g:
        plain = packing._streamed(g._store.connection._driver, query)
        for name, value in {"_SAMPLED_DATES": 10, "_PAGE": 25, "_OVERLAP": 10}.items():
            monkeypatch.setattr(packing, name, value)
        quick = g._store.connection.source(query)
    assert quick.schema == plain.schema
    assert sorted(quick.to_pylist(), key=itemgetter("k")) == sorted(plain.to_pylist(), key=itemgetter("k"))


@pytest.mark.parametrize("count", [499, 500])
def test_a_date_past_the_year_9999_is_refused(neo4j_address, count):
    time = f"CASE k WHEN {count + 1} THEN date('+12024-03-01') ELSE date('2024-03-01') END"
    query = f"UNWIND range(1, {count + 1}) AS k RETURN k AS user, k AS item, {time} AS time"
    with graphrec.open(neo4j_address) as g:
        with pytest.raises(graphrec.InputError, match=f"row {count + 1}: .*time"):
            g.load_events(query=query)
        with pytest.raises(graphrec.DatabaseError, match="time"):
            g.cypher(query)


@pytest.mark.parametrize(("each", "paged"), [(38, True), (39, False)])
def test_rows_of_long_lists_are_streamed_in_one_run(neo4j_address, monkeypatch, each, paged):
    pages, real = [], packing._pages
    monkeypatch.setattr(packing, "_SAMPLED", 5)
    monkeypatch.setattr(packing, "_pages", lambda *given: pages.append(given) or real(*given))
    with graphrec.open(neo4j_address) as g:
        g.load_ratings(query=f"UNWIND range(1, 12) AS k RETURN k AS user, range(1, {each}) AS item")
        assert (g.info()["ratings"], bool(pages)) == (12 * each, paged)


@pytest.mark.parametrize("lacking", ["time", "stock"])
def test_a_property_that_is_renamed_erases_nothing(g, lacking):
    def load(value, **options):
        returned = f"UNWIND [1, 2] AS k RETURN k AS item, {value} AS {lacking}"
        if lacking == "time":
            return g.load_events(query=f"{returned}, k AS user", name="own", **options)
        return g.load_items(query=returned, name="own", **options)

    load("1700000000")
    before = contents(g)
    with pytest.raises(graphrec.InputError, match=f"no {lacking} in any row"):
        load("null")
    assert contents(g) == before
    load("null", allow_shrink=True)
    assert contents(g) != before


def test_a_date_is_an_attribute_with_no_clock(g):
    g.load_items(query="RETURN 1 AS item, date('2024-08-11') AS released", attributes="released")
    assert rows(g, "MATCH (a:Attribute) RETURN a.value") == [("2024-08-11",)]


def test_a_time_may_end_with_the_name_of_its_zone(g):
    g.load_events(query="RETURN 1 AS user, 2 AS item, '1970-01-02T01:00:00.5+01:00[Europe/London]' AS time")
    assert rows(g, "MATCH ()-[e]->() RETURN e.time") == [(86_400.5,)]


def test_a_mistyped_property_is_refused_and_keeps_the_last_rows(g):
    g.load_ratings(query="UNWIND [1, 2] AS k RETURN k AS user, k AS item")
    for nobody in ("null", "''"):
        with pytest.raises(graphrec.InputError, match="no user in any row"):
            g.load_ratings(query=f"UNWIND [1, 2] AS k RETURN {nobody} AS user, k AS item", name="ratings")
    assert g.info()["users"] == 2
