"""The check on a trial's resource usage."""

from collections.abc import Callable
from typing import NamedTuple, Self

from pydantic import model_validator

from ..base import Amount, Count
from ..errors import Undecidable
from .base import Check, Context, Finding, find_first, register_check
from .call_filter import exclude_internal_calls


class _Limit(NamedTuple):
    quantity: str
    """The name of the quantity in a reason."""
    maximum: float
    measure: Callable[[Context], float | None]
    """Returns the amount used, or None if it is unknown."""
    counts_calls: bool = False
    is_cost: bool = False


def _count_tool_calls(context: Context) -> int:
    return len(exclude_internal_calls(context.attempted))


def _count_tokens(context: Context) -> int | None:
    usage = context.trace.usage
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    return usage.input_tokens + usage.output_tokens


def _get_cost_usd(context: Context) -> float | None:
    return context.trace.usage.cost_usd


def _get_duration_seconds(context: Context) -> float | None:
    return context.trace.duration_secs


@register_check("budget")
class Budget(Check):
    """The trial stayed within resource limits. Tokens are input plus output. Injected faults are not tool errors.

    The status is `error` if the agent does not report a limited quantity.
    """

    max_tool_calls: Count | None = None
    max_tool_errors: Count | None = None
    max_tokens: Count | None = None
    max_cost_usd: Amount | None = None
    max_secs: Amount | None = None

    @model_validator(mode="after")
    def _require_limit(self) -> Self:
        if not self._list_limits():
            raise ValueError("this tests nothing; give maxToolCalls, maxToolErrors, maxTokens, maxCostUsd or maxSecs")
        return self

    def _count_tool_errors(self, context: Context) -> int | None:
        """Return the number of failed calls, or None if calls with an unknown status could exceed the limit."""
        calls = [call for call in exclude_internal_calls(context.attempted) if not call.has_injected_fault]
        error_count = sum(bool(call.is_error) for call in calls)
        unknown_count = sum(call.may_have_failed for call in calls)
        if error_count <= (self.max_tool_errors or 0) < error_count + unknown_count:
            return None
        return error_count

    def _list_limits(self) -> list[_Limit]:
        limits: list[_Limit] = []
        if self.max_tool_calls is not None:
            limits.append(_Limit("tool call count", self.max_tool_calls, _count_tool_calls, counts_calls=True))
        if self.max_tool_errors is not None:
            limits.append(_Limit("tool error count", self.max_tool_errors, self._count_tool_errors, counts_calls=True))
        if self.max_tokens is not None:
            limits.append(_Limit("token count", self.max_tokens, _count_tokens))
        if self.max_cost_usd is not None:
            limits.append(_Limit("cost in USD", self.max_cost_usd, _get_cost_usd, is_cost=True))
        if self.max_secs is not None:
            limits.append(_Limit("duration in seconds", self.max_secs, _get_duration_seconds))
        return limits

    def evaluate(self, context: Context) -> Finding:
        reasons: list[str] = []

        def is_exceeded(limit: _Limit) -> bool:
            amount = limit.measure(context)
            if amount is None:
                raise Undecidable(f"the agent did not report its {limit.quantity}")
            actual = f"{amount:.10g}"
            if limit.is_cost and context.trace.usage.cost_estimated:
                actual += " (estimated)"
            if amount > limit.maximum:
                reasons.append(f"expected a {limit.quantity} of at most {limit.maximum:.10g}, got {actual}")
                return True
            if limit.counts_calls:
                context.require_complete_granted_calls()
            reasons.append(f"the {limit.quantity} is {actual}, within the limit of {limit.maximum:.10g}")
            return False

        if find_first(self._list_limits(), is_exceeded):
            return Finding(False, reasons[-1])
        return Finding(True, "; ".join(reasons))
