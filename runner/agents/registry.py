"""The registry of agent kinds. Built-in agents and plug-ins register in the same way."""

import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence

from ...backend import Suite, Task
from ...backend.llm.selection import get_default_model
from ...backend.system.environment import get_first_variable
from ...contract import AgentSpec, Profile, UsageError, suggest_name
from ..transcripts import Transcript
from ..trial.context import Trial
from .base import Agent
from .skills import install_skills, validate_skills

AGENT_KINDS: dict[str, type[Agent]] = {}


def register_agent[T: type[Agent]](kind: str) -> Callable[[T], T]:
    """Return a class decorator that makes an `Agent` subclass available as `--agent KIND`, where KIND is `kind`."""

    def register_class(agent_class: T) -> T:
        AGENT_KINDS[kind] = agent_class
        return agent_class

    return register_class


class _SkillInstaller(Agent):
    """A mixin for any agent that has agent skills, so that not even a plug-in can run without them."""

    def problems(self, suite: Suite, tasks: Sequence[Task], environ: Mapping[str, str]) -> Iterable[str]:
        return [*validate_skills(suite, self.spec), *super().problems(suite, tasks, environ)]

    def run(self, trial: Trial) -> Transcript:
        install_skills(trial, self.spec)
        return super().run(trial)


def create_agent(name: str, profile: Profile) -> Agent:
    """Create the agent for an `--agent` value.

    Args:
        name: The name of an agent in `profile`, or `KIND[:MODEL]`. Each `+SKILL` suffix adds an agent skill.
        profile: The suite's profile.

    Raises:
        UsageError: `name` is malformed or unknown.
    """
    profile_specs = {spec.name: spec for spec in profile.agents}
    # The name of an agent in the profile may itself contain `+`.
    matching_names = (spec_name for spec_name in profile_specs if f"{name}+".startswith(f"{spec_name}+"))
    base_name = max(matching_names, key=len, default=name.partition("+")[0])
    extra_skills = name[len(base_name) :].split("+")[1:]
    if not all(extra_skills):
        raise UsageError(f"the agent '{name}' has no skill name after a +; write KIND[:MODEL]+SKILL")
    spec = _resolve_spec(base_name, profile_specs)
    skills = list(dict.fromkeys([*spec.skills, *extra_skills]))
    agent_class = AGENT_KINDS[spec.kind]
    if skills:
        agent_class = type(agent_class.__name__, (_SkillInstaller, agent_class), {})
    skill_loading = spec.skill_loading or profile.skill_loading
    return agent_class(spec.model_copy(update={"name": name, "skills": skills, "skill_loading": skill_loading}))


def _resolve_spec(name: str, profile_specs: Mapping[str, AgentSpec]) -> AgentSpec:
    if name in profile_specs:
        return profile_specs[name]
    kind, _, model = name.partition(":")
    if kind in profile_specs and profile_specs[kind].kind != "command":
        return profile_specs[kind].model_copy(update={"model": model})
    if kind not in AGENT_KINDS or kind == "command":
        valid_names = {*profile_specs, *AGENT_KINDS, "reference:perfect", "reference:no-op"} - {"command", "reference"}
        raise UsageError(f"unknown agent '{name}'; {suggest_name(name, valid_names)}")
    return AgentSpec(name=name, kind=kind, model=model or None)


def get_default_agent_name(profile: Profile, environ: Mapping[str, str]) -> str | None:
    """Return the agent to use without `--agent`, or None if there is no candidate.

    In order of preference: the first agent in `profile`, an installed CLI that has a key in `environ`, and the
    built-in agent.
    """
    if profile.agents:
        return profile.agents[0].name
    kinds_with_key = [kind for kind, agent in AGENT_KINDS.items() if get_first_variable(environ, agent.key_variables)]
    for kind in kinds_with_key:
        if all(shutil.which(program, path=environ.get("PATH")) for program in AGENT_KINDS[kind].programs):
            return kind
    if model := get_default_model(environ):
        return f"builtin:{model}"
    # Only a CLI accepts the key that is set. The preflight check reports how to install that CLI.
    return kinds_with_key[0] if kinds_with_key else None
