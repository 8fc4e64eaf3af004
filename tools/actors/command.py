"""Runs `evals` as a child process.

A separate process can have a different environment from the Actor, can be stopped with a signal, and can reap orphaned
processes on its main thread.
"""

import asyncio
import logging
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...contract import ExitCode, is_object, parse_json

logger = logging.getLogger(__name__)

_EVALS_ARGV = (sys.executable, "-P", "-c", "from trace_evals.tools.cli import main; raise SystemExit(main())")

type Flags = Mapping[str, str | float | bool | list[str] | None]
"""Option values by name. None and False omit the option, and a list repeats it."""


class CommandOutput(NamedTuple):
    """The exit code of a command, and the JSON document that it printed."""

    exit_code: int
    document: dict[str, Any]

    @property
    def problems(self) -> list[str]:
        """The command's error messages."""
        return self.document.get("problems", [])


class CommandRunner(NamedTuple):
    """Runs `evals` commands in the project at `root`, with the environment `environ`."""

    root: Path
    environ: dict[str, str]

    async def run_command(
        self, command: str, flags: Flags, *arguments: str, stop_event: asyncio.Event | None = None
    ) -> CommandOutput:
        """Run one command with `--json`.

        Args:
            command: The command's name.
            flags: Its options.
            *arguments: Its positional arguments.
            stop_event: For a long command, an event that terminates it. Its progress then goes to the Actor's log.
        """
        argv = [*_EVALS_ARGV, command, "--json", f"--root={self.root}", *_format_flags(flags), "--", *arguments]
        process = await asyncio.create_subprocess_exec(
            *argv, cwd=self.root, env=self.environ, stdin=DEVNULL, stdout=PIPE, stderr=None if stop_event else DEVNULL
        )
        logger.debug("started evals %s as process %d", command, process.pid)
        stop_event = stop_event or asyncio.Event()
        terminator = asyncio.create_task(_terminate_on_event(process, stop_event))
        try:
            stdout, _ = await process.communicate()
        finally:
            terminator.cancel()
        exit_code = await process.wait()
        logger.debug("evals %s exited with code %d", command, exit_code)

        document = parse_json(stdout)
        if is_object(document):
            return CommandOutput(exit_code, document)
        if stop_event.is_set():
            return CommandOutput(ExitCode.INTERRUPTED, {})
        message = (
            f"evals {command} exited with code {exit_code} and no result; if it ran out of memory, give the Actor more"
        )
        return CommandOutput(ExitCode.UNMEASURED, {"problems": [message]})


async def _terminate_on_event(process: Process, stop_event: asyncio.Event) -> None:
    """Terminate `process` when `stop_event` is set, or when this task is cancelled."""
    try:
        await stop_event.wait()
    finally:
        with suppress(ProcessLookupError):
            process.terminate()


def _format_flags(flags: Flags) -> Iterator[str]:
    for name, values in flags.items():
        for value in values if isinstance(values, list) else [values]:
            if value is True:
                yield f"--{name}"
            elif value is not None and value is not False:
                yield f"--{name}={value}"
