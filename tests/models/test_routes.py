"""Each sparse kernel and each route, against a plain version of its formula."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from plain_catalogue import PlainCatalogue
from scipy.sparse import csr_array
from sites import sessions_of, site_of

from graphrec.compute import blocks, products, sparse
from graphrec.compute.selecting import largest, offer
from graphrec.data.arrays import Edges
from graphrec.data.events import Event
from graphrec.data.interactions import Interactions
from graphrec.data.query import Ranking
from graphrec.data.weights import Weights
from graphrec.models.ranker import newcomers
from graphrec.routes import (
    ROUTES,
    basket,
    content,
    cooccurrence,
    embeddings,
    factors,
    hierarchy,
    links,
    popularity,
    repeats,
    sequence,
    similarity,
    text,
)
from graphrec.routes.content import Content
from graphrec.routes.cooccurrence import SMOOTHING
from graphrec.routes.past import _LONGEST_GROUP, Past
from graphrec.routes.signals import Prior, Walk, in_units
from graphrec.routes.terms import _CHARACTERS, _TITLE_REPEATS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeds = pytest.mark.parametrize("seed", range(3))

COUNT, NEIGHBOURS = 22, 5
SIZES, WHOLE = st.integers(0, 12), st.integers(0, 3)


def whole(height, width):
    """Small whole numbers, whose sums are exact and often tie."""
    return arrays(np.float32, (height, width), elements=WHOLE, fill=st.nothing())


TABLES = st.tuples(SIZES, st.integers(1, 12)).flatmap(lambda shape: whole(*shape))


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=2e-4, atol=1e-6)


def best_columns(row, k):
    return sorted(np.flatnonzero(row).tolist(), key=lambda column: (-row[column], column))[:k]


def plain_strongest(table, k):
    kept = np.zeros_like(table)
    for own, row in zip(kept, table, strict=True):
        own[best_columns(row, k)] = row[best_columns(row, k)]
    return kept


def plain_unit(table):
    return table / np.maximum(np.linalg.norm(table, axis=1, keepdims=True), 1e-30)


def plain_units(table):
    return table / np.mean([row.max() for row in table if row.any()])


def dense(edges, part="weight"):
    table = np.zeros((COUNT, COUNT))
    np.add.at(table, (edges.sources, edges.targets), edges.properties[part])
    return table


def check_strongest(kept, merits, k):
    """Rounding may break a tie either way, so the kept merits are compared, and not their places."""
    close(np.sort(merits * (kept > 0)), np.sort(plain_strongest(merits, k)))


def catalogue_of(random):
    """The last item has nothing said about it."""
    paths = [("a",), ("a", "b"), ("a", "b", "c"), ("a", "d"), ("e",), ("e", "f")]
    words = ["red", "blue", "tin", "oak", "cup", "lamp", "spade", "kettle"]
    some = range(COUNT - 1)
    catalogue = PlainCatalogue(
        [[paths[k] for k in set(random.integers(6, size=random.integers(3)))] for _ in some] + [[]],
        [[("brand", str(random.integers(8)))] for _ in some] + [[]],
        [" ".join(random.choice(words, random.integers(5))) for _ in some] + [None],
        [(a, b) for a, b in random.integers(COUNT, size=(60, 2)).tolist() if a != b],
    )
    catalogue.titles = [" ".join(random.choice(words, 2)).title() + f", no{k}" for k in some] + [None]
    return catalogue


def past_of(seed, people=25):
    """Histories from empty to longer than a window, with tied steps, orders and repeats. Two items are untaken."""
    random = np.random.default_rng(seed)
    lengths = np.array([0, 1, 3 * sequence._WINDOW, *random.integers(12, size=people)])[:people]
    starts, size = np.append(0, np.cumsum(lengths)), lengths.sum()
    steps = np.cumsum((random.random(size) < 0.6) | np.isin(np.arange(size), starts), dtype=np.int32)
    items = (random.random(size) ** 2 * (COUNT - 2)).astype(np.int32)
    rows = replace(
        Interactions.plain(starts, items, times=steps * 0.3 * popularity._DAY),
        steps=steps,
        sessions=steps,
        in_order=steps % 3 > 0,
        events=random.choice([Event.VIEW, Event.PURCHASE, Event.PURCHASE], size).astype(np.int32),
        referrers=random.integers(-1, 5, size, dtype=np.int32),
    )
    strengths, loved, ages = random.choice([0.2, 0.5, 1], (3, size)).astype(np.float32)
    about, aimed = Content(catalogue_of(random), neighbours=NEIGHBOURS), rows.events == Event.PURCHASE
    seen = np.bincount(items, minlength=COUNT) + random.integers(2, size=COUNT)
    return Past(about, rows, strengths, loved, aimed, ages**3, seen, ordered=bool(size), buying=True)


def past_of_visits(visits, count, **settings):
    rows = sessions_of(visits)
    ones, seen = np.ones(len(rows.items), np.float32), np.bincount(rows.items, minlength=count)
    return Past(Content(site_of(count), **settings), rows, ones, ones, ones > 0, 0 * ones, seen, True)


def plain_groups(past, groups, keep=slice(None)):
    table = np.zeros((groups.max() + 1, past.count))
    np.add.at(table, (groups[keep], past.rows.items[keep]), past.strengths[keep])
    return np.minimum(table, 1)


def as_read(weights, about, new=()):
    """As a ranker hands them to the routes, when the `new` items were loaded after the build."""
    nodes = {name: values.copy() for name, values in weights.nodes.items()}
    for values in nodes.values():
        values[list(new)] = np.nan
    return newcomers.welcomed(replace(weights, nodes=nodes), about, buying=False)


def unlearned(count, new=()):
    """Weights with no companions, which leave every word as TF-IDF weighs it."""
    nodes = {"ranker_new": np.isin(np.arange(count), new).astype(np.float32)}
    return Weights(nodes=nodes, edges={"CHOSEN_WITH": Edges.none("weight")})


def signals_of(route, past):
    """Each signal's edges or values, by name."""
    found = route.signals(popularity.learn(past) | route.learn(past), past.content)
    return {each.name: each.edges.toarray() if isinstance(each, Walk) else each.values for each in found}


@given(
    st.lists(st.integers(-2, 2) | st.floats(-1e30, 1e30).map(np.float32), max_size=60),
    st.integers(0, 30),
    st.randoms(),
)
def test_largest_picks_what_sorting_would(values, k, random):
    keys, places = random.sample(range(len(values)), len(values)), np.zeros(k, np.uint32)
    found = places[: largest(np.array(values, np.float32), np.array(keys, np.uint32), k, places)]
    assert sorted(found) == sorted(sorted(range(len(values)), key=lambda at: (-values[at], keys[at]))[:k])


@given(st.lists(st.integers(-2, 2), max_size=20), SIZES, st.randoms())
def test_offers_in_any_order_leave_the_best_first(values, n, random):
    (picks,), (scores,) = Ranking.empty(1, n)
    for pick in random.sample(range(len(values)), len(values)):
        offer(picks, scores, np.int32(pick), np.float32(values[pick]))
    best = sorted(range(len(values)), key=lambda pick: -values[pick])[:n]
    assert picks.tolist() == best + [-1] * (n - len(best))
    assert scores[: len(best)].tolist() == [values[pick] for pick in best]


@given(TABLES, SIZES)
def test_each_row_keeps_its_largest_entries_and_ties_go_by_column(table, k):
    np.testing.assert_array_equal(sparse.strongest(csr_array(table), k).toarray(), plain_strongest(table, k))
    for row, picks, scores in zip(table, *sparse.ranking(csr_array(table), k), strict=True):
        best = best_columns(row, k)
        assert picks.tolist() == best + [-1] * (k - len(best))
        assert scores[: len(best)].tolist() == row[best].tolist()


@given(TABLES, st.integers(1, 12), SIZES, st.booleans(), st.data())
def test_the_strongest_products_are_those_of_the_whole_product(left, width, k, skipping, data):
    right, without = data.draw(whole(left.shape[1], width)), np.arange(len(left)) % width
    product = left @ right
    product[np.arange(len(left)), without] *= not skipping
    without = without if skipping else without * 0 - 1
    found = products.strongest_products(csr_array(left), csr_array(right), k, without)
    np.testing.assert_array_equal(table_of(found, product.shape), plain_strongest(product, k))
    assert found.properties["weight"].all()


def table_of(edges, shape, part="weight"):
    return sparse.matrix(edges.sources, edges.targets, edges.properties[part], shape).toarray()


def test_products_join_up_across_parts_and_ignore_stored_zeros(monkeypatch):
    monkeypatch.setattr(blocks, "ENTRIES_PER_PART", 500)
    random = np.random.default_rng(0)
    left, right = (random.integers(3, size=(rows, 9)) for rows in (200, 9))
    (without, kept), stored, factors = (
        random.integers(9, size=(2, 200)),
        csr_array(left + 1.0),
        random.random(9),
    )
    zeros = sparse.holding(stored, stored.data - 1)
    found = products.strongest_products(zeros, csr_array(right), kept, without, reweighed=factors)
    whole = left @ right * (np.arange(9) != without[:, None])
    expected = np.vstack([plain_strongest(row[None], k) for row, k in zip(whole, kept, strict=True)])
    np.testing.assert_array_equal(table_of(found, whole.shape), expected)
    close(table_of(found, whole.shape, "reweighed"), left * factors @ right * (expected > 0))


@given(whole(4, 6), whole(5, 6), st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4))))
def test_dots_and_entries_are_read_for_pairs_in_any_order(left, right, pairs):
    rows, others = np.array(pairs, int).reshape(-1, 2).T
    found = sparse.dots(csr_array(left), rows, csr_array(right), others)
    assert found.tolist() == [left[a] @ right[b] for a, b in pairs]
    assert sparse.at(csr_array(left), rows, others).tolist() == [left[a, b] for a, b in pairs]


@given(TABLES)
def test_scaling_and_filtering_match_dense_arithmetic(table):
    matrix, (rows, columns) = csr_array(table), (np.arange(size, dtype=float) for size in table.shape)
    close(sparse.scaled(matrix, rows, columns).toarray(), table * np.outer(rows, columns))
    close(sparse.over(matrix, rows).toarray(), table / np.maximum(rows, 1)[:, None])
    close(sparse.unit(matrix).toarray(), plain_unit(table))
    close(sparse.where(matrix, matrix.data > 1).toarray(), table * (table > 1))
    close(in_units(matrix).toarray(), plain_units(table) if table.any() else table)


@given(st.lists(st.tuples(WHOLE, WHOLE, st.integers(1, 3))))
def test_repeated_entries_add_up_and_survive_a_trip_through_edges(entries):
    expected, (rows, columns, values) = np.zeros((4, 4)), np.array(entries, np.int32).reshape(-1, 3).T
    np.add.at(expected, (rows, columns), values)
    edges = sparse.as_edges(sparse.matrix(rows, columns, values, (4, 4)))
    close(sparse.along(edges, edges.properties["weight"], 4).toarray(), expected)


@pytest.mark.parametrize("entries", [500, 10**6])
@pytest.mark.parametrize("rank", [3, 60])
def test_singular_vectors_match_an_exact_decomposition_and_stop_at_the_rank(rank, entries, monkeypatch):
    monkeypatch.setattr(blocks, "ENTRIES_PER_PART", entries)
    random = np.random.default_rng(0)
    left, right = (np.linalg.qr(random.normal(size=(size, rank)))[0] for size in (90, 70))
    values = 5 * 0.8 ** np.arange(rank)
    vectors, found = products.singular_vectors(csr_array(left * values @ right.T, dtype=np.float32), 6, 3)
    close(found, values[:6])
    np.testing.assert_allclose(np.abs(vectors.T @ right[:, :6]), np.eye(min(rank, 6)), atol=1e-3)


def plain_together(groups, by_group=cooccurrence._BY_GROUP, by_target=cooccurrence._BY_TARGET):
    counts, table = groups.sum(axis=0) + SMOOTHING, np.zeros((COUNT, COUNT))
    for group in groups:
        for a, b in permutations(np.flatnonzero(group), 2):
            damping = max(group.sum(), 1) ** by_group * counts[a] ** cooccurrence._BY_SOURCE
            table[a, b] += group[a] * group[b] / damping / counts[b] ** by_target
    return table


@seeds
def test_co_occurrence_is_a_damped_count_of_shared_people(seed):
    past = past_of(seed)
    people, edges = plain_groups(past, past.rows.people), cooccurrence.learn(past).edges["CHOSEN_WITH"]
    found, expected, signals = dense(edges), plain_together(people), signals_of(cooccurrence, past)
    check_strongest(found, expected, NEIGHBOURS)
    close(found, expected * (found > 0))
    close(dense(edges, "niche"), plain_together(people, 1, 0.5) * (found > 0))
    close(signals["co-occurrence"], plain_units(found))
    close(signals["co-occurrence squared"], plain_units(found) ** 2)
    back = found.T * np.sqrt(np.bincount(past.rows.items, past.strengths, COUNT) + SMOOTHING)
    close(signals["co-occurrence reversed"], plain_units(plain_strongest(back, 2 * NEIGHBOURS)))


@seeds
def test_baskets_count_only_what_was_bought_in_one_order(seed):
    past = past_of(seed)
    expected = plain_together(plain_groups(past, past.rows.sessions, past.rows.in_order & past.aimed))
    found = dense(basket.learn(past).edges["BOUGHT_WITH"])
    check_strongest(found, expected, NEIGHBOURS)
    close(found, expected * (found > 0))
    assert not basket.learn(past_of_visits([[0, 1]], 2)).edges


def test_only_a_sample_of_a_huge_history_is_paired():
    count = 4 * _LONGEST_GROUP
    sizes = past_of_visits([range(count), range(50)], count).audiences.sum(axis=1)
    assert sizes.tolist() == [pytest.approx(_LONGEST_GROUP, rel=0.1), 50]


def plain_following(past):
    straight, soon = np.zeros((2, COUNT, COUNT))
    rows, sizes = past.rows, Counter(past.rows.steps)
    for first, end in pairwise(rows.starts):
        for a in range(first, end):
            for b in [b for b in range(a, end) if rows.steps[b] > rows.steps[a]][: sequence._WINDOW]:
                pair, gap = (rows.items[a], rows.items[b]), rows.steps[b] - rows.steps[a]
                amount = past.strengths[a] * past.strengths[b] / sizes[rows.steps[a]] ** 0.5
                straight[pair] += amount * (gap == 1) / sizes[rows.steps[b]] ** 0.5
                soon[pair] += amount * sequence._FADE[gap - 1]
    return straight * (1 - np.eye(COUNT)), soon * (1 - np.eye(COUNT))


@seeds
@pytest.mark.parametrize("block", [4, COUNT])
def test_sequences_count_what_came_straight_after_and_soon_after(seed, block, monkeypatch):
    monkeypatch.setattr(blocks, "ENTRIES_PER_PART", 1000 * block)
    past = past_of(seed)
    (straight, soon), edges = plain_following(past), sequence.learn(past).edges["LEADS_TO"]
    counts, kept = np.bincount(past.rows.items, past.strengths, COUNT) + SMOOTHING, dense(edges, "soon") > 0
    check_strongest(kept, (straight + soon) / counts**sequence._BY_TARGET, NEIGHBOURS)
    close(dense(edges), straight * kept)
    close(dense(edges, "soon"), soon * kept)
    damping = np.outer(counts**sequence._BY_SOURCE, counts**sequence._BY_TARGET)
    signals = signals_of(sequence, past)
    close(signals["next"], plain_units(straight * kept / damping))
    close(signals["soon after"], plain_units(soon * kept / damping))
    close(signals["soon before"], plain_units(plain_strongest((soon * kept).T / damping, NEIGHBOURS)))
    assert not sequence.learn(replace(past, ordered=False)).edges


def embedding_problem(seed):
    """Three histories, one of a single row and one that is longer than the loss looks ahead."""
    random, memories, size = np.random.default_rng(seed), len(embeddings.KEEPS), len(embeddings.AHEAD) + 7
    shapes = (8, memories, 3), (8, 3), (8, memories + 1), 8
    tables = embeddings.Tables(*(random.normal(size=shape).astype(np.float32) for shape in shapes))
    strengths, worth = random.uniform(0.2, 1, (2, size)).astype(np.float32)
    opens = np.isin(np.arange(size), [0, 3, 4])
    batch = embeddings.Batch(random.integers(6, size=size, dtype=np.int32), strengths, opens, worth)
    return tables._replace(squares=tables.squares**2), batch, random


def plain_embedding_loss(tables, batch, negatives, corrections, once_only):
    loss = 0
    for rows in np.split(np.arange(len(batch.items)), np.flatnonzero(batch.opens)[1:]):
        for at, row in enumerate(rows, 1):
            taken, state = batch.items[rows[:at]], 0
            for memory, (keep, shrink) in enumerate(zip(embeddings.KEEPS, embeddings.SHRINKS, strict=True)):
                weights = batch.strengths[rows[:at]] * keep ** (row - rows[:at])
                state += weights @ tables.inputs[taken, memory] / (weights.sum() + shrink)
            odds = np.exp(tables.outputs @ state + tables.log_popularity)
            rivalry = (odds[negatives] * np.exp(corrections))[~(once_only & np.isin(negatives, taken))].sum()
            for later, weight in zip(rows[at:], embeddings.AHEAD, strict=False):
                loss += weight * batch.worth[later] * np.log1p(rivalry / odds[batch.items[later]])
    return loss


@seeds
@pytest.mark.parametrize("once_only", [False, True])
def test_the_embeddings_gradient_matches_finite_differences(seed, once_only):
    tables, batch, random = embedding_problem(seed)
    rest = batch, np.array([0, 2, 3, 6]), random.normal(size=4).astype(np.float32), once_only
    by_row, by_output, items = embeddings.gradients(tables, *rest, np.empty(1000, np.float32))
    by_inputs, by_outputs = np.zeros_like(tables.inputs), np.zeros_like(tables.outputs)
    np.add.at(by_inputs, batch.items, by_row)
    by_outputs[items] = by_output
    exact = embeddings.Tables(*(each.astype(float) for each in tables))
    loss = plain_embedding_loss(exact, *rest)
    for table, found in ((exact.inputs, by_inputs), (exact.outputs, by_outputs)):
        for place in np.ndindex(table.shape):
            table[place] += 1e-6
            slope = (plain_embedding_loss(exact, *rest) - loss) / 1e-6
            table[place] -= 1e-6
            assert found[place] == pytest.approx(slope, abs=1e-4)


def test_embeddings_descend_by_adagrad_with_a_penalty():
    tables, batch, random = embedding_problem(0)
    by_input = random.normal(size=(len(batch.items), *tables.inputs.shape[1:])).astype(np.float32)
    targets, by_output = np.array([1, 6]), random.normal(size=(2, 3)).astype(np.float32)
    both, squares = np.hstack((tables.inputs, tables.outputs[:, None])), tables.squares.copy()
    moves = [((batch.items[row], k), by_input[row, k]) for row, k in np.ndindex(by_input.shape[:2])]
    for place, gradient in [*moves, ((1, -1), by_output[0]), ((6, -1), by_output[1])]:
        gradient = gradient + 0.3 * both[place]
        squares[place] += np.mean(gradient**2)
        both[place] -= 0.1 * gradient / np.sqrt(squares[place])
    embeddings._descend(tables, batch.items, by_input, targets, by_output, np.float32(0.1), np.float32(0.3))
    close(np.hstack((tables.inputs, tables.outputs[:, None])), both)
    close(tables.squares, squares)


@pytest.mark.parametrize("count", [embeddings._ITEMS_FOR_CHAINS - 1, embeddings._ITEMS_FOR_CHAINS])
def test_one_chain_or_two_learn_what_comes_next(count):
    past = past_of_visits(
        [(start + np.arange(4)) % count for start in range(4 * count)], count, dimensions=32
    )
    learned = embeddings.learn(past).vectors
    logits = learned["ranker_last"].values @ learned["ranker_output"].values.T
    np.fill_diagonal(logits, -np.inf)
    assert np.isin((logits.argmax(axis=1) - np.arange(count)) % count, (1, 2)).mean() > 0.95


def test_embeddings_learn_what_comes_next_once_there_are_enough_rows(monkeypatch):
    past = past_of_visits([(start + np.arange(6)) % 30 for start in range(600)] + [[30]], 32, dimensions=16)
    assert not embeddings.learn(past).vectors
    monkeypatch.setattr(embeddings, "FEWEST_ROWS", 1000)
    first = embeddings.learn(past)
    for nodes in (first.vectors, embeddings.learn(replace(past, earlier=first)).vectors):
        logits = nodes["ranker_last"].values @ nodes["ranker_output"].values.T
        np.fill_diagonal(logits, -np.inf)  # Nobody repeats, so an item is never its successor's rival.
        assert logits.argmax(axis=1).tolist() == [*range(1, 30), 0]
        assert all(table.places.tolist() == [*range(30)] for table in nodes.values())
    assert not embeddings.learn(replace(past, ordered=False)).vectors


def test_factors_point_along_the_singular_vectors_of_the_damped_matrix():
    random = np.random.default_rng(0)
    visits = [person % 4 * 4 + random.integers(7, size=random.integers(1, 9)) for person in range(900)]
    past = past_of_visits(visits, 20, dimensions=4)
    people = plain_groups(past, past.rows.people)[:, :19]
    people = people[people.sum(axis=1) > 1]
    damping = np.outer((people.sum(1) + 1) ** factors._BY_PERSON, (people.sum(0) + 1) ** factors._BY_ITEM)
    exact, weights = np.linalg.svd(people / damping, full_matrices=False)[2][:4].T, factors.learn(past)
    places, found = weights.vectors["ranker_factors"]
    np.testing.assert_allclose(*(plain_unit(v) @ plain_unit(v).T for v in (found[:19], exact)), atol=1e-3)
    lengths = np.linalg.norm(exact, axis=1)
    close(np.linalg.norm(found[:19], axis=1), (lengths / lengths.mean()) ** 0.25)
    assert places.tolist() == [*range(19)]
    close(np.hstack([band.sources.values for band in factors.signals(weights, past.content)]), found)
    assert not factors.learn(past_of_visits(visits[:20], 20)).vectors


@seeds
def test_popularity_and_repeats_are_sums_over_each_items_rows(seed):
    past = past_of(seed)
    rows, nodes = past.rows, (popularity.learn(past) | repeats.learn(past)).nodes
    firsts, ends = rows.starts[rows.people], rows.starts[rows.people + 1]
    places = np.arange(len(firsts)) - firsts
    returning = rows.times - rows.times[firsts] > popularity._DAY
    cycles = [
        (item, (later - earlier) / popularity._DAY)
        for person, item in set(zip(rows.people, rows.items, strict=True))
        for earlier, later in pairwise(
            rows.times[(rows.people == person) & (rows.items == item) & past.aimed]
        )
        if later - earlier > repeats.OCCASION_SECONDS
    ]
    usual = np.exp(np.mean([np.log(days) for _, days in cycles]))
    for item in range(COUNT):
        own = rows.items == item
        strengths, ages, takers = past.strengths[own], past.ages[own], set(rows.people[own & past.aimed])
        gaps = np.log([days for each, days in cycles if each == item] + [usual])
        lately = np.array([strengths * np.exp(-ages / fade) for fade in popularity.FADES])
        expected = {
            "popularity": strengths.sum(),
            "seen": past.seen[item],
            "loved": past.loved[own].sum(),
            "casual": (strengths / np.sqrt(ends - firsts)[own]).sum(),
            "entries": (places[own] == 0).sum(),
            "depth": (np.log1p(places[own]) - np.log1p(places).mean()).sum() / (own.sum() + 3),
            "returning": strengths[returning[own]].sum(),
            "returning_lately": lately[2, returning[own]].sum(),
            "lately": lately.sum(axis=1),
            "oldest": max(ages, default=0),
            "age": ages.sum() / (own.sum() + 1),
            "takers": len(takers),
            "repeats": past.aimed[own].sum() - len(takers),
            "cycle": np.exp(gaps.mean()),
        }
        assert {name.removeprefix("ranker_"): values[item] for name, values in nodes.items()} == {
            name: pytest.approx(value, abs=1e-4) for name, value in expected.items()
        }


def test_the_trend_prefers_what_is_taken_lately_where_there_is_a_clock():
    past = past_of_visits([[0]] * 30 + [[1]] * 10, 2)
    assert popularity.trend(popularity.learn(past)).tolist() == [30, 10]
    assert popularity.trend(popularity.learn(replace(past, ages=np.linspace(1, 0, 40)))).argmax() == 1


@pytest.mark.parametrize(
    ("count", "new", "level", "odds"),
    [(50, 1, 1, 1), (100, 12, 3, 3), (100, 48, 1, 1 / 4), (2500, 60, 3, 5), (2500, 600, 8, 8 / 10)],
)
def test_newcomers_get_a_head_start_that_grows_with_the_catalogue_and_that_a_crowd_shares(
    count, new, level, odds
):
    past, places = past_of_visits([[0, 1]], count), np.arange(count)
    weights = (
        popularity.learn(past)
        | unlearned(count, places[-new:])
        | Weights({popularity.HEAD_START: np.log(level)})
    )
    priors = {each.name: each for each in popularity.signals(weights, past.content)}
    close(
        np.exp(priors[popularity.NEW].usual * priors[popularity.NEW].values), odds ** (places >= count - new)
    )
    assert popularity.UNTAKEN not in priors


def test_an_item_with_only_dislikes_is_not_untaken():
    past = replace(past_of(0), seen=np.append(np.ones(COUNT - 1), 0))
    priors = popularity.signals(
        as_read(popularity.learn(past) | similarity.learn(past), past.content), past.content
    )
    priors = {each.name: each.values for each in priors}
    assert not priors["popularity"][-2] and popularity.NEW not in priors
    assert priors[popularity.UNTAKEN].tolist() == [0] * (COUNT - 1) + [1]


def cosines(vectors):
    return vectors @ vectors.T


def plain_tf_idf(bags, faint=False):
    """Unit vectors over the terms that two bags or more hold. `faint` shortens those that lose much by that."""
    holders = Counter(term for bag in bags for term in set(bag))
    counts = np.array([[bag.count(term) for term in holders] for bag in bags])
    rarity = 1 + np.log((1 + len(bags)) / (1 + (counts > 0).sum(axis=0)))
    shared = plain_unit((counts > 0) * (1 + np.log(np.maximum(counts, 1))) * rarity)[
        :, (counts > 0).sum(axis=0) > 1
    ]
    return plain_unit(shared) * np.linalg.norm(shared, axis=1, keepdims=True) ** (faint / 2)


def plain_keywords(catalogue, faint=False):
    def bag(title, text):
        named = (title or "").lower().replace(",", "").split()
        named = [*named, *pairwise(["the start", *named])]
        return named * _TITLE_REPEATS + text.split() if text else named

    return plain_tf_idf(list(map(bag, catalogue.titles, catalogue.texts, strict=True)), faint)


@seeds
def test_texts_and_features_give_tf_idf_cosines(seed):
    catalogue = catalogue_of(np.random.default_rng(seed))
    (words,), (filed,) = (route.signals(unlearned(COUNT), Content(catalogue)) for route in (text, hierarchy))
    close((words.vectors @ words.vectors.T).toarray(), cosines(plain_keywords(catalogue)))
    held = [
        [*above, *(each for each in own if each[0] == "brand")]
        for above, own in zip(catalogue.above, catalogue.sets, strict=True)
    ]
    close((filed.vectors @ filed.vectors.T).toarray(), cosines(plain_tf_idf(held)))


def plain_lifted(keywords, together):
    together = plain_strongest(together, text._COMPANIONS)
    pairs = [(a, b, together[a, b] / together[a].sum()) for a, b in np.argwhere(together)]
    shared, chances, anywhere = np.zeros((3, keywords.shape[1]))
    for term, holds in enumerate(keywords.T > 0):
        shared[term] = sum(share for a, b, share in pairs if holds[a] and holds[b])
        chances[term] = sum(share for a, _, share in pairs if holds[a])
        anywhere[term] = sum(share for _, b, share in pairs if holds[b]) / sum(share for *_, share in pairs)
    # A term's chances are a whole number, of its holders that have companions.
    common = chances.round() >= min(text._PRIOR_ITEMS, chances.round().max())
    prior = text._PRIOR_ITEMS * np.median(shared[common] / chances[common])
    lifts = (shared + prior) / (chances + text._PRIOR_ITEMS) / (anywhere + text._RAREST)
    lifted = keywords * np.log(text._FLOOR + lifts)
    lengths = np.linalg.norm(lifted, axis=1, keepdims=True)
    return plain_unit(lifted) * np.sqrt(lengths / lengths[lengths > 0].mean())


@seeds
@pytest.mark.parametrize("neighbours", [NEIGHBOURS, 2 * text._COMPANIONS])
def test_words_are_weighed_by_their_lift_among_companions(seed, neighbours):
    past = past_of(seed)
    past = replace(past, content=replace(past.content, neighbours=neighbours))
    weights = unlearned(COUNT) | cooccurrence.learn(past)
    (words,) = text.signals(weights, past.content)
    expected = plain_lifted(plain_keywords(past.content.catalogue), dense(weights.edges["CHOSEN_WITH"]))
    close(cosines(words.vectors).toarray(), cosines(expected))


def test_a_brand_that_people_stay_with_outweighs_a_colour_that_is_as_rare():
    """Item k has the brand `k // 4` and the colour `k % 4`."""
    past = past_of_visits([range(first, first + 4) for first in range(0, 16, 4)] * 3, 16)
    about = Content(site_of(16, [f"brand{k // 4} colour{k % 4}" for k in range(16)]))
    plain, lifted = (
        cosines(text.signals(weights, about)[0].vectors).toarray()[0]
        for weights in (unlearned(16), unlearned(16) | cooccurrence.learn(past))
    )
    assert plain[1] == pytest.approx(plain[4])
    assert lifted[1] > 3 * lifted[4] > 0


@seeds
def test_a_new_items_missing_part_is_guessed_from_the_items_that_share_its_other_part(seed):
    random, count = np.random.default_rng(seed), 6 * content._LENDERS
    own, other = (
        random.random((count, width)) * (random.random((count, width)) < 0.4)
        for width in (2 * content._KEYWORDS, 6)
    )
    own[:12], other[[0, 1]], new = 0, 0, range(0, 20, 2)
    lenders = plain_strongest(other.T * own.any(axis=1), content._LENDERS)
    expected = own.copy()
    for item in (item for item in new if not own[item].any()):
        guess = plain_strongest(other[[item]] @ lenders, content._LENDERS) @ own
        expected[item] = plain_unit(plain_strongest(guess, content._KEYWORDS))[0]
    assert expected[2:12:2].any() and not expected[0].any()
    own, other = (csr_array(each, dtype=np.float32) for each in (own, other))
    close(content.completed(own, other, unlearned(count, new)).toarray(), expected)
    close(content.completed(own, other, unlearned(count)).toarray(), own.toarray())


def test_a_long_text_keeps_its_heaviest_words_and_its_end_is_not_read():
    common = " ".join(f"w{k}" for k in range(2 * content._KEYWORDS))
    texts = [f"{common} oak oak{' ' * _CHARACTERS} tin tin", common, "oak", "tin", "tin"]
    keywords = Content(site_of(5, texts)).keywords
    assert keywords[[0]].nnz == content._KEYWORDS
    assert ((keywords @ keywords.T).toarray()[0] > 0).tolist() == [True, True, True, False, False]


def test_pages_lead_to_the_next_ones_in_their_folder():
    pages = site_of(5)
    pages.label, pages.ids = "Page", ["/a/1", "/a/2", "/a/2/x", "/a/3", "/b/1"]
    following = hierarchy.signals(unlearned(5), Content(pages))[1].edges.todok()
    assert dict(following.items()) == {(0, 1): 1, (1, 3): 1, (0, 3): 1 / 4}


@seeds
def test_similarity_multiplies_likeness_in_the_catalogue_by_shared_audience(seed):
    past, others = past_of(seed), 1 - np.eye(COUNT)
    catalogue, (a, b) = past.content.catalogue, np.indices((COUNT, COUNT)).reshape(2, -1)
    audiences = plain_unit(plain_groups(past, past.rows.people).T)
    brothers = catalogue.edge_counts(a, b)[0][:, 1].reshape(COUNT, COUNT)
    parts = {
        "text": plain_keywords(catalogue, True) @ plain_keywords(catalogue, True).T,
        "audience": audiences @ audiences.T * others,
        "jaccard": catalogue.jaccard(a, b).reshape(COUNT, COUNT),
        "hierarchy": (brothers > 0) / np.log2(1 + np.maximum(brothers, 1)),
    }
    counts = np.bincount(past.rows.items, past.strengths, COUNT)
    shared = parts["audience"] / parts["audience"].max(axis=1, initial=1e-9)[:, None]
    shared *= similarity._BY_BUYERS * (counts / (counts + 2)) ** 0.25
    filed = np.array(
        [[len(x & y) ** 2 / (len(x) * len(y) or 1) for y in catalogue.above] for x in catalogue.above]
    )
    by_category = np.array([[similarity._BY_CATEGORY * bool(own)] for own in catalogue.above])
    kind = by_category * filed + (1 - by_category) * np.maximum(parts["jaccard"], parts["hierarchy"])
    alike = 1 - (1 - parts["text"]) * (1 - kind)
    weight = (similarity._UNLIKE + alike) * (similarity._UNSHARED + shared**similarity._AUDIENCE_POWER)
    weight *= np.where(by_category * by_category.T, filed + similarity._ACROSS_CATEGORIES * (1 - filed), 1)
    weight *= others * (sum(parts.values()) > 0)
    edges = similarity.learn(past).edges["SIMILAR_TO"]
    check_strongest(dense(edges), weight, similarity.KEPT)
    for name, expected in (parts | {"weight": weight}).items():
        close(dense(edges, name), expected * (dense(edges) > 0))
    close(signals_of(similarity, past)["similar: weight"], plain_units(dense(edges) * (past.seen > 0)))


@seeds
def test_a_newcomer_borrows_the_edges_that_leave_the_taken_items_most_like_it(seed):
    past, built, new = past_of(seed), Weights(), [COUNT - 2, COUNT - 1]
    for route in ROUTES:
        built |= route.learn(past)
    stored = built.edges["SIMILAR_TO"]
    stored = stored.where(~np.isin(stored.sources, new) & ~np.isin(stored.targets, new))
    built = replace(built, edges=built.edges | {"SIMILAR_TO": stored})
    read, counts = as_read(built, past.content, new), built.nodes["ranker_popularity"]
    alike = dense(similarity.by_content(past.content, np.array(new), counts))
    cosines = dense(stored, "audience")
    shares = (
        cosines.sum(axis=1) / cosines.max(axis=1).clip(1e-9) / np.count_nonzero(dense(stored), axis=1).clip(1)
    )
    close(dense(read.edges["SIMILAR_TO"]), dense(stored) + alike + (alike * (1 + shares**2 / 0.12)).T)
    loans = plain_strongest(alike * (counts > 0), newcomers._LENDERS)
    assert np.count_nonzero(loans[new], axis=1).tolist() == [newcomers._LENDERS, 0]
    loans[new[0]] /= loans[new[0]].sum()
    for type in ("CHOSEN_WITH", "BOUGHT_WITH", "LEADS_TO", "REFERS_TO"):
        assert not np.isin(read.edges[type].targets, new).any()
        for part in built.edges[type].properties:
            own = dense(built.edges[type], part)
            close(dense(read.edges[type], part), own + loans @ own)
    assert np.flatnonzero(read.nodes["ranker_new"]).tolist() == new
    assert not any(read.nodes[name][new].any() for name in built.nodes)


@seeds
def test_links_and_referrals_match_their_counts(seed):
    past = past_of(seed)
    rows, own, (followed, linked) = past.rows, past.content.catalogue.links, np.zeros((2, COUNT, COUNT))
    for source, target in zip(rows.referrers, rows.items, strict=True):
        followed[source, target] += source not in (-1, target)
    linked[own.sources, own.targets] = 1
    views, signals = np.bincount(rows.items, past.strengths, COUNT), signals_of(links, past)
    close(dense(links.learn(past).edges["REFERS_TO"]), followed)
    close(signals["referrals"], followed / np.sqrt(views + 1)[:, None])
    appeal = 1 + 0.1 * np.log1p(views) / np.log1p(views.max())
    close(signals["links"], linked * appeal)
    close(signals["links back"], linked.T * appeal)
    close(np.expm1(signals["links to it"]), linked.sum(axis=0))
    traffic = sum(views[page] * out / (out.sum() + 1) for page, out in enumerate(linked))
    close(np.expm1(signals["traffic of the pages that link to it"]), traffic)
    assert not signals_of(links, replace(past, content=replace(past.content, links=False)))


@pytest.mark.parametrize("people", [0, 1, 2], ids=["nobody", "no rows", "one row"])
def test_with_no_pairs_routes_give_finite_priors_and_no_edges_from_behaviour(people):
    past, weights = past_of(0, people), Weights()
    for route in ROUTES:
        weights |= route.learn(past)
    weights = as_read(weights, past.content)
    signals = [each for route in ROUTES for each in route.signals(weights, past.content)]
    assert all(np.isfinite(each.values).all() for each in signals if isinstance(each, Prior))
    walks = {each.name for each in signals if isinstance(each, Walk) and each.edges.nnz} - {"referrals"}
    assert {name.partition(":")[0] for name in walks} == {"similar", "links", "links back"}
