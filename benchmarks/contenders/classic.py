"""implicit, SANSA, a graph filter, similaripy, Surprise, apachelogs, and the stock Neo4j driver."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import measure
import numpy as np
import pandas as pd
import scipy.sparse as sp
from threadpoolctl import threadpool_limits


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


def taken(path):
    """Users by items, with a 1 for each pair; and the ids of both."""
    rows = pd.read_parquet(path, columns=["user", "item"]).drop_duplicates()
    (users, user_ids), (items, item_ids) = pd.factorize(rows["user"]), pd.factorize(rows["item"])
    return sp.csr_matrix((np.ones(len(rows), np.float32), (users, items))), user_ids, item_ids


def _with_lists(fit, top, train, out):
    """Times `fit(pairs)` and `top(model, pairs)`, which gives each user's best items, and saves those."""
    pairs, users, items = taken(train)
    done = []
    times = {"fit": measure.seconds(lambda: done.append(fit(pairs)))}
    times["lists"] = measure.seconds(lambda: done.append(top(done[0], pairs)))
    times["again"], n = (
        measure.seconds(lambda: top(done[0], pairs)) if times["lists"] < 10 else times["lists"],
        done[1].shape[1],
    )
    lists = {
        "user": users.repeat(n),
        "item": items[done[1].ravel()],
        "rank": np.tile(np.arange(n) + 1, len(users)),
    }
    pd.DataFrame(lists).to_parquet(out)
    return times


def _in_batches(scores, pairs, n, size=128):
    """The best n untaken items, by a function from some users' rows to their dense scores."""

    def top(start):
        own = np.asarray(scores(rows := pairs[start : start + size]))
        own[rows.nonzero()] = -np.inf
        best = np.argpartition(own, -n, axis=1)[:, -n:]
        return np.take_along_axis(best, np.argsort(-np.take_along_axis(own, best, 1), axis=1), 1)

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(measure.THREADS) as pool:
        return np.vstack(list(pool.map(top, range(0, pairs.shape[0], size))))


def implicit_als(train, out, n):
    """64 factors and the default 15 rounds. BLAS has one thread for the fit, as implicit asks, and all for lists."""
    from implicit.als import AlternatingLeastSquares

    def fit(pairs):
        with threadpool_limits(1, "blas"):
            model = AlternatingLeastSquares(64, 0.05, 20, num_threads=measure.THREADS, random_state=0)
            model.fit(pairs, False)
        return model

    return _with_lists(
        fit, lambda model, pairs: model.recommend(np.arange(pairs.shape[0]), pairs, N=int(n))[0], train, out
    )


def sansa(train, out, n):
    """Spisak et al., 2023, with the settings of its README."""
    from sansa import SANSA, ICFGramianFactorizerConfig, SANSAConfig, UMRUnitLowerTriangleInverterConfig

    def fit(pairs):
        factorizer = ICFGramianFactorizerConfig(
            factorization_shift_step=1e-3, factorization_shift_multiplier=2.0
        )
        inverter = UMRUnitLowerTriangleInverterConfig(scans=1, finetune_steps=5)
        return SANSA(SANSAConfig(20.0, 5e-4, factorizer, inverter)).fit(pairs)

    def top(model, pairs):
        return _in_batches(lambda rows: model.forward(rows).toarray(), pairs, int(n))

    return _with_lists(fit, top, train, out)


def graph_filter(train, out, n):
    """GF-CF (Shen et al., 2021), written out from the paper: a linear filter plus 0.3 of an ideal one of rank 256."""
    from sklearn.utils.extmath import randomized_svd

    def fit(pairs):
        by_item = np.sqrt(pairs.sum(axis=0).A1)
        normal = (sp.diags(pairs.sum(axis=1).A1 ** -0.5) @ pairs @ sp.diags(1 / by_item)).astype(np.float32)
        axes = randomized_svd(normal, 256, random_state=0)[2]
        return (normal.T @ normal).tocsr(), np.ascontiguousarray((axes / by_item).T), 0.3 * axes * by_item

    def top(model, pairs):
        linear, into, back = model
        return _in_batches(lambda rows: (rows @ into) @ back + (rows @ linear).toarray(), pairs, int(n))

    return _with_lists(fit, top, train, out)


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
