"""The default model's inputs, scorer and learning."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from web.sites import generated, sessions_of, site_of

from graphrec.models.two_layer.page_layer import page_edges
from graphrec.web import blend
from graphrec.web.blend import Blend, BlendSettings
from graphrec.web.evidence import COLUMNS, Walker
from graphrec.web.scorer import UNITS, Scorer
from graphrec.web.signals import INPUTS, signals
from graphrec.web.usage import learn_usage

NAMES = [input.name for input in INPUTS]


def built(visits, site, **switches):
    sessions, settings = sessions_of(visits), BlendSettings(**switches)
    return Blend(blend.fit(sessions, site, settings), sessions, site, settings)


def firsts(model, visits, count, repeats=False):
    return model.rank(sessions_of(visits), np.ones(count, bool), 1, repeats).picks[:, 0]


def walker_of(visits, site):
    usage = learn_usage(sessions_of(visits), len(site))
    weights = replace(usage, edges=usage.edges | {"SIMILAR_TO": page_edges(site, 10)})
    return Walker(signals(weights, sessions_of(visits), site, time=False)), weights


def test_inputs_are_what_their_names_say():
    visits, site = generated(sessions=120)
    (walker, weights), visit = walker_of(visits, site), [4, 20, 4, 5, 6]
    pages, table = walker.tabulate(np.array(visit, np.int32), np.ones(40, bool), True, 40)
    pairs = Counter(pair for seen in visits for pair in pairwise(seen))
    triples = Counter(triple for seen in visits for triple in zip(seen, seen[1:], seen[2:], strict=False))
    similar, vectors = weights.edges["SIMILAR_TO"], weights.nodes["page_vector"]

    def chance(a, b):
        return pairs[a, b] / (sum(pairs[a, page] for page in range(40)) + 1)

    def votes(page):
        return sum(
            sum({5: 1 / 2, 4: 1 / 3, 20: 1 / 4}.get(before, 0) for before in seen[:at][-5:]) / step
            for seen in visits
            for at in range(len(seen))
            for step, later in enumerate(seen[at + 1 : at + 6], 1)
            if seen[at] == 6 and later == page
        )

    plain = {
        "move from the last page": lambda page: chance(6, page),
        "move from the page before": lambda page: 0.8 * chance(5, page),
        "move from earlier pages": lambda page: 0.8**2 * chance(4, page) + 0.8**3 * chance(20, page),
        "text from the last page": lambda page: (
            similar.properties["content"] @ ((similar.sources == 6) & (similar.targets == page))
        ),
        "next in the hierarchy from the last page": lambda page: {7: 1, 8: 1 / 4, 9: 1 / 9}.get(page, 0),
        "recent moves from the last page": lambda page: pairs[6, page],
        "moves after the last two pages": lambda page: triples[5, 6, page],
        "votes of similar sessions": votes,
        "views in this visit": visit.count,
        "is the page before": lambda page: page == 5,
        "branch shared with the last page": lambda page: 1 if page == 6 else (page < 10) / 4,
        "views": lambda page: sum(seen.count(page) for seen in visits),
        "links to it": lambda page: np.sum(site.links.targets == page),
    }
    for name, amount in plain.items():
        expected = [np.log1p(INPUTS[NAMES.index(name)].scale * amount(page)) for page in pages]
        assert any(expected), name
        assert table[:, NAMES.index(name)] == pytest.approx(expected, abs=1e-5), name
    cosines = 1.05 * (1 - np.exp(-table[:, NAMES.index("vector near the last page's")]))
    assert cosines == pytest.approx(vectors[pages] @ vectors[6], abs=0.02)


def test_the_candidates_are_the_most_promising_pages():
    walker, _ = walker_of(*generated())
    visit, allowed = np.array([4, 5, 6], np.int32), np.ones(40, bool)
    pages, table = walker.tabulate(visit, allowed, False, 40)
    promises = np.expm1(table[:, : len(INPUTS)]) @ [input.promise / input.scale for input in INPUTS]
    expected = set(pages[np.argsort(-promises)[:10]])
    assert set(walker.tabulate(visit, allowed, False, 10)[0]) == expected


def test_the_scorer_matches_its_formula_and_splits_exactly():
    random, width = np.random.default_rng(0), len(INPUTS)
    scorer = Scorer(
        *(random.standard_normal(size, np.float32) for size in (width, COLUMNS * UNITS, UNITS, UNITS))
    )
    table = random.random((9, COLUMNS), np.float32)
    table[:, width:], table[8], table[0, :width] = table[0, width:], table[3], 0
    hidden = scorer.hidden.reshape(COLUMNS, UNITS)
    units = np.maximum(table @ hidden + scorer.biases, 0)
    expected = table[:, :width] @ scorer.direct + (units - units[0]) @ scorer.output
    picks, scores = np.empty(10, np.int32), np.empty(10, np.float32)
    scorer.rank(np.arange(9, dtype=np.int32), table, picks, scores)
    assert picks.tolist() == [*np.argsort(-expected.round(2), stable=True), -1]
    assert scores[:9] == pytest.approx(expected[picks[:9]], abs=1e-3)
    assert scorer.terms(table).sum(axis=1) == pytest.approx(expected, abs=1e-3)


def test_it_learns_that_the_page_before_decides():
    random = np.random.default_rng(0)
    visits = [[page, 10, 11 + page] for page in random.choice(10, 300, p=[0.55] + [0.05] * 9).tolist()]
    model = built(visits, site_of(21))
    assert firsts(model, [[page, 10] for page in range(10)], 21).tolist() == list(range(11, 21))


def test_one_build_serves_visits_with_and_without_repeats():
    pairs = np.random.default_rng(0).permuted(np.tile(np.arange(30), (300, 1)), axis=1)[:, :2].tolist()
    model = built([[a, b, a] for a, b in pairs], site_of(30))
    assert firsts(model, [[3, 7], [9, 2]], 30, repeats=True).tolist() == [3, 9]
    assert firsts(model, [[3, 7]], 30)[0] not in (-1, 3, 7)
    assert (
        max(model.explain(sessions_of([[3, 7]]), np.array([3]), 3)[0], key=lambda term: term.amount).kind
        == "repeat"
    )


def test_time_follows_a_change_of_habit():
    visits = [[0, 1]] * 200 + [[0, 2]] * 100
    assert firsts(built(visits, site_of(3)), [[0]], 3) == [2]


@pytest.mark.parametrize(("switch", "kind"), [("text", "text"), ("hierarchy", "topic"), ("links", "link")])
def test_a_switch_removes_its_ingredient(switch, kind):
    visits, site = generated(sessions=20)
    for on in (True, False):
        model = built(visits, site, **{switch: on})
        kinds = {
            term.kind for own in model.explain(sessions_of([[3, 4]]), np.arange(40), 999) for term in own
        }
        assert (kind in kinds) == on


def test_links_that_only_later_referrers_reveal_are_hidden_from_training():
    site = site_of(4, ["title"] * 4, links=[(0, 1), (0, 2), (0, 3)])
    site.links.properties["referred"] = np.array([1, 1, 0], np.float32)
    assert blend._as_of(site, sessions_of([[0, 1]])).links.targets.tolist() == [1, 3]
