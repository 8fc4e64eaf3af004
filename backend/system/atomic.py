"""Atomic file replacement."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def write_atomically(path: Path) -> Generator[BinaryIO]:
    """Yield a temporary file that replaces `path` if the block exits without an exception.

    Missing parent directories are created. If `path` is a device or a pipe, it is written directly.
    """
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temp_path = target.with_name(f".{os.urandom(6).hex()}.part")
    try:
        with temp_path.open("xb") as file:
            yield file
        temp_path.replace(target)
    finally:
        temp_path.unlink(missing_ok=True)
