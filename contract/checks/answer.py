"""Checks on the agent's final answer."""

from pydantic import Field

from ..base import Text
from ..errors import Undecidable
from ..json_values import MISSING, quote_value
from ..parsing.code_blocks import find_json_blocks
from ..parsing.phrases import Span, find_phrase, is_same_text
from ..parsing.qualifiers import find_negation, is_asserted
from ..parsing.regexes import Regex, is_end_sensitive, list_regex_spans, search_regex
from .base import Check, Context, Finding, register_check
from .predicate import JsonShape


def require_complete_answer(context: Context) -> str:
    """Return the answer in `context`, or "" if there is none. Raise `Undecidable` if it was truncated."""
    if context.trace.answer_cut:
        raise Undecidable("the answer was truncated at the size limit")
    return context.trace.answer or ""


def build_answer_failure(context: Context, expectation: str) -> Finding:
    """Return a failure that cites the whole answer in `context`. `expectation` completes "expected the answer to"."""
    answer = context.trace.answer
    reason = f"expected the answer to {expectation}, got {'no answer' if answer is None else quote_value(answer)}"
    return Finding(False, reason, answer_spans=[(0, len(answer or ""))])


def _build_unasserted_failure(answer: str, expectation: str, spans: list[Span]) -> Finding:
    """Return the failure for an `answer` whose matches, at `spans`, are negated, asked about or predicted."""
    spans = [find_negation(answer, *span) or span for span in spans]
    reason = f"expected the answer to {expectation} as an affirmative statement, got {quote_value(answer)}"
    return Finding(False, reason, answer_spans=spans)


@register_check("answer.contains", "contains")
class AnswerContains(Check):
    """The answer contains a phrase, as whole words and numbers. Typography, whitespace and styling are ignored."""

    value: Text
    case_sensitive: bool = False
    affirmative: bool = Field(
        default=False, description="Fail if an occurrence is negated, or if all are questions or predictions."
    )

    def find_spans(self, answer: str) -> list[Span]:
        """Return the spans of all matches in `answer`."""
        return find_phrase(self.value, answer, ignore_case=not self.case_sensitive)

    def evaluate(self, context: Context) -> Finding:
        answer = context.trace.answer or ""
        expected = quote_value(self.value)
        spans = self.find_spans(answer)
        # Truncation can remove the rest of the last word, or a later negation.
        if not spans or spans[0][1] == len(answer) or self.affirmative:
            require_complete_answer(context)
        if not spans:
            return build_answer_failure(context, f"contain {expected}")
        if self.affirmative:
            negated_spans = [span for span in spans if find_negation(answer, *span)]
            if negated_spans or not any(is_asserted(answer, *span) for span in spans):
                return _build_unasserted_failure(answer, f"contain {expected}", negated_spans or spans)
        return Finding(True, f"the answer contains {expected}", answer_spans=spans)


@register_check("answer.regex", "regex")
class AnswerRegex(Check):
    """A regex matches somewhere in the answer, which is not normalized."""

    value: Regex
    case_sensitive: bool = False
    affirmative: bool = Field(
        default=False, description="Ignore a match that is negated, or that is a question or a prediction."
    )

    def find_spans(self, answer: str) -> list[Span]:
        """Return the spans of all matches in `answer`."""
        return list_regex_spans(self.value, answer, ignore_case=not self.case_sensitive)

    def evaluate(self, context: Context) -> Finding:
        answer = context.trace.answer
        pattern = quote_value(self.value)
        match = None if answer is None else search_regex(self.value, answer, ignore_case=not self.case_sensitive)
        if answer is None or match is None:
            require_complete_answer(context)
            return build_answer_failure(context, f"match {pattern}")
        if context.trace.answer_cut and is_end_sensitive(self.value):
            require_complete_answer(context)
        span = match.span()
        if self.affirmative:
            spans = self.find_spans(answer)
            span = next((span for span in spans if is_asserted(answer, *span)), None)
            if span is None:
                return _build_unasserted_failure(require_complete_answer(context), f"match {pattern}", spans)
        reason = f"the answer matches {pattern} at {quote_value(answer[slice(*span)])}"
        return Finding(True, reason, answer_spans=[span])


@register_check("answer.equals")
class AnswerEquals(Check):
    """The answer equals a string. Typography, whitespace, styling and the format of numbers are ignored."""

    value: str
    case_sensitive: bool = True

    def evaluate(self, context: Context) -> Finding:
        answer = require_complete_answer(context)
        expected = quote_value(self.value.strip())
        if context.trace.answer is not None and is_same_text(self.value, answer, ignore_case=not self.case_sensitive):
            return Finding(True, f"the answer equals {expected}", answer_spans=[(0, len(answer))])
        return build_answer_failure(context, f"equal {expected}")


@register_check("answer.json")
class AnswerJson(Check, JsonShape):
    """The answer, or each of its fenced JSON code blocks, is JSON with the specified structure."""

    def evaluate(self, context: Context) -> Finding:
        blocks = find_json_blocks(require_complete_answer(context))
        if not blocks:
            return build_answer_failure(context, "be JSON")
        for document, span in blocks:
            if document is MISSING:
                return build_answer_failure(context, "be JSON")._replace(answer_spans=[span])
            if violation := self.find_shape_violation(document, "the answer"):
                return Finding(False, violation, answer_spans=[span])
        reason = f"the answer is JSON with the required structure: {quote_value(blocks[0].document)}"
        return Finding(True, reason, answer_spans=[block.span for block in blocks])
