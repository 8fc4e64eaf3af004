"""Runs an Actor from its input to its exit code, and handles the platform's requests to stop."""

import asyncio
import os
import signal
import traceback
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from apify import Actor, Event

from ...backend import Redactor
from ...backend.logging import configure_logging
from ...backend.process.linux import disable_process_dumps
from ...backend.redaction import find_secrets
from ...contract import ExitCode, UsageError
from ..api import LocalStore
from ..terminal import format_line, print_stderr, sanitize_terminal_text
from .command import CommandOutput
from .context import ActorContext, ActorResult
from .inputs import ActorInput

type Job[InputT: ActorInput] = Callable[[ActorContext, InputT], Awaitable[CommandOutput]]

# The time before the platform's timeout that is reserved for saving and publishing the run.
_MAX_SHUTDOWN_SECONDS = 60


class _StopListener:
    """Sets `stop_event` on SIGINT, SIGTERM, an abort or a migration, and shortly before the Actor's timeout."""

    def __init__(self) -> None:
        self.stop_event = asyncio.Event()
        self.is_migrating = False
        loop = asyncio.get_running_loop()
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(signal_number, self.stop_event.set)
        Actor.on(Event.ABORTING, self._handle_abort)
        Actor.on(Event.MIGRATING, self._handle_migration)
        # The platform sends no event for a timeout.
        if timeout_at := Actor.configuration.timeout_at:
            remaining_seconds = (timeout_at - datetime.now(UTC)).total_seconds()
            shutdown_seconds = min(_MAX_SHUTDOWN_SECONDS, remaining_seconds / 4)
            loop.call_later(remaining_seconds - shutdown_seconds, self.stop_event.set)

    async def _handle_abort(self) -> None:
        self.stop_event.set()

    async def _handle_migration(self) -> None:
        self.is_migrating = True
        self.stop_event.set()


async def run_actor[InputT: ActorInput](input_class: type[InputT], job: Job[InputT]) -> None:
    """Parse the Actor's input as `input_class`, run `job`, write the OUTPUT record, and exit."""
    # An agent without a sandbox runs as the same user, and could otherwise read the Actor's token from /proc.
    disable_process_dumps()
    configure_logging()
    redact_text = Redactor(find_secrets(os.environ)).redact_text
    async with Actor:
        try:
            result = await _run_job(input_class, job)
        except UsageError as error:
            result = ActorResult.from_errors(ExitCode.USAGE, [redact_text(problem) for problem in error.problems])
            print_stderr(result.status)
        except Exception as error:
            result = ActorResult.from_errors(ExitCode.UNMEASURED, [redact_text(f"the Actor failed: {error}")])
            print_stderr(redact_text(traceback.format_exc()))
        exit_code = int(result.exit_code)
        await Actor.set_value("OUTPUT", result.output | {"exit_code": exit_code})
        await Actor.exit(exit_code=exit_code, status_message=sanitize_terminal_text(format_line(result.status)))


async def _run_job[InputT: ActorInput](input_class: type[InputT], job: Job[InputT]) -> ActorResult:
    listener = _StopListener()
    input = input_class.from_data(await Actor.get_input())
    with TemporaryDirectory(prefix="actor-") as directory, LocalStore(Path(directory, "evals")) as store:
        context = await ActorContext.from_input(input, Path(directory), store, listener.stop_event)
        command_output = await job(context, input)
        if listener.is_migrating:
            # Exiting would end the Actor run permanently. On a reboot, the platform replaces this process.
            await Actor.reboot()
        return await context.publish_results(command_output)
