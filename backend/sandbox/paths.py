"""Determine which host paths a sandbox hides and which it mounts."""

import os
import pwd
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..project import PACKAGE_ROOT, Project

_RUNTIME_NAMES = ("python", "pypy", "node", "ruby", "perl", "java")


def find_private_directories(project: Project) -> set[Path]:
    """Return the directories to hide: the user's home, `project`, its local store, the suites and `TMPDIR`."""
    directories = {
        Path.home(),
        project.root,
        project.data_directory,
        PACKAGE_ROOT / "scenarios",
        PACKAGE_ROOT / "profiles",
        Path(tempfile.gettempdir()),
    }
    with suppress(KeyError):
        directories.add(Path(pwd.getpwuid(os.getuid()).pw_dir))
    # The git history of an enclosing repository also contains the scenarios.
    directories.update(path for path in (*project.root.parents, PACKAGE_ROOT) if (path / ".git").exists())
    return {directory.resolve() for directory in directories if directory.is_dir()} - {Path("/"), Path("/tmp")}


def find_host_programs(programs: Iterable[str]) -> list[Path]:
    """Return the absolute paths of those `programs` that are on the host's PATH."""
    return [Path(path).absolute() for program in programs if (path := shutil.which(program))]


def find_installation_paths(programs: Iterable[Path]) -> set[Path]:
    """Return the paths that `programs` need in order to start: themselves, their packages and their interpreters."""
    visited: set[Path] = set()
    return {path for program in programs for path in _iter_installation_paths(program, visited)}


def _iter_installation_paths(program: Path, visited: set[Path]) -> Iterator[Path]:
    if program in visited or not os.path.isfile(program):
        return
    visited.add(program)
    yield program
    prefix = program.parents[1] if len(program.parents) > 1 else program
    # A shim of pyenv or asdf needs the whole version manager.
    if program.parent.name == "shims":
        yield prefix
    elif (prefix / "pyvenv.cfg").exists():
        yield prefix
        yield from _iter_installation_paths(_find_base_interpreter(prefix), visited)
    elif program.parent.name == "bin" and not program.is_symlink():
        yield from _iter_runtime_paths(program.name, prefix)
    if program.is_symlink():
        yield from _iter_installation_paths(read_symlink_target(program), visited)
        return
    if node_modules := [directory for directory in program.parents if directory.name == "node_modules"]:
        yield node_modules[-1]
    with suppress(OSError):
        for interpreter in find_host_programs(_read_shebang_programs(program)):
            yield from _iter_installation_paths(interpreter, visited)


def _find_base_interpreter(virtualenv: Path) -> Path:
    """Return the interpreter that `virtualenv` was created from. Its own may be a copy and not a symlink."""
    settings = (virtualenv / "pyvenv.cfg").read_text(errors="replace")
    match = re.search(r"(?m)^home\s*=\s*(.+)$", settings)
    directory = Path(match[1].strip()) if match else virtualenv / "bin"
    return next(directory.glob("python3*[0-9]"), directory / "python3")


def _iter_runtime_paths(program_name: str, prefix: Path) -> Iterator[Path]:
    """Yield the libraries of a program in `prefix`/bin. The rest of a prefix such as ~/.local is the user's data."""
    if program_name.startswith(_RUNTIME_NAMES) or (prefix / "conda-meta").is_dir():
        yield from (prefix / name for name in ("lib", "lib64", "libexec", "ssl"))
    else:
        yield from prefix.glob("lib*/*.so*")


def _read_shebang_programs(script: Path) -> list[str]:
    """Return the interpreter in the `#!` line of `script` and its first argument, which `env` treats as a program."""
    with script.open("rb") as file:
        line = os.fsdecode(file.readline(512))
    if not line.startswith("#!"):
        return []
    return [word for word in line[2:].split() if not word.startswith("-")][:2]


def read_symlink_target(link: Path) -> Path:
    """Return the absolute target of `link`, without following further symlinks."""
    return Path(os.path.normpath(link.parent / link.readlink()))


def iter_mount_layers(hidden: set[Path], visible: set[Path]) -> Iterator[tuple[Path, bool]]:
    """Yield each path to mount, parents first, and whether the mount hides it.

    The host's root is hidden, and a deeper path overrides its parents. For example, a program in the hidden home
    directory is visible, and a suite in that program's directory is hidden again.

    Args:
        hidden: The paths to hide.
        visible: The paths to mount read-only. They take precedence over the same paths in `hidden`.
    """
    visible = {path for path in visible if os.path.exists(path)}
    is_hidden = {Path("/"): True, Path("/tmp"): True, Path("/run"): True}
    for path in sorted((hidden | visible) - is_hidden.keys(), key=lambda path: (len(path.parts), path)):
        should_hide = path not in visible
        is_parent_hidden = next(is_hidden[parent] for parent in path.parents if parent in is_hidden)
        if should_hide != is_parent_hidden:
            is_hidden[path] = should_hide
            yield path, should_hide
