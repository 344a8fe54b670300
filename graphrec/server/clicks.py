"""Counts the lists that were shown and clicked, and sets them against a control. It keeps nothing about anyone."""

import math
import threading
import time
from collections import Counter
from typing import Any, NamedTuple

from graphrec.evaluation.metrics import NORMAL_95
from graphrec.server.journal import Journal

DAYS = 30
MOST_PLACEMENTS = 100
"""Visitors' browsers name them, so their number needs a bound."""
_FEWEST_CLICKED = 10
"""With fewer lists clicked on either side, the interval cannot be trusted."""
_COUNTED = ("shown", "clicked", "clicks")


class Arm(NamedTuple):
    placement: str
    share: float
    """Of the control, at the time. Days with different shares are not pooled."""
    is_control: bool


def lift(
    shown: int, clicked: int, control_shown: int, control_clicked: int
) -> tuple[float, float, float] | None:
    """The ratio of the two click rates less 1, and its 95% interval by Katz's method. None with too little data."""
    if min(clicked, control_clicked) < _FEWEST_CLICKED:
        return None
    ratio = clicked / shown / (control_clicked / control_shown)
    variance = max(1 / clicked - 1 / shown + 1 / control_clicked - 1 / control_shown, 0)
    spread = math.exp(NORMAL_95 * math.sqrt(variance))
    return ratio - 1, ratio / spread - 1, ratio * spread - 1


class Clicks:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._lock, self._new = journal, threading.Lock(), Counter[tuple[str, Arm, str]]()
        self._placements = {row["placement"] for row in self.report()}

    def admitted(self, placement: str) -> str:
        with self._lock:
            if len(self._placements) < MOST_PLACEMENTS:
                self._placements.add(placement)
            return placement if placement in self._placements else "other"

    def count(self, arm: Arm, shown_at: float, *what: str) -> None:
        """A click belongs to the day on which its list was shown."""
        with self._lock:
            self._new.update((_day(shown_at), arm, each) for each in what)

    def save(self) -> None:
        with self._lock:
            new, self._new = self._new, Counter()
        rows = [
            (day, *arm, *(count * (what == each) for each in _COUNTED))
            for (day, arm, what), count in new.items()
        ]
        sums = ", ".join(f"{each} = {each} + excluded.{each}" for each in _COUNTED)
        with self._journal.transaction() as db:
            db.executemany(
                f"INSERT INTO counts VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET {sums}", rows
            )

    def report(self) -> list[dict[str, Any]]:
        """A row for each placement, over the last `DAYS`."""
        self.save()
        sums = ", ".join(f"sum({each} * (is_control = {side}))" for side in (0, 1) for each in _COUNTED)
        with self._journal.transaction() as db:
            found = db.execute(
                f"SELECT placement, share, {sums} FROM counts WHERE day > ? GROUP BY 1, 2 ORDER BY 1, 2",
                (_day(time.time() - DAYS * 86_400),),
            ).fetchall()
        return [_row(placement, share, counts[:3], counts[3:]) for placement, share, *counts in found]


def _day(seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(seconds))


def _row(placement: str, share: float, own: list[int], control: list[int]) -> dict[str, Any]:
    found = lift(*own[:2], *control[:2]) if share else None
    if not share:
        verdict = "There is no control to compare with."
    elif not found:
        verdict = f"Too little data to tell: each side needs {_FEWEST_CLICKED} clicked lists."
    else:
        outcome = (
            "Better than" if found[1] > 0 else "Worse than" if found[2] < 0 else "Not yet told apart from"
        )
        verdict = "{} trending: {:+.0%}, and between {:+.0%} and {:+.0%} with 95% confidence.".format(
            outcome, *found
        )
    return {
        "placement": placement,
        **dict(zip(_COUNTED, own, strict=True)),
        "control": {"share": share, **dict(zip(_COUNTED, control, strict=True))} if share else None,
        "lift": found and dict(zip(("estimate", "low", "high"), found, strict=True)),
        "verdict": verdict,
    }
