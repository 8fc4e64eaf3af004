"""Copies fixtures so that a trial can modify them without affecting the suite or other trials."""

import shutil
import stat
from pathlib import Path


def install_fixture(source: Path, destination: str, *, workdir: str, home: str) -> None:
    """Copy a fixture into a trial's directories.

    Args:
        source: The file or directory to copy.
        destination: A path relative to `workdir`, or to `home` if it starts with `~/`. A file is copied into it if it
            ends with `/` or is an existing directory.
        workdir: The trial's working directory.
        home: The trial's home directory.
    """
    if destination == "~" or destination.startswith("~/"):
        target = Path(home, destination[1:].lstrip("/"))
    else:
        target = Path(workdir, destination)
    if source.is_dir():
        copy_directory(source, target)
    elif destination.endswith("/") or target.is_dir():
        copy_file(source, target / source.name)
    else:
        copy_file(source, target)


def copy_file(source: Path, target: Path) -> None:
    """Copy `source` to `target`. The copy is writable even if the suite is checked out read-only."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(stat.S_IMODE(source.stat().st_mode) | stat.S_IWUSR)


def copy_directory(source: Path, target: Path) -> None:
    """Copy the directory `source` to `target` recursively.

    A relative symlink that stays inside `source` is preserved. Any other is dereferenced, so trials share no file.
    """
    _copy_entries(source, target, source.resolve())


def _copy_entries(source: Path, target: Path, fixture_root: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        destination = target / entry.name
        if entry.is_symlink() and not entry.readlink().is_absolute() and entry.resolve().is_relative_to(fixture_root):
            destination.unlink(missing_ok=True)
            destination.symlink_to(entry.readlink())
        elif entry.is_dir():
            _copy_entries(entry, destination, fixture_root)
        else:
            copy_file(entry, destination)
