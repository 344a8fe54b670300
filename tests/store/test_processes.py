"""Forks, crashes, moved files and full disks. Each program runs in a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from graphs import ids, load_films, rows, table
from neo4j_server import free_port
from serving import eventually
from threadpoolctl import threadpool_info, threadpool_limits

import graphrec

OPENING = """
import multiprocessing, os, resource, signal, sys, pandas, graphrec
g = graphrec.open(os.environ["ADDRESS"])
def rate(*users): return g.load_ratings(pandas.DataFrame({"user": users, "item": 21})).added
"""


def program(address, text, status=0):
    environment = os.environ | {"ADDRESS": str(address)}
    done = subprocess.run(
        [sys.executable, "-c", OPENING + text], env=environment, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    return done.stdout.splitlines()


def users(address):
    with graphrec.open(address, timeout=5) as g:
        return sorted(id for (id,) in rows(g, "MATCH (u:User) RETURN u.id"))


@pytest.mark.parametrize("ending", ["sys.exit()", "g.close(); del g; sys.exit()", "os._exit(0)"])
def test_a_child_that_exits_takes_nothing_with_it(address, ending):
    text = f"""
rate("before")
if not os.fork():
    try: rate("child")
    except graphrec.DatabaseError as error: print(error, flush=True)
    {ending}
os.wait()
try: graphrec.open(os.environ["ADDRESS"], timeout=0)
except graphrec.DatabaseError as error: print(error, flush=True)
rate("after")
os.kill(os.getpid(), signal.SIGKILL)"""
    said, shared = program(address, text, -9), "://" in address
    assert users(address) == ["after", "before", *["child"] * shared]
    assert shared or ("forked" in said[0] and "locked" in said[1])


def test_a_child_that_outlives_its_parent_holds_no_lock(tmp_path):
    text = """
rate("ann")
parent = os.getpid()
if not os.fork():
    os.kill(parent, signal.SIGKILL)
    while os.getppid() == parent: os.sched_yield()
    with graphrec.open(os.environ["ADDRESS"], timeout=5) as own: print(own.info()["users"], g.info()["users"])
else: os.wait()"""
    assert program(tmp_path / "g.graph", text, -9) == ["1 1"]


@pytest.fixture
def lists(address):
    with graphrec.open(address) as g:
        load_films(g, 12).build()
        return [ids(g.recommend(user)) for user in range(1, 13)]


def test_a_pool_gets_the_right_answers(address, lists):
    text = """
def ask(user): return [each.id for each in g.recommend(user)], g.cypher("RETURN $n AS n", n=user)["n"].tolist()
ask(1)
with multiprocessing.get_context("fork").Pool(3) as pool: print(pool.map(ask, range(1, 13), 1))
print(rate("after"))"""
    assert program(address, text) == [str([(own, [user]) for user, own in enumerate(lists, 1)]), "1"]


def test_gunicorn_preloads_a_graph_and_replaces_its_workers(address, lists, tmp_path):
    (tmp_path / "shop.py").write_text(f"""{OPENING}
g.recommend(1)
def app(environ, start):
    start("200 OK", [])
    return [" ".join(each.id for each in g.recommend(environ["QUERY_STRING"])).encode()]""")
    port = free_port()
    command = f"-m gunicorn --preload --workers 2 --max-requests 4 --bind 127.0.0.1:{port} shop:app".split()
    environment = os.environ | {"ADDRESS": address, "HOME": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, *command], cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            eventually(lambda: "Booting worker" in server.stderr.readline())
            answers = [
                httpx2.get(f"http://127.0.0.1:{port}/?{user}", timeout=60, trust_env=False)
                for user in range(1, 13)
            ]
        finally:
            server.terminate()
        assert "Traceback" not in server.stderr.read()
    assert [each.text.split() for each in answers] == lists
    assert len(users(address)) == 12


def test_the_file_alone_holds_all_that_was_acknowledged(tmp_path):
    program(
        path := tmp_path / "g.graph", 'rate("ann"); rate("bob"); os.kill(os.getpid(), signal.SIGKILL)', -9
    )
    assert Path(f"{path}.wal").exists()
    assert users(shutil.move(path, tmp_path / "moved.graph")) == ["ann", "bob"]
    assert users(path) == []


def test_a_file_that_is_taken_away_while_open_takes_no_more_writes(tmp_path):
    with graphrec.open(path := tmp_path / "g.graph") as g:
        load_films(g, 2)
        path.rename(tmp_path / "moved.graph")
        with pytest.raises(graphrec.DatabaseError, match="while it was open"):
            load_films(g, 3)
    assert users(tmp_path / "moved.graph") == ["1", "2"]


def test_a_full_disk_is_named_and_frees_the_lock(tmp_path):
    with graphrec.open(path := tmp_path / "g.graph") as g:
        load_films(g, 3).export(export := tmp_path / "g.graphml")
    exported, text = (
        export.read_bytes(),
        f"""
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, -1))
for step in (lambda: g.export({str(export)!r}), lambda: g.cypher("UNWIND range(1, 999) AS k CREATE (:X)", write=True), g.close):
    try: step()
    except graphrec.GraphrecError as error: print(error)
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
print(graphrec.open(os.environ["ADDRESS"], timeout=0).info()["users"])""",
    )
    *errors, count = program(path, text)
    assert ["File too large" in each for each in errors[:2]] == [True, True]
    assert (count, export.read_bytes()) == ("3", exported)


def test_a_limit_on_threads_binds_blas(monkeypatch):
    with graphrec.open() as g, threadpool_limits(2):
        monkeypatch.setenv("GRAPHREC_THREADS", "1")
        assert {
            each["num_threads"] for each in g._read(lambda _: threadpool_info()) if each["user_api"] == "blas"
        } == {1}
        monkeypatch.setenv("GRAPHREC_THREADS", "all")
        with pytest.raises(graphrec.InputError, match="GRAPHREC_THREADS"):
            g.info()


def test_values_come_back_as_typed(g, tmp_path):
    g.load_items(
        table("item category vegan", (1, "Bread/Buns", "true")), attributes="vegan", path_separator=None
    )
    assert g.cypher("item_features", parameters={"item": "1"})["value"].tolist() == ["Bread/Buns", "true"]
    assert rows(g, "category_sizes") == [("Bread/Buns", 1)]
    g.export(tmp_path / "g.graphml")
    assert ">True<" not in (tmp_path / "g.graphml").read_text()
    for load, rest in ((g.load_items, {"category": "/" * 4090}), (g.load_pages, {"text": "x" * (17 << 20)})):
        with pytest.raises(graphrec.InputError, match="the limit of"):
            load(table("id", ("a",)).assign(**rest), path_separator=None, dry_run=True)
