"""What earlier releases stored. The files under `format-*` were written by those releases, from generated data."""

import multiprocessing
import os
import shutil
import signal
from collections import Counter

import pytest
from earlier import FORMAT_1, FORMAT_2, place
from graphs import contents, ids, line, rows, table

import graphrec
from graphrec.store import store

KEY = "a generated key that guards nothing"


def everything(g):
    """Every node and edge as the database holds it, without what format 2 adds."""

    def frozen(own):
        return str(sorted((k, v) for k, v in own.items() if k not in ("number", "boolean", "origins")))

    nodes = rows(g, "MATCH (n) WHERE NOT n:GraphrecGraph AND NOT n:GraphrecLock RETURN properties(n)")
    edges = rows(g, "MATCH (a)-[e]->(b) RETURN a.id, type(e), b.id, properties(e)")
    return Counter((*ends, frozen(own)) for *ends, own in nodes + edges)


def check_papers(g):
    info = g.info()
    assert [info[name] for name in ("items", "ratings", "pages", "sessions", "views")] == [24, 68, 20, 13, 67]
    assert [model["stale"] for model in info["models"].values()] == [False, False]
    assert info["exclude"] == ["/shop/checkout"]
    assert info["tuned"] == {
        "htcf": {"alpha": 0.3, "k": 3, "lambda_": 0.2, "omega": 0.4},
        "ratings": {"hierarchy": False, "time": True},
        "item ranker": {"hierarchy": False, "time": True},
        "page ranker": {"hierarchy": True, "time": False},
    }
    assert ids(g.recommend(1, 3)) == ["61", "71", "11"]
    assert [each.score for each in g.recommend(session=["https://example.com/guides"], n=3)] == pytest.approx(
        [0.733395, 0.623369, 0.623303], abs=1e-5
    )
    assert g.predict(1, 6) == pytest.approx(4)


def check_upgraded(g):
    assert g.info()["format"] == 2
    typed = rows(g, "MATCH (a:Attribute) WHERE a.kind <> 'year' RETURN a.number, a.boolean ORDER BY a.id")
    assert typed == [(None, None), (None, False), (None, True)]
    assert rows(g, "MATCH (a:Attribute {kind: 'year'}) WHERE a.number IS NULL RETURN a.id") == []


def first_write(g):
    assert g.load_ratings(table("user item", ("shopper", 11))).unchanged == 1


def test_reading_leaves_format_1_as_it_is_and_a_write_upgrades_it_whole(address, tmp_path):
    place(FORMAT_1 / "papers.graph", address, tmp_path)
    with graphrec.open(address, read_only=True) as g:
        check_papers(g)
        before = everything(g)
        assert g.info()["format"] == 1
    with graphrec.open(address) as g:
        first_write(g)
    with graphrec.open(address) as g:
        check_papers(g)
        check_upgraded(g)
        assert everything(g) == before
        g.build()
        assert g.info()["models"]["items"]["settings"]["ranker"]["hierarchy"] is False


def test_a_site_of_format_1_is_replaced_by_its_next_load_and_a_tables_page_stays(address, tmp_path):
    """The graph has a site's index.html, a.html, b.html and c.html, and `/tabled` from a table."""
    place(FORMAT_1 / "site.graph.gz", address, tmp_path)
    (site := tmp_path / "site").mkdir()
    for name in ("index", "a", "b"):
        (site / f"{name}.html").write_text(f"<title>Post {name}</title><p>All about {name}.")
    with graphrec.open(address) as g:
        assert g.load_site(site).removed == 1
        g.build()
        assert sorted(ids(g.trending())) == ["/a.html", "/b.html", "/tabled"]


def test_the_visitor_key_is_still_the_only_one_accepted(address, tmp_path, monkeypatch):
    place(FORMAT_1 / "papers.graph", address, tmp_path)
    (log := tmp_path / "more.log").write_text(line("192.0.2.1", 0, "/guides"))
    with graphrec.open(address) as g:
        with pytest.raises(graphrec.InputError, match="another key"):
            g.load_logs(log)
        (tmp_path / "key").write_text(KEY)
        monkeypatch.setenv("GRAPHREC_KEY_FILE", str(tmp_path / "key"))
        assert g.load_logs(log).added == 1


def test_a_backup_of_format_1_is_the_graph_that_it_was_made_from(g, tmp_path):
    g.restore(FORMAT_1 / "backup")
    with graphrec.open(shutil.copy(FORMAT_1 / "sample.graph", tmp_path)) as stored:
        stored.cypher("RETURN 1", write=True)
        assert contents(stored, ignoring=()) == contents(g, ignoring=())
    info = g.info()
    assert [info[name] for name in ("format", "items", "ratings", "sessions", "views")] == [
        2,
        24,
        130,
        30,
        156,
    ]
    assert info["exclude"] == ["/shop/checkout"]


def test_a_graph_of_format_1_can_be_backed_up_before_any_write(g, tmp_path):
    with graphrec.open(shutil.copy(FORMAT_1 / "papers.graph", tmp_path), read_only=True) as stored:
        stored.backup(tmp_path / "backup")
    g.restore(tmp_path / "backup")
    check_papers(g)
    check_upgraded(g)


def test_a_default_build_of_format_1_predicts_at_once_and_lists_after_one_build(address, tmp_path):
    place(FORMAT_1 / "sample.graph", address, tmp_path)
    with graphrec.open(address) as g:
        assert g.predict(1, 6, time=1e9) == pytest.approx(3.951, abs=1e-3)
        for question in ({"user": 1}, {"session": ["/guides"]}):
            with pytest.raises(graphrec.NotBuiltError, match="run build once"):
                g.recommend(**question)
        g.build()
        assert g.recommend(user=1)[0].source == g.recommend(session=["/guides"])[0].source == "default"
        assert rows(g, "MATCH (a)-[e]->() WHERE e.build IS NOT NULL RETURN DISTINCT e.build") == [(2,)]
        properties = {name for (own,) in rows(g, "MATCH (i:Item) RETURN keys(i)") for name in own}
        assert {name.partition("_")[0] for name in properties} == {
            "id",
            "title",
            "popularity",
            "trend",
            "ranker",
            "rating",
        }


def upgrade_until(writes, address, environment):
    os.environ.update(environment)
    store.ROWS_PER_WRITE = 7
    with graphrec.open(address) as g:
        write, done = g._store.connection.write, []

        def counted(statements):
            if len(done) == writes:
                os.kill(os.getpid(), signal.SIGKILL)
            done.append(write(statements))

        g._store.connection.write = counted
        first_write(g)


def test_a_kill_before_any_transaction_of_the_migration_loses_nothing(address, tmp_path):
    place(FORMAT_1 / "papers.graph", address, tmp_path)
    with graphrec.open(address, read_only=True) as g:
        before = everything(g)
    for writes in range(4):
        arguments = writes, address, dict(os.environ)
        writer = multiprocessing.get_context("forkserver").Process(target=upgrade_until, args=arguments)
        writer.start()
        writer.join()
        assert writer.exitcode == -signal.SIGKILL
        with graphrec.open(address) as g:
            assert (g.info()["format"], everything(g)) == (1, before)
            check_papers(g)
    with graphrec.open(address) as g:
        first_write(g)
        check_papers(g)
        check_upgraded(g)


def check_shop(g):
    info = g.info()
    counts = {
        "users": 33,
        "items": 13,
        "ratings": 9,
        "categories": 4,
        "attributes": 2,
        "sessions": 144,
        "orders": 72,
    }
    assert {name: info[name] for name in counts} == counts
    assert info["events"] == {
        "view": 144,
        "cart": 72,
        "purchase": 129,
        "like": 6,
        "dislike": 4,
        "return": 4,
        "cancel": 5,
        "share": 5,
    }
    assert not info["models"]["items"]["stale"] and not info["unfinished"]
    built = dict(rows(g, "MATCH ()-[e]->() WHERE e.build IS NOT NULL RETURN type(e), count(*)"))
    assert built == {
        "CHOSEN_WITH": 110,
        "BOUGHT_WITH": 68,
        "LEADS_TO": 99,
        "SIMILAR_TO": 156,
        "COVARIES_WITH": 86,
    }
    for found, expected in (
        (g.recommend(user="u1", n=3), {"sku3": 2.656, "sku5": 2.640, "sku11": 2.593}),
        (g.recommend(session=["sku0"], n=3), {"sku1": 3.707, "sku3": 3.187, "sku2": 3.169}),
        (g.recommend(user="u0", allow=["sku12"]), {"sku12": 1.203}),  # Nobody has taken it.
        (g.similar("sku0", 3), {"sku9": 0.969, "sku6": 0.722, "sku3": 0.363}),
    ):
        assert {each.id: each.score for each in found} == pytest.approx(expected, abs=5e-3)
        assert all(each.title and each.reasons and each.source == "default" for each in found)
    assert g.predict("u5", "sku1") == pytest.approx(4.585, abs=1e-3)


def test_a_shop_of_format_2_opens_whole_and_answers_as_it_did(address, tmp_path):
    """It has every type of event, guests, and a default build with a learned scorer."""
    place(FORMAT_2 / "shop.graph.gz", address, tmp_path)
    with graphrec.open(address, read_only=True) as g:
        assert g.info()["format"] == 2
        check_shop(g)
        before = contents(g, built=False)
    with graphrec.open(address) as g:
        assert g.load_items(table("item title", ("sku0", "Red teacup"))).unchanged == 1
        check_shop(g)
        g.build()
        assert contents(g, built=False) == before
        assert g.recommend(user="u1")[0].source == "default"
