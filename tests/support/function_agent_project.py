"""A project that runs function agents against the stateful MCP server, in the test's own process."""

import json
import shutil
import sys
from dataclasses import dataclass
from urllib.request import Request, urlopen

from trace_evals.runner.agents import FunctionAgent
from trace_evals.tools import api

from .fakes import stateful_mcp_server

DEFAULT_CHECKS = [{"type": "tool.called"}]


@dataclass
class RunResult:
    """The result of `api.run`, with the trace of each trial."""

    outcome: object
    traces: list

    @property
    def trials(self):
        return self.outcome.summary.trials

    @property
    def verdicts(self):
        return [trial.verdict for trial in self.trials]

    @property
    def outputs(self):
        """The output of every tool call, in all traces."""
        return [call.output for trace in self.traces for call in trace.tool_calls]


class FunctionAgentProject:
    """Wraps `project`, and gives it its own copy of the server script."""

    def __init__(self, project):
        self.project = project
        self.server_script = project.root / "mcp_server.py"
        shutil.copy(stateful_mcp_server.__file__, self.server_script)

    def write_suite(self, *scenarios, env=None, **profile):
        """Write a suite of `scenarios`. `env` is the server's environment, and `profile` overrides profile keys."""
        server = {"name": "desk", "command": sys.executable, "args": ["-S", str(self.server_script)], "env": env or {}}
        self.project.write_suite(
            *({"checks": DEFAULT_CHECKS} | scenario for scenario in scenarios or [{}]), **{"mcp": server} | profile
        )

    def remove_server(self):
        """Delete the server script, so that any attempt to start the server fails."""
        self.server_script.unlink()

    def list_cassettes(self):
        """Return the paths of the recorded cassettes, sorted."""
        return sorted((self.project.root / "cassettes").rglob("*.json"))

    def run_agents(self, *behaviors, **options):
        """Run the suite with the agents `a` and `b`, and the `options` of `api.run`.

        Each of `behaviors` defines one agent: a function of its `Session`, or a list of `(tool, input)` calls.
        """
        agents = [_create_agent(behavior, name) for name, behavior in zip("ab", behaviors, strict=False)]
        outcome = api.run(root=self.project.root, **{"agents": agents, "sandbox": "none"} | options)
        return RunResult(outcome, list(api.traces(outcome.summary.trials, root=self.project.root)))


def _create_agent(behavior, name):
    def run_agent(_, session):
        return (
            behavior(session) if callable(behavior) else " | ".join(session.call_tool(*call).text for call in behavior)
        )

    return FunctionAgent(run_agent, name=name, reports_calls=True)


def send_mcp_request(session, method, params=None):
    """Call `method` with `params` on the first MCP proxy of `session`, and return the complete JSON-RPC response."""
    message = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}).encode()
    headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    with urlopen(Request(next(iter(session.mcp_urls.values())), message, headers)) as response:
        return json.load(response)
