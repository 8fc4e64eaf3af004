"""The allow-list of host paths that bubblewrap mounts: installed software and world-readable configuration."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from .paths import find_installation_paths

_SYSTEM_DIRECTORIES = (
    "/bin",
    "/etc",
    "/gnu/store",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    "/sbin",
    "/sys",
    "/usr",
    "/var/lib/ca-certificates",
    "/var/lib/dpkg",
)
_CONFIGURATION_DIRECTORIES = ("/etc", "/usr/local/etc")
_DATA_DIRECTORIES = ("/usr/local/src", "/usr/local/var", "/usr/src")
_PACKAGED_PROGRAM_DIRECTORIES = ("/usr/bin", "/usr/sbin")
_SOFTWARE_DIRECTORY_NAMES = ("include", "lib", "lib64", "libexec", "share")


@cache
def find_system_paths() -> frozenset[Path]:
    """Return the system directories that exist on this host."""
    paths = {Path(name) for name in _SYSTEM_DIRECTORIES if os.path.exists(name)}
    paths.add(Path("/etc/resolv.conf").resolve())  # It is often a symlink to a file under /run.
    return frozenset(paths)


@cache
def find_restricted_system_paths() -> frozenset[Path]:
    """Return the paths in the system directories that hold data, or that this user can read and others cannot."""
    paths = {Path(name) for name in _DATA_DIRECTORIES if os.path.isdir(name) and not os.path.islink(name)}
    for directory in _CONFIGURATION_DIRECTORIES:
        paths.update(_iter_restricted_paths(directory))
    return frozenset(paths)


def _iter_restricted_paths(directory: str) -> Iterator[Path]:
    with suppress(OSError):
        for entry in list(os.scandir(directory)):
            if entry.is_symlink():
                continue
            if not entry.stat().st_mode & stat.S_IROTH:
                if os.access(entry.path, os.R_OK):
                    yield Path(entry.path)
            elif entry.is_dir():
                yield from _iter_restricted_paths(entry.path)


@cache
def find_search_path_software(search_path: str, hidden: frozenset[Path]) -> frozenset[Path]:
    """Return the paths that the programs on the PATH `search_path` need, such as /opt/conda/bin and /opt/conda/lib.

    Args:
        search_path: The value of PATH.
        hidden: The private directories. Software inside them is not included.
    """
    private_directories = {*hidden, Path("/tmp"), Path("/home")}

    def is_public(path: Path) -> bool:
        return private_directories.isdisjoint(path.resolve().parents) and path.resolve() not in private_directories

    paths: set[Path] = set()
    for directory in map(Path, search_path.split(os.pathsep)):
        if not (directory.is_absolute() and os.path.isdir(directory) and is_public(directory)):
            continue
        if os.path.realpath(directory) in _PACKAGED_PROGRAM_DIRECTORIES:
            continue
        paths.add(directory)
        if directory.name == "bin":
            paths.update(directory.parent / name for name in _SOFTWARE_DIRECTORY_NAMES)
        with suppress(OSError):
            paths |= find_installation_paths(path for path in directory.iterdir() if path.is_symlink())
    return frozenset(filter(is_public, paths))
