"""A small generated sample: made-up films, ratings, pages and a server log. The same on every run."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd

_START = 1_750_000_000
_GENRES = {
    "Sci-Fi/Space": "Orbit Nebula Comet Moons Starport",
    "Sci-Fi/Horror": "Signal Hive Specimen Airlock Spores",
    "Drama/Family": "Orchard Letters Harvest Kitchen Inheritance",
    "Drama/Romance": "Waltz Promise Summer Postcard Balcony",
    "Comedy/Farce": "Wedding Goat Alibi Hotel Mix-Up",
    "Crime/Heist": "Vault Getaway Diamonds Forgery Ledger",
}
_ADJECTIVES = ("Last", "Silent", "Golden", "Distant")
_SECTIONS = {
    "/guides": "sowing watering pruning harvesting composting",
    "/plants/herbs": "basil mint thyme",
    "/plants/vegetables": "tomatoes beans squash",
    "/shop": "seeds tools pots checkout",
}


def films() -> pd.DataFrame:
    """item, title, genres, year."""
    named = [
        (f"The {how} {what}", genre)
        for genre, nouns in _GENRES.items()
        for what in nouns.split()
        for how in _ADJECTIVES
    ]
    table = pd.DataFrame(named, columns=["title", "genres"])
    years = np.random.default_rng(0).integers(2000, 2025, len(table))
    return table.assign(item=(table.index + 1).astype("str"), year=years)[["item", "title", "genres", "year"]]


def ratings(users: int = 150) -> pd.DataFrame:
    """user, item, rating, time. People watch, and like, the genres that suit them."""
    random, genres = np.random.default_rng(1), pd.factorize(films()["genres"])[0]
    quality = random.normal(0, 0.5, len(genres))
    parts = []
    for user in range(1, users + 1):
        taste = random.normal(0, 1, genres.max() + 1)[genres] * 0.8 + quality
        seen = np.argsort(-taste - random.gumbel(size=len(genres)) * 0.6)[: random.integers(16, 36)]
        seen = random.permutation(seen)
        stars = np.rint(2.9 + taste[seen] + random.normal(0, 0.5, len(seen))).clip(1, 5)
        times = _START + random.integers(600, 400_000, len(seen)).cumsum()
        parts.append(
            pd.DataFrame({"user": str(user), "item": (seen + 1).astype(str), "rating": stars, "time": times})
        )
    return pd.concat(parts, ignore_index=True)


def pages() -> pd.DataFrame:
    """url, title, text, links: a gardening site, on which each page links to the next and to its section."""
    rows = [("/", "Home", "a garden of guides, plants and a shop", list(_SECTIONS))]
    for section, names in _SECTIONS.items():
        urls, topic = [f"{section}/{name}" for name in names.split()], section.rpartition("/")[2]
        rows.append((section, topic.title(), f"all about {topic}: {names}", ["/", *urls]))
        for url, name, onward in zip(urls, names.split(), [*urls[1:], "/shop/seeds"], strict=True):
            rows.append((url, name.title(), f"{name} among the {topic} of a garden", [section, onward]))
    return pd.DataFrame(rows, columns=["url", "title", "text", "links"])


def access_log(visits: int = 400) -> str:
    """Visits that follow the links, in Combined format, from addresses reserved for documentation."""
    random, links = np.random.default_rng(2), pages().set_index("url")["links"]
    lines = []
    for visit in range(visits):
        page, time, client = "/", _START + visit * 900, f"192.0.2.{random.integers(1, 250)}"
        for _ in range(random.integers(3, 9)):
            stamp = datetime.fromtimestamp(time, UTC).strftime("%d/%b/%Y:%H:%M:%S +0000")
            for target in (page, "/style.css"):
                lines.append(
                    f'{client} - - [{stamp}] "GET {target} HTTP/1.1" 200 4096 "-" "Mozilla/5.0 Firefox/140.0"\n'
                )
            onward = links[page]
            page = (
                onward[0]
                if random.random() < 0.2
                else onward[1 + int(random.random() ** 2 * (len(onward) - 1))]
            )
            time += int(random.integers(5, 100))
    return "".join(lines)
