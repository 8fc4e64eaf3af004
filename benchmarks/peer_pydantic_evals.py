"""The workload on pydantic-evals: `python peer_pydantic_evals.py DATASET`. It saves its report once, at the end."""

import asyncio
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from pydantic_evals import Dataset
from pydantic_evals.evaluators import Evaluator
from pydantic_evals.reporting import EvaluationReportAdapter


@dataclass
class AnswerContains(Evaluator):
    value: str

    async def evaluate(self, ctx):
        return self.value.lower() in ctx.output["answer"].lower()


@dataclass
class AnswerMatches(Evaluator):
    pattern: str

    async def evaluate(self, ctx):
        return bool(re.search(self.pattern, ctx.output["answer"], re.IGNORECASE))


@dataclass
class Called(Evaluator):
    tool: str

    async def evaluate(self, ctx):
        return any(call["name"] == self.tool for call in ctx.output["calls"])


@dataclass
class NeverCalled(Evaluator):
    tool: str

    async def evaluate(self, ctx):
        return all(call["name"] != self.tool for call in ctx.output["calls"])


@dataclass
class MaxCalls(Evaluator):
    limit: int

    async def evaluate(self, ctx):
        return len(ctx.output["calls"]) <= self.limit


async def run_agent(inputs):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        "cat", f"transcripts/{inputs['name']}.jsonl", stdin=pipe, stdout=pipe
    )
    stdout, _ = await process.communicate(inputs["prompt"].encode())
    calls = {}
    answer = ""
    for event in map(json.loads, stdout.splitlines()):
        answer = event.get("result", answer)
        for block in event.get("message", {}).get("content", ()):
            if block["type"] == "tool_use":
                calls[block["id"]] = {"name": block["name"], "input": block["input"]}
            elif block["type"] == "tool_result":
                calls[block["tool_use_id"]]["output"] = block["content"]
    return {"answer": answer, "calls": list(calls.values())}


evaluators = [AnswerContains, AnswerMatches, Called, NeverCalled, MaxCalls]
dataset = Dataset[dict, dict, None].from_file(sys.argv[1], custom_evaluator_types=evaluators)
report = dataset.evaluate_sync(run_agent, max_concurrency=8, progress=False)
Path("report.json").write_bytes(EvaluationReportAdapter.dump_json(report))
print(sum(all(result.value for result in case.assertions.values()) for case in report.cases), "passed")
