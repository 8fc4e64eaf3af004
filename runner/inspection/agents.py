"""Select the agent CLIs to inspect."""

import shutil
from collections.abc import Mapping, Sequence

from ...backend import Suite
from ...contract import UsageError
from ..agents.cli.base import CliAgent
from ..agents.registry import AGENT_KINDS, create_agent
from ..agents.skills import find_skill_directory, validate_skills
from ..planning.install_hints import get_install_hint


def select_agents(suite: Suite, names: Sequence[str], environ: Mapping[str, str]) -> tuple[list[CliAgent], list[str]]:
    """Create the agent CLIs `names`, or else all that are installed, with the agent skills of `suite`.

    Returns:
        The agents, and the kinds that were skipped because their program is not on the PATH of `environ`.

    Raises:
        UsageError: One of `names` is not an installed agent CLI, or has an invalid skill.
    """
    agents: list[CliAgent] = []
    missing_kinds: list[str] = []
    cli_kinds = [kind for kind, agent_class in AGENT_KINDS.items() if issubclass(agent_class, CliAgent)]
    for name in dict.fromkeys(names or cli_kinds):
        agent = create_agent(name, suite.profile)
        if not isinstance(agent, CliAgent):
            if names:
                raise UsageError(f"--agent {name} is not an agent CLI; use one of {', '.join(cli_kinds)}")
            continue
        program = next((item for item in agent.programs if not shutil.which(item, path=environ.get("PATH"))), None)
        if program and names:
            raise UsageError(f"--agent {name}: '{program}' was not found; {get_install_hint(program)}")
        if program:
            missing_kinds.append(name)
            continue
        if not hasattr(agent, "provider"):
            raise UsageError(*agent.problems(suite, suite.tasks, environ))
        agents.append(_add_skills(suite, agent))
        if agent.direct_tools_model and not agent.spec.model:
            direct_agent = _add_skills(suite, agent)
            direct_agent.name = f"{name}:{agent.direct_tools_model}"
            direct_agent.spec.model = agent.direct_tools_model
            agents.append(direct_agent)
    return agents, missing_kinds


def _add_skills(suite: Suite, agent: CliAgent) -> CliAgent:
    """Return a copy of `agent` that has its own skills, or else all the existing agent skills of `suite`."""
    skills = agent.spec.skills or [name for name in suite.profile.agent_skills if find_skill_directory(suite, name)]
    spec = agent.spec.model_copy(update={"skills": skills})
    if errors := list(validate_skills(suite, spec)):
        raise UsageError(*errors)
    return type(agent)(spec)
