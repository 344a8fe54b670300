import csv
import io
import json
import re
import sys
from pathlib import Path

import pytest
from graphs import contents, ids, load_films, shell, table
from neo4j_server import free_port

import graphrec
from graphrec import cli, sample


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """The shell within this process, which is quicker. Answers with stdout, or with the message of a failure."""
    monkeypatch.chdir(tmp_path)

    def run(command, *more, fails=False):
        monkeypatch.setattr(sys, "argv", ["graphrec", *command.split(), *map(str, more)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        assert bool(ended.value.code) == fails, ended.value.code
        output = capsys.readouterr()
        return f"{ended.value.code}{output.err}" if fails else output.out

    return run


def test_from_files_to_recommendations(run, address, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHREC_DB", address)
    sample.ratings(40).to_csv("ratings.csv", index=False)
    sample.films().to_csv("films.csv", index=False)
    (tmp_path / "access.log").write_text(sample.access_log(120))
    assert "0 skipped" in run("load ratings ratings.csv")
    assert (
        json.loads(run("load items films.csv --categories genres --attributes year --format json"))[0]["read"]
        == 120
    )
    assert "asset" in run("load logs access.log")
    assert "Built default" in run("build")
    run("build --model htcf --k 30 --lambda 0.5 --set neighbours=20")

    def listed(command):
        return [row["id"] for row in json.loads(run(command + " --format json"))]

    with graphrec.open(address, read_only=True) as g:
        assert g.info()["models"]["items"]["settings"]["htcf"]["lambda_"] == 0.5
        assert listed("recommend --user 1 -n 3 --category Drama") == ids(
            g.recommend(user=1, n=3, category="Drama")
        )
        assert listed("recommend --history 21=5 --history 3") == ids(g.recommend(history={21: 5, 3: None}))
        assert listed("recommend --session / --session /guides") == ids(g.recommend(session=["/", "/guides"]))
        assert listed("similar 21 --deny 22") == ids(g.similar(21, deny=22))
        assert listed("similar --page /guides/sowing") == ids(g.similar(page="/guides/sowing"))
        assert json.loads(run("predict 1 2 --format json"))[0]["prediction"] == g.predict(1, 2)
        assert run("recommend --all -n 2 --format csv") == g.recommend_many(n=2).to_csv(
            index=False, lineterminator="\n"
        )
    assert "you rated" in run("recommend --user 1")
    assert run("predict --pairs ratings.csv --format csv").startswith("user,item,time,prediction")
    assert "±" in run("evaluate ratings --models htcf,ubcf --folds 2 --set k=5")
    assert "Best of 2" in run(
        "tune ratings --set k=[2,20] --set alpha=0.3 --set lambda=0.2 --set omega=0 --save"
    )
    assert "Erased users: 1" in run("forget --user 1")
    run("export out.graphml --item 21")
    run("backup saved")
    run("restore saved --db copy.graph")
    assert json.loads(run("info --db copy.graph --format json")) | {"database": ""} == json.loads(
        run("info --format json")
    ) | {"database": ""}


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("userId;movieId;Rating;Timestamp\r\n007;NA;4,5;2024-04-03T00:00:00Z\r\n\r\n".encode("utf-8-sig"), ""),
        (b"007::NA::4.5::1712102400000\n", ""),
        (b"Export of ratings\n\nuser\titem\trating\ttime\n007\tNA\t4.5\t03/04/2024\n", "--day-first"),
        ("wer,was,note,wann,größe\n007,NA,4.5,2024-04-03 02:00+02:00,x\n".encode("cp1252"),
         "--encoding cp1252 --columns user=wer,item=was --columns rating=note --columns time=4"),
        (b'{"user": "007", "item": "NA", "rating": 4.5, "time": 1712102400}\n', ""),
        (b"user,item,rating,time\n007,NA,4.5,1712102400\n8,9,high,1712102400\n", "--skip-bad-rows"),
    ],
)  # fmt: skip
def test_files_as_people_have_them(run, tmp_path, content, options):
    (tmp_path / "ratings.txt").write_bytes(content)
    if options:
        assert options.split()[0] in run("load ratings ratings.txt", fails=True)
    run(f"load ratings ratings.txt {options}")
    assert (
        run("cypher user_ratings -p user=007 --format csv")
        == "item,title,rating,time\nNA,,4.5,1712102400.0\n"
    )


def test_mistakes_give_one_message_and_change_nothing(address, tmp_path):
    with graphrec.open(address) as g:
        before = contents(load_films(g, users=2))
    (tmp_path / "good.csv").write_text("user,item,rating\n9,9,5\n")
    (tmp_path / "bad.csv").write_text("user,rating\n1,5\n")
    for arguments, message in (
        (["load", "ratings", "good.csv", "absent.csv", "--db", address], "absent.csv"),
        (["load", "ratings", "bad.csv", "--db", address], "no item column"),
        (["build", "--db", "flims.graph"], "no graph at flims.graph"),
    ):
        result = shell(*arguments, cwd=tmp_path)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
        assert message in result.stderr
    with graphrec.open(address) as g:
        assert contents(g) == before
    assert not list(tmp_path.glob("flims*"))


def test_a_wrong_password_and_an_absent_server(server):
    for db, message in (
        (server.url, "refused"),
        (f"neo4j://neo4j:hunter2@127.0.0.1:{free_port()}", "Cannot reach"),
    ):
        result = shell("info", env={"NEO4J_PASSWORD": "hunter2", "GRAPHREC_DB": db})
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert message in result.stderr
        assert "hunter2" not in result.stdout + result.stderr


def test_only_a_real_load_makes_a_graph(run, tmp_path):
    (tmp_path / "r.csv").write_text("user,item\n1,2\n")
    assert "dry run" in run("load ratings r.csv --dry-run")
    for command in (
        "info",
        "build",
        "recommend --user 1",
        "forget --user 1",
        "cypher :list",
        "restore nowhere",
        "load site nowhere",
    ):
        run(command, fails=True)
    assert not (tmp_path / "graphrec.graph").exists()


def test_users_text_stays_text(run):
    titles = ["=SUM(A1)", "@x", "-2+3", "[bold]x[/bold]\x1b[2J", "-5"]
    with graphrec.open("graphrec.graph") as g:
        g.load_items(table("item title", *enumerate(titles)))
    query = "MATCH (i:Item) RETURN i.title AS title ORDER BY i.id"
    printed = [row[0] for row in csv.reader(io.StringIO(run("cypher --format csv", query)))]
    assert printed[1:] == ["'=SUM(A1)", "'@x", "'-2+3", *titles[3:]]
    assert "[bold]x[/bold]\\x1b[2J" in run("cypher", query)
    assert [row["title"] for row in json.loads(run("cypher --format json", query))] == titles


def test_a_query_from_the_shell_imports_no_tables_or_servers(tmp_path):
    with graphrec.open(tmp_path / "graphrec.graph") as g:
        load_films(g).build()
    result = shell("recommend", "--user", 1, cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = set(re.findall(r"\| +(\w+)$", result.stderr, re.M))
    assert "grafeo" in imported
    assert not imported & {"pandas", "networkx", "neo4j", "fastapi", "matplotlib"}


def test_a_shops_lists_and_rules(run, address, monkeypatch):
    monkeypatch.setenv("GRAPHREC_DB", address)
    assert "orders held both" in run("demo --shop --db", address)
    shown = run("rules --boost category=Home:1.5 --boost price<5=2 --per-category 1")
    assert shown.split()[2::2] == ["where", "deny", "per_category", "boost", "boost"]

    def listed(command):
        return [row["id"] for row in json.loads(run(f"{command} --format json"))]

    with graphrec.open(address, read_only=True) as g:
        assert g.rules()["boost"] == {"category=Home": 1.5, "price<5": 2}
        for command, results in {
            "recommend --basket MEA-01 --basket MEA-06 --where price<20": g.recommend(
                basket=["MEA-01", "MEA-06"], where="price<20"
            ),
            "recommend --repeats only --user c2": g.recommend("c2", repeats="only"),
            "recommend --repeats --user c2": g.recommend("c2", repeats=True),
            "trending --category Tea --per-category 2": g.trending(category="Tea"),
            "audience MEA-08 -n 5 --repeats false": g.audience("MEA-08", 5, repeats=False),
            "similar MEA-01 --where brand!=Acme": g.similar("MEA-01", where="brand!=Acme"),
        }.items():
            assert listed(command) == ids(results) != []
    run("recommend --all -n 1 --output lists.jsonl")
    run("similar --all --together -n 1 --no-reasons -o neighbours.csv")
    assert json.loads(Path("lists.jsonl").read_text().splitlines()[0])["reasons"]
    assert Path("neighbours.csv").read_text().startswith("item,neighbour,rank,score,source\n")
    for command, cause in {
        "recommend --user c1 -o a.csv": "--output goes with --all",
        "recommend --basket MEA-01,MEA-06": "several ids",
        "recommend --user c1 --repeats=never": "'only'",
        "rules --boost category=Home": "a factor",
        "export lists.csv": "--all --output",
    }.items():
        assert cause in run(command, fails=True)
    assert "where" not in run("rules --where", "")
    assert run("rules --clear") == "No rule is in force.\n"


def test_the_demo_shows_films_a_site_and_a_shop():
    output = shell("demo").stdout
    assert all(words in output for words in ("generated", "you rated", "/guides/", "orders held both"))
