"""Figures on public data sets, under the protocols of docs/benchmarks.md."""

import json
import os
import re

import pandas as pd
import pytest
from graphs import ids
from typer.testing import CliRunner

import graphrec
from graphrec.cli import app

slow = pytest.mark.skipif(
    "GRAPHREC_SLOW" not in os.environ, reason="Large builds are slow: set GRAPHREC_SLOW"
)


@pytest.fixture(scope="module")
def sets(data):
    import sets

    return sets


def test_htcf_on_a_reopened_graph_matches_a_dense_reference(sets, tmp_path):
    ratings, films = sets.movielens("ml-100k")
    errors = []
    for fold, test in enumerate(sets.grouplens_folds(ratings)):
        sets.films(
            ratings.drop(test.index), films, attributes=(), address=(path := tmp_path / str(fold))
        ).close()
        for k in (15, 30):
            with graphrec.open(path) as g:
                g.build("htcf", k=k, neighbours=1)
            with graphrec.open(path, read_only=True) as g:
                errors.append((k, (g.predict_many(test)["prediction"] - test["rating"]).abs().mean()))
    assert pd.DataFrame(errors).groupby(0)[1].mean().tolist() == pytest.approx([0.7768, 0.7617], abs=0.001)


def test_the_defaults_keep_their_accuracy_on_movielens(sets):
    ratings, films = sets.movielens("ml-100k")
    assert sets.films(ratings, films).evaluate("ratings", "default", test=ratings[:20_000])["rmse"][0] < 0.87
    lists = sets.films(*sets.in_time_order("ml-100k")).evaluate("ranking", ["default", "popularity"])
    assert lists["ndcg"][0] > 0.175
    assert lists["ndcg"][1] == pytest.approx(0.066, abs=0.001)


@slow
def test_the_next_visit_and_similar_films_keep_their_accuracy(sets):
    import protocols
    import records

    visit = protocols.next_visit("ml-latest-small")
    with visit.built() as g:
        assert visit.figures(g)["ndcg"] > 0.10
    (similar,) = records.similar()
    assert similar["genre Jaccard"] > 0.55
    assert similar["among the 100 closest"] > 0.8


def test_a_shops_raw_orders_give_the_same_lists_on_both_databases(data, neo4j_address, tmp_path, monkeypatch):
    def run(*arguments):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    orders, answers = str(tmp_path / "orders.csv"), []
    lines = pd.read_csv(data / "online-retail/orders.csv.gz", dtype=str, keep_default_na=False)
    # A thirtieth of the customers, and all of the first day, guests included.
    some = lines["CustomerID"].str.match(r"\d{3}(50|66|06)") | (lines.index < 4000)
    lines[some].to_csv(orders, index=False)
    monkeypatch.chdir(tmp_path)
    for address in (None, neo4j_address):
        if address:
            monkeypatch.setenv("GRAPHREC_DB", address)
        run("load", "events", orders)
        run("build")
        answers.append(run("recommend", "--user", "17850"))
        products = json.loads(run("recommend", "--user", "17850", "--format", "json"))
        assert len({each["id"] for each in products}) == 10
        assert all(each["title"] and each["source"] == "default" for each in products)
        assert all(each["title"].split()[0] in answers[-1] for each in products)
        # This customer's only rows are returns.
        products = json.loads(run("recommend", "--user", "12666", "--format", "json"))
        assert len(products) == 10
        assert not re.search(r"\byou (chose|bought)|COATHANGER 5 HOOK|SPACEBOY TV", json.dumps(products))
    assert answers[0] == answers[1]


@pytest.mark.parametrize("name", ["nasa", "semicomplete"])
def test_a_raw_log_loads_builds_and_recommends(data, name):
    with graphrec.open() as g:
        assert g.load_logs(data / f"logs/{name}.log.gz").read == 10_000
        for model in ("default", "two-layer"):
            g.build(model)
            assert g.recommend(session=["/"])[0].source == model


def test_the_next_page_keeps_its_accuracy(sets):
    figures = sets.epa().evaluate("sessions", ["default", "markov", "popularity"])["mrr"]
    assert figures[0] > 0.36
    assert figures[1:].tolist() == pytest.approx([0.358, 0.056], abs=0.01)


@slow
def test_shop_clicks_load_build_and_recommend(sets, data):
    events = pd.read_csv(data / "diginetica/train.csv.gz")
    with graphrec.open() as g:
        g.load_events(events[-60_000:])
        g.build()
        found = [
            next in ids(g.recommend(session=seen, n=20, repeats=True))
            for seen, next in sets.next_clicks("diginetica")[:2000]
        ]
    assert sum(found) > 0.35 * len(found)
