"""Turns client addresses into keyed hashes. The key stays outside the graph and its backups."""

import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from platformdirs import user_config_path

from graphrec.errors import InputError
from graphrec.readers.clients import address, network
from graphrec.store.store import Store


class VisitorKey:
    def __init__(self, store: Store) -> None:
        """Read the key, or make it on first use. A graph accepts only the key that it first saw."""
        path = Path(os.environ.get("GRAPHREC_KEY_FILE") or user_config_path("graphrec") / "visitor.key")
        try:
            if not store.state.key and not path.exists():
                _make(path)
            secret = path.read_bytes().strip() if path.exists() else b""
        except OSError as error:
            raise InputError(
                f"Cannot use the visitor key at {path}: {error}. Set GRAPHREC_KEY_FILE."
            ) from None
        self._key = hashlib.sha256(secret).digest()
        self.fingerprint = self.hash("\0fingerprint")
        if store.state.key not in ("", self.fingerprint):
            raise InputError(
                f"This graph's visitors were hashed with another key than {path}, so they would be counted "
                "twice. Copy the key from where the first logs were loaded, or name it in GRAPHREC_KEY_FILE."
            )
        if len(secret) < 16:
            raise InputError(f"The visitor key at {path} is too short. Delete it, and a new one is made.")

    def hash(self, text: str) -> str:
        return hashlib.blake2s(text.encode(errors="replace"), key=self._key, digest_size=10).hexdigest()

    def address(self, client: str) -> str:
        """The hash of a client's address alone, without its browser."""
        return self.hash("\0address" + client.partition(" ")[0].lower())

    def network(self, client: str) -> str | None:
        """The hash of its network, where that is wider than its address."""
        prefix = network(client.partition(" ")[0])
        return prefix and self.hash("\0network" + prefix)


def users_at(store: Store, typed: str) -> list[str]:
    """The visitors who had this address. IPv6 has many spellings, and servers log the shortest."""
    if not store.state.key:
        return []
    key, spellings = VisitorKey(store), {typed, address(typed)}
    with suppress(ValueError):
        spellings.add(ip_address(address(typed)).compressed)
    hashes = sorted(set(map(key.address, spellings)))
    return [row["user"] for each in hashes for row in store.rows("visitor_users", visitor=each)]


def _make(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        draft.write(secrets.token_hex(32).encode() + b"\n")
        draft.flush()
        os.fsync(draft.fileno())
        # Linking fails if another process got there first, where renaming would replace its key.
        with suppress(FileExistsError):
            os.link(draft.name, path)
