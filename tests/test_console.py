import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from graphs import ids, line, load_films, load_site, rows, shell, table
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from shapes import Shape

import graphrec
from graphrec.cli.console import COMMANDS, Console
from graphrec.cli.options import Format
from graphrec.cli.prompt import Completions, finished
from graphrec.cli.syntax import literal, statements

MANUAL = (Path(__file__).parent.parent / "docs/console.md").read_text()
ODD_IDS = ["a b", "O'Brien", 'say "hi"', "\\", "\\u0027'}) //", "$item; :RATED", "x\ny\x1b[2J", "é😀", "1.50"]


@pytest.fixture
def typed(capsys):
    """What the console prints for a script: parsed JSON, unless a table is asked for."""

    def typed(g, script, form=Format.json):
        capsys.readouterr()
        assert all(map(Console(g, {}, False, form).run, statements(script)))
        output = capsys.readouterr().out
        return json.loads(output) if form is Format.json else output

    return typed


@pytest.fixture(scope="module")
def films():
    with graphrec.open() as g:
        load_films(g).build()
        yield g


def test_a_script_splits_at_semicolons_outside_quotes_and_comments():
    script = '// a\n:param a=1\nRETURN \';\' // one; two\n, `a;b`; /* ; */ RETURN "\\";";\n// end'
    assert list(statements(script)) == [
        ":param a=1",
        "RETURN ';' // one; two\n, `a;b`",
        '/* ; */ RETURN "\\";"',
    ]


def test_enter_runs_only_what_is_finished():
    done = [
        "",
        ":schema",
        "quit",
        "RETURN 1;",
        "RETURN 1; // so",
        "similar_items item=2",
        ":param a=1\nRETURN 1;",
    ]
    open_ended = ["RETURN 1", "RETURN ';", "RETURN 1 // ;", ":param a=1\nRETURN 1", "RETURN 1; RETURN 2"]
    assert [each for each in done + open_ended if finished(each)] == done


def test_the_console_is_read_only_unless_asked(address):
    with graphrec.open(address) as g:
        g.load_ratings(table("user item", (1, 2)))
    refused = shell("cypher", "--db", address, "MATCH (n:Item) DETACH DELETE n")
    assert (refused.returncode, "--write" in refused.stderr) == (1, True)
    shell("cypher", "--write", "-p", "title=Two", "--db", address, "MATCH (n:Item) SET n.title = $title")
    assert "Two" in shell("cypher", "--db", address, text=":param user=1\n:run user_ratings").stdout


def test_timing_stays_out_of_the_results(tmp_path):
    graphrec.open(tmp_path / "graphrec.graph").close()
    result = shell("cypher", "UNWIND [1, 2] AS k RETURN k", "--format", "csv", cwd=tmp_path)
    assert result.stdout == "k\n1\n2\n"
    assert re.fullmatch(r"2 rows in [\d,]+ ms\n", result.stderr)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (":why 1", ":why USER ITEM"),
        (":why 1 'The Last", "not closed"),
        (":why 1 'The Last Signal'", "no item or page 'The Last Signal'"),
        (":wy", "not a command"),
        ("simlar_items", "Did you mean similar_items"),
        (":show nothing", ":list"),
        ("bought_both first=1", "needs second"),
        (":run similar_items 21", "NAME=VALUE"),
        ("similar_items item=[1]", "item: an id is text or a number"),
    ],
)
def test_a_mistake_is_told_how_to_put_it_right(films, typed, script, message):
    with pytest.raises(graphrec.InputError, match=message):
        typed(films, script)


def test_an_integer_that_neo4j_cannot_take_is_an_error(neo4j_address, typed):
    with graphrec.open(neo4j_address) as g:
        with pytest.raises(graphrec.InputError, match="Quote it"):
            typed(g, f":param n={10**20}\nRETURN $n AS n")
        assert typed(g, f":param n => '{10**20}'\nRETURN $n AS n") == [{"n": str(10**20)}]


def test_a_table_shortens_paths_and_vectors_and_json_does_not(films, typed):
    query = "MATCH p = (:Item {id: '1'})-[:IN_CATEGORY]->() RETURN p, nodes(p)[0] AS item"
    vector = typed(films, query)[0]["item"]["rating_vector"]
    shown = typed(films, query, Format.table)
    assert "(The Last Orbit)--(Sci-Fi/Space)" in shown
    assert f'"rating_vector": "<{len(vector)} numbers>"' in shown


def test_the_list_holds_the_manuals_queries_and_no_others(films, typed):
    section = MANUAL.split("\n## Ready queries")[1].split("\n## ")[0]
    documented = re.findall(r"\w+", " ".join(re.findall(r"(?m)^\| (`.*?) \|", section)))
    listed = {row["name"]: row for row in typed(films, ":list")}
    assert sorted(listed) == sorted(documented)
    assert listed["bought_both"]["parameters"] == ["first", "second"]
    assert all(row["answers"].endswith(".") for row in listed.values())
    internal = list((Path(__file__).parent.parent / "cypher/internal").glob("*.cypher"))
    assert {file.read_text()[:3] for file in internal} == {"// "}


def test_ready_queries_read_ids_as_recommend_does(g, typed, tmp_path):
    g.load_events(table("user item event", (7, 1, "purchase"), (7, "1.50", "purchase")))
    load_site(g, tmp_path, visits=30)
    assert len(g.cypher("user_events", user=7)) == len(g.cypher("user_events", user=7.0)) == 2
    assert typed(g, "bought_both first=1 second=1.50") == [{"people": 1}]
    onward = typed(g, "next_pages page=/guides")
    assert onward == [], "no page is known to be public before a build"
    g.build()
    for name in ("next_pages", "similar_pages"):
        expected = g.cypher(name, page="/guides").to_dict("records")
        assert expected
        for url in ("https://www.example.com/guides/?utm_source=x#top", "/guides/index.html", "/%67uides"):
            assert (
                g.cypher(name, page=url).to_dict("records") == typed(g, f":run {name} page={url}") == expected
            )


@pytest.mark.parametrize(
    "shape", [Shape(), Shape(groups="visits"), Shape(groups="visits", events="typed")], ids=str
)
def test_the_sketch_recommends_from_a_shops_events(shape):
    with graphrec.open() as g:
        shape.load(g).build()
        shared = 0
        for user in (users := ["u0", "u2", "u3", "u5", "u6"]):
            found = set(g.cypher("recommend_items", user=user)["item"])
            assert len(found) == 10
            assert not found & set(g.cypher("user_events", user=user)["item"])
            shared += len(found & set(ids(g.recommend(user=user))))
        # Ten of the 90 items, picked at random, would share about one.
        assert shared / len(users) > 4


def test_the_schema_counts_everything_and_finds_late_kinds_of_edge(g, typed):
    g.load_events(table("session item event", *((k // 10, k % 50, "view") for k in range(1200))))
    g.load_events(table("user page event", ("ann", "/a", "view")))
    g.load_ratings(table("user item rating", ("ann", 1, 4)))
    g.load_items(table("item price", (1, 2.5)))
    found = {row.pop("name"): row for row in typed(g, ":schema")}
    assert found["Item"] == {
        "kind": "node",
        "count": 50,
        "from": [],
        "to": [],
        "properties": ["id", "origins", "price"],
    }
    assert "GraphrecItem" not in found
    assert [found["VISITED"][key] for key in ("count", "from", "to")] == [
        1201,
        ["Session", "User"],
        ["Item", "Page"],
    ]
    assert "rating" in found["RATED"]["properties"]
    assert sum(row["count"] for row in found.values() if row["kind"] == "edge") == len(g.to_networkx().edges)


def test_the_console_beside_a_hosts_own_names(neo4j_address, typed):
    with graphrec.open(neo4j_address) as g:
        g.cypher(
            "CREATE (:User {login: 'x'})-[:RATED {stars: 1}]->(:Item)-[:`HAS CARD`]->(:`a``b`:`c\\u005Cu0060`)",
            write=True,
        )
        load_films(g, users=10).build()
        found = {row["name"]: row for row in typed(g, ":schema")}
        counts = [found[name]["count"] for name in ("User", "GraphrecUser", "Category", "RATED", "a`b")]
        assert counts == [1, 10, g.info()["categories"], 1, 1]
        assert found["HAS CARD"]["to"] == ["a`b", "c\\u0060"]
        assert (found["RATED"]["properties"], found["GRAPHREC_RATED"]["from"]) == (
            ["stars"],
            ["GraphrecUser"],
        )
        assert completed(g, "MATCH ()-[:has") == ["`HAS CARD`", "HAS_ATTRIBUTE"]

        shown = typed(g, ":show user_ratings", Format.table)
        assert g.cypher(shown, user="1").equals(rated := g.cypher("user_ratings", user=1))
        assert len(rated) > 10
        paths = typed(g, f":why 1 {g.recommend(user=1)[0].id}")["paths"]
        assert {path.partition(" ")[0] for path in paths} == {"(1)-[:GRAPHREC_RATED"}


def completed(g, text):
    found = Completions(g, COMMANDS, ["limit"]).get_completions(Document(text), CompleteEvent())
    return [each.text for each in found]


def test_completion_offers_what_fits_the_place(g):
    load_films(g, users=2)
    for text, expected in {
        ":s": ["schema", "show"],
        ":run user_": ["user_events", "user_ratings"],
        "RETURN 1; popu": ["popular_items"],
        "bought_both first=1 ": ["second="],
        "MATCH (i:it": ["Item"],
        "MATCH (n) WHERE n:Us": ["User"],
        "MATCH (i)<-[r:R": ["RATED"],
        "MATCH (i)\n-[:RATED|I": ["IN_CATEGORY"],
        "MATCH (i) RETURN i.tit": ["title"],
        "RETURN $": ["limit"],
        "MATCH (i {id:I": [],
        "RETURN 'a:I": [],
        ":why 1:I": [],
    }.items():
        assert completed(g, text) == expected, text


def test_why_gives_the_place_and_the_reasons_of_recommend(films, typed):
    for n, rank in ((10, 3), (100, 40)):
        result = films.recommend(user=1, n=n)[rank - 1]
        why = typed(films, f":why 1 {result.id}")
        assert (why["rank"], why["score"]) == (rank, result.score)
        assert [tuple(each.values()) for each in why["reasons"]] == [
            (each.kind, each.via, each.support, each) for each in result.reasons
        ]
        assert f"{result.title} ({result.id}) is number {rank}" in why["standing"]
    seen = films.cypher("user_ratings", user=1).iloc[0]
    why = typed(films, f":why 1 {seen['item']}")
    assert (why["rank"], "already taken" in why["standing"]) == (None, True)
    assert why["paths"][0] == f"(1)-[:RATED {{rating: {seen.rating:g}}}]->({seen.title})"
    why = typed(films, ":why nobody 1")
    assert (why["source"], why["paths"]) == ("fallback:popularity", [])
    assert "There is no user nobody" in why["standing"]


def test_why_names_what_keeps_an_item_out(g, typed):
    g.load_ratings(table("user item", (1, "a"), (2, "a"), (2, "b"), (2, "c")))
    g.load_items(table("item price status", ("a", 5, "active"), ("b", 30, "active"), ("c", 5, "draft")))
    g.build()
    g.rules(where="price<20", deny="b")
    assert typed(g, ":why 1 b")["standing"].endswith(
        "the rules deny it, and it does not meet the rule price<20."
    )
    assert typed(g, ":why 1 c")["standing"].endswith("every list: its catalogue hides it.")


def test_why_names_the_variant_that_stands_in_an_items_place(typed):
    with graphrec.open() as g:
        g.load_ratings(table("user item", (1, "shoe S"), (2, "shoe S"), (2, "sock S"), (3, "sock S")))
        g.load_items(
            table("item item_group_id", *((f"{k} {size}", k) for k in ("shoe", "sock") for size in "SM"))
        )
        g.build()
        assert typed(g, ":why 1 'shoe M'")["standing"].endswith("they have taken another variant, shoe S.")
        assert typed(g, ":why 1 'sock M'")["standing"].endswith("it has another variant, sock S.")


def test_why_says_when_an_item_is_far_down(typed):
    with graphrec.open() as g:
        g.load_ratings(table("user item", (1, 0), (2, 0), (2, 1)))
        g.load_items(table("item", *((k,) for k in range(1100))))
        g.build()
        last = g.recommend(user=1, n=2000)[-1].id
        assert "not among the first 1,000" in typed(g, f":why 1 {last}")["standing"]


def test_why_draws_every_kind_of_stored_path(g, typed):
    g.load_events(
        table(
            "user order item time",
            ("ann", 1, "cup", 1.7e9),
            ("ann", 2, "cup", 1.8e9),
            ("ann", 2, "saw", 1.8e9),
        )
    )
    g.load_events(table("user item event", ("ann", "jug", "dislike"), ("bob", "pot", "purchase")))
    kinds = (
        ("cup", "Home/Tea/Cups", "Acme"),
        ("pot", "Home/Tea/Pots", "Acme"),
        ("jug", "Home/Tea/Pots", "Acme"),
    )
    g.load_items(table("item category brand", *kinds, ("saw", "Tools", "Bolt")))
    mine = "(ann)-[:STARTED]->(order:2)-[:BOUGHT]->"
    facts = [
        f"{mine}(cup)-[:HAS_ATTRIBUTE]->(brand Acme)<-[:HAS_ATTRIBUTE]-(pot)",
        f"{mine}(cup)-[:IN_CATEGORY]->(Home/Tea/Cups)-[:SUBCATEGORY_OF]->(Home/Tea)"
        "<-[:SUBCATEGORY_OF]-(Home/Tea/Pots)<-[:IN_CATEGORY]-(pot)",
    ]
    unbuilt = typed(g, ":why ann pot")
    assert ("Run build" in unbuilt["standing"], unbuilt["paths"]) == (True, facts)

    g.load_events(table("user order item time", ("cy", 3, "pot", 1.7e9), ("cy", 4, "saw", 1.8e9)))
    g.build()
    g.cypher(
        "MATCH (a:Item {id: 'saw'}), (b:Item {id: 'pot'}) CREATE (a)-[:BOUGHT_WITH {build: 99, weight: 1.0}]->(b)",
        write=True,
    )
    stored = rows(
        g,
        "MATCH (a:Item)-[e]->(b:Item) WHERE e.build = 1 RETURN a.id, type(e), b.id",
    )
    built = [f"{mine}({a})-[:{type}]->(pot)" for a, type, b in stored if a in ("cup", "saw") and b == "pot"]
    assert len(built) > 1
    paths = [re.sub(r" \{weight.*?\}", "", path) for path in typed(g, ":why ann pot")["paths"]]
    assert sorted(paths) == sorted([*facts, *built, f"{mine}(saw)<-[:LEADS_TO]-(pot)"])


def test_the_printed_query_finds_the_paths_whatever_the_ids_hold(g, typed):
    g.load_events(table("user item", *((id, "own") for id in ODD_IDS)))
    g.load_items(table("item category", *((id, "Tea") for id in ("own", *ODD_IDS))))
    for id in ODD_IDS:
        printed = typed(g, f":why {literal(id)} {json.dumps(id)}", Format.table)
        assert "\x1b" not in printed
        [row] = typed(g, next(statements(printed)))
        nodes = [node["id"] for part in ("mine", "onward", "back") for node in row[part]["nodes"]]
        assert nodes == [id, "own", "own", "Tea", id, "Tea"]
    assert typed(g, ":why O'Brien 1.50;")["item"] == "1.50"


def test_why_explains_pages_beside_items(g, typed, tmp_path):
    load_site(load_films(g, users=5), tmp_path, visits=30)
    (tmp_path / "more.log").write_text(
        line("192.0.2.251", 0, "/guides/sowing") + line("192.0.2.251", 9, "/mine")
    )
    g.load_logs(tmp_path / "more.log")
    g.build()
    [(user,)] = rows(g, "MATCH (:Page {id: '/mine'})<--(s:Session) MATCH (s)<--(u) RETURN u.id")
    why = typed(g, f":why {user} https://example.com/guides/watering/")
    assert (why["item"], why["rank"] <= 10) == ("/guides/watering", True)
    assert "/guides/sowing" in [reason["via"] for reason in why["reasons"]]
    assert any(path.endswith("-[:VISITED]->(Sowing)-[:LINKS_TO]->(Watering)") for path in why["paths"])
    assert "private" in typed(g, f":why {user} /mine")["standing"]


def test_why_takes_more_paths_than_one_pattern_of_the_embedded_engine_holds(typed):
    with graphrec.open() as g:
        g.load_events(table("user order item", *((1, k // 100, k % 100) for k in range(66_000))))
        g.load_items(table("item category", (0, "Tea"), ("new", "Tea")))
        assert len(typed(g, ":why 1 new")["paths"]) == 1


def differences(columns):
    """The code in each row of the manual's table of that many columns."""
    section = MANUAL.split("## Where the embedded engine differs")[1]
    cells = [re.split(r"(?<!\\)\|", row)[1:-1] for row in re.findall(r"(?m)^\| `(?!RETURN`).*", section)]
    found = [
        [cell.strip().strip("`").replace("\\|", "|") if cell.startswith(" `") else None for cell in row]
        for row in cells
        if len(row) == columns
    ]
    assert found
    return found


def test_the_engines_differ_as_the_manual_says(neo4j_address):
    with graphrec.open() as embedded, graphrec.open(neo4j_address) as neo4j:
        for g in (embedded, neo4j):
            g.load_ratings(table("user item", (1, 2)))

        def both(query, **parameters):
            return [rows(g, query, **parameters)[0][0] for g in (embedded, neo4j)]

        for expression, here, there, portable in differences(4):
            assert list(map(json.dumps, both(f"RETURN {expression} AS x"))) == [here, there]
            assert not portable or both(f"RETURN {portable} AS x") == [json.loads(there)] * 2
        for query, portable in differences(2):
            with pytest.raises(graphrec.DatabaseError):
                embedded.cypher(query)
            assert both(portable) == [rows(neo4j, query)[0][0]] * 2
        assert both("MATCH (i:Item {id: 2}) RETURN count(i)") == [1, 0]
        assert both("UNWIND $list AS x RETURN x = 0.1 AS same", list=[0.1]) == [False, True]
        assert both("RETURN [$list[0], size($list)] AS x", list=[0.5]) == [[None, None], [0.5, 1]]
        assert [type(each[0]) for each in both("MATCH (i:Item) RETURN [i] + [] AS list")] == [int, dict]
        assert both("MATCH ()-[edge]->() RETURN edge:RATED AS rated") == [None, True]

        embedded.load_ratings(table("user item", *((k, 2) for k in range(300))))
        with pytest.raises(graphrec.DatabaseError, match="failed on this query"):
            embedded.cypher("MATCH (a)-->(x)<--(b) RETURN count(b)")
        assert rows(embedded, "MATCH (a)-->(x) MATCH (x)<--(b) WHERE a <> b RETURN count(b)") == [
            (300 * 299,)
        ]


@contextmanager
def terminal(folder):
    """A console on a terminal, and a function that types and then waits for a pattern on the screen."""
    with graphrec.open(folder / "graphrec.graph") as g:
        g.load_ratings(table("user item", (1, 2)))
    ours, theirs = pty.openpty()
    environment = os.environ | {"XDG_STATE_HOME": str(folder), "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    command = [sys.executable, "-m", "graphrec", "cypher"]
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, cwd=folder, env=environment
    ) as console:
        os.close(theirs)

        def expect(keys, pattern):
            os.write(ours, keys.encode())
            screen = ""
            while not re.search(pattern, screen, re.S):
                screen += os.read(ours, 4096).decode(errors="replace")

        try:
            expect("", "cypher>")
            yield console, expect
        finally:
            console.kill()
            os.close(ours)


def test_the_console_on_a_terminal(tmp_path):
    with terminal(tmp_path) as (console, expect):
        expect(":param k=41\r", "\n.*cypher>")
        expect("MATCH (i:It\t", "em")
        expect(")\r", r"\.\.\.>")
        expect("RETURN count(i) + $k AS answer;\r", "42.*1 row in.*cypher>")
        expect("nonsense;\r", "Error.*cypher>")
        expect("UNWIND range(1, 201) AS k RETURN k;\r", "201 rows.*the first 200.*cypher>")
        expect(":quit\r", "")
        assert console.wait(60) == 0
    assert "+MATCH (i:Item)\n+RETURN count" in (tmp_path / "graphrec/cypher_history").read_text()


def test_an_endless_query_on_a_file_can_be_stopped(tmp_path):
    with terminal(tmp_path) as (console, expect):
        endless = (
            "RETURN reduce(s = 0, a IN range(1, 99999) | reduce(t = s, b IN range(1, 99999) | t + b % 2));"
        )
        expect(f"RETURN 1; {endless}\r", "1 row in")
        time.sleep(1)
        console.send_signal(signal.SIGINT)
        assert console.wait(20) == -signal.SIGINT
