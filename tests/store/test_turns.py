"""Writers that freeze or lose their connection on Neo4j."""

import multiprocessing
import os
import select
import signal
import socket
import threading
from contextlib import contextmanager, suppress

import neo4j
import pytest
from graphs import table
from hosts import run

import graphrec
from graphrec.store import turn

RATING = table("user item", ("ann", 1))
processes = multiprocessing.get_context("forkserver")


def freezes(address, environment, in_transaction, told):
    os.environ.update(environment)
    turn.LEASE_SECONDS, commit = 1, neo4j.Transaction._commit

    def freeze():
        told.send("freezing")
        os.kill(os.getpid(), signal.SIGSTOP)

    def frozen_commit(transaction):
        neo4j.Transaction._commit = commit
        freeze()
        return commit(transaction)

    try:
        with graphrec.open(address) as g, g._store.writing("a frozen load"):
            if in_transaction:
                neo4j.Transaction._commit = frozen_commit
            else:
                freeze()
            g._store.connection.create_nodes("User", {"id": ["frozen"]})
        told.send("written")
    except graphrec.DatabaseError as error:
        told.send(str(error))


@pytest.mark.parametrize("in_transaction", [False, True])
def test_a_frozen_writer_loses_its_turn_and_writes_nothing_when_it_wakes(neo4j_address, in_transaction):
    heard, told = processes.Pipe()
    writer = processes.Process(target=freezes, args=(neo4j_address, dict(os.environ), in_transaction, told))
    writer.start()
    try:
        assert heard.poll(120) and heard.recv() == "freezing"
        with graphrec.open(neo4j_address) as g:
            assert g.load_ratings(RATING).added == 1
        os.kill(writer.pid, signal.SIGCONT)
        assert heard.poll(120) and "another writer took over" in heard.recv()
    finally:
        writer.kill()
    assert run(neo4j_address, "MATCH (n:User) RETURN n.id") == [("ann",)]


def test_a_busy_writer_keeps_its_turn_past_the_lease_and_is_named(neo4j_address, monkeypatch):
    monkeypatch.setattr(turn, "LEASE_SECONDS", 2)
    holder = rf"locked by process {os.getpid()} on {socket.gethostname()} \(a long build, since 20"
    with graphrec.open(neo4j_address) as first, graphrec.open(neo4j_address, timeout=2) as second:
        with first._store.writing("a long build"):
            with pytest.raises(graphrec.DatabaseError, match=holder):
                second.load_ratings(RATING)
            run(neo4j_address, "CREATE CONSTRAINT FOR (n:Film) REQUIRE n.id IS UNIQUE")
            first._store.add_nodes("User", ["bob"])
        assert second.info()["users"] == 1


BEGIN, COMMIT = b"\xb1\x11", b"\x00\x02\xb0\x12\x00\x00"
"""How these two messages of Bolt are written."""


@contextmanager
def relay(port):
    """Passes connections on to the server. Each of `cuts` ends one "before" or "after" a message arrives."""
    cuts, listener = [], socket.create_server(("127.0.0.1", 0))

    def carry(client):
        with client, socket.create_connection(("127.0.0.1", port)) as server, suppress(OSError):
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                cut = cuts.pop(0)[0] if source is client and cuts and cuts[0][1] in data else None
                if cut != "before":
                    (server if source is client else client).sendall(data)
                if cut == "after":
                    server.recv(65536)
                if cut:
                    return

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=carry, args=listener.accept()[:1], daemon=True).start()

    with listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"bolt://127.0.0.1:{listener.getsockname()[1]}", cuts


@pytest.mark.parametrize("cut", ["before", "after"])
def test_a_write_whose_commit_goes_unanswered_is_done_once(server, neo4j_address, cut):
    with relay(server.port) as (address, cuts), graphrec.open(address) as g, g._store.writing("a load"):
        cuts.append((cut, COMMIT))
        g._store.connection.write([("CREATE (:Counted)", {})])
        assert not cuts
    assert run(neo4j_address, "MATCH (n:Counted) RETURN count(n)") == [(1,)]


@pytest.mark.parametrize("message", [BEGIN, COMMIT], ids=["begin", "commit"])
def test_a_read_whose_connection_is_cut_still_answers(server, neo4j_address, message):
    with relay(server.port) as (address, cuts), graphrec.open(address) as g:
        g.load_ratings(RATING)
        cuts.append(("before", message))
        assert (g.info()["ratings"], cuts) == (1, [])


def test_writers_go_on_while_someones_terminated_transactions_stay_open(server, neo4j_address, monkeypatch):
    monkeypatch.setattr(turn, "LEASE_SECONDS", 1)
    auth = "neo4j", server.password
    with neo4j.GraphDatabase.driver(neo4j_address, auth=auth, telemetry_disabled=True) as host:
        sessions = [host.session() for _ in range(20)]
        for session in sessions:
            session.begin_transaction({"idle": True}).run("MATCH (n) RETURN count(n)").consume()
        idle = run(neo4j_address, "SHOW TRANSACTIONS YIELD transactionId, metaData WHERE metaData.idle")
        run(neo4j_address, f"TERMINATE TRANSACTIONS {[id for id, _ in idle]}")
        with graphrec.open(neo4j_address) as first, graphrec.open(neo4j_address, timeout=0) as second:
            with first._store.writing("a long build"), pytest.raises(graphrec.DatabaseError, match="locked"):
                second.load_ratings(RATING)
            assert second.load_ratings(RATING).added == 1
        for session in sessions:
            with suppress(neo4j.exceptions.Neo4jError):
                session.close()
