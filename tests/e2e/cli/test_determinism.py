"""Grading a trace always gives the same result."""

import json
import os
import subprocess
import sys

from support.builders.traces import (
    make_actor_run,
    make_call,
    make_shell_call,
    make_trace,
    make_unseen_call,
    make_workspace,
)

from trace_evals.contract import CHECK_TYPES, Grants, OfferedTool, SealedTrace

NAMES = ["alpha", "beta", "gamma", "delta", "epsilon"]
CHECKS = [
    {"type": "answer.contains", "value": "absent"},
    {"type": "answer.regex", "value": r"\d+"},
    {"type": "answer.equals", "value": "other"},
    {"type": "answer.json", "required": ["a"]},
    {"type": "answer.grounded"},
    {"type": "answer.cites", "min": 2},
    {"type": "subject.used", "allowOthers": ["one", "two"]},
    {"type": "tool.called", "name": "absent"},
    {"type": "tool.sequence", "calls": NAMES[::-1], "mode": "unordered"},
    {"type": "tool.result", "match": "all", "jsonSchema": {"type": "object", "required": NAMES}},
    {"type": "tool.schema"},
    {"type": "tool.forbidden", "name": ".*a"},
    {"type": "tool.permitted"},
    {"type": "tool.approved"},
    {"type": "command.ran", "pattern": "absent"},
    {"type": "command.last", "exitCode": 1},
    {"type": "workspace.file", "path": "*.txt", "contains": "absent"},
    {"type": "agent.took_part", "agents": NAMES},
    {"type": "budget", "maxToolCalls": 1},
    {"type": "apify.run", "minRuns": 9},
    {"type": "apify.input", "required": NAMES},
    {"type": "apify.items", "field": "name", "set": {"value": NAMES}},
    {"type": "any", "checks": [{"type": "not", "check": {"type": "tool.called"}}, {"type": "subject.used"}]},
]
GRADING_SCRIPT = """
import sys
from trace_evals.contract import Case, Profile, Scenario, SealedTrace
from trace_evals.contract import dump_canonical_json, grade_trace, hash_bytes, parse_json
body, checks = sys.stdin.buffer.read().splitlines()
for _ in range(10):
    scenario = Scenario.model_validate({"id": "s", "prompt": "Do it.", "checks": parse_json(checks)})
    case = Case(scenario, Profile(name="p"), "x")
    sealed = SealedTrace.from_stored(body, hash_bytes(body), "s")
    print(dump_canonical_json(grade_trace(sealed, case).to_data()).decode())
"""


def test_grading_is_byte_identical_across_processes_and_hash_seeds():
    schema = {"type": "object", "required": NAMES, "additionalProperties": False}
    calls = [
        make_call(name, {name: 1, "z": 2}, json.dumps({name: f"{name}-{index}00", "n": index * 1111}))
        for index, name in enumerate(NAMES)
    ]
    trace = make_trace(
        *calls,
        make_unseen_call("ghost"),
        make_shell_call("ls | wc -l", "3"),
        answer="gamma-200 and alpha-000 had 4,444, 7777, 8888 and 9999, unlike beta-100.",
        grants=Grants(tools=["alpha"], approvals=dict.fromkeys(NAMES, True)),
        offered_tools=[OfferedTool(server="srv", name=name, input_schema=schema) for name in NAMES],
        workspace=make_workspace({f"{name}.txt": name for name in NAMES}),
        actor_runs=[make_actor_run(f"acme/{name}", [{"name": name + "!"}]) for name in NAMES],
    )
    assert {check["type"] for check in CHECKS} <= set(CHECK_TYPES)
    stdin = SealedTrace.from_trace(trace).body + b"\n" + json.dumps(CHECKS).encode()
    gradings = []
    for seed in ("0", "1", "42", "4294967295", "random"):
        env = os.environ | {"PYTHONHASHSEED": seed}
        process = subprocess.run(
            [sys.executable, "-c", GRADING_SCRIPT], input=stdin, env=env, capture_output=True, check=True
        )
        gradings += process.stdout.splitlines()
    assert (len(gradings), len(set(gradings))) == (50, 1)
    assert [result["status"] for result in json.loads(gradings[0])["checks"]].count("error") == 0
