"""Ways to fill and compare graphs, for the tests of several files."""

import os
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime

import pandas as pd

from graphrec import sample
from graphrec.store.schema import FACTS, NODES

BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
CROWD = [f"192.0.2.{k}" for k in (1, 2, 3)]
NOON = 1_750_075_200


def table(columns, *rows):
    return pd.DataFrame(list(rows), columns=columns.split())


def load_films(g, users=40):
    g.load_ratings(sample.ratings(users))
    g.load_items(sample.films(), categories="genres", attributes=["year"])
    return g


def load_shop(g, customers=120):
    g.load_events(sample.orders(customers))
    g.load_items(sample.products())
    return g


def load_site(g, folder, visits=120):
    (folder / "sample.log").write_text(sample.access_log(visits))
    g.load_pages(sample.pages())
    g.load_logs(folder / "sample.log")
    return g


def line(client, seconds, url, status=200, user="-", referrer="-", agent=BROWSER):
    """A line of a Combined log, this many seconds after NOON."""
    stamp = datetime.fromtimestamp(NOON + seconds, UTC).strftime("%d/%b/%Y:%H:%M:%S +0000")
    return f'{client} - {user} [{stamp}] "GET {url} HTTP/1.1" {status} 1000 "{referrer}" "{agent}"\n'


def contents(g, built=True, ignoring=("position", "build", "public")):
    """Every node and edge with its properties, as a multiset. Without `built`, the facts alone."""
    graph, kinds = g.to_networkx(), {relation.type for relation in FACTS}

    def frozen(properties, names):
        kept = {k: v for k, v in properties.items() if k not in ignoring and (built or k in names)}
        return tuple(sorted((k, round(v, 5) if isinstance(v, float) else v) for k, v in kept.items()))

    facts = {name for relation in FACTS for name in relation.properties} - {"weight"} | {"type"}
    nodes = [(key, frozen(own, NODES[own["label"]])) for key, own in graph.nodes.items()]
    edges = [
        (a, b, frozen(own, facts)) for a, b, own in graph.edges(data=True) if built or own["type"] in kinds
    ]
    return Counter(nodes + edges)


def ids(results):
    return [each.id for each in results]


def rows(g, query, **parameters):
    return [tuple(row) for row in g.cypher_rows(query, parameters)[1]]


def shell(*arguments, cwd=None, env=None, text=None):
    """Run the shell as a process of its own."""
    command = [sys.executable, "-m", "graphrec", *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=os.environ | (env or {}), input=text, capture_output=True, text=True
    )
