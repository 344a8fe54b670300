"""graphrec's side of each comparison, and the bare embedded engine."""

import tempfile
from pathlib import Path

import grafeo
import measure
import numpy as np
import pandas as pd
import sets

import graphrec


def similarity(path):
    from graphrec.arrays import offsets
    from graphrec.ratings.data import Histories
    from graphrec.ratings.similarity import centre, deviations, most_similar

    rows = pd.read_parquet(path)
    users, items = pd.factorize(rows["user"])[0], pd.factorize(rows["item"])[0].astype(np.int32)
    order, count = np.argsort(users, kind="stable"), items.max() + 1
    histories = Histories(
        offsets(users, 0), items[order], rows["rating"].to_numpy(np.float32)[order], np.zeros(0)
    )
    return measure.median(lambda: most_similar(centre(histories, deviations(histories), count), 100), 3)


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
        g._facts._parts.pop("structure", None)
        g.evaluate("ratings", "htcf", test=tests, **grid)

    return measure.median(evaluate, 1 if sweep else 5, warm=False)


def next_page(contender):
    from vstan import Vstan

    from graphrec.answers.current import page_side
    from graphrec.web.data import Sessions

    g = graphrec.open()
    g.load_events(sets.DATA / "diginetica/train.csv.gz")
    visits = [seen for seen, _ in sets.diginetica_cases()[::10]]
    if contender == "vstan":
        model = Vstan(g._facts.traffic.sessions, g._facts.traffic.site())
    else:
        g.build()
        model = page_side(g._facts).model
    pages = g._facts.pages
    allowed = np.ones(len(pages), bool)
    arrays = [
        Sessions(np.array([0, len(seen)]), pages.of(seen), np.full(len(seen), np.nan)) for seen in visits
    ]
    through_api = (
        measure.latencies(lambda seen: g.recommend(session=seen, n=20, repeats=True), visits)
        if contender != "vstan"
        else {}
    )
    return measure.latencies(lambda visit: model.rank(visit, allowed, 20, True), arrays) | {
        "api": through_api
    }


def parse(path):
    from graphrec.loading.logs import session_starts
    from graphrec.readers.log_options import LogOptions
    from graphrec.readers.logs import read_logs
    from graphrec.urls import UrlRules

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


if __name__ == "__main__":
    measure.serve(globals())
