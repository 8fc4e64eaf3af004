"""Checks on shell commands and processes."""

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from ..base import Seconds, Text
from ..errors import Undecidable
from ..json_values import MISSING, parse_json, quote_value
from ..parsing.regexes import Regex, search_regex
from ..trace.evidence import ProcessRecord
from ..trace.models import ToolCall
from .base import Check, Context, Finding, build_finding, get_call_ids, register_check
from .call_filter import CountBounds
from .command_pattern import match_command, starts_with_program
from .predicate import ExitCodeRule, ExitCodeRuleOrNumber, OutputRuleOrText, evaluate_operator, find_operator_violation
from .shell_commands import build_unknown_execution_error, list_shell_commands, require_parsed_scripts

if TYPE_CHECKING:
    from ..spec.scenario import Case

_COMMAND_NOT_FOUND_EXIT_CODE = 127
_SIGPIPE_EXIT_CODE = 141
_HOME_REFERENCE = re.compile(r"(?<![\w/])~/|\$\{?HOME\b")
_OUTPUT_TAIL_LENGTH = 150


@register_check("command.ran")
class CommandRan(Check, CountBounds):
    """The number of matching shell commands is within bounds. A refused command counts toward `max` only."""

    usual_fix_areas = ("command-help", "discoverability", "agent-or-model")

    pattern: Regex = Field(
        description="A regex to search for in each command of a script. Case-sensitive. "
        "Comments, here-documents and text that is only printed or searched for do not match."
    )

    def evaluate(self, context: Context) -> Finding:
        if context.case.matches_whole_scripts:
            finding = self._evaluate_scripts(context)
        else:
            finding = self._evaluate_commands(context)
        if finding.passed:
            return finding
        calls = [call for call in context.attempted if call.command is not None]
        reason = f"{finding.reason}; commands: {quote_value([call.command for call in calls])}"
        return finding._replace(reason=reason, steps=finding.steps or get_call_ids(calls))

    def _evaluate_calls(
        self, credited: list[ToolCall], attempted: list[ToolCall], require_complete_calls: Callable[[], None]
    ) -> Finding:
        qualifier = f"matching {quote_value(self.pattern)}"
        finding = self.evaluate_count(
            credited, attempted, noun="command", qualifier=qualifier, require_complete_calls=require_complete_calls
        )
        return finding._replace(steps=list(dict.fromkeys(finding.steps)))

    def _evaluate_scripts(self, context: Context) -> Finding:
        def select_calls(calls: list[ToolCall]) -> list[ToolCall]:
            return [call for call in calls if call.command is not None and search_regex(self.pattern, call.command)]

        credited = [call for call in select_calls(context.credited) if context.negated or not call.refused]
        return self._evaluate_calls(credited, select_calls(context.attempted), context.require_complete_calls)

    def _evaluate_commands(self, context: Context) -> Finding:
        calls = context.trace.tool_calls
        credited_ids = {call.id for call in context.credited if context.negated or not call.refused}
        attempted_ids = set(get_call_ids(context.attempted))
        # A ban counts a command even if the shell did not reach it or find its program.
        is_ban = self.max == 0 or (context.negated and self.min_count == 1)
        # `git push` in a quoted argument may be executed by another language, or may only be mentioned.
        programs = [*(context.case.subject or "").split()[:1], *context.case.profile.requires]
        ignores_phrases = not is_ban and starts_with_program(self.pattern, programs)
        matches = [
            item
            for item in list_shell_commands(calls)
            if match_command(self.pattern, item.command, ignores_phrases=ignores_phrases)
        ]
        counted = [item for item in matches if is_ban or item.execution == "ran"]
        credited = [item.call for item in counted if item.call.id in credited_ids]
        attempted = [item.call for item in counted if item.call.id in attempted_ids]

        def require_exact_count() -> None:
            context.require_complete_calls()
            require_parsed_scripts(calls)
            if is_ban and self.max in (0, None):
                return
            uncertain = [item for item in matches if item.execution == "unknown" and not item.call.refused]
            loops = [item for item in matches if item.command.reachability.may_repeat and not item.call.refused]
            if len(credited) < self.min_count:
                could_differ = len(credited) + len(uncertain) >= self.min_count
            else:
                could_differ = self.max is not None and len(attempted) + len(uncertain) > self.max
            if could_differ or loops:
                raise build_unknown_execution_error([*loops, *uncertain][0])

        return self._evaluate_calls(credited, attempted, require_exact_count)


class ProcessRules(Check):
    """The base class of checks on the exit code and output of a process."""

    exit_code: ExitCodeRuleOrNumber | None = Field(default=None, description="A number, or `{op, value}`.")
    stdout: OutputRuleOrText | None = Field(default=None, description="A required substring, or a predicate.")
    stderr: OutputRuleOrText | None = Field(default=None, description="A required substring, or a predicate.")

    @model_validator(mode="after")
    def _require_rule(self) -> Self:
        if self.exit_code is None and self.stdout is None and self.stderr is None:
            raise ValueError("this tests nothing; give exitCode, stdout or stderr")
        return self

    def evaluate_process(self, process: ProcessRecord, label: str, steps: list[str]) -> Finding:
        """Apply the rules to a process.

        Args:
            process: The exit code and output.
            label: The name of the process in the reason.
            steps: The IDs of the trace steps to attach to the finding.
        """
        violation = self._find_exit_code_violation(process, label) or self._find_output_violation(process, label)
        pass_reason = f"{label} finished" if process.exit_code is None else f"{label} exited {process.exit_code}"
        if self.stdout or self.stderr:
            pass_reason += " and its output satisfies the rules"
        return build_finding(violation, pass_reason, steps)

    def _find_exit_code_violation(self, process: ProcessRecord, label: str) -> str | None:
        rule = self.exit_code
        if not (rule and rule.op):
            return None
        if process.exit_code is None:
            raise Undecidable(f"the exit code of {label} was not recorded")
        violation = find_operator_violation(rule.op, rule.value, process.exit_code, f"the exit code of {label}")
        if violation and (output := (process.stderr or process.stdout or "").strip()):
            violation += f"; its output ended with {quote_value(output[-_OUTPUT_TAIL_LENGTH:])}"
        return violation

    def _find_output_violation(self, process: ProcessRecord, label: str) -> str | None:
        for stream, rule, text, is_truncated in (
            ("stdout", self.stdout, process.stdout, process.stdout_cut),
            ("stderr", self.stderr, process.stderr, process.stderr_cut),
        ):
            if rule is None:
                continue
            stream_label = f"the {stream} of {label}"
            if text is None:
                raise Undecidable(f"{stream_label} was not recorded")
            document = parse_json(text) if rule.reads_json else MISSING
            if violation := rule.find_text_violation(text, document, stream_label, is_truncated=is_truncated):
                return violation
        return None


@register_check("command.last")
class CommandLast(ProcessRules):
    """The exit code and output of the agent's last shell command satisfy some rules.

    If the agent merges stdout and stderr, both rules apply to the merged output.
    """

    usual_fix_areas = ("error-messages", "agent-or-model")

    def evaluate(self, context: Context) -> Finding:
        context.require_complete_calls()
        executed = [call for call in context.credited if call.command is not None and not call.refused]
        if not executed:
            return Finding(False, "expected a shell command, got none")
        call = executed[-1]
        label = f"the last command ({quote_value(call.command)})"
        if call.is_error is None:
            return Finding(False, f"expected {label} to finish, but it did not", [call.id])
        if call.output is None and (self.stdout or self.stderr):
            raise Undecidable(f"the output of {label} was not recorded")
        stdout = call.output or ""
        stderr = stdout if call.stderr is None else call.stderr
        process = ProcessRecord(
            exit_code=call.exit_code, stdout=stdout, stderr=stderr, stdout_cut=call.cut, stderr_cut=call.cut
        )
        return self.evaluate_process(process, label, [call.id])


@register_check("process.output")
class ProcessOutput(ProcessRules):
    """The exit code and output of the agent's own process satisfy some rules."""

    def has_exit_code_rule(self) -> bool:
        return self.exit_code is not None

    def evaluate(self, context: Context) -> Finding:
        if context.trace.process is None:
            raise context.build_missing_evidence_error("the agent's process")
        return self.evaluate_process(context.trace.process, "the agent", [])


@register_check("verify")
class Verify(ProcessRules):
    """A command that runs in the workspace after the agent satisfies rules. A missing system program is `error`."""

    run: Text = Field(description="A shell command.")
    exit_code: ExitCodeRuleOrNumber | None = Field(
        default_factory=lambda: ExitCodeRule(value=0), description="A number, or `{op, value}`. Default: 0."
    )
    timeout_secs: Seconds | None = Field(default=None, description="The command's timeout. Default: the scenario's.")

    def get_required_collectors(self, case: Case) -> Iterable[str]:
        return ("verify",)

    def evaluate(self, context: Context) -> Finding:
        label = quote_value(self.run)
        verifications = context.trace.evidence.verifications or ()
        process = next((process for process in verifications if process.command == self.run), None)
        if process is None:
            raise context.build_missing_evidence_error(f"running {label}")
        if process.exit_code is None:
            reason = f"expected {label} to finish, but it timed out"
            if context.negated:  # Under `not`, a failure would count as a pass.
                raise Undecidable(reason)
            return Finding(False, reason)
        is_expected = self.exit_code and evaluate_operator("equals", self.exit_code.value, process.exit_code)
        if not (is_expected and process.exit_code in (_COMMAND_NOT_FOUND_EXIT_CODE, _SIGPIPE_EXIT_CODE)):
            _require_working_command(process, label)
        finding = self.evaluate_process(process, label, [])
        if not finding.passed and _HOME_REFERENCE.search(self.run):
            return finding._replace(reason=f"{finding.reason}; note that the agent's HOME is $EVALS_AGENT_HOME")
        return finding


def _require_working_command(process: ProcessRecord, label: str) -> None:
    """Raise `Undecidable` if the machine or the `verify` command itself, and not the agent, caused the result."""
    if process.missing_programs:
        raise Undecidable(f"{label} needs a program that was not found: {', '.join(process.missing_programs)}")
    if process.exit_code == _COMMAND_NOT_FOUND_EXIT_CODE and process.missing_programs is None:
        raise Undecidable(f"{label} needs a program that was not found: {quote_value(process.stderr.strip())}")
    if process.exit_code == _SIGPIPE_EXIT_CODE:
        raise Undecidable(f"{label} closed a pipe early, which fails under pipefail; remove `head` or `grep -q`")
