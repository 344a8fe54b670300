"""The Python API: one handle, and a few verbs.

What only some verbs need is imported inside them, so that each command of the shell starts quickly.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphrec.compute.blocks import cluster
from graphrec.data.ids import as_id
from graphrec.data.urls import UrlRules, page_id
from graphrec.errors import InputError
from graphrec.ingest.loads import FilePath, Loads, named
from graphrec.readers.options import TableOptions
from graphrec.recommend.question import Asker, Wanted, moment, several
from graphrec.recommend.results import Prediction, Recommendations
from graphrec.store import ready
from graphrec.store.connect import connect
from graphrec.store.facts import Facts
from graphrec.store.schema import FACT_COUNTERS, order_node

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

    from graphrec.evaluation.tuning import Tuning
    from graphrec.ingest.forgetting import ForgetReport
    from graphrec.readers.tables import Source
    from graphrec.recommend.building import BuildReport
    from graphrec.recommend.recommender import Recommender

type Id = str | int | float
type SomeIds = Id | Iterable[Id]
type Time = float | str | datetime


def open(
    address: Any = None, *, read_only: bool = False, create: bool = True, timeout: float = 60
) -> "Graph":
    """Open a file, a Neo4j address such as "neo4j://host:7687", or a py2neo `Graph`; with none, a graph in memory.

    Handles that are `read_only` can share a file. A locked graph is waited for, up to `timeout` seconds.
    Without `create`, a file that does not exist is an error.
    """
    return Graph(connect(address, read_only=read_only, create=create, timeout=timeout))


class Graph(Loads):
    """An open graph. Threads may share it, and take turns."""

    def build(
        self,
        model: str = "default",
        *,
        target: str | Sequence[str] | None = None,
        exclude: str | Sequence[str] = (),
        scheduler: str | None = None,
        **settings: Any,
    ) -> "BuildReport":
        """Fit a model to whatever is loaded, and replace the last one on that side of the graph, all at once.

        `target` names the events that lists aim at, for this build and later ones; an empty list means the usual.
        `exclude` adds patterns of pages to keep private. `scheduler` is the address of a Dask scheduler.
        """
        from graphrec.recommend.building import build
        from graphrec.store.privacy import keep_patterns

        with self._write() as store, cluster(scheduler):
            if exclude:
                with store.writing("exclude"):
                    keep_patterns(store, several(exclude, "exclude"))
            return build(self._facts, model, None if target is None else several(target, "target"), settings)

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        history: Mapping[Any, float | None] | Iterable[Id] | None = None,
        session: SomeIds | None = None,
        time: Time | None = None,
        category: str | Iterable[str] | None = None,
        allow: SomeIds | None = None,
        deny: SomeIds | None = None,
        repeats: bool = False,
        diversity: float = 0,
        mode: str | None = None,
        window: int | None = None,
    ) -> Recommendations:
        """The best n items or pages for a stored `user`, a `history` and a live `session`, in any combination.

        A history is oldest first: items with their ratings, or a list of liked ones. `time` is when the list is
        wanted, if not at the graph's latest time. `category`, `allow` and `deny` filter before the cut to n.
        `repeats` lets in what was already taken. `diversity`, from 0 to 1, trades score for variety. `mode` and
        `window` steer the two-layer model.
        """
        wanted, asker = (
            Wanted(n, category, allow, deny, repeats, diversity),
            Asker.of(user, history, session, time),
        )
        steering = {name: value for name, value in (("mode", mode), ("window", window)) if value is not None}
        if user is None and history is None and session is None:
            raise InputError("Say who the list is for: a user, a history, a session, or several of those.")
        return self._read(lambda facts: _side(facts, asker).recommend(asker, wanted, steering))

    def recommend_many(
        self,
        users: "SomeIds | pd.DataFrame | None" = None,
        n: int = 10,
        *,
        time: Time | None = None,
        category: str | Iterable[str] | None = None,
        allow: SomeIds | None = None,
        deny: SomeIds | None = None,
        repeats: bool = False,
        diversity: float = 0,
        scheduler: str | None = None,
    ) -> "pd.DataFrame":
        """user, item, rank, score and source for some ids, for a table of user and time, or for every user."""
        from graphrec.recommend.batches import recommend_many

        wanted = Wanted(n, category, allow, deny, repeats, diversity)
        with cluster(scheduler):
            return self._read(
                lambda facts: recommend_many(_side(facts, Asker(history=[])), users, moment(time), wanted)
            )

    def similar(
        self,
        item: Id | None = None,
        n: int = 10,
        *,
        page: Id | None = None,
        category: str | Iterable[str] | None = None,
        allow: SomeIds | None = None,
        deny: SomeIds | None = None,
    ) -> Recommendations:
        """The n items most like an item, or the n pages most like a page."""
        wanted, (kind, id) = Wanted(n, category, allow, deny), _one_of(item=item, page=page)
        return self._read(lambda facts: _side(facts, kind.title()).similar(id, wanted))

    def predict(
        self,
        user: Id | None,
        item: Id,
        time: Time | None = None,
        *,
        history: Mapping[Any, float | None] | None = None,
    ) -> Prediction:
        """The rating that a user, or someone with this history, would give an item: a float with `.reasons`."""
        asker = Asker.of(user, history, None, time)
        return self._read(lambda facts: _side(facts, "Item").predict(asker, item))

    def predict_many(self, pairs: "Source | Sequence[Sequence[Any]]", **options: Any) -> "pd.DataFrame":
        """The rows of user, item[, time], with `prediction` and `prediction_source`."""
        import pandas as pd

        from graphrec.readers.pairs import read_pairs
        from graphrec.recommend.batches import predict_many

        if isinstance(pairs, list | tuple):
            width = max(map(len, pairs), default=2)
            pairs = pd.DataFrame(pairs, columns=["user", "item", "time"][:width], dtype=object)
        clean = read_pairs(pairs, named(TableOptions, options))  # type: ignore[arg-type]
        rows = pairs.iloc[clean.index] if isinstance(pairs, pd.DataFrame) else clean.dropna(axis=1, how="all")
        return rows.assign(**self._read(lambda facts: predict_many(_side(facts, "Item"), clean)))

    def evaluate(
        self,
        task: str,
        models: str | Sequence[str] | None = None,
        *,
        report: FilePath | None = None,
        **options: Any,
    ) -> "pd.DataFrame":
        """Measure models on held-out "ratings", "ranking" or "sessions": a row for each, a column for each metric.

        The stored graph is not changed. `report` names an HTML file to write. docs/evaluation.md has the options.
        """
        from graphrec.evaluation.evaluate import evaluate

        return self._read(lambda facts: evaluate(facts, task, models, report, options))

    def tune(
        self,
        task: str,
        model: str | None = None,
        *,
        save: bool = False,
        scheduler: str | None = None,
        **options: Any,
    ) -> "Tuning":
        """Search for a model's best settings on validation data. With `save`, later builds use them."""
        from graphrec.evaluation.tuning import tune

        with cluster(scheduler):
            tuning = self._read(lambda facts: tune(facts, task, model, options))
        if save:
            with self._write("tune") as store:
                store.update(tuned=store.state.tuned | {tuning.method: tuning.settings})
        return tuning

    def cypher(
        self, text: str, parameters: Mapping[str, Any] | None = None, /, *, write: bool = False, **more: Any
    ) -> "pd.DataFrame":
        """Run a query, or a ready one by its name. It may change the graph only with `write`."""
        import pandas as pd

        columns, rows = self.cypher_rows(text, {**(parameters or {}), **more}, write=write)
        return pd.DataFrame(rows, columns=columns)

    def cypher_rows(
        self, text: str, parameters: Mapping[str, Any], *, write: bool = False
    ) -> tuple[list[str], list[list[Any]]]:
        """The same as `cypher`, as the names of the columns and rows of plain values."""
        if name := ready.name_in(text):
            return self._read(lambda facts: ready.answer(facts.store, name, parameters))
        if not write:
            return self._read(lambda facts: facts.store.connection.ask(text, parameters, write=False))
        with self._write("Cypher query") as store:
            answer = store.connection.ask(text, parameters, write=True)
            store.update(changes=store.advanced({"User", *FACT_COUNTERS["Item"], *FACT_COUNTERS["Page"]}))
            return answer

    def info(self) -> dict[str, Any]:
        """What the graph holds, which models are built, how stale they are, and any unfinished load."""
        from graphrec.store.summary import summary

        def fresh(facts: Facts) -> dict[str, Any]:
            facts.store.refresh()
            return summary(facts)

        return self._read(fresh)

    def forget(
        self,
        user: Id | None = None,
        *,
        visitor: str | None = None,
        order: Id | None = None,
        session: Id | None = None,
        item: Id | None = None,
        page: Id | None = None,
    ) -> "ForgetReport":
        """Erase a user or a visitor (by client address) and all they did, or an order, session, item or page."""
        from graphrec.ingest.forgetting import forget
        from graphrec.ingest.visitors import VisitorKey

        kind, id = _one_of(user=user, visitor=visitor, order=order, session=session, item=item, page=page)
        # An interrupted task stays on record, so its name holds too little of the id to tell whose it was.
        with self._write(f"forget {kind} #{hashlib.sha256(id.encode()).hexdigest()[:2]}") as store:
            if kind != "visitor":
                label, id = self._node(kind, id)
                return forget(store, kind, label, [id])
            found = (
                store.rows("visitor_users", visitor=VisitorKey(store).address(id)) if store.state.key else []
            )
            return forget(store, "user", "User", [row["user"] for row in found])

    def backup(self, folder: FilePath) -> None:
        """Write the whole graph, with its builds, to a new folder of Parquet files."""
        from graphrec.store.backup import backup

        self._read(lambda facts: backup(facts.store, Path(folder).expanduser()))

    def restore(self, folder: FilePath) -> None:
        """Fill an empty graph from a backup of either database."""
        from graphrec.store.backup import restore

        with self._write() as store:
            self._facts.clear()
            restore(store, Path(folder).expanduser())

    def to_networkx(
        self, *, user: Id | None = None, item: Id | None = None, page: Id | None = None, hops: int = 1
    ) -> "nx.MultiDiGraph[str]":
        """The whole graph, or the part within `hops` edges of one user, item or page."""
        from graphrec.store.export import to_networkx

        whole = user is None and item is None and page is None
        centre = None if whole else self._node(*_one_of(user=user, item=item, page=page))
        return self._read(lambda facts: to_networkx(facts.store, centre, hops))

    def to_py2neo(self, **around: Any) -> Any:
        """What `to_networkx` answers, as a py2neo `Subgraph`."""
        from graphrec.store.export import to_py2neo

        return to_py2neo(self.to_networkx(**around))

    def export(self, path: FilePath, **around: Any) -> None:
        """Write what `to_networkx` answers as GraphML."""
        from graphrec.store.export import write_graphml

        path = Path(path).expanduser()
        if path.exists() and path.suffix not in (".graphml", ".xml"):
            raise InputError(
                f"{path} exists and is not a GraphML file. Export to a name that ends in .graphml."
            )
        write_graphml(self.to_networkx(**around), path)

    def _node(self, kind: str, id: str) -> tuple[str, str]:
        if kind == "order":
            return "Session", order_node(id)
        return kind.title(), page_id(id, UrlRules(**self._store.state.urls)) if kind == "page" else id


def _side(facts: Facts, asked: Asker | str) -> "Recommender":
    from graphrec.recommend.sides import recommender, side_for

    return recommender(facts, asked if isinstance(asked, str) else side_for(facts, asked))


def _one_of(**given: object) -> tuple[str, str]:
    chosen = [(name, value) for name, value in given.items() if value is not None]
    if len(chosen) != 1:
        raise InputError(f"Give exactly one of: {', '.join(given)}.")
    return chosen[0][0], as_id(chosen[0][1])
