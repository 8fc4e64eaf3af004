"""The check that the agent used the subject under test."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, Self

from pydantic import Field, model_validator

from ..base import ListOrItem, Text
from ..json_values import quote_value
from ..parsing.regexes import Regex, search_regex
from .apify import APIFY_COLLECTORS, get_actor_runs, normalize_actor_name
from .base import Check, Context, Finding, register_check
from .shell_commands import (
    ShellCommand,
    build_unknown_execution_error,
    is_help_request,
    list_shell_commands,
    require_parsed_scripts,
)

if TYPE_CHECKING:
    from ..spec.scenario import Case

_MAX_SUBCOMMAND_DEPTH = 4


class _Invocation(NamedTuple):
    """One use of an Actor, tool, command or subagent."""

    names: list[str]
    """The names that identify it. Empty for an Actor whose name was not recorded."""
    other_subject: str | None
    """The name to report if it is not the subject. None if it is not an alternative to the subject."""
    step_id: str | None
    program: str | None = None
    """The executable, for a shell command."""
    uncertain_command: ShellCommand | None = None
    """The shell command, if the trace does not show whether it was executed."""


@register_check("subject.used")
class SubjectUsed(Check):
    """The agent ran the subject. Searching for it, reading its page or help, or mentioning it does not count."""

    usual_fix_areas = ("discoverability", "tool-selection", "command-help")

    value: Text | None = Field(
        default=None, description="The subject's name. Default: the file's `subject`. Case-insensitive."
    )
    pattern: Regex | None = Field(default=None, description="Instead of `value`: a regex to search for in the name.")
    allow_others: ListOrItem[Text] = Field(default_factory=list[str], description="Other subjects that also pass.")

    @model_validator(mode="after")
    def _reject_value_with_pattern(self) -> Self:
        if self.value and self.pattern:
            raise ValueError("give 'value' or 'pattern', not both")
        return self

    def get_required_collectors(self, case: Case) -> Iterable[str]:
        return APIFY_COLLECTORS if case.profile.subject_kind not in ("mcp-tool", "cli-command") else ()

    def evaluate(self, context: Context) -> Finding:
        case = context.case
        expected_names = list(self.allow_others)
        if not self.pattern and (subject := self.value or case.subject):
            expected_names.insert(0, subject)
        normalized_names = {normalize_actor_name(name) for name in expected_names}
        subject_programs = {*re.split(r"[\s/]", case.subject or ""), *case.profile.requires}

        def is_subject(name: str, program: str | None) -> bool:
            if normalize_actor_name(name) in normalized_names:
                return True
            match = search_regex(self.pattern, name, ignore_case=True) if self.pattern else None
            if match is None:
                return False
            # A match in the arguments of an unrelated program, as in `man git log`, only mentions the subject.
            return program is None or match.start() < len(program) or program in subject_programs

        invocations = list(_iter_invocations(context, expected_names))
        matches = [
            (name, invocation)
            for invocation in invocations
            for name in invocation.names
            if is_subject(name, invocation.program)
        ]
        if certain_matches := [(name, item.step_id) for name, item in matches if not item.uncertain_command]:
            first_name, _ = certain_matches[0]
            steps = list(dict.fromkeys(step_id for _, step_id in certain_matches if step_id))
            return Finding(True, f"{quote_value(first_name)} was run", steps)
        for _, invocation in matches:
            if invocation.uncertain_command:
                raise build_unknown_execution_error(invocation.uncertain_command)
        if case.profile.subject_kind not in ("actor", "mcp-tool"):
            require_parsed_scripts(context.credited)

        context.require_complete_calls(mcp_only=case.profile.subject_kind != "cli-command")
        if any(not invocation.names for invocation in invocations):
            raise context.build_missing_evidence_error("the name of an Actor that was run")
        other_subjects = sorted({invocation.other_subject for invocation in invocations if invocation.other_subject})
        alternatives = [self.pattern, *expected_names] if self.pattern else expected_names
        expectation = f"expected {' or '.join(map(quote_value, alternatives))} to be run"
        steps = list(dict.fromkeys(invocation.step_id for invocation in invocations if invocation.step_id))
        if other_subjects:
            reason = f"{expectation}, but the agent ran {quote_value(other_subjects)} instead"
            return Finding(False, reason, steps, other_subjects)
        return Finding(False, f"{expectation}, but the agent ran neither it nor an alternative", steps)


def _iter_invocations(context: Context, expected_names: list[str]) -> Iterator[_Invocation]:
    """Yield the invocations that could be a subject of the profile's `subjectKind`."""
    trace = context.trace
    subject_kind = context.case.profile.subject_kind
    is_generic_kind = subject_kind not in ("actor", "mcp-tool", "cli-command")
    calls = [call for call in context.credited if context.negated or not call.refused]
    if subject_kind == "actor" or (is_generic_kind and trace.evidence.actor_runs):
        for run in get_actor_runs(context):
            names = [name for name in (run.actor, run.actor_id) if name] if run.actor else []
            yield _Invocation(names, run.actor, run.step)
    if subject_kind == "mcp-tool" or is_generic_kind:
        offered_names = {tool.original_name or tool.name for tool in trace.offered_tools or ()}
        for call in calls:
            is_unknown_tool = (
                call.witness == "tap" and call.is_error and offered_names and call.name not in offered_names
            )
            if call.role is not None or is_unknown_tool:
                continue
            if call.server:
                names = [call.name, f"{call.server}/{call.name}", f"mcp__{call.server}__{call.name}"]
                yield _Invocation(names, call.name, call.id)
            else:
                yield _Invocation([call.name], call.name if subject_kind == "mcp-tool" else None, call.id)
    if subject_kind == "cli-command" or is_generic_kind:
        for shell_command in list_shell_commands(calls):
            if context.negated or shell_command.execution != "not-run":
                yield from _iter_command_invocations(shell_command, expected_names, is_ban=context.negated)
        for step in trace.steps:
            if step.kind == "subagent":
                yield _Invocation([step.name], step.name if subject_kind == "agent" else None, step.id)


def _iter_command_invocations(
    shell_command: ShellCommand, expected_names: list[str], *, is_ban: bool
) -> Iterator[_Invocation]:
    """Yield an invocation for the program of `shell_command`, and for each of its wrappers.

    For example, `git -C repo log -3` is an invocation of `git log`. The alternatives to that subject are the other
    subcommands of git, not other programs such as `ls`. With `is_ban`, a command that may have run counts as run.
    """
    programs_with_subcommands = {name.split()[0].lower() for name in expected_names if len(name.split()) > 1}
    call, command, execution = shell_command
    uncertain_command = shell_command if execution == "unknown" and not is_ban else None
    for program, *arguments in command.argvs:
        if is_help_request([program, *arguments]):
            continue
        # It is unknown whether an option takes a value, so the subcommand is derived under both assumptions.
        without_options = [argument for argument in arguments if not argument.startswith("-")]
        without_option_values = [
            argument
            for previous, argument in pairwise(["", *arguments])
            if not previous.startswith("-") and not argument.startswith("-")
        ]
        names = [
            " ".join([program, *words[:depth]])
            for words in (without_options, without_option_values, arguments)
            for depth in range(_MAX_SUBCOMMAND_DEPTH + 1)
        ]
        other_subject = None
        if program.lower() in programs_with_subcommands and not uncertain_command:
            other_subject = " ".join([program, *(without_option_values or without_options)[:1]])
        yield _Invocation(list(dict.fromkeys(names)), other_subject, call.id, program, uncertain_command)
