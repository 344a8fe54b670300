"""All users' lists and all items' neighbours, as frames and as files."""

import pandas as pd
import pytest
from graphs import ids, load_shop, table

import graphrec
from graphrec.recommend import batches, exports

READERS = {
    "parquet": pd.read_parquet,
    "csv": lambda path: pd.read_csv(path).assign(
        reasons=lambda t: t["reasons"].str.split(" | ", regex=False)
    ),
    "jsonl": lambda path: pd.read_json(path, lines=True, dtype=False),
}


@pytest.fixture(scope="module")
def shop():
    with graphrec.open() as g:
        load_shop(g, 20).build()
        g.rules(deny="POST")
        yield g


def told(frame, listed):
    return [(row[listed], row["title"], list(row["reasons"])) for _, row in frame.iterrows()]


def expected(results):
    return [(each.id, each.title, list(each.reasons)) for each in results]


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("rows_at_once", [7, 20_000])
def test_a_file_holds_the_lists_that_single_queries_give(shop, tmp_path, monkeypatch, suffix, rows_at_once):
    monkeypatch.setattr(batches, "_EXPLAINED_AT_ONCE", rows_at_once)
    monkeypatch.setattr(exports, "_GROUP_ROWS", 2 * rows_at_once)
    shop.export_lists(path := tmp_path / f"lists.{suffix}", n=3, where="price<20")
    lists = READERS[suffix](path)
    assert list(lists) == [
        "user",
        "item",
        "rank",
        "score",
        "source",
        "title",
        "url",
        "reasons",
        "build",
        "built",
    ]
    assert (lists["user"].nunique(), set(lists["build"])) == (16, {1})
    assert told(lists, "item") == expected(
        each for user in lists["user"].unique() for each in shop.recommend(user, 3, where="price<20")
    )
    shop.export_lists(path, "items", n=2)
    neighbours = READERS[suffix](path)
    assert len(neighbours) == 2 * shop.info()["items"]
    assert told(neighbours, "neighbour") == expected(
        each for item in neighbours["item"].unique() for each in shop.similar(item, 2)
    )
    shop.export_lists(path, users=[])
    assert suffix == "jsonl" or list(pd.read_csv(path) if suffix == "csv" else pd.read_parquet(path)) == list(
        lists
    )


def test_neighbours_may_be_what_is_bought_together(g):
    load_shop(g, 20).build()
    g.rules(deny="POST")
    frame = g.similar_many(["MEA-01", "unknown", "HAR-06"], 4, together=True, reasons=True)
    assert told(frame, "neighbour") == expected(
        each for item in ("MEA-01", "unknown", "HAR-06") for each in g.recommend(basket=item, n=4)
    )
    assert list(g.similar_many()) == ["item", "neighbour", "rank", "score", "source"]
    assert g.similar_many("MEA-01")["neighbour"].tolist() == ids(g.similar("MEA-01"))


def test_a_failed_export_leaves_the_last_good_file(shop, tmp_path, monkeypatch):
    shop.export_lists(path := tmp_path / "lists.csv")
    path.chmod(0o600)
    good = path.read_bytes()
    with pytest.raises(graphrec.InputError, match="colour"):
        shop.export_lists(path, where="colour=red")

    def full(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(graphrec.InputError, match="No space"):
        patch.setattr("os.fsync", full)
        shop.export_lists(path, n=1)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], good)
    shop.export_lists(path, n=1)
    assert (path.stat().st_mode & 0o777, len(pd.read_csv(path))) == (0o600, 16)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.xlsx", {}, "format"),
        ("no/a.csv", {}, "Cannot write"),
        ("a.csv", {"of": "all"}, "'users'"),
        ("a.csv", {"m": 3}, "'m'"),
    ],
)
def test_a_bad_export_names_its_cause(shop, tmp_path, name, options, cause):
    with pytest.raises(graphrec.InputError, match=cause):
        shop.export_lists(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_a_title_stays_text_in_a_spreadsheet(tmp_path):
    with graphrec.open() as g:
        g.load_items(table("item title", ("a", "=1+1"), ("b", 'Café, "large"\nblue')))
        g.build()
        g.export_lists(tmp_path / "a.csv", "items")
    assert pd.read_csv(tmp_path / "a.csv")["title"].tolist() == ['Café, "large"\nblue', "'=1+1"]
