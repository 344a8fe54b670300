"""The dashboard, the API's page and the box, in a real browser."""

import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import empty_neo4j, missing
from graphs import BROWSER, load_films, load_site, table
from playwright.sync_api import expect, sync_playwright
from serving import TOKEN, eventually, serving

import graphrec

HTML = '<img src=x onerror="document.title=1"><b>Bold</b>'
SIZES = {"desktop": {"width": 1280, "height": 860}, "phone": {"width": 390, "height": 800}}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Another origin, which serves the files in its `folder`."""
    folder = tmp_path_factory.mktemp("shop")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as files:
        threading.Thread(target=files.serve_forever, daemon=True).start()
        files.folder, files.origin = folder, f"http://127.0.0.1:{files.server_port}"
        yield files
        files.shutdown()


@pytest.fixture(scope="module", params=["embedded", "neo4j"])
def http(request, shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    address = (
        folder / "g.graph" if request.param == "embedded" else empty_neo4j(request.getfixturevalue("server"))
    )
    with graphrec.open(address) as g:
        load_site(load_films(g), folder).load_items(
            table("item title url genres", (21, HTML, "javascript:document.title=1", "Odd|Sci-Fi/Horror"))
        )
        g.build()
        g.rules(per_category=4, deny="1")
    with serving(
        address, "--box-origin", shop.origin, "--journal", folder / "journal", GRAPHREC_TOKEN=TOKEN
    ) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        missing("These tests need chromium on the PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture(params=SIZES)
def page(request, browser):
    with browser.new_context(viewport=SIZES[request.param], user_agent=BROWSER) as context:
        page, requested, faults = context.new_page(), [], []
        page.on("request", lambda each: requested.append(each.url))
        page.on("pageerror", lambda error: faults.append(error))
        yield page
    assert faults == []
    assert all(url.startswith(("http://127.0.0.1:", "data:")) for url in requested)


def signed_in(page, http, fragment=""):
    page.goto(f"{http.base_url}{fragment}")
    expect(page.locator("#token")).to_be_focused()
    page.keyboard.type(f"{TOKEN}\n")
    expect(page.locator(".card").first).to_be_visible()


def find(page, text):
    page.fill("#search", text)
    page.press("#search", "Enter")


def check_legible(page, name):
    sizes = (
        "[...document.querySelectorAll('main *')].map((each) => parseFloat(getComputedStyle(each).fontSize))"
    )
    assert min(page.evaluate(sizes)) >= 12
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    if folder := os.environ.get("GRAPHREC_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}-{page.viewport_size['width']}.png")


def test_a_wrong_token_gets_a_message_and_locks_nothing(page, http):
    page.goto(str(http.base_url))
    for typed, message in (("wrong", "not the server's token"), ("it’s", "curly quote")):
        page.fill("#token", typed)
        page.press("#token", "Enter")
        expect(page.locator("#refused")).to_contain_text(message)
    page.evaluate("sessionStorage.token = 'it’s'")
    page.goto("about:blank")
    signed_in(page, http)
    for text in ("120, of which 119 can be recommended", "at most 4", "default, "):
        expect(page.locator("main")).to_contain_text(text)
    check_legible(page, "overview")


def test_a_user_and_an_item_by_keyboard(page, http):
    signed_in(page, http, "#user=7")
    expect(page.locator("#history li").first).to_contain_text("rated 5")
    expect(page.locator("main")).to_contain_text("they rated")
    expect(page.locator("main")).not_to_contain_text("you rated")
    check_legible(page, "user")
    second = page.locator("details").nth(1)
    second.locator("summary").press("Enter")
    row = second.locator("xpath=..")
    expect(second.locator(".result")).to_have_text(row.locator("a").inner_text())
    assert second.locator("figure").evaluate("(each) => getComputedStyle(each).opacity") == "1"
    for label in page.locator(".edge.shared").all():
        assert label.text_content() in label.locator("xpath=ancestor::li").locator("ul").inner_text()

    find(page, "bold ONERROR")
    expect(page.locator("h2")).to_have_text(HTML)
    assert (page.locator("img, b").count(), page.title()) == (0, "graphrec")
    page.get_by_role("link", name="Start a basket").press("Enter")
    page.locator("ol a").first.press("Enter")
    expect(page.locator(".step")).to_have_count(2)
    for fragment in ("user=nobody", "item=nothing", "page=/nowhere"):
        page.goto(f"{http.base_url}#{fragment}")
        expect(page.locator(".notice")).to_contain_text(fragment[5:])


def test_a_visit_grows_by_one_page_and_can_start_again(page, http):
    signed_in(page, http)
    find(page, "sowing")
    expect(page.get_by_role("heading", name="Similar to Sowing")).to_be_visible()
    page.locator("ol a").first.dblclick(delay=60)
    expect(page.locator(".step")).to_have_count(2)
    assert page.url.count("session=") == 2
    check_legible(page, "visit")
    page.get_by_role("link", name="Start again").click()
    expect(page.locator("h2")).to_have_text("Overview")


def test_a_failure_replaces_the_old_answer_and_can_be_tried_again(page, http):
    signed_in(page, http, "#user=7")
    held = []
    failures = {
        "does not answer": lambda route: route.abort(),
        "(502)": lambda route: route.fulfill(status=502, body="<h1>Bad"),
    }
    for k, (message, fail) in enumerate(failures.items()):
        page.route("**/paths?*", lambda route: held.append(route))
        page.goto(f"{http.base_url}#item={k + 5}")
        expect(page.locator("main")).to_have_text("Loading…")
        eventually(lambda: page.wait_for_timeout(10) or held)
        fail(held.pop())
        expect(page.get_by_role("alert")).to_contain_text(message)
        page.unroute("**/paths?*")
        page.get_by_role("button", name="Try again").press("Enter")
        expect(page.get_by_role("heading", name="Similar")).to_be_visible()
    page.evaluate(
        "() => { const usual = AbortSignal.timeout; AbortSignal.timeout = () => usual.call(AbortSignal, 50) }"
    )
    page.route("**/paths?*", lambda route: None)
    page.goto(f"{http.base_url}#item=9")
    expect(page.get_by_role("alert")).to_contain_text("too long")


def test_the_apis_page_sends_a_request_with_the_token(page, http):
    page.goto(f"{http.base_url}docs")
    page.get_by_role("button", name="Authorize").click()
    page.locator(".auth-container input").fill(TOKEN)
    page.locator(".auth-btn-wrapper .authorize").click()
    page.locator(".btn-done").click()
    page.locator('.opblock-get [data-path="/trending"]').click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"source": "trending"')


def test_the_box_on_another_origin(page, http, shop):
    placement = f"width {page.viewport_size['width']}"
    (shop.folder / "index.html").write_text(
        f"""<script src="{http.base_url}box.js" async></script>
        <graphrec-box id="pages" page="/guides/sowing/" n="3" placement="{placement}"><h2>Read next</h2></graphrec-box>
        <graphrec-box id="films" kind="similar" item="22" n="9" link="/film/{{id}}"></graphrec-box>
        <graphrec-box id="odd" item="22" category="Odd"></graphrec-box>
        <graphrec-box id="broken" category="none"><h2>More</h2></graphrec-box>"""
    )
    page.goto(shop.origin)
    expect(page.locator("#pages a")).to_have_count(3)
    expect(page.locator("#odd span")).to_have_text(HTML)
    assert page.locator("#films a").first.get_attribute("href").startswith(f"{shop.origin}/film/")
    expect(page.locator("#broken h2")).to_be_hidden()
    page.locator("#pages a").first.press("Enter")

    def counts():
        return [
            (each["shown"], each["clicked"])
            for each in http.get("/status").json()["placements"]
            if each["placement"] == placement
        ]

    eventually(lambda: page.wait_for_timeout(10) or counts() == [(1, 1)])
