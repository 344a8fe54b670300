"""Load Yahoo! Music (KDD Cup 2011, track 1 or 2) from its folder, and build.

    python loaders/yahoo_music.py track1/ --db neo4j://localhost:7687

Written from public descriptions of the files, and tested on a small generated copy: we have not seen the
real set. Tracks, albums, artists and genres are all rated, so all are items. Each is filed under
genre/artist/album, as far as it has them.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from command import arguments, finish, run

import graphrec

_ROWS_PER_LOAD = 2_000_000
_ABOVE = {"track": ("album", "artist"), "album": ("artist",), "artist": (), "genre": ()}
"""The fields that follow each kind's id, before its genres."""


def _file(folder: Path, stem: str) -> Path:
    if not (found := sorted(folder.glob(f"{stem}[12].txt"))):
        raise graphrec.InputError(f"{folder} has no {stem}1.txt or {stem}2.txt.")
    return found[0]


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from ((number, line.strip()) for number, line in enumerate(file, 1) if line.strip())


def read_catalogue(folder: Path) -> pd.DataFrame:
    """item, title, kind and categories. `None` in a file stands for an unknown album or artist."""
    rows = []
    for kind, above in _ABOVE.items():
        for _, line in _lines(_file(folder, f"{kind}Data")):
            item, *rest = line.split("|")
            known = dict(zip(above, rest, strict=False)) | {kind: item}
            below = [f"{k} {known[k]}" for k in ("artist", "album") if known.get(k, "None") != "None"]
            genres = [item] if kind == "genre" else rest[len(above) :]
            paths = ["/".join([f"genre {genre}", *below]) for genre in genres or ["unknown"]]
            rows.append((item, f"{kind} {item}", kind, paths))
    return pd.DataFrame(rows, columns=["item", "title", "kind", "categories"])


def read_ratings(path: Path) -> Iterator[pd.DataFrame]:
    """Parts of a file in which `user|count` heads that user's lines of item, score[, day, time of day]."""
    rows: list[tuple[str, str, float, float | None]] = []
    user, left = "", 0
    for number, line in _lines(path):
        try:
            if not left:
                user, count = line.split("|")
                left = int(count)
                continue
            item, score, *when = line.split()
            clock = zip(when[1].split(":"), (3600, 60, 1), strict=False) if when else ()
            time = int(when[0]) * 86_400 + sum(int(part) * unit for part, unit in clock) if when else None
            rows.append((user, item, float(score), time))
            left -= 1
        except ValueError, IndexError:
            expected = "item, score, day and time" if left else "user|count"
            raise graphrec.InputError(
                f"{path}, line {number}: expected {expected}, found {line[:60]!r}"
            ) from None
        if len(rows) == _ROWS_PER_LOAD:
            yield pd.DataFrame(rows, columns=["user", "item", "rating", "time"])
            rows = []
    if left:
        raise graphrec.InputError(f"{path} is cut short: {left:,} ratings of user {user} are missing.")
    if rows:
        yield pd.DataFrame(rows, columns=["user", "item", "rating", "time"])


def main(given: argparse.Namespace) -> None:
    catalogue, ratings = read_catalogue(given.folder), _file(given.folder, "trainIdx")
    for _ in read_ratings(ratings):
        pass  # A fault in the last line must be found before the first is written.
    with graphrec.open(given.db) as graph:
        print(graph.load_items(catalogue, categories="categories", attributes=["kind"]))
        for part in read_ratings(ratings):
            print(graph.load_ratings(part, time_format="s"))
        finish(graph, given)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument(
        "folder", type=Path, help="holds trainIdx, trackData, albumData, artistData and genreData"
    )
    sys.exit(run(main, parser))
