"""Sites as their generators write them and their servers log them."""

import json
import random
import re
from pathlib import Path

import httpx2
import pytest
from blogs import Blog
from conftest import missing
from graphs import BROWSER, ids

import graphrec

POST = re.compile(r"(/fr)?/2024/\d\d/(\w+)-\w+/")


def test_a_blogs_html_alone_gives_posts_on_the_same_subject_in_the_same_language(tmp_path):
    blog = Blog(tmp_path)
    with graphrec.open() as g:
        report = g.load_site(blog.built())
        assert [own["count"] for own in report.pages["recommended"].values()] == [64]
        assert report.pages["private"].keys() == {"moved", "noindex", "disallowed", "error page"}
        g.build()
        for url in (prefix + blog.url(k) for k in range(32) for prefix in ("", "/fr")):
            for results in (
                g.similar(page=url, n=5),
                g.recommend(session=[f"https://blog.example{url}"], n=5),
            ):
                assert {POST.fullmatch(each.url).groups() for each in results} == {
                    POST.fullmatch(url).groups()
                }
                assert all(re.fullmatch(r"Note \d+ \w\w", each.title) for each in results)
        assert {each.url[:4] for each in g.recommend(session=[blog.url(0)], where="language=fr")} == {"/fr/"}


def test_a_week_of_changes_leaves_no_stale_result(g, tmp_path):
    blog, chance, log = Blog(tmp_path), random.Random(0), tmp_path / "access.log"
    changes = {
        2: lambda: (blog.source / "content/posts/0.en.md").unlink(),
        3: lambda: blog.post(4, "bread-renamed", f"aliases: [{blog.url(4)}]"),
        4: lambda: blog.post(5, "bikes-renamed"),
        5: lambda: blog.post(6, more="noindex: true"),
        6: lambda: (tmp_path / "barred").touch(),
    }
    blog.built()
    with blog.served() as address, httpx2.Client(base_url=address, trust_env=False) as checker:
        for day in range(1, 8):
            changes.get(day, int)()
            g.load_site(blog.built())
            for visitor in range(2, 14):
                transport = httpx2.HTTPTransport(local_address=f"127.0.0.{visitor}")
                with httpx2.Client(
                    base_url=address, transport=transport, headers={"User-Agent": BROWSER}
                ) as browser:
                    first = visitor % 4
                    posts = [first, first + 4, *chance.sample(range(first + 8, 32, 4), 2)]
                    for url in (
                        "/",
                        "/tags/bread",
                        "/page/2/",
                        "/secret-plan/",
                        "/drafts/secret-loaf/",
                        "/404.html",
                        "/privacy/",
                        *map(blog.url, posts),
                    ):
                        browser.get(url, follow_redirects=True)
            checker.get("/robots.txt")
            (tmp_path / f"access.log.{day}").write_text(
                re.sub(r"\[\d\d/\w+/\d+", f"[0{day}/Mar/2025", log.read_text())
            )
            log.write_text("")
            g.load_logs(sorted(tmp_path.glob("access.log.*")))
            if day in (1, 7):
                g.build()
            lists = [
                g.trending(n=99),
                *(g.recommend(session=[url]) for url in ("/", "/tags/bread/", blog.url(0), blog.url(8))),
            ]
            lists += [g.similar(page=blog.url(k), n=99) for k in (1, 4, 7)]
            urls = {each.url for results in lists for each in results}
            assert len(urls) == 64 - (day >= 2) - (day >= 5) - (day >= 6)
            for url in urls:
                page = checker.get(url)
                assert (page.status_code, bool(POST.fullmatch(url))) == (200, True), url
                assert not re.search("refresh|noindex", page.text)
            assert "ecret" not in repr([results.rows() for results in lists])

    renamed = g.recommend(session=[blog.url(1)], n=1)[0]
    assert (renamed.url, renamed.reasons[0]) == (
        "/2024/01/bikes-renamed/",
        "9 visits saw Note 1 en, and later this",
    )
    assert g.recommend(session=[blog.url(4)]) == g.recommend(session=["/2024/01/bread-renamed/"])
    g.export_pages(related := blog.public / "related")
    written = json.loads((related / blog.url(1)[1:] / "index.json").read_text())["results"]
    assert [each["url"] for each in written] == [each.url for each in g.recommend(session=[blog.url(1)], n=5)]


@pytest.mark.parametrize(
    ("folder", "page", "neighbour"),
    [
        ("doc/mkdocs/html", "/user-guide/localizing-your-theme.html", "Translations"),
        ("debian-reference", "/ch05.ja.html", "第6章 ネットワークアプリケーション"),
    ],
)
def test_debians_manuals_load_with_no_options(folder, page, neighbour):
    if not (path := Path("/usr/share", folder)).is_dir():
        missing("These tests need Debian's mkdocs-doc and debian-reference-ja")
    with graphrec.open() as g:
        g.load_site(path)
        g.build()
        assert neighbour in [each.title for each in g.similar(page=page, n=2)]
        assert all((path / id[1:]).is_file() and "index" not in id for id in ids(g.trending(n=99)))
