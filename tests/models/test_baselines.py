"""Each baseline against its definition."""

import networkx as nx
import numpy as np
import pytest
from models.sites import built, generated, live, sessions_of, site_of, top

from graphrec.data.dataset import Dataset
from graphrec.models import baselines
from graphrec.models.baselines import BuyAgain, Ease, ItemKnn, Markov, NavigationGraph, Popularity, Trending

VISITS, SITE = generated()
TAKEN = np.array([np.isin(np.arange(40), visit) for visit in VISITS], float)
EVERY = np.ones(40, bool)


def test_popularity_lists_the_most_viewed_pages_outside_the_visit():
    assert top(built(Popularity, [[2, 2, 2, 1, 1, 3, 0]], site_of(4)), [2], 2, 4) == [1, 0]


def test_trending_counts_the_last_days_first():
    rows = sessions_of([[0, 0, 0], [1, 2, 2]], [[0, 0, 0], [20 * 86_400] * 3])
    grid = [Trending.Settings(days=days) for days in (14, 30)]
    lists = [top(model, [3], 3, 4) for model in Trending.fitted(Dataset.of(site_of(4), rows), grid)]
    assert lists == [[2, 1, 0], [0, 2, 1]]


def test_buy_again_lists_a_persons_own_items_by_count_and_then_popularity():
    assert top(built(BuyAgain, [[2, 2, 1]], site_of(4)), [0, 1, 2, 0], count=4, repeats=True) == [0, 2, 1]


def check_scores(model, expected):
    [picks], [scores] = model.rank(live([[1, 5]]), EVERY, 8)
    expected[[1, 5]] = 0
    assert scores == pytest.approx(expected[picks], abs=1e-5)
    assert scores == pytest.approx(np.sort(expected)[::-1][:8], abs=1e-5)


def test_item_knn_sums_cosines():
    units = TAKEN / np.linalg.norm(TAKEN, axis=0)
    check_scores(built(ItemKnn, VISITS, SITE), (units.T @ units)[[1, 5]].sum(axis=0))


def test_ease_is_a_ridge_regression_of_each_item_on_the_others():
    def regressed(item):
        others = TAKEN * (np.arange(40) != item)
        return np.linalg.solve(others.T @ others + 7 * np.eye(40), others.T @ TAKEN[:, item])[[1, 5]].sum()

    check_scores(built(Ease, VISITS, SITE, penalty=7), np.array(list(map(regressed, range(40)))))


def test_ease_keeps_to_the_most_popular_items_of_a_large_catalogue(monkeypatch):
    monkeypatch.setattr(baselines, "_EASE_ITEMS", 10)
    head = np.argsort(-TAKEN.sum(axis=0), stable=True)[:10].tolist()
    assert set() < set(top(built(Ease, VISITS, SITE), head[:3], 40)) <= set(head)


def test_the_markov_chain_lists_moves_and_then_links():
    site = site_of(5, links=[(0, 3), (0, 4)])
    assert top(built(Markov, [[0, 2], [0, 2], [0, 1], [4]], site), [0], count=5) == [2, 1, 4, 3]


def test_the_navigation_graph_scores_the_likeliest_path():
    counts = np.zeros((40, 40))
    for visit in VISITS:
        np.add.at(counts, (visit[:-1], visit[1:]), 1)
    graph = nx.from_numpy_array(counts / counts.sum(axis=1, keepdims=True), create_using=nx.DiGraph)
    costs = nx.multi_source_dijkstra_path_length(graph, {5, 20}, weight=lambda a, b, e: -np.log(e["weight"]))
    ranking = built(NavigationGraph, VISITS, SITE, window=2).rank(live([[1, 5, 20]]), EVERY, 8)
    chances = sorted((np.exp(-cost) for page, cost in costs.items() if page not in (1, 5, 20)), reverse=True)
    assert ranking.scores[0] == pytest.approx(chances[:8])
