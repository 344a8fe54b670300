"""`:schema`: the labels and edge types that the database holds, graphrec's or not."""

from collections.abc import Iterator
from typing import Any

import graphrec
from graphrec.cli.syntax import name
from graphrec.store.schema import LABELS, marked

COLUMNS = ("kind", "name", "count", "from", "to", "properties")

_SAMPLE = 1000
"""Neo4j keeps counts, but finds properties only by reading. So they are taken from this many nodes or edges."""


def names(graph: graphrec.Graph, procedure: str) -> list[str]:
    """What `db.labels`, `db.relationshipTypes` or `db.propertyKeys` lists."""
    return sorted(row[0] for row in _rows(graph, f"CALL db.{procedure}()"))


def schema(graph: graphrec.Graph) -> list[tuple[Any, ...]]:
    counts = {label: _count(graph, f"(x:{name(label)})") for label in names(graph, "labels")}
    samples = {
        label: _rows(
            graph, f"MATCH (x:{name(label)}) WITH x LIMIT {_SAMPLE} RETURN DISTINCT labels(x), keys(x)"
        )
        for label, count in counts.items()
        if count
    }
    # Where a plain label is on our nodes and on no others, the two labels are one row under the plain name.
    plain = {
        marked(label): label
        for label in LABELS
        if marked(label) in samples
        and counts.get(label) == counts[marked(label)]
        and all(label in labels for labels, _ in samples[marked(label)])
    }
    shown = {label: plain.get(label, label) for label in samples if label not in plain.values()}
    nodes: list[tuple[Any, ...]] = [
        (
            "node",
            shown[label],
            counts[label],
            [],
            [],
            sorted({key for _, keys in samples[label] for key in keys}),
        )
        for label in sorted(shown, key=shown.__getitem__)
    ]
    return [*nodes, *_edges(graph, shown)]


def _edges(graph: graphrec.Graph, shown: dict[str, str]) -> Iterator[tuple[Any, ...]]:
    def sample(pattern: str) -> list[list[Any]]:
        return _rows(
            graph,
            f"MATCH {pattern} WITH a, x, b LIMIT {_SAMPLE} RETURN DISTINCT labels(a), labels(b), keys(x)",
        )

    def at(end: int, rows: list[list[Any]]) -> set[str]:
        """The labels at one end. One of our nodes goes by its marked label, as the plain one may be the host's."""
        ours = set(map(marked, LABELS))
        return {label for row in rows for label in ours & {*row[end]} or row[end]} & shown.keys()

    for type in names(graph, "relationshipTypes"):
        edge = f"-[x:{name(type)}]->"
        if not (total := _count(graph, f"(){edge}()")):
            continue
        rows = sample(f"(a){edge}(b)")
        # The first edges of a type may all join items, and later ones pages. The counts by label tell.
        for end in (0, 1) if total > _SAMPLE else ():
            seen, left = at(end, rows), total
            for label in sorted(shown, key=lambda label: label not in seen):
                a, b = (f":{name(label)}" * (end == k) for k in (0, 1))
                if left > 0 and (count := _count(graph, f"({a}){edge}({b})")):
                    left -= count
                    rows += [] if label in seen else sample(f"(a{a}){edge}(b{b})")
        sources, targets = (sorted(shown[label] for label in at(end, rows)) for end in (0, 1))
        yield "edge", type, total, sources, targets, sorted({key for row in rows for key in row[2]})


def _count(graph: graphrec.Graph, pattern: str) -> int:
    return int(_rows(graph, f"MATCH {pattern} RETURN count(x)")[0][0])


def _rows(graph: graphrec.Graph, text: str) -> list[list[Any]]:
    return graph.cypher_rows(text, {})[1]
