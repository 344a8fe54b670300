"""Runs the manual's examples, each page in order in a folder of its own, on generated data."""

import re
import shlex
from pathlib import Path
from types import ModuleType

import pytest
from graphs import load_films, load_site
from serving import serving
from shapes import Shape
from typer.testing import CliRunner

import graphrec
from graphrec import sample
from graphrec.cli import app
from graphrec.models import METHODS
from graphrec.models.ranker import model

ROOT = Path(__file__).parent.parent
PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in (ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md")))
}
NEO4J = "neo4j://localhost:7687"


def blocks(text, *languages):
    return re.findall(rf"(?ms)^```({'|'.join(languages)})\n(.*?)^```", text)


def queries(heading):
    """The Cypher in one section of the page on the console."""
    section = PAGES["docs/console.md"].split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [code for _, code in blocks(section, "cypher")]


def write_shop():
    """The files of docs/shop.md, with the headers that it shows."""
    orders = sample.orders(60)
    orders.loc[orders.index % 50 == 49, "quantity"] = -1
    orders.set_axis(["OrderID", "CustomerID", "SKU", "Quantity", "OrderDate"], axis=1).to_csv(
        "orders.csv", index=False
    )
    sample.products().to_csv("products.csv", index=False)
    clicks = orders.set_axis(["session", "user", "sku", "event", "time"], axis=1)
    clicks.assign(event=clicks["event"].map({1: "cart"}).fillna("view")).to_csv("events.csv", index=False)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ratings = sample.ratings(60)
    ratings.set_axis(["userId", "movieId", "rating", "timestamp"], axis=1).to_csv("ratings.csv", index=False)
    ratings[["user", "item"]].set_axis(["session", "page"], axis=1).to_csv("clicks.csv", index=False)
    sample.films().to_csv("movies.csv", index=False)
    write_shop()
    Path("access.log").write_text(sample.access_log(100))
    for page in sample.pages().itertuples():
        (home := Path("public_html" + page.url)).mkdir(parents=True, exist_ok=True)
        (home / "index.html").write_text(f"<title>{page.title}</title><p>{page.text}")
    return tmp_path


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if blocks(text, "python", "sh")])
def test_the_examples_run(page, folder, request, monkeypatch):
    monkeypatch.setitem(
        METHODS, "bestsellers", METHODS["popularity"]
    )  # So that the example's is taken away again.
    if "Northwind" in PAGES[page]:
        request.getfixturevalue("northwind")
        monkeypatch.setenv("GRAPHREC_DB", request.getfixturevalue("neo4j_address"))
    for language, code in blocks(PAGES[page], "python", "sh"):
        if language == "python":
            exec(code, {})
            continue
        if NEO4J in code:
            code = code.replace(NEO4J, request.getfixturevalue("neo4j_address"))
        for line in code.replace("access.log*", "access.log").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert (program, result.exit_code) == ("graphrec", 0), result.output


def test_the_cookbook_answers(g, tmp_path):
    load_site(load_films(g, users=150), tmp_path)
    assert [len(g.cypher(code)) for code in queries("Cookbook")] == [5, 5, 5]


def test_cypher_reads_the_routes(g):
    Shape().load(g).build()
    assert [len(g.cypher(code)) for code in queries("Reading the routes")] == [5, 5, 5]


def test_cypher_confirms_the_reasons(g, tmp_path):
    load_site(Shape(catalogue="bare").load(g), tmp_path).build()
    lists = [g.recommend(history=[f"sku{k}"]) for k in range(30)]
    lists += [g.recommend(user=f"u{k}") for k in range(60)]
    lists += [g.recommend(session=[url]) for url in sample.pages()["url"]]
    given = [(each.id, reason) for results in lists for each in results for reason in each.reasons]
    sentences = "people who bought", "orders held both", "and later this"
    for words, code in zip(sentences, queries("Confirming a reason"), strict=True):
        cases = [(id, reason) for id, reason in given if words in reason][:5]
        assert cases, words
        for id, reason in cases:
            assert g.cypher(code, first=reason.via, second=id).iloc[0, 0] == reason.support


def test_the_changelogs_query_puts_untimed_ratings_in_the_order_of_their_rows(g):
    ratings = sample.ratings(5).drop(columns="time")
    g.load_ratings(ratings)
    [(_, code)] = blocks(PAGES["CHANGELOG.md"], "cypher")
    g.cypher(code, write=True)
    latest_first = ratings.query("user == '1'")["item"].tolist()[::-1]
    assert g.cypher("user_ratings", user="1")["item"].tolist() == latest_first


def test_the_routes_answer(tmp_path):
    with graphrec.open(tmp_path / "g.graph") as g:
        load_site(load_films(g), tmp_path).build()
    [(_, requests)] = blocks(PAGES["docs/serving.md"], "http")
    with serving(tmp_path / "g.graph") as http:
        assert {http.request(*line.split()).status_code for line in requests.splitlines()} == {200}


def test_every_verb_is_in_the_reference():
    verbs = [each.callback.__name__ for each in app.registered_commands]
    verbs += [name for name in dir(graphrec.Graph) if not name.startswith("_")]
    assert [verb for verb in verbs if not re.search(rf"`{verb}\b", PAGES["docs/reference.md"])] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / (file or Path(page).name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_example_route_is_learned_stored_and_used(monkeypatch):
    exec(blocks(PAGES["docs/extending.md"], "python")[0][1], vars(exits := ModuleType("exits")))
    monkeypatch.setattr(model, "ROUTES", (*model.ROUTES, exits))
    with graphrec.open() as g:
        Shape().load(g).build()
        assert g.cypher("MATCH (n:Item) RETURN sum(n.ranker_exits)").iloc[0, 0] > 0
        assert "ranker_input: exits" in g.cypher("MATCH (n:Model) RETURN n.numbers").iloc[0, 0]
        assert {each.source for each in g.recommend("u0")} == {"default"}
