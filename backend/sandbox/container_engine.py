"""The `docker` and `podman` command lines, and their differences."""

import csv
import io
import logging
import os
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from .base import PROBE_TIMEOUT_SECONDS, SandboxUnavailableError

logger = logging.getLogger(__name__)

LABEL = "trace-evals"
# The variables that a client needs to locate its engine. It receives no others.
_CLIENT_VARIABLES = ("HOME", "PATH", "TMPDIR", "USER", "DBUS_SESSION_BUS_ADDRESS", "SSH_AUTH_SOCK")
_CLIENT_VARIABLE_PREFIXES = ("DOCKER_", "CONTAINER", "XDG_")
_ISOLATION_OPTIONS = [
    "--read-only",
    "--cap-drop=ALL",
    "--security-opt=no-new-privileges",
    "--security-opt=label=disable",
]
_LIFECYCLE_OPTIONS = ["--rm", "--init", "--pull=never", "--stop-timeout=0", "--log-driver=none", f"--label={LABEL}"]
_MAX_STDERR_LENGTH = 300


def _format_mount(fields: list[str]) -> str:
    """Both engines parse the option as a CSV row, so quoting allows a comma in a path."""
    row = io.StringIO()
    csv.writer(row, lineterminator="").writerow(fields)
    return f"--mount={row.getvalue()}"


def format_bind_mount(source: str | Path, target: str | Path, *, writable: bool = False) -> str:
    """Return the option that mounts the host path `source` at `target`, read-only unless `writable`."""
    fields = ["type=bind", f"source={source}", f"target={target}"]
    if not writable:
        fields.append("readonly")
    return _format_mount(fields)


@dataclass(slots=True)
class ContainerEngine:
    """A Docker or Podman client."""

    kind: str
    program: str
    env: dict[str, str]
    user: str = "0:0"
    """The container user whose files belong to the caller. A rootless engine maps root to the caller."""

    @classmethod
    def find(cls, kind: str) -> Self:
        """Return the client `kind`. Raises `SandboxUnavailableError` if it is not installed or its engine is down."""
        program = shutil.which(kind)
        if program is None:
            raise SandboxUnavailableError(f"{kind} is not installed")
        env = {
            name: value
            for name, value in os.environ.items()
            if name in _CLIENT_VARIABLES or name.startswith(_CLIENT_VARIABLE_PREFIXES)
        }
        engine = cls(kind, os.path.abspath(program), env)
        if kind == "podman":
            engine.run_command("info")
        elif "rootless" not in engine.run_command("info", "--format={{.SecurityOptions}}"):
            engine.user = f"{os.getuid()}:{os.getgid()}"
        return engine

    def run_command(self, *arguments: str) -> str:
        """Run the client with `arguments` and return its stdout. Raises `SandboxUnavailableError` on failure."""
        logger.debug("running %s %s", self.kind, arguments[0])
        try:
            result = subprocess.run(
                [self.program, *arguments],
                env=self.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=PROBE_TIMEOUT_SECONDS,
                start_new_session=True,  # Ctrl-C must not interrupt the removal of a container.
            )
        except OSError as error:
            reason = error.strerror
        except subprocess.TimeoutExpired:
            reason = f"timed out after {PROBE_TIMEOUT_SECONDS} s"
        else:
            if result.returncode == 0:
                return result.stdout
            reason = " ".join(result.stderr.split())[-_MAX_STDERR_LENGTH:] or f"exit code {result.returncode}"
        raise SandboxUnavailableError(f"`{self.kind} {arguments[0]}` failed ({reason})")

    def build_run_options(self, name: str, network: str) -> list[str]:
        """Return the `run` subcommand and the common options for a container `name` in the network mode `network`."""
        options = ["run", f"--name={name}", f"--network={network}", f"--user={self.user}"]
        options += _LIFECYCLE_OPTIONS + _ISOLATION_OPTIONS
        if self.kind == "podman":
            options += ["--http-proxy=false", "--read-only-tmpfs=false"]
        return options

    def format_hiding_mount(self, path: Path) -> str:
        """Return the option that covers `path` with an empty tmpfs, or with an empty file if it is a file."""
        if path.is_file():
            return format_bind_mount(os.devnull, path)
        fields = ["type=tmpfs", f"target={path}", "tmpfs-mode=0555"]
        if self.kind == "podman":
            fields.append("notmpcopyup")  # Podman would otherwise copy the covered files into the tmpfs.
        return _format_mount(fields)

    def build_remove_arguments(self, *names: str) -> list[str]:
        """Return the arguments that remove the containers `names`."""
        arguments = ["rm", "--force", "--volumes"]
        if self.kind == "podman":
            arguments.append("--ignore")
        return [*arguments, *names]

    def remove_containers(self, *names: str) -> None:
        """Remove the containers `names`. Errors are ignored, because `--rm` has usually removed them already."""
        with suppress(SandboxUnavailableError):
            self.run_command(*self.build_remove_arguments(*names))
