"""myFM and SASRec, for accuracy. Neither was tuned here."""

import measure
import numpy as np
import pandas as pd
import scipy.sparse as sp


def myfm_rmse(train, test, items):
    """Bayesian timeSVD++ flipped (Rendle et al., 2019), with genres and year: rank 10, 300 Gibbs draws."""
    from myfm import MyFMRegressor, RelationBlock

    train, test, items = map(pd.read_parquet, (train, test, items))
    both = pd.concat([train, test])
    (users, user_ids), films = pd.factorize(both["user"]), pd.Index(items["item"]).get_indexer(both["item"])
    days, cut = pd.factorize(both["time"] // 86400)[0], len(train)
    taken = sp.csr_matrix((np.ones(cut), (users[:cut], films[:cut])), (len(user_ids), len(items)))

    def one_hot(codes):
        return sp.csr_matrix((np.ones(len(codes)), (np.arange(len(codes)), codes)))

    def normalised(matrix):
        return sp.diags(1 / np.sqrt(matrix.sum(axis=1).A1.clip(1))) @ matrix

    genres = sp.csr_matrix(items["genres"].map("|".join).str.get_dummies().to_numpy(float))
    user_parts = [sp.identity(len(user_ids)), normalised(taken)]
    item_parts = [
        sp.identity(len(items)),
        normalised(taken.T),
        genres,
        one_hot(pd.factorize(items["year"].astype(str))[0]),
    ]

    def blocks(rows):
        sides = (users, user_parts), (films, item_parts)
        return [RelationBlock(codes[rows], sp.hstack(parts, format="csr")) for codes, parts in sides]

    dates, groups = one_hot(days), [days.max() + 1, *(part.shape[1] for part in user_parts + item_parts)]
    model = MyFMRegressor(rank=10, random_seed=0)
    model.fit(
        dates[:cut],
        train["rating"].to_numpy(float),
        blocks(slice(cut)),
        n_iter=300,
        n_kept_samples=290,
        group_shapes=groups,
    )
    errors = model.predict(dates[cut:], blocks(slice(cut, None))).clip(1, 5) - test["rating"].to_numpy()
    return {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.abs(errors).mean())}


def sasrec_lists(train):
    lists = _sasrec(train, 100, max_epochs=120)()
    return {"lists": lists.groupby("user_id")["item_id"].agg(list).to_dict()}


def sasrec_within(train, out, n, seconds):
    """Its training stops after this long."""
    done = []
    times = {
        "fit": measure.seconds(lambda: done.append(_sasrec(train, 20, max_time={"seconds": int(seconds)})))
    }
    times["lists"] = times["again"] = measure.seconds(lambda: done.append(done[0](int(n))))
    done[1].rename(columns={"user_id": "user", "item_id": "item"}).to_parquet(out)
    return times


def _sasrec(train, length, **limit):
    """RecTools's SASRec, fitted: 2 blocks, 64 factors, the last `length` items, and a full softmax."""
    from pytorch_lightning import Trainer, seed_everything
    from rectools.dataset import Dataset
    from rectools.models import SASRecModel

    seed_everything(0)
    rows = pd.read_parquet(train)
    # Its order is that of the times, so equal ones are pulled apart in the order of the rows.
    order = pd.to_datetime(rows["time"].rank(method="first"), unit="s")
    data = Dataset.construct(
        pd.DataFrame({"user_id": rows["user"], "item_id": rows["item"], "weight": 1.0, "datetime": order})
    )
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    model = SASRecModel(
        n_blocks=2, n_heads=1, n_factors=64, session_max_len=length, batch_size=64, lr=0.002,
        get_trainer_func=lambda: Trainer(accelerator="cpu", **limit, **quiet),
    )  # fmt: skip
    model.fit(data)
    return lambda n=10: model.recommend(rows["user"].unique(), data, k=n, filter_viewed=True)


if __name__ == "__main__":
    measure.serve(globals())
