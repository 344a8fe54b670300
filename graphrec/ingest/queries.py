"""The queries that a graph remembers: loading one, running them all again, and dropping one."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from graphrec import limits
from graphrec.errors import DatabaseError, InputError
from graphrec.ingest.listings import mark_withdrawn, parts_of, without
from graphrec.ingest.origins import Origin
from graphrec.ingest.report import LoadReport
from graphrec.ingest.tables import TableLoad
from graphrec.readers.answers import Answer
from graphrec.readers.clean import Entries, Events, Tally
from graphrec.readers.events import no_events
from graphrec.readers.options import option
from graphrec.store.erasing import erase_unless, erase_unused
from graphrec.store.schema import EVENTS, STARTED
from graphrec.store.store import Store

type Rows = Events | Entries

_MOST_QUERIES = 50
"""Origins pass through float64, which holds 53 bits."""
_SUDDEN_SHRINKING = 10
"""An answer this many times shorter than the last more likely comes from an import in progress than from trade."""


@dataclass(frozen=True)
class Remembered:
    """An element of `State.queries`."""

    name: str
    query: str
    kind: str
    options: dict[str, Any]
    arguments: dict[str, Any]
    existing: str
    bit: int
    """Its place in `origins`."""
    side: str = ""
    """The label of its items or pages. Empty until it has run."""
    rows: int = -1
    """How many good rows it gave last, or -1."""
    parts: tuple[str, ...] = ()
    """What it has said about its entries."""
    filled: tuple[str, ...] = ()
    """The columns that had a value in most rows."""

    @property
    def load(self) -> TableLoad:
        return TableLoad(self.kind, self.options, self.arguments, self.existing)


def has_catalogue(store: Store) -> bool:
    return any(query["kind"] == "items" for query in store.state.queries)


def task(name: str) -> str:
    return f"load from the query {name!r}"


def _remembered(store: Store) -> dict[str, Remembered]:
    return {each["name"]: Remembered(**each) for each in store.state.queries}


def _keep(store: Store, queries: Mapping[str, Remembered], **fields: Any) -> None:
    store.update(
        queries=json.loads(json.dumps(list(map(asdict, queries.values())), default=_plain)), **fields
    )


def _plain(value: Any) -> Any:
    """An option's value in a form that JSON holds."""
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, set | frozenset | pd.Index) else str(value)


def chosen(store: Store, load: TableLoad, text: str, name: str | None) -> Remembered:
    """The query as it will be remembered, with the past of any that it replaces."""
    queries, text = _remembered(store), text.strip().rstrip("; \t\r\n")
    if name is None:
        same = (q.name for q in queries.values() if (q.kind, q.query.split()) == (load.kind, text.split()))
        if (name := next(same, None)) is None and (name := load.kind) in queries:
            raise InputError(
                f"Another query is remembered as {name!r}. To replace it and its rows, give {option('name')} as "
                f"{name!r}. To keep both, give this one another name."
            )
    if (
        not isinstance(name, str)
        or not name.strip()
        or not name.isprintable()
        or len(name) > limits.EVENT_CHARACTERS
    ):
        raise InputError(f"A query's name is a short line of text, such as 'orders', not {name!r}.")
    if old := queries.get(name):
        if old.kind != load.kind:
            raise _other_kind(old)
        return replace(old, query=text, **vars(load))
    free = [2 << k for k in range(_MOST_QUERIES) if all(2 << k != each.bit for each in queries.values())]
    if not free:
        raise InputError(
            f"A graph remembers up to {_MOST_QUERIES} queries. Drop one, or join two with UNION ALL."
        )
    return Remembered(name, text, **vars(load), bit=free[0])


def _other_kind(query: Remembered) -> InputError:
    about = f" on {query.side.lower()}s" * (query.kind == "events")
    return InputError(
        f"The query {query.name!r} loads {query.kind}{about}. Give this one another name with {option('name')}, "
        "or drop that one first."
    )


def read(store: Store, query: Remembered, allow_shrink: bool) -> Rows:
    name = f"The query {query.name!r}"
    try:
        table = store.connection.source(query.query)
    except InputError as error:
        raise InputError(f"{name}, {error}") from None
    except DatabaseError as error:
        if "write=True" in str(error):
            raise InputError(
                f"{name} would change the graph, and a load only reads. Leave out its clauses that write."
            ) from None
        raise DatabaseError(f"{name} failed. {error}") from None
    if not table.num_columns:
        raise InputError(f"{name} returns no columns. End it with RETURN.")
    rows = query.load.read(Answer(name, table))
    _check(query, rows, allow_shrink)
    nulls = {column: table[k].null_count for k, column in enumerate(table.column_names)}
    empty = [column for column, count in nulls.items() if count == len(table) > 0]
    if not allow_shrink:
        _refuse_emptied(query, rows, empty)
    notes = (*rows.tally.notes, *[f"null in every row: {', '.join(empty)}"] * bool(empty))
    filled = tuple(column for column, count in nulls.items() if 2 * count < len(table))
    return replace(rows, tally=replace(rows.tally, notes=notes, filled=filled))


def _refuse_emptied(query: Remembered, rows: Rows, empty: list[str]) -> None:
    """Neo4j answers with null for a property that is mistyped, or that has been renamed."""
    lost = [column for column in empty if column in query.filled]
    if len(rows.table) and "user" in rows.tally.columns and rows.table["user"].isna().all():
        lost.append(rows.tally.columns["user"])
    if lost:
        raise InputError(
            f"The query {query.name!r} gives no {lost[0]} in any row, so nothing was changed. Check the property "
            f"behind it. If it is right, accept it with {option('allow_shrink')}."
        )


def _side(query: Remembered, rows: Rows) -> str:
    return rows.side if isinstance(rows, Events) else query.kind.removesuffix("s").title()


def _check(query: Remembered, rows: Rows, allow_shrink: bool) -> None:
    if query.side not in ("", _side(query, rows)):
        raise _other_kind(query)
    count = len(rows.table)
    if not allow_shrink and (count * _SUDDEN_SHRINKING < query.rows or count == 0 != query.rows):
        before = f", where it last gave {query.rows:,}" if query.rows > 0 else ""
        raise InputError(
            f"The query {query.name!r} gives {f'only {count:,} of its' if count else 'no'} rows{before}, so nothing "
            f"was changed. Check its labels and its source. If it is right, accept it with {option('allow_shrink')}."
        )


def load_query(store: Store, query: Remembered, rows: Rows, allow_shrink: bool, dry_run: bool) -> LoadReport:
    _check(query, rows, allow_shrink)
    old = _remembered(store).get(query.name)
    report = _store(store, query, rows, Origin(query.bit, known=bool(old)), dry_run)
    if old and old.query != query.query:
        report = replace(report, notes=(*report.notes, "it replaces the query that had this name"))
    return report if dry_run else _tidied(store, {query.name: report}, bool(old))[query.name]


def reload(store: Store, allow_shrink: bool, dry_run: bool) -> dict[str, LoadReport]:
    """Catalogues go first, since events give titles to what has none."""
    queries = sorted(_remembered(store).values(), key=lambda query: query.kind not in ("items", "pages"))
    answers = {query.name: read(store, query, allow_shrink) for query in queries}
    origins = [Origin(q.bit, sum(each.bit for each in queries[k + 1 :]), True) for k, q in enumerate(queries)]
    steps = list(zip(queries, origins, strict=True))
    reports = {q.name: _store(store, q, answers[q.name], origin, dry_run) for q, origin in steps}
    if dry_run:
        return reports
    # A row may have given way to one that a later query then took back.
    stale = [k for k, own in enumerate(origins) if own.yielded and any(o.removed for o in origins[k + 1 :])]
    for query, origin in steps[min(stale, default=len(steps)) :]:
        if isinstance(answers[query.name], Events):
            _store(store, query, answers[query.name], origin, dry_run)
    reports = _tidied(store, reports, True)
    store.update(unfinished=[each for each in store.state.unfinished if each not in map(task, reports)])
    return reports


def drop(store: Store, name: str, dry_run: bool) -> LoadReport:
    if name not in (queries := _remembered(store)):
        known = f"They are: {', '.join(map(repr, queries))}." if queries else "This graph remembers none."
        raise InputError(f"No query is called {name!r}. {known}")
    query = queries.pop(name)
    rows = without([]) if query.kind in ("items", "pages") else Events(no_events(), query.side, Tally(0))
    report = query.load.store(store, rows, Origin(query.bit, known=True), dry_run)
    report = replace(report, query=name, notes=("it is no longer remembered",))
    if dry_run:
        return report
    # The query goes last, and with it the record of the task, so that an interrupted drop can be run again.
    _remove_unused(store)
    mark_withdrawn(store, catalogued=any(each.kind == "items" for each in queries.values()))
    _keep(
        store,
        queries,
        unfinished=[each for each in store.state.unfinished if each not in (task(name), store.task)],
    )
    return report


def _store(store: Store, query: Remembered, rows: Rows, origin: Origin, dry_run: bool) -> LoadReport:
    parts = () if isinstance(rows, Events) else tuple(parts_of(rows))
    done = replace(
        query, side=_side(query, rows), rows=len(rows.table), parts=parts, filled=rows.tally.filled
    )
    # The load is checked before the query is remembered, and the query is remembered before its first row.
    begun = replace(done, parts=tuple(dict.fromkeys([*query.parts, *parts])))
    origin.begin = lambda: _keep(store, _remembered(store) | {query.name: begun})
    report = query.load.store(store, rows, origin, dry_run)
    if not dry_run:
        _keep(store, _remembered(store) | {query.name: done})
    return replace(report, query=query.name)


def _tidied(store: Store, reports: dict[str, LoadReport], known: bool) -> dict[str, LoadReport]:
    """Remove what is left with nothing, and say in the reports of items how many are withdrawn."""
    # This load is on record as unfinished if it has written anything, or if an earlier run of it was stopped.
    if known and store.state.unfinished:
        _remove_unused(store)
    if has_catalogue(store) and (count := mark_withdrawn(store, catalogued=True)):
        note = f"items that only events mention, and that are not recommended: {count:,}"
        last = [name for name, report in reports.items() if report.what == "items"] or [*reports]
        reports[last[-1]] = replace(reports[last[-1]], notes=(*reports[last[-1]].notes, note))
    return reports


def _remove_unused(store: Store) -> None:
    erase_unless(store, "Session", "true", EVENTS)
    erase_unless(store, "User", "a.visitor IS NULL", [*EVENTS, STARTED])
    erase_unless(store, "Item", "a.origins = 0", EVENTS)
    erase_unused(store)
    latest = {}
    for side in store.state.latest:
        texts = [
            f"MATCH {each.pattern()} RETURN max(e.time) AS time" for each in EVENTS if each.target == side
        ]
        times = [store.connection.rows(text, {})[0]["time"] for text in texts]
        if found := [time for time in times if time is not None]:
            latest[side] = max(found)
    store.update(latest=latest)
