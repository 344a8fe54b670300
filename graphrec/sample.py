"""A small generated sample: made-up films, ratings, pages, a server log and a shop. The same on every run."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice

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
_GOODS = {
    # The category, the usual price, the days that one lasts (0: for good), and what is bought to go with it.
    "Teapot": ("Tea/Pots", 24, 0, "Tea Cosy"),
    "Tea Cosy": ("Tea/Cosies", 9, 0, None),
    "Loose Tea": ("Tea/Leaves", 6, 30, "Biscuits"),
    "Biscuits": ("Pantry/Biscuits", 3, 14, None),
    "Honey": ("Pantry/Spreads", 7, 60, None),
    "Cafetiere": ("Coffee/Makers", 28, 0, "Mug"),
    "Mug": ("Coffee/Mugs", 8, 0, None),
    "Coffee Beans": ("Coffee/Beans", 11, 21, None),
    "Lantern": ("Home/Lanterns", 32, 0, "Candles"),
    "Candles": ("Home/Candles", 5, 45, None),
    "Picnic Basket": ("Outdoors/Baskets", 45, 0, "Blanket"),
    "Blanket": ("Outdoors/Blankets", 19, 0, None),
}
_RANGES = {"Meadow": "Acme", "Harbour": "Acme", "Highland": "Bolt", "Orchard": "Bolt", "Winter": "Cog"}
_SHOP_DAYS, _SEASON_DAYS = 240, 21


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


def products() -> pd.DataFrame:
    """sku, title, category, brand, price, stock: each kind of goods in each range. Some are sold out."""
    rows = [
        (f"{name[:3].upper()}-{number:02}", f"{name} {goods}", category, brand, price + step - 0.01)
        for step, (name, brand) in enumerate(_RANGES.items())
        for number, (goods, (category, price, _, _)) in enumerate(_GOODS.items(), 1)
    ]
    table = pd.DataFrame(rows, columns=["sku", "title", "category", "brand", "price"])
    return table.assign(stock=np.where(table.index % 11 == 3, 0, 5 + table.index % 40))


def orders(customers: int = 300) -> pd.DataFrame:
    """order, customer, sku, quantity, time. Every fifth customer is a guest, and half of the orders pay postage."""
    random, rows = np.random.default_rng(3), list[tuple[int, str | None, str, int, int]]()
    skus = products().set_index("title")["sku"].to_dict()
    for customer in range(1, customers + 1):
        who = None if customer % 5 == 0 else f"c{customer}"
        for day, titles in islice(_shopping(random), int(random.integers(2, 30)) if who else 1):
            number, time = 1001 + len(rows), _START + int(day * 86_400)
            lines = [skus[title] for title in titles] + ["POST"] * (random.random() < 0.5)
            rows += [(number, who, sku, int(random.integers(1, 4)), time) for sku in lines]
    table = pd.DataFrame(rows, columns=["order", "customer", "sku", "quantity", "time"])
    return table.assign(time=pd.to_datetime(table["time"], unit="s"))


def _shopping(random: np.random.Generator) -> Iterator[tuple[float, list[str]]]:
    """The day and the titles of each order of someone who keeps to one range, and comes back for what runs out."""
    *usual, seasonal = _RANGES
    own, day, appetite = str(random.choice(usual)), random.uniform(0, _SHOP_DAYS), random.lognormal(0, 0.3)
    lasts = {
        goods: days * appetite for goods, (_, _, days, _) in _GOODS.items() if days and random.random() < 0.6
    }
    runs_out = {goods: day + days * random.random() for goods, days in lasts.items()}
    pairs = [(goods, other) for goods, (_, _, _, other) in _GOODS.items() if other]
    while day < _SHOP_DAYS:
        due = [goods for goods, when in runs_out.items() if when < day + 5]
        runs_out |= {goods: day + lasts[goods] for goods in due}
        titles = [f"{own} {goods}" for goods in due]
        if not due or random.random() < 0.4:
            name = own if random.random() < 0.8 else random.choice(usual)
            name = seasonal if day > _SHOP_DAYS - _SEASON_DAYS and random.random() < 0.6 else name
            pair = pairs[random.integers(len(pairs))]
            titles += [f"{name} {goods}" for goods in pair[: 1 + (random.random() < 0.7)]]
        yield day, list(dict.fromkeys(titles))
        day = max(day + 2, min([*runs_out.values(), day + random.exponential(60)]))
