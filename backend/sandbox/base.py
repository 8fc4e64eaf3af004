"""The sandbox interface. A sandbox hides the user's files and makes only the trial's directories writable."""

import os
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from ...contract import UsageError
from ..process.runner import Launch
from ..process.temp_directory import LockedTempDirectory

# Codex does not install its helper programs if HOME is under /tmp.
SANDBOX_HOME = "/run/home"
BRIDGE_SCRIPT = Path(__file__).with_name("network_bridge.py")
PROBE_TIMEOUT_SECONDS = 120
MAX_PROCESSES = 1024


class SandboxUnavailableError(UsageError):
    """This machine cannot provide the requested sandbox."""


class Mount(NamedTuple):
    """A bind mount of the host path `source` at `target`."""

    source: Path
    target: Path
    writable: bool = False


class Confinement(NamedTuple):
    """Additional restrictions for code under review."""

    workdir: Path
    """The mount point of the launch's working directory."""
    mounts: Sequence[Mount]
    """Mounted after all other paths."""
    memory_mb: int
    cpus: int
    as_root: bool = False


class Sandbox(ABC):
    """Rewrites commands so that they run in isolation.

    Args:
        kind: `bubblewrap`, `docker` or `podman`.
        network: Whether commands may use the host's network.
    """

    def __init__(self, kind: str, *, network: bool) -> None:
        self.kind = kind
        self.network = network

    @abstractmethod
    def find_program_errors(self) -> list[str]:
        """Return an error message for each required program that cannot start in the sandbox."""

    @abstractmethod
    def open_private_network(self, port: int, socket_path: str) -> AbstractContextManager[int]:
        """Create a loopback-only network for the processes of one trial.

        Args:
            port: The TCP port in that network to forward.
            socket_path: The Unix socket on the host that `port` is forwarded to.

        Returns:
            A context manager that yields the network's id, for `wrap_launch`.
        """

    @abstractmethod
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
        """Return a launch that runs `launch` in the sandbox.

        Args:
            launch: The command. Its working directory is writable.
            home: The host directory to mount at `SANDBOX_HOME`.
            tmp: The host directory to mount at /tmp. It also identifies the trial for `end_trial`.
            network: The id of a private network to join.
            keep_background_processes: Whether the command's background processes run until the trial ends.
            mounts: Further directories of the trial or the run.
            confinement: Additional mounts and resource limits.
        """

    def supervise_launch(self, wrapped: Launch) -> AbstractContextManager[None]:
        """Return the context in which to run `wrapped`. It raises `OSError` if the sandbox itself failed."""
        return nullcontext()

    def end_trial(self, tmp: str) -> None:  # noqa: B027
        """Release the resources, other than processes, of the trial whose temporary directory is `tmp`."""

    def run_script(self, script: str, *arguments: str) -> list[str]:
        """Run the shell `script` with `arguments` in the sandbox, and return its output lines.

        Raises:
            SandboxUnavailableError: The script failed or timed out.
        """
        with LockedTempDirectory() as temp_directory:
            workspace = tempfile.mkdtemp(dir=temp_directory.path)
            tmp = tempfile.mkdtemp(dir=temp_directory.path)
            env = {"PATH": os.environ.get("PATH", "")}
            launch = Launch(["/bin/sh", "-c", script, "sh", *arguments], workspace, env)
            wrapped = self.wrap_launch(launch, home=workspace, tmp=tmp)
            try:
                result = subprocess.run(
                    wrapped.argv,
                    env=wrapped.env,
                    input="",
                    capture_output=True,
                    errors="replace",
                    timeout=PROBE_TIMEOUT_SECONDS,
                )
            except subprocess.TimeoutExpired:
                raise SandboxUnavailableError(f"{self.kind} timed out after {PROBE_TIMEOUT_SECONDS} s") from None
            finally:
                self.end_trial(tmp)
        if result.returncode:
            raise SandboxUnavailableError(f"{self.kind} cannot start this suite's sandbox ({result.stderr.strip()})")
        return result.stdout.splitlines()


@contextmanager
def run_network_bridge(argv: list[str], env: Mapping[str, str]) -> Generator[int]:
    """Run the bridge script's `serve` command until the block exits, and yield the process id that it prints.

    Args:
        argv: A command that starts the script in a new network namespace.
        env: The environment of that command.

    Raises:
        OSError: The bridge did not start.
    """
    with subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=env, start_new_session=True
    ) as bridge:
        last_line = ""
        for line in bridge.stdout or ():  # A container engine may print warnings first.
            last_line = line.decode(errors="replace").strip()
            if last_line.isdigit():
                break
        if not last_line.isdigit():
            raise OSError(f"the trial's private network could not be created: {last_line}")
        yield int(last_line)
