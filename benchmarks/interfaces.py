"""Each kind of list through Python, the shell and HTTP, on both databases, for a small and a larger generated shop.

python benchmarks/interfaces.py [small] [larger]
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import httpx2
import measure
import sets
from http_load import serving
from neo4j_server import Neo4jServer

import graphrec

SIZES = {"small": (20_000, 1_000), "larger": (200_000, 10_000)}
"""Events and items."""
ASKED = 60


def shell(address, *arguments):
    command = [sys.executable, "-m", "graphrec", *map(str, arguments), "--db", address]
    return measure.seconds(partial(subprocess.run, command, check=True, capture_output=True))


def typical(work, questions):
    """Milliseconds for the median question."""
    return 1000 * measure.latencies(work, questions, warming=0)["seconds"]


def questions(rows, brand):
    users, items = (
        rows[name].drop_duplicates().sample(ASKED, random_state=0).tolist() for name in ("user", "item")
    )
    return {
        "A user's list": ("recommend", [{"user": user} for user in users]),
        "With a filter": ("recommend", [{"user": user, "where": f"brand!={brand}"} for user in users]),
        "Bought together": ("recommend", [{"basket": item} for item in items]),
        "Similar": ("similar", [{"item": item} for item in items]),
        "Trending": ("trending", [{"n": 10}] * ASKED),
        "Audience": ("audience", [{"item": item, "n": 10} for item in items]),
    }


def timed(address, folder, rows, brand):
    loading = sum(shell(address, "load", kind, folder / f"{kind}.parquet") for kind in ("events", "items"))
    yield "Load", "", loading, ""
    yield "Build", "", shell(address, "build"), ""
    with (
        graphrec.open(address, read_only=True) as g,
        serving(address, 1) as port,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=600) as http,
    ):
        for name, (verb, asked) in questions(rows, brand).items():
            yield (
                name,
                typical(lambda given, verb=verb: getattr(g, verb)(**given).rows(), asked),
                shell(address, verb, *(f"--{option}={value}" for option, value in asked[0].items())),
                typical(lambda given, verb=verb: http.get(verb, params=given).raise_for_status(), asked),
            )
        yield (
            "All lists, no reasons",
            1000 * measure.seconds(g.recommend_many),
            shell(address, "recommend", "--all", "--no-reasons", "-o", folder / "lists.parquet"),
            1000
            * measure.seconds(
                lambda: http.get("recommend_many?reasons=false&format=parquet").raise_for_status()
            ),
        )


def shop(size):
    rows, items = sets.generated_shop(*size)
    with tempfile.TemporaryDirectory() as name, Neo4jServer(folder := Path(name), heap="4g") as server:
        os.environ["NEO4J_PASSWORD"] = server.password
        rows.to_parquet(folder / "events.parquet")
        items.to_parquet(folder / "items.parquet")
        for database, address in (("Embedded", str(folder / "shop.graph")), ("Neo4j", server.url)):
            for cells in timed(address, folder, rows, items["brand"].iloc[0]):
                yield dict(
                    zip(
                        (f"{database}, {size[0]:,} events", "Python, ms", "Shell, s", "HTTP, ms"),
                        cells,
                        strict=True,
                    )
                )


if __name__ == "__main__":
    measure.main({name: partial(shop, size) for name, size in SIZES.items()})
