"""The routes that a visitor's browser may call. They take no user, and show nothing but public titles and URLs."""

import hmac
import random
import re
import secrets
import time
from collections import Counter
from collections.abc import Collection
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, FastAPI, Request
from fastapi.middleware.cors import CORSMiddleware
from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException

from graphrec.errors import InputError
from graphrec.limits import ID_BYTES
from graphrec.readers.clients import network
from graphrec.readers.robots import PLAINLY_A_ROBOT
from graphrec.recommend.results import Recommendations
from graphrec.server.clicks import Arm, Clicks
from graphrec.server.follower import Follower
from graphrec.server.journal import Journal
from graphrec.server.replica import Replica

REQUESTS_PER_MINUTE = 300
"""From one network: enough for an office, and too few to hold the server up."""
_TICKET_SECONDS = 3600
"""A list's clicks count for this long."""
_MOST_CLICKS = 24
_ORIGIN = re.compile(r"(https?)://([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d+)?/?")

type _Id = Annotated[str, Field(min_length=1, max_length=ID_BYTES)]


class BoxRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    kind: Literal["next", "similar", "together", "trending"] = "next"
    items: list[_Id] = Field([], max_length=50, description="The item in view, or those in the basket.")
    page: _Id | None = Field(None, description="The page in view, where there is no item.")
    category: _Id | None = None
    n: int = Field(5, ge=1, le=_MOST_CLICKS)
    placement: str | None = Field(None, pattern=r"^[\w -]{1,40}$", description="What it is counted under.")


class Box:
    def __init__(
        self, follower: Follower, journal: Journal, origins: Collection[str], control: float
    ) -> None:
        self._follower, self._secret, self._control = follower, journal.secret.encode(), control
        self._origins, self.clicks = set(map(as_origin, origins)), Clicks(journal)
        self._minute, self._requests = 0, Counter[str]()
        self._hour, self._clicked = 0, [Counter[str](), Counter[str]()]

    def allow_origins(self, app: FastAPI) -> None:
        """Other origins may read the box's answers, errors included, and no others."""

        def for_the_box(inner: Any) -> Any:
            shared = CORSMiddleware(inner, allow_origins=sorted(self._origins), allow_methods=["POST"])
            return lambda scope, *rest: (shared if scope.get("path", "").startswith("/box/") else inner)(
                scope, *rest
            )

        app.add_middleware(for_the_box)

    def routes(self) -> APIRouter:
        router = APIRouter(prefix="/box", dependencies=[Depends(self._admit)])

        @router.post("/list")
        def listed(asked: BoxRequest, request: Request) -> dict[str, Any]:
            """A list for a visitor, and the ticket with which its clicks are reported."""
            placement = self.clicks.admitted(asked.placement or asked.kind)
            share = 0.0 if asked.kind == "trending" else self._control
            arm = Arm(placement, share, random.random() < share)
            results, is_known = _list(self._follower.replica, asked, arm.is_control)
            counted = (
                is_known
                and results
                and not re.search(PLAINLY_A_ROBOT, request.headers.get("user-agent", "")[:400])
            )
            return {
                "results": [{"id": each.id, "title": each.title, "url": each.url} for each in results],
                "ticket": self._shown(arm) if counted else None,
                "known": is_known,
            }

        @router.post("/click", status_code=204)
        async def click(ticket: Annotated[str, Body(embed=True, max_length=300)]) -> None:
            """A result of the list with this ticket was clicked."""
            self._click(ticket)

        return router

    async def _admit(self, request: Request) -> None:
        if request.headers.get("origin") not in self._origins:
            raise HTTPException(403, "This origin may not show the box. --box-origin names those that may.")
        if self._minute != (minute := int(time.monotonic() // 60)):
            self._minute, self._requests = minute, Counter()
        client = request.client.host if request.client else ""
        self._requests[client := network(client) or client] += 1
        if self._requests[client] > REQUESTS_PER_MINUTE:
            raise HTTPException(
                429, f"The limit is {REQUESTS_PER_MINUTE} requests a minute.", {"Retry-After": "60"}
            )

    def _signed(self, text: str) -> str:
        return f"{text}:{hmac.digest(self._secret, text.encode(errors='replace'), 'sha256')[:12].hex()}"

    def _shown(self, arm: Arm) -> str:
        self.clicks.count(arm, now := int(time.time()), "shown")
        return self._signed(f"{arm.placement}:{arm.share}:{arm.is_control:d}:{now}:{secrets.token_hex(8)}")

    def _click(self, ticket: str) -> None:
        text = ticket.rpartition(":")[0]
        if not hmac.compare_digest(
            self._signed(text).encode(errors="replace"), ticket.encode(errors="replace")
        ):
            raise InputError("That is not a ticket of this server's.")
        placement, share, is_control, shown_at, name = text.split(":")
        # Tickets are remembered for at least as long as they last.
        if self._hour != (hour := int(time.time() // _TICKET_SECONDS)):
            self._hour, self._clicked = hour, [Counter(), self._clicked[0]]
        earlier = sum(each[name] for each in self._clicked)
        if time.time() < int(shown_at) + _TICKET_SECONDS and earlier < _MOST_CLICKS:
            self._clicked[0][name] += 1
            arm = Arm(placement, float(share), is_control == "1")
            self.clicks.count(arm, int(shown_at), "clicks", *["clicked"] * (not earlier))


def as_origin(typed: str) -> str:
    """As a browser sends it."""
    if not (found := _ORIGIN.fullmatch(typed.strip().lower())):
        raise InputError(
            f"{typed!r} is not an origin, such as https://shop.example. Name each one, with no path."
        )
    scheme, host, port = found.groups("")
    return f"{scheme}://{host}{port * ((scheme, port) not in (('http', ':80'), ('https', ':443')))}"


def _list(graph: Replica, asked: BoxRequest, is_control: bool) -> tuple[Recommendations, bool]:
    """Also whether what it is about is known. If not, it is what is trending, control or no control."""
    label = "Item" if asked.items or "Page" not in graph.sides else "Page"
    if label not in graph.sides:
        raise InputError("This graph has no items. Leave out `item` to list pages.")
    subjects = graph.known(label, asked.items if label == "Item" else [asked.page] if asked.page else [])
    if is_control or asked.kind == "trending" or not subjects:
        return graph.trending_beside(label, subjects, asked.n, asked.category), bool(
            subjects
        ) or asked.kind == "trending"
    name = {"similar": label.lower(), "together": "basket", "next": "session"}[asked.kind]
    about: dict[str, Any] = {name: subjects[-1] if asked.kind == "similar" else subjects}
    verb = graph.similar if asked.kind == "similar" else graph.recommend
    return verb(n=asked.n, category=asked.category, **about), True
