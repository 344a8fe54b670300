"""The whole job, from loading to recommending, on the generated samples."""

import os
import tempfile
from pathlib import Path

import graphrec
from graphrec import sample
from graphrec.cli.options import Format
from graphrec.cli.output import show
from graphrec.errors import InputError


def run(db: str | None, shop: bool) -> None:
    """A graph has one catalogue, so the films and the shop each get their own, and `db` keeps one of them."""
    print("These samples are generated: their films, goods, people, pages and visits are made up.")
    for fill in [_shop] if shop else [_films_and_site] if db else [_films_and_site, _shop]:
        with graphrec.open(db) as graph:
            if any(map(graph.info().get, ("users", "items", "pages"))):
                raise InputError("That graph already holds data, which the sample would be mixed into.")
            for command, results in fill(graph).items():
                print(f"\n$ graphrec {command} -n 3")
                show(results.COLUMNS, results.rows(), Format.table)
    if db is None:
        print("\nTo keep a sample and ask for yourself: graphrec demo --db graphrec.graph [--shop]")


def _films_and_site(graph: graphrec.Graph) -> dict[str, graphrec.Recommendations]:
    print("\nFilms, and a gardening site")
    with tempfile.TemporaryDirectory() as folder:
        if graph.info()["database"] == "memory":
            os.environ["GRAPHREC_KEY_FILE"] = str(Path(folder, "visitor.key"))
        log = Path(folder, "access.log")
        log.write_text(sample.access_log())
        print(graph.load_ratings(sample.ratings()))
        print(graph.load_items(sample.films(), categories="genres", attributes=["year"]))
        print(graph.load_pages(sample.pages()))
        print(graph.load_logs(log), flush=True)
    print(graph.build())
    return {
        "recommend --user 1": graph.recommend(user="1", n=3),
        "recommend --history 21=5 --history 61=1": graph.recommend(history={"21": 5, "61": 1}, n=3),
        "similar 21": graph.similar("21", n=3),
        "recommend --session / --session /guides": graph.recommend(session=["/", "/guides"], n=3),
    }


def _shop(graph: graphrec.Graph) -> dict[str, graphrec.Recommendations]:
    print("\nA shop")
    print(graph.load_events(sample.orders()))
    print(graph.load_items(sample.products()), flush=True)
    print(graph.build())
    print("\n$ graphrec rules --where 'stock>0' --deny POST", flush=True)
    graph.rules(where="stock>0", deny="POST")
    return {
        "recommend --user c1 --where 'price<20'": graph.recommend("c1", 3, where="price<20"),
        "recommend --user c1 --repeats only": graph.recommend("c1", 3, repeats="only"),
        "recommend --basket MEA-01": graph.recommend(basket="MEA-01", n=3),
        "trending --category Home": graph.trending(3, category="Home"),
        "audience HAR-08": graph.audience("HAR-08", 3),
    }
