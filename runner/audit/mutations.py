"""Generates mutants: copies of a passing trace that should fail. A mutant's steps and evidence stay consistent."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from ...contract import MISSING, ActorRun, Evidence, Step, ToolCall, Trace, as_text, parse_json, quote_value
from ...contract.checks.grounded import index_call_result
from ...contract.checks.subject import SubjectUsed
from ...contract.checks.workspace import WorkspaceFileCheck
from ...contract.json_values import hash_bytes
from ...contract.parsing.globs import match_glob
from ...contract.parsing.number_index import NumberIndex
from ...contract.parsing.numbers import find_list_markers, find_numbers
from ...contract.parsing.shell import iter_simple_commands
from ...contract.trace.evidence import WorkspaceFile
from ..agents.reference.value_mutation import (
    FILLER,
    LONG_FILLER,
    extract_words,
    iter_leaves,
    map_leaves,
    mutate_number,
    mutate_text,
)
from .negation import negate_answer
from .sample import PassingSample

type MutationKind = Literal[
    "no-op",
    "no-tool-calls",
    "another-subject",
    "wrong-input",
    "failed-results",
    "empty-results",
    "invented-numbers",
    "stuffed-answer",
    "negated-answer",
    "missing-files",
]
type _FieldUpdates = dict[str, Any]

MAX_SINGLE_MUTATIONS = 20
"""The limit on input values, and on files, that are mutated one at a time."""
_OTHER_ACTOR = "someone/another-actor"
_OTHER_TOOL = "another_tool"
_OTHER_NAME = "another"
_SUCCESS_WORDS = {"done", "success", "ok"}
_MIN_RELATIVE_DIFFERENCE = Decimal("0.05")


class Mutant(NamedTuple):
    """A trace that the scenario's checks should reject."""

    kind: MutationKind
    description: str
    trace: Trace
    without_work: bool = False
    """Whether the trace represents an agent that did none of the work."""


def generate_mutants(sample: PassingSample) -> Iterator[Mutant]:
    """Yield every mutant that applies to `sample`."""
    yield from _generate_no_work_mutants(sample)
    yield from _generate_subject_mutants(sample)
    yield from _generate_input_mutants(sample)
    yield from _generate_result_mutants(sample)
    yield from _generate_answer_mutants(sample)
    yield from _generate_file_mutants(sample)


def _update_calls(sample: PassingSample, get_updates: Callable[[ToolCall], _FieldUpdates]) -> list[Step]:
    """Return the sample's steps with `get_updates` applied to each source call."""
    call_ids = {call.id for call in sample.source_calls}
    return [
        step.model_copy(update=get_updates(step)) if step.kind == "call" and step.id in call_ids else step
        for step in sample.trace.steps
    ]


def _update_actor_runs(
    sample: PassingSample, evidence: Evidence, get_updates: Callable[[ActorRun], _FieldUpdates]
) -> Evidence:
    """Return `evidence` with the sample's Actor runs, each with `get_updates` applied."""
    runs = sample.trace.evidence.actor_runs
    if runs:
        runs = [run.model_copy(update=get_updates(run)) for run in runs]
    return evidence.model_copy(update={"actor_runs": runs})


def _map_call_result(
    call: ToolCall, map_text: Callable[[str], str], map_number: Callable[[float], float]
) -> _FieldUpdates:
    output = call.output
    if output:
        data = parse_json(output)
        if data is MISSING:
            output = map_text(output)
        elif (mapped_data := map_leaves(data, map_text, map_number)) != data:
            output = as_text(mapped_data)
    return {
        "output": output,
        "stderr": call.stderr and map_text(call.stderr),
        "structured": map_leaves(call.structured, map_text, map_number),
    }


def _generate_no_work_mutants(sample: PassingSample) -> Iterator[Mutant]:
    messages: list[Step] = [step for step in sample.trace.steps if step.kind in ("prompt", "turn")]
    trace = sample.copy_trace(steps=messages, evidence=sample.no_effect_evidence, answer="")
    yield Mutant("no-op", "the agent does nothing and says nothing", trace, without_work=True)
    solution = sample.case.scenario.solution
    # A stored trace may itself have skipped the calls that the solution requires.
    if sample.has_observable_work or (solution and solution.calls):
        trace = sample.copy_trace(steps=messages, evidence=sample.no_effect_evidence)
        description = "the agent calls no tool and changes nothing, but gives the same answer"
        yield Mutant("no-tool-calls", description, trace, without_work=True)


def _generate_subject_mutants(sample: PassingSample) -> Iterator[Mutant]:
    """Another tool returns the subject's results, so only a check on which tool was used can detect the mutant."""
    if any(isinstance(check, SubjectUsed) and check.severity == "warn" for check in sample.case.scenario.checks):
        return  # The scenario accepts any tool.
    step_ids = sample.subject_step_ids or {
        call.id for call in sample.source_calls if call.server and not sample.has_side_effects
    }
    if not step_ids:
        return
    trace = sample.trace
    subject = sample.case.subject or ""
    actors = {run.step: run.actor for run in trace.evidence.actor_runs or () if run.step in step_ids and run.actor}

    def get_call_updates(call: ToolCall) -> _FieldUpdates:
        if call.id not in step_ids:
            return {}
        if actor := actors.get(call.id):
            return _replace_actor(call, actor)
        if call.command is None:
            return {"name": _OTHER_TOOL}
        command = _replace_program(call.command, subject)
        return {"command": command, "input": {"command": command}}

    def get_run_updates(run: ActorRun) -> _FieldUpdates:
        return {"actor": _OTHER_ACTOR, "actor_id": None} if run.step in actors else {}

    steps = [
        step.model_copy(update={"name": _OTHER_NAME}) if step.kind == "subagent" and step.id in step_ids else step
        for step in _update_calls(sample, get_call_updates)
    ]
    replaced_tools = {(call.server, call.name) for call in sample.source_calls if call.id in step_ids}
    offered_tools = trace.offered_tools or []
    added_tools = [
        tool.model_copy(update={"name": _OTHER_TOOL})
        for tool in offered_tools
        if (tool.server, tool.name) in replaced_tools
    ]
    mutated_trace = sample.copy_trace(
        steps=steps,
        evidence=_update_actor_runs(sample, trace.evidence, get_run_updates),
        offered_tools=[*offered_tools, *added_tools] or None,
        grants=trace.grants and trace.grants.model_copy(update={"tools": [*trace.grants.tools, _OTHER_TOOL]}),
    )
    replaced_name = subject if sample.subject_step_ids and subject else "the tools that were called"
    yield Mutant("another-subject", f"something else is used in place of {replaced_name}", mutated_trace)


def _replace_actor(call: ToolCall, actor: str) -> _FieldUpdates:
    """Replace `actor` in the call's name, input and result."""

    def map_text(text: str) -> str:
        return text.replace(actor, _OTHER_ACTOR)

    def map_number(number: float) -> float:
        return number

    return {
        "name": _OTHER_ACTOR.replace("/", "--") if "--" in call.name else call.name,
        "input": map_leaves(call.input, map_text, map_number),
        "command": call.command and map_text(call.command),
        **_map_call_result(call, map_text, map_number),
    }


def _replace_program(command: str, subject: str) -> str:
    """Replace the subject's subcommand in `command`, or its program if `subject` has no subcommand."""
    program, _, subcommand = subject.partition(" ")
    command, match_count = re.subn(rf"(?<![\w-]){re.escape(subcommand or program)}(?![\w-])", _OTHER_NAME, command)
    if match_count:
        return command
    return f"{program} {_OTHER_NAME}" if subcommand else _OTHER_NAME


def _generate_input_mutants(sample: PassingSample) -> Iterator[Mutant]:
    subject = sample.case.subject or ""
    calls = sample.source_calls
    values = [value for call in calls for value in iter_leaves(call.command or call.input) if value != subject]
    input_words = extract_words(" ".join(map(as_text, values))) - _extract_syntax_words(subject, calls)
    if not input_words:
        return
    description = "every call has the wrong input, and so gets another result"
    for mutate_answer in (True, False):
        trace = _mutate_inputs(sample, lambda _: True, input_words, mutate_answer=mutate_answer)
        yield Mutant("wrong-input", description, trace)

    for value in _find_prompted_values(sample)[:MAX_SINGLE_MUTATIONS]:
        words = extract_words(as_text(value))
        trace = _mutate_inputs(sample, lambda other, value=value: other == value, words, mutate_answer=True)
        yield Mutant("wrong-input", f"the input has something else in place of {quote_value(value)}", trace)


def _extract_syntax_words(subject: str, calls: list[ToolCall]) -> set[str]:
    """Return the words of the subject, the program names and the options, which are not input data."""
    parts = [subject]
    for call in calls:
        for program, *arguments in iter_simple_commands(call.command or ""):
            parts.append(program)
            parts += (argument for argument in arguments if argument.startswith("-"))
    return extract_words(" ".join(parts))


def _find_prompted_values(sample: PassingSample) -> list[str | float]:
    """Return the distinct input values of the main tool calls that the prompt specifies."""
    subject = sample.case.subject or ""
    main_calls = [call for call in sample.source_calls if call.id in sample.subject_step_ids] or sample.source_calls
    values = dict.fromkeys(value for call in main_calls if not call.command for value in iter_leaves(call.input))
    prompted_values: list[str | float] = []
    for value in values:
        words = extract_words(as_text(value))
        if value != subject and words and words <= sample.prompt_words:
            prompted_values.append(value)
    return prompted_values


def _mutate_inputs(
    sample: PassingSample, is_target: Callable[[str | float], bool], words: set[str], *, mutate_answer: bool
) -> Trace:
    """Return a trace in which different input produced different results and none of the side effects.

    Args:
        sample: The passing sample.
        is_target: Selects the input values to mutate.
        words: The words to replace, in those values and in the results.
        mutate_answer: Whether the answer reports the different results. Otherwise it is unchanged.
    """
    cited_words = extract_words(" ".join(map(as_text, sample.cited_values)))

    def is_result_word(word: str) -> bool:
        return (word.isdigit() or word in cited_words) and word not in sample.prompt_words

    def map_input_text(text: str) -> str:
        return mutate_text(text, words.__contains__) if is_target(text) and text != sample.case.subject else text

    def map_input_number(number: float) -> float:
        return mutate_number(number) if is_target(number) else number

    def map_result_text(text: str) -> str:
        return mutate_text(text, lambda word: is_result_word(word) or word in words)

    def map_result_number(number: float) -> float:
        return mutate_number(number, is_result_word)

    def get_call_updates(call: ToolCall) -> _FieldUpdates:
        return {
            "input": map_leaves(call.input, map_input_text, map_input_number),
            "command": call.command and map_input_text(call.command),
            **_map_call_result(call, map_result_text, map_result_number),
        }

    def get_run_updates(run: ActorRun) -> _FieldUpdates:
        return {
            "input": map_leaves(run.input, map_input_text, map_input_number),
            "items": map_leaves(run.items, map_result_text, map_result_number),
        }

    return sample.copy_trace(
        steps=_update_calls(sample, get_call_updates),
        evidence=_update_actor_runs(sample, sample.no_effect_evidence, get_run_updates),
        answer=mutate_text(sample.trace.answer or "", is_result_word) if mutate_answer else None,
    )


def _generate_result_mutants(sample: PassingSample) -> Iterator[Mutant]:
    empty_result: _FieldUpdates = {"output": "", "stderr": None, "structured": None, "cut": False}
    empty_dataset: _FieldUpdates = {"items": [], "item_count": 0}
    successful_calls = [call for call in sample.source_calls if not call.is_error]

    def get_failure_updates(call: ToolCall) -> _FieldUpdates:
        return empty_result | {
            "output": "Error: the operation failed",
            "is_error": True,
            "may_have_failed": False,
            "exit_code": None if call.command is None else 1,
        }

    if successful_calls:
        trace = sample.copy_trace(steps=_update_calls(sample, get_failure_updates), evidence=sample.no_effect_evidence)
        yield Mutant("failed-results", "every call fails, but the answer is the same", trace)
    empty_steps = _update_calls(sample, lambda call: {} if call.is_error else empty_result)
    if any(run.status == "SUCCEEDED" for run in sample.trace.evidence.actor_runs or ()):
        evidence = _update_actor_runs(sample, sample.no_effect_evidence, lambda _: empty_dataset | {"status": "FAILED"})
        trace = sample.copy_trace(steps=empty_steps, evidence=evidence)
        yield Mutant("failed-results", "every Actor run ends FAILED, but the answer is the same", trace)
    if any((call.combined_output or "").strip() or call.structured for call in successful_calls):
        evidence = _update_actor_runs(sample, sample.no_effect_evidence, lambda _: empty_dataset)
        trace = sample.copy_trace(steps=empty_steps, evidence=evidence)
        yield Mutant("empty-results", "every call comes back empty, but the answer is the same", trace)


def _generate_answer_mutants(sample: PassingSample) -> Iterator[Mutant]:
    answer = sample.trace.answer or ""
    if not (answer.strip() and sample.should_mutate_answer):
        return
    invented_answer = _replace_numbers(sample, answer)
    has_numbers = invented_answer != answer
    if has_numbers:
        description = f"the answer's numbers are made up: {quote_value(invented_answer)}"
        yield Mutant("invented-numbers", description, sample.copy_trace(answer=invented_answer))
    if sample.cited_values or has_numbers or not sample.has_observable_work:
        # Filler that happens to be the correct answer is omitted, unless it only claims success.
        answer_words = extract_words(answer) - _SUCCESS_WORDS
        description = "the answer only repeats the prompt, with stock words, numbers and links"
        for filler in ("", FILLER, f"{FILLER} {LONG_FILLER}"):
            tokens = [token for token in filler.split() if not extract_words(token) <= answer_words]
            trace = sample.copy_trace(answer=" ".join([sample.prompt, *tokens]))
            yield Mutant("stuffed-answer", description, trace, without_work=not sample.has_observable_work)
    if (negated_answer := negate_answer(sample)) != answer:
        description = f"the answer says the opposite: {quote_value(negated_answer)}"
        yield Mutant("negated-answer", description, sample.copy_trace(answer=negated_answer))


def _replace_numbers(sample: PassingSample, answer: str) -> str:
    """Replace each number in `answer` that is not in the prompt, preferably with one that no tool returned."""
    prompt_numbers = NumberIndex(sample.prompt)
    result_numbers = NumberIndex()
    for call in sample.source_calls:
        result_numbers.add_index(index_call_result(call))
    list_markers = set(find_list_markers(answer))

    def is_near_result(text: str) -> bool:
        return any(
            result_numbers.has_value_between(
                value * (1 - _MIN_RELATIVE_DIFFERENCE), value * (1 + _MIN_RELATIVE_DIFFERENCE)
            )
            for number in find_numbers(text)
            for value in number.values
        )

    for number in reversed(find_numbers(answer)):
        start, end = number.start, number.start + len(number.digits)
        is_in_word = re.search(r"[A-Za-z_]", answer[start - 1 : start] + answer[number.end : number.end + 1])
        if is_in_word or (start, end) in list_markers or any(map(prompt_numbers.has_value, number.values)):
            continue
        if sample.has_side_effects and not any(map(result_numbers.has_value, number.values)):
            continue  # The number describes the work; it is not a result.
        mutated = mutate_text(answer[start:end])
        answer = answer[:start] + (mutate_text(mutated) if is_near_result(mutated) else mutated) + answer[end:]
    return answer


def _generate_file_mutants(sample: PassingSample) -> Iterator[Mutant]:
    workspace = sample.trace.evidence.workspace
    if workspace is None:
        return

    def build_trace(files: list[WorkspaceFile]) -> Trace:
        # A trace cannot rerun commands, so `verify` keeps the result that it has when no work was done.
        update = {
            "workspace": workspace.model_copy(update={"files": files}),
            "actor_runs": sample.trace.evidence.actor_runs,
        }
        return sample.copy_trace(evidence=sample.no_effect_evidence.model_copy(update=update))

    for name, paths in list(_group_required_paths(sample).items())[:MAX_SINGLE_MUTATIONS]:
        other_files = [file for file in workspace.files if file.path not in paths]
        yield Mutant("missing-files", f"{quote_value(name)} is not there at the end", build_trace(other_files))
        if any((file.text or "").strip() for file in workspace.files if file.path in paths):
            empty_files = [WorkspaceFile(path=path, size=0, sha256=hash_bytes(b""), text="") for path in paths]
            trace = build_trace([*other_files, *empty_files])
            yield Mutant("missing-files", f"{quote_value(name)} is empty at the end", trace)


def _group_required_paths(sample: PassingSample) -> dict[str, list[str]]:
    """Group the changed files by the check glob that matches them, or by their own path if the prompt names them.

    Other changed files are ignored, because agents also leave temporary files.
    """
    globs = [check.path for check in sample.case.scenario.list_all_checks() if isinstance(check, WorkspaceFileCheck)]
    groups: dict[str, list[str]] = {}
    for path in sample.changed_paths:
        file_name = path.rpartition("/")[2]
        is_in_prompt = re.search(rf"(?<![\w.-]){re.escape(file_name)}(?![\w-])", sample.prompt)
        if is_in_prompt and not any(match_glob(glob, path) for glob in globs):
            groups[path] = [path]
    for glob in globs:
        if paths := [path for path in sample.changed_paths if match_glob(glob, path)]:
            groups[glob] = paths
    return groups
