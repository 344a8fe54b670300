"""What every model promises, over every shape of data."""

import pickle

import numpy as np
import pytest
from graphs import ids
from shapes import Shape, covering

import graphrec
from graphrec.data.dataset import Dataset
from graphrec.data.query import Contribution, Query
from graphrec.models import METHODS
from graphrec.models.contract import Method
from graphrec.models.ranker import training
from graphrec.routes import embeddings

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SHAPES = [*covering("tiny", 2, seed=0), *covering("small", 2, seed=1), *covering("large", 1, seed=2)]
RANKERS = [name for name, method in METHODS.items() if method.ranker]
PREDICTORS = [name for name, method in METHODS.items() if method.predictor]
CEILINGS = {
    "models.ranker.model._MOMENTS": 150,
    "models.ranker.model._FOLD_ROWS": 1000,
    "models.ranker.model._EDGES": 1000,
    "models.ranker.holdout._ENOUGH_BY_DATE": 100,
    "models.ranker.holdout._ANSWERS": 2,
    "models.ranker.model._LEADERS": 3,
    "models.ranker.model._LEADERS_WITHOUT_ORDER": 3,
    "compute.blocks.ENTRIES_PER_PART": 2000,
    "routes.past._MOST_EDGES": 400,
    "routes.past._MOST_VECTORS": 40,
    "models.ratings.training._HELD_MOST": 20,
    "models.baselines._EASE_ITEMS": 30,
    "routes.embeddings.FEWEST_ROWS": 1100,
    "routes.embeddings._MOST_STEPS": 10,
    "routes.similarity._POSTINGS": 5,
}
"""Thresholds that only millions of rows would pass, lowered so that small data does."""


@pytest.fixture(scope="module", params=SHAPES, ids=str)
def graph(request):
    with graphrec.open() as g:
        yield request.param.load(g)


def dataset(g):
    return Dataset.of(g._facts.catalogue("Item"), g._facts.people("Item").rows)


def fitted(name, kind, data):
    return next(kind.fitted(data, [METHODS[name].settings(kind, {})]))


def check_ranker(model, data):
    count = len(data.catalogue)
    rows = data.interactions.of(np.array([0, -1, 1, 2, len(data.interactions) - 1]))
    allowed, disliked = np.arange(count) % 4 != 0, data.target.likings(rows) <= -0.5
    for repeats in (False, True):
        query = Query(rows, np.full(5, np.nan), np.zeros(5, np.int64), data.target.bars(rows) & (not repeats))
        ranking = model.rank(query, allowed, 8)
        assert ranking.picks.shape == ranking.scores.shape == (5, 8)
        for person, (picks, scores) in enumerate(zip(*ranking, strict=True)):
            own, found = query.between(person, person + 1), picks >= 0
            assert found.tolist() == sorted(found, reverse=True)
            listed = list(zip(-scores[found], picks[found], strict=True))
            assert listed == sorted(listed)
            assert len(set(picks[found])) == found.sum()
            assert np.isfinite(scores[found]).all()
            assert allowed[picks[found]].all()
            assert not np.isin(picks, own.history.items[own.barred]).any()
            assert model.rank(own, allowed, 8).picks[0].tolist() == picks.tolist()
            if found.any():
                terms = [Contribution(*term) for each in model.explain(own, picks[found]) for term in each]
                assert np.isfinite([term.amount for term in terms]).all()
                assert {term.via for term in terms} <= {-1, *own.history.items}
                hated = rows.items[(rows.people == person) & disliked]
                assert not [term for term in terms if term.via in hated and term.amount > 0]
    assert (pickle.loads(pickle.dumps(model)).rank(query, allowed, 8).picks == ranking.picks).all()
    assert (model.rank(query, np.zeros(count, bool), 3).picks == -1).all()
    others, weights = model.similar(1)
    assert 1 not in others
    assert len(set(others)) == len(weights)
    assert (weights > 0).all()


def check_predictor(model, data):
    rows = data.interactions
    users, items = (
        np.repeat(np.arange(min(len(rows), 5), dtype=np.int32), 3),
        np.array([0, 1, -1] * 5, np.int32),
    )
    for time in (np.nan, 1.7e9):
        ratings, fallback = model.predict(rows, users, items[: len(users)], np.full(len(users), time))
        assert ((ratings >= data.target.scale[0] - 1e-6) & (ratings <= data.target.scale[2] + 1e-6)).all()
        assert fallback[2::3].all()


def check_every_model(data):
    """On large data, a model with several names runs under its plain one alone."""
    for name in RANKERS:
        if len(data.interactions.items) < 10_000 or not METHODS[name].fixed:
            check_ranker(fitted(name, METHODS[name].ranker, data), data)
    for name in PREDICTORS if not np.isnan(data.target.scale[0]) else ():
        if len(data.interactions.items) < 10_000 or not METHODS[name].fixed:
            check_predictor(fitted(name, METHODS[name].predictor, data), data)


def test_every_model_keeps_the_contract(graph):
    check_every_model(dataset(graph))


def test_a_stored_build_fills_every_list(graph):
    everything = len(graph._facts.catalogue("Item"))
    in_sessions = len(graph._facts.people("Item").sessions)
    for name in ("default", "htcf", *["two-layer"] * bool(in_sessions)):
        graph.build(name)
        for asker in (
            {"user": "u0"},
            {"user": "nobody"},
            {"history": []},
            {"user": "u2", "session": ["sku0"]},
        ):
            results = graph.recommend(**asker, repeats=True)
            assert len(set(ids(results))) == min(10, everything)
            assert all(each.reasons for each in results)
        assert ids(graph.recommend("u0")) == graph.recommend_many(["u0"])["item"].tolist()
        assert all(each.reasons and each.id != "sku0" for each in graph.similar("sku0"))


@pytest.mark.parametrize("shape", covering("small", 1, seed=3), ids=str)
def test_the_contract_holds_above_every_ceiling(shape, monkeypatch):
    for name, value in CEILINGS.items():
        monkeypatch.setattr(f"graphrec.{name}", value)
    with graphrec.open() as g:
        check_every_model(dataset(shape.load(g)))


def test_the_sizes_lie_on_both_sides_of_the_thresholds():
    tiny, small, large = (Shape(size).rows() for size in ("tiny", "small", "large"))
    assert len(tiny) < training.FEWEST < len(small) < embeddings.FEWEST_ROWS < len(large)
    assert large["user"].value_counts().max() > 2000 < large["item"].nunique()


def test_a_model_that_is_added_is_run_and_evaluated_as_itself(monkeypatch):
    class Alphabetical(METHODS["popularity"].ranker):
        def _weights(self, rows, settings):
            return 1 / (1 + rows.items) / np.bincount(rows.items)[rows.items]

    monkeypatch.setitem(METHODS, "alphabetical", Method(Alphabetical, sides=("Item",)))
    with graphrec.open() as g:
        Shape().load(g).build("alphabetical")
        results = g.recommend("u0", n=3, repeats=True)
        assert [(each.id, each.source) for each in results] == [
            (id, "alphabetical") for id in ("sku0", "sku1", "sku10")
        ]
        assert g.evaluate("ranking", "alphabetical", repeats=True)["catalogue_coverage"][0] == 10 / 90
