"""Fixtures for running a suite with a scripted judge."""

import pytest
from support.fakes.scripted_judge import MODEL, ScriptedJudge

from trace_evals.tools import api


@pytest.fixture
def model(monkeypatch):
    """A scripted judge that serves every provider's base URL."""
    with ScriptedJudge() as scripted_judge:
        for name, value in scripted_judge.env.items():
            monkeypatch.setenv(name, value)
        yield scripted_judge


@pytest.fixture
def run_judged(project, model):
    """A function that runs and judges scenarios, and returns the trials. Other keywords are keys of the profile."""

    def run_judged(*scenarios, judges=(MODEL,), agent="echo done", judge=None, **profile):
        settings = {"retries": 0, "concurrency": 1, **(judge or {})}
        project.write_suite(*scenarios, agent=agent, judge=settings, **profile)
        return api.run(root=project.root, judges=judges, concurrency=1).summary.trials

    return run_judged
