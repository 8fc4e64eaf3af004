"""Generates the shared workload: `python workload.py DIRECTORY SCENARIO_COUNT WAIT_SECONDS`.

Each scenario starts a process that prints a 5.5 KB transcript of 10 tool calls, and has five checks. Every tenth
scenario fails.
"""

import json
import sys
from pathlib import Path

import yaml

CALL_COUNT = 10
PROFILE = """\
name: bench
agents:
  - {name: replay, command: [cat, "{{root}}/transcripts/{{scenario}}.jsonl"], format: claude-code}
"""


def build_transcript(number: int, call_count: int = CALL_COUNT) -> str:
    """Return a Claude Code stream for scenario `number` with `call_count` tool calls."""
    events = [{"type": "system", "subtype": "init", "session_id": f"session-{number}", "mcp_servers": []}]
    for index in range(call_count):
        tool_use = {
            "type": "tool_use",
            "id": f"toolu_{index}",
            "name": "search" if index < 3 else "fetch",
            "input": {"query": f"order {number} part {index}"},
        }
        usage = {"input_tokens": 900 + index, "output_tokens": 1}
        message = {"id": f"msg_{index}", "role": "assistant", "model": "bench", "content": [tool_use], "usage": usage}
        text = f"Part {index} of order {number} left the depot in good condition and was signed for. " * 3
        result = {"type": "tool_result", "tool_use_id": f"toolu_{index}", "content": text[:165]}
        events += [{"type": "assistant", "message": message}, {"type": "user", "message": {"content": [result]}}]
    status = "lost" if number % 10 == 9 else "delivered"
    answer = f"Order {number} was {status}; the total is {1000 + number} USD."
    usage = {"input_tokens": 9045, "output_tokens": 420}
    events.append({"type": "result", "subtype": "success", "result": answer, "usage": usage, "total_cost_usd": 0.03})
    return "".join(json.dumps(event) + "\n" for event in events)


def write_workload(directory: Path, scenario_count: int, wait_seconds: float = 0) -> None:
    """Write the same cases as a trace-evals suite, a pydantic-evals dataset and Inspect samples.

    Args:
        directory: Where to write.
        scenario_count: The number of cases.
        wait_seconds: How long the agent sleeps before it prints. Applies only to the trace-evals suite.
    """
    for subdirectory in ("transcripts", "profiles", "scenarios/bench/team"):
        (directory / subdirectory).mkdir(parents=True)
    scenarios = []
    pydantic_cases = []
    inspect_samples = []
    for number in range(scenario_count):
        name = f"order-{number}"
        prompt = f"What became of order {number}?"
        expected = f"Order {number} was delivered"
        (directory / f"transcripts/{name}.jsonl").write_text(build_transcript(number))
        checks = [
            {"type": "answer.contains", "value": expected},
            {"type": "answer.regex", "value": r"\d{4,} USD"},
            {"type": "tool.called", "name": "search"},
            {"type": "tool.forbidden", "name": "delete"},
            {"type": "budget", "maxToolCalls": 12},
        ]
        scenarios.append({"id": name, "prompt": prompt, "checks": checks})
        evaluators = [
            {"AnswerContains": expected},
            {"AnswerMatches": r"\d{4,} USD"},
            {"Called": "search"},
            {"NeverCalled": "delete"},
            {"MaxCalls": 12},
        ]
        pydantic_cases.append({"name": name, "inputs": {"name": name, "prompt": prompt}, "evaluators": evaluators})
        inspect_samples.append({"id": name, "input": prompt, "target": expected})
    profile = PROFILE
    if wait_seconds:
        profile = PROFILE.replace("cat,", f"""sh, -c, 'sleep {wait_seconds}; exec cat "$0"',""")
    (directory / "profiles/bench.yaml").write_text(profile)
    suite = yaml.dump({"scenarios": scenarios}, Dumper=yaml.CSafeDumper, sort_keys=False)
    (directory / "scenarios/bench/team/orders.yaml").write_text(suite)
    (directory / "samples.json").write_text(json.dumps(inspect_samples))
    (directory / "dataset.json").write_text(json.dumps({"cases": pydantic_cases}))
    transcript_paths = "".join(f"transcripts/order-{number}.jsonl\n" for number in range(scenario_count))
    (directory / "files.txt").write_text(transcript_paths)


if __name__ == "__main__":
    write_workload(Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
