"""Shows progress on stderr: a progress bar on a terminal, and one line per trial elsewhere."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path

lazy from rich.console import Console, Group
lazy from rich.live import Live
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
lazy from rich.text import Text

from ....backend import Project
from ....backend.storage.running_trials import RunningTrial, load_running_trials
from ....contract import Run, TrialResult
from ....contract.results.summary_text import format_trial_name, format_verdict
from ...terminal import print_stderr, sanitize_terminal_text

type TrialPrinter = Callable[[TrialResult], None]

_VERDICT_COLORS = {"pass": "green", "inconclusive": "yellow"}
# In a larger run, only trials that did not pass are listed above the progress bar.
_MAX_TRIALS_TO_LIST_PASSES = 100
_MAX_RUNNING_LINES = 8
_REFRESHES_PER_SECOND = 5


def format_trial_line(result: TrialResult, run: Run, number: int, trial_count: int) -> str:
    """Return the progress line for `result`, which is the `number`th of the `trial_count` trials of `run` to finish."""
    total = "?" if run.auto_repeats else trial_count
    return f"[{number}/{total}] {format_verdict(result, run)} {format_trial_name(result, run)}"


def format_running_lines(trials: list[RunningTrial], now_ms: float) -> list[str]:
    """Return a line for each of the oldest running `trials`, with its age at `now_ms` and its latest tool call."""
    lines: list[str] = []
    for trial in trials[:_MAX_RUNNING_LINES]:
        line = f"{'running':<13} {trial.scenario} ({trial.agent}, trial {trial.trial}), "
        line += f"{(now_ms - trial.started_at) / 1000:.0f} s"
        tool_names = [step.name for step in trial.steps if step.kind == "call"]
        lines.append(f"{line}, last call: {tool_names[-1]}" if tool_names else line)
    if len(trials) > _MAX_RUNNING_LINES:
        lines.append(f"{'':<13} and {len(trials) - _MAX_RUNNING_LINES:,} more")
    return lines


def show_progress(run: Run, trial_count: int, root: Path) -> AbstractContextManager[TrialPrinter]:
    """Display the progress of the `trial_count` trials of `run`, in the project at `root`.

    The context's value is called with each result.
    """
    if sys.stderr.isatty() and not os.environ.get("CI"):
        return _show_live_progress(run, trial_count, Project.find(root).data_directory)
    return _show_plain_progress(run, trial_count)


@contextmanager
def _show_plain_progress(run: Run, trial_count: int) -> Generator[TrialPrinter]:
    trial_numbers = count(1)

    def print_trial(result: TrialResult) -> None:
        duration = "" if result.duration_secs is None else f" ({result.duration_secs:.1f} s)"
        print_stderr(format_trial_line(result, run, next(trial_numbers), trial_count) + duration)

    yield print_trial


@contextmanager
def _show_live_progress(run: Run, trial_count: int, data_directory: Path) -> Generator[TrialPrinter]:
    verdict_counts: Counter[str] = Counter()
    console = Console(stderr=True)
    progress = Progress(
        SpinnerColumn(),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
    )

    def render_display() -> Group:
        lines = format_running_lines(load_running_trials(data_directory, run.id) or [], time.time() * 1000)
        return Group(*(Text(sanitize_terminal_text(line), "dim", no_wrap=True) for line in lines), progress)

    with Live(
        get_renderable=render_display,
        console=console,
        refresh_per_second=_REFRESHES_PER_SECOND,
        transient=True,
        redirect_stdout=False,
    ):
        task_id = progress.add_task("", total=None if run.auto_repeats else trial_count)

        def print_trial(result: TrialResult) -> None:
            verdict = sanitize_terminal_text(format_verdict(result, run))
            verdict_counts[verdict] += 1
            description = ", ".join(f"{total} {name}" for name, total in verdict_counts.items())
            progress.update(task_id, advance=1, description=description)
            if result.verdict != "pass" or trial_count <= _MAX_TRIALS_TO_LIST_PASSES:
                color = _VERDICT_COLORS.get(result.verdict, "red")
                trial_name = sanitize_terminal_text(format_trial_name(result, run))
                console.print(Text.assemble((f"{verdict:<13}", color), " ", trial_name))

        yield print_trial
