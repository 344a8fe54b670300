"""How time and memory grow, on a generated shop with long tails, text and categories. It needs 16 GB.

python benchmarks/scale.py [PART ...]
"""

import os
import tempfile
from pathlib import Path

import measure
from measure import run
from neo4j_server import Neo4jServer

WARM_UP, SMALL, LARGE = (40_000, 2_000), (2_000_000, 100_000), (20_000_000, 1_000_000)
"""Events and items. The first only compiles the kernels."""
WORKER_MB = 600


def _built(address, size):
    load, build = run("ours", "shop_load", address, *size), run("ours", "build", address)
    return {
        "Events": f"{size[0]:,}",
        "Load, s": load["seconds"],
        "Load, MB": load["peak_mb"],
        "Build, s": build["seconds"],
        "Build, MB": build["peak_mb"],
    }


def _lists(*addresses):
    found = run("ours", "shop_lists", *addresses)
    for first, one, explained in zip(found["first"], found["list"], found["with reasons"], strict=True):
        yield {"First list, s": first, "A list, ms": 1000 * one, "With reasons, ms": 1000 * explained}


def embedded():
    with tempfile.TemporaryDirectory() as folder:
        warm_up, small, large = (Path(folder, name) for name in "abc")
        _built(warm_up, WARM_UP)
        run("ours", "shop_lists", warm_up)
        yield _built(small, SMALL)
        yield _built(large, LARGE)
        yield from _lists(small, large)


def neo4j():
    with tempfile.TemporaryDirectory() as home, Neo4jServer(home, heap="4g") as server:
        os.environ["NEO4J_PASSWORD"] = server.password
        yield _built(server.url, SMALL)
        yield from _lists(server.url)


def dask():
    """Dask ends a worker that passes its limit."""
    from distributed import LocalCluster

    options = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    yield {"Routes on": "threads"} | run("ours", "shop_routes", *LARGE)
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", memory_limit=WORKER_MB << 20, **options
    ) as cluster:
        workers = {each.pid for each in cluster.workers.values()}
        found = run("ours", "shop_routes", *LARGE, cluster.scheduler_address)
        assert workers == {each.pid for each in cluster.workers.values()}, "A worker was ended."
        yield {"Routes on": f"two workers of {WORKER_MB} MB"} | found


if __name__ == "__main__":
    measure.main({part.__name__: part for part in (embedded, neo4j, dask)})
