"""Backups as a folder of Parquet files, which depend on neither database."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from graphrec.errors import DatabaseError, InputError
from graphrec.store.builds import Build, current_builds, pointing_at
from graphrec.store.connection import Unwritable, identifier
from graphrec.store.erasing import erase
from graphrec.store.files import sync_folder
from graphrec.store.migration import RENAMED_RELATIONS
from graphrec.store.schema import FORMAT, NODES, Relation
from graphrec.store.state import State
from graphrec.store.store import Store
from graphrec.store.transfer import (
    add_edge_table,
    add_node_table,
    edge_schema,
    edge_tables,
    learned,
    node_table,
    relations,
)

_MANIFEST = "graphrec.json"


def backup(store: Store, folder: Path) -> None:
    """The folder appears only once it is complete."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} already holds something. Back up to a new or empty folder.")
        folder = folder.resolve()
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=f"{folder.name}.unfinished-", dir=folder.parent))
        try:
            with ExitStack() as turn:
                if not store.read_only:
                    # An account that may not write cannot take the turn, and `_write` notices what that lets in.
                    with suppress(Unwritable):
                        turn.enter_context(store.connection.exclusively("backup"))
                _write(store, draft)
            sync_folder(draft)
            draft.replace(folder)
            sync_folder(folder.parent)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise InputError(f"Cannot write a backup to {folder}: {error.strerror or error}.") from None


def _write(store: Store, folder: Path) -> None:
    version, state = _version(store), store.state
    builds = list(current_builds(store).values())
    ids, files = {}, {}
    for label in NODES:
        table = node_table(store, label, learned(builds, label))
        ids[label] = table["id"].to_pylist()
        files[label] = _write_file(folder / f"{label}.parquet", table.schema, [table])
    for relation, build in relations(builds).items():
        tables = edge_tables(store, relation, ids[relation.source], build)
        files[relation.key] = _write_file(folder / f"{relation.key}.parquet", edge_schema(relation), tables)
    if _version(store) != version:
        raise DatabaseError(
            "The graph changed during the backup. Run it again when nothing else writes, or with a handle "
            "and an account that may write, which keep other writers waiting."
        )
    manifest = {
        "state": replace(state, names={}).properties(),
        "models": [build.properties() for build in builds],
        "sha256": files,
    }
    with (folder / _MANIFEST).open("w", encoding="utf-8") as file:
        json.dump(manifest, file, indent=1)
        file.flush()
        os.fsync(file.fileno())


def _version(store: Store) -> object:
    """The state stands still while a load runs, but the number of its writer's latest transaction does not."""
    writers = [row["writer"] for row in store.rows("lock_holder")]
    return store.refresh(), [
        (each.get("holder"), each.get("serial")) for each in writers if store.state.unfinished
    ]


def _write_file(path: Path, schema: pa.Schema, tables: Iterable[pa.Table]) -> str:
    with path.open("wb") as file:
        with pq.ParquetWriter(file, schema, compression="zstd") as writer:
            for table in tables:
                writer.write_table(table)
        file.flush()
        os.fsync(file.fileno())
    return _digest(path)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def restore(store: Store, folder: Path) -> None:
    state, builds, files = _checked(folder)
    with store.writing("restore"):
        if store.resuming:
            for label in NODES:
                erase(store, label, store.ids(label).ids)
        elif any(map(store.count, NODES)):
            raise InputError(
                f"{store.connection.name} already holds a graph, and restore needs an empty one."
            )
        store.touch("Item.Model", "Page.Model")
        nodes = {
            label: add_node_table(store, label, pq.read_table(folder / f"{label}.parquet")) for label in NODES
        }
        for relation, name in files.items():
            with pq.ParquetFile(folder / f"{name}.parquet") as file:
                for batch in file.iter_batches(500_000):
                    add_edge_table(store, relation, pa.Table.from_batches([batch]), nodes)
        # The models and the backup's own state arrive in the transaction that ends the task.
        store.update(*map(pointing_at, builds), **vars(replace(state, names=store.state.names)))
        store.touched.clear()
        if state.format < FORMAT:
            store.upgrade()


def _checked(folder: Path) -> tuple[State, list[Build], dict[Relation, str]]:
    """Make sure that the whole backup is there and undamaged, before anything is written."""
    if not (folder / _MANIFEST).is_file():
        raise InputError(f"{folder} is not a graphrec backup: it has no {_MANIFEST}.")
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        state, builds = (
            State.parse(manifest["state"], str(folder)),
            list(map(Build.parse, manifest["models"])),
        )
        files = _edge_files(relations(builds), manifest["sha256"])
        for name in (*NODES, *files.values()):
            if _digest(path := folder / f"{name}.parquet") != manifest["sha256"][name]:
                raise ValueError(f"{path.name} does not match its checksum")
            list(map(identifier, pq.read_schema(path).names))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"The backup in {folder} is damaged, and nothing was restored: {error}") from None
    return state, builds, files


def _edge_files(kinds: Iterable[Relation], listed: Collection[str]) -> dict[Relation, str]:
    """The name of each relation's file. A backup of format 1 holds two kinds of event, each of one type."""
    if not (old := {RENAMED_RELATIONS[name]: name for name in listed if name in RENAMED_RELATIONS}):
        return {relation: relation.key for relation in kinds}
    events = {each.typed(old[each.key].split(".")[1]): old[each.key] for each in kinds if each.key in old}
    return {relation: relation.key for relation in kinds if not relation.several} | events
