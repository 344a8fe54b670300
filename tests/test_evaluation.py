import re

import numpy as np
import pandas as pd
import pytest
from graphs import contents, ids, load_films, load_site, table
from hypothesis import given
from hypothesis import strategies as st
from shapes import Shape
from sklearn import metrics as outside

import graphrec
from graphrec import sample
from graphrec.evaluation.experiment import Experiment
from graphrec.evaluation.metrics import Mean, ranking_metrics
from graphrec.evaluation.splits import Split, Units

RATINGS = sample.ratings(60)
HELD = RATINGS.sample(200, random_state=0).sort_index()


def films(ratings):
    g = graphrec.open()
    g.load_ratings(ratings)
    g.load_items(sample.films(), attributes=["year"])
    return g


def test_ranking_metrics_worked_out_by_hand():
    hits = np.array([[0, 1, 0, 1], [1, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]], bool)
    found = ranking_metrics(hits, np.array([3, 1, 2, 0]), n=5)
    first = (1 / np.log2(3) + 1 / np.log2(5)) / (1 + 1 / np.log2(3) + 1 / 2)
    expected = {
        "ndcg": [first, 1],
        "precision": [2 / 5, 1 / 5],
        "recall": [2 / 3, 1],
        "hit_rate": [1, 1],
        "mrr": [1 / 2, 1],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], [*values, 0, np.nan])


@given(st.lists(st.booleans(), min_size=2, max_size=30).filter(any), st.integers(1, 30))
def test_ranking_metrics_agree_with_scikit_learn(relevant, n):
    found = ranking_metrics(np.array([relevant[:n]]), np.array([sum(relevant)]), n)
    places = np.arange(len(relevant))
    assert found["ndcg"][0] == pytest.approx(outside.ndcg_score([relevant], [-places], k=n))
    assert found["recall"][0] == pytest.approx(outside.recall_score(relevant, places < n))
    assert found["precision"][0] * n == pytest.approx(
        outside.precision_score(relevant, places < n) * min(n, len(relevant))
    )


def test_intervals_cover_the_truth_when_a_users_answers_are_alike():
    random, users = np.random.default_rng(0), np.repeat(np.arange(60), 20)
    means = [Mean.of(random.normal(size=60)[users] + random.normal(size=1200), users, 60) for _ in range(500)]
    assert 0.92 < np.mean([abs(each.value) < each.margin for each in means]) < 0.98


@pytest.mark.parametrize("model", ["default", "htcf"])
def test_evaluate_measures_what_a_build_on_the_training_rows_answers(model):
    with films(RATINGS) as whole, films(RATINGS.drop(HELD.index)) as part:
        part.build(model)
        predicted = part.predict_many(HELD)["prediction"]
        row = whole.evaluate("ratings", [model], test=HELD).iloc[0]
        assert row["mae"] == pytest.approx(outside.mean_absolute_error(HELD["rating"], predicted), abs=1e-5)
        assert row["rmse"] == pytest.approx(
            outside.root_mean_squared_error(HELD["rating"], predicted), abs=1e-5
        )
        lists = part.recommend_many(HELD["user"])
        row = whole.evaluate("ranking", model, test=HELD).iloc[0]
        assert row["precision"] == pytest.approx(len(lists.merge(HELD)) / len(lists))
        assert row["catalogue_coverage"] == pytest.approx(lists["item"].nunique() / 120)


@pytest.mark.parametrize("model", ["default", "htcf", "ubcf", "gis-gd"])
def test_altering_held_out_ratings_changes_no_prediction(model):
    def predictions(ratings):
        with films(ratings) as g:
            experiment = Experiment.of(g._facts, "ratings", {"test": HELD})
            settings, [test] = experiment.settings_of(model, {}), experiment.folds
            return next(experiment.task.predictions(model, [settings], ~test, test))[0]

    altered = RATINGS.assign(rating=RATINGS["rating"].mask(RATINGS.index.isin(HELD.index), 99))
    np.testing.assert_array_equal(predictions(RATINGS), predictions(altered))


def test_altering_held_out_ratings_changes_nothing_in_a_search():
    def search(ratings):
        with films(ratings) as g:
            return g.tune("ratings", "htcf", test=HELD, k=[3, 30], alpha=0.3)

    first, second = (
        search(RATINGS),
        search(RATINGS.assign(rating=RATINGS["rating"].mask(RATINGS.index.isin(HELD.index), 1))),
    )
    pd.testing.assert_frame_equal(first.trials, second.trials)
    assert first.held_out < second.held_out


def test_session_metrics_worked_out_by_hand():
    visits = ["abc", "abc", "abd", "aab", "e", "abbad" + "c"]
    events = table("session page", *((k, page) for k, visit in enumerate(visits) for page in visit))
    with graphrec.open() as g:
        g.load_events(events)
        row = g.evaluate("sessions", "markov", share=0.2, n=1).iloc[0]
    # a leads to b, a hit. After a b a, only the fallback is left: c, which comes later but not next. Then c, a hit.
    assert (row["hit_rate"], row["accuracy"]) == pytest.approx((2 / 3, 1))
    assert row["coverage"] == pytest.approx((1 / 3 + 1 / 2 + 1) / 3)
    assert row["fallback"] == pytest.approx(2 / 3)


def test_every_method_runs_by_name_and_the_graph_stays_as_it_was(g, tmp_path):
    load_site(load_films(g), tmp_path).build("htcf")
    before = contents(g, ignoring=()), g.info()
    for task, names in (
        ("ratings", "default ubcf ibcf hcf tcf gis-gd htcf"),
        ("ranking", "default htcf popularity trending item-knn ease"),
        ("sessions", "default two-layer content collaborative hybrid navigation markov popularity"),
    ):
        results = g.evaluate(task, names.split(), share=0.2, report=tmp_path / "report.html")
        assert results["model"].tolist() == names.split()
        assert results.notna().all(axis=None)
        page = (tmp_path / "report.html").read_text()
        assert re.search(r"<strong>\S+ won, with .* a lead of .* chance.*\.</strong>", page)
        assert all(f"<dt>{name}<dd>" in page for name in results.columns[1:] if not name.endswith("_ci"))
        assert "<svg" in page
        assert "src=" not in page
    assert (contents(g, ignoring=()), g.info()) == before


def test_dated_events_are_split_by_date_and_measured_as_a_build_would_answer():
    shape = Shape()
    # With the same people on both sides, training makes the same random choices.
    events = shape.rows().dropna()
    events = events[events.groupby("user")["time"].transform("min") < events["time"].median()]
    cut = np.sort(events["time"])[int(0.9 * len(events))]
    with graphrec.open() as whole, graphrec.open() as part:
        results = shape.load(whole, events).evaluate("ranking", repeats=True)
        shape.load(part, events[events["time"] < cut]).build()
        held = events[events["time"] >= cut].dropna().drop_duplicates(["user", "item"])
        lists = part.recommend_many({*held["user"]} & {*events["user"][events["time"] < cut]}, repeats=True)
    assert results["model"].tolist() == ["default", "popularity", "trending", "buy-again", "item-knn", "ease"]
    assert results["precision"][0] == pytest.approx(len(lists.merge(held)) / len(lists))


def test_late_rows_are_in_the_query_and_not_in_the_training():
    """Those with two rows are never held out, and teach that "then k" goes with "first k"."""
    rows = [(f"t{k}", f"{turn} {k % 3}", 1e9) for k in range(9) for turn in ("first", "then")]
    rows += [(k, each, 1e9 + at) for k in range(3) for at, each in enumerate((k, f"first {k}", f"then {k}"))]
    with graphrec.open() as g:
        g.load_events(table("user item time", *rows).astype({"user": str, "item": str}))
        assert g.evaluate("ranking", "item-knn", last=1, late=1, n=1)["hit_rate"][0] == 1
    # "hot" is popular only through late rows, and it is what the last user takes.
    histories = [(f"x{k}", "hot", f"y{k}") for k in range(4)] + [("p", "q", "hot")]
    rows = [(user, item, 1e9 + at) for user, own in enumerate(histories) for at, item in enumerate(own)]
    with graphrec.open() as g:
        g.load_events(table("user item time", *rows))
        rates = [g.evaluate("ranking", "popular", last=1, late=late, n=1)["hit_rate"][0] for late in (0, 1)]
    assert rates == pytest.approx([1 / 5, 0])


def test_a_sweep_equals_separate_evaluations():
    with films(RATINGS) as g:
        swept = g.evaluate("ratings", "htcf", folds=2, k=[2, 9], lambda_=[0, 0.5], omega=[0, 1])
        for row in swept.itertuples():
            alone = g.evaluate("ratings", "htcf", folds=2, k=row.k, lambda_=row.lambda_, omega=row.omega)
            assert alone["mae"][0] == pytest.approx(row.mae, abs=1e-6)
    assert len(swept) == 8


def test_tuned_settings_serve_later_builds(address, tmp_path):
    with graphrec.open(address) as g:
        load_site(load_films(g), tmp_path)
        found = (
            g.tune("ratings", "htcf", save=True),
            g.tune("sessions", "two-layer", save=True, window=[1, 2], content_weight=0.5),
        )
    assert found[0].trials["rmse"].is_monotonic_increasing
    with graphrec.open(address) as g:
        g.build("htcf", k=4)
        g.build("two-layer")
        built = g.info()["models"]
        assert (found[0].settings | {"k": 4}).items() <= built["items"]["settings"]["htcf"].items()
        assert found[1].settings.items() <= built["pages"]["settings"]["two-layer"].items()
        assert len(ids(g.recommend(session=["/"]))) == 10


def test_splits_hold_out_what_they_say():
    times = np.array([1.0, 2, 3, 4, 5, 8, 9, 0, 6, 7]) * 50_000
    orders = np.array([0, 0, 1, 1, 2, 2, 2, 3, 3, 3])
    units = Units("ratings", times, np.repeat([0, 1], [7, 3]), np.ones(10, bool), orders)

    def held(*arguments, **options):
        return [np.flatnonzero(fold).tolist() for fold in Split(*arguments, **options).held_out(units)]

    assert held("last", last=2) == [[5, 6]]
    assert held("visit") == [[5, 6, 8, 9]]
    assert held("order") == [[4, 5, 6]]
    assert held("time", at=350_000) == held("time", share=0.3) == [[5, 6, 9]]
    assert held("random", share=0.3) == [sorted(np.random.default_rng(0).permutation(10)[:3])]
    assert sorted(np.concatenate(held("kfold", folds=3))) == list(range(10))


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("ratings", {}, "at least 5 ratings, and there are 3"),
        ("ratings", {"at": "2024-01-01"}, "needs times"),
        ("ratings", {"test": table("user item", (9, 9))}, "not stored"),
        ("ranking", {}, "a user with 15 ratings, and the most that one has is 2"),
        ("sessions", {}, "Load logs or events"),
        ("ratings", {"folds": 2, "models": ["svd"]}, "Choose from default"),
        ("ratings", {"folds": 2, "fold": 2}, "'fold' is not a setting"),
    ],
)
def test_what_is_missing_is_said(task, options, message):
    with (
        films(table("user item rating", (1, 1, 5), (1, 2, 3), (2, 1, 4))) as g,
        pytest.raises(graphrec.InputError, match=message),
    ):
        g.evaluate(task, **options)
