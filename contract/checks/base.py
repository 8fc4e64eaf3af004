"""The check protocol and the registry of check types. Built-in checks and plug-ins register in the same way."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, PlainSerializer, PlainValidator, ValidationError, WithJsonSchema
from pydantic_core import PydanticCustomError

from ..base import Spec, Text
from ..errors import Undecidable, suggest_name
from ..formatting.numbers import format_count
from ..json_values import is_object
from ..parsing.regexes import RegexTimeoutError
from ..trace.models import ToolCall, Trace

if TYPE_CHECKING:
    from ..spec.scenario import Case


class Finding(NamedTuple):
    """The outcome of evaluating a check."""

    passed: bool
    reason: str
    """For a pass, what was observed. For a failure, what was expected and what was observed."""
    steps: Sequence[str] = ()
    """The IDs of the trace steps that the check examined."""
    used_instead: list[str] | None = None
    """The subjects that the agent used instead of the expected one. They make the verdict `wrong-subject`."""
    cause: Check | None = None
    """The nested check that failed. It determines the fix area."""
    answer_spans: Sequence[tuple[int, int]] = ()
    """The `(start, end)` offsets of the parts of the answer that decided the check. Stored only for a failure."""


@dataclass(frozen=True, slots=True)
class Context:
    """The input of a check.

    A call that the agent reported but the MCP proxy did not observe must never help the agent pass. A rule that
    requires calls therefore reads `credited`, and a rule that limits or forbids calls reads `attempted`. Inside a
    `not` check, the two lists are swapped.
    """

    trace: Trace
    case: Case
    credited: list[ToolCall]
    attempted: list[ToolCall]
    negated: bool = False
    """Whether the check is nested in an odd number of `not` checks."""

    @classmethod
    def from_trace(cls, trace: Trace, case: Case) -> Self:
        """Return the context for the top-level checks of `case` on `trace`."""
        calls = trace.tool_calls
        return cls(trace, case, [call for call in calls if call.witness != "unseen"], calls)

    def to_negated(self) -> Self:
        """Return the context for the check inside a `not`."""
        return replace(self, credited=self.attempted, attempted=self.credited, negated=not self.negated)

    def require_complete_calls(self, *, mcp_only: bool = False) -> None:
        """Raise `Undecidable` unless all calls were recorded. Use it if one more call could change the result.

        Args:
            mcp_only: Require only the MCP calls to be complete.
        """
        coverage = self.trace.calls_recorded
        if coverage == "some":
            raise Undecidable("part of the agent's activity was truncated or not recorded")
        if coverage == "none" or (coverage == "mcp" and not mcp_only):
            raise Undecidable("this agent's output does not record its calls; give the agent a 'format' that does")

    def require_complete_granted_calls(self) -> None:
        """Raise `Undecidable` unless the calls to all granted tools were recorded.

        The MCP proxy's log is sufficient unless the agent was also granted a shell.
        """
        grants = self.trace.grants
        self.require_complete_calls(mcp_only=not (grants and grants.shell))

    def build_missing_evidence_error(self, description: str) -> Undecidable:
        """Return the exception for the absent evidence that `description` names. It includes any collector errors."""
        message = f"the trace has no record of {description}"
        if collector_errors := "; ".join((self.trace.evidence.failures or {}).values()):
            message += f" ({collector_errors})"
        return Undecidable(message)


class Check(Spec):
    """A pure function from a trace to a finding. A subclass declares its options as fields and defines `evaluate`."""

    usual_fix_areas: ClassVar[tuple[str, ...]] = ("agent-or-model",)
    """The default fix areas of a failure. The first one that the profile defines is used."""

    type: str
    id: Text | None = Field(default=None, description="Default: the type and the check's position, as in `verify-2`.")
    severity: Literal["fail", "warn"] = Field(
        default="fail", description="A `warn` check is reported but does not affect the verdict."
    )
    weight: Annotated[float, Field(gt=0)] | None = Field(
        default=None, description="The check's weight in the score. A weighted check does not gate the verdict."
    )

    @property
    def gating(self) -> bool:
        """Whether a failure of this check fails the trial."""
        return self.severity == "fail" and self.weight is None

    def evaluate(self, context: Context) -> Finding:
        """Return the finding for `context`, or raise `Undecidable` if the evidence is insufficient."""
        raise NotImplementedError

    def get_required_collectors(self, case: Case) -> Iterable[str]:
        """Return the names of the evidence collectors that this check requires in `case`."""
        return ()

    def has_exit_code_rule(self) -> bool:
        """Return whether this check tests the agent's exit code. If so, a non-zero code is not a failure by itself."""
        return False

    def iter_checks(self) -> Iterator[Check]:
        """Yield this check and the checks nested in it, depth first."""
        yield self


CHECK_TYPES: dict[str, type[Check]] = {}


def _is_built_in(check_class: type[Check]) -> bool:
    return check_class.__module__.rpartition(".")[0] == __name__.rpartition(".")[0]


def register_check[CheckClass: type[Check]](*names: str) -> Callable[[CheckClass], CheckClass]:
    """Return a class decorator that registers a check under each of the type `names`.

    The decorator raises `ValueError` if a name belongs to a built-in check type.
    """

    def register_class(check_class: CheckClass) -> CheckClass:
        for name in names:
            if name in CHECK_TYPES and _is_built_in(CHECK_TYPES[name]):
                raise ValueError(f"'{name}' is a built-in check type; choose another name")
            CHECK_TYPES[name] = check_class
        return check_class

    return register_class


def parse_check(value: Any) -> Check:
    """Validate the mapping `value` as the registered check type that its `type` key names.

    Raises:
        ValueError: The type is unknown, or the options are invalid.
    """
    if isinstance(value, Check):
        return value
    name = value.get("type") if is_object(value) else None
    if not isinstance(name, str):
        raise ValueError("a check is a mapping with a 'type'; write one such as {type: answer.contains, value: done}")
    if name not in CHECK_TYPES:
        message = f"unknown check type '{name}'; {suggest_name(name, CHECK_TYPES)}"
        raise PydanticCustomError("unknown_check", "{problem}", {"problem": message})
    try:
        return CHECK_TYPES[name].model_validate(value)
    except ValidationError:
        raise
    except Exception as error:  # A plug-in's validator can raise any exception.
        raise ValueError(f"the check '{name}' raised {type(error).__name__}: {error}; fix its plug-in") from None


def _serialize_check(check: Check) -> dict[str, Any]:
    return check.model_dump(exclude_unset=True)


AnyCheck = Annotated[
    Check, PlainValidator(parse_check), PlainSerializer(_serialize_check), WithJsonSchema({"title": "AnyCheck"})
]


def get_call_ids(calls: Iterable[ToolCall]) -> list[str]:
    """Return the step IDs of `calls`."""
    return [call.id for call in calls]


def build_finding(violation: str | None, pass_reason: str, steps: Sequence[str] = ()) -> Finding:
    """Return a failure with `violation` as its reason, or a pass with `pass_reason` if `violation` is None."""
    return Finding(violation is None, violation or pass_reason, steps)


def format_count_range(minimum: int, maximum: int | None, noun: str) -> str:
    """Format the inclusive range from `minimum` to `maximum` with `noun`, as in "at least 1 call"."""
    if maximum is None:
        return f"at least {format_count(minimum, noun)}"
    if minimum == maximum:
        return f"exactly {format_count(maximum, noun)}"
    if minimum == 0:
        return f"at most {format_count(maximum, noun)}"
    return f"{minimum:,} to {format_count(maximum, noun)}"


def find_first[Item](
    items: Iterable[Item], predicate: Callable[[Item], object], *, stop_on_timeout: bool = True
) -> Item | None:
    """Return the first item for which a three-valued predicate is true, or None if it is false for all.

    Args:
        items: The items to test.
        predicate: Raises `Undecidable` for an item that it cannot decide.
        stop_on_timeout: Propagate a `RegexTimeoutError` immediately, because `predicate` applies the same regex to
            every item.

    Raises:
        Undecidable: No item matched, and at least one was undecidable.
    """
    first_error: Undecidable | None = None
    for item in items:
        try:
            if predicate(item):
                return item
        except Undecidable as error:
            if stop_on_timeout and isinstance(error, RegexTimeoutError):
                raise
            first_error = first_error or error
    if first_error:
        raise first_error
    return None


def find_violation[Item](
    items: Sequence[Item], check_item: Callable[[Item], str | None], match: Literal["any", "all"] = "all"
) -> str | None:
    """Apply a rule to several items. Return a description of a violation, or None if the rule is satisfied.

    Args:
        items: At least one item.
        check_item: Returns the violation of one item, or None. It can raise `Undecidable`, as in `find_first`.
        match: Whether `any` item or `all` items must satisfy the rule.
    """
    if match == "any":
        if find_first(items, lambda item: not check_item(item)) is not None:
            return None
        return check_item(items[-1])
    failed_index = find_first(range(len(items)), lambda index: check_item(items[index]))
    return None if failed_index is None else check_item(items[failed_index])
