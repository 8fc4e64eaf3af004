"""The schema of the local store, as an ordered list of migrations."""

import logging
import sqlite3

logger = logging.getLogger(__name__)

# Migration N upgrades a database from format N to format N + 1. Never edit a migration that has been released.
_MIGRATIONS = [
    """
    CREATE TABLE runs (
        id TEXT PRIMARY KEY, suite TEXT NOT NULL, started_at INTEGER NOT NULL, updated_at INTEGER NOT NULL,
        body BLOB NOT NULL
    );
    CREATE TABLE joined_shards (run TEXT PRIMARY KEY, whole TEXT NOT NULL);
    CREATE TABLE scenarios (hash TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE traces (id TEXT PRIMARY KEY, run TEXT NOT NULL, seal TEXT NOT NULL, body BLOB NOT NULL);
    CREATE TABLE results (
        position INTEGER PRIMARY KEY, run TEXT NOT NULL, trace TEXT NOT NULL, graded_at INTEGER NOT NULL,
        body BLOB NOT NULL, UNIQUE (run, graded_at, trace)
    );
    CREATE TABLE labels (
        trace TEXT NOT NULL, source TEXT NOT NULL, passed INTEGER NOT NULL, labelled_at INTEGER NOT NULL, note TEXT,
        PRIMARY KEY (trace, source)
    );
    CREATE TABLE deliveries (
        remote TEXT NOT NULL, run TEXT NOT NULL, item TEXT NOT NULL, state TEXT NOT NULL, at REAL NOT NULL,
        PRIMARY KEY (remote, run, item)
    ) WITHOUT ROWID;
    """
]
FORMAT_VERSION = len(_MIGRATIONS)


def get_format_version(connection: sqlite3.Connection) -> int:
    """Return the format version of the database behind `connection`. An empty database has version 0."""
    return connection.execute("PRAGMA user_version").fetchone()[0]


def apply_migrations(connection: sqlite3.Connection) -> None:
    """Upgrade the database behind `connection` to `FORMAT_VERSION`, with one transaction for each migration.

    The caller must hold a lock that keeps other processes from migrating at the same time.
    """
    connection.execute("PRAGMA journal_mode = WAL")
    for version in range(get_format_version(connection), FORMAT_VERSION):
        logger.debug("Migrating the local store from format %d to %d", version, version + 1)
        connection.executescript(f"BEGIN; {_MIGRATIONS[version]}; PRAGMA user_version = {version + 1}; COMMIT")
