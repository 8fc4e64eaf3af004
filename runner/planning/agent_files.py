"""Hashes the project files that define an agent. A run can be resumed only while they are unchanged."""

from collections.abc import Sequence
from pathlib import Path

from ...backend import Suite
from ..agents import Agent
from ..agents.skills import find_skill_directory
from ..trial.command_paths import list_agent_commands
from .scripts import ScriptFinder


def hash_agent_files(suite: Suite, agents: Sequence[Agent]) -> dict[str, str]:
    """Return the hash of each skill and script that `agents` use, by its path relative to the root of `suite`."""
    finder = ScriptFinder(suite.root)
    paths: set[Path] = set()
    for agent in agents:
        names = (name for name in agent.spec.skills if name in suite.profile.agent_skills)
        paths.update(filter(None, (find_skill_directory(suite, name) for name in names)))
        paths |= finder.find_scripts(list_agent_commands(agent.spec))
    return finder.hash_files(paths)
