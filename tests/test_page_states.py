"""Which pages are recommended, which are only evidence, and which are private."""

import json
import time

import pytest
from graphs import CROWD, NOON, contents, ids, line, rows, shell, table
from hypothesis import given, settings
from hypothesis import strategies as st
from serving import serving

import graphrec
from graphrec.store.standing import standings

DAY = 86_400


@pytest.fixture
def site(tmp_path):
    def site(files, name="site"):
        for old in (tmp_path / name).rglob("*.*"):
            old.unlink()
        for file, text in files.items():
            (path := tmp_path / name / file).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text or f"<title>{file}</title><p>All about {file}")
        return tmp_path / name

    return site


def read_by(urls, clients=CROWD, start=0, **more):
    return [line(client, start + 10 * k, url, **more) for client in clients for k, url in enumerate(urls)]


def states(g):
    return {id: own.state for id, own in standings(g._store).items()}


def urls(g):
    return sorted(each.url for each in g.trending(n=99, pages=True))


def test_logged_pages_are_sorted_by_their_paths(g, load):
    expected = {
        "recommended": "/wiki/Node.js /domain/example.com.au /shop/pets/feed /2024/05/rye /archives/123 /blog/privacy /about",
        "evidence": "/ /fr /page/2 /blog/page/3 /tag/rye /fr/category/a/b /2024/05 /privacy-policy /wp-login.php /logout /cart",
        "private": "/xmlrpc.php /wp-json/wp/v2/users /api/v1/me /.env /404.html /account/orders/1 /blog/wp-admin",
    }
    report = load(g, read_by(" ".join(expected.values()).split()))
    assert states(g) == {url: state for state, own in expected.items() for url in own.split()}
    assert report.pages == g.info()["page_states"]
    assert "evidence 2: paging (/page/2, /blog/page/3)" in str(report)
    g.build()
    assert urls(g) == sorted(expected["recommended"].split())
    assert g.recommend(session=["/tag/rye"])[0].source == "default"


def test_tables_stay_recommendable_and_rules_move_pages(g, load):
    load(g, [*read_by(["/", "/docs", "/docs/a", "/api/guide", "/cart"]), line(CROWD[0], 99, "/docs/rare")])
    g.load_events(table("session page", (1, "/tags/x/"), (1, "/cart")))
    g.build()
    assert urls(g) == ["/cart", "/docs", "/docs/a", "/tags/x/"]
    g.rules(pages={"/docs/$": "evidence", "/docs": "recommended", "/api": "recommended", "/cart": "private"})
    assert urls(g) == ["/api/guide", "/docs/a", "/tags/x/"]
    g.rules(pages={"/docs/rare$": "recommended", "/$": "recommended", "/docs/$": None, "/api": ""})
    assert urls(g) == ["/", "/docs", "/docs/a", "/docs/rare", "/tags/x/"]
    with pytest.raises(graphrec.InputError, match="recommended, evidence, private"):
        g.rules(pages={"/a": "hidden"})


def test_one_network_is_one_reader_and_a_page_is_private_again_when_its_readers_are_forgotten(g, load):
    load(g, read_by(["/one"], [f"2001:db8::{k}" for k in (1, 2, 3)]))
    load(g, read_by(["/three"], [f"2001:db8:{k}::1" for k in (1, 2, 3)]))
    assert states(g) == {"/one": "private", "/three": "recommended"}
    g.forget(visitor="2001:db8:1::1")
    assert states(g)["/three"] == "private"
    notes = g.build().notes
    assert notes[:2] == ("No page can be recommended.", "private 2: fewer than 3 networks (/one, /three)")


def test_the_main_host_is_learned_and_lists_stay_on_it(g, load):
    lines = [f"www.example.com {each}" for each in read_by(["/a", "/b", "/c"])]
    lines += [f"shop.example.com {each}" for each in read_by(["/a", "/z"], start=5)]
    load(g, lines)
    g.build()
    assert urls(g) == ["/a", "/b", "/c"]
    assert "shop" not in repr(g.recommend(session=["https://shop.example.com/a"], where="host!=none").rows())
    load(g, lines, host="shop.example.com")
    assert (urls(g), ids(g.recommend(session=["/a"]))) == (["/a", "/b", "/c"], ["/b", "/c"])
    assert ids(g.recommend(session=["https://shop.example.com/a"])) == ["//shop.example.com/z"]
    assert ids(g.recommend(session=["/b"], where="host=shop.example.com", n=1))[0].startswith("//shop")


@pytest.mark.parametrize("status", [301, 302, 401, 403, 404, 410])
def test_only_a_failure_of_the_url_that_is_served_hides_a_page(g, load, status):
    load(g, read_by(["/a/", "/b.html", "/c"]))
    g.build()
    load(g, read_by(["/a/index.php", "/b.html/", "/a", "/c?x=1"], start=100, status=status))
    assert urls(g) == ["/a/", "/b.html", "/c"]
    load(g, [line(CROWD[0], 200, "/a/", status)])
    assert urls(g) == ["/b.html", "/c"]
    load(g, [line(CROWD[0], 300, "/a/")])
    assert urls(g) == ["/a/", "/b.html", "/c"]


def test_a_redirect_to_https_hides_nothing_and_a_move_takes_the_history(g, load):
    load(g, read_by(["/a", "/old", "/b"]))
    moved = [
        line(client, DAY, url, status) for client in CROWD for url, status in (("/old", 301), ("/new", 200))
    ]
    secured = [
        line(CROWD[0], 2 * DAY, "/a", 301),
        line(CROWD[0], 2 * DAY, "/a"),
        line(CROWD[1], 3 * DAY, "/b", 301),
    ]
    load(g, [*moved, *secured, line("192.0.2.9", 3 * DAY, "/a", 403, agent="Googlebot/2.1")])
    g.build()
    assert urls(g) == ["/a", "/b", "/new"]
    assert g.recommend(session=["/a"], allow="/old")[0].reasons[0] == "3 visits saw /a, and later this"


def test_a_file_and_its_other_urls_are_one_page(g, load, site):
    files = {
        "a.html": "",
        "b.html": "",
        "print/b.html": "<link rel=canonical href='../b.html'><p>B",
        "c/index.html": "",
    }
    files["c/index.html"] = "<svg><a xlink:href='#x'></a></svg><p>C"
    g.load_site(site(files))
    load(g, read_by(["/a", "/print/b.html", "/dynamic"]))
    g.build()
    assert urls(g) == ["/a", "/b.html", "/c/"]
    assert states(g)["/dynamic"] == "evidence"
    assert g.recommend(session=["/a"])[0].reasons[0] == "3 visits saw a.html, and later this"


def test_sites_are_told_apart_by_host_and_path(g, site):
    for host in ("example.com", "other.example", "example.com/docs"):
        g.load_site(site({"index.html": "", "a.html": "", "b.html": ""}), host=host)
    assert g.load_site(site({"index.html": "", "a.html": ""}), host="https://example.com/docs/").removed == 1
    assert sorted(states(g)) == [
        *("/", "//other.example/", "//other.example/a.html", "//other.example/b.html"),
        *("/a.html", "/b.html", "/docs", "/docs/a.html"),
    ]


def test_a_page_that_nothing_leads_to_is_private(site):
    names = [f"p{k}.html" for k in range(12)]
    files = dict.fromkeys([*names, "hidden.html", "mapped.html"], "")
    files["index.html"] = "".join(f"<a href={name}>A page</a>" for name in names)
    files["sitemap.xml"] = "<urlset><url><loc>/mapped.html</loc></url></urlset>"
    with graphrec.open() as g:
        assert g.load_site(site(files)).pages["private"] == {
            "unlisted": {"count": 1, "examples": ["/hidden.html"]}
        }


def blog(top="/"):
    """Twelve posts that the home page links to, and a draft that nothing does."""
    posts = [f"posts/p{k}.html" for k in range(12)]
    head = '<link rel=canonical href="https://example.com/{0}"><title>{0}</title><p>All about {0}'
    files = {name: head.format(name) if top else "" for name in (*posts, "posts/quitting.html")}
    return files | {
        "index.html": "<title>Home</title>" + "".join(f"<a href={top}{name}>A post</a>" for name in posts)
    }


@pytest.mark.parametrize(("top", "cause"), [("/", "folder .*public within it"), ("", "home page to /public")])
def test_the_folder_above_a_site_is_refused(site, top, cause):
    with graphrec.open() as g:
        g.load_site(folder := site(blog(top), "project/public"))
        before = contents(g)
        with pytest.raises(graphrec.InputError, match=cause):
            g.load_site(folder.parent)
        assert contents(g) == before


def test_a_part_of_a_site_reveals_no_draft_and_the_whole_takes_it_back(g, site):
    g.load_site(folder := site(files := blog()))
    g.load_site(folder / "posts")
    assert (states(g)["/posts/quitting.html"], states(g)["/posts/p0.html"]) == ("private", "recommended")
    del files["posts/p0.html"]
    files["index.html"] += "<a href=/posts/quitting.html>News</a>"
    assert g.load_site(site(files)).removed == 1
    assert states(g)["/posts/quitting.html"] == "recommended" and "/posts/p0.html" not in states(g)


def test_redirects_that_nothing_links_to_do_not_excuse_a_hidden_page(site):
    stubs = {f"tags/t{k}/page/1/index.html": '<meta http-equiv=refresh content="0; url=/">' for k in range(9)}
    with graphrec.open() as g:
        g.load_site(site(blog() | stubs))
        assert states(g)["/posts/quitting.html"] == "private"


def test_a_preview_and_a_misspelled_host_are_refused(site):
    preview = site(
        {name: text.replace("https://example.com", "http://localhost:1313") for name, text in blog().items()},
        "dev",
    )
    with graphrec.open() as g:
        assert "may hold drafts" in str(g.load_site(preview, dry_run=True))
        with pytest.raises(graphrec.InputError, match=r"links say example\.com"):
            g.load_site(site(blog()), host="exmple.com")
        g.load_site(site(blog()), host="example.com")
        with pytest.raises(graphrec.InputError, match="lead to localhost"):
            g.load_site(preview)


def test_no_file_is_named_after_a_page_that_the_site_lacks(tmp_path, site, load):
    with graphrec.open() as g:
        g.load_site(site(blog()))
        load(g, read_by(["/posts/p0.html", "/posts/to-come"]))
        g.build()
        g.export_pages(tmp_path / "related")
    assert (tmp_path / "related/posts/p0.html").exists() and not (tmp_path / "related/posts/to-come").exists()


def test_a_visitor_is_forgotten_by_any_spelling_of_their_address(g, load):
    load(g, read_by(["/a", "/b"], ["2001:db8:9::5", *CROWD]))
    assert g.forget(visitor="[2001:0DB8:9:0::5]").erased["users"] == 1


def test_links_show_where_a_folder_is_served(site):
    links = "".join(f"<p>See the page <a href='/blog/{name}/'>here</a>." for name in "abc")
    with graphrec.open() as g:
        g.load_site(site({f"{name}/index.html": links for name in "abc"}))
        assert (sorted(states(g)), g.info()["links"]) == (["/blog/a", "/blog/b", "/blog/c"], 6)


def test_a_wrong_folder_changes_nothing_unless_that_is_accepted(g, load, site):
    pages = {f"p{k}.html": "" for k in range(12)}
    load(g, read_by([f"/{name}" for name in pages]))
    with pytest.raises(graphrec.InputError, match=r"12 of the site's 12 pages.*--allow-shrink"):
        g.load_site(site({"stray.html": ""}))
    g.load_site(site(pages))
    before = contents(g)
    for files in ({"p0.html": ""}, pages | {"robots.txt": "User-agent: *\nDisallow: /"}):
        with pytest.raises(graphrec.InputError, match="nothing was changed"):
            g.load_site(site(files))
    assert contents(g) == before
    assert g.load_site(site({"p0.html": ""}), allow_shrink=True).removed == 11
    load(g, [line(CROWD[0], 999, "/p1.html", 404)])
    g.load_site(site({"p0.html": "", "p1.html": ""}))
    g.build()
    assert urls(g) == ["/p0.html", "/p1.html"]


def test_a_sitemap_is_the_authority_too(g, load, site):
    def listing(root, entry, *names):
        body = "".join(f"<{entry}><loc> https://example.com/{name} </loc></{entry}>" for name in names)
        return f'<?xml version="1.0"?><{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{body}</{root}>'

    load(g, read_by(["/a/", "/b/", "/stray"]))
    index = listing("sitemapindex", "sitemap", "posts.xml")
    with pytest.raises(graphrec.InputError, match=r"posts\.xml\. Save that file beside it"):
        g.load_site(site({"index.xml": index}) / "index.xml")
    g.load_site(
        site({"index.xml": index, "posts.xml": listing("urlset", "url", "a/", "b/", "c/", "tag/x/")})
        / "index.xml"
    )
    g.build()
    assert urls(g) == ["/a/", "/b/", "/c/"]


def test_old_events_go_with_those_who_have_nothing_left(g, load):
    load(g, [*read_by(["/old", "/a"]), line(CROWD[0], 2 * DAY, "/a"), line(CROWD[1], 0, "/secret-typo", 404)])
    g.load_ratings(table("user item time", ("ann", 1, NOON), ("bob", 1, NOON + 2 * DAY)))
    assert g.forget(before=NOON + DAY).erased == {"events": 7, "sessions": 3, "users": 3}
    assert (states(g), g.info()["users"], g.info()["views"]) == ({"/a": "private"}, 2, 1)
    assert "secret" not in repr(contents(g))


def test_a_stored_period_binds_each_load(g, load, monkeypatch):
    today = int(time.time()) - NOON
    lines = [line(CROWD[k], today - days * DAY, "/a") for k, days in enumerate((40, 20, 0))]
    load(g, lines)
    assert g.forget(keep_days=30).erased["events"] == 1
    assert load(g, lines).reasons == {"older than the period that is kept": 1}
    assert g.load_ratings(table("user item time", ("ann", 1, NOON))).added == 0
    monkeypatch.setattr("graphrec.ingest.retention.now", lambda: NOON + today + 15 * DAY)
    g.load_items(table("item", (1,)))
    assert (g.info()["views"], g.info()["users"], g.info()["keep_days"]) == (1, 1, 30)
    g.forget(keep_days=0)
    assert load(g, lines).added == 2


def test_a_nights_log_reads_no_old_view(g, load, monkeypatch):
    for night in range(5):
        load(g, read_by(["/a", "/b"], start=night * DAY))
    read, edges = [], g._store.edges
    monkeypatch.setattr(
        g._store,
        "edges",
        lambda relation, ids, *more: read.append((relation.type, len(ids))) or edges(relation, ids, *more),
    )
    load(g, read_by(["/a", "/b"], start=5 * DAY))
    load(g, read_by(["/c"], start=5 * DAY + 60))
    assert [count for type, count in read if type == "VISITED"] == [0, 6]
    assert rows(g, "MATCH (s:Session) RETURN count(s)") == [(18,)]


def test_static_files_follow_the_site_and_touch_nothing_else(tmp_path, site, load):
    db, folder = tmp_path / "site.graph", tmp_path / "related"
    with graphrec.open(db) as g:
        g.load_site(site({"index.html": "", "a/index.html": "", "é b.html": "", "c.html": ""}))
        g.load_pages(table("url", ("/x%2F..%2F..%2Fy",), ("/" + "z" * 300,)))
        g.build()
        with pytest.raises(graphrec.InputError, match="holds other files"):
            g.export_pages(tmp_path)
        assert g.export_pages(folder) == 4
        g.load_site(site({"index.html": "", "é b.html": "", "c.html": ""}))
    assert shell("export-pages", folder, "-n", 1, "--deny", "/c.html", "--db", db).returncode == 0
    assert sorted(each.name for each in folder.iterdir()) == [".graphrec", "c.html", "index.json", "é b.html"]
    assert json.loads((folder / "c.html/index.json").read_text())["results"][0].keys() == {"url", "title"}


SECRETS = {
    "few": lambda: read_by(["/a", "/secret-few/x"], CROWD[:2], 1),
    "one network": lambda: read_by(["/a", "/secret-home"], [f"2001:db8::{k}" for k in range(5)], 2),
    "token": lambda: read_by(["/a", "/secret/9f86d081884c7d659a2feaa0c55ad015"], start=3),
    "query": lambda: read_by(["/b?token=secret", "/b/;jsessionid=secret"], start=4),
    "preview": lambda: read_by(
        ["/secret-post/?preview_id=9&preview=true", "/secret-other?_ppp=3fa9"], start=4
    ),
    "signed in": lambda: read_by(["/secret-members"], start=5, user="secret"),
    "excluded": lambda: read_by(["/secret-area/x"], start=6),
    "personal": lambda: read_by(["/account/secret"], start=7),
    "noindex": lambda: read_by(["/secret-draft.html"], start=8),
    "referrer": lambda: read_by(["/b"], start=9, referrer="https://example.com/secret-few/x"),
    "moved": lambda: [line(CROWD[0], 50, "/c", 301), line(CROWD[0], 50, "/secret-target")],
}


def leaky(g, folder, kinds, with_site, model):
    lines = [
        f"example.com {each}" for kind in kinds for each in SECRETS[kind]() if with_site or kind != "noindex"
    ]
    lines += [f"example.com {each}" for each in read_by(["/", "/a", "/b", "/c", "/d"])]
    lines += [f"secret.example.com {each}" for each in read_by(["/a", "/e"], start=11)]
    (folder / "log").write_text("".join(lines))
    g.load_logs(folder / "log", exclude="/secret-area")
    if with_site:
        for name in ("a", "b", "d", "secret-draft"):
            head = "<meta name=robots content=noindex>" * ("secret" in name)
            (folder / f"{name}.html").write_text(
                f"{head}<title>{name}</title><p>More text <a href=secret-draft.html>here</a>"
            )
        g.load_site(folder)
    g.rules(pages={"/secret-few": "recommended", "/secret-rule": "private"}, deny=["/secret-home"])
    g.build(model)


VISITS = [
    [],
    ["/"],
    ["/a"],
    ["/a", "/secret-few/x"],
    ["https://secret.example.com/a"],
    ["/secret-draft.html"],
    ["/c"],
]


@settings(max_examples=20)
@given(st.sets(st.sampled_from(list(SECRETS))), st.booleans(), st.sampled_from(["default", "two-layer"]))
def test_nothing_private_is_in_any_list_reason_or_file(tmp_path_factory, kinds, with_site, model):
    with graphrec.open() as g:
        leaky(g, folder := tmp_path_factory.mktemp("leaks"), sorted(kinds), with_site, model)
        lists = [g.recommend(session=visit, n=99, repeats=True) for visit in VISITS]
        lists += [g.similar(page=visit[-1], n=99) for visit in VISITS[1:]] + [g.trending(where="host!=x")]
        told = repr(
            [(each, [reason.via for reason in each.reasons]) for results in lists for each in results]
        )
        told += g.recommend_many(reasons=True).to_json() + g.similar_many(reasons=True).to_json()
        g.export_pages(folder / "out", reasons=True)
        told += "".join(f"{path}{path.read_text()}" for path in (folder / "out").rglob("*.json"))
        assert "/b" in told
        assert "secret" not in told


@pytest.mark.parametrize("with_site", [False, True])
def test_nothing_private_is_in_any_http_response(tmp_path, with_site):
    with graphrec.open(tmp_path / "g.graph") as g:
        leaky(g, tmp_path, SECRETS, with_site, "default")
    with serving(tmp_path / "g.graph") as http:
        answers = [
            http.get(route, params={"session": visit})
            for route in ("/recommend", "/paths")
            for visit in VISITS[1:]
        ]
        routes = "/trending /rules /similar_many /recommend_many /search?q=e /search?q=/ /health /metrics"
        answers += map(http.get, routes.split())
        assert {each.status_code for each in answers} == {200}
        answers += [http.get("/trending", params=each) for each in ({"category": "/s"}, {"where": "host=s"})]
    assert "url" in answers[0].text
    assert "secret" not in "".join(each.text for each in answers)


def posts(more=lambda k: ""):
    index = "".join(f'<a href="p{k}.html">Post {k}</a>' for k in range(12))
    return {"index.html": index} | {
        f"p{k}.html": f"<title>Post {k}</title><p>On subject {k}{more(k)}" for k in range(12)
    }


@pytest.mark.parametrize(
    ("more", "host", "first"),
    [
        (lambda k: f'<a href="https://copy.example/@me/p{k}.html">First published</a>', None, "/p0.html"),
        (lambda k: f'<link rel=canonical href="https://a.example/blog/p{k}.html">', None, "/blog/p0.html"),
        (
            lambda k: f'<link rel=canonical href="https://a.example/blog/p{k}.html">',
            "a.example",
            "/blog/p0.html",
        ),
        (
            lambda k: f'<link rel=canonical href="https://copy.example/@me/p{k}.html">',
            "a.example",
            "/p0.html",
        ),
        (
            lambda k: "".join(f'<a href="https://a.example/blog/p{n}.html">{n}</a>' for n in range(12)),
            None,
            "/blog/p0.html",
        ),
    ],
)
def test_only_a_sites_own_links_show_where_it_is_served(site, more, host, first):
    with graphrec.open() as g:
        g.load_site(site(posts(more)), host=host)
        assert rows(g, "MATCH (n:Page {title: 'Post 0'}) RETURN n.id") == [(first,)]


def test_a_site_is_not_stored_at_two_paths_but_can_be_moved(g, site):
    def recommended():
        return {id for id, each in standings(g._store).items() if each.state == "recommended"}

    g.load_site(folder := site(posts()), host="a.example/old")
    with pytest.raises(graphrec.InputError, match=r"stored under /old/.* a\.example/old/.*allow_shrink"):
        g.load_site(folder)
    assert recommended() == {f"/old/p{k}.html" for k in range(12)}
    assert g.load_site(folder, allow_shrink=True).removed == 13
    assert recommended() == {f"/p{k}.html" for k in range(12)}
    assert standings(g._store)["/old/p3.html"].moved_to == "/p3.html"
    assert g.load_site(folder).unchanged == 13
    g.load_site(site(posts(lambda k: ", revised"), "second"), host="a.example/v2")
    assert len(recommended()) == 24


def test_a_title_loses_the_name_of_its_section(site):
    books = {"cargo": "The Cargo Book", "nomicon": "The Rustonomicon", "std": "The Library"}
    files = {
        f"{book}/{k}.html": f"<title>{book} {k} - {name}</title>"
        for book, name in books.items()
        for k in range(5)
    }
    with graphrec.open() as g:
        g.load_site(site(files | {"cargo/odd.html": "<title>Odd - and kept</title>"}))
        titles = {title for (title,) in rows(g, "MATCH (n:Page) RETURN n.title")}
    assert titles == {f"{book} {k}" for book in books for k in range(5)} | {"Odd - and kept"}
