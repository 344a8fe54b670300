"""The accuracy figures of docs/benchmarks.md, through the public API with default settings.

python benchmarks/accuracy.py [PART ...]
"""

import tempfile
from pathlib import Path

import measure
import numpy as np
import pandas as pd
import sets
from protocols import scored


def errors(g, model="default", **options):
    row = g.evaluate("ratings", [model], **options).iloc[0]
    return {"rmse": row["rmse"], "mae": row["mae"]}


def ratings():
    rows, items = sets.movielens("ml-100k")
    g = sets.films(rows, items)
    folds = pd.DataFrame([errors(g, test=fold) for fold in sets.grouplens_folds(rows)])
    yield {"ratings": "ml-100k, five folds"} | folds.mean().to_dict()
    yield {"ratings": "ml-100k, fold 1"} | folds.iloc[0].to_dict()
    for name in sets.MOVIELENS[1:]:
        rows, items = sets.movielens(name)
        yield {"ratings": name} | errors(sets.films(rows, items), test=sets.random_tenth(rows))


def last_five(name):
    """A graph, and the rows to hold out. Among equal times, the shuffle decides which are the last."""
    rows, items = sets.in_time_order(name)
    return sets.films(rows, items), sets.last_five(rows)


def ranking():
    for name in sets.MOVIELENS:
        g, test = last_five(name)
        results = g.evaluate("ranking", ["default", "popularity"], test=test)
        for row in results[["model", "ndcg", "ndcg_liked"]].to_dict("records"):
            yield {"last five": name} | row


def ndcg(lists, test):
    return scored(lists, test)["ndcg"]


def ease_lists(train, penalties):
    """EASE (Steck, 2019) in its closed form."""
    (users, user_ids), (items, item_ids) = pd.factorize(train["user"]), pd.factorize(train["item"])
    taken = np.zeros((len(user_ids), len(item_ids)), np.float32)
    taken[users, items] = 1
    kernel = (taken @ taken.T).astype(float) if len(user_ids) < len(item_ids) else None
    gram = (taken.T @ taken).astype(float) if kernel is None else None
    for penalty in penalties:
        if kernel is None:
            inverse = np.linalg.inv(gram + penalty * np.eye(len(gram))).astype(np.float32)
            scores = -(taken @ inverse) / inverse.diagonal()
        else:
            # The same by Woodbury's identity, where there are fewer users than items.
            solved = np.linalg.solve(kernel + penalty * np.eye(len(kernel)), taken)
            scores = -penalty * solved / (1 - (taken * solved).sum(axis=0))
        top = np.argsort(np.where(taken > 0, np.inf, -scores), axis=1)[:, :10]
        yield pd.DataFrame(
            {
                "user": user_ids.repeat(10),
                "item": item_ids[top.ravel()],
                "rank": np.tile(np.arange(1, 11), len(top)),
            }
        )


def orderless():
    for name in sets.MOVIELENS:
        rows, items = sets.movielens(name)
        rows = sets.shuffled(rows).drop(columns="time")
        test, train = rows[: len(rows) // 5], rows[len(rows) // 5 :]
        cut, penalties = len(train) // 5, (50, 100, 200, 400, 800, 1600)
        best = penalties[
            np.argmax([ndcg(lists, train[:cut]) for lists in ease_lists(train[cut:], penalties)])
        ]
        g = sets.films(train, items)
        g.build()
        ours, ease = ndcg(g.recommend_many(), test), ndcg(next(ease_lists(train, [best])), test)
        yield {"no order": name, "default": ours, "EASE": ease, "ratio": ours / ease}


def sessions():
    models = ["default", "markov", "navigation", "hybrid", "collaborative", "content", "popularity"]
    for load in (sets.wikispeedia, sets.epa):
        for row in (
            load().evaluate("sessions", models)[["model", "hit_rate", "mrr", "mrr_ci"]].to_dict("records")
        ):
            yield {"sessions": load.__name__} | row


def ingredients():
    def without(g, task, metric, switches, **options):
        figures = {
            name: g.evaluate(task, "default", **options, **{name: False})[metric][0] for name in switches
        }
        return {"all": g.evaluate(task, "default", **options)[metric][0]} | {
            f"no {name}": value for name, value in figures.items()
        }

    for name in ("ml-100k", "ml-latest-small"):
        g, test = last_five(name)
        yield {"switched off": f"{name}, RMSE"} | without(
            g, "ratings", "rmse", ("hierarchy", "time"), test=sets.random_tenth(sets.movielens(name)[0])
        )
        yield {"switched off": f"{name}, NDCG@10"} | without(
            g, "ranking", "ndcg", ("hierarchy", "time", "text"), test=test
        )
    for load in (sets.wikispeedia, sets.epa):
        yield {"switched off": f"{load.__name__}, MRR@10"} | without(
            load(), "sessions", "mrr", ("hierarchy", "time", "text", "links")
        )


def hard_cases():
    for name in ("ml-100k", "ml-latest-small"):
        rows, items = sets.movielens(name)
        g = sets.films(rows, items)
        unrated = rows[rows["item"].isin(items["item"].sample(frac=0.1, random_state=0))]
        for case, options in (
            ("the latest 10% of ratings", {"split": "time"}),
            ("10% of items, whole", {"test": unrated}),
        ):
            variants = {
                "default": {},
                "no attributes": {"hierarchy": False},
                "no times": {"time": False},
                "htcf": {"model": "htcf"},
            }
            yield {"RMSE on": f"{name}, {case}"} | {
                label: errors(g, **options, **own)["rmse"] for label, own in variants.items()
            }


def untimed():
    """RMSE when `predict` is given no time, beside that of a build that never saw one."""
    for name in sets.MOVIELENS:
        rows, items = sets.movielens(name)
        latest = rows.sort_values("time", kind="stable")
        cuts = {"a random tenth": sets.random_tenth(rows), "each user's last five": sets.last_five(latest)}
        for case, test in (cuts | {"the latest tenth": latest[-len(rows) // 10 :]}).items():
            g, figures = sets.films(rows.drop(test.index), items), {}
            for label, time in (("default", True), ("time=False", False)):
                g.build(time=time)
                predicted = g.predict_many(test[["user", "item"]])["prediction"]
                figures[label] = float(np.sqrt(np.mean((predicted - test["rating"]) ** 2)))
            yield {"RMSE with no time": f"{name}, {case}"} | figures


def learned_peers():
    with tempfile.TemporaryDirectory() as folder:

        def saved(**tables):
            for name, table in tables.items():
                table.to_parquet(Path(folder, name))
            return [Path(folder, name) for name in tables]

        rows, items = sets.movielens("ml-100k")
        theirs = measure.run(
            "learned", "myfm_rmse", *saved(train=rows[20_000:], test=rows[:20_000], items=items)
        )
        ours = errors(sets.films(rows, items), test=rows[:20_000])
        yield {"ml-100k": "fold 1, RMSE, beside myFM", "default": ours["rmse"], "peer": theirs["rmse"]}

        rows, items = sets.in_time_order("ml-100k")
        test = sets.last_five(rows)
        found = measure.run("learned", "sasrec_lists", *saved(train=(train := rows.drop(test.index))))[
            "lists"
        ]
        lists = pd.DataFrame(
            [(user, item, k) for user, own in found.items() for k, item in enumerate(own, 1)],
            columns=["user", "item", "rank"],
        )
        g = sets.films(train, items)
        g.build()
        yield {
            "ml-100k": "last five, NDCG@10, beside SASRec",
            "default": ndcg(g.recommend_many(), test),
            "peer": ndcg(lists, test),
        }


if __name__ == "__main__":
    measure.main(
        {
            part.__name__: part
            for part in (
                ratings,
                ranking,
                orderless,
                sessions,
                ingredients,
                hard_cases,
                untimed,
                learned_peers,
            )
        }
    )
