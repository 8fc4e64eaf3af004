"""The check that compares a trial with a reference run of the Actor."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, model_validator

from ..base import Amount, Count, JsonPath, NonEmptyList, PositiveProportion, Spec
from ..errors import Undecidable
from ..formatting.numbers import format_count
from ..json_values import as_text, is_present, lookup_path, quote_value
from ..parsing.claims import is_near_source
from ..parsing.normalization import NormalizedText
from ..parsing.number_index import NumberIndex
from ..parsing.numbers import find_numbers, to_decimal
from ..parsing.phrases import is_same_text
from ..parsing.regexes import Regex, search_regex
from ..trace.evidence import ActorRun
from .answer import build_answer_failure, require_complete_answer
from .apify import APIFY_COLLECTORS, ActorCheck, get_step_ids, require_all_items
from .base import Context, Finding, build_finding, find_violation, register_check
from .predicate import to_number

if TYPE_CHECKING:
    from ..spec.scenario import Case


class Overlap(Spec):
    """The minimum proportion of the reference items, identified by `keyField`, that the agent's runs must return."""

    key_field: JsonPath
    min: PositiveProportion = 0.5


class Compare(Spec):
    """One comparison with the reference run."""

    answer_regex: Regex | None = None
    field: JsonPath | None = None
    tolerance: Amount = 0.02
    item_index: Count = 0
    items_overlap: Overlap | None = None
    count_within_pct: Amount | None = None

    @model_validator(mode="after")
    def _require_one_comparison(self) -> Self:
        options = (self.answer_regex, self.items_overlap, self.count_within_pct)
        if sum(option is not None for option in options) != 1 or bool(self.answer_regex) != bool(self.field):
            raise ValueError("give exactly one of: answerRegex with field, itemsOverlap, countWithinPct")
        return self


@register_check("reference")
class Reference(ActorCheck):
    """The answer or the dataset items agree with the scenario's `reference` run."""

    usual_fix_areas = ("output-format", "agent-or-model")

    compare: NonEmptyList[Compare] = Field(
        description="`{answerRegex, field, tolerance: 0.02, itemIndex: 0}`, which uses the first group that matched; "
        "`{itemsOverlap: {keyField, min: 0.5}}`; or `{countWithinPct}`."
    )

    def get_required_collectors(self, case: Case) -> Iterable[str]:
        return (*APIFY_COLLECTORS, "apify-reference")

    def evaluate(self, context: Context) -> Finding:
        reference = context.trace.evidence.reference
        if reference is None:
            raise context.build_missing_evidence_error("a reference run")
        if reference.status != "SUCCEEDED" or not reference.items:
            items = format_count(reference.item_count or 0, "item")
            raise Undecidable(f"the reference run ended with status {reference.status} and {items}")

        failures: list[Finding] = []

        def check_comparison(comparison: Compare) -> str | None:
            if comparison.answer_regex:
                finding = _compare_answer(comparison, reference, context)
            else:
                finding = self.evaluate_datasets(
                    context,
                    lambda runs: build_finding(
                        _find_items_violation(comparison, reference, runs), "", get_step_ids(runs)
                    ),
                )
            if finding.passed:
                return None
            failures.append(finding)
            return finding.reason

        if find_violation(self.compare, check_comparison):
            return failures[-1]
        reason = f"{format_count(len(self.compare), 'comparison')} with the reference run passed"
        return Finding(True, reason, get_step_ids(context.trace.evidence.actor_runs or []))


def _compare_answer(comparison: Compare, reference: ActorRun, context: Context) -> Finding:
    answer = require_complete_answer(context)
    reference_item = lookup_path(reference.items, f"[{comparison.item_index}]")
    expected = lookup_path(reference_item, comparison.field or "")
    if not is_present(expected):
        raise Undecidable(f"item {comparison.item_index} of the reference run has no '{comparison.field}'")
    pattern = comparison.answer_regex or ""
    normalized = NormalizedText(answer, ignore_case=False)
    match = search_regex(pattern, answer, ignore_case=True)
    is_normalized = match is None
    match = match or search_regex(pattern, normalized.text, ignore_case=True)
    if match is None:
        return build_answer_failure(context, f"match {quote_value(pattern)}")
    group = next((index for index, text in enumerate(match.groups(), 1) if text is not None), 0)
    span = match.span(group)
    if _is_equivalent(expected, match.string, span, comparison.tolerance):
        return Finding(True, "")
    reason = (
        f"expected '{comparison.field}' to agree with the reference value {quote_value(expected)}, "
        f"got {quote_value(match[group])}"
    )
    return Finding(False, reason, answer_spans=[normalized.to_original_span(*span) if is_normalized else span])


def _is_equivalent(expected: Any, answer: str, span: tuple[int, int], tolerance: float) -> bool:
    """Compare the `span` of `answer` with `expected`: as a number within the relative `tolerance`, or else as text."""
    start, end = span
    expected_number = to_number(expected)
    is_code = isinstance(expected, str) and expected.isdecimal() and expected.startswith("0")
    if expected_number is None or is_code:
        return is_same_text(as_text(expected), answer[start:end], ignore_case=True)
    # The regex may capture only part of a number, such as the "859" of "1 742 859" or the "1.7" of "1.7 million".
    number = next((number for number in find_numbers(answer) if number.start < end and start < number.end), None)
    source = NumberIndex(as_text(expected_number))
    return number is not None and is_near_source(answer, number, source, to_decimal(tolerance))


def _find_items_violation(comparison: Compare, reference: ActorRun, runs: list[ActorRun]) -> str | None:
    if comparison.items_overlap:
        return _find_overlap_violation(comparison.items_overlap, reference, runs)
    return _find_count_violation(comparison.count_within_pct or 0, reference, runs)


def _collect_keys(items: list[Any], key_field: str) -> set[str]:
    return {as_text(key) for item in items if is_present(key := lookup_path(item, key_field))}


def _find_overlap_violation(overlap: Overlap, reference: ActorRun, runs: list[ActorRun]) -> str | None:
    expected_keys = _collect_keys(require_all_items(reference), overlap.key_field)
    if not expected_keys:
        raise Undecidable(f"no item of the reference run has '{overlap.key_field}'")
    items = [item for run in runs for item in require_all_items(run)]
    common_keys = expected_keys & _collect_keys(items, overlap.key_field)
    if len(common_keys) / len(expected_keys) >= overlap.min:
        return None
    if any(run.items_projected for run in runs):
        raise Undecidable(f"'{overlap.key_field}' may not be among the recorded fields of the items")
    expected = f"at least {overlap.min:.0%} of the reference's {format_count(len(expected_keys), 'item')}"
    return f"expected {expected}, got {len(common_keys):,}"


def _find_count_violation(tolerance_percent: float, reference: ActorRun, runs: list[ActorRun]) -> str | None:
    if reference.item_count is None or any(run.item_count is None for run in runs):
        raise Undecidable("the number of items that a run produced was not recorded")
    item_count = sum(run.item_count or 0 for run in runs)
    if abs(item_count - reference.item_count) * 100 <= reference.item_count * tolerance_percent:
        return None
    expected = f"within {tolerance_percent:g}% of the reference's {format_count(reference.item_count, 'item')}"
    return f"expected a count {expected}, got {item_count:,}"
