"""Describes what a plan would run, for `evals run --dry-run`."""

import os
import subprocess
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

from ...backend import Store, Task
from ...backend.suites.cli_help import HELP_TIMEOUT_SECONDS, append_help, extract_help_text
from ...backend.system.paths import StrPath
from ...contract.events import EventHandler, ignore_event
from ...runner.execution.jobs import build_jobs
from ...runner.planning.cost_estimate import CostEstimate, estimate_run_cost
from ...runner.planning.plan import Plan
from .runs import prepare_execution


@dataclass(frozen=True, slots=True)
class RunPreview:
    """What a plan would run. Secrets are redacted from all text.

    Attributes:
        plan: The plan.
        trial_count: The number of trials. With `repeats="auto"`, this is the minimum.
        estimate: The cost estimated from earlier runs.
        instructions: The prompt or command of each scenario, by scenario id.
        prompt: For a cli-bench file, the complete prompt of the first scenario. Otherwise None.
    """

    plan: Plan
    trial_count: int
    estimate: CostEstimate
    instructions: dict[str, str]
    prompt: str | None

    def to_document(self) -> dict[str, Any]:
        """Return the document that `--json` prints."""
        run = self.plan.run
        document: dict[str, Any] = {
            "suite": run.suite,
            "agents": run.agents,
            "scenarios": run.scenarios,
            "repeats": run.repeats,
            "dry_run": True,
            "rehearsal": run.rehearsal,
            "judges": run.judges or [],
            "planned": self.trial_count,
            "cassette_mode": run.cassette_mode,
            "estimate": self.estimate._asdict(),
        }
        if self.prompt:
            document["prompt"] = self.prompt
        return document


def preview_run(
    plan: Plan,
    *,
    baseline: bool | StrPath = False,
    write_report: bool = False,
    probeai_directory: StrPath | None = None,
    probeai_markdown: bool = False,
    on_event: EventHandler = ignore_event,
) -> RunPreview:
    """Describe what `execute` would run for `plan`, and estimate its cost.

    The other parameters are those of `execute`, and are only validated. The only program that may be started is the
    `--help` of a cli-bench file's CLI.
    """
    prepare_execution(
        plan,
        baseline=baseline,
        write_report=write_report,
        probeai_directory=probeai_directory,
        probeai_markdown=probeai_markdown,
        on_event=on_event,
    )
    jobs = build_jobs(plan)
    with Store(plan.project.data_directory, create=False) as store:
        estimate = estimate_run_cost(store, plan.run, jobs)
    is_cli_bench = plan.run.format == "cli-bench"
    redact_text = plan.redactor.redact_text
    instructions = {task.scenario.id: redact_text(_get_instruction(task, is_cli_bench)) for task in plan.tasks}
    prompt = redact_text(_build_full_prompt(plan.tasks[0])) if is_cli_bench and plan.tasks else None
    return RunPreview(plan, len(jobs), estimate, instructions, prompt)


def _get_instruction(task: Task, is_cli_bench: bool) -> str:
    if task.settings.agent_command:
        return task.settings.agent_command.command
    if is_cli_bench:
        # Skip the preamble, which is the same in every prompt.
        return task.scenario.prompt.partition("Task: ")[2]
    return task.scenario.prompt


def _build_full_prompt(task: Task) -> str:
    prompt = task.scenario.prompt
    if program := task.settings.help_program:
        placeholder = f"[`{program} --help` gave no help here; a trial runs it again after its setup]"
        prompt = append_help(prompt, program, _read_host_help) or f"{prompt}\n\n{placeholder}"
    if task.scenario.system_prompt:
        prompt += f"\n\n[Added to the system prompt]\n{task.scenario.system_prompt}"
    return prompt


def _read_host_help(command: str) -> str | None:
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": directory, "LANG": "C.UTF-8"}
        try:
            process = subprocess.run(
                command,
                shell=True,
                cwd=directory,
                env=env,
                input=b"",
                capture_output=True,
                timeout=HELP_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return None
    stdout = process.stdout.decode(errors="replace")
    stderr = process.stderr.decode(errors="replace")
    return extract_help_text(process.returncode, stdout, stderr)
