"""The loader scripts, on small generated files and on the public sets."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from graphs import ids, rows, shell

import graphrec
from graphrec import sample

LOADERS = Path(__file__).parent.parent / "loaders"
YAHOO = {
    "trainIdx1.firstLines.txt": "0|1\n10\t90\t4000\t23:59:10\n",
    "trainIdx1.txt": "0|3\n10\t90\t4000\t23:59:10\n20\t0\t4001\t00:00:05\n40\t50\t4001\t00:01:00\n"
    "1|2\n11\t70\t10\t12:00:00\n10\t80\t11\t12:00:00\n",
    "trackData1.txt": "10|20|30|40|41\n11|None|None\n",
    "albumData1.txt": "20|30|40\n",
    "artistData1.txt": "30\n",
    "genreData1.txt": "40\n41\n",
}


def loader(name, *arguments):
    command = [sys.executable, LOADERS / f"{name}.py", *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True)


def test_movielens_gives_the_same_lists_by_script_shell_and_python_on_both_databases(
    data, neo4j_address, tmp_path
):
    lists, release = [], shutil.copytree(data / "ml-100k", tmp_path / "ml-100k")
    (release / "u.data").write_text("".join((release / "u.data").read_text().splitlines(True)[:5000]))
    for address in (tmp_path / "films.graph", neo4j_address):
        assert "5,000 added" in loader("movielens", release, "--db", address).stdout
        printed = shell("recommend", "--user", 196, "--format", "json", "--db", address).stdout
        with graphrec.open(address, read_only=True) as g:
            assert [row["id"] for row in json.loads(printed)] == ids(g.recommend(196))
            lists.append(g.recommend_many())
    assert len(lists[0]) == 10 * lists[0]["user"].nunique() > 3000
    assert lists[0].equals(lists[1])


def test_a_csv_release_from_its_zip(data, tmp_path):
    shutil.copytree(data / "ml-latest-small", tmp_path / "unpacked/ml-latest-small")
    archive = shutil.make_archive(tmp_path / "release", "zip", tmp_path / "unpacked")
    assert loader("movielens", archive, "--no-build", "--db", tmp_path / "g").returncode == 0
    with graphrec.open(tmp_path / "g") as g:
        assert (g.info()["ratings"], g.info()["items"]) == (100_836, 9742)


def test_a_release_with_double_colons(tmp_path):
    (tmp_path / "ratings.dat").write_text("1::7::5::978300760\n")
    (tmp_path / "movies.dat").write_bytes("7::Léon: Part 2 (1994)::Crime|Drama\n".encode("latin-1"))
    assert loader("movielens", tmp_path, "--db", tmp_path / "g").returncode == 0
    with graphrec.open(tmp_path / "g") as g:
        found = rows(g, "MATCH ()-[r:RATED]->(i)-[:HAS_ATTRIBUTE]->(a) RETURN r.rating, i.title, a.value")
        assert found == [(5, "Léon: Part 2 (1994)", "1994")]


def test_yahoo_music_keeps_its_hierarchy(address, tmp_path):
    for name, text in YAHOO.items():
        (tmp_path / name).write_text(text)
    assert loader("yahoo_music", tmp_path, "--model", "htcf", "--db", address).returncode == 0
    with graphrec.open(address) as g:
        assert rows(g, "MATCH (:Item {id: '10'})-[:IN_CATEGORY]->(c) RETURN c.id ORDER BY c.id") == [
            (f"genre {genre}/artist 30/album 20",) for genre in (40, 41)
        ]
        assert rows(g, "MATCH ()-[r:RATED]->(:Item {id: '20'}) RETURN r.rating, r.time") == [
            (0, 4001 * 86_400 + 5)
        ]
        assert "20" in ids(g.similar(10))


def test_access_logs_with_a_site(tmp_path):
    (tmp_path / "access.log").write_text(sample.access_log(50))
    (tmp_path / "guides.html").write_text("<title>Guides</title>")
    result = loader("access_logs", tmp_path / "access.log", "--site", tmp_path, "--db", tmp_path / "g")
    assert "Built default" in result.stdout


@pytest.mark.parametrize(
    ("name", "message"),
    [("movielens", "not a MovieLens"), ("yahoo_music", "cut short"), ("access_logs", "a folder")],
)
def test_a_bad_source_gives_one_message_and_no_graph(tmp_path, name, message):
    for file, text in (YAHOO | {"trainIdx1.txt": "0|2\n10\t90\n"}).items():
        (tmp_path / file).write_text(text)
    result = loader(name, tmp_path, "--db", tmp_path / "g")
    assert (result.returncode, result.stderr.count("\n"), (tmp_path / "g").exists()) == (1, 1, False)
    assert message in result.stderr
