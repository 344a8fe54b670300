"""What the default ranker hides from its routes, and which moments it learns from."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from sites import site_of

from graphrec.data.dataset import Dataset
from graphrec.data.interactions import Interactions
from graphrec.data.target import Target
from graphrec.models.ranker import holdout, model
from graphrec.models.ranker.worths import EventWorths, Judged

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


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
        EventWorths.learned(rows, Target.of(rows)).of(rows),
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
        assert truth == pytest.approx(np.isin(rows.items, answers) / len(answers) ** holdout._SHARED)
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
