"""Writes a journal's changes to the graph, and rebuilds it. Doing either again changes nothing."""

import logging
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import groupby

import pandas as pd

import graphrec
from graphrec.errors import InputError
from graphrec.ingest.events import load_events
from graphrec.ingest.origins import Origin
from graphrec.readers.clean import Events, Tally
from graphrec.readers.events import no_events
from graphrec.server.recent import Change, Row, identity


def store_changes(graph: graphrec.Graph, journal: str, changes: list[Change]) -> None:
    """They are all of one kind."""
    kind, rows = changes[0].kind, [row for change in changes for row in change.rows]
    if kind == "forget":
        for row in rows:
            with suppress(InputError):  # There may be no such user.
                graph.forget(user=row["user"])
    elif kind == "items":
        for _, run in groupby(rows, lambda row: sorted(row["row"])):
            latest = list({row["id"]: row for row in run}.values())
            graph.load_items(
                pd.DataFrame([row["row"] for row in latest], dtype=object), attributes=latest[0]["attributes"]
            )
    with graph._loading("load of live changes", dry_run=False) as store:
        if kind in ("Item", "Page") and rows:
            table = pd.DataFrame(_once_each(changes)).astype(no_events().dtypes)
            load_events(
                store, "events", Events(table, kind, Tally(len(table))), "append", Origin(), False, True
            )
        store.update(
            journals=store.state.journals
            | {journal: max(changes[-1].number, store.state.journals.get(journal, 0))}
        )


def _once_each(changes: list[Change]) -> list[Row]:
    """As in separate loads, a row that two batches have counts once, and one that a batch has twice counts twice."""
    rows, held = list[Row](), Counter[tuple[object, ...]]()
    for change in changes:
        own = Counter[tuple[object, ...]]()
        for row in change.rows:
            own[key := identity(row)] += 1
            if own[key] > held[key]:
                held[key] += 1
                rows.append(row)
    return rows


def keep_rebuilding(address: str, seconds: float) -> None:
    """Each build has a process of its own, so that it takes neither the interpreter nor lasting memory from answers."""
    command, environment = [sys.executable, "-m", __name__], os.environ | {"GRAPHREC_DB": address}
    while True:
        time.sleep(seconds)
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode:
            logging.getLogger("graphrec").warning(
                "The rebuild failed: %s", done.stderr.strip().rpartition("\n")[2]
            )


def rebuild(address: str) -> None:
    """With the last builds' models and settings, if anything has been loaded since."""
    with graphrec.open(address, create=False) as graph:
        if any(model["stale"] for model in graph.info()["models"].values()):
            graph._renew()


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(10)
    rebuild(os.environ["GRAPHREC_DB"])
