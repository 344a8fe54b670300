"""What a load did."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from graphrec.store.standing import told
lazy from graphrec.readers.clean import Tally


@dataclass(frozen=True)
class LoadReport:
    """Counts of rows, or of a log's lines."""

    what: str
    read: int
    added: int
    updated: int
    unchanged: int
    """Already stored as given."""
    reasons: dict[str, int] = field(default_factory=dict)
    """Why rows were skipped, and how many."""
    examples: tuple[str, ...] = ()
    """The first few bad rows."""
    dry_run: bool = False
    columns: dict[str, str] = field(default_factory=dict)
    """The column of a table that played each role."""
    left_out: tuple[str, ...] = ()
    """The columns that played none, and were not stored."""
    events: dict[str, int] = field(default_factory=dict)
    """The good rows by event."""
    guests: int = 0
    """The good rows that belong to no user, where the table has a column of users."""
    notes: tuple[str, ...] = ()
    first_rows: tuple[dict[str, Any], ...] = ()
    """A few rows as they were understood."""
    query: str | None = None
    """The name of the query that gave the rows."""
    removed: int = 0
    """Stored rows that the query no longer returns, or pages that the site no longer has."""
    pages: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)
    """The states of the pages in a log or a site, by reason, each with a `count` and `examples`."""

    @classmethod
    def of(
        cls,
        what: str,
        tally: Tally,
        counts: tuple[int, int, int],
        dry_run: bool,
        skipped: Mapping[str, int],
    ) -> LoadReport:
        """`counts` are the added, updated and unchanged rows, and `skipped` those that the load itself left out."""
        reasons = dict(Counter(tally.skipped) + Counter(skipped))
        told = cls(what, tally.read, *counts, reasons, tally.examples, dry_run)
        return replace(told, columns=tally.columns, left_out=tally.left_out, notes=tally.notes)

    @property
    def skipped(self) -> int:
        return sum(self.reasons.values())

    def __str__(self) -> str:
        counts = {name: getattr(self, name) for name in ("read", "added", "updated", "unchanged", "skipped")}
        counts |= {"removed": self.removed} if self.query or self.removed else {}
        title = f"{self.what} from the query {self.query!r}" if self.query else self.what
        lines = [f"{title}: " + ", ".join(f"{count:,} {name}" for name, count in counts.items())]
        about = {
            "columns": [role if name == role else f"{role} = {name}" for role, name in self.columns.items()],
            "left out": self.left_out,
            "events": [f"{count:,} {event}" for event, count in self.events.items()],
            "guests": [f"{self.guests:,} rows have no user"] * bool(self.guests),
        }
        lines += [f"  {label}: {', '.join(parts)}" for label, parts in about.items() if parts]
        rows = (", ".join(f"{role} {value!r}" for role, value in row.items()) for row in self.first_rows)
        lines += [f"  read as: {row}" for row in rows]
        lines += [f"  skipped {count:,}: {reason}" for reason, count in self.reasons.items()]
        lines += [f"  {example}" for example in (*self.examples, *told(self.pages), *self.notes)]
        return "\n".join(lines + ["  This was a dry run: nothing was written."] * self.dry_run)
