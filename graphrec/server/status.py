"""The overview that the dashboard shows."""

from typing import Any

from graphrec.data.cells import finite
from graphrec.server.box import Box
from graphrec.server.follower import Follower
from graphrec.server.live import Live
from graphrec.server.questions import rules


def status(follower: Follower, live: Live | None, box: Box | None) -> Any:
    """Times are seconds since 1970."""
    graph = follower.replica
    return finite(
        {
            "following": follower.reachable,
            "sides": graph.overview(),
            "rules": rules(graph),
            "live": live.status() if live else None,
            "placements": box.clicks.report() if box else None,
        }
    )
