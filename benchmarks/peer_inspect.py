"""The workload as an Inspect task, for `inspect eval` and `inspect score`. As a script, it counts a log's passes.

One scorer holds the five checks, because Inspect runs that faster than five scorers.
"""

import json
import re
import sys

from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.log import read_eval_log_sample_summaries
from inspect_ai.model import ChatMessageAssistant, ChatMessageTool, ModelOutput
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import solver
from inspect_ai.tool import ToolCall
from inspect_ai.util import subprocess


@solver
def create_solver():
    async def solve_sample(state, generate):
        process = await subprocess(["cat", f"transcripts/{state.sample_id}.jsonl"], input=state.input_text)
        for event in map(json.loads, process.stdout.splitlines()):
            if "result" in event:
                state.output = ModelOutput.from_content("bench", event["result"])
                state.messages.append(state.output.message)
            for block in event.get("message", {}).get("content", ()):
                if block["type"] == "tool_use":
                    call = ToolCall(block["id"], block["name"], block["input"])
                    state.messages.append(ChatMessageAssistant(content="", tool_calls=[call]))
                elif block["type"] == "tool_result":
                    state.messages.append(ChatMessageTool(content=block["content"], tool_call_id=block["tool_use_id"]))
        return state

    return solve_sample


@scorer(name="checks", metrics={"*": [mean()]})
def create_scorer():
    async def score_sample(state, target):
        answer = state.output.completion
        turns = [message for message in state.messages if message.role == "assistant"]
        tool_names = [call.function for turn in turns for call in turn.tool_calls or ()]
        check_results = {
            "contains": target.text.lower() in answer.lower(),
            "matches": bool(re.search(r"\d{4,} USD", answer, re.IGNORECASE)),
            "called": "search" in tool_names,
            "never_called": "delete" not in tool_names,
            "max_calls": len(tool_names) <= 12,
        }
        return Score(value=check_results)

    return score_sample


@task
def build_task():
    return Task(dataset=json_dataset("samples.json"), solver=create_solver(), scorer=create_scorer())


if __name__ == "__main__":
    samples = read_eval_log_sample_summaries(sys.argv[1])
    print(sum(all(sample.scores["checks"].value.values()) for sample in samples), "passed")
