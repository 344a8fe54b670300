"""LensKit's item-item model."""

import measure
import pandas as pd
from lenskit import recommend, topn_pipeline
from lenskit.data import from_interactions_df
from lenskit.knn import ItemKNNScorer


def dataset(path):
    rows = pd.read_parquet(path, columns=["user", "item", "rating"]).astype({"user": int, "item": int})
    return from_interactions_df(rows.rename(columns={"user": "user_id", "item": "item_id"}))


def similarity(path):
    data = dataset(path)
    return measure.median(lambda: ItemKNNScorer(save_nbrs=100).train(data), 3)


def one_list(path):
    data, pipeline = dataset(path), topn_pipeline(ItemKNNScorer(save_nbrs=100))
    pipeline.train(data)
    return measure.latencies(
        lambda user: recommend(pipeline, user, 10), sorted(data.users.ids().tolist())[:2000]
    )


if __name__ == "__main__":
    measure.serve(globals())
