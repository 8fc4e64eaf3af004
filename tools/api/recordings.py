"""Imports transcripts that were recorded elsewhere."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...backend import Project, Redactor, Store, Task
from ...backend.redaction import find_secrets
from ...backend.system.paths import StrPath
from ...contract import Case, Profile, Provenance, Run, RunSummary, Scenario, Selection, Trace, UsageError
from ...runner.attempt.sealing import compute_trace_id, seal_transcript
from ...runner.execution.grading import grade_and_redact, serialize_scenarios
from ...runner.planning.plan import generate_run_id
from ...runner.planning.suite_lookup import open_suite, resolve_suite_name
from ...runner.transcripts import get_time_ms
from ...runner.transcripts.importer import read_transcript
from ...runner.trial.integrations import extract_evidence
from .judge_planner import LazyJudgePlanner
from .stored_runs import IMPORTED_NAME


class ImportResult(NamedTuple):
    """The imported trace, and the summary of the one-trial run that holds it."""

    trace: Trace
    summary: RunSummary


def import_trace(
    file: StrPath,
    format: str,
    *,
    sessions: Sequence[StrPath] = (),
    suite: str | None = None,
    scenario: str | None = None,
    root: StrPath | None = None,
) -> ImportResult:
    """Store a recorded transcript as a run of one trial, like `evals import`.

    Args:
        file: The agent's output, optionally gzipped.
        format: "claude-code", "codex", "gemini-cli", "opencode", "atif", "openai" or "text".
        sessions: Session files of Codex or Gemini CLI that add detail to `file`.
        suite: The suite of `scenario`. Defaults to the project's only suite.
        scenario: The id of a scenario whose checks grade the trace.
        root: The project directory.
    """
    project = Project.find(root)
    redactor = Redactor(find_secrets(os.environ))
    if suite and not scenario:
        raise UsageError("--suite needs --scenario, which selects the checks to apply")
    tasks: list[Task] = []
    judge_settings = None
    if scenario:
        loaded_suite = open_suite(project, resolve_suite_name(project, suite))
        redactor = loaded_suite.extend_redactor(redactor)
        judge_settings = redactor.redact_value(LazyJudgePlanner().load_settings(loaded_suite))
        tasks = loaded_suite.select_tasks(Selection(scenarios=(scenario,)))[:1]

    transcript = read_transcript(Path(file), format, [Path(session) for session in sessions])
    evidence = extract_evidence(transcript)
    transcript.add_note("imported without the MCP proxy, so every call is as reported by the agent")
    case = tasks[0].case if tasks else _build_unchecked_case(Path(file))
    run = _build_run(case, format, judge_settings)
    sealed = seal_transcript(
        transcript,
        redactor,
        case,
        id=compute_trace_id(run.id, case.scenario.id, format, 1, 1),
        run=run.id,
        scenario=case.scenario.id,
        agent=format,
        trial=1,
        attempt=1,
        started_at=next((step.at for step in transcript.steps if step.at), None),
        evidence=evidence,
        provenance=Provenance(agent_version=transcript.agent_version, model=transcript.model),
    )
    result = grade_and_redact(sealed, case, redactor)
    with Store(project.data_directory) as store:
        run.started_at = store.get_next_start_time(run.started_at)
        store.save_run(run, serialize_scenarios(tasks, redactor))
        store.save_attempt(sealed, result)
    return ImportResult(sealed.trace, RunSummary.from_results(run, [result]))


def _build_unchecked_case(path: Path) -> Case:
    """Return a case with no checks, named after `path`. Validation is skipped, since a file name may be any bytes."""
    scenario = Scenario.model_construct(id=os.fsencode(path.name).decode(errors="replace"), prompt="")
    return Case(scenario, Profile(name=IMPORTED_NAME))


def _build_run(case: Case, agent: str, judge_settings: dict[str, Any] | None) -> Run:
    return Run(
        id=generate_run_id(),
        suite=case.profile.name,
        series=IMPORTED_NAME,
        started_at=get_time_ms(),
        agents=[agent],
        scenarios=[case.scenario.id],
        repeats=1,
        selection=Selection(),
        imported=True,
        skill_labels={},
        wrong_subject_label=case.profile.wrong_subject_label,
        subject_kind=case.profile.subject_kind,
        fix_areas=case.profile.fix_areas,
        judge=judge_settings,
    )
