"""A server like a small hosted one: TLS only, a home database of another name, and little memory to a transaction."""

import os
import subprocess
from itertools import count

import numpy as np
import pandas as pd
import pytest
from graphs import contents, rows, shell, table
from hosts import after_each_write, interrupted
from neo4j_server import LTS, Neo4jServer

import graphrec
from graphrec.data.ids import Ids
from graphrec.data.weights import Weights
from graphrec.store.batching import Fitter, TooLarge
from graphrec.store.builds import Build, current_builds, read_weights, write_build
from graphrec.store.removal import remove

RATING = table("user item", ("ann", 1))


@pytest.fixture(scope="module")
def hosted(server, tmp_path_factory):
    home = tmp_path_factory.mktemp("hosted")
    certificate = "req -x509 -newkey rsa:2048 -nodes -keyout private.key -out public.crt -subj /CN=test"
    command = ["openssl", *certificate.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=home, check=True, capture_output=True)
    extra = {
        "server.bolt.tls_level": "REQUIRED",
        "dbms.ssl.policy.bolt.enabled": "true",
        "dbms.ssl.policy.bolt.base_directory": home,
        "initial.dbms.default_database": "shop",
        "db.memory.transaction.max": "8m",
    }
    version = os.environ.get("GRAPHREC_TEST_NEO4J", LTS)
    with Neo4jServer(home, version, heap="512m", password=server.password, extra=extra) as running:
        yield running


def secure(server, how="+ssc"):
    return server.url.replace("://", f"{how}://")


@pytest.fixture
def small(hosted):
    with graphrec.open(secure(hosted)) as g:
        g.cypher("MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS OF 100 ROWS", write=True)
        yield g


def test_the_home_database_is_used_unless_one_is_named(hosted, small):
    assert small.info()["database"] == f"{secure(hosted)}/shop"
    with pytest.raises(graphrec.DatabaseError, match="absent"):
        graphrec.open(f"{secure(hosted)}/absent")


def test_neo4j_uri_is_used_only_when_asked_for(hosted, monkeypatch):
    with pytest.raises(graphrec.DatabaseError, match="NEO4J_URI, which is not set"):
        graphrec.open("neo4j://")
    monkeypatch.setenv("NEO4J_URI", secure(hosted))
    with graphrec.open("neo4j://") as asked, graphrec.open() as default:
        assert (asked.info()["database"], default.info()["database"]) == (f"{secure(hosted)}/shop", "memory")


def test_a_tls_mismatch_is_named_with_its_remedy(hosted, server, monkeypatch):
    for address, message in (
        (hosted.url, r"requires TLS.*neo4j\+s://"),
        (hosted.url.replace("neo4j", "bolt"), r"requires TLS.*bolt\+s://"),
        (secure(server, "+s"), "did not answer in TLS.*neo4j://"),
        (secure(hosted, "+s"), r"not trusted: self.signed.*SSL_CERT_FILE.*neo4j\+ssc://"),
    ):
        with pytest.raises(graphrec.DatabaseError, match=message):
            graphrec.open(address)
    monkeypatch.setenv("SSL_CERT_FILE", str(hosted.home / "public.crt"))
    with graphrec.open(secure(hosted, "+s")) as g:
        assert rows(g, "RETURN 1") == [(1,)]


def test_batches_shrink_without_cutting_a_run():
    groups, done = np.repeat(np.arange(6), [3, 1, 4, 2, 2, 4]), []

    def work(rows, limit=4):
        if rows.stop - rows.start > limit:
            raise TooLarge
        done.append(groups[rows].tolist())

    Fitter().parts("edges", len(groups), work, groups)
    assert np.concatenate(done).tolist() == groups.tolist()
    assert sum(len(set(part)) for part in done) == 6
    with pytest.raises(TooLarge):
        Fitter().parts("edges", len(groups), lambda rows: work(rows, limit=3), groups)


def test_more_than_fits_in_a_transaction_loads_moves_and_is_erased(small, tmp_path):
    users = np.arange(30_000) // 3
    ratings = pd.DataFrame({"user": users, "item": np.resize([0, 1, 2], len(users)) * (1 + users % 7)})
    assert small.load_ratings(ratings).added == len(ratings)
    small.backup(tmp_path / "backup")
    small.cypher("CREATE (:User)-[:RATED]->(:Film)", write=True)
    assert small.load_ratings(ratings).added == 0
    small.forget(item=0)
    assert small.info()["ratings"] == len(ratings) * 2 // 3
    remove(small._store)
    assert rows(small, "MATCH (n) RETURN count(n)") == [(2,)]
    small.restore(tmp_path / "backup")
    assert small.info()["ratings"] == len(ratings)
    remove(small._store)


def test_a_long_answer_is_streamed_where_it_cannot_be_collected(small):
    query = "UNWIND range(1, 100000) AS k RETURN k, 'row ' + k AS text"
    assert small._store.connection.table(query, {})["k"].to_pylist() == list(range(1, 100_001))
    with pytest.raises(graphrec.DatabaseError, match=r"too little memory.*db\.memory\.transaction\.max"):
        small.cypher(f"CALL () {{ {query} }} RETURN collect([k, text])")


def test_vectors_that_outgrow_a_transaction_are_still_swapped_whole(small):
    small.load_items(pd.DataFrame({"item": range(300), "title": "A film"}))
    store, items, seen = small._store, small._facts.catalogue("Item"), []

    def build(number):
        vectors = {"shared": np.full((300, 2000), number, np.float32), f"own_{number}": np.full(300, number)}
        with store.writing("build"):
            new = Build("Item", "test", {}, {"changes": {}}, number)
            write_build(store, new, Weights(nodes=vectors), items, Ids([]))

    def look(_=None):
        current = current_builds(store)["Item"]
        nodes = read_weights(store, current, items, "", ()).nodes
        assert set(nodes) == {"shared", f"own_{current.time}"}
        assert all((each == current.time).all() for each in nodes.values())
        seen.append((current.time, current.staged))

    build(1)
    with after_each_write(small, look):
        build(2)
    assert list(dict.fromkeys(seen)) == [(1, False), (2, True), (2, False)]
    for number in count(3):
        if not interrupted(small, 2 * number - 3, lambda: build(number)):  # noqa: B023
            break
        look()
    assert sorted(rows(small, "MATCH (n:Item) UNWIND keys(n) AS key RETURN DISTINCT key")) == [
        ("id",),
        (f"own_{number}",),
        ("shared",),
        ("title",),
    ]


def test_a_backup_with_no_turn_notices_a_load_that_is_under_way(neo4j_address, tmp_path, monkeypatch):
    with graphrec.open(neo4j_address) as g, graphrec.open(neo4j_address, read_only=True) as reader:
        nodes, numbers = reader._store.nodes, count()

        def while_loading(*arguments):
            g._store.add_nodes("User", [str(next(numbers))])
            return nodes(*arguments)

        monkeypatch.setattr(reader._store, "nodes", while_loading)
        with g._store.writing("a load"), pytest.raises(graphrec.DatabaseError, match="changed during"):
            g._store.touch("User")
            reader.backup(tmp_path / "backup")


def test_a_read_only_database_can_be_backed_up(hosted, small, tmp_path):
    small.load_ratings(RATING)
    expected = contents(small)
    hosted.kill()
    with (hosted.home / "conf/neo4j.conf").open("a") as settings:
        settings.write("server.databases.default_to_read_only=true\n")
    hosted.start()
    with pytest.raises(graphrec.DatabaseError, match="read-only"):
        small.load_ratings(RATING)
    assert shell("backup", tmp_path / "backup", "--db", secure(hosted)).returncode == 0
    with graphrec.open() as copy:
        copy.restore(tmp_path / "backup")
        assert contents(copy) == expected
