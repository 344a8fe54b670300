"""The speed table of docs/benchmarks.md: graphrec and its peers, one after another, on the same cores and data.

benchmarks/setup.sh && python benchmarks/speed.py [PART ...]
"""

import os
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import measure
import pandas as pd
import protocols
import sets
from measure import run

import graphrec

SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)


def row(work, ours, peer, theirs, rate=False):
    def shown(result):
        memory = f", {result['peak_mb']:,} MB" if "peak_mb" in result else ""
        value = result["seconds"]
        return (f"{value * 1000:.3g} ms" if value < 1 else f"{value:.3g} s") + memory

    ratio = theirs["seconds"] / ours["seconds"]
    times = f"{ratio:.0%}" if rate else f"{ratio:.1f}x"
    return {"Work": work, "graphrec": shown(ours), "Peer": peer, "Its time": shown(theirs), "Speed-up": times}


def middle(work, runs=3):
    return sorted((work() for _ in range(runs)), key=lambda result: result["seconds"])[runs // 2]


def saved(name, table):
    table.to_parquet(FOLDER / name)
    return FOLDER / name


@cache
def ratings(name):
    return saved(
        name, (sets.generated(*sets.GENERATED[name]) if name in sets.GENERATED else sets.movielens(name))[0]
    )


@cache
def built(name):
    """A graph file of nine tenths of a set, with those ratings, the rest, and the time of the default build."""
    rows, items = sets.movielens(name)
    rows, path = sets.shuffled(rows), FOLDER / f"{name}.graph"
    test, train = rows[: len(rows) // 10], rows[len(rows) // 10 :]
    sets.films(train, items, address=path).close()
    return path, saved(f"{name}.train", train), saved(f"{name}.test", test), run("ours", "build", path)


def similarity():
    for name in ("ml-1m", "1M", "10M"):
        work = f"Top-100 similarity, {name}"
        ours = middle(partial(run, "ours", "similarity", ratings(name)))
        for peer in ("implicit", "similaripy"):
            yield row(work, ours, peer, middle(partial(run, "classic", f"{peer}_similarity", ratings(name))))
        yield row(work, ours, "LensKit", run("lenskit", "similarity", ratings(name)))


def in_turn(ours, theirs, rounds=3):
    return measure.middle_pair([(run("ours", *ours), run(*theirs)) for _ in range(rounds)])


def lists():
    for name in ("ml-1m", "ml-100k"):
        path, train, _, _ = built(name)
        ours, theirs = in_turn(("one_list", path, "reasons"), ("lenskit", "one_list", train))
        yield row(f"One list with its reasons read, {name}", ours, "LensKit ItemKNN", theirs)
        ours, theirs = in_turn(("batch", path), ("classic", "implicit_batch", train, 100))
        yield row(f"All users' top 10, {name}", ours, "implicit item-kNN", theirs)


def predicting():
    for name in ("ml-100k", "ml-1m"):
        path, train, test, _ = built(name)
        theirs = run("classic", "surprise_predict", train, test)
        yield row(
            f"`predict_many`, {name}", run("ours", "predict", path, test), "Surprise KNNBaseline", theirs
        )


def _raced(name, protocol, who, *work, limit=()):
    n, out = protocol.wanted.get("n", 10), FOLDER / "lists"
    found = run(*work, saved(name, pd.concat([protocol.train, protocol.late])), out, n, *limit)
    ndcg = protocols.scored(pd.read_parquet(out), protocol.test, n)["ndcg"]
    times = {f"{part.title()}, s": found[part] for part in ("fit", "lists", "again")}
    return {name: who, "NDCG": ndcg} | times | {"MB": found["peak_mb"], "Load, s": found.get("load", "")}


def races():
    """From the same rows to every user's list, with how good those are. Beauty's titles are left out."""
    peers = {"implicit ALS": "implicit_als", "SANSA": "sansa", "GF-CF": "graph_filter"}
    for name, protocol in (("Gowalla", protocols.gowalla()), ("Beauty", protocols.beauty())):
        raced = partial(_raced, name, protocol)
        yield (ours := raced("graphrec", "ours", "with_lists"))
        yield from (raced(peer, "classic", work) for peer, work in peers.items())
    # A peer that has had three times our time has lost, whatever it would go on to reach.
    yield raced("SASRec", "learned", "sasrec_within", limit=[round(3 * (ours["Fit, s"] + ours["Lists, s"]))])


def building():
    _, train, _, ours = built("ml-1m")
    yield row("Default build, ml-1m", ours, "Surprise SVD++", run("classic", "surprise_svdpp", train))


def evaluating():
    rows = sets.movielens("ml-100k")[0]
    tables = [table for fold in sets.grouplens_folds(rows) for table in (rows.drop(fold.index), fold)]
    theirs = run("classic", "surprise_folds", *(saved(f"fold{k}", table) for k, table in enumerate(tables)))
    yield row("HTCF's five folds, ml-100k", ours := run("ours", "folds"), "Surprise KNNBaseline", theirs)
    yield row(
        "The 1,331-point sweep",
        run("ours", "folds", "sweep"),
        "1,331 evaluations",
        {"seconds": 1331 * ours["seconds"]},
    )


def sessions():
    with graphrec.open(path := FOLDER / "diginetica.graph") as g:
        g.load_events(sets.DATA / "diginetica/train.csv.gz")
        g.build()
    found = run("ours", "next_page", path)
    yield row("One next item through `recommend`, Diginetica", found["ours"], "numba VSTAN", found["theirs"])


def two_layer():
    yield row(
        "`two-layer` build, a tenth of Diginetica",
        run("ours", "two_layer", 0.1),
        "all of it",
        run("ours", "two_layer", 1),
    )


def embedded():
    def load():
        (FOLDER / "loaded.graph").unlink(missing_ok=True)
        return run("ours", "load", ratings("ml-1m"), FOLDER / "loaded.graph")

    theirs = middle(lambda: run("ours", "bare_load", ratings("ml-1m")))
    yield row("Loading ml-1m, embedded", middle(load), "`batch_create_edges`", theirs, rate=True)


def neo4j():
    from neo4j_server import Neo4jServer

    def on_a_new_server(group, work):
        """A small load comes first, so that neither side pays for the JVM's warming up."""
        with tempfile.TemporaryDirectory() as home, Neo4jServer(home, heap="4g") as server:
            os.environ["NEO4J_PASSWORD"] = server.password
            run(group, work, ratings("100K"), server.url)
            with graphrec.open(server.url) as g:
                g.cypher("MATCH (n) WHERE n:User OR n:Item DETACH DELETE n", write=True)
            return run(group, work, ratings("ml-1m"), server.url)

    yield row(
        "Loading ml-1m into Neo4j",
        on_a_new_server("ours", "load"),
        "UNWIND + MERGE",
        on_a_new_server("classic", "unwind_merge"),
    )


def command(*arguments, runs=5):
    return measure.median(lambda: subprocess.run(arguments, check=True, capture_output=True), runs)


def logs():
    from generated_logs import write_log

    for lines in (100_000, 1_000_000):
        write_log(path := FOLDER / "access.log", lines, 0)
        work, ours = f"Parsing and sessions, {lines:,} lines", run("ours", "parse", path)
        goaccess = "goaccess", path, "--log-format=COMBINED", "--process-and-exit", "--no-progress"
        yield row(work, ours, "GoAccess", command(*goaccess, runs=3))
        if lines == 100_000:
            yield row(work, ours, "apachelogs", run("classic", "apachelogs_parse", path))


def cold():
    ours = command(
        Path(sys.executable).with_name("graphrec"), "recommend", "--user", "196", "--db", built("ml-100k")[0]
    )
    # A bare `import lenskit` defers all its work, so this names what a recommendation needs.
    imports = "from lenskit import recommend; from lenskit.knn import ItemKNNScorer"
    theirs = command(measure.python_of("lenskit"), "-c", imports)
    yield row("A cold `graphrec recommend`, ml-100k", ours, "importing LensKit's ItemKNN", theirs)


def compiling():
    """Every model on every path that compiles, with an empty cache and again."""
    command = [sys.executable, "-m", "contenders.ours", "everything"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(FOLDER / "numba")}
    first, again = (
        measure.seconds(
            lambda: subprocess.run(command, cwd=Path(__file__).parent, env=environment, check=True)
        )
        for _ in range(2)
    )
    yield {"Compiling every kernel, seconds": first - again}


if __name__ == "__main__":
    parts = lists, races, sessions, similarity, predicting, building, evaluating, two_layer
    parts += embedded, neo4j, logs, cold, compiling
    measure.main({part.__name__: part for part in parts})
