"""The whole job, from loading to recommending, on the generated sample."""

import os
import tempfile
from pathlib import Path

import graphrec
from graphrec import sample
from graphrec.cli.options import Format
from graphrec.cli.output import show
from graphrec.errors import InputError


def run(db: str | None) -> None:
    print("This sample is generated: its films, people, pages and visits are made up.\n")
    with tempfile.TemporaryDirectory() as folder, graphrec.open(db) as graph:
        if any(map(graph.info().get, ("users", "items", "pages"))):
            raise InputError("That graph already holds data, which the sample would be mixed into.")
        if db is None:
            os.environ["GRAPHREC_KEY_FILE"] = str(Path(folder, "visitor.key"))
        log = Path(folder, "access.log")
        log.write_text(sample.access_log())
        print(graph.load_ratings(sample.ratings()))
        print(graph.load_items(sample.films(), categories="genres", attributes=["year"]))
        print(graph.load_pages(sample.pages()))
        print(graph.load_logs(log), flush=True)
        print(graph.build())
        for command, results in (
            ("recommend --user 1", graph.recommend(user="1", n=3)),
            ("recommend --history 21=5 --history 61=1", graph.recommend(history={"21": 5, "61": 1}, n=3)),
            ("similar 21", graph.similar("21", n=3)),
            ("recommend --session / --session /guides", graph.recommend(session=["/", "/guides"], n=3)),
        ):
            print(f"\n$ graphrec {command} -n 3")
            show(results.COLUMNS, results.rows(), Format.table)
    if db is None:
        print("\nTo keep the sample and ask for yourself: graphrec demo --db graphrec.graph")
