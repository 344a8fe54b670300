import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grafeo
import pytest
from graphs import load_films, rows, table
from neo4j_server import free_port

import graphrec
from graphrec import sample


def test_a_reopened_graph_answers_without_building(address):
    with graphrec.open(address) as g:
        load_films(g).build()
        before = g.recommend(user=1), g.predict(1, 2), g.similar(3)
    with graphrec.open(address, read_only=True) as g:
        assert (g.recommend(user=1), g.predict(1, 2), g.similar(3)) == before
        with pytest.raises(graphrec.DatabaseError, match="read_only"):
            g.build()
    with pytest.raises(graphrec.DatabaseError, match="closed"):
        g.recommend(user=1)


def test_reasons_can_be_read_after_closing(address):
    with graphrec.open(address) as g:
        load_films(g).build()
        results = g.recommend(user=1) + g.recommend(user="nobody") + g.similar(1)
    assert all(each.reasons for each in results)


def test_a_mistyped_path_makes_no_file(tmp_path):
    for options in ({"read_only": True}, {"create": False}):
        with pytest.raises(graphrec.DatabaseError, match="no graph at"):
            graphrec.open(tmp_path / "flims.graph", **options)
    with pytest.raises(graphrec.InputError), graphrec.open(tmp_path / "flims.graph") as g:
        g.load_ratings(tmp_path / "absent.csv")
    assert not (tmp_path / "flims.graph").exists()


def newer(path):
    with graphrec.open(path):
        pass
    db = grafeo.GrafeoDB(str(path))
    db.execute_cypher("MATCH (g:GraphrecGraph) SET g.format = 99")
    db.close()


def foreign(path):
    db = grafeo.GrafeoDB(str(path))
    db.create_node(["User"], {"id": "1"})
    db.close()


def damaged(path, cut=False):
    with graphrec.open(path) as g:
        load_films(g)
    data = bytearray(path.read_bytes())
    data[len(data) // 3 :: 997] = bytes(len(data[len(data) // 3 :: 997]))
    path.write_bytes(data[: len(data) // 2] if cut else data)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (newer, "format 99"),
        (foreign, "did not write it"),
        (damaged, "damaged"),
        (lambda path: damaged(path, cut=True), "damaged"),
        (lambda path: path.write_text("user,item\n1,2\n"), "not a graphrec file"),
        (Path.touch, "not a graphrec file"),
    ],
)
def test_a_file_that_is_not_ours_to_open_is_refused_untouched(tmp_path, make, message):
    make(path := tmp_path / "some.graph")
    before = path.read_bytes()
    with pytest.raises(graphrec.DatabaseError, match=message):
        graphrec.open(path)
    assert path.read_bytes() == before


def test_a_newer_format_on_neo4j_is_refused(neo4j_address):
    with graphrec.open(neo4j_address) as g:
        g.load_ratings(table("user item", (1, 2)))
        g._store.update(format=99)
    with pytest.raises(graphrec.DatabaseError, match="format 99"):
        graphrec.open(neo4j_address)


def test_no_error_shows_a_password(server, monkeypatch):
    monkeypatch.setenv("NEO4J_PASSWORD", "hunter2-wrong")
    for address, message in (
        (server.url, "refused the user name or password"),
        (server.url.replace("//", "//neo4j:hunter2@"), "refused the user name or password"),
        (f"neo4j://neo4j:hunter2@127.0.0.1:{free_port()}", "Cannot reach"),
        ("neo4j://neo4j:hunter2/x@127.0.0.1", "looks like"),
        ("http://neo4j:hunter2@127.0.0.1", "starts with neo4j://"),
    ):
        with pytest.raises(graphrec.DatabaseError, match=message) as caught:
            graphrec.open(address)
        assert "hunter2" not in str(caught.value)


def test_readers_share_a_file_and_a_writer_waits(tmp_path):
    path = tmp_path / "shared.graph"
    with graphrec.open(path) as g:
        load_films(g, users=2)
        with pytest.raises(graphrec.DatabaseError, match=r"locked.*Close that one"):
            graphrec.open(path, timeout=0.1)
    with graphrec.open(path, read_only=True) as first, graphrec.open(path, read_only=True) as second:
        assert first.info() == second.info()
        with pytest.raises(graphrec.DatabaseError, match="locked"):
            graphrec.open(path, timeout=0.1)
    reader = graphrec.open(path, read_only=True)
    threading.Timer(0.3, reader.close).start()
    with graphrec.open(path) as g:
        assert g.info()["users"] == 2


def test_a_second_writer_on_neo4j_gives_up_after_its_timeout(neo4j_address):
    with graphrec.open(neo4j_address) as first, graphrec.open(neo4j_address, timeout=0.2) as second:
        with first._store.writing("a long load"), pytest.raises(graphrec.DatabaseError, match="locked"):
            second.load_ratings(table("user item", (1, 2)))
        assert second.load_ratings(table("user item", (1, 2))).added == 1


def test_writers_at_once_take_turns(address):
    ratings = sample.ratings(20)

    def load(start):
        with graphrec.open(address) as g:
            g.load_ratings(ratings[start:])
            g.build("htcf")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(load, [0, 100, 200]))
    with graphrec.open(address) as g:
        assert g.info()["ratings"] == len(ratings)
        assert rows(g, "MATCH ()-[e:SIMILAR_TO]->() RETURN DISTINCT e.build") == [(3,)]


def test_threads_share_one_handle(g):
    load_films(g, users=10).build("htcf")

    def work(k):
        g.load_ratings(table("user item rating", ("same", k % 4 + 1, 5)))
        return len(g.recommend(user="same"))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(12))) == {10}
    assert rows(g, "MATCH (:User {id: 'same'})-[r:RATED]->() RETURN count(r)") == [(4,)]


def test_a_reader_on_neo4j_follows_a_build_that_is_replaced_under_it(neo4j_address):
    with graphrec.open(neo4j_address) as writer, graphrec.open(neo4j_address, read_only=True) as reader:
        load_films(writer).build("ibcf")
        reader.predict(1, 2)
        writer.build("htcf")
        # As if the write were another process's, and less than a second old.
        reader._looked = float("inf"), type(reader)._writes
        assert reader.recommend(user=1) == writer.recommend(user=1)
