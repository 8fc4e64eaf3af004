"""The `probeai` agent, which runs a task's own command outside the sandbox, and its `process` collector."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

from ...backend import BoundedBuffer, Launch, RunInterruptedError, Suite, Task
from ...backend.suites.settings import AgentCommand
from ...contract import Evidence, ProcessRecord, Prompt
from ..transcripts import MAX_TEXT_BYTES, Transcript, get_time_ms
from ..transcripts.text import TextParser
from ..trial.collectors import register_collector
from ..trial.context import Trial, build_shell_argv
from .base import Agent
from .registry import register_agent

_MAX_EVIDENCE_STDERR_LENGTH = 1000

type _FileVersion = tuple[int, int]


@register_agent("probeai")
class ProbeAiAgent(Agent):
    """Runs the `agent_command` of each task, and writes its input to stdin on a schedule."""

    is_sandboxed = False
    supports_simulated_user = False

    def problems(self, suite: Suite, tasks: Sequence[Task], environ: Mapping[str, str]) -> Iterable[str]:
        if not all(task.settings.agent_command for task in tasks):
            yield "it runs only ProbeAI scenario files; choose another --agent"

    def run(self, trial: Trial) -> Transcript:
        command = trial.task.settings.agent_command
        assert command is not None, "the preflight check requires agent_command"
        schedule = _build_stdin_schedule(command)
        launch = Launch(
            build_shell_argv(command.command),
            trial.workdir,
            trial.env | command.env,
            delayed_stdin=[(offset_seconds, text.encode()) for offset_seconds, text in schedule],
        )
        initial_versions = {path: _get_file_version(trial, path) for path in command.watched_paths}

        parser = TextParser()
        parser.begin_process(trial.scenario.prompt)
        transcript = parser.transcript
        stderr = BoundedBuffer(MAX_TEXT_BYTES)
        start_time = time.monotonic()
        start_time_ms = get_time_ms()
        deadline = start_time + trial.scenario.timeout_secs
        result = trial.run_process(launch, deadline=deadline, stdout=parser.feed, stderr=stderr)
        elapsed_seconds = time.monotonic() - start_time

        for offset_seconds, text in schedule:
            if text and offset_seconds <= elapsed_seconds:
                sent_at = start_time_ms + round(offset_seconds * 1000)
                transcript.steps.append(Prompt(kind="prompt", id=parser.allocate_id("send"), text=text, at=sent_at))
            elif text:
                transcript.add_note(f"{trial.scenario.id}: the command exited before all of its input was sent")
        parser.end_process(killed=result.stop_reason is not None)
        transcript.steps[-1].at = get_time_ms()
        transcript.ending = "timeout" if result.stop_reason else "completed"
        transcript.process = ProcessRecord(
            command=command.command,
            exit_code=result.exit_code,
            stdout=transcript.answer,
            stdout_cut=transcript.answer_cut,
            stderr=stderr.get_text(),
            stderr_cut=stderr.is_truncated,
        )

        # Background processes may write the watched files until the last `wait` step ends.
        if command.watched_paths and (wait_end_seconds := _get_last_wait_end(command)) is not None:
            remaining_seconds = min(start_time + wait_end_seconds, deadline) - time.monotonic()
            if trial.run_context.interrupt.wait(max(remaining_seconds, 0)):
                raise RunInterruptedError
        for path, version in initial_versions.items():
            if version and version == _get_file_version(trial, path):
                transcript.add_note(
                    f"{trial.scenario.id}: {path} is older than this run; if the command creates it, remove it first"
                )
        return transcript


def _build_stdin_schedule(command: AgentCommand) -> list[tuple[float, str]]:
    """Return the text of each stdin step, with its offset in seconds from the start of the process."""
    offsets = accumulate((step.delay_seconds for step in command.stdin_steps), initial=0.0)
    # The empty text at the end keeps stdin open during the last delay.
    texts = [*(step.text for step in command.stdin_steps), ""]
    return list(zip(offsets, texts, strict=True))


def _get_last_wait_end(command: AgentCommand) -> float | None:
    """Return the offset in seconds at which the last step without text ends, or None if every step has text."""
    end_offsets = accumulate(step.delay_seconds for step in command.stdin_steps)
    return max((end for step, end in zip(command.stdin_steps, end_offsets, strict=True) if not step.text), default=None)


def _get_file_version(trial: Trial, path: str) -> _FileVersion | None:
    """Return the inode and change time of `path` in the workspace, or None if it cannot be accessed."""
    try:
        stat_result = os.stat(os.path.join(trial.workdir, path))
    except OSError, ValueError:
        return None
    return stat_result.st_ino, stat_result.st_ctime_ns


@register_collector("process")
def collect_process_evidence(trial: Trial, transcript: Transcript) -> Evidence:
    """Collect the exit code, duration and stderr tail of the process in `transcript`, for the judge of `trial`."""
    if transcript.process is None:
        return Evidence()
    timestamps = [step.at for step in transcript.steps if step.at]
    # Redact before truncating, because a partial secret would not be recognized.
    stderr = trial.run_context.redactor.redact_text(transcript.process.stderr)
    summary = {
        "exit_code": transcript.process.exit_code,
        "duration_ms": timestamps[-1] - timestamps[0] if len(timestamps) > 1 else None,
        "stderr": stderr[-_MAX_EVIDENCE_STDERR_LENGTH:],
    }
    return Evidence(extra={"process": summary})
