"""Runs a temporary project's suite through the Python API, in the test's own process."""

import pytest

from trace_evals.runner.agents import model_client
from trace_evals.tools import api

from .fakes.chat_model import ChatModel


def set_environment(monkeypatch, variables):
    """Set the environment `variables` for the rest of the test."""
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def run_single_trial(project, agent=(), **options):
    """Run the suite of `project` with `agent` and the `options` of `api.run`. Return its only result and trace."""
    outcome = api.run(root=project.root, agents=agent, **{"retries": 0, "sandbox": "none", "live": True} | options)
    (result,) = outcome.summary.trials
    (trace,) = api.traces([result], root=project.root)
    return result, trace


@pytest.fixture
def chat(monkeypatch):
    """A scripted model that serves `openai/…`. Failed requests are retried without a delay."""
    monkeypatch.setattr(model_client, "RETRY_DELAYS_SECONDS", (0, 0))
    with ChatModel() as model:
        set_environment(monkeypatch, model.env)
        yield model
