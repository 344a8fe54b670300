import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_catalogue import PlainCatalogue

from graphrec.compute.adjusted_cosine import centre, deviations, most_similar, similarity_rows
from graphrec.data.arrays import offsets
from graphrec.data.dataset import Dataset
from graphrec.data.interactions import Interactions
from graphrec.models.htcf import edges as htcf_fit
from graphrec.models.htcf import neighbours
from graphrec.models.htcf.edges import HtcfSettings
from graphrec.models.htcf.formulas import ages, structure_similarity, time_weights
from graphrec.models.htcf.predictor import HtcfPredictor
from graphrec.models.htcf.user_based import UserBased, UserBasedSettings


def generated(seed, users, items, density, stars=False):
    """A matrix with NaN for no rating, and the same as histories."""
    random = np.random.default_rng(seed)
    values = random.integers(1, 6, (users, items)) if stars else random.uniform(1, 5, (users, items))
    matrix = np.where(random.random((users, items)) < density, values, np.nan).astype(np.float32)
    who, what = np.nonzero(~np.isnan(matrix))
    order = np.lexsort((random.random(len(who)), who))
    who, what = who[order], what[order].astype(np.int32)
    return matrix, Interactions.plain(
        offsets(who, users), what, matrix[who, what], random.uniform(0, 1e6, len(who))
    )


def catalogue(seed, items):
    random, paths = np.random.default_rng(seed), [("a",), ("a", "x"), ("a", "y"), ("b",), ("c", "z")]
    return PlainCatalogue(
        [[paths[k] for k in random.choice(5, random.integers(3), replace=False)] for _ in range(items)],
        [
            [("year", str(k)) for k in random.choice(4, random.integers(3), replace=False)]
            for _ in range(items)
        ],
    )


def centred_matrix(matrix):
    rated = ~np.isnan(matrix)
    means = np.nansum(matrix, axis=1, dtype=float) / np.maximum(rated.sum(axis=1), 1)
    return np.nan_to_num(matrix - means[:, None]), rated.astype(float), means


def plain_cosine(centred, rated):
    """Between columns, with all three sums over the rows that have both."""
    squares = (centred**2).T @ rated
    lengths = np.sqrt(squares * squares.T)
    return np.divide(centred.T @ centred, lengths, out=np.zeros_like(lengths), where=lengths > 1e-12)


def plain_tree_similarity(*counts):
    terms = [
        ((each[0] / (each[0] + 1)) ** level, count)
        for each in counts
        for level, count in zip((0, 0.5, 1), each, strict=True)
        if count
    ]
    lengths = math.hypot(*(w for w, _ in terms)) * math.hypot(*(c for _, c in terms))
    return sum(w * c for w, c in terms) / lengths if terms else 0


def plain_similarity(matrix, structure, settings):
    a, b = np.indices((len(structure),) * 2).reshape(2, -1)
    trees = np.array(list(map(plain_tree_similarity, *structure.edge_counts(a, b), strict=True)))
    hierarchy = settings.alpha * structure.jaccard(a, b) + (1 - settings.alpha) * trees
    rating = plain_cosine(*centred_matrix(matrix)[:2])
    return (1 - settings.lambda_) * rating + settings.lambda_ * hierarchy.reshape(rating.shape)


def test_the_papers_worked_example():
    counts = np.array([3, 2, 1])
    assert structure_similarity(counts, np.array([5, 1, 0])) == pytest.approx(0.8849, abs=5e-5)
    assert structure_similarity(counts, counts) == pytest.approx(0.9635, abs=5e-5)


def test_table_1():
    times = np.arange(6) * 100 + 50.0
    weights = time_weights(ages(times, np.array([0.0, 600])), omega=0.3)
    assert weights.round(2).tolist() == [0.18, 0.23, 0.29, 0.35, 0.43, 0.5]


def test_unknown_and_later_times_count_as_newest():
    assert ages(np.array([np.nan, 9e9, 600, 0, -5]), np.array([0.0, 600])).tolist() == [0, 0, 0, 5, 5]
    assert ages(np.array([7.0]), np.array([7.0, 7])).tolist() == [0]


def check_kernels(matrix, histories, n):
    count = matrix.shape[1]
    centred, rated, _ = centred_matrix(matrix)
    expected, arranged = plain_cosine(centred, rated), centre(histories, deviations(histories), count)
    found, raters = similarity_rows(arranged, np.arange(count))
    np.testing.assert_allclose(found, expected, atol=2e-5)
    np.testing.assert_array_equal(raters, rated.T @ rated)
    np.fill_diagonal(found, 0)
    order = np.argsort(-found, axis=1, kind="stable")[:, :n]
    wanted = np.where(np.take_along_axis(found, order, 1) > 0, order, -1)
    np.testing.assert_array_equal(most_similar(arranged, n).picks[:, :count], wanted)


@given(
    st.integers(0, 999),
    st.integers(1, 12),
    st.integers(1, 40),
    st.sampled_from([0, 0.05, 0.3, 1]),
    st.integers(1, 9),
)
def test_the_kernels_match_eq_3(seed, users, items, density, n):
    check_kernels(*generated(seed, users, items, density, stars=True), n)


@pytest.mark.parametrize("density", [0.004, 0.1])
def test_the_kernels_match_eq_3_on_a_large_matrix(density):
    check_kernels(*generated(0, 900, 1200, density, stars=True), 100)


@pytest.mark.parametrize("settings", [HtcfSettings(k=3), HtcfSettings(k=50, alpha=1, lambda_=0.7, omega=1)])
def test_predictions_match_eq_13(settings, monkeypatch):
    monkeypatch.setattr(neighbours, "_CELLS", 200)
    (matrix, histories), structure = generated(1, 40, 30, 0.5), catalogue(1, 30)
    similarity, span = plain_similarity(matrix, structure, settings), htcf_fit.time_span(histories)
    users, items = np.indices(matrix.shape, np.int32).reshape(2, -1)
    predictor = next(HtcfPredictor.fitted(Dataset.of(structure, histories), [settings]))
    predicted, _ = predictor.predict(histories, users, items, np.full(len(users), np.nan))
    for user, item, found in zip(users, items, predicted, strict=True):
        own = histories.of(np.array([user]))
        period = np.minimum((own.times - span[0]) // ((span[1] - span[0]) / 6), 5)
        rows = [row for row, other in enumerate(own.items) if other != item and similarity[item, other] > 0]
        rows = sorted(rows, key=lambda row: -similarity[item, own.items[row]])[: settings.k]
        weights = similarity[item, own.items[rows]] / (1 + np.exp(settings.omega * (5 - period[rows])))
        expected = np.average(own.ratings[rows], weights=weights) if rows else own.ratings.mean()
        assert found == pytest.approx(expected, abs=1e-3)
    terms = predictor.explain_rating(histories.of(np.array([39])), 29, np.nan)
    assert sum(term.amount for term in terms) == pytest.approx(predicted[-1])


def test_the_edges_hold_each_items_most_similar_with_their_parts():
    (matrix, histories), structure, settings = (
        generated(2, 40, 30, 0.4),
        catalogue(2, 30),
        HtcfSettings(neighbours=4),
    )
    edges = htcf_fit.nearest_edges(histories, structure, settings)
    expected, parts = plain_similarity(matrix, structure, settings), edges.properties
    np.testing.assert_allclose(parts["weight"], expected[edges.sources, edges.targets], atol=1e-5)
    hierarchy = 0.3 * parts["jaccard"] + 0.7 * parts["structure"]
    np.testing.assert_allclose(parts["weight"], 0.8 * parts["rating"] + 0.2 * hierarchy, atol=1e-6)
    np.fill_diagonal(expected, 0)
    for item in range(30):
        assert set(np.argsort(-expected[item])[:4]) <= set(edges.targets[edges.sources == item])


def test_candidate_pairs_find_nearly_the_same_neighbours_as_all_pairs(monkeypatch):
    (_, histories), structure = generated(3, 80, 150, 0.3), catalogue(3, 152)

    def pairs():
        edges = htcf_fit.nearest_edges(histories, structure, HtcfSettings(neighbours=15))
        return set(zip(edges.sources.tolist(), edges.targets.tolist(), strict=True))

    exact = pairs()
    monkeypatch.setattr(htcf_fit, "_ALL_PAIRS_UP_TO", 0)
    assert len(pairs() & exact) > 0.85 * len(exact)
    assert {a for a, _ in pairs()} == {a for a, _ in exact}


def test_user_based_predictions_match_eq_1_and_2():
    matrix, histories = generated(4, 25, 40, 0.6)
    centred, rated, means = centred_matrix(matrix)
    similarity = plain_cosine(centred.T, rated.T)
    users, items = (each.astype(np.int32) for each in np.nonzero(rated == 0))
    model = next(UserBased.fitted(Dataset.of(catalogue(4, 40), histories), [UserBasedSettings(k=4)]))
    predicted, _ = model.predict(histories, users, items, np.full(len(users), np.nan))
    for user, item, found in zip(users, items, predicted, strict=True):
        raters = np.flatnonzero((rated[:, item] > 0) & (similarity[user] > 0))
        raters = raters[np.argsort(-similarity[user, raters])][:4]
        change = np.average(centred[raters, item], weights=similarity[user, raters]) if len(raters) else 0
        assert found == pytest.approx(
            np.clip(means[user] + change, np.nanmin(matrix), np.nanmax(matrix)), abs=1e-3
        )
