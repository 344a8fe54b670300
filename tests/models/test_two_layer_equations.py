"""Each formula of the two-layer paper, against a slow and obvious version."""

import math
from functools import cache

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models.sites import generated, sessions_of, site_of

from graphrec.compute import sparse
from graphrec.models.two_layer.keywords import content_similarity, tf_idf
from graphrec.models.two_layer.page_layer import PageLayer
from graphrec.models.two_layer.page_weights import stays, view_weights
from graphrec.models.two_layer.paths import Links
from graphrec.models.two_layer.session_layer import SessionLayer, edit_distance
from graphrec.models.two_layer.topic import Hierarchy


def all_pairs(count):
    return np.divmod(np.arange(count * count), count)


def plain_cosine(a, b):
    norms = math.hypot(*a.values()) * math.hypot(*b.values())
    return sum(a[key] * b.get(key, 0) for key in a) / norms if norms else 0


def plain_tf_idf(texts):
    pages = [text.lower().split() for text in texts]
    total = sum(map(bool, pages))
    return [{w: page.count(w) * math.log(total / sum(w in p for p in pages)) for w in page} for page in pages]


def plain_topic(places_a, places_b):
    best = 0
    for a in places_a:
        for b in places_b:
            weights = range(max(len(a), len(b)), 0, -1)
            common = sum(a[: k + 1] == b[: k + 1] for k in range(min(len(a), len(b))))
            best = max(best, sum(weights[:common]) / sum(weights))
    return best


def plain_distance(a, b, similar):
    @cache
    def between(i, j):
        if not i or not j:
            return i + j
        swap = 0 if a[i - 1] == b[j - 1] else 1 - similar[a[i - 1], b[j - 1]]
        return min(between(i - 1, j) + 1, between(i, j - 1) + 1, between(i - 1, j - 1) + swap)

    return between(len(a), len(b))


def rows_of(matrix):
    return sparse.matrix(*np.nonzero(matrix), matrix[matrix != 0], matrix.shape)


def page_similarity(site, a, b, *settings):
    return PageLayer(site, site.links, *settings).similarity(a, b)


@given(st.lists(st.lists(st.sampled_from(["a", "B", "b", "ça", "d"])).map(" ".join), min_size=1, max_size=5))
def test_content_similarity_is_the_cosine_of_tf_idf(texts):
    plain, weights, (a, b) = plain_tf_idf(texts), tf_idf(texts), all_pairs(len(texts))
    assert weights.data == pytest.approx([weight for page in plain for weight in page.values()])
    expected = [plain_cosine(plain[i], plain[j]) for i, j in zip(a, b, strict=True)]
    assert content_similarity(sparse.unit(weights), a, b) == pytest.approx(expected, abs=1e-6)


def test_pages_that_share_one_of_three_levels_are_half_alike():
    tree = Hierarchy([(("a", "x", "p"),), (("a", "y", "q"),)])
    assert tree.similarity(np.array([0]), np.array([1])) == pytest.approx([3 / 6])


PLACE = st.lists(st.sampled_from("ab"), min_size=1, max_size=4).map(tuple)


@given(st.lists(st.lists(PLACE, max_size=3).map(tuple), min_size=1, max_size=4))
def test_topic_similarity_takes_the_best_pair_of_places(places):
    a, b = all_pairs(len(places))
    expected = [plain_topic(places[i], places[j]) for i, j in zip(a, b, strict=True)]
    assert Hierarchy(places).similarity(a, b) == pytest.approx(expected, abs=1e-6)


@given(st.sets(st.tuples(st.integers(0, 8), st.integers(0, 8)), min_size=1, max_size=25), st.integers(1, 5))
def test_hops_are_shortest_directed_paths_up_to_the_limit(links, limit):
    paths = dict(nx.all_pairs_shortest_path_length(nx.DiGraph(list(links)), limit))
    a, b = np.nonzero(~np.eye(9, dtype=bool))
    hops = Links(site_of(9, links=links).links, 9).hops(a, b, limit)
    assert hops.tolist() == [paths.get(i, {}).get(j, 0) for i, j in zip(a, b, strict=True)]


def test_page_similarity_mixes_content_and_topic_over_the_path_length():
    _, site = generated()
    paths = dict(
        nx.all_pairs_shortest_path_length(
            nx.DiGraph(np.c_[site.links.sources, site.links.targets].tolist()), 2
        )
    )
    words, (a, b) = plain_tf_idf(site.texts), all_pairs(len(site))

    def plain(i, j):
        mean = 0.3 * plain_cosine(words[i], words[j]) + 0.7 * plain_topic(site.places[i], site.places[j])
        return 1 if i == j else mean / paths[i].get(j, math.inf)

    assert page_similarity(site, a, b, 0.3, 2) == pytest.approx(list(map(plain, a, b, strict=True)), abs=1e-6)


def test_with_no_text_and_no_links_topic_stands_alone():
    site = site_of(2, places=[(("a", "x", "p"),), (("a", "y", "q"),)])
    assert page_similarity(site, *all_pairs(2)) == pytest.approx([1, 0.5, 0.5, 1])


def test_page_edges_lead_to_the_most_similar_pages():
    _, site = generated()
    dense = page_similarity(site, *all_pairs(40)).reshape(40, 40) * (1 - np.eye(40))
    edges = PageLayer(site, site.links).edges(10)
    assert edges.properties["weight"] == pytest.approx(dense[edges.sources, edges.targets], abs=1e-6)
    assert np.bincount(edges.sources).max() == 10
    assert edges.properties["weight"].sum() > 0.95 * np.sort(dense)[:, -10:].sum()


def test_a_stay_is_unknown_on_the_last_view_and_where_the_clock_stands_still():
    seconds = stays(sessions_of([[0, 1, 2], [], [0, 1]], [[0, 10, 10], [], [50, 50]]))
    np.testing.assert_array_equal(seconds, [10, 0, np.nan, np.nan, np.nan])


def test_a_page_weight_is_the_harmonic_mean_of_frequency_and_duration():
    sessions = sessions_of([[0, 1, 0], [0, 1]], [[0, 10, 40], [5, 5]])
    weights = view_weights(sessions, np.array([100, 400, 100, 100, 400.0]), np.array([2, 0, 2, 2, 0]))
    first = 2 / (1 / (2 / 3 / 2) + 1 / 1)
    second = 2 / (1 / (1 / 3) + 1 / ((30 / 400) / ((10 + 20) / 100)))
    assert weights == pytest.approx([first, second, first, 1 / 2 / 2, 1 / 2])


VISIT = st.lists(st.integers(0, 4), max_size=7)


@given(VISIT, VISIT, st.integers(0, 1000))
def test_edit_distance_substitutes_similar_pages_cheaply(a, b, seed):
    similar = np.random.default_rng(seed).uniform(-1, 1, (5, 5)).clip(0)
    both = sessions_of([a, b])
    distances = edit_distance(both, np.array([0, 0]), both, np.array([1, 0]), rows_of(similar))
    assert distances == pytest.approx([plain_distance(a, b, similar), 0], abs=1e-5)
    assert abs(len(a) - len(b)) <= distances[0] <= max(len(a), len(b))


def test_session_similarity_mixes_the_weighted_cosine_and_the_edit_distance():
    visits, site = generated(sessions=30)
    similar = page_similarity(site, *all_pairs(40)).reshape(40, 40)
    degrees = np.bincount(site.links.targets)
    vectors = [{page: visit.count(page) / len(visit) / degrees[page] for page in visit} for visit in visits]
    sessions = sessions_of(visits)
    edges = SessionLayer(sessions, site.sizes, site.links, 100).neighbours(
        sessions, 100, rows_of(similar), 0.25
    )

    pairs = [(i, j) for i in range(30) for j in range(30) if set(visits[i]) & set(visits[j])]
    cosine = np.array([plain_cosine(vectors[i], vectors[j]) for i, j in pairs])
    distance = np.array([plain_distance(visits[i], visits[j], similar) for i, j in pairs])
    levenshtein = 1 - distance / [max(len(visits[i]), len(visits[j])) for i, j in pairs]
    assert list(zip(edges.sources, edges.targets, strict=True)) == pairs
    assert edges.properties["cosine"] == pytest.approx(cosine, abs=1e-5)
    assert edges.properties["levenshtein"] == pytest.approx(levenshtein, abs=1e-5)
    assert edges.properties["weight"] == pytest.approx(0.25 * levenshtein + 0.75 * cosine, abs=1e-5)
