"""The Langfuse workload on the SDK: `python peer_langfuse_sdk.py DATASET SESSION [SPANS]`.

With SPANS, it sends that many spans in one burst and runs no experiment.
"""

import asyncio
import json
import sys

from langfuse import Evaluation, Langfuse, propagate_attributes

client = Langfuse()
dataset = sys.argv[1]
session = sys.argv[2]


async def run_task(*, item, **_):
    path = f"transcripts/{item.metadata['scenario']}.jsonl"
    process = await asyncio.create_subprocess_exec("cat", path, stdout=asyncio.subprocess.PIPE)
    events = [json.loads(line) for line in (await process.communicate())[0].splitlines()]
    with propagate_attributes(session_id=session), client.start_as_current_observation(name="agent", as_type="agent"):
        for event in events[1:]:
            kind = {"assistant": "generation", "user": "tool"}.get(event["type"], "span")
            client.start_observation(name=event["type"], as_type=kind, output=event.get("message", event)).end()
    return events[-1]["result"]


def compute_scores(*, output, **_):
    return [Evaluation(name=f"score-{number}", value=float("delivered" in output)) for number in range(5)]


if len(sys.argv) > 3:
    with propagate_attributes(session_id=session), client.start_as_current_observation(name="agent", as_type="agent"):
        for number in range(int(sys.argv[3])):
            client.start_observation(name="fetch", as_type="tool", input={"part": number}).end()
else:
    client.get_dataset(dataset).run_experiment(
        name=session, task=run_task, evaluators=[compute_scores], max_concurrency=8
    )
client.flush()
