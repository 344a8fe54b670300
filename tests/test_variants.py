"""Variants and drafts, as shops' exports give them."""

import pandas as pd
import pytest
from graphs import ids, table

import graphrec
from graphrec import sample
from graphrec.models import METHODS
from graphrec.readers.entries import read_items
from graphrec.readers.options import TableOptions

SHOPIFY = """Handle,Title,Product Category,Published,Option1 Value,Option2 Value,Variant SKU,Status
collar,Collar,Dogs,TRUE,S,Brown,C-S,active
collar,,,,M,Brown,C-M,
collar,,,,,,,
lead,Lead,Dogs,TRUE,Default Title,,L,active
mat,Mat,Dogs,TRUE,S,,M-S,draft
mat,,,,L,,M-L,
bowl,Bowl,Dogs,FALSE,Default Title,,B,active
"""
WOOCOMMERCE = r"""ID,Type,SKU,Name,Published,Visibility in catalog,Categories,Parent
11,variation,C-S,Collar - S,1,visible,,id:10
10,variable,,Collar,1,visible,"Dogs > Collars, Sale",
12,variation,C-M,Collar - M,0,visible,,id:10
13,variable,M,Mat,-1,visible,"Bowls\, mats",
14,variation,M-S,Mat - S,1,visible,,M
15,simple,L,Lead,1,hidden,Dogs > Leads,
"""


def read(tmp_path, text, **options):
    (path := tmp_path / "products.csv").write_text(text)
    found = read_items(path, TableOptions(**options))
    return found.table.set_index("id"), found.categories


def test_shopify_variants_are_named_by_their_options_and_hidden_with_their_product(tmp_path):
    items, _ = read(tmp_path, SHOPIFY)
    titles = ["Collar - S / Brown", "Collar - M / Brown", "Lead", "Mat - S", "Mat - L", "Bowl"]
    assert items["title"].tolist() == titles
    assert items["variant_of"].tolist() == ["collar", "collar", "lead", "mat", "mat", "bowl"]
    assert items["hidden"].dropna().index.tolist() == ["M-S", "M-L", "B"]


def test_woocommerce_variations_follow_their_parent(tmp_path):
    items, categories = read(tmp_path, WOOCOMMERCE, columns={"item": "SKU"})
    assert items["variant_of"].to_dict() == {"C-S": "id:10", "C-M": "id:10", "M": "M", "M-S": "M", "L": "L"}
    assert items["hidden"].dropna().index.tolist() == ["C-M", "M", "M-S", "L"]
    paths = categories.groupby("id")["path"].agg(list)
    assert (paths["C-S"], paths["M-S"]) == ([("Dogs", "Collars"), ("Sale",)], [("Bowls, mats",)])


def test_columns_about_something_else_hide_and_group_nothing(tmp_path):
    text = "item,status,published,handle\na,Released,0,brass\nb,Rumored,1999,brass\nc,pending,2001,oak\n"
    assert read(tmp_path, text)[0].columns.empty


def test_a_draft_is_in_no_list_until_it_is_published(g):
    g.load_events(sample.orders(40))
    g.load_items(sample.products())
    g.build()
    first = ids(g.trending())[0]
    g.load_items(pd.DataFrame({"sku": [first], "published": [False]}))
    assert first not in ids(g.trending(n=100)) + ids(g.recommend("c1", n=100, repeats=True))
    g.load_items(table("sku status", (first, "Active")))
    assert ids(g.trending())[0] == first


@pytest.mark.parametrize("cap", [None, 2])
def test_a_list_holds_one_variant_of_a_product_and_none_of_the_one_in_view(g, cap):
    """One product has more variants than a list starts from."""
    sold = sample.products().assign(item_group_id=lambda t: t["sku"].str[:5])
    shades = pd.DataFrame(
        {"sku": [f"shade{k}" for k in range(200)], "item_group_id": "MEA-0", "title": "Meadow Teapot"}
    )
    items = pd.concat([sold, shades])
    g.load_events(sample.orders(40))
    g.load_items(items)
    g.build()
    g.rules(deny=["POST"])
    product = items.set_index("sku")["item_group_id"]
    others = sorted(set(product) - {"MEA-0"})
    for found in (
        g.similar("MEA-01", 20, per_category=cap),
        g.recommend(basket="MEA-01", n=20, per_category=cap),
    ):
        listed = sorted(product[ids(found)])
        assert listed == (sorted(set(listed) & set(others)) if cap else others)
    batch = g.recommend_many(["c1", "c2"], repeats=True, per_category=cap)
    assert not batch.assign(item=batch["item"].map(product)).duplicated(["user", "item"]).any()
    assert len(g.recommend("c1", allow=["shade1", "shade2"], repeats=True)) == 2
    assert product[ids(g.recommend("c1", repeats="only"))].duplicated().any()


@pytest.mark.parametrize(
    ("task", "group"), [("ranking", "session"), ("baskets", "order"), ("sessions", "session")]
)
def test_evaluation_counts_any_variant_of_the_right_product(task, group):
    """Everyone takes the lead, and then a collar in a size that nobody else takes."""
    rows = [
        (k, k, item, 1e9 + 99 * k + step)
        for k in range(20)
        for step, item in enumerate(("lead", f"collar{k}"))
    ]
    with graphrec.open() as g:
        g.load_events(table(f"user {group} item time", *rows))
        g.load_items(table("item item_group_id", *((f"collar{k}", "collar") for k in range(20))))
        split = {"test": table("user item", (19, "collar19"))} if task == "ranking" else {}
        assert g.evaluate(task, "popularity", n=1, **split)["hit_rate"].tolist() == [1]


def test_a_category_is_found_by_the_end_of_its_path():
    with graphrec.open() as g:
        g.load_events(table("user item", (1, "a"), (1, "b")))
        g.load_items(table("item category", ("a", "Pets > Dogs > Food"), ("b", "Pets > Cats > Food")))
        g.build()
        assert ids(g.trending(category="dogs/food")) == ["a"]


def test_a_build_of_a_model_that_the_program_lacks_says_so(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, graphrec.open(tmp_path / "g.graph") as g:
        patch.setitem(METHODS, "own", METHODS["htcf"])
        g.load_ratings(sample.ratings(10))
        g.build("own")
    with graphrec.open(tmp_path / "g.graph") as g, pytest.raises(graphrec.NotBuiltError, match="'own'"):
        g.recommend(1)


@pytest.mark.parametrize(
    ("yes", "no"), [("YES", "NO"), ("WAHR", "FALSCH"), ("VRAI", "FAUX"), ("VERDADERO", "FALSO")]
)
def test_truth_values_may_be_in_the_language_of_the_spreadsheet(tmp_path, yes, no):
    items, _ = read(tmp_path, f"sku;published;in stock\na;{yes};{no}\nb;{no};{yes}\n")
    assert (items["hidden"].dropna().index.tolist(), items["stock"].tolist()) == (["b"], [0, 1])


def test_a_column_may_be_called_as_the_stored_property_is(tmp_path):
    assert read(tmp_path, "sku,variant_of\na,mat\nb,mat\n")[0]["variant_of"].tolist() == ["mat", "mat"]


def test_magento_disables_a_product_with_a_2_and_parts_categories_by_commas(tmp_path):
    items, categories = read(tmp_path, 'sku,product_online,categories\na,1,"Men/Tops,Sale"\nb,2,Sale\n')
    assert items["hidden"].dropna().index.tolist() == ["b"]
    assert categories["path"].tolist() == [("Men", "Tops"), ("Sale",), ("Sale",)]


def test_a_product_in_the_basket_stands_for_its_variants():
    lines = [
        (k, k, item)
        for k in range(12)
        for item in (("tee-s", "cap"), ("tee-m", "cap"), ("mug", "tea"))[k % 3]
    ]
    with graphrec.open() as g:
        g.load_items(table("sku variant_of", ("tee-s", "tee"), ("tee-m", "tee")))
        g.load_events(table("user order item", *lines))
        g.build()
        assert g.recommend(basket="tee") == g.recommend(basket=["tee-s", "tee-m"])
        assert ids(g.recommend(basket="tee"))[0] == "cap"
