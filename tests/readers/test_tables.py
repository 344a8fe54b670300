"""Tables as people really save them."""

import gzip

import pandas as pd
import pytest
from graphs import table
from hypothesis import given
from hypothesis import strategies as st

from graphrec import InputError, limits
from graphrec.readers.entries import read_items, read_pages
from graphrec.readers.events import read_events, read_ratings
from graphrec.readers.options import TableOptions

CLEAN = [
    ["ann", "007", 4.5, 1_700_000_000],
    ["NA", "9007199254740993123", 0, 1_700_086_400],
    ["bo", "null", -1, 1_700_000_060],
]
FRAME = table("user item rating time", *CLEAN)
CSV = FRAME.to_csv(index=False)
BODY = CSV.partition("\n")[2]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def saved(content, name="table.csv"):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder / name

    return saved


def ratings(source, **options):
    return (
        read_ratings(source, TableOptions(**options))
        .table[["user", "id", "rating", "time"]]
        .to_numpy()
        .tolist()
    )


def with_times(*times):
    return FRAME.assign(time=times).to_csv(index=False)


SAME = {
    "no header": BODY,
    "other names": "userId,MOVIE_ID,Rating,Timestamp\n" + BODY,
    "other order": FRAME.iloc[:, ::-1].to_csv(),
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "tabs": BODY.replace(",", "\t"),
    "double colons": BODY.replace(",", "::"),
    "spaces after commas": CSV.replace(",", ", "),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "BOM and CRLF": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "blank rows": CSV.replace("\n", "\n\n,,,\n"),
    "a title": "Ratings, November\n\n" + CSV,
    "joined files": CSV.replace("\nNA", "\nuser,item,rating,time\nNA"),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "Parquet": FRAME.to_parquet(),
    "milliseconds": with_times(*FRAME["time"] * 1000),
    "ISO": with_times("2023-11-14T22:13:20", "2023-11-15 22:13:20", "2023-11-14T22:14:20"),
    "offsets": with_times("2023-11-14T22:13:20Z", "2023-11-16T03:43:20+05:30", "2023-11-14 22:14:20"),
    "day first": with_times("14/11/2023 22:13:20", "15/11/2023 22:13:20", "14/11/2023 22:14:20"),
    "month first": with_times("11/14/2023 10:13:20 PM", "11/15/2023 10:13:20 PM", "11/14/2023 10:14:20 PM"),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_saved_reads_as_the_clean_one(saved, name):
    assert ratings(saved(SAME[name])) == CLEAN


def test_archives_workbooks_and_frames_read_as_the_clean_file(saved, tmp_path):
    dated = FRAME.assign(time=pd.to_datetime(FRAME["time"], unit="s"))
    dated.to_excel(tmp_path / "book.xlsx", index=False, startrow=2)
    zoned = dated.assign(time=dated["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    for source in (
        saved(gzip.compress(CSV.encode()), "t.csv.gz"),
        tmp_path / "book.xlsx",
        dated,
        zoned.set_index("user"),
    ):
        assert ratings(source) == CLEAN


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        ("user,item,time\n1,2,03/04/2024\n", "day_first", {"day_first": True}, ["1", "2", 1712102400]),
        ("user,item\nJosé,2\n".encode("cp1252"), "line 2.*encoding", {"encoding": "cp1252"}, ["José", "2"]),
        (
            "user,item_id,movie_id\n1,2,3\n",
            "'item_id' and 'movie_id'",
            {"columns": {"item": "movie_id"}},
            ["1", "3"],
        ),
        ("who,what\nann,tea\n", "'who', 'what'", {"columns": {"user": "who", "item": 2}}, ["ann", "tea"]),
        ("user,item,note\n1,2,4\n", "'note' may be one", {"columns": {"rating": "note"}}, ["1", "2", 4]),
        (
            "user,item,rating\n1,2,3\n1,3,good\n",
            "table.csv, line 3.*'good'",
            {"skip_bad_rows": True},
            ["1", "2", 3],
        ),
        (
            "user,item,rating\n1,2,3\n\n1,3,4,5\n1,,3\n",
            "line 4: expected 3",
            {"skip_bad_rows": True},
            ["1", "2", 3],
        ),
        ("user,item,time\n1,2,45000\n", "'excel' or 's'", {"time_format": "excel"}, ["1", "2", 1678838400]),
    ],
)
def test_what_is_unclear_is_an_error_that_an_option_settles(saved, content, message, options, expected):
    with pytest.raises(InputError, match=message):
        ratings(saved(content))
    [row] = ratings(saved(content), **options)
    assert [value for value in row if value == value] == expected


def test_ids_that_a_float_has_rounded_are_refused(saved):
    assert ratings(table("user item", (42.0, "42.0")))[0][:2] == ["42", "42"]
    for source in (table("user item", (1e18, 1)), saved("user,item\n1.23457E+18,1\n")):
        with pytest.raises(InputError, match=r"lost digits|too large"):
            ratings(source)


def test_items_with_lists_paths_and_separators():
    rows = table("item genres actors", (1, "Rock/Punk|Hip-Hop/Rap", "['A/B', 'C']"), (2, ["Jazz"], None))
    items = read_items(rows, TableOptions(), categories="genres", attributes=["actors"])
    assert items.categories["path"].tolist() == [("Rock", "Punk"), ("Hip-Hop", "Rap"), ("Jazz",)]
    assert items.attributes["value"].tolist() == ["A/B", "C"]
    whole = read_items(rows, TableOptions(), categories="genres", path_separator=None)
    assert whole.categories["path"][1] == ("Hip-Hop/Rap",)


def test_a_cycle_among_categories_is_named():
    hierarchy = table("category parent", ("Punk", "Rock"), ("Rock", "Punk"))
    with pytest.raises(InputError, match=r"cycle: (Punk > Rock|Rock > Punk)"):
        read_items(table("item category", (1, "Punk")), TableOptions(), hierarchy=hierarchy)


@pytest.mark.parametrize(
    "content",
    [
        "item,categories\n1," + "a/" * (limits.CATEGORY_DEPTH + 1),
        "item,title\n" + "1" * (limits.ID_BYTES + 1) + ",x",
        "item,title\n1," + "x" * (limits.DOCUMENT_BYTES + 1),
    ],
    ids=["depth", "id", "line"],
)
def test_input_past_a_limit_is_refused(saved, content):
    with pytest.raises(InputError, match="the limit of"):
        read_items(saved(content), TableOptions())


@given(
    st.sampled_from([read_ratings, read_events, read_items, read_pages]),
    st.lists(
        st.sampled_from(
            [b"user,item,rating,time\n", b"session,url\n", b'{"item": ', *map(str.encode, ',;"\n1{}[')]
        )
        | st.binary(max_size=4)
    ),
)
def test_any_bytes_give_a_table_or_a_clear_error(saved, reader, pieces):
    try:
        found = reader(saved(b"".join(pieces)), TableOptions())
    except InputError:
        return
    assert len(found.table) <= found.tally.read


def test_a_sale_price_wins_and_a_flag_stands_in_for_a_missing_count(tmp_path):
    (path := tmp_path / "woo.csv").write_text(
        "SKU,Name,In stock?,Stock,Sale price,Regular price\na,A,1,7,8,10\nb,B,1,,,10\nc,C,0,,0,10\n"
    )
    found = read_items(path, TableOptions()).table
    assert found[["price", "stock"]].to_numpy().tolist() == [[8, 7], [10, 1], [10, 0]]


def test_a_variant_is_described_by_the_first_row_of_its_handle(tmp_path):
    (path := tmp_path / "shopify.csv").write_text(
        "Handle,Title,Vendor,Product Category,Variant SKU,Variant Inventory Qty,Image Src\n"
        "mug,Mug,Acme,Kitchen,M-1,3,1.jpg\nmug,,,,M-2,0,\nmug,,,,,,2.jpg\nhat,Hat,,,H-1,5,\n"
    )
    found = read_items(path, TableOptions())
    assert found.table[["id", "title", "stock"]].to_numpy().tolist() == [
        ["M-1", "Mug", 3],
        ["M-2", "Mug", 0],
        ["H-1", "Hat", 5],
    ]
    assert found.categories["id"].tolist() == found.attributes["id"].tolist() == ["M-1", "M-2"]
