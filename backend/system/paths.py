"""Path formatting, size-limited reads and directory removal."""

import os
from contextlib import suppress
from pathlib import Path
lazy import shutil

from ...contract.errors import UsageError

type StrPath = str | os.PathLike[str]

MAX_FILE_BYTES = 64 * 2**20
_CHUNK_BYTES = 2**16


def format_path(path: Path) -> str:
    """Format `path` for a message: relative if it is under the working directory, otherwise unchanged."""
    relative_path = os.path.relpath(path)
    return str(path) if relative_path.startswith("..") else relative_path


def read_limited_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """Read the file at `path`.

    Raises:
        UsageError: The file cannot be read or has more than `limit` bytes.
    """
    content = bytearray()
    try:
        # A single read(limit) would allocate `limit` bytes for every small file.
        with open(path, "rb", buffering=0) as file:
            while len(content) <= limit and (chunk := file.read(_CHUNK_BYTES)):
                content += chunk
    except OSError as error:
        raise UsageError(f"{format_path(path)}: cannot be read ({error.strerror}); check the path") from None
    if len(content) > limit:
        limit_text = f"{limit // 2**20} MB" if limit >= 2**20 else f"{limit // 2**10} KB"
        raise UsageError(f"{format_path(path)}: larger than the limit of {limit_text}; split it")
    return bytes(content)


def remove_tree(directory: str) -> None:
    """Remove `directory` recursively, including read-only subdirectories such as Go's module cache. Ignore errors."""
    shutil.rmtree(directory, ignore_errors=True)
    for parent, subdirectories, _ in os.walk(directory):
        for name in subdirectories:
            path = os.path.join(parent, name)
            with suppress(OSError):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)
    shutil.rmtree(directory, ignore_errors=True)
