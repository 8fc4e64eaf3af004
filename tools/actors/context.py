"""The steps that both Actors share: fetch the suite, checkpoint the run, and publish the results."""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from apify import Actor
from apify.storages import KeyValueStore

from ...contract import ExitCode, RunSummary, UsageError
from ...contract.base import Record
from ...contract.results.summary_text import format_agent_title, format_rate
from ...report.publish.base import HTML_CONTENT_TYPE
from ...report.publish.slack import WEBHOOK_VARIABLE
from ..api import LocalStore
from ..terminal import print_stderr
from .checkout import check_out_repository
from .command import CommandOutput, CommandRunner, Flags
from .inputs import ActorInput
from .storage import Checkpoints, History, open_key_value_store

_STATE_KEY = "STATE"
_CHECKPOINT_INTERVAL_SECONDS = 0.25
# These keys of a command's JSON document are large, so they go to the RESULTS record instead of OUTPUT.
_RESULTS_KEYS = ("trials", "retried")
_KEYS_OMITTED_FROM_OUTPUT = (*_RESULTS_KEYS, "path", "published", "notified", "undelivered", "error")


class ActorState(Record):
    """The commit and the run id that the Actor must keep using after a restart."""

    commit: str | None = None
    run: str | None = None


class ActorResult(NamedTuple):
    """An Actor run's exit code, status message and OUTPUT record."""

    exit_code: int
    status: str
    output: dict[str, Any]

    @classmethod
    def from_errors(cls, exit_code: int, errors: list[str]) -> Self:
        """Return the result of an Actor run that ended with `exit_code` because of `errors`."""
        return cls(exit_code, "; ".join(errors), {"problems": errors})


@dataclass
class ActorContext:
    """The resources of one Actor run.

    Attributes:
        input: The Actor's input.
        temp_directory: A directory that lasts as long as this process.
        store: The local store that the `evals` commands use.
        stop_event: Set when the platform or a signal asks the Actor to stop.
        commands: Runs `evals` in the project.
        state: What persists across restarts.
        history: The finished runs of this and earlier Actor runs.
        checkpoints: The saved progress of this Actor run.
        report_store: Where reports are published.
    """

    input: ActorInput
    temp_directory: Path
    store: LocalStore
    stop_event: asyncio.Event
    commands: CommandRunner
    state: ActorState
    history: History
    checkpoints: Checkpoints
    report_store: KeyValueStore

    @classmethod
    async def from_input(
        cls, input: ActorInput, temp_directory: Path, store: LocalStore, stop_event: asyncio.Event
    ) -> Self:
        """Open the key-value stores and fetch the repository that `input` names. The parameters become attributes."""
        history_store = await open_key_value_store(input.history_store)
        report_store = await open_key_value_store(input.report_store)
        if history_store.id == report_store.id:
            raise UsageError("a report's link reveals its store's id, so reportStore must not be the historyStore")
        state = ActorState.model_validate(await Actor.get_value(_STATE_KEY) or {})
        checkout_directory = Path.cwd()
        if input.repository:
            checkout_directory = temp_directory / "project"
            revision = state.commit or input.revision
            state.commit = await asyncio.to_thread(
                check_out_repository, input.repository, revision, input.git_token, checkout_directory
            )
            print_stderr(f"The suite is from commit {state.commit} of {input.repository}")
        root = checkout_directory / input.folder
        if not root.is_dir():
            raise UsageError(f"input.folder: there is no directory '{input.folder}'; name the one with profiles/")
        environ = input.build_environment(os.environ) | {"EVALS_HOME": str(store.directory)}
        if input.slack and not any(name.startswith(WEBHOOK_VARIABLE) for name in environ):
            raise UsageError(f"input.slack needs {WEBHOOK_VARIABLE}; add it to the secrets")
        return cls(
            input=input,
            temp_directory=temp_directory,
            store=store,
            stop_event=stop_event,
            commands=CommandRunner(root, environ),
            state=state,
            history=History(history_store, store),
            checkpoints=Checkpoints(await Actor.open_key_value_store(), store),
            report_store=report_store,
        )

    async def run_with_checkpoints(self, command: str, flags: Flags, *arguments: str) -> CommandOutput:
        """Run the paid `command` with `flags` and `arguments`, and checkpoint each result that it saves."""
        earlier_run_ids = self.store.list_run_ids()
        if self.state.run:
            self.checkpoints.mark_saved(self.state.run)
            await self._save_state()
        task = asyncio.create_task(self.commands.run_command(command, flags, *arguments, stop_event=self.stop_event))
        try:
            while True:
                finished, _ = await asyncio.wait([task], timeout=_CHECKPOINT_INTERVAL_SECONDS)
                await self._save_checkpoint(earlier_run_ids)
                if finished:
                    return task.result()
        finally:
            # If a checkpoint fails, stop the command, so that it pays for no result that cannot be saved.
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    async def publish_results(self, command_output: CommandOutput) -> ActorResult:
        """Add the run to the history, publish its report, and build the Actor's result from `command_output`."""
        if not self.state.run or command_output.exit_code == ExitCode.USAGE:
            errors = command_output.problems or ["Stopped before the run began"]
            return ActorResult.from_errors(command_output.exit_code, errors)
        run = self.store.get_run(self.state.run)
        history_key = await self.history.save_run(run)

        page_path = self.temp_directory / "report.html"
        flags = {"out": str(page_path), "publish": str(self.temp_directory / "published")}
        report = await self.commands.run_command("report", flags, run.id)
        errors = [*command_output.problems, *report.problems]
        if not report.problems:
            await Actor.set_value("REPORT.html", page_path.read_text("utf-8"), content_type=HTML_CONTENT_TYPE)
            await Actor.set_value("RESULTS", {key: report.document[key] for key in ("run", *_RESULTS_KEYS)})
        links = await self._upload_pages(report.document.get("published", []))

        if self.input.slack and links and command_output.exit_code != ExitCode.INTERRUPTED:
            link = links["report_url"] if Actor.is_at_home() else None
            flags = {"out": str(page_path), "slack": True, "link": link}
            digest = await self.commands.run_command("report", flags, run.id)
            errors += digest.problems + digest.document.get("undelivered", [])

        document = report.document | command_output.document
        output = {key: value for key, value in document.items() if key not in _KEYS_OMITTED_FROM_OUTPUT}
        output |= links | {"commit": self.state.commit, "history_record": history_key, "problems": errors}
        exit_code = ExitCode(command_output.exit_code).with_delivery_status(delivered=not errors)
        status = "; ".join([*_list_status_parts(self.store.load_summary(run.id), exit_code), *errors])
        return ActorResult(exit_code, status, output)

    async def _save_state(self) -> None:
        await Actor.set_value(_STATE_KEY, self.state.to_data())

    async def _save_checkpoint(self, earlier_run_ids: set[str]) -> None:
        if self.state.run:
            await self.checkpoints.save_new_results(self.state.run)
        elif new_run_ids := self.store.list_run_ids() - earlier_run_ids:
            run_id = new_run_ids.pop()
            self.state.run = run_id
            await self.checkpoints.save_new_results(run_id)
            await self._save_state()

    async def _upload_pages(self, locations: list[str]) -> dict[str, str]:
        """Upload the run's page and the series' latest page, if present, and return their URLs by output key."""
        links: dict[str, str] = {}
        for key, location in zip(("report_url", "latest_url"), locations, strict=False):
            path = self.commands.root / location
            await self.report_store.set_value(path.name, path.read_text("utf-8"), content_type=HTML_CONTENT_TYPE)
            links[key] = await self.report_store.get_public_url(path.name)
            print_stderr(f"Published: {links[key]}")
        return links


def _list_status_parts(summary: RunSummary, exit_code: ExitCode) -> list[str]:
    parts: list[str] = []
    if exit_code is ExitCode.INTERRUPTED:
        parts.append("Stopped early: resurrect this Actor run to continue")
    if summary.run.rehearsal:
        parts.append("Rehearsal on fake data")
    if summary.not_run:
        parts.append(f"{summary.not_run:,} not run")
    return parts + [f"{format_agent_title(agent, summary)}: {format_rate(agent.rate)}" for agent in summary.agents]
