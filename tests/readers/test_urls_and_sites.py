import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphrec import InputError
from graphrec.data.urls import UrlRules, link_id, looks_secret, page_id, url_path
from graphrec.readers.site import read_site

RULES = UrlRules("site.example", ("shop.example",), ("p",))
URLS = st.lists(
    st.sampled_from([*"/.?#%&=;\\ é", "http://", "site.example", "index.html", "%2e", "p"])
    | st.text(max_size=3)
).map("".join)


@given(URLS, URLS)
def test_any_url_has_an_id_that_is_its_own_id(url, base):
    id = page_id("/" + url.lstrip("/"), RULES)
    assert page_id(id, RULES) == id
    assert (link_id(url, base, RULES) or "/").startswith("/")
    assert looks_secret(url) in (True, False)
    assert all(url_path(id))


@pytest.mark.parametrize(
    ("href", "id"),
    [
        ("b", "/docs/b"),
        ("../x/", "/x"),
        ("?p=2&q=3", "/docs/a?p=2"),
        ("https://www.site.example/b#top", "/b"),
        ("//shop.example/b", "//shop.example/b"),
        ("https://other.example/b", None),
        ("mailto:ann@site.example", None),
    ],
)
def test_links_resolve_as_in_a_browser(href, id):
    assert link_id(href, "/docs/a", RULES) == id


def test_tokens_look_secret_and_slugs_do_not():
    secret = [
        "/r/9f86d081884c7d659a2f",
        "/u/ann@example.com",
        "/reset/x7Kp2Q",
        "/s/aB3dE9fGh2JkL8mN0pQr",
        "/o/123e4567-e89b-12d3-a456-426614174000",
    ]
    plain = [
        "/blog/2024/how-to-reset-your-password",
        "/wiki/Apollo_11_Moon_Landing",
        "/p/1234567890123456",
        "/docs/HttpServerConfiguration",
    ]
    assert [url for url in secret + plain if looks_secret(url)] == secret


def test_a_site_gives_titles_main_text_and_links(tmp_path):
    files = {
        "index.html": "<title>Home &amp; garden</title><nav><a href='docs/'>Docs</a></nav>"
        "<p>One</p><p>T<b>w</b>o<script>x()</script><footer>Legal</footer>",
        "docs/index.html": "<meta charset=windows-1252><h1>Café</h1><main><a href='a b.html#x'>Menü</a> <a href='http://other.example'>out there</a></main>",
        "docs/a b.html": "<meta charset=windows-1252><base href='/'><a href='docs'>Up</a> to the top",
        "draft.html": "<meta name=ROBOTS content='noindex, follow'>",
        ".git/x.html": "",
        "style.css": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode("cp1252"))
    site = read_site([tmp_path], UrlRules()).entries
    assert site.table[["id", "site", "url", "title", "text"]].fillna("").to_numpy().tolist() == [
        ["/", "page", "/", "Home & garden", "One Two"],
        ["/docs", "page", "/docs/", "Café", "Menü out there"],
        ["/docs/a%20b.html", "page", "/docs/a%20b.html", "", "Up to the top"],
        ["/draft.html", "noindex", "", "", ""],
    ]
    assert site.links.to_numpy().tolist() == [["/docs", "/docs/a%20b.html"], ["/docs/a%20b.html", "/docs"]]


def test_a_site_must_be_a_folder_with_html(tmp_path):
    for path, message in ((tmp_path, "no HTML files"), (tmp_path / "absent", "No such file")):
        with pytest.raises(InputError, match=message):
            read_site([path], UrlRules())
