"""The answers that the `negated-answer` mutation produces, and the documented examples that must reject them."""

import re

import pytest
import yaml
from support.builders.checks import make_answer_trace
from support.builders.traces import evaluate_check, make_call, make_case
from support.requirements import REPOSITORY

from trace_evals.runner.audit.negation import negate_answer
from trace_evals.runner.audit.sample import PassingSample


@pytest.mark.parametrize(
    ("value", "answer", "expected"),
    [
        ("delivered", "Order 1042 has been delivered.", "Order 1042 has not been delivered."),
        ("delivered", "I checked, and it was **delivered**.", "I checked, and it was not **delivered**."),
        ("1200", "The channel has 1,200 subscribers.", "The channel does not have 1,200 subscribers."),
        ("TRK-4821", "Tracking code: TRK-4821", "Tracking code: not TRK-4821"),
        ("status: shipped", "Status: shipped", "Status: not shipped"),
        ("refunded", "It can't be refunded.", "It can be refunded."),
        ("not found", "The order was not found.", "The order was found."),
        ("yes", "Yes, it is in stock.", "no, it is in stock."),
        ("sent", "A is sent. B is sent.", "A is not sent. B is not sent."),
        ("delivered", '{"status": "delivered"}', '{"status": "delivered"}'),
    ],
)
def test_statement_that_check_matches_is_negated(value, answer, expected):
    case = make_case({"type": "answer.contains", "value": value})
    assert negate_answer(PassingSample(make_answer_trace(answer), case, None)) == expected


def test_cited_value_is_negated_if_no_check_matches_text():
    trace = make_answer_trace("The customer is Margin Notes.", make_call("get", output='{"name": "Margin Notes"}'))
    sample = PassingSample(trace, make_case({"type": "answer.cites"}), None)
    assert negate_answer(sample) == "The customer is not Margin Notes."


@pytest.mark.parametrize(
    ("page", "answer"),
    [
        ("README.md", "Order 1042 has been delivered."),
        ("docs/guides/first-suite.md", "The tracking code is TRK-4821."),
        ("docs/guides/python.md", "Hello, Ada."),
        ("docs/guides/tool-traffic.md", "Tea is $12.50."),
        ("docs/guides/writing-scenarios.md", "The refund was 12,50 €."),
        ("docs/reference/suites.md", "The refund was $12.50."),
    ],
)
def test_documented_example_rejects_negated_answer(page, answer):
    text = (REPOSITORY / page).read_text(encoding="utf-8")
    examples = re.findall(r"^```yaml\n((?:#.*\n|subject:.*\n)*scenarios:(?s:.*?))^```", text, re.MULTILINE)
    (scenario,) = yaml.safe_load(examples[0])["scenarios"]
    checks = [check for check in scenario["checks"] if check["type"] in ("answer.contains", "answer.regex")]
    negated_answer = negate_answer(PassingSample(make_answer_trace(answer), make_case(*checks), None))
    assert [evaluate_check(check, make_answer_trace(answer)).status for check in checks] == ["pass"]
    assert [evaluate_check(check, make_answer_trace(negated_answer)).status for check in checks] == ["fail"]
