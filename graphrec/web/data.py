"""What next-page models are given, and what they answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from graphrec.data.arrays import Contribution, Edges, Floats, Ints, Mask, Ranking, offsets, owners, spans


@dataclass(frozen=True)
class Sessions:
    """Page views in order: the training sessions, oldest first, or the live visits in a query.

    Session s's rows are `starts[s]:starts[s + 1]`. A page may repeat, and a visit may be empty.
    """

    starts: Ints
    """int64"""
    pages: Ints
    """int32"""
    times: Floats
    """float64 seconds since 1970; NaN where unknown."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def sessions(self) -> Ints:
        """The session of each row."""
        return owners(self.starts)

    def where(self, keep: Mask) -> "Sessions":
        """The same sessions, with only these rows."""
        return Sessions(offsets(self.sessions[keep], len(self)), self.pages[keep], self.times[keep])

    def of(self, sessions: Ints) -> "Sessions":
        """Only these sessions, in this order."""
        rows, starts = spans(self.starts, sessions)
        return Sessions(starts, self.pages[rows], self.times[rows])


@dataclass(frozen=True)
class Site:
    """The pages, apart from who visited them."""

    texts: Sequence[str]
    """Each page's title and text; empty where unknown."""

    places: Sequence[tuple[tuple[str, ...], ...]]
    """Each page's places in the hierarchy: its URL path, or each category path followed by its name.

    A bare id with no category, such as a product's, has none.
    """

    links: Edges
    """Links between pages, from their HTML and from referrers. `referred` is 1 on those known from referrers alone."""

    sizes: Floats
    """Each page's size in bytes; NaN where unknown."""

    def __len__(self) -> int:
        return len(self.sizes)


class NextPage(Protocol):
    """A model of where a visit goes next."""

    def rank(self, visits: Sessions, allowed: Mask, n: int, repeats: bool) -> Ranking:
        """Each visit's best n allowed pages, without its own unless `repeats`.

        Pages for which the model has no evidence may be left out: the caller fills the list.
        """

    def explain(self, visit: Sessions, pages: Ints, most: int) -> list[list[Contribution]]:
        """The terms of each page's score for one visit. The `most` largest suffice."""
