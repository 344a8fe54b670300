"""The two-layer graph's three walks."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from models.sites import built, generated, live, sessions_of, site_of, top

from graphrec.data.dataset import Dataset
from graphrec.errors import InputError
from graphrec.models.two_layer.model import MODES, TwoLayer, TwoLayerSettings

VISITS, SITE = generated()
EVERY = np.ones(len(SITE), bool)


@cache
def weights():
    return TwoLayer.fit(Dataset.of(SITE, sessions_of(VISITS)), TwoLayerSettings())


def opened(mode, visits=VISITS, site=SITE):
    """The model built on the generated site, over facts that may have grown since."""
    views = np.append(weights().nodes["page_views"], [np.nan] * (len(site) - len(SITE)))
    data = Dataset.of(site, sessions_of(visits))
    return TwoLayer(replace(weights(), nodes={"page_views": views}), data, TwoLayerSettings(mode))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("visit", [[3], [5, 6, 7], [9, 10, 9], list(range(20, 35))])
def test_the_terms_add_up_to_the_score(mode, visit):
    model = opened(mode)
    [picks], [scores] = model.rank(live([visit]), EVERY, 5)
    sums = [sum(term.amount for term in terms) for terms in model.explain(live([visit]), picks)]
    assert sums == pytest.approx(scores, abs=1e-4)


@pytest.mark.parametrize(("place", "link"), [((("s0", "p3a"),), []), ((), [(3, 40)])])
def test_a_page_loaded_after_the_build_is_reached_by_its_place_or_a_link(place, link):
    links = [*zip(SITE.links.sources, SITE.links.targets, strict=True), *link]
    model = opened("content", site=site_of(41, [*SITE.texts, ""], [*SITE.places, place], links))
    assert 40 in top(model, [3], 41, 41)
    assert not place or set(top(model, [40], 3, 41)) & set(range(10))


def test_sessions_loaded_after_the_build_count_at_once():
    assert 27 not in top(opened("collaborative"), [3], 5)
    assert 27 in top(opened("collaborative", VISITS + [[3, 27]] * 200), [3], 5)


@pytest.mark.parametrize("changes", [{"mode": "both"}, {"window": 0}, {"content_weight": float("nan")}])
def test_a_bad_setting_is_named(changes):
    with pytest.raises(InputError, match=next(iter(changes))):
        TwoLayerSettings(**changes)


def scores_of(model, visit):
    ranking = model.rank(live([visit]), EVERY, 40)
    return np.bincount(ranking.picks[ranking.picks >= 0], ranking.scores[ranking.picks >= 0], 40)


def test_content_follows_page_edges_from_the_window():
    edges = weights().edges["SIMILAR_TO"]
    expected = np.bincount(edges.targets, edges.properties["weight"] * np.isin(edges.sources, [6, 17]), 40)
    expected[[30, 6, 17]] = 0
    model = opened("hybrid").steered({"mode": "content", "window": 2})
    assert scores_of(model, [30, 6, 17]) == pytest.approx(expected)


def test_sessions_of_one_page_do_not_crowd_out_those_that_go_on():
    model = built(TwoLayer, [[0, 1], *[[0], [0, 0]] * 600], site_of(40), mode="collaborative")
    assert np.flatnonzero(scores_of(model, [0])).tolist() == [1]


def test_collaborative_follows_similar_sessions_down_to_their_pages():
    model = built(TwoLayer, [[0, 1], [0, 2, 2, 3], [4, 5]], site_of(40), mode="collaborative")
    first, second = (1 / 2 + 1 / 2**0.5) / 2, (1 / 4 + 1 / 6**0.5) / 2
    assert scores_of(model, [0])[:6] == pytest.approx([0, first / 2, second / 2, second / 4, 0, 0])


def test_hybrid_mixes_the_two_scaled_scores():
    content, votes = (scores_of(opened(mode), [5, 6]) for mode in ("content", "collaborative"))
    model = opened("hybrid").steered({"collaborative_weight": 0.8})
    assert scores_of(model, [5, 6]) == pytest.approx(
        0.2 * content / content.max() + 0.8 * votes / votes.max()
    )


def test_mixing_weights_change_without_a_build():
    changes = {"content_weight": 0.9, "levenshtein_weight": 0.1, "page_neighbours": 100}
    rebuilt = built(TwoLayer, VISITS, SITE, **changes)
    before = built(TwoLayer, VISITS, SITE, page_neighbours=100)
    after = before.steered(changes)
    assert scores_of(after, [5, 6]) == pytest.approx(scores_of(rebuilt, [5, 6]), abs=1e-6)
    assert scores_of(after, [5, 6]) != pytest.approx(scores_of(before, [5, 6]), abs=1e-3)


def test_each_session_has_a_few_edges_to_others():
    edges = weights().session_edges
    assert np.bincount(edges.sources).tolist() == [3] * len(VISITS)
    assert all(
        a != b and set(VISITS[a]) & set(VISITS[b]) for a, b in zip(edges.sources, edges.targets, strict=True)
    )
    parts = edges.properties
    assert parts["weight"] == pytest.approx((parts["cosine"] + parts["levenshtein"]) / 2, abs=1e-6)
