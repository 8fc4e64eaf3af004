"""Matching definitions and variant changes in model requests, and detecting refusals in responses."""

import json

import pytest
from support.fakes.scripted_model import ScriptedModel
from support.requirements import require_npm_programs

from trace_evals.contract import OfferedTool
from trace_evals.contract.inspection.losses import SentDefinition
from trace_evals.runner.agents.discovery.definitions import match_definitions
from trace_evals.runner.agents.discovery.tool_observer import ToolObserver
from trace_evals.runner.transcripts import Transcript
from trace_evals.runner.trial.call_log import McpCallLog

PREFIX = 'A "quoted" line.\n' * 20


@pytest.mark.parametrize(
    ("sent_text", "is_seen"), [(f"{PREFIX}New wording.", True), (PREFIX[:200], False), (f"{PREFIX}Old wording.", False)]
)
def test_variant_is_seen_only_if_a_request_contains_its_change(sent_text, is_seen):
    change = ({"description": f"{PREFIX}Old wording."}, {"description": f"{PREFIX}New wording."})
    call_log = McpCallLog(variant_seen=True, variant_changes=[change])
    observer = ToolObserver(call_log)
    payload = {"tools": [{"name": "price", "description": sent_text}]}
    observer.observe_request(payload, json.dumps(payload).encode())
    observer.record_observations(Transcript())
    assert call_log.variant_seen == is_seen


def test_colliding_names_are_matched_by_description():
    tools = [
        OfferedTool(server="s", name=name, description=f"About {name}", input_schema={}) for name in ("a.b", "a_b")
    ]
    assert list(match_definitions(tools, [SentDefinition("mcp__s__a_b", "About a.b")])) == [0]
    hashed = [SentDefinition("mcp__s__a_b_0123abcd", "About a_b"), SentDefinition("mcp__s__a_b_4567abcd", "About a.b")]
    assert match_definitions(tools, hashed) == {0: hashed[1], 1: hashed[0]}


class RefusingModel(ScriptedModel):
    def respond(self, request):
        status, headers, body = super().respond(request)
        return status, headers, body.replace(b'"end_turn"', b'"refusal"')


def test_refusal_has_the_same_verdict_for_each_agent(project):
    project.write_suite()
    with RefusingModel() as model:
        model.set_script("done")
        project.env |= model.env | {"PATH": require_npm_programs()}
        trials = project.run_suite("--agent", "builtin", "--agent", "claude-code").json["trials"]
    assert [(trial["verdict"], trial["attempt"], trial["reasons"]) for trial in trials] == [
        ("inconclusive", 1, ["the model refused the request (stop_reason: refusal)"])
    ] * 2
