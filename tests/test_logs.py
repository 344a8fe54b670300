"""Logs in the graph: sessions, repeated loads, and what stays private."""

import pytest
from graphs import CROWD, contents, ids, line, rows

import graphrec
from graphrec import limits, sample


def sessions(g):
    found = {}
    for session, page in rows(
        g, "MATCH (s:Session)-[v:VISITED]->(p:Page) RETURN s.id, p.id ORDER BY v.time, v.step"
    ):
        found.setdefault(session, []).append(page)
    return list(found.values())


def test_a_session_ends_after_thirty_idle_minutes(g, load):
    load(g, [line(CROWD[0], *view) for view in ((0, "/a"), (3601, "/c"), (1800, "/b"))])
    assert sessions(g) == [["/a", "/b"], ["/c"]]


def test_a_session_can_end_at_a_change_of_subject(g, load):
    load(
        g, [line(CROWD[0], k, url) for k, url in enumerate(["/a/x", "/a/y", "/b/x", "/b/y"])], split_below=0.2
    )
    assert sessions(g) == [["/a/x", "/a/y"], ["/b/x", "/b/y"]]


@pytest.mark.parametrize(
    "parts",
    [
        [(0, None), (0, None)],
        [(0, 305), (291, None)],
        [(291, None), (0, 305)],
        [(0, 101), (0, 333), (0, None)],
    ],
    ids=["twice", "overlapping", "newer first", "growing"],
)
def test_a_log_in_parts_gives_the_same_graph_as_whole(g, load, parts):
    lines = sample.access_log(60).splitlines(keepends=True)
    lines[300:300] = [line("192.0.2.251", 0, "/twice")] * 2
    lines[:0] = [line("192.0.2.252", -9, "/crawled/page"), line("192.0.2.253", -9, "/old")]
    lines += [line("192.0.2.252", 0, "/robots.txt"), line("192.0.2.253", 9, "/old", 404)]
    for start, stop in parts:
        load(g, lines[start:stop])
    with graphrec.open() as whole:
        report = load(whole, lines)
        assert report.read == report.added + report.skipped
        assert contents(g) == contents(whole)
        assert ["/twice", "/twice"] in sessions(g)


def test_a_visitor_with_an_endless_session_is_a_crawler(load):
    with graphrec.open() as g:
        views = [line(CROWD[0], k // 10, f"/p/{k}") for k in range(10 * limits.SESSION_VIEWS)]
        report = load(g, [*views, line(CROWD[1], 0, "/")])
        assert (report.added, report.reasons["crawler"], g.info()["pages"]) == (1, len(views), 1)


def test_a_browser_that_is_too_fast_or_too_dull_or_named_is_a_robot(g, load):
    load(g, [line(CROWD[0], -9000, "/earlier")])
    lines = [line(CROWD[0], k // 10, f"/p/{k}") for k in range(500)]
    lines += [line(CROWD[1], 60 * k, "/") for k in range(100)]
    lines += [line(CROWD[2], 2 * k, f"/{k % 2}") for k in range(400)]
    named = [line("192.0.2.9", 0, "/", agent="Mozilla/5.0 Our.Check (v1)")]
    assert load(g, lines + named, robots="our.check (").reasons == {"crawler": 601}
    assert (load(g, named).added, g.info()["views"], g.info()["pages"]) == (0, 400, 2)


@pytest.mark.parametrize(
    ("pages", "own", "others", "kept"),
    [(199, "-", "/p/0", 199), (200, "-", "/p/0", 0), (200, "/p/0", "/p/0", 200), (200, "-", "-", 200)],
)
def test_a_slow_sweep_of_the_site_that_follows_no_link_is_a_robots(load, pages, own, others, kept):
    own, others = (each.replace("/p", "http://a.example/p") for each in (own, others))
    lines = [line(CROWD[0], 5 * k, f"/p/{k}", referrer=own) for k in range(pages)]
    with graphrec.open() as g:
        assert (
            load(g, [*lines, line(CROWD[1], 0, "/p/1", referrer=others)], host="a.example").added == kept + 1
        )


def test_a_file_that_is_not_a_log_stores_nothing(g, load):
    with pytest.raises(graphrec.InputError, match=r"(?s)user,item,rating.*format"):
        load(g, ["user,item,rating\n", "1,2,3\n"])
    assert not contents(g)
    assert g.info()["unfinished"] == []


def test_addresses_and_the_key_are_not_stored(g, load, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHREC_KEY_FILE", str(key := tmp_path / "keys/first"))
    load(g, [line("203.0.113.77", 0, "/a?email=ann@example.com", user="ann")])
    stored = repr(rows(g, "MATCH (n) OPTIONAL MATCH (n)-[e]->() RETURN properties(n), properties(e)"))
    assert [
        secret for secret in ("203.0.113", "ann", "Firefox", key.read_text().strip()) if secret in stored
    ] == []
    assert key.stat().st_mode & 0o077 == 0

    (other := tmp_path / "keys/other").write_text("0123456789abcdef" * 4)
    for path in (other, tmp_path / "keys/absent"):
        monkeypatch.setenv("GRAPHREC_KEY_FILE", str(path))
        with pytest.raises(graphrec.InputError, match="another key"):
            load(g, [line("203.0.113.77", 5, "/b")])
    assert g.info()["views"] == 1


@pytest.mark.parametrize("model", ["default", "two-layer"])
def test_private_pages_are_in_no_answer(g, load, model):
    public = ["/", "/docs/a", "/docs/b"]
    lines = [line(CROWD[k % 2], 5 + k, "/secret-few/x", agent=f"Mozilla/5.0 Browser{k}") for k in range(4)]
    for client in CROWD:
        lines += [line(client, k, url) for k, url in enumerate([*public, "/secret-admin/x", "/secret-gone"])]
        lines += [
            line(client, 7, "/secret-link/9f86d081884c7d659a2feaa0c55ad015"),
            line(client, 8, "/secret-account", user="ann"),
        ]
    load(g, [*lines, line(CROWD[0], 99, "/secret-gone", 410)], exclude="/SECRET-admin/*")
    g.build(model)
    lists = [g.recommend(session=visit, n=99, repeats=True) for visit in ([], ["/"], ["/", "/secret-few/x"])]
    lists += [g.similar(page=page, n=99) for page in ("/docs/a", "/secret-admin/x")]
    lists.append(g.recommend(session=["/"], allow=["/secret-account"]))
    assert sorted(ids(lists[0])) == public[1:]
    assert "secret" not in repr(lists) + repr(
        rows(g, "next_pages", page="/docs/b") + rows(g, "similar_pages", page="/")
    )
    assert lists[1] == lists[2]
    assert g.info()["private_pages"] == 5
    with pytest.raises(graphrec.InputError, match="No page is in a category") as caught:
        g.recommend(session=["/"], category="/secret-fe")
    assert "secret-few" not in str(caught.value)


def test_a_page_comes_and_goes_with_the_logs_and_no_rebuild(g, load):
    def shown():
        return "/b" in ids(g.recommend(session=["/a"]))

    load(g, [line(client, k, url) for client in CROWD for k, url in enumerate(["/a", "/b"])])
    g.build()
    assert shown()
    load(g, [line(CROWD[0], 100, "/b", 404)])
    assert not shown()
    load(g, [line(CROWD[0], 200, "/b")])
    assert shown()
    load(g, [line(CROWD[0], 200, "/b")], exclude="b")
    assert not shown()
    g.build(exclude="!b")
    assert shown()


def test_referrers_become_links_and_weigh_the_views(g, load):
    visit = [("/a", "-"), ("/c", "http://example.com/a"), ("/b", "-"), ("/c", "http://example.com/b")]
    lines = [
        line(client, 10 * k, url, referrer=source)
        for client in CROWD
        for k, (url, source) in enumerate(visit)
    ]
    load(g, lines, host="example.com")
    g.build("two-layer")
    weights = dict(rows(g, "MATCH ()-[v:VISITED]->(p) RETURN p.id, max(v.weight)"))
    # /c has half of the views, over two links in, and the longest stay.
    assert weights == pytest.approx({"/a": 1 / 3, "/b": 1 / 3, "/c": 2 * 0.25 / 1.25})
