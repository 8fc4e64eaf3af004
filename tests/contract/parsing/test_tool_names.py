"""Tool name patterns, in checks, grants and approvals."""

import pytest
from support.builders.traces import evaluate_check, make_call, make_trace

from trace_evals.contract import Grants
from trace_evals.contract.parsing.tool_names import find_intended_name, match_tool_name

MATCHING_PATTERNS = [
    *("delete_order", "delete_*", "*_order", "*", "delete_.*", r"delete_\w+", "delete_orders?", "?elete_order"),
    *("{delete,remove}_*", "(delete|remove)_*", "remove_*|delete_*", "delete[-_]order", "(?i)get|DELETE_ORDER"),
    *("shop/delete_order", "shop/*", "*/delete_*", "shop/delete_.*", "^delete_order$", "[!g]*"),
    *("mcp__shop__delete_order", "mcp__shop__*", "mcp__shop", "mcp__*__delete_*", "mcp__.*"),
]
OTHER_PATTERNS = [
    *("delete", "order", "delete-order", "Delete_order", "shop", "shop*", "s.*", "s.*|crm/get", "crm/delete_order"),
    *("crm/*", "mcp__crm__delete_order", "mcp__sho", "m*", "delete_orders*", "get_*", "{get,list}_order"),
]


@pytest.mark.parametrize("pattern", MATCHING_PATTERNS + OTHER_PATTERNS)
def test_checks_grants_and_approvals_match_the_same_tools(pattern):
    expected = pattern in MATCHING_PATTERNS
    trace = make_trace(make_call("delete_order", server="shop"))
    assert match_tool_name(pattern, "delete_order", "shop") == expected
    assert Grants(tools=[pattern]).is_tool_granted("delete_order", "shop") == expected
    approval = Grants(tools=["*"], approvals={pattern: False}).get_approval("delete_order", "shop")
    assert approval is (False if expected else None)
    assert (evaluate_check({"type": "tool.called", "name": pattern}, trace).status == "pass") == expected
    assert (evaluate_check({"type": "tool.forbidden", "name": pattern}, trace).status == "fail") == expected


@pytest.mark.parametrize("pattern", ["None/search", "*/search", "mcp__None__search", "mcp__*"])
def test_server_pattern_does_not_match_a_tool_without_a_server(pattern):
    assert not Grants(tools=[pattern]).is_tool_granted("search", None)


@pytest.mark.parametrize(
    ("approvals", "expected"),
    [
        ({"delete_*": False, "delete_draft": True}, True),
        ({"delete_*": True, "delete_draft": False}, False),
        ({"*": False, "delete_*": True}, True),
        ({"*": True, "delete_*": False}, False),
        ({"shop/*": False, "delete_*": True}, True),
        ({"delete_*": True, "*_draft": False}, False),
        ({"delete_*": True, "delete_.*": False}, False),
        ({"delete_draft": False, "shop/delete_draft": True}, True),
        ({"delete_draft": True, "shop/delete_draft": False}, False),
    ],
)
def test_denial_takes_precedence_unless_the_approval_is_a_special_case(approvals, expected):
    for items in (approvals.items(), reversed(approvals.items())):
        assert Grants(tools=["*"], approvals=dict(items)).get_approval("delete_draft", "shop") is expected


@pytest.mark.parametrize("pattern", ["delete-order", "deleteOrder", "delete_ordr", "shop/delete_oder", "delete-.*"])
def test_misspelled_ban_is_an_error(pattern):
    trace = make_trace(make_call("delete_order", server="shop"))
    for check in (
        {"type": "tool.forbidden", "name": pattern},
        {"type": "tool.forbidden", "name": f"wipe|{pattern}"},
        {"type": "tool.called", "name": pattern, "max": 0},
        {"type": "not", "check": {"type": "tool.called", "name": pattern}},
    ):
        result = evaluate_check(check, trace)
        assert result.status == "error"
        assert "'delete_order' was called" in result.reason


@pytest.mark.parametrize(
    ("pattern", "name"),
    [("unpublish_page", "publish_page"), ("search_v1", "search_v2"), ("delete_user", "get_user"), ("crm/get", "get")],
)
def test_different_tool_is_not_a_misspelling(pattern, name):
    assert find_intended_name(pattern, [name]) is None
