"""The SQLite connection of the local store: opening, transactions, file locks and timestamps."""

import os
import sqlite3
import threading
import time
from collections.abc import Generator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from ...contract import EvalsError, UsageError
from ..system.disk import is_disk_full
from ..system.locks import acquire_lock
from ..system.paths import format_path
from .migrations import FORMAT_VERSION, apply_migrations, get_format_version

DATABASE_FILE_NAME = "evals.db"
_BUSY_TIMEOUT_SECONDS = 60
_WRITES_PER_CHECKPOINT = 100


class StoreError(EvalsError):
    """The local store could not be read or written."""


class Database:
    """A connection to `evals.db`. Threads may share an instance, and several processes may open the same file."""

    def __init__(self, data_directory: Path, *, create: bool = True) -> None:
        """Open the database, and migrate it to the current format.

        Args:
            data_directory: The directory that contains the database file.
            create: Whether to create the file if it is missing. If false, a missing file is treated as an empty
                in-memory database.

        Raises:
            UsageError: The file cannot be opened, or has a newer format.
            StoreError: The disk is full.
        """
        self.data_directory = data_directory
        self.path = data_directory / DATABASE_FILE_NAME
        self._lock = threading.RLock()
        self._last_timestamp = 0
        self._writes_since_checkpoint = 0
        self._checkpoint_thread: threading.Thread | None = None
        try:
            if create and not self.path.exists():
                _create_data_directory(data_directory)
            location = _build_uri(self.path) if create or self.path.exists() else ":memory:"
            self._connection = sqlite3.connect(
                location, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
            # With WAL, NORMAL survives a killed process. Only a power failure can lose the last commits.
            self._connection.execute("PRAGMA synchronous = NORMAL")
            self._connection.execute("PRAGMA wal_autocheckpoint = 8000")
            self._migrate_schema()
        except (OSError, sqlite3.Error) as error:
            if is_disk_full(data_directory):
                raise self._build_error("opened", error) from None
            raise UsageError(
                f"{format_path(self.path)}: the local store cannot be opened ({error}); "
                "move the file, or set EVALS_HOME to another directory"
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            if self._checkpoint_thread:
                self._checkpoint_thread.join()
            self._connection.close()

    @contextmanager
    def begin_transaction(self) -> Generator[sqlite3.Connection]:
        """Yield the connection inside a write transaction, which commits at the end of the block.

        Raises:
            StoreError: SQLite reported an error. The transaction is rolled back.
        """
        with self._lock:
            try:
                with self._connection:
                    self._connection.execute("BEGIN IMMEDIATE")
                    yield self._connection
            except sqlite3.Error as error:
                raise self._build_error("written", error) from None

    def fetch_rows(self, sql: str, *parameters: Any) -> list[Any]:
        """Run the query `sql` with positional `parameters`, and return all its rows.

        Raises:
            StoreError: SQLite reported an error.
        """
        with self._lock:
            try:
                return self._connection.execute(sql, parameters).fetchall()
            except sqlite3.Error as error:
                raise self._build_error("read", error) from None

    def _fetch_value(self, sql: str, *parameters: Any) -> Any:
        """Return the first column of the query's first row, or None if it has no rows."""
        rows = self.fetch_rows(sql, *parameters)
        return rows[0][0] if rows else None

    def _migrate_schema(self) -> None:
        version = get_format_version(self._connection)
        if version > FORMAT_VERSION:
            raise UsageError(
                f"{format_path(self.path)} has format {version}, from a newer trace-evals; upgrade to open it"
            )
        if version < FORMAT_VERSION:
            with self._hold_file_lock("format"):
                apply_migrations(self._connection)

    def _build_error(self, operation: str, error: Exception) -> StoreError:
        cause = str(error)
        if is_disk_full(self.data_directory) or getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            cause = (
                "its disk is full. Saved results are intact. Free disk space and repeat the command, "
                "or use 'evals run --resume latest' for a run"
            )
        return StoreError(f"{format_path(self.path)} could not be {operation}: {cause}")

    @contextmanager
    def _hold_file_lock(self, name: str, *, conflict_message: str | None = None) -> Generator[None]:
        """Hold an exclusive lock between processes.

        Args:
            name: The name of the lock file.
            conflict_message: If set, raise `UsageError` with this message when another process holds the lock,
                instead of waiting for it.
        """
        if not self.path.exists():
            yield
            return
        path = self.data_directory / "locks" / name
        if not os.access(self.data_directory, os.W_OK):
            raise UsageError(
                f"{format_path(self.data_directory)} is read-only, and this command writes to the local store; "
                "set EVALS_HOME to a writable copy"
            )
        path.parent.mkdir(exist_ok=True)
        while True:
            with path.open("w") as file:
                if acquire_lock(file.fileno(), path, wait=not conflict_message):
                    try:
                        yield
                    finally:
                        path.unlink(missing_ok=True)
                    return
                if conflict_message and path.exists():
                    raise UsageError(conflict_message)

    def _generate_timestamp(self) -> int:
        """Return microseconds since the epoch, greater than every timestamp that this instance has seen.

        The result is monotonic even if another machine with a faster clock wrote the earlier timestamps.
        """
        self._last_timestamp = max(time.time_ns() // 1000, self._last_timestamp + 1)
        return self._last_timestamp

    def _schedule_checkpoint(self, write_count: int) -> None:
        """Count `write_count` writes, and periodically checkpoint the WAL in a background thread.

        Otherwise SQLite would checkpoint during a commit, which blocks every thread that saves a trial.
        """
        self._writes_since_checkpoint += write_count
        if self._writes_since_checkpoint < _WRITES_PER_CHECKPOINT:
            return
        if self._checkpoint_thread and self._checkpoint_thread.is_alive():
            return
        self._writes_since_checkpoint = 0
        self._checkpoint_thread = threading.Thread(target=self._run_checkpoint)
        self._checkpoint_thread.start()

    def _run_checkpoint(self) -> None:
        with suppress(sqlite3.Error), closing(sqlite3.connect(self.path)) as connection:
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)")


def _build_uri(path: Path) -> str:
    """Return the SQLite URI of the database `path`, which is opened read-only if its directory is not writable."""
    uri = path.absolute().as_uri()
    if os.access(path.parent, os.W_OK):
        return uri
    # A reader of a WAL database must create the `-shm` file unless a writer has left it, or the file is immutable.
    has_wal = path.with_name(f"{path.name}-wal").exists()
    return f"{uri}?mode=ro" if has_wal else f"{uri}?immutable=1"


def _create_data_directory(directory: Path) -> None:
    """Create `directory`, and make git ignore it unless it already contains other files."""
    directory.mkdir(parents=True, exist_ok=True)
    # A killed process or a full disk may have left an empty .gitignore.
    if all(entry.name == ".gitignore" and not entry.stat().st_size for entry in directory.iterdir()):
        (directory / ".gitignore").write_text("*\n")
