"""The fake Apify server, and rehearsals against it."""

import json
import re

import anyio
import pytest
from mcp import Client, MCPError
from support.agent_clis import CLAUDE_AND_CODEX, build_agent_flags
from support.fakes.scripted_model import McpCall
from support.run_inspection import get_mcp_calls

from trace_evals.runner.apify.fake_server import FakeApifyServer

PROFILE_ACTOR = "apify/instagram-profile-scraper"
MAPS_ACTOR = "compass/crawler-google-places"
REHEARSAL_FLAGS = ("--suite", "store-actors", "--rehearse")


@pytest.fixture(scope="module")
def call_tool():
    """A function that calls a tool of one shared server, and returns the result or the protocol error."""
    fake_server = FakeApifyServer()

    async def call_async(tool_name, arguments):
        async with Client(fake_server.server) as client:
            try:
                return await client.call_tool(tool_name, arguments)
            except MCPError as error:
                return error

    return lambda tool_name, **arguments: anyio.run(call_async, tool_name, arguments)


def search_actors(call_tool, **arguments):
    return [actor["fullName"] for actor in call_tool("search-actors", **arguments).structured_content["actors"]]


def test_search_ranks_best_match_first_and_paginates(call_tool):
    names = search_actors(call_tool, keywords="Instagram profiles")
    assert names[0] == PROFILE_ACTOR
    assert any("instagram" in name for name in names[1:])
    assert search_actors(call_tool, keywords="Instagram profiles", offset=1, limit=1) == names[1:2]
    assert search_actors(call_tool, keywords="zeppelin") == []


@pytest.mark.parametrize("actor_input", [{}, {"usernames": "nasa"}])
def test_input_is_validated_against_actor_schema(call_tool, actor_input):
    result = call_tool("call-actor", actor=PROFILE_ACTOR, input=actor_input)
    assert result.is_error
    assert "usernames" in result.content[0].text


@pytest.mark.parametrize(
    ("tool_name", "arguments"),
    [
        ("fetch-actor-details", {"actor": "no/such"}),
        ("get-actor-run", {"runId": "x"}),
        ("get-dataset-items", {"datasetId": "x"}),
    ],
)
def test_unknown_resource_is_tool_error(call_tool, tool_name, arguments):
    result = call_tool(tool_name, **arguments)
    assert result.is_error
    assert "not found" in result.content[0].text


def test_invalid_arguments_are_protocol_error(call_tool):
    assert call_tool("call-actor", actor=PROFILE_ACTOR).code == -32602


def test_run_respects_item_limit_and_dataset_is_paginated(call_tool):
    actor_input = {"searchStringsArray": ["books"], "maxCrawledPlacesPerSearch": 3}
    run = call_tool("call-actor", actor=MAPS_ACTOR.replace("/", "~"), input=actor_input).structured_content
    assert (run["actorName"], run["status"]) == (MAPS_ACTOR, "SUCCEEDED")
    dataset_id = run["storages"]["datasets"]["default"]["id"]
    page = call_tool("get-dataset-items", datasetId=dataset_id, offset=1, limit=5, fields="title").structured_content
    assert (page["totalItemCount"], [list(item) for item in page["items"]]) == (3, [["title"]] * 2)


@pytest.mark.parametrize(
    ("agent_flags", "exit_code", "pass_count"), [([], 0, 24), (["--agent", "reference:no-op"], 1, 0)]
)
def test_rehearsal_needs_no_key_or_program(project, agent_flags, exit_code, pass_count):
    project.env["PATH"] = str(project.root)
    result = project.run_suite(*REHEARSAL_FLAGS, *agent_flags)
    assert (result.exit_code, result.json["rehearsal"]) == (exit_code, True)
    assert result.json["counts"] == {"pass": pass_count, "fail": 24 - pass_count, "wrong-subject": 0, "inconclusive": 0}


def test_agent_clis_rehearse_without_calling_apify(project, model, apify, call_tool):
    wrong_actor = "apify/instagram-post-scraper"
    schema = call_tool("fetch-actor-details", actor=wrong_actor).structured_content["inputSchema"]
    valid_input = {
        key: ["x"] if schema["properties"][key]["type"] == "array" else "x" for key in schema.get("required", ())
    }

    def read_items(history):
        return McpCall("apify", "get-dataset-items", {"datasetId": re.search(r"datasetId=(\w+)", history)[1]})

    def build_answer(history):
        return f"Monterey Bay Aquarium has {re.findall(r'followersCount[^0-9,]+([0-9]+)', history)[-1]} followers."

    correct_input = {"actor": PROFILE_ACTOR, "input": {"usernames": ["montereybayaquarium"]}}
    model.set_script(McpCall("apify", "call-actor", {"actor": wrong_actor, "input": valid_input}), "It is large.")
    model.set_script(McpCall("apify", "call-actor", correct_input), read_items, build_answer, trigger=PROFILE_ACTOR)
    result = project.run_suite(*REHEARSAL_FLAGS, "--subject", PROFILE_ACTOR, *build_agent_flags(CLAUDE_AND_CODEX))
    assert result.verdicts == ["wrong-subject"] * 2 + ["pass"] * 2, json.dumps(result.json["trials"])
    assert all(trace["rehearsal"] and get_mcp_calls(trace)[0]["witness"] == "tap" for trace in project.read_traces())
    assert apify.requests == [], "a rehearsal must not call Apify, even if a token is set"
