"""Where a Neo4j database already uses a label, an edge type or a constraint's name, ours keep out of its way."""

from itertools import count

import pytest
from graphs import contents, load_films, rows, table
from hosts import interrupted, run

import graphrec
from graphrec.store import store
from graphrec.store.names import translated
from graphrec.store.removal import remove

THEIRS = (
    "CREATE CONSTRAINT FOR (n:Category) REQUIRE n.name IS UNIQUE",
    "CREATE (:User {id: '1'})-[:RATED {rating: 1.0}]->(:Film {id: '1'})-[:IN_CATEGORY]->(:Category {name: 'Heist'})",
)
APART = {
    "User": "GraphrecUser",
    "Category": "GraphrecCategory",
    "RATED": "GRAPHREC_RATED",
    "IN_CATEGORY": "GRAPHREC_IN_CATEGORY",
}
ONE_RATING = table("user item rating", ("new", 1, 5))


def their_view(address):
    patterns = "(:User)", "(:Category)", "()-[:RATED]->()", "()-[:IN_CATEGORY]->()"
    return [run(address, f"MATCH {pattern} RETURN count(*)")[0][0] for pattern in patterns]


def answers(g):
    ready = [rows(g, name, user="1") for name in ("recommend_items", "user_events", "category_sizes")]
    return g.recommend(user=1), ready, g.info()["ratings"], contents(g)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """The answers and the backup of a graph that has its database to itself."""
    with graphrec.open() as g:
        load_films(g, users=8).build("ibcf", neighbours=3)
        g.backup(folder := tmp_path_factory.mktemp("alone"))
        return answers(g), folder


@pytest.fixture
def neo(neo4j_address):
    with graphrec.open(neo4j_address) as g:
        yield g


def test_a_graph_alone_keeps_the_documented_names(g):
    load_films(g, users=3).build("ibcf")
    g.load_events(table("user order item", ("ann", 1, 1)))
    assert (g.info()["names"], g._store.host_labels()) == ({}, [])
    assert rows(g, "MATCH (:User)-[r:RATED]->(:Item) RETURN count(r)") == [(g.info()["ratings"],)]


def test_only_the_names_that_the_host_uses_are_given_up(neo, neo4j_address, alone):
    run(neo4j_address, *THEIRS)
    assert neo._store.host_labels() == ["Category", "Film", "User"]
    load_films(neo, users=8).build("ibcf", neighbours=3)
    assert neo.info()["names"] == APART
    assert their_view(neo4j_address) == [1, 1, 1, 1]
    assert answers(neo) == alone[0]
    assert rows(neo, "MATCH (:Item)<-[r:GRAPHREC_RATED]-() RETURN count(r)") == [(neo.info()["ratings"],)]
    assert rows(neo, "MATCH (:User)-[r:RATED]->() RETURN type(r), r.rating") == [("RATED", 1.0)]
    assert neo._store.host_labels() == ["Category", "Film", "User"]


def test_events_keep_their_kinds_under_other_types(neo, neo4j_address):
    run(neo4j_address, "CREATE (a:Shopper)-[:BOUGHT]->(b:Thing), (a)-[:RETURNED]->(b)")
    bought = [(user, item, "purchase") for user in ("ann", "bob") for item in ("a", "[:BOUGHT] type(e)")]
    events = table("user item event", *bought, ("bob", "a", "return"), ("bob", "a", "cart"))
    neo.load_events(events)
    assert neo.load_events(events).added == 0
    assert neo.info()["events"] == {"cart": 1, "purchase": 4, "return": 1}
    assert rows(neo, "bought_both", first="a", second="[:BOUGHT] type(e)") == [(1,)]


@pytest.mark.parametrize(
    ("theirs", "name"),
    [
        ("CREATE INDEX FOR (n:Item) ON (n.sku)", "Item"),
        ("CREATE CONSTRAINT FOR (n:Graph) REQUIRE n.format IS UNIQUE", "Graph"),
        ("CREATE (:Model {id: 'Item'})", "Model"),
        ("CREATE CONSTRAINT FOR ()-[r:RATED]-() REQUIRE r.rating IS UNIQUE", "RATED"),
    ],
)
def test_a_constraint_or_an_index_takes_a_name_as_a_node_does(neo, neo4j_address, theirs, name):
    run(neo4j_address, theirs)
    neo.load_ratings(table("user item rating", (1, 1, 5), (2, 1, 5), (2, 2, 3)))
    neo.build("ibcf")
    assert list(neo.info()["names"]) == [name]
    assert not run(
        neo4j_address, f"MATCH (n:{name}:Graphrec{name}) RETURN 1 UNION MATCH ()-[:{name}]->() RETURN 1"
    )


def test_their_constraint_under_our_name_leaves_us_ours(neo, neo4j_address):
    run(
        neo4j_address,
        "DROP CONSTRAINT graphrec_item IF EXISTS",
        "CREATE CONSTRAINT graphrec_item FOR (n:Film) REQUIRE n.id IS UNIQUE",
    )
    shown = "SHOW CONSTRAINTS YIELD name, labelsOrTypes AS on WHERE name CONTAINS 'item' RETURN on[0] ORDER BY name"
    neo.load_ratings(ONE_RATING)
    assert run(neo4j_address, shown) == [("Film",), ("GraphrecItem",)]
    remove(neo._store)
    assert run(neo4j_address, shown) == [("Film",)]


def test_names_that_the_host_takes_later_change_under_readers_and_interruptions(
    neo, neo4j_address, alone, monkeypatch
):
    neo.restore(alone[1])
    run(neo4j_address, THEIRS[1])
    monkeypatch.setattr(store, "ROWS_PER_WRITE", 100)
    with graphrec.open(neo4j_address, read_only=True) as stale:
        # As if the writes were another process's, all during one long read.
        monkeypatch.setattr(stale._store, "refresh", lambda: None)
        stops = 0
        while neo.info()["names"] != APART:
            interrupted(neo, 2, lambda: neo.cypher("RETURN 1", write=True))
            stops += 1
            assert contents(stale) == alone[0][3]
            assert rows(neo, "user_events", user="1") == alone[0][1][1]
        assert stops > 2
        assert (stale._store.state.names, contents(stale)) == ({}, alone[0][3])
    assert (neo.info()["names"], answers(neo)) == (APART, alone[0])
    assert their_view(neo4j_address) == [1, 1, 1, 1]


def test_names_belong_to_the_database_and_not_to_a_backup(neo, neo4j_address, alone, tmp_path):
    run(neo4j_address, *THEIRS)
    neo.restore(alone[1])
    assert (neo.info()["names"], answers(neo)) == (APART, alone[0])
    assert their_view(neo4j_address) == [1, 1, 1, 1]
    neo.backup(tmp_path / "shared")
    with graphrec.open() as g:
        g.restore(tmp_path / "shared")
        assert (g.info()["names"], answers(g)) == ({}, alone[0])


def test_a_node_that_is_kept_for_their_edge_takes_no_name(neo, neo4j_address):
    neo.load_ratings(ONE_RATING)
    run(neo4j_address, "MATCH (me:User) CREATE (:Ticket)-[:FROM]->(me)")
    neo.forget(user="new")
    neo.load_ratings(ONE_RATING)
    assert neo.info()["names"] == {}


def test_strings_comments_and_backticks_are_not_translated():
    text = "// (:User)\nMATCH (a:`User`)-[:`RATED`]->() WHERE a.x = '[:RATED]' RETURN \"type(e) :User\""
    assert translated(text, APART, wary=True) == text


def test_removal_leaves_their_data_alone_however_often_it_is_stopped(g, address, alone):
    g.restore(alone[1])
    g.cypher(THEIRS[1], write=True)
    g.cypher("MATCH (f:Film), (i:GraphrecItem {id: '2'}) CREATE (f)-[:SAME_AS]->(i)", write=True)
    for writes in count(2):
        if not interrupted(g, writes, lambda: remove(g._store)):
            break
    nodes = rows(g, "MATCH (n) WHERE NOT n:GraphrecGraph RETURN labels(n), properties(n)")
    assert sorted(nodes, key=str) == [
        (["Category"], {"name": "Heist"}),
        (["Film"], {"id": "1"}),
        (["User"], {"id": "1"}),
        ([], {"id": "2"}),
    ]
    assert sorted(rows(g, "MATCH ()-[e]->() RETURN type(e)")) == [("IN_CATEGORY",), ("RATED",), ("SAME_AS",)]
    if "://" in address:
        assert run(address, "MATCH (n) RETURN count(n)") == [(4,)]
        assert run(address, "SHOW INDEXES YIELD type WHERE type <> 'LOOKUP'") == []
    assert (g.info()["items"], g.info()["models"], g.info()["unfinished"]) == (0, {}, [])
    assert g.load_ratings(ONE_RATING).added == 1


@pytest.mark.parametrize(
    "empty", [lambda g: remove(g._store), lambda g: g.cypher("MATCH (n) DETACH DELETE n", write=True)]
)
def test_an_emptied_graph_opens_and_loads_again(address, empty):
    with graphrec.open(address) as g:
        load_films(g, users=2).build("ibcf", exclude="/private")
        assert g.recommend(user=1)
        empty(g)
        assert (g.info()["models"], g.info()["exclude"], contents(g)) == ({}, [], {})
        with pytest.raises(graphrec.NotBuiltError):
            g.recommend(user=1)
    with graphrec.open(address) as g:
        assert g.load_ratings(ONE_RATING).added == 1


def test_a_reader_notices_a_new_graph_whose_counters_are_the_old_ones(neo, neo4j_address):
    with graphrec.open(neo4j_address, read_only=True) as reader:
        for item in ("old", "new"):
            run(neo4j_address, "MATCH (n) DETACH DELETE n")
            neo.load_ratings(table("user item rating", (1, item, 5)))
            neo.build("ibcf")
            assert [each.id for each in reader.recommend(user="nobody")] == [item]
