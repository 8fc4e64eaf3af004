"""Convert a stored trial to the judge's input: only the configured parts, as sections that a reply can cite.

The titles and labels in this module are prompt text. Changing them requires a new `CODE_VERSION`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..backend.redaction import Redactor
from ..backend.storage.store import Store
from ..backend.suites.models import TRIAL_ID_PLACEHOLDER
from ..contract import CheckResult, Evidence, Step, ToolCall, Trace, TrialResult, as_text, is_object, parse_json
from ..contract.formatting.prompt_sections import PromptSection, SectionPriority, escape_chat_tokens
from ..contract.json_values import as_list
from ..contract.results.judgement import hash_expectation
from ..contract.results.trial import list_failed_check_ids
from ..contract.spec.judge import JudgeInputKind

_INCOMPLETE_RECORDING_NOTES = {
    "mcp": "Only its MCP calls were recorded; it may have done more.",
    "some": "Only some of its calls were recorded.",
    "none": "Its calls were not recorded, so their absence shows nothing.",
}
_CHECK_STATUS_LABELS = {"pass": "passed", "fail": "failed", "error": "could not be decided"}


@dataclass(frozen=True, slots=True)
class JudgeInput:
    """What the judge may see of one trial."""

    scenario: str
    subject: str | None
    skill: str | None
    task: str | None
    """The scenario's prompt and follow-ups, or None if they are absent or not among the judge's inputs."""
    expected: str | None
    """The scenario's `expected`, or None if it is absent or not among the judge's inputs."""
    sections: list[PromptSection]
    expectation: str | None
    """A hash of `expected`. It and `failed_checks` determine whether the judgement still applies after a recheck."""
    failed_checks: list[str]


def build_judge_input(
    store: Store, result: TrialResult, inputs: Sequence[JudgeInputKind], redactor: Redactor
) -> JudgeInput:
    """Load a trial and build the judge's input for it.

    Args:
        store: The source of the trace and the scenario.
        result: The trial's latest result.
        inputs: The parts that the judge may see.
        redactor: Redacts all text.

    Raises:
        UsageError: The trace is missing or corrupt.
    """
    trace = store.load_trace(result).trace
    graded_spec = store.get_scenario(result.scenario_hash)
    # A recheck may have changed the prompt, but the agent answered the original one.
    original_scenario = _parse_scenario(store.get_scenario(trace.provenance.scenario_hash) or graded_spec)

    def render_value(value: Any) -> str:
        return redactor.redact_text(as_text(value).replace(TRIAL_ID_PLACEHOLDER, trace.id))

    def sanitize_section(section: PromptSection) -> PromptSection:
        parts = {label: escape_chat_tokens(redactor.redact_text(text)) for label, text in section.parts.items()}
        return replace(section, parts=parts)

    user_turns = [render_value(turn) for key in ("prompt", "followUps") for turn in as_list(original_scenario.get(key))]
    expected = _parse_scenario(graded_spec).get("expected")
    # A prompt step is omitted if the task is withheld, or if it would only repeat a single-turn task.
    steps = [
        step
        for step in trace.steps
        if step.kind != "prompt" or ("task" in inputs and [redactor.redact_text(step.text)] != user_turns)
    ]
    sections_by_input = {
        "tools": _iter_tool_sections(trace),
        "trace": _iter_step_sections(steps, trace.answer),
        "answer": [_build_answer_section(trace)],
        "files": _iter_file_sections(trace.evidence),
        "evidence": _iter_evidence_sections(trace.evidence),
        "checks": _iter_check_sections(result.checks),
    }
    sections = [section for name, group in sections_by_input.items() if name in inputs for section in group]
    sections.append(_build_ending_section(trace))
    return JudgeInput(
        scenario=result.scenario,
        subject=result.subject,
        skill=result.skill,
        task="\n\nThen: ".join(user_turns) if user_turns and "task" in inputs else None,
        expected=render_value(expected) if expected is not None and "expected" in inputs else None,
        sections=[sanitize_section(section) for section in sections],
        expectation=hash_expectation(graded_spec) if "expected" in inputs else None,
        failed_checks=list_failed_check_ids(result.checks) if "checks" in inputs else [],
    )


def _parse_scenario(spec: bytes | None) -> dict[str, Any]:
    scenario = parse_json(spec or b"")
    return scenario if is_object(scenario) else {}


def _build_parts(**values: Any) -> dict[str, str]:
    return {label: as_text(value) for label, value in values.items() if value not in (None, "")}


def _format_call_title(call: ToolCall) -> str:
    conditions = {
        "never finished": call.is_error is None,
        "refused": call.refused,
        "failed": call.is_error and not call.refused,
        f"exit code {call.exit_code}": call.exit_code,
        "claimed by the agent but never made": call.witness == "unseen",
        "output not recorded in full": call.cut,
        f"{call.injected} injected on purpose by the test, not the subject's doing": call.injected,
    }
    return ", ".join(["tool call", *(label for label, condition in conditions.items() if condition)])


def _iter_step_sections(steps: Sequence[Step], answer: str | None) -> Iterator[PromptSection]:
    """Steps are renumbered, because the agent controls their ids. A model's private thinking is omitted."""
    section_ids: dict[str | None, str] = {}
    included_steps = (step for step in steps if step.kind != "turn" or step.text.strip() not in ("", answer))
    for number, step in enumerate(included_steps, 1):
        priority = SectionPriority.STEP
        if step.kind == "call":
            title = _format_call_title(step)
            parts = _build_parts(
                tool=f"{step.server}/{step.name}" if step.server else step.name,
                input=step.command or step.input,
                output=step.refused or step.combined_output or step.structured,
            )
            if step.is_error is not False or step.witness == "unseen" or step.injected:
                priority = SectionPriority.ERROR
        elif step.kind == "subagent":
            title = "subagent"
            parts = _build_parts(name=step.name, task=step.task)
        else:
            title = "user's message" if step.kind == "prompt" else "agent's message"
            parts = {"": step.text}
        section_ids[step.id] = f"s{number}"
        if step.parent in section_ids:
            title += f", within {section_ids[step.parent]}"
        yield PromptSection(f"s{number}", title, parts, priority, {"step": step.id})


def _build_answer_section(trace: Trace) -> PromptSection:
    title = "the agent's final answer"
    if not trace.answer:
        title += ", empty"
    elif trace.answer_cut:
        title += ", not recorded in full"
    return PromptSection("answer", title, {"": trace.answer or ""}, SectionPriority.OUTCOME, {"step": "answer"})


def _build_ending_section(trace: Trace) -> PromptSection:
    text = f"The session ended: {trace.ending}. {_INCOMPLETE_RECORDING_NOTES.get(trace.calls_recorded, '')}".strip()
    return PromptSection("ending", "how the session ended", {"": text}, SectionPriority.OUTCOME, {"record": "ending"})


def _iter_file_sections(evidence: Evidence) -> Iterator[PromptSection]:
    if evidence.workspace is None:
        return
    files = (file for file in evidence.workspace.files if not file.is_folder)
    for number, file in enumerate(files, 1):
        title = "file in the workspace at the end"
        priority = SectionPriority.STEP
        if file.text is None:
            title += ", content not recorded"
            priority = SectionPriority.BACKGROUND
        parts = _build_parts(path=file.path, content=file.text)
        yield PromptSection(f"f{number}", title, parts, priority, {"file": file.path})


def _iter_evidence_sections(evidence: Evidence) -> Iterator[PromptSection]:
    for number, (title, parts) in enumerate(_iter_evidence_items(evidence), 1):
        yield PromptSection(f"e{number}", title, parts, SectionPriority.STEP, {"record": title})


def _iter_evidence_items(evidence: Evidence) -> Iterator[tuple[str, dict[str, str]]]:
    for process in evidence.verifications or ():
        parts = _build_parts(
            command=process.command, exit=process.exit_code, stdout=process.stdout, stderr=process.stderr
        )
        yield "verify command", parts
    actor_runs = list(evidence.actor_runs or ())
    if evidence.reference:
        actor_runs.append(evidence.reference)
    for run in actor_runs:
        title = "reference run, made by the harness" if run is evidence.reference else "Actor run"
        if not run.witnessed:
            title += ", claimed by the agent but not confirmed"
        parts = _build_parts(actor=run.actor, status=run.status, input=run.input, total=run.item_count, items=run.items)
        yield title, parts
    for name, value in (evidence.extra or {}).items():
        yield "collected evidence", _build_parts(name=name, value=value)


def _iter_check_sections(checks: Sequence[CheckResult]) -> Iterator[PromptSection]:
    for number, check in enumerate(checks, 1):
        kind = "check" if check.gating or check.weight else "advisory check"
        title = f"{kind}, {_CHECK_STATUS_LABELS[check.status]}"
        priority = SectionPriority.STEP if check.status == "pass" else SectionPriority.ERROR
        parts = _build_parts(check=check.id, reason=check.reason)
        yield PromptSection(f"c{number}", title, parts, priority, {"record": f"check {check.id}"})


def _iter_tool_sections(trace: Trace) -> Iterator[PromptSection]:
    for number, tool in enumerate(trace.offered_tools or (), 1):
        name = f"{tool.server}/{tool.name}"
        parts = _build_parts(tool=name, description=tool.description, schema=tool.input_schema)
        citation_fields = {"record": f"tool {name}"}
        yield PromptSection(f"t{number}", "tool that was offered", parts, SectionPriority.BACKGROUND, citation_fields)
