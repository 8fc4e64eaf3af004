"""`evals show`, `evals recheck` and `evals import`."""

from collections.abc import Sequence
from typing import Annotated, Any

from typer import Argument, Option

from ... import api
from ...terminal import print_json, print_stderr, print_stdout
from ..options import AsJson, Root, RunName, Scenarios, SuiteName
lazy from ....contract import TrialResult
lazy from ....contract.formatting import format_count
lazy from ....report.formats.json import serialize_run, serialize_trace, serialize_trial
lazy from ..output.conversation import format_conversation
lazy from ..output.summary import format_summary


def show_run(
    run: RunName = "latest",
    traces: Annotated[bool, Option("--traces", description="Print each trial as a conversation.")] = False,
    scenarios: Scenarios = None,
    failed: Annotated[bool, Option("--failed", description="Only trials that did not pass.")] = False,
    full: Annotated[bool, Option("--full", description="Do not truncate long text.")] = False,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Show a run's summary, or its trials as conversations."""
    summary = api.show(run, root=root, on_event=print_stderr)
    trials = api.select_trials(summary, scenarios=scenarios or (), failed=failed)
    if as_json:
        document = serialize_run(summary) | {"trials": [serialize_trial(trial) for trial in trials]}
        if traces:
            _add_traces(document["trials"], trials, root)
            _add_traces(document["retried"], summary.retried, root)
        print_json(document)
        return 0
    if traces or scenarios or failed or len(trials) == 1:
        for trial, trace in zip(trials, api.traces(trials, root=root), strict=True):
            print_stdout(format_conversation(trace, trial, summary.run, full=full) + "\n")
    if not scenarios:
        print_stdout(format_summary(summary, limit=None))
    return 0


def _add_traces(documents: Sequence[dict[str, Any]], trials: Sequence[TrialResult], root: str | None) -> None:
    for document, trace in zip(documents, api.traces(trials, root=root), strict=True):
        document["trace"] = serialize_trace(trace)


def recheck_run(run: RunName = "latest", root: Root = None, as_json: AsJson = False) -> int:
    """Grade a run's stored traces with the suite's current checks. Starts no agent."""
    result = api.recheck(run, root=root, on_event=print_stderr)
    for warning in result.warnings:
        print_stderr(f"warning: {warning}")
    if as_json:
        print_json(serialize_run(result.summary) | {"changed": result.changed})
    else:
        print_stdout(f"{format_summary(result.summary)}\n{format_count(result.changed, 'verdict')} changed.")
    return result.exit_code


def import_trace(
    file: Annotated[str, Argument(metavar="FILE", description="An agent's output, optionally gzipped.")],
    format: Annotated[
        str, Option(metavar="NAME", description="claude-code, codex, gemini-cli, opencode, atif, openai or text.")
    ],
    sessions: Annotated[
        list[str] | None,
        Option("--session", metavar="FILE", description="A session file of Codex or Gemini CLI. Repeatable."),
    ] = None,
    suite: SuiteName = None,
    scenario: Annotated[
        str | None, Option(metavar="ID", description="Grade the trace with this scenario's checks.")
    ] = None,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Store a recorded transcript as a trace."""
    trace, summary = api.import_trace(file, format, sessions=sessions or (), suite=suite, scenario=scenario, root=root)
    if as_json:
        print_json(serialize_trace(trace))
    else:
        print_stdout(format_conversation(trace, summary.trials[0], summary.run))
    print_stderr(f"Stored as run {summary.run.id}")
    return summary.exit_code if scenario else 0
