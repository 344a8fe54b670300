"""Events, items and erasures over HTTP. GRAPHREC_KILLS=20 kills the server that many times."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx2
import pytest
from graphs import ids, load_shop, rows, shell, table
from serving import TOKEN, eventually, serving

import graphrec
from graphrec.server.checking import checked_events


@pytest.fixture
def live(address, tmp_path):
    with graphrec.open(address) as g:
        load_shop(g, 40).build()
    return lambda *more: serving(
        address, "--accept-events", "--journal", tmp_path / "journal", *more, GRAPHREC_TOKEN=TOKEN
    )


def listed(http, query):
    return [row["id"] for row in http.get(query).raise_for_status().json()["results"]]


def stored(http):
    eventually(lambda: http.get("/status").json()["live"]["waiting"] == 0)


def test_an_item_can_be_hidden_and_an_erasure_says_whom_it_found(live):
    with live() as http:
        first = listed(http, "/trending")[0]
        for status, is_listed in (("draft", False), ("active", True)):
            http.post("/items", json=[{"item": first, "status": status}]).raise_for_status()
            assert (first in listed(http, "/trending")) == is_listed
        answers = [http.post("/forget", json={"user": user}).json()["found"] for user in ("C1", "c1", "c1")]
        assert answers == [False, True, False]


def test_changes_count_at_once_while_another_program_holds_the_graph(address, live):
    order = [{"user": "new", "order": "o1", "sku": sku, "cost": 1} for sku in ("MEA-01", "HAR-06")]
    with live() as http:
        with graphrec.open(address) as g, g._write("a long build"):
            assert http.post("/events", json=order).json() == {
                "accepted": 2,
                "repeated": False,
                "left_out": ["cost"],
            }
            assert http.post("/events", json=order).json()["repeated"]
            assert not http.post("/events", json=order[:1]).json()["repeated"]
            assert sorted(listed(http, "/recommend?user=new&repeats=only")) == ["HAR-06", "MEA-01"]
            http.post("/events", json=[{"user": "new", "sku": "HAR-06", "event": "return"}])
            assert listed(http, "/recommend?user=new&repeats=only") == ["MEA-01"]
            before = listed(http, "/recommend?user=new")

            best = listed(http, "/trending?where=stock>0")[0]
            http.post(
                "/items",
                json=[{"sku": best, "stock": 0}, {"sku": "NEW", "title": "New Teapot", "brand": "Acme"}],
            )
            assert best not in listed(http, "/trending?where=stock>0&n=99")

            def restock(key, *counts):
                batch = [{"sku": best, "stock": each} for each in counts]
                return http.post("/items", json=batch, headers={"Idempotency-Key": key}).status_code

            assert [restock("a", 5), restock("b", 3, 0), restock("a", 5), restock("c", "lots")] == [
                200,
                200,
                200,
                400,
            ]
            assert best not in listed(http, "/trending?where=stock>0&n=99")

            http.post("/forget", json={"user": "c1"})
            assert listed(http, "/recommend?user=c1") == listed(http, "/trending")
            everywhere = "/search?q=c1", "/audience?item=MEA-01", "/recommend_many?n=1"
            assert '"c1"' not in "".join(http.get(each).text for each in everywhere)
        stored(http)
        eventually(lambda: "New Teapot" in http.get("/search?q=new").text)
        assert listed(http, "/recommend?user=new&deny=NEW")[:3] == before[:3]
        assert best not in listed(http, "/trending?where=stock>0&n=99")
    with graphrec.open(address) as g:
        assert sorted(g.cypher("user_events", user="new")["item"]) == ["HAR-06", "HAR-06", "MEA-01"]
        assert rows(g, "MATCH (u:User {id: 'c1'}) RETURN u") == []
        assert rows(g, "MATCH (i:Item {id: $id}) RETURN i.stock, i.price > 0", id=best) == [(0, True)]


def test_a_bad_row_refuses_its_batch_and_the_token_is_needed(address, live):
    assert "needs a token" in shell("serve", "--accept-events", "--db", address).stderr
    good = {"user": "new", "item": "MEA-01"}
    with live() as http:
        for bad, cause in (
            ({"user": "new"}, "row 2: no item"),
            (good | {"time": "soon"}, "row 2: bad time"),
            (good | {"time": "2999-01-01"}, "row 2: its time is in the future"),
            (good | {"user": {"id": 1}}, "row 2: bad user"),
        ):
            answer = http.post("/events", json=[good, bad])
            assert (answer.status_code, cause in answer.json()["error"]) == (400, True), answer.text
        assert {http.post("/events", json=each).status_code for each in ([], {}, [1], [good] * 10_001)} == {
            400
        }
        assert http.post("/events", json=[good], headers={"Authorization": ""}).status_code == 401
        assert listed(http, "/recommend?user=new&repeats=only") == []


def test_a_batch_that_does_not_fit_the_graph_is_kept_and_holds_up_no_other(address, live):
    views = [{"user": "new", "session": "long", "item": "MEA-01", "time": 1.7e9 + k} for k in range(10_001)]
    with live() as http:
        for batch in (views[:6000], views[6000:], [{"user": "other", "item": "MEA-01"}]):
            http.post("/events", json=batch).raise_for_status()
        stored(http)
        assert http.get("/status").json()["live"]["set_aside"] == 1
    with graphrec.open(address) as g:
        assert len(g.cypher("user_events", user="other")) == 1


def test_rebuilds_run_in_the_background_beside_the_shell(address, live, tmp_path):
    table("user item", ("shell", "MEA-02")).to_csv(tmp_path / "more.csv", index=False)
    with live("--rebuild-every", "2s") as http:
        http.post("/events", json=[{"user": "new", "item": "MEA-01"}])
        assert shell("load", "events", tmp_path / "more.csv", "--db", address).returncode == 0
        eventually(lambda: http.get("/health").json()["models"]["items"]["build"] > 1)
        eventually(lambda: listed(http, "/recommend?user=shell&repeats=only") == ["MEA-02"])
        assert listed(http, "/recommend?user=new&repeats=only") == ["MEA-01"]


def test_kills_lose_no_acknowledged_event_and_double_none(address, live):
    moments, numbers, acknowledged, unsure = random.Random(0), count(), [], []

    def batch(k):
        return [{"user": f"u{k % 7}", "order": f"o{k}", "item": item} for item in ("MEA-01", "MEA-02")]

    def send(http, started):
        try:
            while True:
                unsure[:] = unsure or [next(numbers)]
                http.post("/events", json=batch(unsure[0])).raise_for_status()
                acknowledged.append(unsure.pop())
                started.set()
        except httpx2.TransportError:
            return

    for _ in range(int(os.environ.get("GRAPHREC_KILLS", 2))):
        with live() as http, ThreadPoolExecutor(1) as pool:
            sending = pool.submit(send, http, started := threading.Event())
            assert started.wait(60)
            # A server stores what is waiting as it starts, so early moments fall within that.
            threading.Event().wait(moments.uniform(0, 1))
            http.process.kill()
            sending.result()
    with live() as http:
        http.post("/events", json=batch(unsure[0]))
        stored(http)
    with graphrec.open(address) as g:
        found = rows(
            g,
            "MATCH (u:User)-[:STARTED]->(o) WHERE u.id STARTS WITH 'u' MATCH (o)-[e:BOUGHT]->() RETURN o.order, count(e)",
        )
        assert dict(found) == {f"o{k}": 2 for k in acknowledged + unsure}
        assert ids(g.recommend("u0", repeats="only"))


def test_batches_that_are_read_together_get_what_each_would_alone():
    def row(k, **more):
        return {"user": f"u{k}", "item": k, "time": 1.7e9} | more

    batches = [
        [row(0)],
        [row(1), row(2, time="soon")],
        [row(3), row(4)],
        [row(5, item=[6, 7])],
        [],
        [row(8, event="cart")],
    ]
    assert list(map(repr, checked_events(batches))) == [repr(checked_events([each])[0]) for each in batches]
    assert [each.rows[0]["id"] for each in checked_events([batches[2], batches[0]])] == ["3", "0"]
