"""A database may hold other programs' nodes and edges, under the same labels and types as ours."""

from graphs import load_films, rows, table

THEIRS = """
MATCH (ours:GraphrecItem {id: '1'}), (other:GraphrecItem {id: '2'}), (me:GraphrecUser {id: '1'})
CREATE (u:User {id: '1', mine: true})-[:RATED {rating: 1.0, mine: true}]->(i:Item {id: '1', mine: true}),
       (i)-[:SIMILAR_TO {build: 7, mine: true}]->(:Item {id: 'x', mine: true}),
       (u)-[:RATED {rating: 1.0, mine: true}]->(ours),
       (ours)-[:SIMILAR_TO {weight: 9.0, mine: true}]->(other),
       (ours)-[:IN_CATEGORY {mine: true}]->(:Category {id: 'Sale', mine: true}),
       (u)-[:KNOWS {mine: true}]->(me)
"""


def theirs(g):
    nodes = rows(g, "MATCH (n) WHERE n.mine RETURN properties(n)")
    edges = rows(g, "MATCH (a)-[e]->(b) WHERE e.mine RETURN a.id, type(e), b.id, properties(e)")
    return sorted(
        repr([sorted(v.items()) if isinstance(v, dict) else v for v in row]) for row in nodes + edges
    )


def test_others_data_is_neither_read_nor_changed(g):
    load_films(g).build("htcf")
    answers = g.recommend(user=1), g.similar(1), g.info()["ratings"]
    g.cypher(THEIRS, write=True)
    before = theirs(g)
    assert len(before) == 10

    load_films(g).build("htcf")
    assert (g.recommend(user=1), g.similar(1), g.info()["ratings"]) == answers
    g.load_items(table("item genres", (1, "Western")))
    g.build()
    assert "another program's edges" in str(g.forget(user=1))
    g.forget(item=1)
    g.forget(item=2)
    assert theirs(g) == before
    assert rows(g, "MATCH (:User)-[:KNOWS]->(me) RETURN properties(me)") == [({"id": "1"},)]
    assert g.recommend(user=1)[0].source == "fallback:popularity"
