"""Temporary directories that a later command removes, with their processes, if their owner was killed.

The owner holds a lock on its directory until it exits, so a directory that can be locked is stale.
"""

import json
import logging
import os
import re
import secrets
import stat
import subprocess
import tempfile
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from ..system.locks import acquire_lock
from ..system.paths import remove_tree
from .crash_cleanup import OWNER_VARIABLE, SessionLog, kill_orphaned_processes

logger = logging.getLogger(__name__)

# Hosts that share a file system may not see each other's locks, so the prefix includes a hash of the host name.
_NAME_PREFIX = f"evals-{zlib.crc32(os.fsencode(os.uname().nodename)):08x}-"
_NAME_PATTERN = re.compile(_NAME_PREFIX + "[0-9a-f]{12}")
_LINK_DIRECTORY_NAME = "scratch"
_SESSION_LOG_NAME = ".sessions"
_CLEANUP_FILE_PREFIX = ".undo-"
_CLEANUP_TIMEOUT_SECONDS = 30
_OPEN_DIRECTORY_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class LockedTempDirectory:
    """A context manager for a private temporary directory that stays locked while this process lives.

    Args:
        data_directory: The directory of the local store. A symlink is created there, so that a command with a
            different `TMPDIR` finds the temporary directory.
    """

    path: str
    env: dict[str, str]
    """The variables to pass to each child process that must be killed after a crash."""
    session_log: SessionLog
    _lock_descriptor: int

    def __init__(self, data_directory: Path | None = None) -> None:
        self._link_directory = data_directory / _LINK_DIRECTORY_NAME if data_directory else None

    def __enter__(self) -> Self:
        while not self._create_and_lock():
            pass
        name = os.path.basename(self.path)
        self.env = {OWNER_VARIABLE: name}
        self.session_log = SessionLog(f"{self.path}/{_SESSION_LOG_NAME}")
        if self._link_directory:
            with suppress(OSError):
                self._link_directory.mkdir(exist_ok=True)
                (self._link_directory / name).symlink_to(self.path)
        return self

    def __exit__(self, *_: object) -> None:
        self.session_log.close()
        remove_tree(self.path)
        if self._link_directory:
            with suppress(OSError):
                (self._link_directory / os.path.basename(self.path)).unlink()
        os.close(self._lock_descriptor)

    def _create_and_lock(self) -> bool:
        """Return False if a concurrent `clean_up_stale_runs` removed the directory before it was locked."""
        self.path = os.path.join(os.path.realpath(tempfile.gettempdir()), _NAME_PREFIX + secrets.token_hex(6))
        os.mkdir(self.path, 0o700)
        with suppress(FileNotFoundError):
            self._lock_descriptor = os.open(self.path, _OPEN_DIRECTORY_FLAGS)
            if acquire_lock(self._lock_descriptor, self.path, wait=True):
                return True
            os.close(self._lock_descriptor)
        return False


def register_cleanup_command(directory: str, name: str, argv: Sequence[str], env: Mapping[str, str]) -> Path:
    """Register a command that `clean_up_stale_runs` runs after a crash, to remove a resource such as a container.

    Args:
        directory: The path of a `LockedTempDirectory`. Sandboxed processes cannot write to it.
        name: A name for the command, unique in `directory`.
        argv: The command.
        env: Its environment.

    Returns:
        The file that stores the command. Delete it to unregister the command.
    """
    path = Path(directory, _CLEANUP_FILE_PREFIX + name)
    path.write_text(json.dumps([argv, dict(env)]))
    return path


def clean_up_stale_runs(data_directory: Path | None) -> None:
    """Remove the processes and temporary directories that the current user's dead commands left on this host.

    The temporary directory and the symlinks in `data_directory` are searched. Without stale runs, this only lists them.
    """
    links = _list_candidates(data_directory / _LINK_DIRECTORY_NAME) if data_directory else []
    directories = {os.path.realpath(link) for link in links}
    # gettempdir() writes a probe file, so it would skip a directory that stale runs have filled.
    directories.update(_list_candidates(tempfile.tempdir or os.environ.get("TMPDIR") or "/tmp"))
    for directory in directories:
        with suppress(OSError):
            _remove_if_stale(directory)
    for link in links:
        with suppress(OSError):
            if not os.path.exists(link):
                os.unlink(link)


def _list_candidates(parent: str | Path) -> list[str]:
    try:
        return [os.path.join(parent, name) for name in os.listdir(parent) if name.startswith(_NAME_PREFIX)]
    except OSError:
        return []


def _remove_if_stale(directory: str) -> None:
    name = os.path.basename(directory)
    descriptor = os.open(directory, _OPEN_DIRECTORY_FLAGS)
    try:
        stat_result = os.fstat(descriptor)
        is_private = stat_result.st_uid == os.geteuid() and not stat_result.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
        if is_private and _NAME_PATTERN.fullmatch(name) and acquire_lock(descriptor, directory, wait=False):
            logger.debug("removing the stale temporary directory %s", directory)
            kill_orphaned_processes(name, f"{directory}/{_SESSION_LOG_NAME}")
            for path in Path(directory).glob(f"{_CLEANUP_FILE_PREFIX}*"):
                _run_cleanup_command(path)
            remove_tree(directory)
    finally:
        os.close(descriptor)


def _run_cleanup_command(path: Path) -> None:
    with suppress(OSError, ValueError, subprocess.TimeoutExpired):
        argv, env = json.loads(path.read_bytes())
        subprocess.run(argv, env=env, input=b"", capture_output=True, timeout=_CLEANUP_TIMEOUT_SECONDS)
