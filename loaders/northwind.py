"""Recommend from the Northwind shop in Neo4j, and write the answers back into it.

    python loaders/northwind.py northwind/ --db neo4j://localhost:7687

The folder holds Neo4j's sample CSV files. They are first stored as a shop would keep them:

    (:Customer)-[:PURCHASED]->(:Order)-[:ORDERS]->(:Product)-[:PART_OF]->(:Category)

Leave the folder out if the database holds that graph already.
"""

import argparse
import csv
import sys
from pathlib import Path

from command import arguments, finish, run

import graphrec

ORDERS = """
MATCH (c:Customer)-[:PURCHASED]->(o:Order)
MATCH (o)-[line:ORDERS]->(p:Product)
RETURN c.customerID AS user, o.orderID AS order_id, p.productID AS item, line.quantity AS quantity, o.orderDate AS time
"""
PRODUCTS = """
MATCH (p:Product)-[:PART_OF]->(c:Category)
RETURN p.productID AS item, p.productName AS title, coalesce(c.name, c.categoryName) AS category,
       p.unitPrice AS price, p.unitsInStock AS stock, p.discontinued AS discontinued
"""

_KEYS = {"Category": "name", "Product": "productID", "Customer": "customerID", "Order": "orderID"}
_FILES = {
    "categories": "MERGE (c:Category {name: row.categoryName}) SET c.categoryID = toInteger(row.categoryID)",
    "products": """
        MATCH (c:Category {categoryID: toInteger(row.categoryID)})
        MERGE (p:Product {productID: toInteger(row.productID)})
        SET p.productName = row.productName, p.unitPrice = toFloat(row.unitPrice),
            p.unitsInStock = toInteger(row.unitsInStock), p.discontinued = (row.discontinued = '1')
        MERGE (p)-[:PART_OF]->(c)""",
    "customers": "MERGE (c:Customer {customerID: row.customerID}) SET c.companyName = row.companyName",
    "orders": """
        MATCH (c:Customer {customerID: row.customerID})
        MERGE (o:Order {orderID: toInteger(row.orderID)}) SET o.orderDate = date(left(row.orderDate, 10))
        MERGE (c)-[:PURCHASED]->(o)""",
    "order-details": """
        MATCH (o:Order {orderID: toInteger(row.orderID)})
        MATCH (p:Product {productID: toInteger(row.productID)})
        MERGE (o)-[line:ORDERS]->(p) SET line.quantity = toInteger(row.quantity)""",
}


def shop(folder: Path) -> list[tuple[str, list[dict[str, str]]]]:
    """The statements that store the shop, each with its `$rows`. Running them again changes nothing."""
    statements: list[tuple[str, list[dict[str, str]]]] = [
        (f"CREATE CONSTRAINT IF NOT EXISTS FOR (n:{label}) REQUIRE n.{key} IS UNIQUE", [])
        for label, key in _KEYS.items()
    ]
    for name, statement in _FILES.items():
        with (folder / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
            # Some addresses hold commas without quotes. They come after all the columns that are used.
            statements.append(
                (f"UNWIND $rows AS row {statement}", list(csv.DictReader(file, restkey="rest")))
            )
    return statements


def main(given: argparse.Namespace) -> None:
    if "://" not in given.db:
        raise graphrec.InputError("Name a Neo4j database, as in --db neo4j://localhost:7687.")
    statements = shop(given.folder) if given.folder else []
    with graphrec.open(given.db) as graph:
        for text, rows in statements:
            graph.cypher(text, rows=rows, write=True)
        print(graph.load_events(query=ORDERS))
        print(graph.load_items(query=PRODUCTS, attributes=["discontinued"], path_separator=None))
        graph.rules(where=[*graph.rules()["where"], "discontinued=false"])
        finish(graph, given)
        if not given.no_build:
            print(graph.publish(users="Customer.customerID", items="Product.productID"))


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument(
        "folder", type=Path, nargs="?", help="the folder of customers.csv, orders.csv and the others"
    )
    sys.exit(run(main, parser))
