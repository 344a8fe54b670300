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
from graphrec.data.ids import as_text
from graphrec.errors import InputError
from graphrec.readers.cells import NO, NO_VALUE, YES, Cells, Floats, Mask, blank, is_text, to_numbers
from graphrec.readers.clean import Events
from graphrec.readers.columns import EVENT_NAMES, Layout, absent, find_roles, header_key
from graphrec.readers.options import TableOptions, option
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

_ABSENT = ("na", "n/a", "null", "(null)", "none", "nan", "nil", "undefined", "-", "guest", "anonymous")
_MADE_BY_MACHINE = r"^-?\d+$|(?:\d.*){3}"
_UNPAID = (
    "failed|declined|paymenterror|pendingpayment|wcpending|draft"
    "|erreurdepaiement|échou|fehlgeschlagen|fallido|mislukt"
)
"""The customer may yet pay."""
_REFUNDED = "refunded|returned|rembours|(rück)?erstattet|reembolsad|rimborsat|terugbetaald"
_CALLED_OFF = rf"{_UNPAID}|cancel|void|fraud|trash|annul|anulad|storn|^(wc|fully)?({_REFUNDED})\w?$"
_STATUSES_SHOWN = 8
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
    if (
        "user" in roles
        and {"Name", "Lineitem sku"} <= set(header := cells.header or ())
        and "order" not in given
    ):
        roles["order"] = header.index("Name")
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
    statuses = _statuses(table, frame["order"])
    if _zero_means_guest(frame, statuses):
        frame["user"] = frame["user"].mask(frame["user"] == "0")
        table.notes.append("0 taken to mean no user")
    frame["id"] = pd.Series(table.ids(side.lower()), dtype=TEXT)
    frame["time"] = _times(table, frame["order"], times_needed)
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
    undone = _among(statuses, _CALLED_OFF) | (table.numbers("refunded", required=False) >= quantities) & (
        quantities > 0
    )
    if len(kept := statuses[bought & ~undone].value_counts()[:_STATUSES_SHOWN]) > 1:
        table.notes.append(f"statuses that count as bought: {', '.join(kept.index)}")
    events = events.mask(bought & undone, Event.CANCEL.word)
    frame["event"] = events.mask(bought & (quantities < 0), Event.RETURN.word)
    frame["quantity"] = np.where(np.isnan(ratings), np.abs(quantities), np.nan)
    # Nothing was bought, which tells a failed payment from a cancellation when the order comes again.
    frame.loc[
        (frame["event"] == Event.CANCEL.word) & frame["order"].notna() & _among(statuses, _UNPAID), "quantity"
    ] = 0
    frame["title"] = _texts(table, "title", limits.ID_BYTES)
    good, tally = table.finish()
    unrated = tuple(_numbers(_unrated_words(table.options), table.options).tolist())
    return Events(frame if good.all() else frame[good].reset_index(drop=True), side, tally, unrated)


def _who(table: Table, role: str) -> pd.Series:
    """Ids, without the words that exports write for "nobody". Among names, those may be someone's."""
    if role not in table.roles:
        return pd.Series(pa.nulls(len(table.cells.lines), pa.large_string()), dtype=TEXT)
    ids = pd.Series(table.ids(role, required=False), dtype=TEXT)
    distinct = pd.Series(ids.dropna().unique(), dtype=TEXT)
    marked = distinct.str.lower().isin(_ABSENT)
    nobody = distinct.isin(NO_VALUE)
    if (marked.any()) and 2 * (~distinct[~marked & ~nobody].str.contains(_MADE_BY_MACHINE)).sum() <= (
        ~marked & ~nobody
    ).sum():
        nobody |= marked
    if nobody.any():
        table.notes.append(f"{' and '.join(sorted(distinct[nobody]))} taken to mean no {role}")
        return ids.mask(ids.isin(distinct[nobody]))
    return ids


def _texts(table: Table, role: str, most: int) -> pd.Series:
    """A column of few distinct values as clean text. Those longer than `most` characters are cut there."""
    column = table.cells.column(table.roles[role]) if role in table.roles else None
    if column is None or pa.types.is_nested(column.type):
        return pd.Series(pa.nulls(len(table.cells.lines), pa.large_string()), dtype=TEXT)
    distinct = pc.unique(column)
    texts = (None if v is None or v != v else str(v).replace("\0", "") for v in distinct.to_pylist())
    clean = pa.array([(text and as_text(text)[:most]) or None for text in texts], pa.large_string())
    return pd.Series(clean.take(pc.index_in(column, distinct)), dtype=TEXT)


def _named_events(table: Table) -> pd.Series:
    typed = _texts(table, "event", limits.EVENT_CHARACTERS)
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


def _for_all_lines(values: pd.Series, orders: pd.Series) -> pd.Series:
    """Some exports describe an order on its first line alone, so a sole value holds for all its lines."""
    if not (given := values.notna() & orders.notna()).any() or values.notna().all():
        return values
    sole = values[given].groupby(orders[given]).agg(["first", "size"]).query("size == 1")["first"]
    return values.fillna(orders.map(sole).astype(values.dtype))


def _times(table: Table, orders: pd.Series, needed: bool) -> pd.Series:
    times = _for_all_lines(pd.Series(table.times(required=False)), orders)
    if (
        needed
        and "time" in table.roles
        and times.hasnans
        and not blank(table.cells.column(table.roles["time"])).all()
    ):
        table.reject(np.asarray(times.isna()), "no time", lambda _: "no time")
    return times


def _statuses(table: Table, orders: pd.Series) -> pd.Series:
    """An order that is cancelled before its refund still has the status "paid"."""
    statuses = _texts(table, "status", limits.EVENT_CHARACTERS)
    if "cancelled" in table.roles:
        marks = _texts(table, "cancelled", limits.EVENT_CHARACTERS).str.lower().str.removesuffix(".0")
        unset = (
            marks.isna()
            | marks.isin((*NO, *_ABSENT, *map(str.lower, NO_VALUE)))
            | marks.str.startswith("0000")
        )
        statuses = statuses.where(unset, "cancelled")
    return _for_all_lines(statuses, orders) if "status" in table.roles else statuses


def _zero_means_guest(frame: pd.DataFrame, statuses: pd.Series) -> bool:
    """WooCommerce, whose statuses start with "wc-", and other shops give every guest's order the customer 0."""
    if not (frame["user"].eq("0") & frame["order"].notna()).any():
        return False
    orders = frame[["user", "order"]].dropna().drop_duplicates()["user"].value_counts()
    crowd = orders["0"] >= max(_CROWD_OF_ORDERS, _CROWD_TIMES * orders.drop("0").to_numpy().max(initial=0))
    return bool(crowd or statuses.str.startswith("wc-").any())


def _among(statuses: pd.Series, pattern: str) -> Mask:
    found = [text for text in statuses.dropna().unique() if re.search(pattern, header_key(text))]
    return np.asarray(statuses.isin(found))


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
