"""Load a MovieLens release, from its folder or its zip, and build.

    python loaders/movielens.py ml-latest-small.zip --db films.graph

It reads 100K (u.data), 1M and 10M (ratings.dat), and the CSV releases (ratings.csv).
"""

import argparse
import csv
import io
import sys
import zipfile
from pathlib import Path

import pandas as pd
from command import arguments, finish, run

import graphrec

type Folder = Path | zipfile.Path

_RATINGS = ("u.data", "ratings.dat", "ratings.csv")
_PEOPLE = ("actors", "directors")
_NO_GENRE = ("(no genres listed)", "")


def read(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The ratings (user, item, rating, time) and the films (item, title, genres, year)."""
    folder, name = _release(path)
    if name == "u.data":
        ratings = _table(folder / name, sep="\t", header=None)
        rows = _table(folder / "u.item", sep="|", header=None, encoding="latin-1", quoting=csv.QUOTE_NONE)
        names = _table(folder / "u.genre", sep="|", header=None)[0].to_numpy()
        genres = ["|".join(names[flags]) for flags in rows.iloc[:, 5:].to_numpy() == "1"]
        films = pd.DataFrame({"item": rows[0], "title": rows[1], "genres": genres})
    elif name == "ratings.dat":
        ratings = _table(folder / name, sep=":", header=None, usecols=[0, 2, 4, 6])
        # 1M is Latin-1. 10M, the release with tags, is UTF-8.
        encoding = "utf-8" if (folder / "tags.dat").exists() else "latin-1"
        films = _table(folder / "movies.dat", sep="::", header=None, encoding=encoding, engine="python")
    else:
        ratings, films = _table(folder / name), _table(folder / "movies.csv")
    ratings = ratings.set_axis(["user", "item", "rating", "time"], axis=1)
    films = films.set_axis(["item", "title", "genres"], axis=1)
    films["genres"] = [
        [each for each in cell.split("|") if each not in _NO_GENRE] for cell in films["genres"]
    ]
    films["year"] = films["title"].str.extract(r"\((\d{4})\)\s*$")[0]
    return ratings.astype({"rating": float, "time": float}), films


def _release(path: Path) -> tuple[Folder, str]:
    if not path.exists():
        raise graphrec.InputError(f"There is no folder or zip at {path}.")
    top: Folder = zipfile.Path(path) if zipfile.is_zipfile(path) else path if path.is_dir() else path.parent
    for folder in (top, *(each for each in top.iterdir() if each.is_dir() and not path.is_dir())):
        for name in _RATINGS:
            if (folder / name).exists():
                return folder, name
    raise graphrec.InputError(f"{path} is not a MovieLens release: it has none of {', '.join(_RATINGS)}.")


def _table(file: Folder, **layout: object) -> pd.DataFrame:
    try:
        table: pd.DataFrame = pd.read_csv(  # type: ignore[call-overload]
            io.BytesIO(file.read_bytes()), dtype=str, keep_default_na=False, **layout
        )
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise graphrec.InputError(f"Cannot read {file}: {error}") from None
    return table


def main(given: argparse.Namespace) -> None:
    try:
        ratings, films = read(given.path)
    except ValueError as error:
        raise graphrec.InputError(f"{given.path}: {error}") from None
    with graphrec.open(given.db) as graph:
        if given.people:
            graph.load_items(given.people, attributes=_PEOPLE, dry_run=True)
        print(graph.load_ratings(ratings))
        print(graph.load_items(films, categories="genres", attributes=[] if given.genres_only else ["year"]))
        if given.people:
            print(graph.load_items(given.people, attributes=_PEOPLE))
        finish(graph, given)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("path", type=Path, help="the release's folder or zip")
    parser.add_argument("--people", type=Path, help="a table of item, actors and directors")
    parser.add_argument(
        "--genres-only", action="store_true", help="leave out the year, as the HTCF paper does"
    )
    sys.exit(run(main, parser))
