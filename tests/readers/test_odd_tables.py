"""Tables of other shapes: each is read rightly, or refused with advice that works."""

import io
import json
import shlex
import uuid
import zipfile

import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from graphs import shell, table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from typer.testing import CliRunner

import graphrec
from graphrec.cli import app

RATED = {"user": "1", "item": "10", "rating": 4, "event": "rate"}
CSV = "user,item,rating\n1,10,4\n"


@pytest.fixture
def load(tmp_path):
    """The first row as the shell reports it."""

    def load(kind, content, options="", name="table"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        arguments = [
            "load",
            kind,
            str(tmp_path / name),
            "--dry-run",
            "--format",
            "json",
            *shlex.split(options),
        ]
        result = CliRunner().invoke(app, [*arguments, "--db", str(tmp_path / "none")], catch_exceptions=False)
        return json.loads(result.stdout)[0]["first_rows"][0]

    return load


@pytest.mark.parametrize(
    "content",
    [
        '[{"user": 1, "item": 10, "rating": 4}]',
        json.dumps([{"user": 1, "item": 10, "rating": 4}] * 40_000),
        '[{"user": {"id": 1, "name": "Ann"}, "product": {"id": 10}, "rating": 4}]',
        '{"next": null,\n "data": [{"user": 1, "item": 10, "rating": 4}]}',
        '{"user": 1, "item": [10, 11], "rating": [4, 2]}',
        " 1   10   4\n22  7 3 \n",
        "1 10\t4\n2 11\t3\n",
        "# user,item,rating\n1.000000000000000000e+00,1.000000000000000000e+01,4.000000000000000000e+00\n",
    ],
    ids=range(8),
)
def test_other_layouts_of_ratings(load, content):
    assert load("ratings", content) == RATED


@pytest.mark.parametrize(
    ("content", "read"),
    [
        ('"ISBN";"Title"\n"01";"Old \\"Tales\\""\n', {"id": "01", "title": 'Old "Tales"'}),
        ('id,title\n1,"C:\\"\n', {"id": "1", "title": "C:\\"}),
        ('{"id": 1, "categories": [["Music", "AC/DC"]]}', {"id": "1", "categories": "Music > AC/DC"}),
        ("sku;price\nA;1.299 €\nB;15,50 €\n", {"id": "A", "price": 1299}),
        ('item\ttitle\n1\t"Weird\n2\tSingle 12"\n', {"id": "1", "title": '"Weird'}),
        ("sku,brand,category\n1,\\N,NULL\n", {"id": "1"}),
        ('id,genres\n1,"{Drama,""Film Noir""}"\n', {"id": "1", "categories": "Drama | Film Noir"}),
        ("id,category\n1,Food > Bread/Buns\n", {"id": "1", "categories": "Food > Bread/Buns"}),
        ('id,genres\n1,"[{""id"": 18, ""name"": ""Drama""}]"\n', {"id": "1", "categories": "Drama"}),
        ("item_id:token\tclass:token_seq\n1\tDrama War\n", {"id": "1", "categories": "Drama | War"}),
        (
            'id,category\n1,"Food, Drink > Tea"\n2,"Food, Drink > Jam"\n',
            {"id": "1", "categories": "Food, Drink > Tea"},
        ),
    ],
)
def test_other_layouts_of_items(load, content, read):
    assert load("items", content) == read


@pytest.mark.parametrize(
    ("kind", "content", "typed", "advice", "followed", "read"),
    [
        (
            "ratings",
            "user,item,weight\n1,10,4e3\n",
            "",
            "rating=weight",
            "--columns rating=weight",
            {"rating": 4000},
        ),
        ("ratings", "10,1,4\n", "--columns item=1,user=2", "rating=3", "--columns rating=3", RATED),
        (
            "ratings",
            "10,1,4\n",
            "--columns item=1,user=2",
            "rating=none",
            "--columns rating=none",
            {"event": "choose"},
        ),
        ("ratings", "Film,Rating\n10,4\n", "", "--user", "--user 1", RATED),
        ("ratings", "1 10 4\t97\n", "", "ROLE=NUMBER", "--columns user=1,item=2,rating=3", RATED),
        (
            "events",
            "7 1 10 1700000001\n",
            "",
            "ROLE=NUMBER",
            "--columns user=1,session=2,item=3,time=4",
            {"item": "10"},
        ),
        ("items", "1,2003,Harbour\n", "", "ROLE=NUMBER", "--columns item=1,title=3", {"title": "Harbour"}),
        ("items", 'id,genre\n1,"A, B"\n2,B\n', "", "--separator ,", "--separator ,", {"categories": "A | B"}),
        (
            "items",
            'id,genre\n1,"A, B"\n2,B\n',
            "",
            "--separator ''",
            "--separator ''",
            {"categories": "A, B"},
        ),
        ("items", "item,title\n-,\n1,Kettle\n", "", "--skip-bad-rows", "--skip-bad-rows", {"id": "1"}),
        ("items", "item,price\n1,5\nTotal,5\n", "", "--skip-bad-rows", "--skip-bad-rows", {"id": "1"}),
        (
            "ratings",
            "user,item,time\n1,2,03/04/2024\n",
            "",
            "--day-first",
            "--day-first",
            {"time": "2024-04-03 00:00:00"},
        ),
        (
            "ratings",
            "user,item\n1,(not set)\n1,10\n",
            "",
            "--skip-bad-rows",
            "--skip-bad-rows",
            {"item": "10"},
        ),
        ("ratings", CSV.encode("utf-16"), "", "utf-16", "--encoding utf-16", RATED),
        (
            "ratings",
            "user,item,rating\n1,10,\n1,11,2\n",
            "",
            "--unrated ''",
            "--unrated ''",
            {"event": "choose"},
        ),
    ],
)
def test_advice_works_when_it_is_followed(load, kind, content, typed, advice, followed, read):
    with pytest.raises(graphrec.InputError, match=advice):
        load(kind, content, typed)
    assert load(kind, content, f"{typed} {followed}").items() >= read.items()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("version https://git-lfs.github.com/spec/v1\noid sha256:4d\nsize 5\n", "git lfs pull"),
        ('<?xml version="1.0"?>\n<rss>\n', "XML"),
        ("1:\n1488,3,2005-09-06\n8221,5,2005-05-13\n", "heads each block"),
        ("0\t10\t11\t12\t13\n1\t10\n2\t11\t12\n", "each user's items"),
    ],
)
@pytest.mark.parametrize("kind", ["ratings", "items"])
def test_what_is_no_table_is_named(load, kind, content, cause):
    with pytest.raises(graphrec.InputError, match=cause):
        load(kind, content, "--skip-bad-rows")


def test_archives_folders_pipes_and_other_libraries_tables(load, tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("export/r.csv", CSV)
        archive.writestr("__MACOSX/export/._r.csv", "junk")
    assert load("ratings", packed.getvalue(), name="r.zip") == RATED
    assert "item '10', rating 4.0" in shell("load", "ratings", "-", "--db", tmp_path / "g", text=CSV).stdout
    frame = table("user item rating", (1, 10, 4))
    frame.to_parquet(tmp_path / "parts", partition_cols=["user"])
    (tmp_path / "parts/_SUCCESS").touch()
    with graphrec.open() as g:
        for source in (
            tmp_path / "parts",
            polars.from_pandas(frame).cast({"user": polars.String}).cast({"user": polars.Categorical}),
            pa.table(frame),
            sparse.csr_array(([4], ([1], [10]))),
        ):
            assert g.load_ratings(source).first_rows == (RATED,)
        id = uuid.UUID(int=200 << 64)
        pq.write_table(
            pa.table({"user": pa.array([id.bytes], pa.binary(16)), "item": [b"ab"]}), tmp_path / "ids"
        )
        assert g.load_ratings(tmp_path / "ids").first_rows == (
            {"user": str(id), "item": "ab", "event": "choose"},
        )


def soup(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=25).map("".join)


@settings(max_examples=150)
@given(
    st.lists(
        soup(
            *(
                "<a href='",
                "<base href=",
                "<link rel=canonical href=",
                "<meta http-equiv=refresh content='0;url=",
                "'>",
                ">",
            ),
            *(
                "</a>",
                "<h2>",
                "<li>",
                "<main>",
                "<nav>",
                "<svg>",
                "<title>",
                " | ",
                "<html lang=",
                "<meta charset=",
                "<frameset>",
            ),
            *("0.html", "1.html", "//", "../", "http://[", "%ff", "#", "?", "\ufdd3", "\ufdd4", "7 "),
        ),
        min_size=1,
        max_size=3,
    ),
    soup("User-agent: *\n", "Disallow: ", "/", "*", "$", "%", "\n"),
)
def test_any_html_gives_pages_or_a_clear_error(tmp_path_factory, pages, robots):
    folder = tmp_path_factory.mktemp("site")
    for name, text in {f"{k}.html": page for k, page in enumerate(pages)}.items() | {("robots.txt", robots)}:
        (folder / name).write_text(text)
    with graphrec.open() as g:
        assert g.load_site(folder).added == g.info()["pages"] == len(pages)


def test_any_condition_gives_a_list_or_a_clear_error():
    with graphrec.open() as g:
        g.load_items(
            table("item price brand category made", (1, 5, "Acme", "Tea", "2024-01-01")), attributes="made"
        )
        g.build()

        @settings(max_examples=500)
        @given(
            soup("price", "brand", "category", "id", "made", "1e999", "nan", "0000-99-99", *"<>=!|,'\"(\\0-.")
        )
        def ask(condition):
            try:
                assert len(g.trending(where=condition)) < 2
            except graphrec.InputError as error:
                assert str(error)

        ask()
