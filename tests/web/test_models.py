"""What every next-page model promises, and what is particular to each."""

import pickle
from dataclasses import replace
from functools import cache

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as trials
from hypothesis import strategies as st
from web.sites import generated, sessions_of, site_of

from graphrec.errors import InputError
from graphrec.models.baselines import Markov, NavigationGraph, Popularity
from graphrec.models.two_layer.model import MODES, TwoLayer, TwoLayerSettings
from graphrec.models.two_layer import model as two_layer
from graphrec.web import blend
from graphrec.web.blend import Blend, BlendSettings

VISITS, SITE = generated()
SESSIONS = sessions_of(VISITS)
QUERIES = [[3], [], [5, 6, 7], [9, 10, 9], list(range(20, 35))]
EVERY = np.ones(len(SITE), bool)
MODELS = {"blend": (blend.fit, Blend, BlendSettings())} | {
    mode: (two_layer.fit, TwoLayer, TwoLayerSettings(mode)) for mode in MODES
}
each_model = pytest.mark.parametrize("name", MODELS)


def build(name, sessions, site, **changes):
    fit, model, settings = MODELS[name]
    settings = replace(settings, **changes)
    return model(fit(sessions, site, settings), sessions, site, settings)


@cache
def weights_of(name):
    fit, _, settings = MODELS[name]
    return fit(SESSIONS, SITE, settings)


def opened(name, sessions=SESSIONS, site=SITE):
    """The model built on the generated site, over facts that may have grown since."""
    weights, (_, model, settings) = weights_of(name), MODELS[name]
    nodes = {
        key: np.concatenate([rows, np.full((len(site) - len(rows), *rows.shape[1:]), np.nan, np.float32)])
        for key, rows in weights.nodes.items()
    }
    return model(replace(weights, nodes=nodes), sessions, site, settings)


def top(model, visit, n=10, count=40, repeats=False):
    picks = model.rank(sessions_of([visit]), np.ones(count, bool), n, repeats).picks[0]
    return picks[picks >= 0].tolist()


@each_model
@pytest.mark.parametrize("repeats", [False, True])
def test_lists_are_ordered_filtered_and_explained(name, repeats):
    model, allowed = opened(name), np.arange(40) % 4 != 0
    ranking = model.rank(sessions_of(QUERIES), allowed, 8, repeats)
    for visit, picks, scores in zip(QUERIES, ranking.picks, ranking.scores, strict=True):
        listed = list(zip(scores[picks >= 0], picks[picks >= 0], strict=True))
        assert bool(listed) == bool(visit)
        assert listed == sorted(set(listed), key=lambda pair: (-pair[0], pair[1]))
        for score, page in listed:
            terms = model.explain(sessions_of([visit]), np.array([page]), 999)[0]
            assert allowed[page] and (repeats or page not in visit)
            assert sum(term.amount for term in terms) == pytest.approx(score, abs=1e-4)
            assert {term.via for term in terms} <= {-1, *visit}
    assert model.explain(sessions_of([[]]), np.array([3]), 999) == [[]]


@each_model
def test_a_batch_on_threads_equals_single_queries(name, monkeypatch):
    monkeypatch.setenv("GRAPHREC_THREADS", "3")
    model = opened(name)
    batch = pickle.loads(pickle.dumps(model)).rank(sessions_of(QUERIES * 250), EVERY, 5, False)
    singles = [model.rank(sessions_of([visit]), EVERY, 5, False) for visit in QUERIES] * 250
    np.testing.assert_array_equal(batch.picks, [single.picks[0] for single in singles])
    np.testing.assert_array_equal(batch.scores, [single.scores[0] for single in singles])
    assert top(pickle.loads(pickle.dumps(model)), [5, 6]) == top(model, [5, 6])


@pytest.mark.parametrize("name", ["blend", "hybrid"])
def test_a_build_is_the_same_on_any_number_of_threads(name, monkeypatch):
    first, (fit, _, settings) = weights_of(name), MODELS[name]
    monkeypatch.setenv("GRAPHREC_THREADS", "3")
    assert pickle.dumps(fit(SESSIONS, SITE, settings)) == pickle.dumps(first)


@pytest.mark.parametrize("name", ["blend", "content"])
@pytest.mark.parametrize(("place", "link"), [((("s0", "p3a"),), []), ((), [(3, 40)])])
def test_a_page_loaded_after_the_build_is_reached_by_its_place_or_a_link(name, place, link):
    links = [*zip(SITE.links.sources, SITE.links.targets, strict=True), *link]
    model = opened(name, site=site_of(41, [*SITE.texts, ""], [*SITE.places, place], links))
    assert 40 in top(model, [3], 41, 41)
    assert not place or set(top(model, [40], 3, 41)) & set(range(10))


@pytest.mark.parametrize("name", ["blend", "collaborative"])
def test_sessions_loaded_after_the_build_count_at_once(name):
    rarest = max(SITE.links.targets[SITE.links.sources == 3], key=top(opened(name), [3], 40).index)
    assert top(opened(name, sessions_of(VISITS + [[3, rarest]] * 200)), [3])[0] == rarest
    assert 27 not in top(opened(name), [3], 5)
    assert 27 in top(opened(name, sessions_of(VISITS + [[3, 27]] * 200)), [3], 5)


@pytest.mark.parametrize("name", ["blend", "hybrid"])
def test_twenty_rows_of_bare_ids_are_enough(name):
    model = build(name, sessions_of([[0, 1, 2]] * 3 + [[3, 4]] * 4 + [[0, 5], [6]]), site_of(8))
    assert top(model, [3], count=8) == [4]
    assert top(model, [0, 1], count=8)[0] == 2
    assert top(model, [7], count=8) == []


@pytest.mark.parametrize("name", ["blend", "hybrid"])
@pytest.mark.parametrize("visits", [[], [[0]], [[0], [], [1]], [[0, 0]]])
def test_a_site_with_no_moves_is_walked_by_its_structure(name, visits):
    model = build(name, sessions_of(visits), SITE)
    assert set(top(model, [3], 2)) & set(SITE.links.targets[SITE.links.sources == 3])
    pages, similarities = model.similar(3)
    assert 3 not in pages and len(pages) and (similarities > 0).all()


@pytest.mark.parametrize("name", ["blend", "hybrid"])
def test_a_huge_session_and_a_page_in_every_session_are_handled(name):
    long = list(range(1, 2001)) * 5
    model = build(name, sessions_of([long] + [[0, 2001]] * 1500), site_of(2002))
    assert top(model, [0], 1, 2002) == [2001]
    assert top(model, long, 5, 2002) == []
    assert top(model, long, 5, 2002, repeats=True)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        (TwoLayerSettings, {"mode": "both"}),
        (TwoLayerSettings, {"window": 0}),
        (TwoLayerSettings, {"content_weight": float("nan")}),
        (BlendSettings, {"candidates": "many"}),
        (BlendSettings, {"text": "no"}),
    ],
)
def test_a_bad_setting_is_named(kind, changes):
    with pytest.raises(InputError, match=next(iter(changes))):
        kind(**changes)


def scores_of(model, visit):
    ranking = model.rank(sessions_of([visit]), EVERY, 40, False)
    return np.bincount(ranking.picks[ranking.picks >= 0], ranking.scores[ranking.picks >= 0], 40)


def test_content_follows_page_edges_from_the_window():
    edges = weights_of("content").edges["SIMILAR_TO"]
    expected = np.bincount(edges.targets, edges.properties["weight"] * np.isin(edges.sources, [6, 17]), 40)
    expected[[30, 6, 17]] = 0
    model = opened("hybrid").with_settings(TwoLayerSettings("content", window=2))
    assert scores_of(model, [30, 6, 17]) == pytest.approx(expected)


def test_sessions_of_one_page_do_not_crowd_out_those_that_go_on():
    model = build("collaborative", sessions_of([[0, 1], *[[0], [0, 0]] * 600]), site_of(40))
    assert np.flatnonzero(scores_of(model, [0])).tolist() == [1]


def test_collaborative_follows_similar_sessions_down_to_their_pages():
    model = build("collaborative", sessions_of([[0, 1], [0, 2, 2, 3], [4, 5]]), site_of(40))
    first, second = (1 / 2 + 1 / 2**0.5) / 2, (1 / 4 + 1 / 6**0.5) / 2
    assert scores_of(model, [0])[:6] == pytest.approx([0, first / 2, second / 2, second / 4, 0, 0])


def test_hybrid_mixes_the_two_scaled_scores():
    content, votes = (scores_of(opened(mode), [5, 6]) for mode in ("content", "collaborative"))
    model = opened("hybrid").with_settings(TwoLayerSettings(collaborative_weight=0.8))
    assert scores_of(model, [5, 6]) == pytest.approx(
        0.2 * content / content.max() + 0.8 * votes / votes.max()
    )


def test_mixing_weights_change_without_a_build():
    changes = {"content_weight": 0.9, "levenshtein_weight": 0.1, "page_neighbours": 100}
    rebuilt = build("hybrid", SESSIONS, SITE, **changes)
    before = build("hybrid", SESSIONS, SITE, page_neighbours=100)
    after = before.with_settings(TwoLayerSettings(**changes))
    assert scores_of(after, [5, 6]) == pytest.approx(scores_of(rebuilt, [5, 6]), abs=1e-6)
    assert scores_of(after, [5, 6]) != pytest.approx(scores_of(before, [5, 6]), abs=1e-3)


def test_each_session_has_a_few_edges_to_others():
    edges = weights_of("hybrid").session_edges
    assert np.bincount(edges.sources).tolist() == [3] * len(VISITS)
    assert all(
        a != b and set(VISITS[a]) & set(VISITS[b]) for a, b in zip(edges.sources, edges.targets, strict=True)
    )
    parts = edges.properties
    assert parts["weight"] == pytest.approx((parts["cosine"] + parts["levenshtein"]) / 2, abs=1e-6)


def test_popularity_lists_the_most_viewed_pages_outside_the_visit():
    assert top(Popularity(sessions_of([[2, 2, 2, 1, 1, 3, 0]]), site_of(4)), [2], 2, 4) == [1, 0]


def test_the_markov_chain_lists_moves_and_then_links():
    site = site_of(5, links=[(0, 3), (0, 4)])
    assert top(Markov(sessions_of([[0, 2], [0, 2], [0, 1], [4]]), site), [0], count=5) == [2, 1, 4, 3]


def test_the_navigation_graph_scores_the_likeliest_path():
    counts = np.zeros((40, 40))
    for visit in VISITS:
        np.add.at(counts, (visit[:-1], visit[1:]), 1)
    graph = nx.from_numpy_array(counts / counts.sum(axis=1, keepdims=True), create_using=nx.DiGraph)
    costs = nx.multi_source_dijkstra_path_length(graph, {5, 20}, weight=lambda a, b, e: -np.log(e["weight"]))
    ranking = NavigationGraph(SESSIONS, SITE, window=2).rank(sessions_of([[1, 5, 20]]), EVERY, 8, False)
    chances = sorted((np.exp(-cost) for page, cost in costs.items() if page not in (1, 5, 20)), reverse=True)
    assert ranking.scores[0] == pytest.approx(chances[:8])


PAGE = st.integers(0, 5)


@pytest.mark.parametrize("name", ["blend", "hybrid"])
@trials(max_examples=25)
@given(
    visits=st.lists(st.lists(PAGE, max_size=5), max_size=6),
    texts=st.lists(st.sampled_from(["", "!", "a", "a b"]), min_size=6, max_size=6),
    places=st.lists(st.sampled_from([(), ((),), (("a",),), (("a", "b"), ("c",))]), min_size=6, max_size=6),
    links=st.lists(st.tuples(PAGE, PAGE), max_size=8),
    n=st.sampled_from([0, 1, 100]),
)
def test_any_small_site_gives_finite_scores_that_its_reasons_add_up_to(name, visits, texts, places, links, n):
    model = build(name, sessions_of(visits), site_of(6, texts, places, links))
    ranking = model.rank(sessions_of(visits), np.ones(6, bool), n, True)
    assert ranking.picks.shape == (len(visits), n)
    for at, place in np.argwhere(ranking.picks[:, :2] >= 0):
        terms = model.explain(sessions_of([visits[at]]), ranking.picks[at, : place + 1], 999)[place]
        assert sum(term.amount for term in terms) == pytest.approx(ranking.scores[at, place], abs=1e-4)
