"""Each kernel of the default ranker, against a plain version of its formula."""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.special import log_softmax

from graphrec.compute.lanes import LANES, padded
from graphrec.data.events import Event
from graphrec.data.interactions import Interactions
from graphrec.data.query import LEADING, Query
from graphrec.data.target import Target
from graphrec.data.weights import Few
from graphrec.models.ranker import (
    candidates,
    engine,
    examples,
    explanation,
    history,
    inputs,
    scorer,
    table,
    training,
    worths,
)
from graphrec.models.ranker.candidates import Candidates
from graphrec.models.ranker.engine import Engine, describe
from graphrec.models.ranker.examples import ABSENT, SAMPLED, UNITS_PER_ONE, Examples
from graphrec.models.ranker.history import LONGEST, OWN, SITUATION, Reader
from graphrec.models.ranker.inputs import Input, Inputs
from graphrec.models.ranker.scorer import FIRST, SECOND, Backwards, Levels, Scorer
from graphrec.models.ranker.worths import EVENT_SLOTS, EventWorths
from graphrec.routes.popularity import NEW, UNTAKEN
from graphrec.routes.repeats import CYCLE, OCCASION_SECONDS
from graphrec.routes.signals import Focus, Prior, Terms, Vectors, Walk

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeds = pytest.mark.parametrize("seed", range(3))

COUNT = 3 * candidates.OWN_CANDIDATES
LEADERS, QUANTILES = 20, np.linspace(0, 2e6, 11)
LENGTHS = [3, 0, 1, 12, 2 * COUNT, 0, 5, LONGEST + 200, 2]
IS_UNTAKEN, IS_NEW = np.arange(COUNT) % 5 == 0, np.arange(COUNT) % 15 == 0


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=3e-4, atol=5e-5)


def signals_of(random):
    def sparse(width, density):
        """With few enough digits to be halved exactly."""
        values = random.integers(1, 256, (COUNT, width)) / 256 * (random.random((COUNT, width)) < density)
        return csr_array(values * (1 - np.eye(COUNT, width)), dtype=np.float32)

    def usual(*focuses):
        return {focus: -1 if focus == Focus.DISLIKED else random.random() for focus in focuses}

    some = np.flatnonzero(np.arange(COUNT) % 7)
    a, b, c = (Few(some, random.normal(size=(len(some), width)).astype(np.float32)) for width in (5, 5, 19))
    return [
        Walk("near", "together", sparse(COUNT, 0.3), usual(*Focus), onward=1.5),
        Walk("nowhere", "together", sparse(COUNT, 0), usual(Focus.ALL)),
        Walk("linked", "link", sparse(COUNT, 0.01), usual(Focus.LAST), trust=3),
        Walk("next", "sequence", sparse(COUNT, 0.03), usual(*list(Focus)[:8]), onward=0.5),
        Terms(
            "words",
            "text",
            sparse(2 * candidates._TERMS, 0.03),
            usual(Focus.ALL, Focus.LAST, Focus.DISLIKED),
            0.4,
        ),
        Terms("shelves", "structure", sparse(9, 0.2), usual(Focus.SITTING, Focus.LOVED), 0.15),
        Vectors("onward", "sequence", a, b, usual(Focus.LAST, Focus.FADING)),
        Vectors("onward again", "sequence", b, b, usual(Focus.ALL)),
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
    events = random.choice(
        np.int32([*[Event.PURCHASE] * 9, Event.RATE, Event.VIEW, Event.CART, 20, 21, 22]), size
    )
    ratings = np.where(events == Event.RATE, random.integers(1, 6, size), np.nan).astype(np.float32)
    rows = replace(Interactions.plain(starts, items, ratings, times), steps=steps, events=events)
    live = np.minimum(random.integers(3, size=len(rows)), LENGTHS)
    query = Query(rows, times[starts[1:] - 1] + 9000, live, random.random(size) < 0.05)
    signals, trend = signals_of(random), (random.integers(1, 30, COUNT) * ~IS_UNTAKEN).astype(np.float32)
    named = Inputs(signals, trend, IS_NEW)
    reader = Reader(EventWorths.learned(rows, Target.of(rows)), ordered, True, True, QUANTILES, named.traits)
    own = Engine.of(reader, named, scorer_of(random, len(named.columns), named.stride), LEADERS, 2 * COUNT)
    return SimpleNamespace(query=query, signals=signals, trend=trend, inputs=named, engine=own)


def of_kind(case, kind):
    return [each for each in case.signals if isinstance(each, kind) and each.name != "nowhere"]


def asked(query):
    return query.history.columns, query.barred, query.times, query.live


def answered(case, k, allowed=None, wanted=40, own=None):
    """Copies of all that the kernels work out for one query. They must leave their working arrays clean."""
    own, allowed = own or case.engine, np.ones(COUNT, bool) if allowed is None else allowed
    moment, sources = history.read(own.reader, asked(case.query), k, own.marks, own.sources), own.sources
    size = candidates.find(own.network, sources, moment, allowed, wanted, own.marks, own.trail, own.found)
    history.unmark(asked(case.query), k, own.marks)
    table.fill(own.layout, sources, moment, own.found, size, own.marks, own.bench, own.table, own.scores)
    assert not any(each.any() for each in (own.marks, own.trail.tally.sums, own.bench.slots, own.bench.state))
    return SimpleNamespace(
        moment=moment,
        items=sources.items[: moment.sources].copy(),
        pulls=sources.pulls[: moment.sources, : len(Focus)].astype(float),
        own=sources.own[: moment.sources, : len(OWN)].copy(),
        barred=sources.barred[: moment.sources].copy(),
        situation=sources.situation[: len(SITUATION)].copy(),
        leaders=sources.leaders[: moment.leaders].copy(),
        leading=sources.leading_pulls[: moment.leaders, : len(Focus)].astype(float),
        found=Candidates(*(column[:size].copy() for column in own.found)),
        table=own.table[:size].copy(),
    )


def plain_read(query, judged, ordered, traits):
    """For one history: pulls and `OWN` for every item of the catalogue, the sources, and the situation."""
    rows, (now,), (live,) = query.history.latest(LONGEST), query.times, query.live
    (strengths, loved, slots), read = judged.of(rows), range(len(rows.items))
    now = QUANTILES[-1] if np.isnan(now) else now
    steps = [list(step) for _, step in groupby(reversed(read), rows.steps.__getitem__)]
    pulls, own, events = np.zeros((COUNT, len(Focus))), np.zeros((COUNT, len(OWN))), defaultdict(list)
    for back, step in enumerate(steps):
        for row in step:
            if strengths[row] < 0:
                pulls[rows.items[row], Focus.DISLIKED] -= strengths[row]
                continue
            hours = np.nan_to_num((now - rows.times[row]) / 3600).clip(0)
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
    totals, items = pulls.sum(axis=0), sorted(set(rows.items))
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
        "age of the query": np.arcsinh(
            history.AGE_GAIN * (1 - np.interp(now, QUANTILES, np.linspace(0, 1, 11)))
        ),
    }
    return pulls / np.maximum(totals, 1), own, items, [situation[name] for name in SITUATION]


@seeds
@pytest.mark.parametrize("ordered", [True, False])
def test_a_history_is_read_as_the_plain_version_reads_it(seed, ordered):
    case = case_of(seed, ordered)
    for k, length in enumerate(LENGTHS):
        query, found = case.query.between(k, k + 1), answered(case, k)
        if not length:
            assert not len(found.items) and not len(found.table)
            continue
        pulls, own, items, situation = plain_read(
            query, case.engine.reader.worths, ordered, case.inputs.traits
        )
        assert sorted(found.items) == items
        assert set(found.items[found.barred]) == set(query.history.items[query.barred]) & set(items)
        close(found.pulls, pulls[found.items])
        close(found.own[~found.barred], own[found.items[~found.barred]])
        close(found.situation, situation)
        merits = pulls.sum(axis=1) + (history._LASTING - 1) * pulls[:, Focus.DISLIKED]
        close(np.sort(merits[found.leaders]), np.sort(merits[items])[-LEADERS:])
        close(
            found.leading,
            pulls[found.leaders] * pulls.sum(axis=0) / pulls[found.leaders].sum(axis=0).clip(1e-9),
        )


OPINIONS = [(Event.RATE, stars) for stars in range(1, 6)] + [(each, np.nan) for each in (2, 4, 5, 6)]


@given(
    st.lists(st.tuples(st.integers(0, 2), st.booleans(), st.sampled_from(OPINIONS)), min_size=1, max_size=9)
)
def test_a_latest_opinion_below_neutral_stands_for_all_rows_on_its_item(given):
    items, moves, said = zip(*given, strict=True)
    events, ratings = np.array(said).T
    rows = Interactions.plain(np.array([0, len(items)]), np.int32(items), np.float32(ratings))
    rows = replace(rows, events=np.int32(events), steps=np.cumsum(moves, dtype=np.int32))
    expected = plain = np.where(events == Event.DISLIKE, -1, np.nan_to_num((ratings - 3) / 2, nan=1))
    for item in set(items) if (events != Event.RATE).any() else ():
        own = rows.items == item
        if opinions := [
            row for row in np.flatnonzero(own) if events[row] in (Event.RATE, Event.LIKE, Event.DISLIKE)
        ]:
            latest = plain[max(opinions, key=lambda row: (rows.steps[row], -plain[row]))]
            expected = np.where(own & (np.minimum(plain, latest) < 0), latest, expected)
    assert Target((1, 4), 4, (1, 3, 5), 4, {}).likings(rows).tolist() == expected.tolist()


def test_an_event_is_worth_more_the_more_often_the_target_goes_with_it():
    visit = [(0, Event.VIEW), (1, Event.VIEW), (2, Event.CART), (2, Event.PURCHASE), (3, Event.DISLIKE)]
    items, events = np.array(visit * 100, np.int32).T
    rows = replace(Interactions.plain(np.arange(101) * 5, items), events=events)
    learned = EventWorths.learned(rows, Target.of(rows))
    strengths, loved, slots = learned.of(rows.between(0, 1).continued([], [0], [], 0))
    assert 0 < strengths[0] == strengths[5] < worths._UNKNOWN_WORTH < strengths[2] < strengths[3] == 1
    assert (strengths[4], loved.tolist(), slots[:4].tolist()) == (-1, [0, 0, 0, 1, 0, 0], [1, 1, 2, 0])
    liked = replace(rows, events=np.full_like(events, Event.LIKE))
    assert set(learned.of(liked).strengths) == {worths._UNKNOWN_WORTH}


def only_largest(values, k):
    return np.where(np.isin(np.arange(len(values)), np.argsort(-values, kind="stable")[:k]), values, 0)


def rows_cut(edges, k):
    return np.array([only_largest(row, k) for row in edges])


def plain_find(case, read, barred, allowed, wanted):
    """For one history: the promise of every new item and of every source, and what each second step brings."""
    walks, new, sums = of_kind(case, Walk), ~np.isin(np.arange(COUNT), read.items), np.zeros(COUNT)
    for focuses, reach in candidates._OUTLOOKS.items():
        usual = np.array([[max(walk.usual.get(focus, 0), 0) for focus in focuses] for walk in walks])
        edges = sum(
            float(each) * walk.edges.toarray() for each, walk in zip(usual.sum(axis=1), walks, strict=True)
        )
        pulls = read.leading[:, focuses] @ usual.sum(axis=0) / usual.sum()
        sums += pulls * (pulls > candidates._FAINTEST) @ rows_cut(edges[read.leaders], reach)
    middles, onward = (
        only_largest(sums * new, candidates._ONWARD_FROM),
        [walk for walk in walks if walk.onward],
    )
    cut = [rows_cut(walk.edges.toarray(), candidates._ONWARD_EDGES) for walk in onward]
    seconds = (middles / (middles.sum() or 1) @ np.array(cut)).T
    sums += seconds @ [walk.onward for walk in onward]
    vectors = np.hstack([each.vectors.toarray() for each in of_kind(case, Terms)])
    promises = [each.promise for each in of_kind(case, Terms) for _ in range(each.vectors.shape[1])]
    profile = read.leading[:, [Focus.ALL, Focus.RECENT]].sum(axis=1) @ vectors[read.leaders] * promises
    for terms, standing in (
        (candidates._TERMS_FOR_TAKEN, (case.trend > 0) * (case.trend + 1) ** 0.1),
        (candidates._TERMS, case.trend == 0),
    ):
        for term, weight in enumerate(only_largest(profile, terms)):
            sums += weight * only_largest(vectors[:, term] * standing, candidates._HOLDERS)
    own = read.pulls[:, [Focus.ALL, Focus.RECENT]].sum(axis=1) + 0.1 * sums[read.items] + candidates._FLOOR
    free = allowed & new & ~np.isin(np.arange(COUNT), barred)
    popular = [item for item in np.argsort(-case.trend, kind="stable") if free[item]]
    sums[popular[: min(wanted, candidates._ALWAYS_POPULAR)]] += 100
    return (sums + 1e-12) * free, own * np.exp(read.own[:, 0]) * allowed[read.items] * ~read.barred, seconds


@seeds
@pytest.mark.parametrize(("share", "wanted"), [(1, 30), (1, 2 * COUNT), (0.7, 100), (0.05, 30), (0, 30)])
def test_candidates_are_the_most_promising_of_the_allowed_items(seed, share, wanted):
    case, allowed = case_of(seed), np.random.default_rng(seed).random(COUNT) < share
    for k in np.flatnonzero(LENGTHS):
        read, query = answered(case, k, allowed, wanted), case.query.between(k, k + 1)
        new, own, seconds = plain_find(case, read, query.history.items[query.barred], allowed, wanted)
        items, places, promises, brought = read.found
        assert len(set(items)) == len(items)
        assert read.items[places[places >= 0]].tolist() == items[places >= 0].tolist()
        for merits, chosen, among, most in (
            (new, items, places < 0, wanted),
            (own, places, places >= 0, max(candidates.OWN_CANDIDATES, wanted // 2)),
        ):
            np.testing.assert_allclose(promises[among], merits[chosen[among]], rtol=1e-3, atol=1e-9)
            best = np.sort(merits[merits > 0])[-most:]
            np.testing.assert_allclose(np.sort(promises[among]), best, rtol=1e-3, atol=1e-9)
        close(brought, seconds[items])


def test_content_proposes_untaken_items_as_far_as_their_weights_trust_it():
    case, trusts = case_of(0), {"text": 0.2, "structure": 0.5}
    named = Inputs(case.signals, case.trend, IS_NEW)
    named.favour(
        np.array([trusts[each.kind] if each.name.startswith("untaken,") else 9 for each in named.columns])
    )
    before, after = (
        csr_array((each.values, each.columns, each.starts), (len(each.starts) - 1, COUNT)).toarray()
        for each in (case.inputs.network.holders, named.network.holders)
    )
    shares = [
        (trusts[each.kind] / 0.5) ** 2 for each in of_kind(case, Terms) for _ in range(each.vectors.shape[1])
    ]
    close(after, before * np.where(IS_UNTAKEN, np.repeat(shares, 2)[:, None], 1))


def plain_parts(case, read, untaken=IS_UNTAKEN):
    """For each input that is a sum over one history: leaders by items, what each brings to each."""
    parts = {}
    for signal in of_kind(case, Walk | Terms | Vectors):
        pulls = read.leading
        if isinstance(signal, Walk):
            pairs = signal.edges.toarray()
        elif isinstance(signal, Terms):
            pairs = (signal.vectors @ signal.vectors.T).toarray() * (1 - np.eye(COUNT))
        else:
            pairs = np.zeros((COUNT, COUNT))
            pairs[np.ix_(signal.sources.places, signal.targets.places)] = (
                signal.sources.values @ signal.targets.values.T
            )
        for focus in signal.usual:
            name, part = f"{signal.name}, {focus.name.lower()}", pulls[:, [focus]] * pairs[read.leaders]
            parts[name] = part
            if isinstance(signal, Terms) and focus != Focus.DISLIKED:
                parts[name] = part * ~untaken
                parts[f"untaken, soon: {name}"] = parts[f"untaken, after a pause: {name}"] = part * untaken
    return parts


@seeds
@pytest.mark.parametrize("untaken", [IS_UNTAKEN, np.arange(COUNT) % 4 == 1], ids=["untaken", "stand-ins"])
def test_every_input_of_every_candidate_matches_its_formula(seed, untaken):
    case = case_of(seed)
    own = case.engine._replace(layout=case.engine.layout._replace(is_untaken=untaken))
    for k in np.flatnonzero(LENGTHS):
        read = answered(case, k, own=own)
        (items, places, _, seconds), pause = read.found, read.moment.pause
        pulls, itself = (each[places].T * (places >= 0) for each in (read.pulls, read.own))
        expected = {name: part.sum(axis=0)[items] for name, part in plain_parts(case, read, untaken).items()}
        expected |= {"near, a second step": seconds[:, 0], "next, a second step": seconds[:, 1]}
        expected |= {f"itself, {focus.name.lower()}": pulls[focus] for focus in inputs._OWN_PULLS}
        for name, sums in expected.items():
            if not name.startswith(("onward", "alike")):
                expected[name] = np.log1p(sums * (1 if name.endswith("disliked") else inputs.GAIN))
            if name.startswith("untaken"):
                share = table.PAUSE_SECONDS if name.startswith("untaken, soon") else pause
                expected[name] *= share / (table.PAUSE_SECONDS + pause)
        expected |= zip((*OWN, *SITUATION), (*itself, *read.situation), strict=True)
        has_rows = next(each.values for each in case.signals if each.name == "popularity") > 0
        for each in of_kind(case, Prior):
            middling = IS_NEW & (each.name not in (UNTAKEN, NEW))
            median, earned = np.median(each.values[~IS_UNTAKEN]), np.where(has_rows, each.values, -np.inf)
            expected[each.name] = np.where(middling, np.maximum(median, earned), each.values)[items]
        expected["age"] = np.arcsinh(history.AGE_GAIN * (expected["age"] - read.moment.age))
        for column, each in zip(read.table.T, case.inputs.columns, strict=False):
            faint = 10 * table._FAINTEST if each.name.startswith(("onward", "alike")) else 5e-5
            np.testing.assert_allclose(column, expected.pop(each.name), 3e-4, faint, err_msg=each.name)
        assert not expected and not read.table[:, len(case.inputs.columns) :].any()


def scorer_of(random, width, stride=LANES, units=(FIRST, SECOND)):
    rows = np.column_stack(
        (-2 * random.random(width), 4 * random.random(width), random.normal(0, 0.3, (width, 2 + units[0])))
    )
    shapes = {"first_biases": units[:1], "second": units, "second_biases": units[1:], "output": units[1:]}
    numbers = {f"ranker_{name}": random.normal(0, 0.3, shape) for name, shape in shapes.items()}
    numbers |= {f"{scorer._INPUT}{k}": row for k, row in enumerate(rows)}
    return Scorer.of(numbers, [Input(str(k), "", 0) for k in range(width)], stride)


def plain_scores(own, rows):
    width = rows.shape[-1]
    rows = np.clip(rows.astype(float), own.lows[:width], own.highs[:width])
    first = np.maximum(rows[..., own.used] @ own.first + own.first_biases, 0)
    return rows @ own.direct[:width] + np.maximum(first @ own.second + own.second_biases, 0) @ own.output


@pytest.mark.parametrize("units", [(FIRST, SECOND), (64, 32)])
@pytest.mark.parametrize("size", [1, 8, 21])
def test_the_scorer_is_a_plain_forward_pass_whatever_its_size(units, size):
    random = np.random.default_rng(size)
    own, rows, scores = (
        scorer_of(random, 20, 32, units),
        padded(size, 20, holding=random.normal(0, 2, (size, 20))),
        padded(size),
    )
    expected = plain_scores(own, rows)
    scorer.score(own, rows, size, Levels.of(own, size), scores)
    close(scores[:size], expected)


@seeds
@pytest.mark.parametrize("n", [1, 10, 300])
def test_a_list_holds_the_candidates_that_score_best(seed, n):
    case = case_of(seed)
    picks, scores = np.empty((len(LENGTHS), n), np.int32), np.empty((len(LENGTHS), n), np.float32)
    engine.rank(case.engine, asked(case.query), np.ones(COUNT, bool), 40, picks, scores)
    for k in range(len(LENGTHS)):
        read = answered(case, k)
        expected = plain_scores(case.engine.scorer, read.table)
        best = np.argsort(-expected)[:n]
        assert picks[k].tolist() == [*read.found.items[best], *[-1] * (n - len(best))]
        close(scores[k, : len(best)], expected[best])


def shares_of(own, rows, rest):
    both, shares = padded(2 * len(rows), rows.shape[1], holding=np.vstack((rows, rest))), padded(*rows.shape)
    scorer.share(own, Backwards.of(own), both, len(rows), Levels.of(own, len(both)), shares)
    return shares[:, : rows.shape[1]]


@seeds
def test_shares_add_up_to_the_change_in_score_and_go_to_the_inputs_that_changed(seed):
    random = np.random.default_rng(seed)
    own, rows = scorer_of(random, 9), random.normal(0, 2, (8, 9))
    rest = np.where(random.random((8, 9)) < np.linspace(0, 1, 8)[:, None], 0, rows)
    shares = shares_of(own, rows, rest)
    close(shares.sum(axis=1), plain_scores(own, rows) - plain_scores(own, rest))
    assert not shares[rows == rest].any()
    alone = [plain_scores(own, rows) - plain_scores(own, rows - step) for step in 1e-3 * np.eye(9)]
    assert np.median(np.abs(shares_of(own, rows, rows - 1e-3) - np.transpose(alone))) < 1e-6


def test_a_stored_scorer_finds_its_inputs_by_name_and_gives_new_ones_their_usual_weight():
    random = np.random.default_rng(0)
    own, rows = scorer_of(random, 2), random.normal(0, 3, (20, 3))
    columns = [Input(name, "together", 0.7) for name in ("b", "new", "a")]
    expected = plain_scores(own, rows[:, [2, 0]]) + 0.7 * rows[:, 1]
    close(plain_scores(Scorer.of(own.numbers(["a", "b"]), columns, LANES), rows), expected)
    close(plain_scores(Scorer.of({}, columns, LANES), rows), 0.7 * rows.sum(axis=1))


@seeds
@pytest.mark.parametrize("query", [0, 2, 3, 4, 6])
def test_an_inputs_share_goes_to_the_items_of_the_history_in_proportion(seed, query):
    case = case_of(seed)
    own, read, names = case.engine.scorer, answered(case, query, wanted=20), explanation.kinds_of(case.inputs)
    kinds = np.array([each.kind for each in case.inputs.columns] + [""] * 2 * LANES)[: case.inputs.stride]
    rest = np.where(kinds == "popularity", own.typical, read.table * (kinds == "situation"))
    items, parts, tracer = (
        read.found.items.astype(np.int32),
        plain_parts(case, read),
        explanation.Tracer.of(case.inputs, own, LEADERS),
    )
    found = [np.empty((len(items), LEADING), kind) for kind in (np.int32, np.float32, np.int32)]
    own_query = asked(case.query.between(query, query + 1))
    for at in range(0, len(items), LANES):
        some = items[at : at + LANES]
        assert not (at and explanation.trace(case.engine, tracer, some))
        describe(case.engine, own_query, some)
        assert explanation.trace(case.engine, tracer, some)
        for every, part in zip(found, (tracer.kinds, tracer.amounts, tracer.vias), strict=True):
            every[at : at + LANES] = part[: len(some)]
    for row, (item, codes, amounts, vias) in enumerate(zip(items, *found, strict=True)):
        [shares], by_via = (
            shares_of(own, read.table[[row]], rest[[row]]),
            defaultdict(lambda: defaultdict(float)),
        )
        for share, each in zip(shares, case.inputs.columns, strict=False):
            if each.name in parts and not each.is_dislike:
                brought = parts[each.name][:, item] * (read.leaders != item)
                for via, part in zip(read.leaders, brought, strict=True):
                    by_via[via][each.kind] += share * part / brought.sum() if abs(brought.sum()) > 1e-9 else 0
        by_via[-1]["popularity"] = shares[kinds == "popularity"].sum()
        if item in read.items[read.pulls[:, Focus.ALL] > 0]:
            by_via[item]["repeat"] = shares[kinds == "repeat"].sum()
        best = sorted([*(sum(each.values()) for each in by_via.values()), *[0] * LEADING], reverse=True)
        assert amounts == pytest.approx(best[:LEADING], rel=0.01, abs=1e-3)
        for code, amount, via in zip(codes, amounts[amounts > 1e-3], vias, strict=False):
            assert amount == pytest.approx(sum(by_via[via].values()), rel=0.01, abs=1e-3)
            assert names[code] == max(by_via[via], key=by_via[via].get)


def examples_of(rows, gains, corrections=0, new=True):
    tables = np.zeros((*gains.shape, LANES), np.int16)
    tables[..., : rows.shape[-1]] = np.rint(rows * UNITS_PER_ONE)
    return Examples(tables, np.float32(gains), np.float32(corrections + 0 * gains), np.full(gains.shape, new))


@seeds
def test_the_scorers_gradient_matches_finite_differences(seed):
    random = np.random.default_rng(seed)
    new, (gains, corrections) = random.random((4, 6)) < 0.6, random.random((2, 4, 6))
    gains[:, 3:], corrections[:, -1], new[0], new[1] = 0, ABSENT, False, True
    given, scaling = examples_of(random.normal(size=(4, 6, 5)), gains, corrections, new), padded(4, LANES)
    scaling[0, :5], scaling[3, :5] = 1 / UNITS_PER_ONE, random.normal(size=5)
    network, rows = (
        training._Network(np.arange(5, dtype=np.uint32), scaling, given, random),
        given.tables / UNITS_PER_ONE,
    )
    network.numbers += random.normal(0, 0.1, len(network.numbers)).astype(np.float32)
    names = "first_biases", "second_biases", "output", "direct", "first", "second"
    exact = {name: getattr(network.scorer, name).astype(float) for name in names}

    def loss():
        scores = plain_scores(network.scorer._replace(**exact), rows) + rows @ scaling[3]
        parts = [
            (s[among], weight * g[among])
            for s, g, own in zip(scores + corrections, gains, new, strict=True)
            for weight, among in ((1, own | True), (training._NEW_ALONE, own))
            if among.any()
        ]
        return -sum(g @ log_softmax(s) for s, g in parts) / 4

    slopes, before = [], loss()
    for numbers in exact.values():
        for place in np.ndindex(numbers.shape):
            numbers[place] += 1e-7
            slopes.append((loss() - before) / 1e-7)
            numbers[place] -= 1e-7
    close(network.gradient(np.arange(4)), slopes)


def test_the_optimiser_finds_a_minimum_and_decay_holds_a_number_back():
    numbers, goal = np.zeros(3, np.float32), np.array([0.5, -0.5, 0.5])
    optimiser = training._AdamW(numbers, np.array([0, 0, 10]))
    for _ in range(int(5 / training._RATE)):
        optimiser.step(numbers - goal)
    assert optimiser.average == pytest.approx([0.5, -0.5, 1 / 10], abs=0.01)


def test_sampled_candidates_estimate_the_whole_softmax_without_bias():
    random, width, odds = (
        np.random.default_rng(0),
        3 * SAMPLED,
        np.linspace(2, 1, 3 * SAMPLED, dtype=np.float32) ** 2,
    )
    gains, out = np.float32((np.arange(width) % 3 == 2) * np.linspace(1, 3, width)), Examples.empty(1502, 1)
    lots, total = examples.Lots(gains, padded(width), padded(width), np.empty(width, np.uint32)), 0
    for example, size in enumerate([2, 5, *[width] * 1500]):
        items, sources = np.arange(width, dtype=np.uint32), np.int32(np.arange(width) >= 110) - 1
        found, draws = (
            Candidates(items, sources, odds, odds[:, None].copy()),
            1 - random.random((2, width), np.float32),
        )
        kept = examples.sample(found, size, draws, lots, out, example)
        assert kept == (min(size, SAMPLED) if size > 2 else 0)
        assert out.new[example, :kept].tolist() == (items[:kept] < 110).tolist()
        assert found.seconds[:kept, 0].tolist() == odds[items[:kept]].tolist()
        total += odds[items[:kept]] @ np.exp(out.corrections[example, :kept]) * (size == width)
    assert not out.corrections[1, :5].any() and (out.gains[1:].sum(axis=1) > 0).all()
    assert total / 1500 == pytest.approx(odds.sum(), rel=0.02)
    assert out.gains[2:].sum() / 1500 == pytest.approx(gains.sum(), rel=0.03)


def test_training_recovers_the_odds_behind_the_choices_and_leaves_fixed_weights_alone():
    rows = np.random.default_rng(0).normal([5, -3, 0, 1], [0.5, 2, 1, 0], (2000, 8, 4))
    logits = 2 * rows[..., 0] + np.abs(rows[..., 1] + 3)
    given = examples_of(rows, np.exp(log_softmax(logits, axis=1)))
    columns = [
        Input("a", "", -1),
        Input("b", "", 0),
        Input("dislike", "", -2, True, True),
        Input("constant", "", 1),
    ]
    own = Scorer.of(training.train(given, columns, 0, people=10_000), columns, LANES)
    errors = plain_scores(own, rows) + 2 * rows[..., 2] - logits
    assert errors.std(axis=1).mean() < 0.2 * logits.std(axis=1).mean()
    assert own.direct[2:4].tolist() == [-2, 1]
    assert not training.train(given, columns, 0, people=training.FEWEST_PEOPLE - 1)


def test_linear_training_finds_direct_weights_around_the_fixed_ones():
    """The fixed input goes with the first, which would take its credit if training did not count it."""
    rows = np.random.default_rng(0).normal(size=(8000, 8, 3))
    rows[..., 2] += rows[..., 0]
    given = examples_of(rows, np.exp(log_softmax(rows @ [0.5, -0.7, 0.8], axis=1)))
    columns = [Input("a", "", 0), Input("b", "", 0), Input("fixed", "", 0.8, True)]
    own = Scorer.of(training.train(given, columns, 0, people=10_000, linear=True), columns, LANES)
    assert own.direct[:3] == pytest.approx([0.5, -0.7, 0.8], abs=0.05)
    np.testing.assert_allclose(plain_scores(own, rows), rows @ own.direct[:3], atol=1e-3)


@seeds
def test_mean_odds_count_each_sampled_candidate_for_those_it_stands_for_and_the_rest_as_even(seed):
    random, among, expected = np.random.default_rng(seed), 50, []
    weights, rows = padded(3, holding=random.normal(size=3)), random.integers(8, size=(4, 6, 3)) / 4
    copies = random.integers(1, 5, (4, 6)) * (np.arange(6) < np.array([[6], [1], [4], [6]]))
    for own, counts in zip(rows, copies, strict=True):
        scores = [*np.repeat(own @ weights[:3], counts), *[0] * (among - counts.sum())]
        expected.append(np.log(np.mean(np.exp(scores))))
    given = examples_of(rows, 0 * copies, np.where(copies, np.log(copies.clip(1)), ABSENT))
    close(training.mean_odds(given, weights, among), np.mean(expected))
