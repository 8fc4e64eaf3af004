"""File locks, which the kernel releases when the owning process exits for any reason."""

import fcntl
import os

from .paths import StrPath


def acquire_lock(descriptor: int, path: StrPath, *, wait: bool) -> bool:
    """Acquire an exclusive `flock` on `descriptor`.

    Args:
        descriptor: An open file descriptor of `path`.
        path: The path that other processes open to take the same lock.
        wait: Whether to block until the lock is free.

    Returns:
        False if `wait` is false and the lock is held, or if `path` no longer refers to the same inode. In that case
        the previous holder removed the file, and other processes would lock a new one.
    """
    operation = fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB
    try:
        fcntl.flock(descriptor, operation)
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except BlockingIOError, FileNotFoundError:
        return False
