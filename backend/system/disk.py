"""Free disk space and disk-full errors."""

import errno
import os
from pathlib import Path

from ...contract.errors import EvalsError, UsageError
from .paths import StrPath, format_path

MIN_FREE_BYTES = 2**20
_MIN_FREE_INODES = 16
_UNLIMITED_BYTES = 2**62
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class DiskFullError(EvalsError, OSError):
    """A command cannot continue until disk space is freed."""


def get_free_bytes(directory: StrPath) -> int:
    """Return the space available on the file system of `directory`, or of its nearest existing parent.

    The result is 0 if the file system has no free inodes. One that reports no statistics counts as unlimited.
    """
    try:
        statistics = os.statvfs(directory)
    except FileNotFoundError:
        return get_free_bytes(os.path.dirname(os.path.abspath(directory)))
    except OSError:
        return _UNLIMITED_BYTES
    if statistics.f_files and statistics.f_ffree < _MIN_FREE_INODES:
        return 0
    if not statistics.f_blocks:
        return _UNLIMITED_BYTES
    free_blocks = statistics.f_bfree if os.geteuid() == 0 else statistics.f_bavail
    return free_blocks * statistics.f_frsize


def is_disk_full(directory: StrPath) -> bool:
    """Return whether the file system of `directory` has less than `MIN_FREE_BYTES` available."""
    return get_free_bytes(directory) < MIN_FREE_BYTES


def build_write_error(path: Path, error: OSError) -> Exception:
    """Convert the `error` from writing `path` to a `DiskFullError` or a `UsageError`, which differ in exit code."""
    error_type = DiskFullError if error.errno in _DISK_FULL_ERRNOS else UsageError
    return error_type(f"{format_path(path)} could not be written: {error.strerror}")
