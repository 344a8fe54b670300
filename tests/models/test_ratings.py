"""The default rating model."""

import numpy as np
import pandas as pd
import pytest
from graphs import ids, load_films, table
from hypothesis import given, settings
from hypothesis import strategies as st

import graphrec
from graphrec import sample
from graphrec.data.arrays import Edges
from graphrec.data.interactions import Interactions
from graphrec.models.ratings.process import PARTS, Covariance, Neighbours, terms
from graphrec.models.ratings.solver import MOOD_SECONDS, PRIOR_ROWS
from graphrec.recommend.question import Asker
from graphrec.recommend.sides import recommender


@pytest.fixture(scope="module")
def films():
    with graphrec.open() as g:
        load_films(g, 150).build()
        yield g


def random_user(seed, count):
    random = np.random.default_rng(seed)
    times = np.cumsum(10 ** random.uniform(-1, 7, count) * (random.random(count) < 0.8))
    times[random.integers(count + 1) + count // 2 :] = np.nan
    items, ratings = (
        random.permutation(60)[:count].astype(np.int32),
        random.normal(size=count).astype(np.float32),
    )
    rows, choices = (random.normal(0, 0.3, shape).astype(np.float32) for shape in ((60, 6), (6, 5)))
    return Covariance(rows, choices, random.uniform(0, 0.2, 4), 0.4), Interactions.plain(
        np.array([0, count]), items, ratings, times
    )


def plain_covariance(model, items, times, history):
    nearness = np.nan_to_num(np.exp(-np.abs(times[:, None] - history.times)[..., None] / MOOD_SECONDS))
    return model.table[items, :-1] @ model.table[history.items, :-1].T + nearness @ model.moods


def plain_process(model, history):
    """The prior mean of every item, and the covariance and residuals of the history."""
    means = model.table @ np.append(
        model.table[history.items].sum(0) / (len(history.items) + 5) @ model.choices, 1
    )
    covariance = plain_covariance(model, history.items, history.times, history)
    covariance += np.diag(model.noise + np.isnan(history.times) * model.moods.sum())
    return means, covariance, history.ratings - means[history.items]


@settings(max_examples=40)
@given(st.integers(0, 1000), st.integers(1, 50))
def test_predictions_match_a_plain_gaussian_process(seed, count):
    model, history = random_user(seed, count)
    items = np.arange(60, dtype=np.int32)
    times = np.resize([np.nan, -5.0, *history.times, *history.times + 3], 60)
    means, covariance, residuals = plain_process(model, history)
    across = plain_covariance(model, items, times, history)
    expected = means + across @ np.linalg.solve(covariance, residuals)
    found = terms(model, Neighbours.of(Edges.none(*PARTS), 60), history, np.zeros(60, np.int32), items, times)
    assert found.sum(axis=1) == pytest.approx(expected, abs=1e-3)


@settings(max_examples=20)
@given(st.integers(0, 1000), st.integers(1, 50))
def test_gradients_match_the_plain_likelihood(seed, count):
    model, history = random_user(seed, count)
    model = model._replace(choices=0 * model.choices)
    _, covariance, residuals = plain_process(model, history)
    weights = np.linalg.solve(covariance, residuals)
    spread = (weights @ residuals + PRIOR_ROWS) / (count + PRIOR_ROWS)
    by_vector = (np.outer(weights, weights) / spread - np.linalg.inv(covariance)) @ model.table[
        history.items, :-1
    ]
    found = model.solved(history, learn=True).gradients[history.items]
    assert found == pytest.approx(np.column_stack((by_vector, weights / spread)), abs=2e-3)


@pytest.mark.parametrize("user", ["1", "7", "nobody"])
def test_the_terms_add_up_to_the_prediction(films, user):
    side, when = recommender(films._facts, "Item"), float(sample.ratings()["time"][3])
    history = side.query(Asker.of(user, {"5": 4}, None, None), True, np.nan).history
    for item in ("9", "50", "77"):
        total = sum(
            term.amount for term in side.predictor.explain_rating(history, side.catalogue.place[item], when)
        )
        assert np.clip(total, 1, 5) == pytest.approx(
            films.predict(user, item, when, history={"5": 4}), abs=1e-3
        )


def test_the_defaults_beat_the_baselines(films):
    ratings = films.evaluate("ratings", ["default", "htcf"], split="random")["rmse"]
    lists = films.evaluate("ranking", ["default", "popularity"])["ndcg"]
    assert ratings[0] < 0.95 * ratings[1]
    assert lists[0] > 1.5 * lists[1]


def test_two_builds_are_the_same(films):
    with graphrec.open() as again:
        load_films(again, 150).build()
        pd.testing.assert_frame_equal(again.recommend_many(), films.recommend_many(), check_exact=True)
        assert again.predict(1, 2) == films.predict(1, 2)


def test_an_unrated_item_is_predicted_and_reached_through_its_attributes(g):
    load_films(g, 150).build()
    new = table("item genres", ("scary", "Sci-Fi/Horror"), ("funny", "Comedy/Farce"))
    g.load_items(new, categories="genres")
    taste = {21: 5, 25: 5, 30: 5, 81: 1, 85: 1, 90: 2}
    assert g.predict(None, "scary", history=taste) > g.predict(None, "funny", history=taste) + 0.5
    assert "scary" in ids(g.recommend(history=taste, n=30))
    assert all(21 <= int(id) <= 40 for id in ids(g.recommend(history=["scary"], n=3)))


@pytest.mark.parametrize("model", ["default", "htcf"])
def test_a_hub_and_a_user_with_20000_ratings_build(model):
    random = np.random.default_rng(0)
    rows = [("fan", item) for item in range(20_000)] + [
        (user, item) for user in range(2000) for item in (0, user + 1)
    ]
    with graphrec.open() as g:
        g.load_ratings(table("user item", *rows).assign(rating=random.integers(1, 6, len(rows))))
        assert g.build(model, neighbours=5).counts["edges"] < 60 * 20_000
        assert 1 <= g.predict("fan", 5) <= 5
        assert (len(g.recommend(7)), len(g.recommend("fan"))) == (10, 0)


@pytest.mark.parametrize("rating", [{}, {"rating": 1}])
def test_enough_unrated_rows_for_vectors_build(rating):
    rows = sample.ratings(130)[["user", "item"]].assign(**rating)
    assert len(rows) > 3000
    with graphrec.open() as g:
        g.load_ratings(rows)
        g.build()
        assert [each.source for each in g.recommend(user=1)] == ["default"] * 10


@pytest.mark.parametrize("model", ["default", "htcf"])
@pytest.mark.parametrize("wild", [99999, 1e39, -99999])
def test_one_wild_rating_does_no_harm_to_other_predictions(model, wild):
    ratings = sample.ratings(60)
    held, errors = ratings.sample(200, random_state=0), []
    for more in ([], [("7", "120", wild, 1.75e9)]):
        with graphrec.open() as g:
            g.load_ratings(
                pd.DataFrame([*ratings.drop(held.index).to_numpy(), *more], columns=ratings.columns)
            )
            g.build(model)
            errors.append(((g.predict_many(held)["prediction"] - held["rating"]) ** 2).mean() ** 0.5)
    assert errors[1] == pytest.approx(errors[0], abs=0.02)


def test_a_prediction_with_no_time_does_not_depend_on_when_the_history_was_rated():
    with graphrec.open() as g:
        load_films(g, 150).build()
        own = {item: 1 + k % 5 for k, item in enumerate(range(1, 30))}
        for user, gap in (("at once", 1), ("slowly", 1e7)):
            g.load_ratings(
                table("user item rating time", *((user, *each, 1e9 + gap * each[0]) for each in own.items()))
            )
        untimed, timed = (
            [g.predict(user, 40, time) for user in ("at once", "slowly")] for time in (None, 1e9 + 29)
        )
    assert untimed[0] == pytest.approx(untimed[1], abs=1e-5)
    assert timed[0] != pytest.approx(timed[1], abs=1e-3)


@pytest.mark.parametrize(
    ("tried_wide", "least", "most"), [(range(400, 50_000), 0, 0.75), (range(0), 0.75, 1.1)]
)
def test_a_small_club_with_strong_tastes_needs_the_wide_prior(monkeypatch, tried_wide, least, most):
    """Each member loves one of five kinds of book, and mostly reads those. No catalogue names the kinds."""
    monkeypatch.setattr("graphrec.models.ratings.training._TRIED_WIDE", tried_wide)
    random, rated = np.random.default_rng(0), []
    for user in range(90):
        loved = np.arange(200) % 5 == user % 5
        for item in random.choice(200, 25, replace=False, p=(1 + 7 * loved) / (1 + 7 * loved).sum()):
            rated.append((user, item, round(2 + 2.3 * loved[item] + random.normal(0, 0.5), 1)))
    ratings = table("user item rating", *rated)
    with graphrec.open() as g:
        g.load_ratings(ratings)
        error = g.evaluate("ratings", "default", test=ratings.sample(frac=0.2, random_state=0))["rmse"][0]
    assert least < error / ratings["rating"].std() < most
