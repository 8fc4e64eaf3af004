"""Empty directories for trials."""

import os
import shutil
from collections import deque
from contextlib import suppress

_MAX_FREE_DIRECTORIES = 64


class DirectoryPool:
    """Reuses directories that a trial left unmodified. A rename costs about a tenth of `mkdir` plus `rmdir`."""

    def __init__(self) -> None:
        self._free_directories: deque[str] = deque()
        self._initial_mode: int | None = None

    def acquire_directory(self, path: str) -> None:
        """Provide an empty directory at `path`."""
        try:
            os.rename(self._free_directories.pop(), path)
        except IndexError, OSError:
            os.mkdir(path)
            self._initial_mode = self._initial_mode or os.lstat(path).st_mode

    def release_directory(self, path: str, *, reusable: bool) -> None:
        """Remove the directory at `path`, or keep it for another trial if it is `reusable` and unmodified.

        Files that cannot be removed now are removed with the run's temporary directory.
        """
        with suppress(OSError):
            if len(self._free_directories) >= _MAX_FREE_DIRECTORIES:
                os.rmdir(path)
                return
            if reusable and os.lstat(path).st_mode == self._initial_mode and not os.listdir(path):
                self._free_directories.append(path)
                return
        shutil.rmtree(path, ignore_errors=True)
