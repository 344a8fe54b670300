import io
import json
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pandas as pd
import pytest
from graphs import ids, line, load_films, load_shop, load_site, shell, table
from serving import eventually, serving
from starlette.responses import Response
from starlette.testclient import TestClient

import graphrec
from graphrec.server.workers import Shedding, listeners


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "few.log").write_text(line("192.0.2.1", 0, "/") + line("192.0.2.1", 1, "/guides/secret/page"))
    with graphrec.open(folder / "g.graph") as g:
        load_site(load_films(g), folder).load_logs(folder / "few.log")
        g.load_items(table("item title", (31, "Matrix, The (1999)"), (32, "Misérables, Les"), (33, "WALL·E")))
        g.build()
        g.rules(deny="/guides/secret/page")
    return folder / "g.graph"


@pytest.fixture(scope="module")
def http(path):
    with serving(path) as client:
        yield client


def listed(response):
    assert response.status_code == 200, response.text
    return [row["id"] for row in response.json()["results"]]


def test_answers_are_those_of_the_python_api(http, path):
    with graphrec.open(path, read_only=True) as g:
        for _ in range(2):
            rows = http.get("/recommend?user=1&n=3").json()["results"]
            assert [tuple(row.values())[:6] for row in rows] == [
                row[:6] for row in g.recommend(user=1, n=3).rows()
            ]
        assert listed(http.get("/recommend?session=/&session=/guides&deny=/shop")) == ids(
            g.recommend(session=["/", "/guides"], deny="/shop")
        )
        assert listed(http.get("/recommend?session=")) == ids(g.recommend(session=[]))
        assert listed(http.get("/recommend?user=1&history=22=5&category=Drama")) == ids(
            g.recommend(1, history={22: 5}, category="Drama")
        )
        assert listed(http.post("/recommend", json={"history": {"22": 5}, "diversity": 0.5})) == ids(
            g.recommend(history={22: 5}, diversity=0.5)
        )
        assert listed(http.get("/similar?item=22&reasons=false")) == ids(g.similar(22))
        assert http.get("/predict?user=1&item=22").json()["prediction"] == g.predict(1, 22)


@pytest.mark.parametrize(
    ("url", "body", "status", "cause"),
    [
        ("/recommend", None, 400, "Say who"),
        ("/recommend?user=1&n=ten", None, 400, "n: Input should be a valid integer"),
        ("/recommend?user=1&n=1001", None, 400, "1000"),
        ("/recommend?user=1&user=2", None, 400, "twice"),
        ("/recommend?usr=1", None, 400, "'usr' is not a parameter"),
        ("/recommend?user=%ff", None, 400, "UTF-8"),
        ("/recommend?user=1&diversity=nan", None, 400, "diversity"),
        ("/recommend?history=1=inf", None, 400, "must be a number"),
        ("/recommend?session=/&mode=content", None, 400, "two-layer"),
        ("/trending?where=colour=red", None, 400, "'colour'"),
        ("/recommend_many?where=year<old", None, 400, "plain number"),
        ("/recommend_many?format=xml", None, 400, "format"),
        ("/recommend?basket=1,2", None, 400, "several ids"),
        ("/recommend?user=1&deny=1,nothing", None, 400, "several ids"),
        ("/recommend_many?users=1,2", None, 400, "several ids"),
        ("/similar_many?items=1,2", None, 400, "several ids"),
        ("/audience?item=1&deny=1,2", None, 400, "several ids"),
        ("/events", b"[]", 404, "Not Found"),
        ("/box/list", b"{}", 404, "Not Found"),
        ("/audience", None, 400, "Give an item"),
        ("/predict?user=1&item=1&time=soon", None, 400, "not a time"),
        pytest.param("/recommend?user=" + "1" * 40_000, None, 414, "POST", id="long URL"),
        ("/recommend", b"[1]", 400, "JSON object"),
        ("/recommend", b'{"history": [[1]]}', 400, "history"),
        ("/recommend", b'{"user": "\\ud800"}', 400, "surrogate"),
        pytest.param("/recommend", b'{"history": {"1": 1' + b"0" * 400 + b"}}", 400, "history", id="huge"),
        pytest.param("/recommend", b"[" * 100_000, 400, "JSON", id="deep body"),
        pytest.param("/recommend", b'{"history": [' + b"1," * 10_000 + b"1]}", 400, "10,000", id="long list"),
        pytest.param("/recommend", b" " * ((1 << 20) + 1), 413, "limit", id="large body"),
        ("/cypher?q=RETURN+1", None, 404, "Not Found"),
    ],
)
def test_a_bad_request_names_its_cause(http, url, body, status, cause):
    response = http.request("POST" if body else "GET", url, content=body)
    assert response.status_code == status
    assert cause in response.json()["error"]


def test_no_response_holds_a_private_url(http):
    for url in (
        "/search?q=secre",
        "/search?q=/",
        "/recommend?session=/&n=999&repeats=1",
        "/similar?page=/guides/sowing&n=999",
        "/paths?session=/&session=/guides/secret/page&n=999",
        "/recommend?session=/&category=/guides/secre",
        "/trending?pages=true&n=999",
        "/similar_many?pages=true&n=99",
        "/rules",
        "/metrics",
    ):
        assert "secret" not in http.get(url).text


def test_health_metrics_and_docs(http):
    assert http.get("/health").json()["models"]["items"] == {"name": "default", "build": 1}
    assert 'graphrec_request_seconds_count{route="/health"}' in http.get("/metrics").text
    assert "session" in [
        each["name"] for each in http.get("/openapi.json").json()["paths"]["/recommend"]["get"]["parameters"]
    ]


def test_another_sites_host_is_refused(http):
    assert http.get("/health", headers={"Host": "evil.example"}).status_code == 400
    assert http.get("/health", headers={"Host": "LOCALHOST:1"}).status_code == 200


def test_a_token_is_needed_off_loopback_and_checked_when_set(path):
    # With no token the server refuses before it listens; with no graph it could not serve in any case.
    refused = shell("serve", "--db", path.with_name("absent"), "--host", "192.0.2.1")
    assert (refused.returncode, "GRAPHREC_TOKEN" in refused.stderr) == (1, True)
    with serving(path, GRAPHREC_TOKEN=(token := "t" * 20)) as http:
        statuses = [
            http.get("/search", headers=each).status_code
            for each in ({}, {"Authorization": "Bearer no"}, {"Authorization": f"bEARER {token}"})
        ]
        assert statuses == [401, 401, 200]
        assert (http.get("/health").status_code, http.get("/metrics").status_code) == (200, 401)


def test_no_request_fails_across_a_rebuild_or_a_restart(address, request):
    with graphrec.open(address) as g:
        load_films(g).build("htcf")
    with serving(address) as http, ThreadPoolExecutor(2) as pool:
        done, numbers = threading.Event(), count()

        def keep_asking():
            statuses = set()
            while not done.wait(0.005) and (k := next(numbers)) < 100_000:
                statuses.add(http.get(f"/recommend?user={k % 40}&deny={k}").status_code)
                statuses.add(http.get(f"/predict?user={k % 40}&item={k % 120}").status_code)
            return statuses

        askers = [pool.submit(keep_asking) for _ in range(2)]
        try:
            # After a restart, Neo4j is slow for every later test.
            if "://" in address and "GRAPHREC_KILLS" in os.environ:
                (neo4j := request.getfixturevalue("server")).kill()
                try:
                    eventually(lambda: not http.get("/health").json()["following"])
                finally:
                    neo4j.start()
            with graphrec.open(address) as g:
                g.load_ratings(table("user item rating", ("new", 21, 5)))
                g.build()
                expected = ids(g.recommend(user="new"))
            eventually(lambda: http.get("/health").json()["models"]["items"]["name"] == "default")
        finally:
            done.set()
        assert [each.result() for each in askers] == [{200}, {200}]
        assert listed(http.get("/recommend?user=new")) == expected
        assert http.get("/similar?page=/").status_code == 409


def test_an_erasure_shows_beside_a_writer_that_never_rests(address):
    with graphrec.open(address) as g, ThreadPoolExecutor(1) as pool:
        load_films(g).build()
        with serving(address) as http:
            done = threading.Event()

            def keep_loading():
                for k in count():
                    g.load_ratings(table("user item rating", (f"new{k}", 21, 5)))
                    if done.wait(0.3):
                        return

            loading = pool.submit(keep_loading)
            try:
                assert "you rated" in http.get("/recommend?user=1").text
                g.forget(user=1)
                eventually(lambda: "you rated" not in http.get("/recommend?user=1").text)
            finally:
                done.set()
            loading.result()


def test_a_server_can_wait_for_the_first_build(tmp_path):
    with graphrec.open(path := tmp_path / "new.graph") as g:
        (building := threading.Timer(5, load_films(g, 5).build)).start()
        with serving(path, "--wait") as http:
            assert listed(http.get("/trending?n=1"))
        building.join()


def test_a_shops_lists_follow_its_rules_and_stock(address):
    with graphrec.open(address) as g:
        load_shop(g, 40).build()
        expected = {
            "/recommend?basket=MEA-01&where=price<20&per_category=1": g.recommend(
                basket="MEA-01", where="price<20", per_category=1
            ),
            "/recommend?user=c2&repeats=only": g.recommend("c2", repeats="only"),
            "/recommend?user=c2&repeats=true": g.recommend("c2", repeats=True),
            "/trending?category=Tea": g.trending(category="Tea"),
            "/audience?item=MEA-08&n=5": g.audience("MEA-08", 5),
        }
        lists, neighbours = g.recommend_many(reasons=True), g.similar_many(n=2)
        first, second, third = ids(g.trending(3, where="stock>0"))
    with serving(address) as http:
        for url, results in expected.items():
            assert [tuple(row.values())[:6] for row in http.get(url).json()["results"]] == [
                row[:6] for row in results.rows()
            ]
        assert list(map(json.loads, http.get("/recommend_many").text.splitlines())) == lists.assign(
            url=None
        ).to_dict("records")
        parquet = http.get("/similar_many?n=2&reasons=false&format=parquet").content
        pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(parquet)), neighbours)
        with graphrec.open(address) as g:
            rules = g.rules(where="stock>0", deny=first)
        eventually(lambda: listed(http.get("/trending?n=1")) == [second])
        assert http.get("/rules").json() | {"pages": {}} == rules
        with graphrec.open(address) as g:
            g.load_items(table("sku stock", (second, 0)))
        eventually(lambda: listed(http.get("/trending?n=1")) == [third])
        assert second not in listed(http.get("/recommend?user=c1&n=99&repeats=1"))


def test_a_large_request_does_not_stall_health(http):
    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(http.get, "/similar_many?n=1000")
        answered = sum(1 for _ in iter(lambda: http.get("/health").is_success and large.done(), True))
    assert answered > 3


@pytest.mark.parametrize(
    ("typed", "title"),
    [
        ("the matrix", "Matrix, The (1999)"),
        ("1999 MATRIX", "Matrix, The (1999)"),
        ("miserables", "Misérables, Les"),
        ("wall-e", "WALL·E"),
        ("walle", "WALL·E"),
    ],
)
def test_search_takes_words_in_any_order_without_accents_or_punctuation(http, typed, title):
    assert http.get("/search", params={"q": typed}).json()["items"][0]["title"] == title


def test_a_search_with_no_word_finds_nothing(http):
    assert not any(http.get("/search", params={"q": "☕"}).json().values())


@pytest.mark.parametrize(("others", "closed"), [(2, 0), (1, 1)])
def test_a_worker_with_two_connections_more_than_another_closes_one_at_a_time(monkeypatch, others, closed):
    monkeypatch.setattr("graphrec.server.workers._SHEDDING_SECONDS", 60)
    client = TestClient(Shedding(Response("list"), loads := [0, others], 0, lambda: 3))
    answers = [client.get("/") for _ in range(3)]
    assert [each.text for each in answers] == ["list"] * 3
    assert (sum(each.headers.get("connection") == "close" for each in answers), loads) == (
        closed,
        [3, others],
    )


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_workers_give_one_answer_add_up_their_counts_follow_the_graph_and_end_together(tmp_path, ending):
    with graphrec.open(address := tmp_path / "g.graph") as g:
        load_films(g).build()
        expected = [each.id for each in g.recommend("1")]
    with serving(address, "--workers", "3") as http:

        def lists():
            with ThreadPoolExecutor(8) as pool:
                answers = pool.map(
                    lambda _: http.get("/recommend?user=1", headers={"Connection": "close"}), range(40)
                )
                return {tuple(each["id"] for each in answer.json()["results"]) for answer in answers}

        assert lists() == {tuple(expected)}
        assert 'graphrec_requests_total{route="/recommend",status="200"} 40.0' in http.get("/metrics").text
        with pytest.raises(OSError, match="in use"):
            listeners(http.base_url.host, http.base_url.port, 2)
        with graphrec.open(address) as g:
            g.rules(deny=expected[:1])
        eventually(lambda: {each[0] for each in lists()} == {expected[1]})
        getattr(http.process, ending)()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((http.base_url.host, http.base_url.port))
