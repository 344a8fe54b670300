"""Each kernel of the default ranker, against a plain version of its formula."""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import groupby, pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import log_softmax
from sites import site_of

from graphrec.data.dataset import Dataset
from graphrec.data.events import Event
from graphrec.data.interactions import Interactions
from graphrec.data.query import Query
from graphrec.data.target import Target
from graphrec.models.ranker import candidates, explanation, history, holdout, inputs, model, training
from graphrec.models.ranker.candidates import Candidates, Scratch
from graphrec.models.ranker.history import EVENT_SLOTS, LONGEST, OWN, SITUATION, EventWorths, Judged, Sources
from graphrec.models.ranker.inputs import Input, Inputs
from graphrec.models.ranker.scorer import FIRST, SECOND, Scorer
from graphrec.routes.popularity import NEW, UNTAKEN
from graphrec.routes.repeats import CYCLE, OCCASION_SECONDS
from graphrec.routes.signals import Focus, Prior, Terms, Vectors, Walk

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeds = pytest.mark.parametrize("seed", range(3))

COUNT = 3 * candidates.OWN_CANDIDATES
LENGTHS = [3, 0, 1, 12, 2 * COUNT, 0, 5, LONGEST + 200, 2]
IS_UNTAKEN, IS_NEW = np.arange(COUNT) % 5 == 0, np.arange(COUNT) % 15 == 0


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=3e-4, atol=2e-5)


def signals_of(random):
    def table(width, density):
        values = random.random((COUNT, width)) * (random.random((COUNT, width)) < density)
        return csr_array(values * (1 - np.eye(COUNT, width)), dtype=np.float32)

    def usual(*focuses):
        return {focus: -1 if focus == Focus.DISLIKED else random.random() for focus in focuses}

    a, b, c = (random.normal(size=(COUNT, width)).astype(np.float32) for width in (5, 5, 3))
    return [
        Walk("near", "together", table(COUNT, 0.05), usual(*Focus), onward=1.5),
        Walk("nowhere", "together", table(COUNT, 0), usual(Focus.ALL)),
        Walk("linked", "link", table(COUNT, 0.01), usual(Focus.LAST), trust=3),
        Walk("next", "sequence", table(COUNT, 0.03), usual(Focus.RECENT, Focus.ALL), onward=0.5),
        Terms(
            "words",
            "text",
            table(2 * candidates._TERMS, 0.03),
            usual(Focus.ALL, Focus.LAST, Focus.DISLIKED),
            0.4,
        ),
        Terms("shelves", "structure", table(9, 0.2), usual(Focus.SITTING, Focus.LOVED), 0.15),
        Vectors("onward", "sequence", a, b, usual(Focus.LAST, Focus.FADING)),
        Vectors("alike", "together", c, c, usual(Focus.RARE)),
        Prior("popularity", "popularity", 5 * random.random(COUNT), 0.3),
        Prior("share of repeats", "popularity", -random.random(COUNT)),
        Prior(CYCLE, "popularity", np.log1p(np.arange(COUNT) % 4)),
        Prior("age", "popularity", random.random(COUNT), is_age=True),
        Prior("popularity with dislikes", "popularity", (1 + random.random(COUNT)) * ~IS_UNTAKEN),
        Prior(UNTAKEN, "popularity", 1.0 * IS_UNTAKEN),
        Prior(NEW, "popularity", 0.7 * IS_NEW, 1),
    ]


@cache
def case_of(seed, ordered=True):
    """Random signals, and histories with tied steps, repeats, dislikes, live rows and unknown times."""
    random, starts, size = np.random.default_rng(seed), np.cumsum([0, *LENGTHS]), sum(LENGTHS)
    steps = np.cumsum(random.random(size) < 0.7, dtype=np.int32)
    times = np.where(steps % 7 == seed, np.nan, np.cumsum(random.exponential(500, size + 1))[steps])
    items = random.integers(COUNT - 40, size=size, dtype=np.int32)
    items[starts[-3] : starts[-3] + 40] = np.arange(COUNT - 40, COUNT)
    rows = replace(Interactions.plain(starts, items, times=times), steps=steps)
    now = np.where(random.random(len(rows)) < 0.2, np.nan, times[starts[1:] - 1] + 9000)
    query = Query(
        rows, now, np.minimum(random.integers(3, size=len(rows)), LENGTHS), random.random(size) < 0.2
    )
    judged = Judged(
        random.choice([-1, -0.5, 0.3, 1], size, p=[0.1, 0.1, 0.3, 0.5]).astype(np.float32),
        random.random(size, np.float32),
        random.integers(EVENT_SLOTS + 2, size=size),
    )
    signals, trend = signals_of(random), (random.integers(1, 30, COUNT) * ~IS_UNTAKEN).astype(np.float32)
    layout = Inputs(signals, trend, IS_NEW)
    scratch = Scratch.of(layout.network)
    sources, situations = history.read(query, judged, ordered, layout.traits, scratch.marks)
    return SimpleNamespace(
        query=query,
        judged=judged,
        signals=signals,
        trend=trend,
        layout=layout,
        sources=sources,
        situations=situations,
    )


def of_kind(case, kind):
    return [each for each in case.signals if isinstance(each, kind) and each.name != "nowhere"]


def one_of(sources, query):
    own = slice(*sources.starts[query : query + 2])
    return Sources(np.array([0, own.stop - own.start]), *(column[own] for column in sources[1:]))


@pytest.fixture
def scratch():
    """One set of working arrays, which a test may use many times and must leave clean."""
    own = Scratch.of(case_of(0).layout.network)
    yield own
    assert not any(each.any() for each in (own.marks, own.sums, own.seconds, own.profile))


def plain_read(query, judged, ordered, traits):
    """For one history: pulls and `OWN` for every item of the catalogue, the sources, and the situation."""
    rows, (strengths, loved, slots), (now,), (live,) = query.history, judged, query.times, query.live
    read = range(len(rows.items))[-LONGEST:]
    steps = [list(step) for _, step in groupby(reversed(read), rows.steps.__getitem__)]
    pulls, own, events = np.zeros((COUNT, len(Focus))), np.zeros((COUNT, len(OWN))), defaultdict(list)
    for back, step in enumerate(steps):
        for row in step:
            if strengths[row] < 0:
                pulls[rows.items[row], Focus.DISLIKED] -= strengths[row]
                continue
            hours = np.nan_to_num((now - rows.times[row]) / 3600)
            events[rows.items[row]].append((slots[row], back * ordered, hours))
            is_live, fading = row >= len(rows.items) - live, history._FADING_KEEPS**back
            gap = 0 if is_live else rows.times[-1] - rows.times[row]
            shares = {Focus.ALL: 1, Focus.LOVED: loved[row]}
            if ordered or is_live:
                shares |= {
                    Focus.LAST: back == 0,
                    Focus.PREVIOUS: back == 1,
                    Focus.RECENT: history._RECENT_KEEPS**back / len(step) ** 0.5,
                    Focus.FADING: fading / len(step) ** 0.5,
                    Focus.SITTING: np.nan_to_num(fading / (1 + gap / history._SITTING_SECONDS)),
                }
            pulls[rows.items[row], list(shares)] += strengths[row] * np.array(list(shares.values()))
    for item, theirs in events.items():
        counts = np.bincount([slot for slot, *_ in theirs], minlength=EVENT_SLOTS + 1)[: EVENT_SLOTS + 1]
        own[item, :-3] = np.log1p([*counts, len(theirs), np.e - 1, *theirs[0][1:], *theirs[-1][1:]])
        occasions = []
        for time in rows.times[
            [row for row in read if rows.items[row] == item and slots[row] == 0 < strengths[row]]
        ][::-1]:
            occasions += [time] * bool(time < (occasions[-1] - OCCASION_SECONDS if occasions else np.inf))
        if occasions and traits[item, 2]:
            gaps, weight = -np.diff(occasions), history._ITEM_CYCLE_WEIGHT
            cycles = np.nan_to_num(now - occasions[0]) / np.average(
                [*gaps, traits[item, 2]], weights=[*gaps * 0 + 1, weight]
            )
            due = min(cycles**2, (cycles or 1) ** -0.5)
            own[item, -3:] = due, np.log1p(cycles), counts[0] / (theirs[-1][1] + 2)
    for focus in (Focus.ALL, Focus.LOVED):
        pulls[:, focus] = np.where(pulls[:, focus] > 1, np.sqrt(pulls[:, focus]), pulls[:, focus])
    pulls[:, Focus.RARE] = pulls[:, Focus.ALL] * np.minimum(1, 3 * np.exp(-0.6 * traits[:, 0]))
    totals, items = pulls.sum(axis=0), sorted({*rows.items[read], *rows.items[query.barred]})
    totals[Focus.DISLIKED] += totals[Focus.ALL]
    of_last = pulls[:, Focus.LAST] @ traits / (totals[Focus.LAST] or 1)
    situation = {
        "rows": np.log1p(len(read)),
        "items": np.log1p(len(items)),
        "steps": np.log1p(len(steps) * ordered),
        "target rows": np.log1p(sum(slots[row] == 0 and strengths[row] > 0 for row in read)),
        "size of the last step": np.log1p(len(steps[0])),
        "live rows": np.log1p(live),
        "size of the sitting": np.log1p(totals[Focus.SITTING]),
        "seconds since the last step": np.log1p(np.nan_to_num(now - rows.times[-1]) / 10),
        "usual popularity": traits[items, 0].mean(),
        "popularity of the last": of_last[0],
        "repeats of the last": of_last[1],
    }
    return pulls / np.maximum(totals, 1), own, items, [situation[name] for name in SITUATION]


@seeds
@pytest.mark.parametrize("ordered", [True, False])
def test_a_history_is_read_as_the_plain_version_reads_it(seed, ordered, scratch):
    case = case_of(seed, ordered)
    sources, situations = history.read(case.query, case.judged, ordered, case.layout.traits, scratch.marks)
    for k, (first, end) in enumerate(pairwise(case.query.history.starts)):
        query, found = case.query.between(k, k + 1), one_of(sources, k)
        if first == end:
            assert not len(found.items) and not situations[k].any()
            continue
        judged = Judged(*(column[first:end] for column in case.judged))
        pulls, own, items, situation = plain_read(query, judged, ordered, case.layout.traits)
        assert sorted(found.items) == items
        assert set(found.items[found.barred]) == set(query.history.items[query.barred])
        close(found.pulls, pulls[found.items])
        close(found.own, own[found.items])
        close(situations[k], situation)


def test_an_event_is_worth_more_the_more_often_the_target_goes_with_it():
    visit = [(0, Event.VIEW), (1, Event.VIEW), (2, Event.CART), (2, Event.PURCHASE), (3, Event.DISLIKE)]
    items, events = np.array(visit * 100, np.int32).T
    rows = replace(Interactions.plain(np.arange(101) * 5, items), events=events)
    worths = EventWorths.learned(rows, Target.of(rows))
    strengths, loved, slots = worths.judge(
        rows.between(0, 1).continued(items[:0], np.zeros(0), items[:1], items[:0], 0)
    )
    assert 0 < strengths[0] == strengths[5] < history._UNKNOWN_WORTH < strengths[2] < strengths[3] == 1
    assert (strengths[4], loved.tolist(), slots[:4].tolist()) == (-1, [0, 0, 0, 1, 0, 0], [1, 1, 2, 0])
    liked = replace(rows, events=np.full_like(events, Event.LIKE))
    assert set(worths.judge(liked).strengths) == {history._UNKNOWN_WORTH}


def only_largest(values, k):
    return np.where(np.isin(np.arange(len(values)), np.argsort(-values, kind="stable")[:k]), values, 0)


def plain_find(case, sources, allowed, wanted):
    """For one history: the promise of every new item and of every source, and what each second step brings."""
    walks, new = of_kind(case, Walk), ~np.isin(np.arange(COUNT), sources.items)
    pulls, sums = sources.pulls.astype(float), np.zeros(COUNT)
    for walk in walks:
        for focus, usual in walk.usual.items():
            sums += max(usual, 0) * pulls[:, focus] @ walk.edges[sources.items]
    middles = only_largest(sums * new, candidates._ONWARD_FROM)
    seconds = np.array([middles / (middles.sum() or 1) @ walk.edges for walk in walks if walk.onward]).T
    sums += seconds @ [walk.onward for walk in walks if walk.onward]
    vectors = np.hstack([each.vectors.toarray() for each in of_kind(case, Terms)])
    pull = pulls[:, Focus.ALL] + pulls[:, Focus.RECENT]
    promises = [each.promise for each in of_kind(case, Terms) for _ in range(each.vectors.shape[1])]
    for term, weight in enumerate(only_largest(pull @ vectors[sources.items] * promises, candidates._TERMS)):
        for standing in ((case.trend > 0) * (case.trend + 1) ** 0.1, case.trend == 0):
            sums += weight * only_largest(vectors[:, term] * standing, inputs._HOLDERS)
    own = (pull + 0.1 * sums[sources.items] + candidates._FLOOR) * np.exp(sources.own[:, 0])
    popular = [item for item in np.argsort(-case.trend, kind="stable") if allowed[item] and new[item]]
    for rank, item in enumerate(popular[:wanted], 1):
        sums[item] += 100 if rank <= candidates._ALWAYS_POPULAR else 1e-6 / rank
    return sums * allowed * new, own * allowed[sources.items] * ~sources.barred, seconds


@seeds
@pytest.mark.parametrize(("share", "wanted"), [(1, 30), (1, 2 * COUNT), (0.7, 100), (0.05, 30), (0, 30)])
def test_candidates_are_the_most_promising_of_the_allowed_items(seed, share, wanted, scratch):
    case, allowed = case_of(seed), np.random.default_rng(seed).random(COUNT) < share
    found = candidates.find(case.layout.network, case.sources, allowed, wanted, scratch)
    for k, (first, end) in enumerate(pairwise(found.starts)):
        if not LENGTHS[k]:
            assert first == end
            continue
        new, own, seconds = plain_find(case, one_of(case.sources, k), allowed, wanted)
        items, places, promises, brought = (column[first:end] for column in found[1:])
        assert len(set(items)) == len(items)
        assert case.sources.items[places[places >= 0]].tolist() == items[places >= 0].tolist()
        for merits, chosen, among, most in (
            (new, items, places < 0, wanted),
            (own, places - case.sources.starts[k], places >= 0, max(candidates.OWN_CANDIDATES, wanted // 2)),
        ):
            np.testing.assert_allclose(promises[among], merits[chosen[among]], rtol=1e-3, atol=1e-9)
            best = np.sort(merits[merits > 0])[-most:]
            np.testing.assert_allclose(np.sort(promises[among]), best, rtol=1e-3, atol=1e-9)
        close(brought, seconds[items])


def test_content_proposes_untaken_items_as_far_as_their_weights_trust_it():
    case, trusts = case_of(0), {"text": 0.2, "structure": 0.5}
    layout = Inputs(case.signals, case.trend, IS_NEW)
    layout.favour(
        np.array([trusts[each.kind] if each.name.startswith("untaken,") else 9 for each in layout.columns])
    )
    before, after = (
        csr_array((each.values, each.columns, each.starts), (len(each.starts) - 1, COUNT)).toarray()
        for each in (case.layout.network.holders, layout.network.holders)
    )
    shares = [
        (trusts[each.kind] / 0.5) ** 2 for each in of_kind(case, Terms) for _ in range(each.vectors.shape[1])
    ]
    close(after, before * np.where(IS_UNTAKEN, np.array(shares)[:, None], 1))


def plain_parts(case, sources, untaken=IS_UNTAKEN):
    """For each input that is a sum over one history: sources by items, what each brings to each."""
    parts = {}
    for signal in of_kind(case, Walk | Terms | Vectors):
        pulls = sources.pulls.astype(float)
        if isinstance(signal, Walk):
            pairs = signal.edges.toarray()
        elif isinstance(signal, Terms):
            pairs = (signal.vectors @ signal.vectors.T).toarray() * (1 - np.eye(COUNT))
        else:
            pairs, pulls = signal.sources @ signal.targets.T, pulls * (pulls > inputs._FAINTEST)
        for focus in signal.usual:
            name, part = f"{signal.name}, {focus.name.lower()}", pulls[:, [focus]] * pairs[sources.items]
            parts[name] = part
            if isinstance(signal, Terms) and focus != Focus.DISLIKED:
                parts[name] = part * ~untaken
                parts[f"untaken, soon: {name}"] = parts[f"untaken, after a pause: {name}"] = part * untaken
    return parts


@seeds
@pytest.mark.parametrize("stand_ins", [None, np.arange(COUNT) % 4 == 1], ids=["untaken", "stand-ins"])
def test_every_input_of_every_candidate_matches_its_formula(seed, stand_ins, scratch):
    case, ages = case_of(seed), np.linspace(0, 1, len(LENGTHS), dtype=np.float32)
    found = candidates.find(case.layout.network, case.sources, np.ones(COUNT, bool), 40, scratch)
    pauses, situations = np.geomspace(60, 1e8, len(LENGTHS)), case.situations.copy()
    situations[:, SITUATION.index("seconds since the last step")] = np.log1p(pauses / 10)
    table = case.layout.table(case.sources, found, situations, ages, scratch, stand_ins)
    assert table[:, case.layout.untaken].any(axis=0).all() and IS_NEW[found.items].any()
    for k, (first, end) in enumerate(pairwise(found.starts)):
        items, places, _, seconds = (column[first:end] for column in found[1:])
        pulls, own = (each[places].T * (places >= 0) for each in (case.sources.pulls, case.sources.own))
        parts = plain_parts(case, one_of(case.sources, k), IS_UNTAKEN if stand_ins is None else stand_ins)
        expected = {name: part.sum(axis=0)[items] for name, part in parts.items()}
        expected |= {"near, a second step": seconds[:, 0], "next, a second step": seconds[:, 1]}
        expected |= {f"itself, {focus.name.lower()}": pulls[focus] for focus in inputs._OWN_PULLS}
        for name, sums in expected.items():
            if not name.startswith(("onward", "alike")):
                expected[name] = np.log1p(sums * (1 if name.endswith("disliked") else inputs.GAIN))
            if name.startswith("untaken"):
                share = inputs._PAUSE_SECONDS if name.startswith("untaken, soon") else pauses[k]
                expected[name] *= share / (inputs._PAUSE_SECONDS + pauses[k])
        expected |= zip((*OWN, *SITUATION), (*own, *situations[k]), strict=True)
        for each in of_kind(case, Prior):
            middling = IS_NEW & (each.name not in (UNTAKEN, NEW))
            expected[each.name] = np.where(middling, np.median(each.values[~IS_UNTAKEN]), each.values)[items]
        expected["age"] = np.arcsinh(inputs._AGE_GAIN * (expected["age"] - ages[k]))
        expected["age of the query"] = np.arcsinh(inputs._AGE_GAIN * ages[k])
        for column, each in zip(table[first:end].T, case.layout.columns, strict=True):
            close(column, expected.pop(each.name))
        assert not expected


def scorer_of(random, width):
    shapes = width, width, (width, FIRST), FIRST, (FIRST, SECOND), SECOND, SECOND
    bounds = -2 * random.random(width), 4 * random.random(width)
    return Scorer(
        *(each.astype(np.float32) for each in (*bounds, *(random.normal(0, 0.3, s) for s in shapes)))
    )


def plain_scores(scorer, table):
    table = np.clip(table.astype(float), scorer.lows, scorer.highs)
    first = np.maximum(table @ scorer.first + scorer.first_biases, 0)
    return table @ scorer.direct + np.maximum(first @ scorer.second + scorer.second_biases, 0) @ scorer.output


@pytest.mark.parametrize("width", [1, 7, 100])
@pytest.mark.parametrize("n", [1, 10, 50])
def test_the_scorer_ranks_by_a_plain_forward_pass_and_ties_go_by_item(width, n):
    random = np.random.default_rng(width)
    scorer, starts, items = scorer_of(random, width), np.array([0, 30, 30, 31, 40]), random.permutation(40)
    kinds = random.normal(0, 2, (12, width)) * (random.random((12, width)) < np.linspace(0, 1, 12)[:, None])
    table = kinds[random.integers(12, size=40)].astype(np.float32)
    expected = {item: plain_scores(scorer, row) for item, row in zip(items, table, strict=True)}
    ranking = scorer.rank(
        Candidates(starts, items.astype(np.uint32), None, None, None),
        table,
        n,
        np.zeros(len(table), np.float32),
    )
    for (first, end), picks, scores in zip(pairwise(starts), *ranking, strict=True):
        best = sorted(items[first:end], key=lambda item: (-expected[item], item))[:n]
        assert picks.tolist() == best + [-1] * (n - len(best))
        close(scores[: len(best)], [expected[item] for item in best])


@seeds
def test_shares_add_up_to_the_change_in_score_and_go_to_the_inputs_that_changed(seed):
    random = np.random.default_rng(seed)
    scorer, table = scorer_of(random, 9), random.normal(0, 2, (50, 9))
    rest = np.where(random.random((50, 9)) < np.linspace(0, 1, 50)[:, None], 0, table)
    shares = scorer.shares(table, rest)
    close(shares.sum(axis=1), plain_scores(scorer, table) - plain_scores(scorer, rest))
    assert not shares[table == rest].any()
    alone = [plain_scores(scorer, table) - plain_scores(scorer, table - step) for step in 1e-7 * np.eye(9)]
    close(scorer.shares(table, table - 1e-7) * 1e7, np.transpose(alone) * 1e7)


def test_a_stored_scorer_finds_its_inputs_by_name_and_gives_new_ones_their_usual_weight():
    random = np.random.default_rng(0)
    scorer, table = scorer_of(random, 2), random.normal(0, 3, (20, 3))
    columns = [Input(name, "together", 0.7) for name in ("b", "new", "a")]
    expected = plain_scores(scorer, table[:, [2, 0]]) + 0.7 * table[:, 1]
    close(plain_scores(Scorer.of(scorer.numbers(["a", "b"]), columns), table), expected)
    close(plain_scores(Scorer.of({}, columns), table), 0.7 * table.sum(axis=1))


@seeds
@pytest.mark.parametrize("query", [0, 2, 3, 6])
def test_an_inputs_share_goes_to_the_items_of_the_history_in_proportion(seed, query, scratch):
    case, ages = case_of(seed), np.zeros(1, np.float32)
    layout, sources = case.layout, one_of(case.sources, query)
    scorer = scorer_of(np.random.default_rng(seed), len(layout.columns))
    found = candidates.find(layout.network, sources, np.ones(COUNT, bool), 20, scratch)
    table = layout.table(sources, found, case.situations[[query]], ages, scratch)
    kinds, parts = np.array([each.kind for each in layout.columns]), plain_parts(case, sources)
    rest = np.where(kinds == "popularity", scorer.typical, table * (kinds == "situation"))
    liked = sources.pulls[:, Focus.ALL] > 0
    explained = explanation.contributions(
        layout, scorer, sources, found, table, np.zeros(len(table)), scratch
    )
    for item, shares, terms in zip(found.items, scorer.shares(table, rest), explained, strict=True):
        by_via = {via: defaultdict(float) for via in sources.items[liked]}
        for share, each in zip(shares, layout.columns, strict=True):
            if each.name in parts:
                brought = (parts[each.name][:, item] * (sources.items != item))[liked]
                for via, part in zip(by_via, brought, strict=True):
                    by_via[via][each.kind] += share * part / (brought.sum() or 1)
        best = sorted((sum(own.values()) for own in by_via.values()), reverse=True)[: explanation._KEPT]
        assert [term.amount for term in terms[: len(best)]] == pytest.approx(best, rel=0.01, abs=1e-3)
        for kind, amount, via in terms[: len(best)]:
            assert amount == pytest.approx(sum(by_via[via].values()), rel=0.01, abs=1e-3)
            assert amount <= 0 or kind == max(by_via[via], key=by_via[via].get)
        others = [("repeat", item)] * (item in by_via) + [("popularity", -1)]
        assert terms[len(best) :] == [
            (kind, pytest.approx(shares[kinds == kind].sum(), abs=1e-4), via) for kind, via in others
        ]


@seeds
def test_the_scorers_gradient_matches_finite_differences(seed):
    random = np.random.default_rng(seed)
    network = training._Network(5, random.normal(size=5).astype(np.float32), random)
    network.numbers += random.normal(0, 0.1, len(network.numbers)).astype(np.float32)
    rows, new = random.normal(size=(4 * 6, 5)).astype(np.float32), random.random((4, 6)) < 0.6
    gains, corrections = random.random((2, 4, 6), np.float32)
    gains[:, 3:], corrections[:, -1], new[0], new[1] = 0, training._ABSENT, False, True
    names = "first_biases", "second_biases", "output", "direct", "first", "second"
    exact = {name: getattr(network, name).astype(float) for name in names}

    def loss():
        scores = plain_scores(Scorer(-np.inf, np.inf, None, **exact), rows) + rows @ network.usual
        pairs = zip(scores.reshape(4, 6) + corrections, gains, new, strict=True)
        parts = [
            (s[among], weight * g[among])
            for s, g, own in pairs
            for weight, among in ((1, own | True), (training._NEW_ALONE, own))
            if among.any()
        ]
        return -sum(g @ log_softmax(s) for s, g in parts) / 4

    slopes, before = [], loss()
    for table in exact.values():
        for place in np.ndindex(table.shape):
            table[place] += 1e-7
            slopes.append((loss() - before) / 1e-7)
            table[place] -= 1e-7
    close(network.gradient(rows, training.Examples(rows, gains, corrections, new)), slopes)


def test_the_optimiser_finds_a_minimum_and_decay_holds_a_number_back():
    numbers, goal = np.zeros(3, np.float32), np.array([0.5, -0.5, 0.5])
    optimiser = training._AdamW(numbers, np.array([0, 0, 10]))
    for _ in range(int(5 / training._RATE)):
        optimiser.step(numbers - goal)
    assert optimiser.average == pytest.approx([0.5, -0.5, 1 / 10], abs=0.01)


def test_sampled_candidates_estimate_the_whole_softmax_without_bias():
    random, width = np.random.default_rng(0), 3 * training._SAMPLED
    odds, gains = (
        np.linspace(2, 1, width) ** 2,
        (np.arange(width) % 3 == 2) * np.linspace(1, 3, width),
    )
    lengths = [width, 2, 0, 5, *[width] * 1500]
    items = np.concatenate([np.arange(length) for length in lengths])
    found = Candidates(
        np.cumsum([0, *lengths]), items, np.where(items < 10, 0, -1), odds[items], items[:, None]
    )
    truth = np.tile(gains, (len(lengths), 1)) * (np.arange(len(lengths)) > 0)[:, None]
    kept, examples = training.sampled(found, csr_array(truth), random)
    assert np.diff(kept.starts).tolist() == [0, 0, 0, 5, *[training._SAMPLED] * 1500]
    present = examples.corrections > training._ABSENT
    tables = training.with_tables(examples, odds[kept.items, None]).tables[..., 0] / training._UNITS_PER_ONE
    assert tables[present] == pytest.approx(odds[kept.items], abs=1 / training._UNITS_PER_ONE)
    assert (examples.new[present] == (kept.items >= 10)).all()
    assert (examples.gains.sum(axis=1) > 0).all()
    assert not examples.corrections[0, :5].any()
    assert (tables * np.exp(examples.corrections))[1:].sum() / 1500 == pytest.approx(odds.sum(), rel=0.02)
    assert examples.gains[1:].sum() / 1500 == pytest.approx(gains.sum(), rel=0.03)


def test_training_recovers_the_odds_behind_the_choices_and_leaves_fixed_weights_alone():
    random, shape = np.random.default_rng(0), (2000, 8)
    table = random.normal([5, -3, 0, 1], [0.5, 2, 1, 0], (*shape, 4))
    logits = 2 * table[..., 0] + np.abs(table[..., 1] + 3)
    gains = np.exp(log_softmax(logits, axis=1)).astype(np.float32)
    examples = training.Examples(None, gains, np.zeros(shape, np.float32), np.ones(shape, bool))
    examples = training.with_tables(examples, table.reshape(-1, 4))
    columns = [
        Input("a", "", -1),
        Input("b", "", 0),
        Input("dislike", "", -2, True, True),
        Input("constant", "", 1),
    ]
    scorer = Scorer.of(training.train(examples, columns, 0, people=10_000), columns)
    errors = plain_scores(scorer, table) + 2 * table[..., 2] - logits
    assert errors.std(axis=1).mean() < 0.2 * logits.std(axis=1).mean()
    assert scorer.direct[2:].tolist() == [-2, 1]
    assert not training.train(examples, columns, 0, people=training.FEWEST_PEOPLE - 1)


def test_linear_training_finds_direct_weights_around_the_fixed_ones():
    """The fixed input goes with the first, which would take its credit if training did not count it."""
    random, shape = np.random.default_rng(0), (8000, 8)
    table = random.normal(size=(*shape, 3))
    table[..., 2] += table[..., 0]
    gains = np.exp(log_softmax(table @ [0.5, -0.7, 0.8], axis=1)).astype(np.float32)
    examples = training.Examples(None, gains, np.zeros(shape, np.float32), np.ones(shape, bool))
    examples = training.with_tables(examples, table.reshape(-1, 3))
    columns = [Input("a", "", 0), Input("b", "", 0), Input("fixed", "", 0.8, True)]
    scorer = Scorer.of(training.train(examples, columns, 0, people=10_000, linear=True), columns)
    assert scorer.direct == pytest.approx([0.5, -0.7, 0.8], abs=0.05)
    close(plain_scores(scorer, table), table @ scorer.direct)


@seeds
def test_mean_odds_count_each_sampled_candidate_for_those_it_stands_for_and_the_rest_as_even(seed):
    random, among = np.random.default_rng(seed), 50
    weights, lengths = random.normal(size=3).astype(np.float32), [6, 1, 4, 6]
    tables = [random.integers(8, size=(length, 3)) / 4 for length in lengths]
    copies = [random.integers(1, 5, length) for length in lengths]
    corrections, expected = np.full((4, 6), training._ABSENT, np.float32), []
    for row, table, own in zip(corrections, tables, copies, strict=True):
        row[: len(own)] = np.log(own)
        scores = [*np.repeat(table @ weights, own), *[0] * (among - own.sum())]
        expected.append(np.log(np.mean(np.exp(scores))))
    examples = training.with_tables(
        training.Examples(None, 0 * corrections, corrections, None), np.vstack(tables)
    )
    close(training.mean_odds(examples, weights, among), np.mean(expected))


def traceable(kind):
    """Histories in which every row has an item of its own, so that an item says which row it is."""
    random = np.random.default_rng(0)
    starts = np.cumsum([0, *random.integers(1, 25, 150)])
    size = starts[-1]
    rows = Interactions.plain(starts, np.arange(size, dtype=np.int32))
    groups = np.cumsum((random.random(size) < 0.3) | np.isin(rows.items, starts), dtype=np.int32)
    days = (random.integers(200, size=150)[rows.people] + groups - groups[starts[rows.people]]) * 86_400.0
    return {
        "timed": replace(rows, times=days + rows.items),
        "tied": replace(rows, times=days, steps=groups),
        "visits": replace(rows, times=days + rows.items, sessions=groups),
        "untimed visits": replace(rows, sessions=groups),
        "orders": replace(rows, times=days, steps=groups, sessions=groups, in_order=groups > 0),
        "unordered": replace(rows, steps=0 * groups),
    }[kind]


each_kind = pytest.mark.parametrize(
    "kind", ["timed", "tied", "visits", "untimed visits", "orders", "unordered"]
)


@each_kind
@pytest.mark.parametrize("fold", [0, 2])
def test_a_moments_answers_are_hidden_and_come_after_its_history(kind, fold):
    rows, ordered = traceable(kind), kind != "unordered"
    judged, clock = (
        EventWorths.learned(rows, Target.of(rows)).judge(rows),
        model._clock(rows, model.RankerSettings()),
    )
    cut = holdout.Holdout(rows, judged, clock, ordered)
    hidden, moments = cut.fold(fold, 100, len(rows.items), np.random.default_rng(0))
    query = moments.query(rows, slice(None), hidden)
    assert 50 < len(query) <= 100
    assert hidden.mean() < 0.5
    for k in range(len(query)):
        asked, answers = query.history.between(k, k + 1).items, moments.truth[[k]].indices
        assert len(asked) and len(answers) and hidden[answers].all()
        assert asked.max() < answers.min()
        assert len({*rows.people[asked], *rows.people[answers]}) == 1
        assert query.live[k] <= len(asked)
        assert clock[asked].max() <= query.times[k] <= clock[answers].min()
        if ordered and kind != "orders":
            assert rows.steps[asked].max() < rows.steps[answers].min()
    for first, end in pairwise(rows.starts):
        assert hidden[first:end].tolist() == sorted(hidden[first:end])


@each_kind
@pytest.mark.parametrize("budget", [20, 1000])
def test_a_taste_is_asked_of_a_history_without_its_stand_ins_which_are_the_answers(kind, budget, monkeypatch):
    monkeypatch.setattr(holdout, "LONGEST", 9)
    rows, random = traceable(kind), np.random.default_rng(0)
    new, clock = random.random(len(rows.items)) < 0.3, model._clock(rows, model.RankerSettings())
    ones = np.ones(len(new), np.float32)
    cut = holdout.Holdout(rows, Judged(ones, ones, np.zeros(len(new), int)), clock, kind != "unordered")
    moments, rest = cut.by_taste(new, budget, random), rows.where(~new)
    query, expected = moments.query(rest, slice(None), np.ones(len(rest.items), bool)), {}
    for own in np.split(rows.items, rows.starts[1:-1]):
        if new[own].any() and not new[own].all():
            expected[tuple(own[~new[own]][-9:])] = own[new[own]]
    assert len(query) == min(budget, len(expected))
    for k, truth in enumerate(moments.truth.toarray()):
        answers = expected.pop(tuple(query.history.between(k, k + 1).items))
        close(truth, np.isin(rows.items, answers) / len(answers) ** holdout._SHARED)
    assert (query.times == clock.max()).all() and not query.live.any()


@each_kind
def test_the_routes_behind_the_examples_never_saw_the_answers(kind, monkeypatch):
    rows, examples, seen = traceable(kind), model._example_block, []

    def watched(start, stop, ranker, rows, moments, bars, among):
        seen.extend(ranker._inputs.traits[moments.truth[start:stop].indices, 0])
        return examples(start, stop, ranker, rows, moments, bars, among)

    monkeypatch.setattr(model, "_example_block", watched)
    weights = model.DefaultRanker.fit(Dataset.of(site_of(len(rows.items)), rows), model.RankerSettings())
    assert len(seen) > 100 and not any(seen)
    assert weights.nodes["ranker_popularity"].all()
