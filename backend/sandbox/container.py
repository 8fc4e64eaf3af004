"""The Docker and Podman sandbox, which runs each command in its own container."""

import os
import re
import secrets
import shlex
import shutil
import tempfile
import threading
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, override

from ..process.reaper import TRACE_ID_VARIABLE
from ..process.runner import Launch
from ..process.temp_directory import register_cleanup_command
from ..project import Project
from .base import (
    BRIDGE_SCRIPT,
    MAX_PROCESSES,
    SANDBOX_HOME,
    Confinement,
    Mount,
    Sandbox,
    SandboxUnavailableError,
    run_network_bridge,
)
from .container_engine import ContainerEngine, format_bind_mount
from .paths import find_host_programs, find_installation_paths, find_private_directories, iter_mount_layers

DEFAULT_IMAGE = "python:3.15"
_COMMAND_SCRIPT_PATH = "/run/evals/command"
_START_MARKER_PATH = "/run/evals/started"
_SYMLINK_DIRECTORY = "/run/evals/bin"
_BRIDGE_SCRIPT_PATH = "/run/evals/bridge.py"
_BRIDGE_SOCKET_PATH = "/run/evals/gateway.sock"
_CONTAINER_NAME_VARIABLE = "EVALS_CONTAINER"
_SHELL_VARIABLE_PATTERN = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_LIST_PRESENT_SCRIPT = 'for name; do if [ -e "$name" ] || command -v "$name" >/dev/null; then echo "$name"; fi; done'
_LIST_UNUSABLE_SCRIPT = """for name; do
  path=$(command -v "$name") && ! ldd "$path" 2>/dev/null | grep -q '=> not found' || echo "$name"
done"""


@dataclass(slots=True)
class _TrialContainers:
    """The containers of one trial."""

    control_directory: Path
    """Contains their command scripts and start markers. Each container mounts only its own files."""
    names: list[str] = field(default_factory=list[str])
    cleanup_files: list[Path] = field(default_factory=list[Path])


class _PendingLaunch(NamedTuple):
    start_marker: Path
    keep_background_processes: bool


class ContainerSandbox(Sandbox):
    """A sandbox in which only the trial's directories are writable and the root file system is an image.

    Args:
        engine: The container engine.
        project: The project whose files are hidden.
        image: The image, or None for `DEFAULT_IMAGE`. It is never pulled.
        programs: The required programs. Those that the image does not have are mounted from the host.
        mounts: The host paths to mount read-only.
        network: Whether commands may use the host's network.
        extra_hidden: Further paths to hide.
        runs_agent: Whether to also require the programs that agents and the network bridge need.

    Raises:
        SandboxUnavailableError: The image is missing or cannot start.
    """

    def __init__(
        self,
        engine: ContainerEngine,
        project: Project,
        *,
        image: str | None,
        programs: Iterable[str],
        mounts: Iterable[Path],
        network: bool,
        extra_hidden: Iterable[Path] = (),
        runs_agent: bool = True,
    ) -> None:
        super().__init__(engine.kind, network=network)
        self._engine = engine
        self._image = image or DEFAULT_IMAGE
        self._containers_by_tmp: dict[str, _TrialContainers] = {}
        self._pending_launches: dict[str, _PendingLaunch] = {}
        self._lock = threading.Lock()
        required_programs = set(programs)
        if runs_agent:
            required_programs |= {"bash"} if network else {"bash", "python3"}
        self._programs = sorted(required_programs)
        self._require_image()

        # A host path is mounted only if the image does not have it, so that no file of the image is covered.
        candidates = find_installation_paths(find_host_programs(self._programs))
        in_image = self._find_in_image([*self._programs, *map(str, candidates)])
        host_programs = find_host_programs(program for program in self._programs if program not in in_image)
        hidden = find_private_directories(project) | set(extra_hidden)
        visible = {path for path in find_installation_paths(host_programs) - hidden if str(path) not in in_image}
        self._layers = list(iter_mount_layers(hidden, visible | set(mounts)))
        # A bind mount turns a symlink into a regular file, so a script could not locate its package from its own path.
        self._symlinks = {
            path.name: path.resolve() for path in host_programs if path.is_symlink() and (path, False) in self._layers
        }

    def _require_image(self) -> None:
        if not re.fullmatch(r"\w[\w.:/@-]*", self._image):
            raise SandboxUnavailableError(f"sandbox.image: '{self._image}' is not an image name; write NAME[:TAG]")
        try:
            self._engine.run_command("image", "inspect", self._image)
        except SandboxUnavailableError:
            hint = f"run `{self.kind} pull {self._image}`, or set sandbox.image to another image"
            raise SandboxUnavailableError(f"{self.kind} has no image '{self._image}'; {hint}") from None

    def _find_in_image(self, names: list[str]) -> set[str]:
        """Return those `names` that are paths or programs in the image."""
        container_name = _generate_container_name()
        options = [*self._engine.build_run_options(container_name, "none"), "--entrypoint=/bin/sh", self._image]
        try:
            return set(self._engine.run_command(*options, "-c", _LIST_PRESENT_SCRIPT, "sh", *names).splitlines())
        except SandboxUnavailableError as error:
            raise SandboxUnavailableError(f"{error}; fix the engine or the image, or use another --sandbox") from None
        finally:
            self._engine.remove_containers(container_name)

    @override
    def find_program_errors(self) -> list[str]:
        return [
            f"the program '{program}' is not in the image {self._image}, and the host has none that runs there;"
            " install it in the image that sandbox.image names"
            for program in self.run_script(_LIST_UNUSABLE_SCRIPT, *self._programs)
        ]

    @override
    @contextmanager
    def open_private_network(self, port: int, socket_path: str) -> Generator[int]:
        network_id = secrets.randbits(63) + 1
        name = _format_bridge_name(network_id)
        argv = [self._engine.program, *self._engine.build_run_options(name, "none"), "--interactive"]
        argv.append(format_bind_mount(BRIDGE_SCRIPT, _BRIDGE_SCRIPT_PATH))
        argv.append(format_bind_mount(socket_path, _BRIDGE_SOCKET_PATH, writable=True))
        argv += ["--entrypoint=python3", self._image]
        argv += ["-I", "-S", _BRIDGE_SCRIPT_PATH, "serve", str(port), _BRIDGE_SOCKET_PATH]
        try:
            with run_network_bridge(argv, self._engine.env):
                yield network_id
        finally:
            self._engine.remove_containers(name)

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
        trial = self._get_trial_containers(tmp, workdir)
        name = _generate_container_name()
        remove_argv = [self._engine.program, *self._engine.build_remove_arguments(name)]
        trial.cleanup_files.append(register_cleanup_command(os.path.dirname(tmp), name, remove_argv, self._engine.env))
        script = trial.control_directory / name
        script.write_bytes(os.fsencode(_build_command_script(launch)))
        start_marker = trial.control_directory / f"{name}.started"
        start_marker.touch()
        trial.names.append(name)
        self._pending_launches[name] = _PendingLaunch(start_marker, keep_background_processes)

        argv = [self._engine.program, *self._engine.build_run_options(name, self._get_network_mode(network))]
        argv.append(format_bind_mount(tmp, "/tmp", writable=True))
        for path, is_hidden in self._layers:
            if path != workdir:  # An engine rejects two mounts at one path.
                argv.append(self._engine.format_hiding_mount(path) if is_hidden else format_bind_mount(path, path))
        argv.append(format_bind_mount(home, SANDBOX_HOME, writable=True))
        argv.append(format_bind_mount(launch.cwd, workdir, writable=True))
        argv += (format_bind_mount(mount.source, mount.target, writable=mount.writable) for mount in mounts)
        if confinement:
            argv += _build_confinement_options(confinement)
        argv.append(format_bind_mount(trial.control_directory / "bin", _SYMLINK_DIRECTORY))
        argv.append(format_bind_mount(script, _COMMAND_SCRIPT_PATH))
        argv.append(format_bind_mount(start_marker, _START_MARKER_PATH, writable=True))
        argv += [f"--workdir={workdir}", "--entrypoint=/bin/sh"]
        if keep_background_processes:
            start_command = shlex.join([*argv, "--detach", self._image, "-c", "while sleep 3600; do :; done"])
            exec_argv = [self._engine.program, "exec", "--interactive", name, "/bin/sh", _COMMAND_SCRIPT_PATH]
            argv = ["/bin/sh", "-c", f"{start_command} </dev/null >/dev/null && exec {shlex.join(exec_argv)}"]
        else:
            argv += ["--interactive", self._image, _COMMAND_SCRIPT_PATH]
        trace_id = launch.env.get(TRACE_ID_VARIABLE, "")
        env = self._engine.env | {_CONTAINER_NAME_VARIABLE: name, TRACE_ID_VARIABLE: trace_id}
        return replace(launch, argv=argv, env=env)

    def _get_network_mode(self, network_id: int | None) -> str:
        if network_id:
            return f"container:{_format_bridge_name(network_id)}"
        return "host" if self.network else "none"

    def _get_trial_containers(self, tmp: str, workdir: Path) -> _TrialContainers:
        """Return the record of the trial that owns `tmp`, and create its directories on the first call."""
        with self._lock:
            if tmp not in self._containers_by_tmp:
                control_directory = Path(tempfile.mkdtemp(dir=os.path.dirname(tmp)))
                (control_directory / "bin").mkdir()
                for name, target in self._symlinks.items():
                    (control_directory / "bin" / name).symlink_to(target)
                _create_mount_points(tmp, [workdir, *(path for path, _ in self._layers)])
                self._containers_by_tmp[tmp] = _TrialContainers(control_directory)
            return self._containers_by_tmp[tmp]

    @override
    @contextmanager
    def supervise_launch(self, wrapped: Launch) -> Generator[None]:
        name = wrapped.env[_CONTAINER_NAME_VARIABLE]
        start_marker, keep_background_processes = self._pending_launches.pop(name)
        try:
            yield
        finally:
            if not keep_background_processes:  # Killing the client leaves its container running.
                self._engine.remove_containers(name)
        # The engine's exit code would be mistaken for the command's, and so for a failure of the agent.
        if not start_marker.stat().st_size:
            raise OSError(f"{self.kind} did not start the container")

    @override
    def end_trial(self, tmp: str) -> None:
        if trial := self._containers_by_tmp.pop(tmp, None):
            self._engine.remove_containers(*trial.names)
            for path in trial.cleanup_files:
                path.unlink(missing_ok=True)
            shutil.rmtree(trial.control_directory, ignore_errors=True)


def _build_confinement_options(confinement: Confinement) -> list[str]:
    # An engine rejects more CPUs than the machine has.
    cpu_count = min(confinement.cpus, os.cpu_count() or 1)
    return [
        f"--memory={confinement.memory_mb}m",
        f"--memory-swap={confinement.memory_mb}m",
        f"--cpus={cpu_count}",
        f"--pids-limit={MAX_PROCESSES}",
        *(format_bind_mount(mount.source, mount.target, writable=mount.writable) for mount in confinement.mounts),
    ]


def _generate_container_name() -> str:
    return f"evals-{secrets.token_hex(8)}"


def _format_bridge_name(network_id: int) -> str:
    return f"evals-network-{network_id}"


def _build_command_script(launch: Launch) -> str:
    """The script sets the environment, so that no secret appears in a command line or in the engine's records."""
    env = {**launch.env, "HOME": SANDBOX_HOME}
    search_path = shlex.quote(f"{_SYMLINK_DIRECTORY}:{env.pop('PATH', os.defpath)}")
    program, *arguments = launch.argv
    lines = [
        *(
            f"export {name}={shlex.quote(value)}"
            for name, value in env.items()
            if _SHELL_VARIABLE_PATTERN.fullmatch(name)
        ),
        f'export PATH={search_path}:"$PATH"',
        f"program={shlex.quote(program)}",
        # A program such as bash may be in a different directory in the image than on the host.
        'command -v "$program" >/dev/null || program=${program##*/}',
        f"echo >{_START_MARKER_PATH}",
        f'exec "$program" {shlex.join(arguments)}',
    ]
    return "\n".join(lines) + "\n"


def _create_mount_points(tmp: str, paths: list[Path]) -> None:
    """Docker would create the mount points under /tmp as root, and `tmp` could then not be removed."""
    for path in paths:
        if path.is_relative_to("/tmp"):
            mount_point = tmp / path.relative_to("/tmp")
            directory = mount_point if path.is_dir() else mount_point.parent
            directory.mkdir(parents=True, exist_ok=True)
            mount_point.touch()
