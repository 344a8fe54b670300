"""What a shop's export says of each line's order: when it was placed, and whether it went through."""

import re

import numpy as np
import pandas as pd

from graphrec import limits
from graphrec.readers.cells import ABSENT, NO, NO_VALUE, Floats, Mask, blank
from graphrec.readers.columns import header_key
from graphrec.readers.tables import Table

_UNPAID = (
    "failed|declined|paymenterror|pendingpayment|wcpending|draft"
    "|erreurdepaiement|échou|fehlgeschlagen|fallido|mislukt"
)
"""The customer may yet pay."""
_REFUNDED = "refunded|returned|rembours|(rück)?erstattet|reembolsad|rimborsat|terugbetaald"
_CALLED_OFF = rf"{_UNPAID}|cancel|void|fraud|trash|annul|anulad|storn|^(wc|fully)?({_REFUNDED})\w?$"
_STATUSES_SHOWN = 8


def _for_all_lines(values: pd.Series, orders: pd.Series) -> pd.Series:
    """Some exports describe an order on its first line alone, so a sole value holds for all its lines."""
    if not (given := values.notna() & orders.notna()).any() or values.notna().all():
        return values
    sole = values[given].groupby(orders[given]).agg(["first", "size"]).query("size == 1")["first"]
    return values.fillna(orders.map(sole).astype(values.dtype))


def line_times(table: Table, orders: pd.Series, needed: bool) -> pd.Series:
    times = _for_all_lines(pd.Series(table.times(required=False)), orders)
    if (
        needed
        and "time" in table.roles
        and times.hasnans
        and not blank(table.cells.column(table.roles["time"])).all()
    ):
        table.reject(np.asarray(times.isna()), "no time", lambda _: "no time")
    return times


def line_statuses(table: Table, orders: pd.Series) -> pd.Series:
    """An order that is cancelled before its refund still has the status "paid"."""
    statuses = table.texts("status", limits.EVENT_CHARACTERS)
    if "cancelled" in table.roles:
        marks = table.texts("cancelled", limits.EVENT_CHARACTERS).str.lower().str.removesuffix(".0")
        unset = (
            marks.isna()
            | marks.isin((*NO, *ABSENT, *map(str.lower, NO_VALUE)))
            | marks.str.startswith("0000")
        )
        statuses = statuses.where(unset, "cancelled")
    return _for_all_lines(statuses, orders) if "status" in table.roles else statuses


def _among(statuses: pd.Series, pattern: str) -> Mask:
    found = [text for text in statuses.dropna().unique() if re.search(pattern, header_key(text))]
    return np.asarray(statuses.isin(found))


def unpaid(statuses: pd.Series) -> Mask:
    return _among(statuses, _UNPAID)


def called_off(table: Table, statuses: pd.Series, quantities: Floats, bought: Mask) -> Mask:
    """By their status, or by a refund of their whole quantity. No list of words is whole, so the rest are noted."""
    refunded = (quantities > 0) & (table.numbers("refunded", required=False) >= quantities)
    undone = _among(statuses, _CALLED_OFF) | refunded
    if len(kept := statuses[bought & ~undone].value_counts()[:_STATUSES_SHOWN]):
        table.notes.append(f"statuses that count as bought: {', '.join(kept.index)}")
    return undone
