"""A persistent cache of the data derived from each blob.

It is stored in the user's cache directory, which a change under review cannot write to.
"""

import logging
import os
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path

from ...contract import hash_bytes

logger = logging.getLogger(__name__)

MAX_CACHE_BYTES = 512 * 2**20
_BUSY_TIMEOUT_SECONDS = 2
_REVIEW_DIRECTORY = Path(__file__).parent.parent
_VERSIONED_PACKAGES = ("vcs", "syntax", "impact")
"""The packages whose code determines the content of a cache entry."""


def get_default_cache_directory() -> Path:
    """Return the project's directory under `XDG_CACHE_HOME`, or under `~/.cache` unless that is an absolute path."""
    cache_home = os.environ.get("XDG_CACHE_HOME", "")
    return Path(cache_home if os.path.isabs(cache_home) else os.path.expanduser("~/.cache"), "trace-evals")


@cache
def compute_code_version(review_directory: Path) -> str:
    """Hash the code in `review_directory` that produces cache entries, so that editing it invalidates them."""
    paths = sorted(path for package in _VERSIONED_PACKAGES for path in (review_directory / package).rglob("*.py"))
    return hash_bytes(b"".join(path.read_bytes() for path in paths))[:16]


class IndexCache:
    """A key-value store in `directory`; None disables it. Storage errors are logged and treated as cache misses."""

    def __init__(self, directory: Path | None) -> None:
        self._path = directory / "index.sqlite" if directory else None

    def read_entries(self, keys: Sequence[str]) -> dict[str, bytes]:
        """Return the value of each of `keys` that is in the cache."""
        entries: dict[str, bytes] = {}
        if not (self._path and keys):
            return entries
        try:
            with _open_database(self._path) as database:
                for key in keys:
                    cursor = database.execute("SELECT value FROM entries WHERE key = ?", [_add_code_version(key)])
                    if row := cursor.fetchone():
                        entries[key] = row[0]
        except (OSError, sqlite3.Error) as error:
            logger.debug("cannot read the index cache %s: %s", self._path, error)
        return entries

    def write_entries(self, entries: Mapping[str, bytes]) -> None:
        """Store `entries`. Delete the cache if it is corrupt or larger than `MAX_CACHE_BYTES`."""
        if not (self._path and entries):
            return
        rows = [(_add_code_version(key), value) for key, value in entries.items()]
        try:
            try:
                with _open_database(self._path) as database, database:
                    database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", rows)
                should_delete = self._path.stat().st_size > MAX_CACHE_BYTES
            except sqlite3.DatabaseError as error:
                logger.debug("cannot write the index cache %s: %s", self._path, error)
                should_delete = not isinstance(error, sqlite3.OperationalError)  # That one means busy, not corrupt.
            if should_delete:
                self._path.unlink()
        except OSError as error:
            logger.debug("cannot write the index cache %s: %s", self._path, error)


def _open_database(path: Path) -> closing[sqlite3.Connection]:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    database = sqlite3.connect(path, timeout=_BUSY_TIMEOUT_SECONDS)
    try:
        database.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB)")
    except sqlite3.Error:
        database.close()
        raise
    return closing(database)


def _add_code_version(key: str) -> str:
    return f"{compute_code_version(_REVIEW_DIRECTORY)}:{key}"
