"""Parsing of acceptance criteria from an intent."""

from trace_evals.review.models.intent import parse_criteria


def test_list_items_outside_code_blocks_become_numbered_criteria():
    intent = "Goal\n\n- [ ] one\n  continued\n* two\n\n---\n```\n- code\n```\n1. three\n-not an item\n- \n2) four"
    assert [(criterion.id, criterion.text) for criterion in parse_criteria(intent)] == [
        ("AC-1", "one continued"),
        ("AC-2", "two"),
        ("AC-3", "three"),
        ("AC-4", "four"),
    ]
