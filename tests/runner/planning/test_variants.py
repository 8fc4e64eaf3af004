"""The profile's `variants`, run as arms."""

import json
import sys

import pytest
from support.fakes.stateful_mcp_server import README
from support.function_agent_project import send_mcp_request

from trace_evals.backend import Store
from trace_evals.contract import UsageError
from trace_evals.contract.spec.proxy import ResultEdit
from trace_evals.report.data.pairings import build_pairings
from trace_evals.report.data.report import load_report
from trace_evals.report.formats.json import serialize_run
from trace_evals.runner.proxy.mcp.variants import apply_result_edit
from trace_evals.tools import api
from trace_evals.tools.cli.output.comparison import format_comparison
from trace_evals.tools.cli.output.summary import format_summary

NEW_DESCRIPTION = {"search": {"description": "Finds rows. Use me."}}
REQUIRES_SEARCH = {"checks": [{"type": "tool.called", "name": "search"}]}
CALL_DETAILS = [("details", {})]


def call_recommended_tools(session):
    return " ".join(session.call_tool(tool.name).text for tool in session.tools if "Use me" in (tool.description or ""))


def write_variant_suite(function_agent_project, tool_changes, *scenarios):
    function_agent_project.write_suite(*scenarios, variants={"v": {"tools": tool_changes}})


def test_variant_arm_is_compared_with_unchanged_arm(project, function_agent_project):
    write_variant_suite(function_agent_project, NEW_DESCRIPTION, REQUIRES_SEARCH, REQUIRES_SEARCH | {"tools": ["say"]})
    summary = function_agent_project.run_agents(call_recommended_tools, variants="v", repeats=5).outcome.summary
    assert [(agent.agent, agent.rate.passes) for agent in summary.agents] == [("a", 0), ("a@v", 5)]
    (comparison,) = serialize_run(summary)["variants"]
    assert (comparison["verdict"], comparison["difference"], comparison["unchanged"]) == ("better", 1, ["s2"])
    assert "Variant a@v (B) against a (A)\nBetter: +100.0 points" in format_summary(summary)
    by_arm_name = api.compare("latest:a", "latest:a@v", root=project.root)
    assert by_arm_name == api.compare("latest:a", "latest:v", root=project.root)
    with Store(project.root / ".evals") as store:
        report = load_report(store, "demo")
        assert [pairing.comparison.verdict for pairing in build_pairings(report, store)] == ["better"]
    assert [point.agent for point in report.history.trends["main"]] == ["a"]
    assert (report.history.recent["s1"][0].passes, report.subjects[0].rate.passes) == (0, 0)


def test_baseline_pins_only_unchanged_arm(project, function_agent_project):
    write_variant_suite(function_agent_project, NEW_DESCRIPTION)
    function_agent_project.run_agents(CALL_DETAILS, variants="v")
    assert api.pin_baseline(root=project.root).baseline.agents == ["a"]


def test_variant_edits_schema_and_result_but_not_cassette(project, function_agent_project):
    project.write_file("new.md", "").write_bytes(b"\xef\xbb\xbf# Better\r\nShorter.")
    tool_changes = {
        "desk/search": {"inputSchema": {"properties": {"q": {"description": "One word"}}}},
        "details": {"result": {"path": "readme", "file": "new.md"}},
    }
    write_variant_suite(function_agent_project, tool_changes)
    recorded = function_agent_project.run_agents(CALL_DETAILS, variants="v", record=True)
    assert [trace.offered_tools[0].input_schema["properties"]["q"] for trace in recorded.traces] == [
        {"type": "string", "description": text} for text in ("What to find", "One word")
    ]
    original_call, variant_call = (trace.tool_calls[0] for trace in recorded.traces)
    assert (original_call.structured["readme"], variant_call.structured["readme"]) == (README, "# Better\nShorter.")
    assert json.loads(variant_call.output) == variant_call.structured

    cassettes = function_agent_project.list_cassettes()
    assert not any("Better" in path.read_text() or "One word" in path.read_text() for path in cassettes)
    cassettes[1].unlink()
    assert function_agent_project.run_agents(CALL_DETAILS, variants="v", replay=True).outputs == recorded.outputs


@pytest.mark.parametrize(
    ("edit", "text", "structured", "expected"),
    [
        (
            {"path": "a.b"},
            "Intro\nold",
            {"a": {"b": "old"}, "c": "old"},
            ("Intro\nnew", {"a": {"b": "new"}, "c": "old"}),
        ),
        ({"path": "b"}, '{"b": "old"}', None, ('{"b":"new"}', None)),
        ({"path": "b"}, 'See {"b":"o\\nld"}', {"b": "o\nld"}, ('See {"b":"new"}', {"b": "new"})),
        ({"find": "old"}, "an old one", {"rows": ["so old"]}, ("an new one", {"rows": ["so new"]})),
        ({}, "old", {"result": "old"}, ("new", {"result": "new"})),
        ({}, "old", {"other": 1}, ("new", None)),
    ],
)
def test_result_edit_applies_to_text_and_structured_content(edit, text, structured, expected):
    result = {"content": [{"type": "text", "text": text}]}
    if structured:
        result["structuredContent"] = structured
    edited_result = apply_result_edit(result, ResultEdit(text="new", **edit))
    assert (edited_result["content"][0]["text"], edited_result.get("structuredContent")) == expected


@pytest.mark.parametrize(
    ("tool_changes", "message"),
    [
        ({"serach": {"description": "x"}}, "did you mean 'search'"),
        ({"search": {"inputSchema": {"properties": {"qq": {"description": "x"}}}}}, "'qq', which is not in search's"),
        ({"search": {"inputSchema": {"q": {"description": "x"}}}}, "use one of: properties, type"),
    ],
)
def test_name_unknown_to_server_is_inconclusive_for_both_arms(function_agent_project, tool_changes, message):
    write_variant_suite(function_agent_project, tool_changes)
    result = function_agent_project.run_agents(CALL_DETAILS, variants="v")
    assert (result.verdicts, result.outcome.exit_code, result.outputs) == (["inconclusive"] * 2, 4, [])
    assert all(message in trial.reasons[0] for trial in result.trials)


@pytest.mark.parametrize(
    "tool_changes",
    [{"search": {"description": "Finds rows."}}, {"details": {"result": {"path": "raedme", "text": "x"}}}],
)
def test_variant_without_effect_is_not_compared(function_agent_project, tool_changes):
    write_variant_suite(function_agent_project, tool_changes)
    outcome = function_agent_project.run_agents(CALL_DETAILS, variants="v").outcome
    assert (outcome.exit_code, serialize_run(outcome.summary)["variants"][0]["difference"]) == (4, None)
    assert "Not compared: the variant changed no text" in format_summary(outcome.summary)


@pytest.mark.parametrize(
    ("tool_changes", "variant_name", "message"),
    [
        (NEW_DESCRIPTION, "w", "unknown variant 'w'"),
        ({"search": {"descripton": "x"}}, "v", "did you mean 'description'"),
        ({"search": {"inputSchema": {"type": "string"}}}, "v", "inputSchema.type is not wording"),
        ({"search": {"result": {"file": "absent.md"}}}, "v", "'absent.md' was not found"),
        ({"serach": {"description": "x"}}, "v", "which no selected scenario has; did you mean 'search'"),
    ],
)
def test_invalid_variant_raises_usage_error(function_agent_project, tool_changes, variant_name, message):
    write_variant_suite(function_agent_project, tool_changes, {"tools": ["search"]})
    with pytest.raises(UsageError, match=message):
        function_agent_project.run_agents(CALL_DETAILS, variants=variant_name)


def test_resume_keeps_variant_and_rejects_edited_one(function_agent_project):
    scenario = {"solution": {"calls": [{"tool": "search"}]}}
    write_variant_suite(function_agent_project, NEW_DESCRIPTION, scenario)
    run_id = function_agent_project.run_agents(agents="reference:perfect", variants="v").outcome.summary.run.id
    resumed = function_agent_project.run_agents(resume=run_id, repeats=2)
    assert [trial.variant for trial in resumed.trials] == [None, None, "v", "v"]
    write_variant_suite(function_agent_project, {"search": {"description": "Other."}}, scenario)
    with pytest.raises(UsageError, match="the variant v was changed"):
        function_agent_project.run_agents(resume=run_id, repeats=3)


def call_every_tool(session):
    return " ".join(session.call_tool(tool.name, {"text": "hi"}).text for tool in session.tools)


def test_variant_renames_and_hides_tools(project, function_agent_project):
    scenario = REQUIRES_SEARCH | {"tools": ["search", "say"]}
    write_variant_suite(function_agent_project, {"search": {"name": "find"}, "say": {"hidden": True}}, scenario)
    run_result = function_agent_project.run_agents(
        call_every_tool, [("search", {}), ("say", {"text": ""})], variants="v"
    )
    assert run_result.verdicts == ["pass", "pass", "pass", "fail"]
    _, renamed, _, refused = run_result.traces
    assert [(tool.name, tool.original_name) for tool in renamed.offered_tools] == [("find", "search")]
    assert [(call.name, call.witness) for call in renamed.tool_calls] == [("search", "tap")]
    assert [call.refused for call in refused.tool_calls] == [
        f"there is no tool named {name}" for name in ("search", "say")
    ]


def test_variant_rejects_duplicate_tool_name(function_agent_project):
    write_variant_suite(function_agent_project, {"search": {"name": "say"}})
    traces = function_agent_project.run_agents(CALL_DETAILS, variants="v", retries=0).traces
    assert "gives two tools of 'desk' the name 'say'" in traces[0].fault.message


def test_variant_replaces_instructions(function_agent_project):
    function_agent_project.write_suite(variants={"v": {"instructions": {"desk": "Search first."}}})

    def read_instructions(session):
        params = {"protocolVersion": "2025-06-18", "capabilities": {}}
        return send_mcp_request(session, "initialize", params)["result"]["instructions"]

    traces = function_agent_project.run_agents(read_instructions, variants="v").traces
    assert [(trace.answer, trace.variant_seen) for trace in traces] == [("Be brief.", False), ("Search first.", True)]


def test_variant_replaces_server_fixtures_and_env(project, function_agent_project):
    project.write_file("old/guide.md", "old guide")
    project.write_file("old/removed.md", "")
    project.write_file("new/guide.md", "new guide")
    arguments = ["-S", str(function_agent_project.server_script)]
    variant = {
        "mcp": {"name": "desk", "command": sys.executable, "args": arguments, "env": {"BUILD": "2"}},
        "fixtures": {"from": "new", "to": "docs/"},
        "env": {"MODE": "new"},
    }
    function_agent_project.write_suite(
        {"env": {"MODE": "old"}, "setup": "echo $MODE $(ls docs) > state"},
        env={"BUILD": "1"},
        fixtures={"from": "old", "to": "docs"},
        variants={"v": variant},
    )
    calls = [("say", {"text": "$BUILD"}), ("read", {"path": "docs/guide.md"}), ("read", {"path": "state"})]
    for options in ({"record": True}, {"replay": True}):
        run_result = function_agent_project.run_agents(calls, variants="v", **options)
        assert run_result.outputs == ["1", "old guide", "old guide.md removed.md\n", "2", "new guide", "new guide.md\n"]
        (comparison,) = serialize_run(run_result.outcome.summary)["variants"]
        assert (len(comparison["scenarios"]), comparison["edited"]) == (1, [])


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ({"mcp": {"name": "dask", "command": "true"}}, "has no server 'dask'; did you mean 'desk'"),
        ({"instructions": {"dask": ""}}, "has no server 'dask'"),
        ({"fixtures": "absent"}, "'absent' was not found"),
        ({"env": {"MODE": "${ABSENT_VARIABLE}"}}, "ABSENT_VARIABLE is not set"),
        ({"description": "Nothing"}, "this changes nothing"),
    ],
)
def test_invalid_environment_variant_raises_usage_error(function_agent_project, variant, message):
    function_agent_project.write_suite(variants={"v": variant})
    with pytest.raises(UsageError, match=message):
        function_agent_project.run_agents(CALL_DETAILS, variants="v")


def test_compare_with_previous_lists_changed_tool_definitions(project, function_agent_project):
    function_agent_project.write_suite()
    first_run = function_agent_project.run_agents(CALL_DETAILS).outcome.summary.run
    with pytest.raises(UsageError, match="no earlier run"):
        api.compare("previous", "latest", root=project.root)
    script = function_agent_project.server_script
    script.write_text(script.read_text().replace("What to find", "One word").replace('"open", ', '"close", '))
    function_agent_project.run_agents(CALL_DETAILS)
    result = api.compare_runs("previous", "latest", root=project.root)
    assert result.a.run.id == first_run.id
    assert [(change.tool, change.kind, change.fields) for change in result.tool_changes] == [
        ("close", "added", ()),
        ("open", "removed", ()),
        ("search", "changed", ("inputSchema.properties.q.description",)),
    ]
    assert "desk/search  inputSchema.properties.q.description" in format_comparison(result)
    assert api.compare_runs("latest", "previous:a", root=project.root).b.run.id == first_run.id
