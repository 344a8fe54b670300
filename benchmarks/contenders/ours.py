"""graphrec's side of each comparison, and the bare embedded engine."""

import os
import tempfile
from pathlib import Path

import grafeo
import measure
import numpy as np
import pandas as pd
import sets

import graphrec
from graphrec.compute.blocks import one_blas_thread
from graphrec.data.arrays import offsets
from graphrec.data.interactions import Interactions


def as_interactions(rows, items):
    """Rows that are grouped by user, with each one's place in the catalogue."""
    starts = offsets(pd.factorize(rows["user"])[0], 0)
    ratings, times = rows["rating"].to_numpy(np.float32), rows["time"].to_numpy(float)
    return Interactions.plain(starts, items.astype(np.int32), ratings, times)


def similarity(path):
    from graphrec.compute.adjusted_cosine import centre, deviations, most_similar

    rows = pd.read_parquet(path).sort_values("user", kind="stable")
    items, ids = pd.factorize(rows["item"])
    rated = as_interactions(rows, items)
    return measure.median(lambda: most_similar(centre(rated, deviations(rated), len(ids)), 100))


def load(path, address):
    rows = pd.read_parquet(path)
    with graphrec.open() as warm:
        warm.load_ratings(rows[:10])
    with graphrec.open(address) as g:
        return {"seconds": measure.seconds(lambda: g.load_ratings(rows))}


def bare_load(path):
    """The one call, with the same properties, and with the nodes made and the rows prepared beforehand."""
    rows = pd.read_parquet(path)
    with tempfile.TemporaryDirectory() as folder:
        db = grafeo.GrafeoDB(str(Path(folder, "bare.graph")))
        ends = []
        for label in ("user", "item"):
            codes, ids = pd.factorize(rows[label])
            ends.append(
                np.array(db.batch_create_nodes_with_props(label, [{"id": id} for id in ids]))[codes].tolist()
            )
        properties = rows[["rating", "time"]].astype(float).assign(position=rows.index).to_dict("records")
        edges = [(a, b, "RATED", own) for a, b, own in zip(*ends, properties, strict=True)]
        took = measure.seconds(lambda: db.batch_create_edges(edges))
        db.close()
    return {"seconds": took}


def build(address, model="default"):
    with graphrec.open(address) as g:
        return {"seconds": measure.seconds(lambda: g.build(model))}


def one_list(address, reasons=""):
    with graphrec.open(address, read_only=True) as g:
        users = sorted(g.recommend_many(n=1)["user"], key=int)[:2000]
        return measure.latencies(
            lambda user: g.recommend(user).rows() if reasons else g.recommend(user), users
        )


def batch(address):
    with graphrec.open(address, read_only=True) as g:
        return measure.median(g.recommend_many)


def predict(address, test):
    pairs = pd.read_parquet(test)
    with graphrec.open(address, read_only=True) as g:
        return measure.median(lambda: g.predict_many(pairs))


def folds(sweep=""):
    rows, items = sets.movielens("ml-100k")
    g, tests = sets.films(rows, items, attributes=()), sets.grouplens_folds(rows)
    g.evaluate("ratings", "htcf", test=tests[0])
    grid = dict.fromkeys(("alpha", "lambda_", "omega"), np.linspace(0, 1, 11)) if sweep else {}

    def evaluate():
        # Forgetting Cypher's answers makes each run ask again. The ratings stay in memory, as Surprise's do.
        g._facts._parts.pop(("catalogue", "Item"), None)
        g.evaluate("ratings", "htcf", test=tests, **grid)

    return measure.median(evaluate, 1 if sweep else 5, warm=False)


def next_page(contender):
    from vstan import Vstan

    from graphrec.recommend.question import Asker
    from graphrec.recommend.sides import recommender

    g = graphrec.open()
    g.load_events(sets.DATA / "diginetica/train.csv.gz")
    visits = [seen for seen, _ in sets.next_clicks("diginetica")[::10]]
    pages = g._facts.catalogue("Page")
    allowed = np.ones(len(pages), bool)
    if contender == "vstan":
        model = Vstan(g._facts.people("Page").rows.by_session(), len(pages))
        return measure.latencies(
            lambda seen: model.rank(seen, allowed, 20, True), list(map(pages.of, visits))
        )
    g.build()
    side = recommender(g._facts, "Page")
    queries = [side.query(Asker.of(None, None, seen, None), True, np.nan) for seen in visits]
    api = measure.latencies(lambda seen: g.recommend(session=seen, n=20, repeats=True), visits)
    return measure.latencies(lambda query: side.ranker.rank(query, allowed, 20), queries) | {"api": api}


def parse(path):
    from graphrec.data.urls import UrlRules
    from graphrec.ingest.logs import session_starts
    from graphrec.readers.log_options import LogOptions
    from graphrec.readers.logs import read_logs

    def sessions():
        views = read_logs([path], UrlRules(), LogOptions()).views
        visitors = views["visitor"].cat.codes.to_numpy()
        order = np.argsort(visitors, kind="stable")
        session_starts(visitors[order], views["time"].to_numpy()[order], 1800)

    return measure.median(sessions, 3)


def two_layer(share):
    events = pd.read_csv(sets.DATA / "diginetica/train.csv.gz")
    with graphrec.open() as warm, graphrec.open() as g:
        warm.load_events(events[:2000])
        warm.build("two-layer")
        g.load_events(events[events["session"] <= events["session"].max() * float(share)])
        return {"seconds": measure.seconds(lambda: g.build("two-layer"))}


def everything():
    from graphrec import sample

    g, ratings = graphrec.open(), sample.ratings()
    g.load_ratings(ratings)
    g.load_items(sample.films())
    g.load_pages(sample.pages())
    g.load_events(ratings.assign(session=ratings["user"]).rename(columns={"item": "page"}))
    for model in ("default", "htcf", "two-layer"):
        g.build(model)
        answers = g.recommend(1).rows(), g.predict(1, 2).reasons, g.recommend(session=[1]).rows()
    return {"answers": len(answers)}


def stages(path, items, address):
    """Load, build and answer; then add 1,000 ratings through a new handle, and count what that reads."""
    from graphrec.store.store import Store

    rows, times = pd.read_parquet(path), {}
    with graphrec.open(address) as g:
        times["load"] = measure.seconds(lambda: g.load_ratings(rows[:-1000]))
        g.load_items(items, categories="genres", attributes=["year"])
        times["build"] = measure.seconds(g.build)
        times["all lists"] = measure.seconds(g.recommend_many)
    read, edges = [], Store.edges

    def counted(*arguments, **options):
        for places, table in edges(*arguments, **options):
            read.append(len(table))
            yield places, table

    del g
    opened = []
    times["open"] = measure.seconds(lambda: opened.append(graphrec.open(address)))
    with opened[0] as g:
        Store.edges = counted
        times["add 1,000"] = measure.seconds(lambda: g.load_ratings(rows[-1000:]))
        times["edges read"] = sum(read)
        times["first list"] = measure.seconds(lambda: g.recommend(rows["user"].iloc[-1]))
    return times


def arrays(path, items):
    from graphrec.data.dataset import Dataset

    g, rows = graphrec.open(), pd.read_parquet(path, read_dictionary=["user", "item"])
    g.load_items(items, categories="genres", attributes=["year"])
    catalogue = g._facts.catalogue("Item")
    taken = catalogue.of(rows["item"].cat.categories)[rows["item"].cat.codes]
    return g, Dataset.of(catalogue, as_interactions(rows, taken))


def models_alone(path, items):
    """The default models on arrays, with only the catalogue in a database."""
    from graphrec.models import METHODS

    (_, data), method = arrays(path, items), METHODS["default"]
    return {
        kind.name: measure.seconds(lambda kind=kind: kind.fit(data, kind.Settings()))
        for kind in (method.predictor, method.ranker)
    }


def block_costs(path, items):
    """One core's seconds for the work that a cluster shares out."""
    from graphrec.models.ratings.process import Covariance
    from graphrec.routes.cooccurrence import together
    from graphrec.routes.past import Past
    from graphrec.routes.sequence import following

    os.environ["GRAPHREC_THREADS"] = "1"
    _, data = arrays(path, items)
    rows, count = data.interactions, len(data.catalogue)
    ones = np.ones(len(rows.items), np.float32)
    audiences = Past(None, rows, ones, ones, ones > 0, ones, np.zeros(count), True).audiences
    table = np.random.default_rng(0).normal(0, 0.1, (count, 48)).astype(np.float32)
    model = Covariance(table, np.zeros((48, 47), np.float32), np.full(4, 0.03), 0.5)
    with one_blas_thread():
        works = {
            "co-occurrence": lambda: together(audiences, 24, "Co-occurrence"),
            "solve": lambda: model.solved(rows, learn=True),
            "sequence": lambda: following(rows, ones, count, 24),
        }
        return {name: measure.median(work, 1)["seconds"] for name, work in works.items()}


def serve(address, port):
    """`graphrec serve`, with one more route, which does nothing."""
    from fastapi import Response

    from graphrec.server import run

    async def empty():
        return Response()

    def with_empty_route(*arguments, create=run.create_app):
        (app := create(*arguments)).add_api_route("/empty", empty)
        return app

    run.create_app = with_empty_route
    run.run(address, run.Serving(port=int(port)), 60)


if __name__ == "__main__":
    measure.serve(globals())
