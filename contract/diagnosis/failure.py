"""The facts about a failed trial that the diagnosis rules share."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from ..checks import Check, Context, Finding
from ..checks.apify import normalize_actor_name
from ..checks.call_filter import CallFilter, exclude_internal_calls
from ..checks.calls import ToolCalled, ToolResult, ToolSchema, ToolSequence
from ..checks.logic import Combination
from ..checks.subject import SubjectUsed
from ..formatting.text import format_excerpt
from ..json_values import as_text
from ..results.diagnosis import Cause, Diagnosis, EvidenceKind
from ..trace.models import OfferedTool, ToolCall

type Excerpts = dict[EvidenceKind, str | None]

ANSWER_STEP_ID = "answer"
_CALLABLE_SUBJECT_KINDS = ("mcp-tool", "cli-command", "actor")
_LIMIT_ENDINGS = ("max_turns", "max_budget", "timeout")
_MAX_CITED_STEPS = 10
_MAX_EVIDENCE_LENGTH = 400


def get_result_text(call: ToolCall) -> str:
    """Return the text that `call` returned, or else its structured result as JSON."""
    return call.combined_output or ("" if call.structured is None else as_text(call.structured))


def is_answer_check(check: Check) -> bool:
    """Return whether `check` tests the final answer."""
    return check.type.startswith("answer.") or check.type in ("contains", "regex", "reference")


def get_final_step_id(context: Context) -> str:
    """Return the ID of the step at which the trial of `context` ended."""
    trace = context.trace
    return trace.steps[-1].id if trace.steps and not trace.answer else ANSWER_STEP_ID


def select_calls_by_name(call_filter: CallFilter, calls: list[ToolCall]) -> list[ToolCall]:
    """Return the `calls` that match the name in `call_filter`, whatever their input and outcome."""
    return CallFilter.model_construct(name=call_filter.name).select_calls(calls)


def _iter_required_filters(checks: Iterable[Check]) -> Iterator[CallFilter]:
    """Yield the filters in `checks` that name a tool that must be called."""
    for check in checks:
        if isinstance(check, Combination):
            yield from _iter_required_filters(check.checks)
        elif isinstance(check, ToolSequence):
            yield from (call_filter for call_filter in check.calls if call_filter.name)
        elif isinstance(check, ToolCalled | ToolResult | ToolSchema) and check.name:
            is_optional = isinstance(check, ToolCalled) and not check.min_count
            if not is_optional:
                yield check


def _evaluate_check(check: Check, context: Context) -> Finding | None:
    # The grading may have short-circuited before a plug-in's check, which can raise any exception.
    with suppress(Exception):
        return check.evaluate(context)
    return None


def _iter_failed_leaves(check: Check, context: Context) -> Iterator[Check]:
    """Yield the failed `check`, or for `any` and `all` the nested checks that fail."""
    if not isinstance(check, Combination):
        yield check
        return
    for nested_check in check.checks:
        if (finding := _evaluate_check(nested_check, context)) and not finding.passed:
            yield from _iter_failed_leaves(nested_check, context)


class Failure:
    """A trial in `context` that failed `failed_checks`, or that ended abnormally."""

    def __init__(self, context: Context, failed_checks: Sequence[Check]) -> None:
        self.context = context
        self.trace = context.trace
        self.case = context.case
        self.failed_checks = [leaf for check in failed_checks for leaf in _iter_failed_leaves(check, context)]
        self.calls = exclude_internal_calls(context.credited)
        self.unmet_filters = list(_iter_required_filters(self.failed_checks))

    @cached_property
    def required_filters(self) -> list[CallFilter]:
        """The calls that the scenario's checks require, whether those checks passed or not."""
        return list(_iter_required_filters(self.case.scenario.checks))

    def list_failed_checks[CheckType: Check](self, check_class: type[CheckType]) -> list[CheckType]:
        """Return the failed checks that are instances of `check_class`."""
        return [check for check in self.failed_checks if isinstance(check, check_class)]

    def has_failed_check(self, *check_types: str) -> bool:
        """Return whether a check with one of `check_types` failed."""
        return any(check.type in check_types for check in self.failed_checks)

    @cached_property
    def is_over_limit(self) -> bool:
        """Whether the agent was stopped at a limit, or exceeded a budget or a maximum number of calls."""
        if self.trace.ending in _LIMIT_ENDINGS or self.has_failed_check("budget"):
            return True
        return any(
            check.max and len(check.select_calls(self.context.attempted)) > check.max
            for check in self.list_failed_checks(ToolCalled)
        )

    @cached_property
    def subject_finding(self) -> Finding | None:
        """The outcome of `subject.used`, also if the scenario lacks that check. None if the subject is not callable."""
        check = next((check for check in self.case.scenario.checks if isinstance(check, SubjectUsed)), None)
        check = next(iter(self.list_failed_checks(SubjectUsed)), check)
        if check is None:
            subject = self.case.subject or ""
            if not (self.case.profile.subject_kind in _CALLABLE_SUBJECT_KINDS or self.find_definition(subject)):
                return None
            check = SubjectUsed(type="subject.used")
        return _evaluate_check(check, self.context) if self.case.subject or check.value or check.pattern else None

    @cached_property
    def subject_calls(self) -> list[ToolCall]:
        """The calls that ran the subject, or that were rejected when they tried to start it as an Actor."""
        finding = self.subject_finding
        if finding and finding.passed:
            return [call for call in self.calls if call.id in finding.steps]
        if self.case.profile.subject_kind != "actor" or not self.case.subject:
            return []
        name = normalize_actor_name(self.case.subject)
        return [call for call in self.calls if call.is_error and name in normalize_actor_name(as_text(call.input))]

    @cached_property
    def expected_calls(self) -> list[ToolCall]:
        """The calls to the subject, or to a tool that a check or the solution names."""
        scenario = self.case.scenario
        step_ids = {call.id for call in self.subject_calls}
        for call_filter in self.required_filters:
            step_ids.update(call.id for call in select_calls_by_name(call_filter, self.calls))
        solution_tools = {step.tool for step in scenario.solution.calls} if scenario.solution else set[str]()
        return [call for call in self.calls if call.id in step_ids or call.name in solution_tools]

    @cached_property
    def relevant_calls(self) -> list[ToolCall]:
        """The executed `expected_calls`. If there is none, the calls to tools other than the agent's built-in ones."""
        calls = self.expected_calls or [call for call in self.calls if call.role is None]
        return [call for call in calls if not (call.refused or call.has_injected_fault)]

    def find_definition(self, name: str, server: str | None = None) -> OfferedTool | None:
        """Return the offered tool whose name or `SERVER/NAME` is `name`, on `server` if that is set."""
        tools = [tool for tool in self.trace.offered_tools or () if server in (None, tool.server)]
        return next((tool for tool in tools if name in (tool.name, f"{tool.server}/{tool.name}")), None)

    def get_input_schema(self, call: ToolCall) -> dict[str, Any]:
        """Return the offered schema of the tool of `call`, or an empty schema."""
        definition = self.find_definition(call.name, call.server) if call.server else None
        return definition.input_schema if definition else {}

    def get_tool_name(self, call: ToolCall) -> str:
        """Return the subject if `call` ran it through a shell or a generic tool, and otherwise the tool's name."""
        is_indirect = call.command is not None or self.case.profile.subject_kind == "actor"
        if is_indirect and self.case.subject and any(call is other for other in self.subject_calls):
            return self.case.subject
        return call.name

    def build_diagnosis(
        self,
        cause: Cause,
        calls: Sequence[ToolCall] = (),
        evidence: Excerpts | None = None,
        *,
        tool: str | None = None,
        other_tool: str | None = None,
        parameter: str | None = None,
    ) -> Diagnosis:
        """Return a diagnosis with truncated evidence.

        Args:
            cause: The cause.
            calls: The calls to cite. By default the final step is cited.
            evidence: Its empty values are omitted.
            tool: The default is the tool of the first of `calls`.
            other_tool: The tool that was used instead.
            parameter: The path of the invalid argument.
        """
        return Diagnosis(
            cause=cause,
            tool=tool or (self.get_tool_name(calls[0]) if calls else None),
            other_tool=other_tool,
            parameter=parameter,
            steps=[call.id for call in calls[:_MAX_CITED_STEPS]] or [get_final_step_id(self.context)],
            evidence={
                kind: format_excerpt(text, _MAX_EVIDENCE_LENGTH) for kind, text in (evidence or {}).items() if text
            },
        )
