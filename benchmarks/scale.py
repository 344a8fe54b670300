"""How time and memory grow, on generated ratings, on both databases.

python benchmarks/scale.py [PART ...]
"""

import os
import tempfile
from functools import cache
from pathlib import Path

import measure
import sets
from measure import run
from neo4j_server import Neo4jServer

SCRATCH = tempfile.TemporaryDirectory()
WIDE = (10_000_000, 70_000, 50_000)
YAHOO_RATINGS, YAHOO_USERS = 263e6, 1e6
WORKERS, ROUNDS = 16, 17


@cache
def files(*size):
    paths = [Path(SCRATCH.name, f"{kind}{size}") for kind in ("ratings", "items")]
    for table, path in zip(sets.generated(*size), paths, strict=True):
        table.to_parquet(path)
    return paths


def embedded():
    for name, size in sets.GENERATED.items():
        yield {"Seconds": f"embedded, {name}"} | run(
            "ours", "stages", *files(*size), Path(SCRATCH.name, name)
        )


def neo4j():
    for name, size in sets.GENERATED.items():
        with tempfile.TemporaryDirectory() as home, Neo4jServer(home, heap="4g") as server:
            os.environ["NEO4J_PASSWORD"] = server.password
            yield {"Seconds": f"Neo4j, {name}"} | run("ours", "stages", *files(*size), server.url)


def memory():
    yield {"Seconds": "the default models alone, 10M over 50,000 items"} | run(
        "ours", "models_alone", *files(*WIDE)
    )


def yahoo():
    """An estimate, for 16 workers of one core each. Histories are taken to be as skewed as the generated ones."""
    costs, (ratings, users, _) = run("ours", "block_costs", *files(*WIDE)), WIDE
    rows = YAHOO_RATINGS / ratings
    pairs = rows * (YAHOO_RATINGS / YAHOO_USERS) / (ratings / users)
    # Each route is learned twice. Audiences for `similar` cost as much again as co-occurrence.
    growths = {
        "co-occurrence, four passes": pairs * 4,
        "solve, all rounds": rows * ROUNDS,
        "sequence, two passes": rows * 2,
    }
    for name, growth in growths.items():
        measured = costs[name.partition(",")[0]]
        yield {
            "Work": name,
            "Measured, s": measured,
            "Growth": growth,
            "Estimate, s": measured * growth / WORKERS,
        }


if __name__ == "__main__":
    measure.main({part.__name__: part for part in (embedded, neo4j, memory, yahoo)})
