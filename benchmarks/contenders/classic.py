"""implicit, similaripy, Surprise, apachelogs, and the stock Neo4j driver."""

import os
from pathlib import Path

import measure
import numpy as np
import pandas as pd
import scipy.sparse as sp


def matrix(path):
    rows = pd.read_parquet(path)
    ends = pd.factorize(rows["user"])[0], pd.factorize(rows["item"])[0]
    return sp.csr_matrix((rows["rating"].to_numpy(np.float32), ends))


def implicit_similarity(path):
    from implicit.nearest_neighbours import CosineRecommender

    ratings = matrix(path).astype(np.float64)
    return measure.median(lambda: CosineRecommender(K=100, num_threads=measure.THREADS).fit(ratings, False))


def similaripy_similarity(path):
    import similaripy

    items = matrix(path).T.tocsr()
    return measure.median(lambda: similaripy.cosine(items, k=100, verbose=False, num_threads=measure.THREADS))


def implicit_batch(path, neighbours):
    from implicit.nearest_neighbours import CosineRecommender

    ratings, model = (
        matrix(path).astype(np.float64),
        CosineRecommender(K=int(neighbours), num_threads=measure.THREADS),
    )
    model.fit(ratings, False)
    return measure.median(lambda: model.recommend(np.arange(ratings.shape[0]), ratings, N=10))


def trainset(path):
    from surprise import Dataset, Reader

    return Dataset.load_from_df(
        pd.read_parquet(path)[["user", "item", "rating"]], Reader()
    ).build_full_trainset()


def knn_baseline():
    from surprise import KNNBaseline

    return KNNBaseline(sim_options={"name": "pearson_baseline", "user_based": False}, verbose=False)


def triples(path):
    return list(pd.read_parquet(path)[["user", "item", "rating"]].itertuples(index=False, name=None))


def surprise_predict(train, test):
    model, pairs = knn_baseline().fit(trainset(train)), triples(test)
    return measure.median(lambda: model.test(pairs), 3, warm=False)


def surprise_folds(*paths):
    folds = [(trainset(train), triples(test)) for train, test in zip(paths[::2], paths[1::2], strict=True)]
    return measure.median(
        lambda: [knn_baseline().fit(train).test(test) for train, test in folds], 3, warm=False
    )


def surprise_svdpp(path):
    from surprise import SVDpp

    train = trainset(path)
    return measure.median(lambda: SVDpp(cache_ratings=True).fit(train), 1, warm=False)


def apachelogs_parse(path):
    from apachelogs import COMBINED, LogParser

    def parse():
        with Path(path).open() as lines:
            for _ in LogParser(COMBINED).parse_lines(lines, ignore_invalid=True):
                pass

    return measure.median(parse, 1, warm=False)


def unwind_merge(path, address):
    from neo4j import GraphDatabase

    rows = pd.read_parquet(path).to_dict("records")
    merge = """UNWIND $rows AS row MERGE (u:User {id: row.user}) MERGE (i:Item {id: row.item})
               MERGE (u)-[r:RATED]->(i) SET r.rating = row.rating, r.time = row.time"""
    with GraphDatabase.driver(
        address, auth=("neo4j", os.environ["NEO4J_PASSWORD"]), telemetry_disabled=True
    ) as driver:
        for label in ("User", "Item"):
            driver.execute_query(f"CREATE CONSTRAINT peer_{label} FOR (n:{label}) REQUIRE n.id IS UNIQUE")
        starts = range(0, len(rows), 10_000)
        took = measure.seconds(
            lambda: [
                driver.execute_query(merge, rows=rows[k : k + 10_000], database_="neo4j") for k in starts
            ]
        )
        for label in ("User", "Item"):
            driver.execute_query(f"DROP CONSTRAINT peer_{label}")
    return {"seconds": took}


if __name__ == "__main__":
    measure.serve(globals())
