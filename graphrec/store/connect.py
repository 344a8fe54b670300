"""Chooses the database from its address."""

import os
from pathlib import Path
from typing import Any

from graphrec.errors import DatabaseError
from graphrec.store.connection import SCHEMES, Connection
from graphrec.store.store import Store
lazy from graphrec.store.bolt import Bolt
lazy from graphrec.store.embedded import Embedded


def connect(
    address: Any = None, *, read_only: bool = False, create: bool = True, timeout: float = 60
) -> Store:
    """Open a file, a Neo4j URL, a py2neo `Graph`, or, with no address, a graph in memory."""
    connection = _connection(address, read_only, create, timeout)
    try:
        return Store(connection, read_only)
    except BaseException:
        connection.close()
        raise


def _connection(address: Any, read_only: bool, create: bool, timeout: float) -> Connection:
    auth = None
    if type(address).__module__.startswith("py2neo"):
        address, auth = _from_py2neo(address)
    if isinstance(address, str) and "://" in address:
        if address.partition("://")[0] not in SCHEMES:
            raise DatabaseError("A database is a file, or an address that starts with neo4j:// or bolt://.")
        return Bolt(address, auth, timeout)
    if address is not None and not isinstance(address, str | os.PathLike):
        raise DatabaseError(f"A database is a path, a Neo4j address or a py2neo Graph, not {type(address)}.")
    path = None if address is None else Path(address).expanduser()
    return Embedded(path, read_only=read_only, create=create, timeout=timeout)


def _from_py2neo(graph: Any) -> tuple[str, tuple[str, str] | None]:
    profile = graph.service.profile
    if profile.protocol != "bolt":
        raise DatabaseError("graphrec speaks Bolt. Open the py2neo Graph with a bolt:// address.")
    secure = "" if not profile.secure else "+s" if profile.verify else "+ssc"
    return f"bolt{secure}://{profile.address}/{graph.name or ''}", profile.auth
