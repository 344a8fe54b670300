"""Recommending from a host's own graph, and writing the answers back into it."""

import json
import os
import random
import signal
import time
from collections import Counter

import pytest
from graphs import ids, rows, shell
from hosts import interrupted, run
from test_interruptions import processes
from test_loaders import loader

import graphrec
from graphrec import sample
from graphrec.recommend import publishing

ENDS = {"users": "Customer.customerID", "items": "Product.productID"}
LISTS = """MATCH (a:{0})-[e:{1}]->(b:Product) WHERE e.graphrec IS NOT NULL
RETURN toString(a.{2}) AS whose, toString(b.productID) AS item, e.score AS score, e.reasons AS reasons, e.rank AS rank
ORDER BY rank"""


def published(g, type="RECOMMENDED"):
    label, key = ("Customer", "customerID") if "RECOMMENDED" in type else ("Product", "productID")
    lists = {}
    for whose, *row, rank in rows(g, LISTS.format(label, type, key)):
        lists.setdefault(whose, []).append((row[0], pytest.approx(row[1]), row[2]))
        assert rank == len(lists[whose])
    return lists


def told(results):
    return [(each.id, each.score, list(each.reasons)) for each in results]


def everything(address, published=False):
    """All that is not graphrec's, or with `published`, all there is. Then the label counts and the constraints."""
    theirs = "true" if published else "none(label IN labels(n) WHERE label STARTS WITH 'Graphrec')"
    edges = "true" if published else "e.graphrec IS NULL"
    parts = (
        f"MATCH (n) WHERE {theirs} RETURN elementId(n), labels(n), properties(n)",
        f"MATCH (n)-[e]->(b) WHERE {theirs} AND {edges} RETURN elementId(e), type(e), properties(e)",
        "UNWIND ['Customer', 'Order', 'Product', 'Category'] AS label MATCH (n) WHERE label IN labels(n) "
        "RETURN label, count(n)",
        *(
            f"SHOW {what} YIELD name, labelsOrTypes, properties WHERE {published} OR NOT name STARTS WITH 'graphrec'"
            for what in ("CONSTRAINTS", "INDEXES")
        ),
    )
    return [Counter(map(repr, run(address, text))) for text in parts]


def syncing(address, ready):
    publishing._EDGES_PER_WRITE = 100
    with graphrec.open(address) as g:
        ready.set()
        while True:
            g.publish(n=7)
            g.sync()


def test_northwind_gets_its_edges_in_five_commands_and_is_never_disturbed(northwind, neo4j_address):
    before = everything(neo4j_address, published=True)
    assert (
        "your own nodes (Category, Customer, Order, Product)" in shell("build", "--db", neo4j_address).stderr
    )
    for command in (
        ("load", "events", "--query", northwind.ORDERS),
        ("load", "items", "--query", northwind.PRODUCTS, "--attributes", "discontinued"),
        ("rules", "--where", "discontinued=false"),
        ("build",),
        ("publish", "--users", ENDS["users"], "--items", ENDS["items"]),
    ):
        done = shell(*command, "--db", neo4j_address)
        assert done.returncode == 0, done.stderr
        assert everything(neo4j_address) == before
    assert done.stdout == "Published 890 RECOMMENDED and 770 RELATED edges.\n"

    def check(g, n):
        assert (lists := published(g)) == {user: told(g.recommend(user, n)) for user in lists}
        assert published(g, "RELATED") == {str(k): told(g.similar(k, n)) for k in range(1, 78)}
        assert rows(g, "MATCH ()-[:RECOMMENDED|RELATED]->(p {discontinued: true}) RETURN p") == []
        assert len(lists) == 89

    with graphrec.open(neo4j_address) as g:
        check(g, 10)
        assert g.info()["names"] == {"Category": "GraphrecCategory"}
        run(
            neo4j_address,
            "MATCH (line:Order {orderID: 10248})-[e:ORDERS]->() SET e.quantity = e.quantity + 1",
        )
        before, began = everything(neo4j_address), time.monotonic()
        g.publish(n=7)
        g.sync()
        seconds, moments = time.monotonic() - began, random.Random(0)
        for _ in range(int(os.environ.get("GRAPHREC_KILLS", 2))):
            g.publish(n=3)
            (
                child := processes.Process(target=syncing, args=(neo4j_address, ready := processes.Event()))
            ).start()
            assert ready.wait(120)
            time.sleep(moments.uniform(0, 1.5 * seconds))
            os.kill(child.pid, signal.SIGKILL)
            child.join()
            assert everything(neo4j_address) == before
            assert set(map(len, published(g).values())) <= {3, 7}
        g.publish(n=7)
        assert "0 added" in str(g.sync())
        check(g, 7)
        assert g.info()["unfinished"] == []
    assert "--yes" in shell("remove", "--db", neo4j_address, text="").stderr
    assert shell("remove", "--yes", "--db", neo4j_address).returncode == 0
    assert everything(neo4j_address, published=True) == before


def test_the_loader_does_it_all_and_sync_follows_the_shop(data, neo4j_address):
    for _ in range(2):
        assert "890 RECOMMENDED" in loader("northwind", data / "northwind", "--db", neo4j_address).stdout
    with graphrec.open(neo4j_address) as g:
        best = g.recommend("ALFKI")[0].id
        g.build("htcf", k=7)
        run(
            neo4j_address,
            f"MATCH (p:Product {{productID: {best}}}) SET p.discontinued = true",
            "MATCH (:Customer {customerID: 'ANATR'})-[:PURCHASED]->(o) DETACH DELETE o",
        )
        report = json.loads(shell("sync", "--db", neo4j_address, "--format", "json").stdout)
        assert (report["loads"]["events"]["removed"], report["builds"][0]["model"]) == (10, "htcf")
        assert g.info()["models"]["items"]["settings"]["htcf"]["k"] == 7
        assert "ANATR" not in (lists := published(g))
        assert best not in {item for own in lists.values() for item, _, _ in own}
        run(neo4j_address, "MATCH (o:Order) DETACH DELETE o")
        with pytest.raises(graphrec.InputError, match="no rows"):
            g.sync()
        assert len(published(g)) == 88


@pytest.fixture
def hosted(g):
    """A small shop with nodes of its own, on either database. One product has none."""
    orders, products = sample.orders(12), sample.products()
    g.cypher(
        "UNWIND $ids AS id CREATE (:Customer {customerID: id})",
        ids=[f"c{k}" for k in range(1, 14)],
        write=True,
    )
    g.cypher("UNWIND $ids AS id CREATE (:Product {productID: id})", ids=products["sku"].tolist(), write=True)
    g.load_events(orders)
    g.load_items(products)
    g.build()
    return g


def test_publishing_again_replaces_only_our_edges(hosted):
    g = hosted
    report = g.publish(**ENDS, n=4, where="price<20")
    assert report.edges == {"RECOMMENDED": 40, "RELATED": 240}
    assert report.notes == ("1 items, such as 'POST', match no Product.productID and were left out.",)
    assert published(g)["c1"] == told(g.recommend("c1", 4, where="price<20"))
    pick = "MATCH (c:Customer {customerID: 'c1'}) MATCH (p:Product {productID: 'WIN-01'})"
    g.cypher(f"{pick} CREATE (c)-[:RECOMMENDED {{by: 'editor'}}]->(p)", write=True)
    g.publish(n=2)
    assert published(g)["c1"] == told(g.recommend("c1", 2, where="price<20"))
    g.publish(items=ENDS["items"])
    assert (published(g), published(g, "RELATED")["MEA-01"]) == ({}, told(g.similar("MEA-01", deny="POST")))
    g.unpublish()
    assert rows(g, "MATCH (:Customer)-[e]->() RETURN e") + rows(g, "MATCH (:Product)-[e]->() RETURN e") == [
        ({"by": "editor"},)
    ]
    assert g.info()["published"] == {}


def test_rules_that_allow_nothing_keep_the_last_edges(hosted):
    hosted.publish(**ENDS, where="price<20")
    before = published(hosted)
    hosted.rules(where="stock>0")
    assert "allow no item" in str(hosted.load_items(sample.products().assign(stock=0)))
    with pytest.raises(graphrec.InputError, match=r"allow no item.*does not meet the rule stock>0"):
        hosted.publish()
    assert published(hosted).keys() == before.keys() != set()


def test_a_type_that_the_host_used_first_is_left_to_it(hosted):
    hosted.cypher("CREATE (:Film)-[:RELATED]->(:Film)", write=True)
    assert list(hosted.publish(**ENDS, n=1).edges) == ["RECOMMENDED", "GRAPHREC_RELATED"]
    assert hosted.info()["names"] == {"RELATED": "GRAPHREC_RELATED"}
    assert len(published(hosted, "GRAPHREC_RELATED")) == 60
    hosted.remove()
    assert rows(hosted, "MATCH ()-[e]->() RETURN type(e)") == [("RELATED",)]


def test_a_mistaken_publish_names_its_cause_and_keeps_the_last_edges(hosted):
    hosted.cypher("MATCH (p:Product) SET p.number = 5, p.twin = 'MEA-01'", write=True)
    hosted.publish(**ENDS, n=1)
    before = hosted.info()
    for arguments, cause in (
        ({"items": "Product"}, "not a label and a key"),
        ({"items": "Product`) DETACH DELETE n //.x"}, "not a label and a key"),
        ({"items": "Product\\u0060.x"}, "not a label and a key"),
        ({"items": "Products.productID"}, "No node has the label 'Products'"),
        ({"items": "Product.productId"}, "are: number, productID, twin"),
        ({"items": "Product.number"}, "such as '5'"),
        ({"items": "Product.twin"}, "60 nodes"),
        ({"users": ENDS["users"]}, "Name your items"),
        ({"where": "colour=red"}, "colour"),
    ):
        with pytest.raises(graphrec.InputError, match=cause):
            hosted.publish(**arguments)
    assert (len(published(hosted)), hosted.info()) == (10, before)


def test_forgetting_takes_the_published_edges_too(hosted):
    hosted.publish(**ENDS, n=3)
    assert hosted.forget(user="c1").erased["published edges"] == 3
    hosted.forget(order=sample.orders(12).query("customer == 'c2'")["order"].min())
    hosted.forget(item=(gone := ids(hosted.recommend("c3"))[0]))
    assert {each for (each,) in rows(hosted, "MATCH (c:Customer)-->() RETURN c.customerID")} == {
        f"c{k}" for k in (3, 4, 6, 7, 8, 9, 11, 12)
    }
    assert rows(hosted, "MATCH (p:Product {productID: $id})-[e]-() RETURN e", id=gone) == []


def test_an_interruption_leaves_each_list_whole_and_publishing_repeatable(hosted, monkeypatch):
    monkeypatch.setattr(publishing, "_EDGES_PER_WRITE", 60)
    for writes in (1, 2, 3, 4, 5):
        hosted.publish(**ENDS, n=2)
        assert interrupted(hosted, writes, lambda: hosted.publish(n=20))
        for type, count in (("RECOMMENDED", 10), ("RELATED", 60)):
            lengths = list(map(len, published(hosted, type).values()))
            assert len(lengths) == count and set(lengths) <= {2, 20}
    hosted.publish()
    assert set(map(len, published(hosted).values())) == {20}
    assert hosted.info()["unfinished"] == []


def test_what_the_catalogues_query_no_longer_returns_is_not_recommended(address):
    best = sample.orders(12).query("customer == 'c2' and sku != 'POST'")["sku"].iloc[0]
    with graphrec.open(address) as g:
        g.cypher(
            "UNWIND $ids AS id CREATE (:Product {sku: id, sold: true})",
            ids=sample.products()["sku"].tolist(),
            write=True,
        )
        g.load_events(sample.orders(12))
        g.load_items(query="MATCH (p:Product) WHERE p.sold RETURN p.sku AS item")
        g.sync()
        assert {best, "POST"} & set(ids(g.recommend("c1", 99, repeats=True))) == {best}
        g.cypher("MATCH (p:Product {sku: $id}) SET p.sold = false", id=best, write=True)
        g.sync()
        assert best not in ids(g.recommend("c1", 99, repeats=True) + g.trending(99))
