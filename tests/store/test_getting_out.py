import json

import networkx as nx
import py2neo
import pytest
from graphs import contents, ids, line, load_films, load_site, rows, table

import graphrec


def answers(g):
    return g.recommend(user=1), g.recommend(session=["/guides"]), g.predict(1, 2), g.info() | {"database": ""}


@pytest.mark.parametrize("models", [["default"], ["htcf", "two-layer"]])
def test_a_graph_goes_to_neo4j_and_back_unchanged(neo4j_address, tmp_path, models):
    with graphrec.open(tmp_path / "first.graph") as g:
        load_site(load_films(g), tmp_path)
        for model in models:
            g.build(model, exclude="/shop/checkout")
        expected = contents(g, ignoring=()), answers(g)
        g.backup(tmp_path / "0")
    for step, address in enumerate([neo4j_address, tmp_path / "last.graph"]):
        with graphrec.open(address) as g:
            g.restore(tmp_path / str(step))
            assert (contents(g, ignoring=()), answers(g)) == expected
            g.backup(tmp_path / str(step + 1))
            assert g.load_logs(tmp_path / "sample.log").added == 0


def test_backup_and_restore_overwrite_nothing(g, tmp_path):
    load_films(g, users=2).backup(tmp_path / "backup")
    with pytest.raises(graphrec.InputError, match="new or empty folder"):
        g.backup(tmp_path / "backup")
    with pytest.raises(graphrec.InputError, match="empty one"):
        g.restore(tmp_path / "backup")
    assert g.info()["unfinished"] == []


def spoil_manifest(folder):
    manifest = json.loads((folder / "graphrec.json").read_text())
    manifest["state"]["format"] = 99
    (folder / "graphrec.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: next(folder.glob("User.*.parquet")).write_bytes(b"PAR1"), "damaged"),
        (lambda folder: (folder / "Item.parquet").unlink(), "damaged"),
        (lambda folder: (folder / "graphrec.json").write_text("[]"), "damaged"),
        (lambda folder: (folder / "graphrec.json").unlink(), "not a graphrec backup"),
        (spoil_manifest, "format 99"),
    ],
)
def test_a_bad_backup_restores_nothing(tmp_path, spoil, message):
    with graphrec.open() as g, graphrec.open() as empty:
        load_films(g, users=2).backup(tmp_path / "backup")
        spoil(tmp_path / "backup")
        with pytest.raises(graphrec.GraphrecError, match=message):
            empty.restore(tmp_path / "backup")
        assert not contents(empty)


def test_export_whole_and_around_a_node(g, tmp_path):
    g.load_ratings(table("user item rating", ("ann", 1, 5), ("ann", 2, 3), ("bob", 2, 4), ("bob", 3, 1)))
    g.load_items(table("item title", (1, "<script>&\x07")))
    assert set(g.to_networkx(user="ann")) == {"User:ann", "Item:1", "Item:2"}
    assert set(g.to_networkx(item=1, hops=3)) == {"User:ann", "User:bob", "Item:1", "Item:2"}
    g.export(tmp_path / "out.graphml")
    read = nx.read_graphml(tmp_path / "out.graphml")
    assert read.nodes["Item:1"]["title"] == "<script>&\ufffd"
    assert sorted(rating for *_, rating in read.edges(data="rating")) == [1, 3, 4, 5]


def test_py2neo_in_and_out(server, neo4j_address, monkeypatch):
    monkeypatch.delenv("NEO4J_PASSWORD")
    theirs = py2neo.Graph(neo4j_address.replace("neo4j://", "bolt://"), auth=("neo4j", server.password))
    with graphrec.open(theirs) as g:
        g.load_ratings(table("user item rating", ("ann", 1, 5), ("ann", 2, 3), ("bob", 2, 4)))
        subgraph = g.to_py2neo(user="ann")
    assert theirs.evaluate("MATCH (:User)-[r:RATED]->() RETURN count(r)") == 3
    assert isinstance(subgraph, py2neo.Subgraph)
    assert {(r.start_node["id"], r.end_node["id"], r["rating"]) for r in subgraph.relationships} == {
        ("ann", "1", 5),
        ("ann", "2", 3),
    }
    theirs.service.connector.close()


def test_forgetting_a_user_erases_their_ratings_and_sessions(g):
    load_films(g, users=10)
    g.load_events(table("session page user", ("s1", "/a", 1), ("s1", "/b", 1), ("s2", "/a", 2)))
    g.build()
    ratings = g.info()["ratings"]
    report = g.forget(user=1)
    assert report.erased == {"users": 1, "ratings": ratings - g.info()["ratings"], "sessions": 1}
    assert "until the next build" in str(report)
    assert rows(g, "MATCH (s:Session) RETURN s.id") == [("s2",)]
    assert g.recommend(user=1)[0].source == "fallback:popularity"
    with pytest.raises(graphrec.InputError, match="No such user"):
        g.forget(user=1)


def test_a_forgotten_item_or_page_is_in_no_answer(g, tmp_path):
    load_site(load_films(g), tmp_path).build()
    item, page = g.recommend(user=1)[0].id, g.recommend(session=["/"])[0].id
    g.forget(item=item)
    g.forget(page=page + "/index.html")
    assert item not in set(g.recommend_many(n=200)["item"])
    assert page not in ids(g.recommend(session=["/"], n=200))


def test_what_is_forgotten_leaves_the_files_bytes(tmp_path):
    visit = [("/", "-"), ("/only-theirs/xyzzy", "-"), ("/b", "http://example.com/only-theirs/xyzzy")]
    lines = [line("192.0.2.7", k, url, referrer=referrer) for k, (url, referrer) in enumerate(visit)]
    (tmp_path / "log").write_text(
        "".join([*lines, line("192.0.2.7", 9, "/", agent="Mozilla/5.0 Other"), line("192.0.2.8", 9, "/")])
    )
    (folder := tmp_path / "db").mkdir()
    with graphrec.open(folder / "g.graph") as g:
        g.load_ratings(
            table("user item rating", ("plugh", "frotz", 5), ("kept-user", "frotz", 4), ("kept-user", 2, 1))
        )
        g.load_items(table("item title genres", ("frotz", "Zorkmid", "Grue/Lair")))
        g.load_logs(tmp_path / "log", host="example.com")
        g.build()
    with graphrec.open(folder / "g.graph") as g:
        g.forget(user="plugh")
        g.forget(item="frotz")
        assert g.forget(visitor="192.0.2.7").erased == {"users": 2, "ratings": 0, "sessions": 2}
        stored = b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())
        assert b"kept-user" in stored
        assert [
            word
            for word in (b"plugh", b"frotz", b"Zorkmid", b"Grue", b"xyzzy", b"only-theirs")
            if word in stored
        ] == []
        assert g.info()["sessions"] == 1
