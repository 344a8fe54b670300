"""What a load did."""

from dataclasses import dataclass, field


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

    @property
    def skipped(self) -> int:
        return sum(self.reasons.values())

    def __str__(self) -> str:
        counts = {name: getattr(self, name) for name in ("read", "added", "updated", "unchanged", "skipped")}
        lines = [f"{self.what}: " + ", ".join(f"{count:,} {name}" for name, count in counts.items())]
        lines += [f"  skipped {count:,}: {reason}" for reason, count in self.reasons.items()]
        lines += [f"  {example}" for example in self.examples]
        return "\n".join(lines + ["  This was a dry run: nothing was written."] * self.dry_run)


def with_reason(reasons: dict[str, int], reason: str, count: int) -> dict[str, int]:
    return reasons | {reason: reasons.get(reason, 0) + count} if count else reasons
