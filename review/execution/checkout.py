"""The disposable copy of a commit in which one command runs. Its symbolic links are never followed on the host."""

import filecmp
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ...backend.sandbox.base import SANDBOX_HOME, Mount
from ..vcs.file_types import is_source_file
from .toolchain import Dependencies

type FileContent = Path | bytes
"""A file, symbolic link or empty directory of an exported commit, or the content of a new file."""
type _FileVersion = tuple[int, int]
"""An inode number and its change time."""

_NEW_FILE_MODE = stat.S_IFREG | 0o644
_NODE_MODULES_MOUNT = ".installed/node_modules"
_NODE_CACHE_DIRECTORIES = (".cache", ".vite", ".vite-temp", ".tmp")
# Tests copy files from these directories and modify the copies, which would inherit a read-only mode.
_TEST_DATA_DIRECTORIES = frozenset(("testdata", "fixtures", "__fixtures__"))


def _get_file_version(stat_result: os.stat_result) -> _FileVersion:
    return stat_result.st_ino, stat_result.st_ctime_ns


def _get_mode(content: FileContent) -> int:
    return _NEW_FILE_MODE if isinstance(content, bytes) else os.lstat(content).st_mode


def _is_protected_source(path: str) -> bool:
    return is_source_file(path) and _TEST_DATA_DIRECTORIES.isdisjoint(path.split("/"))


def _try_create_parents(path: Path) -> bool:
    """Create the parent directories of `path`. Return False if `path` exists, or an ancestor is a link or a file."""
    if os.path.lexists(path) or os.path.realpath(path) != str(path):
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except FileExistsError, NotADirectoryError:
        return False
    return True


class Checkout:
    """Writes a copy of a commit, and detects later modifications of its source files.

    Args:
        root: The directory to create.
        files: The content of each file, by relative path.
        read_only: Remove write permission from source files, and track them for `find_modified_sources`.
    """

    def __init__(self, root: Path, files: Mapping[str, FileContent], *, read_only: bool) -> None:
        self._root = root
        self._files = files
        self._protected_versions: dict[str, _FileVersion] = {}
        root.mkdir()
        modes = {path: _get_mode(content) for path, content in files.items()}
        links = {
            path: source for path, source in files.items() if isinstance(source, Path) and stat.S_ISLNK(modes[path])
        }
        for directory in {os.path.dirname(path) for path in files if path not in links}:
            os.makedirs(root / directory, exist_ok=True)
        for path, mode in modes.items():
            if stat.S_ISDIR(mode):
                (root / path).mkdir(exist_ok=True)
            elif stat.S_ISREG(mode):
                self._write_file(path, mode, is_protected=read_only and _is_protected_source(path))
        # Links are created last, so that no file is written through one.
        for path, link in links.items():
            if _try_create_parents(root / path):
                (root / path).symlink_to(link.readlink())

    def find_modified_sources(self) -> list[str]:
        """Return the read-only source files that were modified, which their owner can do with chmod or unlink."""
        return sorted(path for path in self._protected_versions if not self._is_unmodified(path))

    def _write_file(self, path: str, mode: int, *, is_protected: bool) -> None:
        content = self._files[path]
        with open(f"{self._root}/{path}", "xb") as target:
            if isinstance(content, bytes):
                target.write(content)
            else:
                with open(content, "rb", buffering=0) as source:
                    shutil.copyfileobj(source, target)
            target.flush()
            os.fchmod(target.fileno(), mode & (0o555 if is_protected else 0o755))
            if is_protected:
                self._protected_versions[path] = _get_file_version(os.fstat(target.fileno()))

    def _is_unmodified(self, path: str) -> bool:
        absolute_path = f"{self._root}/{path}"
        content = self._files[path]
        with suppress(OSError):
            stat_result = os.lstat(absolute_path)
            if _get_file_version(stat_result) == self._protected_versions[path]:
                return True
            if not stat.S_ISREG(stat_result.st_mode):
                return False
            if isinstance(content, bytes):
                return stat_result.st_size == len(content) and Path(absolute_path).read_bytes() == content
            return filecmp.cmp(content, absolute_path, shallow=False)
        return False


def install_dependencies(dependencies: Dependencies, tree: Path, workdir: Path, home: Path) -> list[Mount]:
    """Add installed packages to a checkout and its home directory. The commit's own files take precedence.

    Args:
        dependencies: The packages to add.
        tree: The host path of the checkout.
        workdir: The path of the checkout inside the sandbox.
        home: The host path of the home directory.

    Returns:
        The read-only mounts that provide the dependency directories.
    """
    mounts: list[Mount] = []
    for host_root, sandbox_root, sources in (
        (tree, workdir, dependencies.in_tree),
        (home, Path(SANDBOX_HOME), dependencies.in_home),
    ):
        for relative_path, source in sources.items():
            for directory, mount_point in _install_path(source, host_root, relative_path):
                mounts.append(Mount(directory, sandbox_root / mount_point))
    return mounts


def _install_path(source: Path, root: Path, relative_path: str) -> Iterator[tuple[Path, str]]:
    """Install `source` at `relative_path` in `root`. Yield each directory to mount, with its relative mount point."""
    target = root / relative_path
    if not _try_create_parents(target):
        if source.is_dir() and not source.is_symlink() and target.is_dir() and target.resolve() == target:
            for child in source.iterdir():
                yield from _install_path(child, root, f"{relative_path}/{child.name}")
    elif source.is_symlink():
        target.symlink_to(source.readlink())
    elif source.is_file():
        shutil.copy(source, target)
    elif source.name == "node_modules" and source.is_dir():
        # Vite and other tools write into node_modules, so it is a writable directory of links to the read-only mount.
        (target / _NODE_MODULES_MOUNT).mkdir(parents=True)
        _link_packages(source, target, _NODE_MODULES_MOUNT)
        yield source, f"{relative_path}/{_NODE_MODULES_MOUNT}"
    elif source.is_dir():
        target.mkdir()
        yield source, relative_path


def _link_packages(source: Path, target: Path, mount_point: str) -> None:
    """Link each package of `source` into `target`. `mount_point` is the path of `source` relative to `target`."""
    for package in source.iterdir():
        link = target / package.name
        if package.name in _NODE_CACHE_DIRECTORIES or link.exists():
            continue
        if package.is_symlink():
            # A workspace package, which must resolve to the revision under test.
            link.symlink_to(package.readlink())
        elif package.name.startswith("@") and package.is_dir():
            link.mkdir()
            _link_packages(package, link, f"../{mount_point}/{package.name}")
        else:
            link.symlink_to(f"{mount_point}/{package.name}")
