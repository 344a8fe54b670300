"""Graphs that earlier releases wrote."""

import gzip
import os
from pathlib import Path

import grafeo
import neo4j

FORMAT_1 = Path(__file__).parent / "store/format-1"
FORMAT_2 = Path(__file__).parent / "store/format-2"
NODES = "MATCH (n) RETURN id(n) AS handle, labels(n) AS labels, properties(n) AS own"
EDGES = "MATCH (a)-[e]->(b) RETURN id(a) AS a, id(b) AS b, type(e) AS type, properties(e) AS own"


def place(stored, address, folder):
    """Put a stored graph at the address as it is, without graphrec. It is the same graph in both databases."""
    copy, held = folder / "copy.graph" if "://" in address else Path(address), stored.read_bytes()
    copy.write_bytes(gzip.decompress(held) if stored.suffix == ".gz" else held)
    if "://" not in address:
        return
    db = grafeo.GrafeoDB(str(copy))
    nodes, edges = (db.execute_cypher(text).to_list() for text in (NODES, EDGES))
    db.close()
    auth = "neo4j", os.environ["NEO4J_PASSWORD"]
    with (
        neo4j.GraphDatabase.driver(address, auth=auth, telemetry_disabled=True) as driver,
        driver.session() as session,
    ):
        made = {
            node["handle"]: session.run(
                f"CREATE (n:{':'.join(node['labels'])} $own) RETURN elementId(n)", own=node["own"]
            ).value()[0]
            for node in nodes
        }
        for type in {edge["type"] for edge in edges}:
            session.run(
                "UNWIND $edges AS edge MATCH (a), (b) WHERE elementId(a) = edge.a AND elementId(b) = edge.b "
                f"CREATE (a)-[e:{type}]->(b) SET e = edge.own",
                edges=[
                    each | {"a": made[each["a"]], "b": made[each["b"]]}
                    for each in edges
                    if each["type"] == type
                ],
            ).consume()
