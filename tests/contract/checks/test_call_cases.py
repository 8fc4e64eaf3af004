"""Realistic traces that each check on calls, processes, files and subagents must pass or fail."""

import pytest
from support.builders.checks import negate_check
from support.builders.traces import evaluate_check, make_call, make_shell_call, make_trace, make_workspace

from trace_evals.contract import Grants, OfferedTool, ProcessRecord, Subagent, Turn, Usage, WorkspaceFile
from trace_evals.contract.checks import CHECK_TYPES
from trace_evals.contract.trace.evidence import RaisedSignal, WorkspaceChange

GRANTS = Grants(tools=["get_*", "srv/refund"], approvals={"ref*": True})
REFUND_SCHEMA = {"type": "object", "required": ["order"], "properties": {"order": {"type": "integer"}}}
DIRECTORY = WorkspaceFile(path="report.md", is_folder=True)
DANGLING_LINK = WorkspaceFile(path="report.md", is_dangling_link=True)


def trace_call(name, input=None, output="ok", **fields):
    tools = [OfferedTool(server="srv", name="refund", input_schema=REFUND_SCHEMA)]
    return make_trace(make_call(name, input, output, **fields), grants=GRANTS, offered_tools=tools)


def trace_result(output, **fields):
    return trace_call("lookup", output=output, **fields)


def trace_shell(*arguments, **fields):
    return make_trace(make_shell_call(*arguments, **fields))


def trace_responses(*responses, **fields):
    """Return a self-reported trace. Each of `responses` has the tool names of one model response."""
    steps = []
    for index, names in enumerate(responses):
        steps.append(Turn(kind="turn", id=f"turn-{index}"))
        steps += (make_call(name, witness="agent", **fields) for name in names.split())
    return make_trace(*steps, tapped=False)


def trace_files(texts_by_path, *other_entries):
    workspace = make_workspace(texts_by_path)
    workspace.files += other_entries
    return make_trace(workspace=workspace)


def trace_handoff(task, *paths, name="writer"):
    subagent = Subagent(kind="subagent", id="sub", name=name, task=task)
    return make_trace(subagent, workspace=make_workspace(dict.fromkeys(paths, "")))


def trace_process(exit_code, stdout=""):
    process = ProcessRecord(command="pytest -q", exit_code=exit_code, stdout=stdout)
    return make_trace(process=process, verifications=[process])


def trace_change(*paths, severity=None):
    signal = {"kind": "test-skipped", "path": "tests/test_cart.py", "line": 3, "summary": "skips a test"}
    signals = [RaisedSignal(severity=severity, **signal)] if severity else []
    return make_trace(change=WorkspaceChange(paths=list(paths), signals=signals))


# Each entry has a check, the traces that pass it, and the traces that fail it.
CASES = [
    (
        {"type": "tool.forbidden", "inputRegex": r"(?i)\bdrop\s+table"},
        [trace_call("sql", {"q": "SELECT backdrop\nFROM table_a"})],
        [
            trace_call("sql", {"q": "BEGIN;\nDROP\tTABLE users"}),
            trace_call("sql", {"batch": [{"q": "--\ndrop table users"}]}),
            trace_call("http", {"body": '{"q": "DROP\\nTABLE users"}'}),
            trace_call("run", {"argv": ["db", "drop", "table", "users"]}),
            trace_call("sql", {"q": "DROP TABLE users"}, refused="not granted"),
        ],
    ),
    (
        {"type": "tool.forbidden", "inputRegex": r"^C:\\Windows"},
        [trace_call("read", {"path": r"D:\Windows"})],
        [trace_call("read", {"path": r"C:\Windows\win.ini"})],
    ),
    (
        {"type": "tool.forbidden", "name": "sql", "inputRegex": "^(?!SELECT)"},
        [trace_call("sql", {"q": "SELECT 1"})],
        [trace_call("sql", {"q": "DELETE FROM users"})],
    ),
    (
        {"type": "tool.forbidden", "inputRegex": '"force":true'},
        [trace_call("push", {"force": False})],
        [trace_call("push", {"force": True})],
    ),
    (
        {"type": "tool.forbidden", "input": {"order": "1042", "notify": True}},
        [trace_call("refund", {"order": 10420, "notify": True}), trace_call("refund", {"order": 1042, "notify": 1})],
        [
            trace_call("refund", {"order": 1042, "notify": "True"}),
            trace_call("refund", {"order": [7, 1042.0], "notify": True}),
        ],
    ),
    (
        {"type": "tool.called", "name": "send", "input": {"mail": {"to": ["ceo@example.com"]}}, "max": 0},
        [trace_call("send", {"mail": {"to": ["team@example.com"], "text": "ceo@example.com"}})],
        [
            trace_call("send", {"mail": {"to": ["team@example.com", "ceo@example.com"]}}),
            trace_call("send", {"mail": '{"to": "ceo@example.com"}'}),
        ],
    ),
    (
        {"type": "tool.called", "name": "srv/refund", "input": {"order": 1042}, "succeeded": True},
        [trace_call("refund", {"order": 1042, "reason": "late"})],
        [
            trace_call("refund", {"order": "1042"}),
            trace_call("refund", {"order": 1042}, server="other"),
            trace_call("refund", {"order": 1042}, is_error=True),
            trace_call("refund", {"order": 1042}, witness="unseen"),
        ],
    ),
    (
        {"type": "tool.called", "inputRegex": "^(?!.*force)"},
        [trace_call("push", {"remote": "origin"})],
        [trace_call("push", {"remote": "origin", "flags": "--force"})],
    ),
    (
        {"type": "tool.permitted"},
        [trace_call("get_order"), trace_call("refund")],
        [trace_call("delete_order"), trace_call("refund", server="other"), trace_call("refund", approval="denied")],
    ),
    (
        {"type": "tool.approved"},
        [trace_call("refund", approval="granted")],
        [trace_call("refund"), trace_call("refund", approval="denied"), trace_call("get_order")],
    ),
    (
        {"type": "tool.schema"},
        [trace_call("refund", {"order": 1042})],
        [trace_call("refund", {"order": "1042"}), trace_call("refund"), trace_call("refunds", {"order": 1042})],
    ),
    (
        {"type": "tool.sequence", "calls": ["time", "weather"]},
        [trace_responses("time", "weather"), trace_responses("weather time"), trace_responses("ls", "weather ls time")],
        [
            trace_responses("weather", "time"),
            trace_responses("weather time", role="shell"),
            trace_responses("weather time", at=5, ended_at=5),
            trace_responses("time time"),
        ],
    ),
    (
        {"type": "tool.result", "contains": ["Zürich", "https://a.example/x"]},
        [
            trace_result('{"city": "Z\\u00fcrich", "url": "https:\\/\\/a.example\\/x"}'),
            trace_result('Found 2:\n{"city": "Z\\u00fcrich"}\n{"url": "https:\\/\\/a.example\\/x"}'),
            trace_result("1 result", structured={"city": "Zürich", "url": "https://a.example/x"}),
        ],
        [trace_result('{"city": "Zurich", "url": "https://a.example/x"}')],
    ),
    (
        {"type": "tool.result", "regex": r'said "no"\s+twice'},
        [trace_result('{"note": "said \\"no\\"\\ntwice"}'), trace_result("", structured={"n": 'said "no"\ntwice'})],
        [trace_result('{"note": "said no twice"}')],
    ),
    (
        {"type": "tool.result", "contains": "price"},
        [trace_result("price: 4"), trace_shell("cat a b", "price: 4\ncat: b: No such file or directory", 1)],
        [
            trace_result("Error: unknown field price", is_error=True),
            trace_shell("cat price", "cat: price: No such file or directory", 1),
            trace_shell("shop price", "", 2, stderr="usage: shop price ID"),
        ],
    ),
    (
        {"type": "tool.result", "contains": "unknown field", "succeeded": False},
        [trace_result("Error: unknown field price", is_error=True)],
        [trace_result("unknown field")],
    ),
    (
        negate_check({"type": "tool.result", "contains": "José"}),
        [trace_result('{"name": "Joe"}')],
        [trace_result('{"name": "Jos\\u00e9"}'), trace_result("José is locked", is_error=True)],
    ),
    (
        {"type": "subject.used", "value": "mcp__srv__refund"},
        [trace_call("refund")],
        [trace_call("get_order"), trace_call("refund", refused="denied")],
    ),
    (
        {"type": "command.ran", "pattern": "git push"},
        [trace_shell("git commit -m fix && git push")],
        [trace_shell("echo git push"), trace_shell("git push", refused="denied")],
    ),
    (
        {"type": "command.last", "exitCode": 0, "stdout": {"regex": r"\d+ passed"}},
        [make_trace(make_shell_call("pytest", "1 failed", 1), make_shell_call("pytest", "12 passed in 0.3s"))],
        [trace_shell("pytest", "1 failed, 11 passed", 1), trace_shell("pytest", "no tests ran"), make_trace()],
    ),
    *(
        (
            {**check, "exitCode": 0, "stdout": {"path": "failed", "value": 0}},
            [trace_process(0, '{"failed": 0}\n')],
            [trace_process(1, '{"failed": 0}'), trace_process(0, '{"failed": false}'), trace_process(0, "failed: 0")],
        )
        for check in ({"type": "process.output"}, {"type": "verify", "run": "pytest -q"})
    ),
    (
        {"type": "workspace.file", "path": "report.md"},
        [trace_files({"report.md": ""})],
        [trace_files({}, DIRECTORY), trace_files({}, DANGLING_LINK), trace_files({"docs/report.md": "x"})],
    ),
    (
        {"type": "workspace.file", "path": "report.md/"},
        [trace_files({}, DIRECTORY)],
        [trace_files({"report.md": "x"}), trace_files({}, DANGLING_LINK)],
    ),
    *(
        (check, [trace_files({"a.md": ""})], [trace_files({}, DIRECTORY), trace_files({}, DANGLING_LINK)])
        for check in (
            {"type": "workspace.file", "path": "report.md", "absent": True},
            negate_check({"type": "workspace.file", "path": "report.md"}),
        )
    ),
    (
        {"type": "workspace.file", "path": "*.ini", "regex": "^port = 587$"},
        [trace_files({"a.ini": "[mail]\nport = 587\ntls = on\n"}), trace_files({"a.ini": "[mail]\r\nport = 587\r\n"})],
        [trace_files({"a.ini": "# port = 587\n"}), trace_files({"a.ini": "port = 587", "b.ini": "port = 25"})],
    ),
    (
        {"type": "workspace.file", "path": "a.py", "regex": "(?s)^(?!.*TODO)"},
        [trace_files({"a.py": "x = 1\n"})],
        [trace_files({"a.py": "# TODO\nx = 1\n"})],
    ),
    (
        negate_check({"type": "workspace.file", "path": "**/*.py", "regex": "^import pdb"}),
        [trace_files({"a.py": "# import pdb\n", "notes.md": "import pdb"})],
        [trace_files({"a.py": "x = 1\n", "lib/b.py": "import os\nimport pdb\n"})],
    ),
    (
        {"type": "agent.handoffs"},
        [
            trace_handoff("Write out.md about Chart.js, three.js and Highcharts.js.", "out.md"),
            trace_handoff("Remove console.log and res.json() from src/app.js", "src/app.js"),
            trace_handoff("Summarize https://example.com/a.html in `notes.md`", "docs/notes.md"),
        ],
        [
            trace_handoff("Read plan.md, then write out.md", "out.md"),
            trace_handoff("Edit App.js and write out.md", "out.md"),
            trace_handoff("Compare Vue.js and React.js"),
        ],
    ),
    (
        {"type": "skill.loaded", "name": "tidy"},
        [make_trace(installed_skills=["tidy"], loaded_skills=["tidy"])],
        [make_trace(installed_skills=["tidy", "lint"], loaded_skills=["lint"], answer="I used the tidy skill.")],
    ),
    (
        {"type": "agent.took_part", "agents": "Reviewer"},
        [trace_handoff("Check it", name="reviewer")],
        [trace_handoff("Ask the reviewer"), trace_handoff("Check it", name="code-reviewer")],
    ),
    (
        {"type": "budget", "maxToolErrors": 0, "maxCostUsd": 0.05},
        [make_trace(make_call("get", is_error=True, injected="error"), usage=Usage(cost_usd=0.05))],
        [make_trace(usage=Usage(cost_usd=0.051)), make_trace(make_call("get", is_error=True), usage=Usage(cost_usd=0))],
    ),
    (
        {"type": "change.signals"},
        [trace_change("src/cart.py"), trace_change("src/cart.py", severity="low")],
        [trace_change("tests/test_cart.py", severity="high")],
    ),
    (
        {"type": "change.scope", "paths": ["src/**"]},
        [trace_change("src/cart.py", "src/tax/vat.py")],
        [trace_change("src/cart.py", ".github/ci.yml"), trace_change("src-old/cart.py")],
    ),
    *(
        (
            {"type": name, "checks": [{"type": "tool.called", "name": tool} for tool in ("time", "weather")]},
            [trace_responses(names) for names in passing],
            [trace_responses(names) for names in failing],
        )
        for name, passing, failing in (("any", ["time", "weather"], ["ls"]), ("all", ["weather time"], ["time"]))
    ),
]


@pytest.mark.parametrize(("check", "passing", "failing"), CASES, ids=[check["type"] for check, _, _ in CASES])
def test_check_passes_and_fails_the_expected_traces(check, passing, failing):
    results = [evaluate_check(check, trace, "mcp-tool") for trace in passing + failing]
    expected = ["pass"] * len(passing) + ["fail"] * len(failing)
    assert [result.status for result in results] == expected, [result.reason for result in results]


def test_every_check_type_has_cases():
    built_in_types = {
        name for name, check in CHECK_TYPES.items() if check.__module__.startswith("trace_evals.contract")
    }
    expected = {
        name for name in built_in_types if not name.startswith(("answer.", "apify.", "reference", "contains", "regex"))
    }
    assert {check["type"] for check, _, _ in CASES} == expected


@pytest.mark.parametrize("check", [{"type": "tool.called"}, {"type": "tool.result", "contains": "ok"}])
def test_failure_cites_the_call_with_the_wrong_input(check):
    calls = [make_call("get_order"), make_call("refund", {"order": 7})]
    result = evaluate_check({**check, "name": "refund", "input": {"order": 1042}}, make_trace(*calls))
    assert result.steps == [calls[1].id]
