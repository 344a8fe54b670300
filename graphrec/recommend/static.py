"""A small JSON file for each page, with what to read next, for a site that has no server."""

import json
import os
from pathlib import Path
from urllib.parse import unquote_to_bytes

from graphrec.compute.progress import track
from graphrec.data.urls import UrlRules, host_and_path, host_name, page_id
from graphrec.errors import InputError
from graphrec.recommend.question import Asker, Wanted
from graphrec.recommend.recommender import Recommender
from graphrec.store.standing import NOT_IN_SITE

_MARK, _FILE = ".graphrec", "index.json"
_LONGEST_NAME, _LONGEST_PATH = 255, 1000
"""What file systems allow."""


def write_pages(side: Recommender, folder: Path, wanted: Wanted, host: str | None, reasons: bool) -> int:
    """Each file is replaced whole, so a visitor reads the old list or the new one."""
    rules, catalogue = UrlRules(**side.facts.store.state.urls), side.catalogue
    if (prefix := "" if host is None else rules.prefixes.get(host_name(host))) is None:
        raise InputError(f"No page is on {host!r}. The hosts are: {', '.join(rules.prefixes) or 'none'}.")
    standings = side.facts.standings()
    files = {
        path: id
        for id, url in zip(catalogue.ids, catalogue.urls, strict=True)
        if url and host_and_path(id)[0] == prefix[2:] and standings[id].why != NOT_IN_SITE
        for spelled in (id, page_id(url, rules))
        if (path := _file(folder, host_and_path(spelled)[1]))
    }
    try:
        if (
            folder.exists()
            and not (folder / _MARK).exists()
            and (not folder.is_dir() or any(folder.iterdir()))
        ):
            raise InputError(
                f"{folder} holds other files. Name a folder of its own, such as {folder / 'related'}."
            )
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARK).touch()
        for stale in sorted(set(folder.rglob(_FILE)) - files.keys(), reverse=True):
            stale.unlink()
            for parent in stale.parents:
                if parent == folder or any(parent.iterdir()):
                    break
                parent.rmdir()
        for path, id in track(files.items(), "Writing pages", len(files)):
            results = [
                {"url": each.url, "title": each.title} | ({"reasons": each.reasons} if reasons else {})
                for each in side.recommend(Asker.of(session=[id]), wanted, {})
            ]
            content = json.dumps({"results": results}).encode()
            # An unchanged file keeps its time, so that a deployment need not send it again.
            if not path.is_file() or path.read_bytes() != content:
                path.parent.mkdir(parents=True, exist_ok=True)
                (draft := folder / f"{_MARK}.{os.getpid()}").write_bytes(content)
                draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename or folder}: {error.strerror}.") from None
    return len(files)


def _file(folder: Path, path: str) -> Path | None:
    """None for a URL that no static server would map to a file under the folder."""
    names = [unquote_to_bytes(name) for name in path.split("/") if name]
    odd = any(
        len(name) > _LONGEST_NAME or name[:1] == b"." or name == _FILE.encode() or set(name) & set(b"/\\\0")
        for name in names
    )
    return (
        None
        if odd or "?" in path or sum(map(len, names)) > _LONGEST_PATH
        else folder.joinpath(*map(os.fsdecode, names), _FILE)
    )
