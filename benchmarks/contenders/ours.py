"""graphrec's side of each comparison, and the bare embedded engine."""

import hashlib
import tempfile
from pathlib import Path
from types import SimpleNamespace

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


def next_page(address):
    """graphrec and VSTAN take turns in one process. VSTAN is given ready arrays, and answers with arrays."""
    from vstan import Vstan

    g, visits = graphrec.open(address, read_only=True), [seen for seen, _ in sets.next_clicks("diginetica")]
    pages = g._facts.catalogue("Page")
    model, allowed = Vstan(g._facts.people("Page").rows.by_session(), len(pages)), np.ones(len(pages), bool)
    rounds = [
        (
            measure.latencies(lambda seen: g.recommend(session=seen, n=20, repeats=True), some),
            measure.latencies(lambda seen: model.rank(seen, allowed, 20, True), list(map(pages.of, some))),
        )
        for some in (visits[first::30] for first in range(15))
    ]
    return dict(zip(("ours", "theirs"), measure.middle_pair(rounds), strict=True))


def with_lists(train, out, n):
    """The load is timed apart, since the peers are given their matrix."""
    with tempfile.TemporaryDirectory() as folder, graphrec.open(Path(folder, "g.graph")) as g:
        found, times = [], {"load": measure.seconds(lambda: g.load_events(pd.read_parquet(train)))}
        times["fit"] = measure.seconds(g.build)
        times["lists"] = measure.seconds(lambda: found.append(g.recommend_many(n=int(n))))
        found[0].to_parquet(out)
        return times | {"again": measure.median(lambda: g.recommend_many(n=int(n)), 3, warm=False)["seconds"]}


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


def shop_load(address, events, items):
    rows, catalogue = sets.generated_shop(int(events), int(items))
    with graphrec.open(address) as g:
        return {"seconds": measure.seconds(lambda: (g.load_events(rows), g.load_items(catalogue)))}


def shop_lists(*addresses):
    """The graphs take turns, so that all meet the same noise."""
    graphs, found = [graphrec.open(address, read_only=True) for address in addresses], {}
    found["first"] = [measure.seconds(lambda g=g: g.recommend("c0").rows()) for g in graphs]
    users = [[f"c{k}" for k in range(first, 100_000, 50)] for first in range(5)]
    for name, read in (("list", len), ("with reasons", graphrec.Recommendations.rows)):
        rounds = [
            [
                measure.latencies(lambda user, g=g, read=read: read(g.recommend(user)), some)["seconds"]
                for g in graphs
            ]
            for some in users
        ]
        found[name] = np.median(rounds, axis=0).tolist()
    return found


def shop_routes(events, items, scheduler=None):
    """The routes on arrays, with a digest of what they learn. Similarity is left out, as it asks Cypher too."""
    from graphrec.compute.blocks import cluster
    from graphrec.routes import cooccurrence, embeddings, factors, popularity, repeats, sequence
    from graphrec.routes.content import Content
    from graphrec.routes.past import Past
    from graphrec.routes.terms import keyword_counts

    table, catalogue = sets.generated_shop(int(events), int(items))
    table = table.sort_values(["user", "time"]).assign(rating=np.nan)
    rows, ones = as_interactions(table, table["item"].cat.codes.to_numpy()), np.ones(len(table), np.float32)
    ids, titles = catalogue["item"].tolist(), catalogue["title"].tolist()
    entries = SimpleNamespace(label="Item", ids=ids, titles=titles, texts=[None] * len(ids))
    seen, digest = np.bincount(rows.items, minlength=int(items)), hashlib.sha256()
    past = Past(Content(entries), rows, ones, ones, ones > 0, 0 * ones, seen, True)

    def learn():
        digest.update(keyword_counts(entries).indices.tobytes())
        for route in (popularity, repeats, cooccurrence, sequence, factors, embeddings):
            weights = route.learn(past)
            parts = [*weights.nodes.values(), *(few.values for few in weights.vectors.values())]
            for edges in weights.edges.values():
                parts += edges.sources, edges.targets, *edges.properties.values()
            for part in parts:
                digest.update(part.tobytes())

    with cluster(scheduler), one_blas_thread():
        took = measure.seconds(learn)
    size = sum(column.nbytes for column in rows._columns) + 2 * ones.nbytes
    return {"seconds": took, "digest": digest.hexdigest()[:12], "data_mb": size >> 20}


def serve(address, port, workers):
    """`graphrec serve`, with one more route, which does nothing."""
    from fastapi import Response

    from graphrec.server import run

    async def empty():
        return Response()

    def with_empty_route(*arguments, create=run.create_app):
        (app := create(*arguments)).add_api_route("/empty", empty)
        return app

    run.create_app = with_empty_route
    run.run(address, run.Serving(port=int(port), workers=int(workers)), 60)
    return {}


if __name__ == "__main__":
    measure.serve(globals())
