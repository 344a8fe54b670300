"""A million generated purchases into Neo4j: from a file, and by query from the host's own graph in that database.

python benchmarks/query_load.py [usual] [small]
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import measure
import sets

import graphrec

sys.path.append(str(Path(__file__).parent.parent / "scripts"))
from neo4j_server import LTS, Neo4jServer

ROUNDS = 3
MATCH = "MATCH (c:Customer)-[b:PURCHASED]->(p:Product)"
QUERIES = {
    "a row for each event": f"{MATCH} RETURN c.id AS user, p.sku AS item, b.at AS time",
    "the same, with datetimes": f"{MATCH} RETURN c.id AS user, p.sku AS item, b.on AS time",
    "a row for each customer": """
        MATCH (c:Customer) WITH c, [(c)-[b:PURCHASED]->() | b] AS lines
        RETURN c.id AS user, [b IN lines | endNode(b).sku] AS item, [b IN lines | b.at] AS time""",
}
HOST = """UNWIND range(0, size($user) - 1) AS k MERGE (c:Customer {id: $user[k]}) MERGE (p:Product {sku: $item[k]})
CREATE (c)-[:PURCHASED {at: $time[k], on: datetime({epochSeconds: toInteger($time[k])})}]->(p)"""


def loads(extra):
    rows = sets.generated(1_000_000, 10_000, 5_000)[0][["user", "item", "time"]]
    version = os.environ.get("GRAPHREC_TEST_NEO4J", LTS)
    with tempfile.TemporaryDirectory() as home, Neo4jServer(home, version, heap="4g", extra=extra) as server:
        os.environ["NEO4J_PASSWORD"] = server.password
        rows.to_csv(file := Path(home, "events.csv"), index=False)
        with graphrec.open(server.url) as g:
            for label, key in (("Customer", "id"), ("Product", "sku")):
                g.cypher(f"CREATE CONSTRAINT FOR (n:{label}) REQUIRE n.{key} IS UNIQUE", write=True)
            for start in range(0, len(rows), 10_000):
                g.cypher(HOST, rows[start : start + 10_000].to_dict("list"), write=True)
            ways = [
                ("a file", {"source": file}),
                *((name, {"query": text}) for name, text in QUERIES.items()),
            ]
            # The first load warms the server up. The ways then take turns, and each shows its median.
            times = {name: [] for name, _ in ways}
            for name, given in [ways[0], *ways * ROUNDS]:
                times[name].append(measure.seconds(partial(g.load_events, **given)))
                assert g.info()["ratings"] == len(rows)
                g.remove()
            for name, own in times.items():
                least, middle, most = sorted(own[-ROUNDS:])
                limit = extra.get("db.memory.transaction.max", "none")
                yield {"limit": limit, "from": name, "seconds": middle, "least": least, "most": most}


if __name__ == "__main__":
    measure.main({"usual": partial(loads, {}), "small": partial(loads, {"db.memory.transaction.max": "64m"})})
