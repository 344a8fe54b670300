"""Runs the manual's examples, each page in order in a folder of its own, on the generated sample."""

import re
import shlex
from pathlib import Path

import pytest
from graphs import load_films, load_site
from serving import serving
from typer.testing import CliRunner

import graphrec
from graphrec import sample
from graphrec.cli import app

ROOT = Path(__file__).parent.parent
PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
}
NEO4J = "neo4j://localhost:7687"


def blocks(text, *languages):
    return re.findall(rf"(?ms)^```({'|'.join(languages)})\n(.*?)^```", text)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ratings = sample.ratings(60)
    ratings.set_axis(["userId", "movieId", "rating", "timestamp"], axis=1).to_csv("ratings.csv", index=False)
    ratings[["user", "item"]].set_axis(["session", "page"], axis=1).to_csv("clicks.csv", index=False)
    sample.films().to_csv("movies.csv", index=False)
    Path("access.log").write_text(sample.access_log(100))
    for page in sample.pages().itertuples():
        (home := Path("public_html" + page.url)).mkdir(parents=True, exist_ok=True)
        (home / "index.html").write_text(f"<title>{page.title}</title><p>{page.text}")
    return tmp_path


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if blocks(text, "python", "sh")])
def test_the_examples_run(page, folder, request):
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
    assert [len(g.cypher(code)) for _, code in blocks(PAGES["docs/neo4j.md"], "cypher")] == [5, 5, 5]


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
