"""Tables of who did what: ratings, orders and clicks."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphrec import limits
from graphrec.data.events import Event, event_name
from graphrec.data.frames import TEXT
from graphrec.errors import InputError
from graphrec.readers.cells import ABSENT, NO, NO_VALUE, YES, Cells, Floats, blank, is_text, to_numbers
from graphrec.readers.clean import Events
from graphrec.readers.columns import EVENT_NAMES, Layout, absent, find_roles, header_key
from graphrec.readers.options import TableOptions, option
from graphrec.readers.orders import called_off, line_statuses, line_times, unpaid
from graphrec.readers.tables import Source, Table

_OF_ORDERS = ("order", "event", "quantity", "status", "cancelled", "refunded")
_RATINGS = Layout(("user", "item"), ("rating", "time"), by_name=_OF_ORDERS, unwinds=True)
_EVENTS = Layout(
    (),
    ("session", "page", "time", "user"),
    by_name=("item", *_OF_ORDERS, "rating", "title"),
    names=EVENT_NAMES,
    least=2,
    unwinds=True,
)

_MADE_BY_MACHINE = r"^-?\d+$|(?:\d.*){3}"
_PERSONAL = "(customer|billing|buyer|user)?e?mail(address)?"
_CROWD_OF_ORDERS, _CROWD_TIMES = 20, 3
"""Customer 0 stands for all guests if it has this many orders, and this many times as many as any other."""
_LIKED = dict.fromkeys(YES, "like") | dict.fromkeys(NO, "dislike")


def read_ratings(source: Source, options: TableOptions) -> Events:
    """Read user, item[, rating][, time]. Without ratings, it may also have orders, events and quantities."""
    return _read(Table(source, _RATINGS, options, _rating_roles), times_needed=False, ratings_needed=True)


def read_events(source: Source, options: TableOptions, times_needed: bool = True) -> Events:
    """Read a user, a session or an order; an item or a page; and any of time, event, quantity, rating and title.

    Times put a session in order, so every row has one or none does.
    """
    return _read(Table(source, _EVENTS, options, _event_roles), times_needed, ratings_needed=False)


def no_events() -> pd.DataFrame:
    return read_ratings(pd.DataFrame(columns=["user", "item"]), TableOptions()).table


def _rating_roles(cells: Cells, layout: Layout, options: TableOptions) -> dict[str, int]:
    if cells.header is not None:
        # What stands beside a rating describes the review, and says nothing of a purchase.
        names = dict.fromkeys(_OF_ORDERS) | dict(options.columns or {})
        by_name = replace(layout, optional=(), by_name=layout.optional + layout.by_name)
        if "rating" in find_roles(cells, by_name, replace(options, columns=names)):
            options = replace(options, columns=names)
    return _of_orders_alone(find_roles(cells, layout, options), options)


def _event_roles(cells: Cells, layout: Layout, options: TableOptions) -> dict[str, int]:
    given = {role: name for role, name in (options.columns or {}).items() if name not in (None, "", "none")}
    if given.keys() >= {"item", "page"}:
        raise InputError("a row is about an item or a page; name only one of them")
    roles = find_roles(cells, layout, options)
    if roles.keys() >= {"item", "page"}:
        del roles["item" if "page" in given else "page"]
    if cells.header is None and given:
        roles = {"session": 0} | roles if not roles.keys() & {"user", "order"} else roles
        roles = {"page": 1} | roles if "item" not in roles else roles
    for either in (("item", "page"), ("user", "session", "order")):
        if not roles.keys() & either:
            raise absent(cells, either)
    if len(set(needed := [roles[r] for r in ("item", "page", "session", "order") if r in roles])) < len(
        needed
    ):
        raise InputError("the item or page, the session and the order must be different columns")
    # Shopify calls an order's id its name.
    keys = list(map(header_key, cells.header or ()))
    if "user" in roles and {"name", "lineitemsku"} <= set(keys) and "order" not in (options.columns or ()):
        roles["order"] = keys.index("name")
    # Beside a page, a "score" is not a visitor's opinion, and taking it for one would lose the view.
    if "page" in roles and "rating" not in given:
        roles.pop("rating", None)
    # Beside a session, a column called just "order" is as likely to number its views.
    doubtful = roles.keys() >= {"session", "order"} and not (
        "order" in given or roles.keys() & {"event", "quantity"}
    )
    if doubtful and cells.header and header_key(cells.header[roles["order"]]) == "order":
        del roles["order"]
    return _of_orders_alone(roles, options)


def _of_orders_alone(roles: dict[str, int], options: TableOptions) -> dict[str, int]:
    """Outside a table of orders, a status may be anything, such as a server's."""
    if roles.keys() & {"order", "quantity"}:
        return roles
    unasked = {"status", "cancelled", "refunded"} - set(options.columns or ())
    return {role: index for role, index in roles.items() if role not in unasked}


def _read(table: Table, times_needed: bool, ratings_needed: bool) -> Events:
    side = "Item" if "item" in table.roles else "Page"
    frame = pd.DataFrame({role: _who(table, role) for role in ("user", "session", "order")})
    # A shop writes its order as #1001, and its analytics as 1001.
    frame["order"] = frame["order"].str.replace(r"^#(.)", r"\1", regex=True)
    statuses = line_statuses(table, frame["order"])
    if _zero_means_guest(frame, statuses):
        frame["user"] = frame["user"].mask(frame["user"] == "0")
        table.notes.append("0 taken to mean no user")
    frame["id"] = pd.Series(table.ids(side.lower()), dtype=TEXT)
    frame["time"] = line_times(table, frame["order"], times_needed)
    if "user" not in table.roles:
        role = "session" if "session" in table.roles else "order"
        header, unnamed = table.cells.header or [], np.asarray(frame[["session", "order"]].isna().all(axis=1))
        where = (
            f" in {header[table.roles[role]]!r}; {option('columns')} can name another column"
            if header
            else ""
        )
        table.reject(unnamed, f"no {role}", lambda _: f"no {role}{where}")
        # An address is personal data, so it is stored only on request.
        for name in (name for name in header if re.fullmatch(_PERSONAL, header_key(name))):
            table.notes.append(
                f"all rows are guests'; to tell people apart, set user={name} in {option('columns')}"
            )
    events, quantities = _named_events(table), table.numbers("quantity", required=False)
    frame["rating"] = ratings = _ratings(table, required=ratings_needed and "event" not in table.roles)
    usual = np.where(frame["order"].notna() | ~np.isnan(quantities), Event.PURCHASE.word, Event.CHOOSE.word)
    if "session" in table.roles or side == "Page":
        usual = np.where(usual == Event.CHOOSE.word, Event.VIEW.word, usual)
    events = events.fillna(pd.Series(usual, dtype=TEXT))
    events = events.mask(events == Event.RATE.word, Event.CHOOSE.word).mask(
        ~np.isnan(ratings), Event.RATE.word
    )
    bought = np.asarray(events == Event.PURCHASE.word)
    if frame["order"].notna().any() and (count := (bought & frame["order"].isna()).sum()):
        table.notes.append(f"purchases that have no order, and so were bought with nothing else: {count:,}")
    events = events.mask(bought & called_off(table, statuses, quantities, bought), Event.CANCEL.word)
    frame["event"] = events.mask(bought & (quantities < 0), Event.RETURN.word)
    frame["quantity"] = np.where(np.isnan(ratings), np.abs(quantities), np.nan)
    # Nothing was bought, which tells a failed payment from a cancellation when the order comes again.
    failed = (frame["event"] == Event.CANCEL.word) & frame["order"].notna() & unpaid(statuses)
    frame.loc[failed, "quantity"] = 0
    frame["title"] = table.texts("title", limits.ID_BYTES)
    good, tally = table.finish()
    unrated = tuple(_numbers(_unrated_words(table.options), table.options).tolist())
    return Events(frame if good.all() else frame[good].reset_index(drop=True), side, tally, unrated)


def _who(table: Table, role: str) -> pd.Series:
    """Ids, without the words that exports write for "nobody". Among names, those may be someone's."""
    if role not in table.roles:
        return pd.Series(pa.nulls(len(table.cells.lines), pa.large_string()), dtype=TEXT)
    ids = pd.Series(table.ids(role, required=False), dtype=TEXT)
    distinct = pd.Series(ids.dropna().unique(), dtype=TEXT)
    marked = distinct.str.lower().isin(ABSENT)
    nobody = distinct.isin(NO_VALUE)
    if (marked.any()) and 2 * (~distinct[~marked & ~nobody].str.contains(_MADE_BY_MACHINE)).sum() <= (
        ~marked & ~nobody
    ).sum():
        nobody |= marked
    if nobody.any():
        table.notes.append(f"{' and '.join(sorted(distinct[nobody]))} taken to mean no {role}")
        return ids.mask(ids.isin(distinct[nobody]))
    return ids


def _named_events(table: Table) -> pd.Series:
    typed = table.texts("event", limits.EVENT_CHARACTERS)
    distinct = typed.dropna().unique().tolist()
    header = table.cells.header[table.roles["event"]] if distinct and table.cells.header else ""
    spelled = _LIKED if header_key(header) == "liked" else {}
    names = {text: spelled.get(text.lower().removesuffix(".0")) or event_name(text) for text in distinct}
    if len(set(names.values())) > limits.EVENT_KINDS:
        raise InputError(
            f"{table.name}: {header or 'the event column'!r} holds {len(names):,} kinds of event, and the limit is "
            f"{limits.EVENT_KINDS}. If it is not what was done, set event=none in the columns option (--columns)."
        )
    return typed.map(names).astype(TEXT) if names else typed


def _zero_means_guest(frame: pd.DataFrame, statuses: pd.Series) -> bool:
    """WooCommerce, whose statuses start with "wc-", and other shops give every guest's order the customer 0."""
    if not (frame["user"].eq("0") & frame["order"].notna()).any():
        return False
    orders = frame[["user", "order"]].dropna().drop_duplicates()["user"].value_counts()
    crowd = orders["0"] >= max(_CROWD_OF_ORDERS, _CROWD_TIMES * orders.drop("0").to_numpy().max(initial=0))
    return bool(crowd or statuses.str.startswith("wc-").any())


def _unrated_words(options: TableOptions) -> list[str]:
    given = options.unrated
    return [str(each).strip() for each in (given if isinstance(given, list | tuple | set) else [given])]


def _numbers(words: list[str], options: TableOptions) -> Floats:
    return to_numbers(pa.chunked_array([pa.array(words, pa.string())]), options.decimal)


def _ratings(table: Table, required: bool) -> Floats:
    words, unrated = _unrated_words(table.options), np.zeros(len(table.cells.lines), bool)
    if words and "rating" in table.roles:
        column = table.cells.column(table.roles["rating"])
        numbers = _numbers(words, table.options)
        unrated = np.isin(to_numbers(column, table.options.decimal), numbers) | (
            blank(column) & ("" in words)
        )
        if is_text(column):
            unrated |= np.asarray(pc.is_in(pc.utf8_trim_whitespace(column), pa.array(words)))
    ratings = table.numbers("rating", required=required, unless=unrated)
    if len(low := np.unique(ratings[ratings < 1])) == 1 and low[0] in (0, -1) and (ratings > 2).any():
        table.notes.append(
            f"{low[0]:g} is the worst rating; if it means not rated, name it in {option('unrated')}"
        )
    return ratings
