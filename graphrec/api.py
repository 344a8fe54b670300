"""The Python API: one handle, and a few verbs.

What only some verbs need is imported lazily, so that each command of the shell starts quickly.
"""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

lazy import networkx as nx
lazy import pandas as pd

from graphrec.compute.blocks import cluster
from graphrec.data.urls import UrlRules, page_id
from graphrec.errors import GraphrecError, InputError
from graphrec.ingest.loads import FilePath, Loads
from graphrec.recommend.question import Id, ListFilters, Repeats, moment, one_of, several
from graphrec.recommend.verbs import Questions, Time, side
from graphrec.store import ready
from graphrec.store.connect import connect
from graphrec.store.facts import Facts
from graphrec.store.schema import FACT_COUNTERS, order_node
lazy from graphrec.evaluation.evaluate import evaluate
lazy from graphrec.evaluation.tuning import Tuning, tune
lazy from graphrec.ingest.forgetting import ForgetReport, forget, forget_before, keep_for
lazy from graphrec.ingest.visitors import users_at
lazy from graphrec.recommend.building import BuildReport, build, last_builds
lazy from graphrec.recommend.publishing import PublishReport, publish, remembered
lazy from graphrec.recommend.synced import SyncReport
lazy from graphrec.store.backup import backup, restore
lazy from graphrec.store.export import to_networkx, to_py2neo, write_graphml
lazy from graphrec.store.privacy import keep_patterns
lazy from graphrec.store.published import sweep
lazy from graphrec.store.removal import remove
lazy from graphrec.store.summary import summary


def open(address: Any = None, *, read_only: bool = False, create: bool = True, timeout: float = 60) -> Graph:
    """Open a file, a Neo4j address such as "neo4j://host:7687", or a py2neo `Graph`; with none, a graph in memory.

    Handles that are `read_only` can share a file. A locked graph is waited for, up to `timeout` seconds.
    Without `create`, a file that does not exist is an error.
    """
    store = connect(address, read_only=read_only, create=create, timeout=timeout)
    for task in store.state.unfinished:
        logging.getLogger("graphrec").warning(
            "Unfinished: %s. If it is not still running, run it again.", task
        )
    return Graph(store)


class Graph(Loads, Questions):
    """An open graph. Threads may share it, and take turns."""

    def build(
        self,
        model: str = "default",
        *,
        target: str | Sequence[str] | None = None,
        exclude: str | Sequence[str] = (),
        scheduler: str | None = None,
        **settings: Any,
    ) -> BuildReport:
        """Fit a model to whatever is loaded, and replace the last one on that side of the graph, all at once.

        `target` names the events that lists aim at, for this build and later ones; an empty list means the usual.
        `exclude` adds patterns of pages to keep private. `scheduler` is the address of a Dask scheduler.
        """
        with self._write() as store, cluster(scheduler):
            if exclude:
                with store.writing("exclude"):
                    keep_patterns(store, several(exclude, "exclude"))
            return build(self._facts, model, None if target is None else several(target, "target"), settings)

    def publish(
        self,
        *,
        users: str | None = None,
        items: str | None = None,
        n: int | None = None,
        repeats: Repeats | None = None,
        **filters: Unpack[ListFilters],
    ) -> PublishReport:
        """Write each user's n best items as RECOMMENDED edges, and each item's most similar as RELATED ones.

        `users` and `items` name your own nodes, as in "Customer.customerID". The edges replace those of the last
        `publish`, whose arguments hold where neither is named. A list has 10 edges unless `n` says.
        """
        given = {"users": users, "items": items, "n": n, "repeats": repeats, **filters}
        with self._write("publish") as store:
            last = store.state.published if users is None and items is None else {}
            arguments = remembered(last | {name: value for name, value in given.items() if value is not None})
            return publish(side(self._facts, "Item"), arguments)

    def unpublish(self) -> None:
        """Delete the published edges. `sync` then publishes no more."""
        with self._write("unpublish") as store:
            sweep(store)
            store.update(published={})

    def sync(self, *, allow_shrink: bool = False, scheduler: str | None = None) -> SyncReport:
        """Run the remembered queries again, build as last time, and publish as last time, if there was one.

        A query that returns no rows, or under a tenth as many as before, is an error unless `allow_shrink`.
        """
        if not (loads := self._reload(allow_shrink=allow_shrink)):
            raise InputError(
                "No query is remembered, so there is nothing to sync. Load with query= (--query) first."
            )
        try:
            return SyncReport(loads, *self._renew(scheduler))
        except GraphrecError:
            logging.getLogger("graphrec").warning(
                "%s\nThose loads are stored, but the sync went no further than this:",
                SyncReport(loads, [], None),
            )
            raise

    def _renew(self, scheduler: str | None = None) -> tuple[list[BuildReport], PublishReport | None]:
        """Build as last time, and publish as last time, if there was one."""
        last, published = self._read(lambda facts: (last_builds(facts.store), facts.store.state.published))
        builds = [self.build(model, scheduler=scheduler, **settings) for model, settings in last]
        return builds, self.publish() if published else None

    def remove(self) -> None:
        """Delete every trace of graphrec from the database: published edges, nodes, edges, settings and constraints."""
        with self._write() as store:
            self._facts.clear()
            if kept := remove(store):
                logging.getLogger("graphrec").warning(
                    "%s of graphrec's nodes have edges of yours, and stay with nothing but their id.",
                    f"{kept:,}",
                )

    def evaluate(
        self,
        task: str,
        models: str | Sequence[str] | None = None,
        *,
        report: FilePath | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Measure models on held-out "ratings", "ranking", "sessions" or "baskets": a row for each.

        The stored graph is not changed. `report` names an HTML file to write. docs/evaluation.md has the options.
        """
        return self._read(lambda facts: evaluate(facts, task, models, report, options))

    def tune(
        self,
        task: str,
        model: str | None = None,
        *,
        save: bool = False,
        scheduler: str | None = None,
        **options: Any,
    ) -> Tuning:
        """Search for a model's best settings on validation data. With `save`, later builds use them."""
        with cluster(scheduler):
            tuning = self._read(lambda facts: tune(facts, task, model, options))
        if save:
            with self._write("tune") as store:
                store.update(tuned=store.state.tuned | {tuning.method: tuning.settings})
        return tuning

    def cypher(
        self, text: str, /, parameters: Mapping[str, Any] | None = None, *, write: bool = False, **more: Any
    ) -> pd.DataFrame:
        """Run a query, or a ready one by its name. It may change the graph only with `write`."""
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
        before: Time | None = None,
        keep_days: int | None = None,
    ) -> ForgetReport:
        """Erase a user or a visitor (by client address) and all they did, or an order, session, item or page.

        Or erase all events `before` a time. `keep_days` erases the older ones now and at each load; 0 ends that.
        """
        ages = {
            "before": None if before is None else "given",
            "keep_days": None if keep_days is None else "given",
        }
        kind, id = one_of(
            user=user, visitor=visitor, order=order, session=session, item=item, page=page, **ages
        )
        if kind in ages:
            when = moment(before)
            with self._write("forget old events") as store:
                return forget_before(store, when) if keep_days is None else keep_for(store, keep_days)
        # An interrupted task stays on record, so its name holds too little of the id to tell whose it was.
        with self._write(f"forget {kind} #{hashlib.sha256(id.encode()).hexdigest()[:2]}") as store:
            if kind != "visitor":
                label, id = self._node(kind, id)
                return forget(store, kind, label, [id])
            return forget(store, "user", "User", users_at(store, id))

    def backup(self, folder: FilePath) -> None:
        """Write the whole graph, with its builds, to a new folder of Parquet files."""
        self._read(lambda facts: backup(facts.store, Path(folder).expanduser()))

    def restore(self, folder: FilePath) -> None:
        """Fill an empty graph from a backup of either database."""
        with self._write() as store:
            self._facts.clear()
            restore(store, Path(folder).expanduser())

    def to_networkx(
        self, *, user: Id | None = None, item: Id | None = None, page: Id | None = None, hops: int = 1
    ) -> nx.MultiDiGraph[str]:
        """The whole graph, or the part within `hops` edges of one user, item or page."""
        whole = user is None and item is None and page is None
        centre = None if whole else self._node(*one_of(user=user, item=item, page=page))
        return self._read(lambda facts: to_networkx(facts.store, centre, hops))

    def to_py2neo(self, **around: Any) -> Any:
        """What `to_networkx` answers, as a py2neo `Subgraph`."""
        return to_py2neo(self.to_networkx(**around))

    def export(self, path: FilePath, **around: Any) -> None:
        """Write what `to_networkx` answers as GraphML."""
        path = Path(path).expanduser()
        if path.suffix.lower() in (".parquet", ".csv", ".jsonl"):
            raise InputError(
                f"export writes the graph as GraphML. To write lists to {path.name}, use export_lists "
                "(recommend --all --output, or similar --all --output)."
            )
        if path.exists() and path.suffix not in (".graphml", ".xml"):
            raise InputError(
                f"{path} exists and is not a GraphML file. Export to a name that ends in .graphml."
            )
        write_graphml(self.to_networkx(**around), path)

    def _node(self, kind: str, id: str) -> tuple[str, str]:
        if kind == "order":
            return "Session", order_node(id.removeprefix("#"))
        return kind.title(), page_id(id, UrlRules(**self._store.state.urls)) if kind == "page" else id
