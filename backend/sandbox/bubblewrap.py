"""The bubblewrap sandbox, which mounts an allow-list of the host's directories read-only."""

import os
import random
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import override

from ..process.linux import list_unix_socket_paths
from ..process.runner import Launch
from ..project import Project
from .base import BRIDGE_SCRIPT, SANDBOX_HOME, Confinement, Mount, Sandbox, run_network_bridge
from .paths import (
    find_host_programs,
    find_installation_paths,
    find_private_directories,
    iter_mount_layers,
    read_symlink_target,
)
from .socket_scope import is_socket_scope_supported
from .system_paths import find_restricted_system_paths, find_search_path_software, find_system_paths

_BRIDGE_ARGV = [sys.executable, "-I", "-S", str(BRIDGE_SCRIPT)]
_SOCKET_SCOPE_ARGV = [sys.executable, "-I", "-S", str(Path(__file__).with_name("socket_scope.py"))]
_KERNEL_MOUNT_OPTIONS = ["--dev", "/dev", "--proc", "/proc"]
_ISOLATION_OPTIONS = ["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--new-session"]
_NOBODY_ID = "65534"
_LIST_MISSING_SCRIPT = 'for program; do command -v "$program" >/dev/null || echo "$program"; done'


def find_bubblewrap_error() -> str | None:
    """Return the reason why bubblewrap cannot run on this machine, or None if it can."""
    bwrap = shutil.which("bwrap")
    if bwrap is None:
        return "bubblewrap (bwrap) is not installed"
    argv = [bwrap, "--ro-bind", "/", "/", *_KERNEL_MOUNT_OPTIONS, *_ISOLATION_OPTIONS, "/bin/sh", "-c", ":"]
    result = subprocess.run(argv, capture_output=True, text=True, env={})
    return f"bubblewrap cannot start here ({result.stderr.strip()})" if result.returncode else None


class BubblewrapSandbox(Sandbox):
    """A sandbox that shows the host's installed software read-only, and none of its other files.

    Args:
        project: The project whose files are hidden.
        programs: The required programs. They stay visible even inside a hidden directory.
        mounts: The host paths to mount read-only.
        network: Whether commands may use the host's network.
        extra_hidden: Further paths to hide.
        extra_visible: Further paths to mount read-only. Unlike in `mounts`, their Unix sockets are hidden.
    """

    def __init__(
        self,
        project: Project,
        *,
        programs: Iterable[str],
        mounts: Iterable[Path],
        network: bool,
        extra_hidden: Iterable[Path] = (),
        extra_visible: Iterable[Path] = (),
    ) -> None:
        super().__init__("bubblewrap", network=network)
        self._bwrap = shutil.which("bwrap") or "bwrap"
        # Landlock requires no_new_privs, under which a setuid bwrap cannot start.
        self._scopes_sockets = (
            network and is_socket_scope_supported() and not os.stat(self._bwrap).st_mode & stat.S_ISUID
        )
        self._programs = find_host_programs(programs)
        hidden = find_private_directories(project)
        self._socket_mounts = set(mounts)
        software = find_search_path_software(os.environ.get("PATH", ""), frozenset(hidden))
        visible = find_installation_paths(self._programs) | find_system_paths() | software
        hidden |= {*find_restricted_system_paths(), *extra_hidden}
        visible = (visible - hidden) | self._socket_mounts | set(extra_visible)
        self._layers = dict(iter_mount_layers(hidden, visible))
        self._mount_options, self._tmpfs_paths = _build_mount_options(self._layers, visible)

    @override
    def find_program_errors(self) -> list[str]:
        return [
            f"the program '{program}' is not found inside the sandbox; add its directory to sandbox.mounts"
            for program in self.run_script(_LIST_MISSING_SCRIPT, *map(str, self._programs))
        ]

    @override
    def open_private_network(self, port: int, socket_path: str) -> AbstractContextManager[int]:
        argv = [self._bwrap, "--dev-bind", "/", "/", "--unshare-net", "--"]
        return run_network_bridge([*argv, *_BRIDGE_ARGV, "serve", str(port), socket_path], {})

    @override
    def wrap_launch(
        self,
        launch: Launch,
        *,
        home: str,
        tmp: str,
        network: int | None = None,
        keep_background_processes: bool = False,
        mounts: Sequence[Mount] = (),
        confinement: Confinement | None = None,
    ) -> Launch:
        workdir = confinement.workdir if confinement else Path(launch.cwd)
        argv = [self._bwrap, *_KERNEL_MOUNT_OPTIONS, "--tmpfs", "/run", "--bind", tmp, "/tmp"]
        argv += self._mount_options + self._build_socket_options() + _ISOLATION_OPTIONS
        argv += ["--bind", home, SANDBOX_HOME, "--bind", launch.cwd, str(workdir), "--chdir", str(workdir)]
        argv += _build_bind_options(mounts)
        if confinement:
            argv = [*_build_taskset_prefix(confinement.cpus), *argv, *_build_confinement_options(confinement)]
        if not keep_background_processes:
            argv.append("--die-with-parent")
        if network:
            argv = [*_BRIDGE_ARGV, "join", str(network), *argv]
        elif not self.network:
            argv.append("--unshare-net")
        elif self._scopes_sockets:
            argv = [*_SOCKET_SCOPE_ARGV, *argv]
        for path in self._tmpfs_paths:
            if not path.is_relative_to(workdir):
                argv += ["--remount-ro", str(path)]
        # The shell exits with 127 for a missing program, where bwrap would exit with 1.
        argv += ["--", "/bin/sh", "-c", 'exec "$@"', "sh", *launch.argv]
        return replace(launch, argv=argv, env={**launch.env, "HOME": SANDBOX_HOME}, wrapper_depth=2)

    def _build_socket_options(self) -> list[str]:
        """Cover the sockets in mounted directories, because a read-only mount does not prevent connections."""
        options: list[str] = []
        for path in list_unix_socket_paths():
            layer = next((layer for layer in (path, *path.parents) if layer in self._layers), None)
            if layer and not self._layers[layer] and layer not in self._socket_mounts and path.is_socket():
                options += ["--ro-bind", os.devnull, str(path)]
        return options


def _build_taskset_prefix(cpu_count: int) -> list[str]:
    """Return the command prefix that restricts a process to `cpu_count` CPUs, if one is needed and available."""
    available_cpus = sorted(os.sched_getaffinity(0))
    taskset = shutil.which("taskset")
    if taskset is None or len(available_cpus) <= cpu_count:
        return []
    # A random choice spreads concurrent commands over the CPUs.
    return [taskset, "--cpu-list", ",".join(map(str, random.sample(available_cpus, cpu_count)))]


def _build_confinement_options(confinement: Confinement) -> list[str]:
    options: list[str] = []
    if confinement.as_root or os.getuid() == 0:
        user_id = "0" if confinement.as_root else _NOBODY_ID
        options += ["--unshare-user", "--uid", user_id, "--gid", user_id]
    return options + _build_bind_options(confinement.mounts)


def _build_bind_options(mounts: Iterable[Mount]) -> list[str]:
    options: list[str] = []
    for mount in mounts:
        options += ["--bind" if mount.writable else "--ro-bind", str(mount.source), str(mount.target)]
    return options


def _build_mount_options(layers: dict[Path, bool], visible: set[Path]) -> tuple[list[str], list[Path]]:
    """Return the mount options, and the tmpfs paths to remount read-only after all mount points exist."""
    options: list[str] = []
    tmpfs_paths: list[Path] = []
    for path, is_hidden in layers.items():
        if is_hidden and not path.is_dir():
            options += ["--ro-bind", os.devnull, str(path)]
        elif is_hidden:
            options += ["--tmpfs", str(path)]
            tmpfs_paths.append(path)
        elif _is_mounted_symlink(path, visible):
            options += ["--symlink", str(path.readlink()), str(path)]
        else:
            options += ["--ro-bind", str(path), str(path)]
    return options, [*tmpfs_paths, Path("/run"), Path("/")]


def _is_mounted_symlink(path: Path, visible: set[Path]) -> bool:
    """Return whether `path` is a symlink to a visible file, or one such as /bin that links into /usr."""
    if not path.is_symlink():
        return False
    target = read_symlink_target(path)
    return target in visible if path.is_file() else path.parent == Path("/") and target.is_relative_to("/usr")
