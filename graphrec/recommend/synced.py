"""What a sync did."""

from dataclasses import dataclass

from graphrec.ingest.report import LoadReport
from graphrec.recommend.building import BuildReport
from graphrec.recommend.publishing import PublishReport


@dataclass(frozen=True)
class SyncReport:
    loads: dict[str, LoadReport]
    """By the name of each query."""
    builds: list[BuildReport]
    published: PublishReport | None

    def __str__(self) -> str:
        return "\n".join(map(str, filter(None, (*self.loads.values(), *self.builds, self.published))))
