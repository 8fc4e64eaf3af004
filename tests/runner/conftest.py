"""Fake services for the runner's tests."""

import pytest
from support.fakes.apify_api import FakeApifyApi
from support.fakes.mcp_servers import SERVER_TOKEN, HttpMcpServer
from support.fakes.scripted_model import ScriptedModel
from support.function_agent_project import FunctionAgentProject
from support.requirements import require_npm_programs


@pytest.fixture
def model(project):
    """A scripted model. The project has the real agent CLIs on PATH, with their base URLs set to it."""
    with ScriptedModel() as scripted_model:
        project.env |= scripted_model.env | {"PATH": require_npm_programs()}
        yield scripted_model


@pytest.fixture
def apify(project):
    """A fake Apify API that the project is configured to use."""
    with FakeApifyApi() as api:
        project.env |= api.env
        yield api


@pytest.fixture
def http_server(project):
    """An HTTP MCP server, with its token in the project's SERVER_TOKEN variable."""
    with HttpMcpServer() as server:
        project.env["SERVER_TOKEN"] = SERVER_TOKEN
        yield server


@pytest.fixture
def function_agent_project(project):
    """A project that runs function agents against the stateful MCP server."""
    return FunctionAgentProject(project)
