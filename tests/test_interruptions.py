"""Writers are stopped at seeded random moments. GRAPHREC_KILLS=100 runs that many on each database."""

import multiprocessing
import os
import random
import resource
import shutil
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from conftest import empty_neo4j
from graphs import contents, load_films, rows

import graphrec
from graphrec import sample
from graphrec.store import store

KILLS = int(os.environ.get("GRAPHREC_KILLS", 11))
LOG = sample.access_log(90).splitlines(keepends=True)
OPERATIONS = {
    "load ratings": lambda g, folder: g.load_ratings(
        sample.ratings(60).assign(time=lambda t: t["time"] + t.index % 2)
    ),
    "build": lambda g, folder: g.build("hcf", neighbours=12),
    "load logs": lambda g, folder: g.load_logs(folder / "whole.log"),
    "forget": lambda g, folder: g.forget(user=3),
    "restore": lambda g, folder: g.restore(folder / "backup"),
    "load items": lambda g, folder: g.load_items(
        sample.films().assign(year=lambda t: t.index % 9), attributes="year"
    ),
    "build pages": lambda g, folder: g.build("two-layer", page_neighbours=9),
    "load events": lambda g, folder: g.load_events(sample.orders(25)),
    "rules": lambda g, folder: g.rules(deny=["21"], pages={"/shop": "private"}),
    "publish": lambda g, folder: (
        g.cypher("UNWIND range(1, 120) AS k MERGE (:Film {number: k})", write=True),
        g.publish(items="Film.number", n=3),
    ),
    "forget before": lambda g, folder: g.forget(before=1_750_040_000),
}

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    ["pandas", "pytest", "neo4j", "grafeo", "scipy.linalg", "graphrec.compute.kernels", "conftest"]
)


def answers(g):
    published = rows(g, "MATCH (a:Film)-[e]->(b) RETURN a.number, e.rank, b.number")
    return g.recommend(user=1, n=200), g.recommend(session=["/guides"], n=200), sorted(published)


@dataclass
class Scene:
    """A built graph, and what each operation makes of it when nothing interrupts."""

    folder: Path
    before: object
    old_answers: object
    after: dict
    new_answers: dict


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    (folder / "whole.log").write_text("".join(LOG))
    (folder / "middle.log").write_text("".join(LOG[len(LOG) // 3 + 3 : len(LOG) // 2 + 3]))
    with graphrec.open(folder / "base.graph") as g:
        load_films(g, users=20).load_logs(folder / "middle.log")
        g.load_events(sample.ratings(3).rename(columns={"item": "page"}).assign(session=lambda t: t["user"]))
        g.build("ibcf", neighbours=5)
        g.build("two-layer", page_neighbours=3)
        g.backup(folder / "backup")
        scene = Scene(folder, contents(g, built=False), answers(g), {}, {})
    for name, operation in OPERATIONS.items():
        with graphrec.open() as g:
            g.restore(folder / "backup")
            if name != "restore":
                operation(g, folder)
            scene.after[name], scene.new_answers[name] = contents(g), answers(g)
    return scene


def reset(scene, name, address, server):
    if server:
        with graphrec.open(empty_neo4j(server)) as g:
            if name != "restore":
                g.restore(scene.folder / "backup")
    else:
        Path(address).unlink(missing_ok=True)
        if name != "restore":
            shutil.copy(scene.folder / "base.graph", address)


def work(name, address, folder, environment, began, room):
    # Small batches make many transactions, and so many moments between them.
    store.ROWS_PER_WRITE, store.NODES_PER_READ = 60, 40
    os.environ.update(environment)
    if room:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    began.set()
    try:
        with graphrec.open(address) as g:
            OPERATIONS[name](g, folder)
    except graphrec.GraphrecError, KeyboardInterrupt:
        os._exit(3)


def started(scene, name, address, room=0):
    began = processes.Event()
    writer = processes.Process(target=work, args=(name, address, scene.folder, dict(os.environ), began, room))
    writer.start()
    assert began.wait(120)
    return writer


def duration(scene, name, address, server):
    reset(scene, name, address, server)
    writer, began = started(scene, name, address), time.monotonic()
    writer.join()
    assert writer.exitcode == 0
    return time.monotonic() - began


def check_and_finish(scene, name, address):
    """Answers with whether the graph was caught part of the way through."""
    with graphrec.open(address, timeout=30) as g:
        facts, unfinished = contents(g, built=False), g.info()["unfinished"]
        if name.startswith("build"):
            assert facts == scene.before
            assert answers(g) in (scene.old_answers, scene.new_answers[name])
        done = not unfinished and contents(g) == scene.after[name]
        if not unfinished and not done:
            assert facts == (scene.before if name != "restore" else {}) or name == "build pages"
        if not (done and name in ("forget", "restore")):
            OPERATIONS[name](g, scene.folder)
        assert contents(g) == scene.after[name]
        assert answers(g) == scene.new_answers[name]
        assert g.info()["unfinished"] == []
        if name != "restore":
            assert scene.before & contents(g, built=False) <= facts, "something acknowledged was lost"
        if name == "load logs":
            views = [
                sum(len(key) == 3 and ("type", "VISITED") in key[2] for key in each.elements())
                for each in (scene.before, facts)
            ]
            assert views[1] >= views[0]
        return bool(unfinished)


@pytest.fixture
def neo4j(address, request):
    return request.getfixturevalue("server") if "://" in address else None


def test_a_killed_writer_loses_nothing(scene, address, neo4j):
    moments, lasts, caught = random.Random(0), {}, 0
    signals = [signal.SIGKILL] * KILLS + [signal.SIGINT] * (KILLS // 3)
    quick = neo4j and "GRAPHREC_KILLS" not in os.environ
    for trial, sent in list(enumerate(signals))[:: 3 if quick else 1]:
        name = list(OPERATIONS)[trial % len(OPERATIONS)]
        lasts[name] = lasts.get(name) or duration(scene, name, address, neo4j)
        while True:
            reset(scene, name, address, neo4j)
            writer = started(scene, name, address)
            writer.join(moments.uniform(0, lasts[name]))
            if writer.is_alive():
                break
            lasts[name] *= 0.8
        os.kill(writer.pid, sent)
        writer.join()
        caught += check_and_finish(scene, name, address)
    print(f"{caught} of the kills and Ctrl-Cs left a write unfinished")


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_full_disk_loses_nothing(scene, tmp_path, name):
    """A limit on the size of files stands in for the disk: writes past it fail as they would there."""
    address, size = str(tmp_path / "full.graph"), (scene.folder / "base.graph").stat().st_size
    for room in (600, 9000, size - 5000, *random.Random(0).sample(range(1, 2 * size), KILLS // 14)):
        reset(scene, name, address, None)
        writer = started(scene, name, address, room)
        writer.join()
        assert writer.exitcode in (0, 3), "a full disk must give a clear error"
        check_and_finish(scene, name, address)


@pytest.mark.skipif("GRAPHREC_KILLS" not in os.environ, reason="Restarting Neo4j is slow: set GRAPHREC_KILLS")
def test_a_neo4j_restart_loses_nothing(scene, server):
    moments = random.Random(0)
    for name in list(OPERATIONS)[: KILLS // 7]:
        lasts = duration(scene, name, server.url, server)
        reset(scene, name, server.url, server)
        writer = started(scene, name, server.url)
        time.sleep(moments.uniform(0.2, 0.6) * lasts)
        server.kill()
        server.start()
        writer.join()
        assert writer.exitcode in (0, 3), "a restart must give a clear error"
        check_and_finish(scene, name, server.url)
