"""Fixtures for tests that run the real agent CLIs in a sandbox."""

import pytest
from support.fakes.scripted_model import ScriptedModel
from support.requirements import require_npm_programs


@pytest.fixture
def model(project):
    """A scripted model, with the agent CLIs from `tests/programs` on PATH and configured to use it."""
    with ScriptedModel() as scripted_model:
        project.env |= scripted_model.env | {"PATH": require_npm_programs()}
        yield scripted_model
