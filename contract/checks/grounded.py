"""The check that the numbers in an answer come from tool results."""

from pydantic import Field

from ..base import Amount, PositiveProportion
from ..errors import Undecidable
from ..json_values import as_text, quote_value
from ..parsing.claims import Claim, iter_claims
from ..parsing.normalization import NormalizedText
from ..parsing.number_index import NumberIndex
from ..parsing.numbers import to_decimal
from ..trace.models import ToolCall
from .answer import require_complete_answer
from .base import Check, Context, Finding, get_call_ids, register_check
from .call_filter import group_concurrent_calls


def get_source_calls(context: Context) -> list[ToolCall]:
    """Return the calls in `context` whose results can support an answer.

    The output of a script or a subagent is excluded, because the agent itself produced it.
    """
    return [call for call in context.credited if call.role not in ("delegate", "internal") and not call.refused]


def join_prompts(context: Context) -> str:
    """Return all user messages in the trace of `context`, or the scenario's prompt if none were recorded."""
    prompts = [step.text for step in context.trace.steps if step.kind == "prompt"]
    return "\n".join(prompts or [context.case.scenario.prompt])


def has_incomplete_result(call: ToolCall) -> bool:
    """Return whether the result of `call` was truncated or not recorded."""
    return call.cut or (call.is_error is False and call.output is None and call.structured is None)


def index_call_result(call: ToolCall) -> NumberIndex:
    """Return the numbers in the output, the standard error and the structured result of `call`."""
    return NumberIndex(call.output or "", call.stderr or "", as_text(call.structured))


def _index_results(calls: list[ToolCall]) -> NumberIndex:
    """Return the numbers in the results of `calls`, except those that only echo the agent's earlier or own input."""
    result_numbers = NumberIndex()
    earlier_input_numbers = NumberIndex()
    for group in group_concurrent_calls(calls):
        group_input_numbers = [NumberIndex(as_text(call.input)) for call in group]
        for call, input_numbers in zip(group, group_input_numbers, strict=True):
            result_numbers.add_index(index_call_result(call), exclude=[earlier_input_numbers, input_numbers])
        for input_numbers in group_input_numbers:
            earlier_input_numbers.add_index(input_numbers)
    return result_numbers


@register_check("answer.grounded")
class AnswerGrounded(Check):
    """Each number in the answer is a value in a tool result, or a correct rounding of one at the precision written."""

    min_digits: int = Field(default=4, ge=1, description="Numbers with fewer digits are ignored.")
    tolerance_pct: Amount | None = Field(
        default=None,
        description="The allowed relative difference, in percent. It replaces the rounding rule, so 0 requires exact "
        "values. Dates and phone numbers must always match exactly.",
    )
    min_fraction: PositiveProportion = Field(default=1, description="The proportion of numbers that must be found.")
    ignore_from_prompt: bool = Field(default=True, description="Ignore numbers that appear in the user's messages.")

    def evaluate(self, context: Context) -> Finding:
        answer = NormalizedText(require_complete_answer(context), ignore_case=False)
        calls = get_source_calls(context)
        claims = self._list_claims(answer.text, context, calls)
        if not claims:
            return Finding(True, f"the answer has no number of {self.min_digits} or more digits to verify")
        spans = sorted(answer.to_original_span(claim.start, claim.end) for claim in claims if not claim.is_supported)
        grounded_count = len(claims) - len(spans)
        ratio = f"{grounded_count} of {len(claims)}"
        if grounded_count / len(claims) >= self.min_fraction:
            return Finding(True, f"found {ratio} of the answer's numbers in tool results", get_call_ids(calls))
        ungrounded = quote_value([answer.original[start:end] for start, end in spans])
        context.require_complete_granted_calls()
        if any(map(has_incomplete_result, calls)):
            raise Undecidable(f"{ungrounded} may be in a tool result that was truncated or not recorded")
        expected = f"{self.min_fraction:.0%} of the answer's numbers to appear in tool results"
        return Finding(False, f"expected {expected}, got {ratio}; not found: {ungrounded}", answer_spans=spans)

    def _list_claims(self, answer: str, context: Context, calls: list[ToolCall]) -> list[Claim]:
        """Return the numbers in `answer` that require a source."""
        if not any(map(str.isdecimal, answer)):
            return []
        prompt_numbers = NumberIndex(join_prompts(context) if self.ignore_from_prompt else "")
        tolerance = None if self.tolerance_pct is None else to_decimal(self.tolerance_pct) / 100
        claims = iter_claims(answer, _index_results(calls), prompt_numbers, tolerance)
        return [claim for claim in claims if claim.digit_count >= self.min_digits]
