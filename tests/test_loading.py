import pandas as pd
import pytest
from graphs import contents, load_films, rows, table

import graphrec
from graphrec import limits, sample

RATINGS = (
    "MATCH (u:User)-[r:RATED]->(i:Item) RETURN u.id, i.id, r.rating, r.time ORDER BY u.id, i.id, r.position"
)
VIEWS = "MATCH (s:Session)-[v:VISITED]->(p:Page) RETURN s.id, p.id ORDER BY s.id, v.step"


def counts(report):
    assert report.read == report.added + report.updated + report.unchanged + report.skipped
    return report.added, report.updated, report.unchanged, report.skipped


def test_loading_again_changes_nothing(g):
    load_films(g, users=5).build("htcf")
    before = contents(g, ignoring=())
    assert counts(g.load_ratings(ratings := sample.ratings(5))) == (0, 0, len(ratings), 0)
    assert counts(g.load_items(sample.films(), categories="genres", attributes=["year"])) == (0, 0, 120, 0)
    assert contents(g, ignoring=()) == before
    assert not g.info()["models"]["items"]["stale"]


def test_ids_are_the_same_as_numbers_and_as_text(g):
    g.load_ratings(table("user item rating", (42, 1234567890123456789, 1)))
    g.load_ratings(table("user item rating", ("42", "007", 2), ("42", "NA", 3), ("42", "null", 4)))
    g.load_ratings(table("user item rating", (42.0, 7.0, 5)))
    assert [row[:2] for row in rows(g, RATINGS)] == [
        ("42", id) for id in ("007", "1234567890123456789", "7", "NA", "null")
    ]


def test_the_later_time_wins_and_then_the_higher_rating(g):
    t = 1_700_000_000.125
    first = table("user item rating time", (1, "a", 1, t + 1), (1, "a", 2, t), (1, "b", 4, t), (1, "b", 3, t))
    assert counts(g.load_ratings(first)) == (2, 0, 0, 2)
    assert rows(g, RATINGS) == [("1", "a", 1, t + 1), ("1", "b", 4, t)]
    second = table("user item rating time", (1, "a", 5, t), (1, "b", 0.1, t + 0.5))
    assert counts(g.load_ratings(second)) == (0, 1, 0, 1)
    assert rows(g, RATINGS) == [("1", "a", 1, t + 1), ("1", "b", 0.1, t + 0.5)]
    assert counts(g.load_ratings(table("user item rating", (1, "a", 3)))) == (0, 1, 0, 0)
    assert rows(g, RATINGS)[0] == ("1", "a", 3, None)


def test_each_purchase_counts_and_none_twice(g):
    t = 1_700_000_000
    bought = table("user item time", (1, "a", t), (1, "a", t), (1, "a", t + 9))
    assert counts(g.load_ratings(bought[:1])) == (1, 0, 0, 0)
    assert counts(g.load_ratings(bought)) == (2, 0, 1, 0)
    assert counts(g.load_ratings(bought)) == (0, 0, 3, 0)
    assert [row[3] for row in rows(g, RATINGS)] == [t, t, t + 9]


def test_an_item_loaded_again_keeps_the_columns_not_supplied(g):
    g.load_items(
        table("item title genres year cast", (1, "Old", "Rock/Punk|Jazz", 1990, "A/B|C")),
        attributes=["year", "cast"],
    )
    assert counts(g.load_items(table("item year", (1, 1991), (2, 1991)), attributes=["year"])) == (1, 1, 0, 0)
    features = [
        ("cast", "A/B"),
        ("cast", "C"),
        ("category", "Jazz"),
        ("category", "Rock/Punk"),
        ("year", "1991"),
    ]
    assert rows(g, "item_features", item="1") == features
    assert counts(
        g.load_items(table("item title genres", (1, "New", "Hip-Hop/Rap")), path_separator=None)
    ) == (0, 1, 0, 0)
    assert rows(g, "MATCH (i:Item {id: '1'})-->(c:Category) RETURN i.title, c.name") == [
        ("New", "Hip-Hop/Rap")
    ]
    assert rows(g, "MATCH (a:Category)-[:SUBCATEGORY_OF]->(b) RETURN a.name, b.name") == [("Punk", "Rock")]


def test_text_that_looks_like_code_stays_text(g):
    nasty = "\"); MATCH (n) DELETE n // ' ` $x {y} \\ 😀"
    g.load_items(
        pd.DataFrame({"item": [nasty], "title": nasty, "genres": nasty, nasty: nasty}),
        attributes=[nasty],
        path_separator=None,
    )
    g.load_ratings(table("user item", (nasty, nasty)))
    g.build()
    [found] = g.recommend(user=nasty, repeats=True, category=nasty)
    assert (found.id, found.title) == (nasty, nasty)


def test_a_bad_row_or_a_dry_run_writes_nothing(g, tmp_path):
    (path := tmp_path / "ratings.csv").write_text("user,item,rating\n1,a,5\n1,b,five\n2,a,3\n")
    with pytest.raises(graphrec.InputError, match=r"ratings\.csv, line 3"):
        g.load_ratings(path)
    assert counts(g.load_ratings(path, skip_bad_rows=True, dry_run=True)) == (2, 0, 0, 1)
    assert counts(g.load_items(sample.films(), dry_run=True)) == (120, 0, 0, 0)
    assert counts(g.load_pages(sample.pages(), dry_run=True)) == (20, 0, 0, 0)
    assert counts(g.load_events(table("session page", (1, "/a")), dry_run=True)) == (1, 0, 0, 0)
    assert not contents(g)
    assert "line 3" in str(g.load_ratings(path, skip_bad_rows=True))


def test_a_mistyped_option_is_named(g):
    with pytest.raises(graphrec.InputError, match="'encodng' is not an option"):
        g.load_ratings(table("user item", (1, 2)), encodng="utf-8")


def test_timed_events_are_added_to_their_session_once(g):
    events = table(
        "session page time",
        *[("s", page, 1e9 + t) for page, t in (("a", 0), ("c", 20), ("b", 10), ("b", 10))],
    )
    assert counts(g.load_events(events[:2])) == (2, 0, 0, 0)
    assert counts(g.load_events(events[1:])) == (2, 0, 1, 0)
    assert counts(g.load_events(events)) == (0, 0, 4, 0)
    assert [page for _, page in rows(g, VIEWS)] == list("abbc")
    assert [row[2] for row in rows(g, "session_views", session="s")] == [10, 0, 10, None]


def test_untimed_events_need_a_choice_to_change_a_session(g):
    def load(pages, **options):
        g.load_events(table("session page", ("other", "z"), *(("s", page) for page in pages)), **options)
        return "".join(page for session, page in rows(g, VIEWS) if session == "s")

    assert load("ab") == load("ab") == "ab"
    with pytest.raises(graphrec.InputError, match="existing='append'"):
        load("ba")
    assert load("cd", existing="append") == load("cd", existing="append") == "abcd"
    assert load("e", existing="replace") == "e"


def test_a_session_past_the_limit_is_refused():
    with graphrec.open() as g, pytest.raises(graphrec.InputError, match="limit is 10,000"):
        g.load_events(pd.DataFrame({"session": "s", "page": range(limits.SESSION_VIEWS + 1)}))


def test_pages_have_one_id_in_tables_events_and_files(g, tmp_path):
    (tmp_path / "site/docs/a").mkdir(parents=True)
    (tmp_path / "site/docs/a/index.html").write_text(
        '<title>A</title><a href="../b.html">b</a><a href="/gone">x</a>'
    )
    (tmp_path / "site/docs/b.html").write_text("<title>B</title>")
    g.load_site(tmp_path / "site")
    g.load_pages(
        table("url links", ("https://example.com/docs/b.html?utm_source=x", "a/|https://elsewhere.example/"))
    )
    g.load_events(table("session page", (1, "/docs/%61/"), (1, "http://example.com/docs/b.html#top")))
    assert rows(g, "MATCH (p:Page)-[:IN_CATEGORY]->(c) RETURN p.id, p.title, c.id ORDER BY p.id") == [
        ("/docs/a", "A", "/docs"),
        ("/docs/b.html", "B", "/docs"),
    ]
    assert sorted(rows(g, "MATCH (a)-[:LINKS_TO]->(b) RETURN a.title, b.title")) == [("A", "B"), ("B", "A")]
    assert g.info()["pages"] == 2


@pytest.mark.parametrize(
    ("rated", "note"),
    [
        (["0441", "0552", "POST"], None),
        (['="0441"', '="0552"'], None),
        (["441", "0552", "0663"], "1 of them in another spelling: '441' as '0441'"),
        (["a", "b", "0441"], "2 of the 3 items that have events are in no catalogue, such as 'a'"),
    ],
)
def test_a_build_tells_of_ids_that_miss_the_catalogue(g, rated, note):
    g.load_items(table("item title", ("0441", "Dune"), ("0552", "Mort"), ("0663", "Emma")))
    g.load_ratings(table("user item", *(("ann", item) for item in rated)))
    notes = g.build().notes
    assert note in notes[0] if note else not notes
