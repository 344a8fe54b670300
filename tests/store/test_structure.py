import numpy as np
import pandas as pd
import pytest
from plain_catalogue import PlainCatalogue

import graphrec


def random_catalogue(g, seed, count):
    random = np.random.default_rng(seed)

    def path():
        return tuple(str(random.choice(list("abc"))) for _ in range(random.integers(1, 5)))

    categories = [{path() for _ in range(random.integers(4))} for _ in range(count)]
    tags = [sorted({str(tag) for tag in random.integers(12, size=random.integers(5))}) for _ in range(count)]
    items = [f"{item:05}" for item in range(count)]
    paths = [["/".join(path) for path in own] for own in categories]
    g.load_items(pd.DataFrame({"item": items, "in": paths, "tag": tags}), categories="in", attributes=["tag"])
    return PlainCatalogue(categories, [[("tag", tag) for tag in own] for own in tags])


@pytest.mark.parametrize(
    ("seed", "count", "pairs"), [(0, 1, 1), (1, 7, 100), (2, 60, 2000), (3, 1500, 90_000)]
)
def test_cypher_agrees_with_plain_python(g, seed, count, pairs):
    """The largest case passes the 65,536 rows at which the embedded engine has failed on two-hop patterns."""
    plain, structure = random_catalogue(g, seed, count), g._facts.catalogue("Item")
    a, b = np.random.default_rng(seed).integers(count, size=(2, pairs))
    for _ in range(2):
        np.testing.assert_allclose(structure.jaccard(a, b), plain.jaccard(a, b), atol=1e-7)
    np.testing.assert_array_equal(
        structure.edge_counts(a[:400], b[:400]), plain.edge_counts(a[:400], b[:400])
    )


def test_edge_counts_hold_past_65536_rows(g):
    count = 9000
    g.load_items(
        pd.DataFrame({"item": range(count), "genres": "a/b/c/d/e/f/g/h", "tag": "x|y"}), attributes="tag"
    )
    counts = g._facts.store.table("edge_counts").to_pandas()
    assert len(counts) == 8 * count
    assert set(counts["brother"]) == {count - 1}
    assert set(zip(counts["direct"], counts["other"], strict=True)) == {
        (3, 2 * (count - 1)),
        (4, 3 * (count - 1)),
    }


def test_a_cycle_among_categories_is_named(g):
    g.load_items(pd.DataFrame({"item": [1], "genres": ["Rock/Punk"]}))
    g.cypher(
        "MATCH (a:Category {id: 'Rock'}), (b:Category {id: 'Rock/Punk'}) CREATE (a)-[:SUBCATEGORY_OF]->(b)",
        write=True,
    )
    with pytest.raises(graphrec.InputError, match="Rock/Punk -> Rock -> Rock/Punk"):
        g.build("htcf")
