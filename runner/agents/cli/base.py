"""The base class of agent CLIs."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from ....backend import Suite, Task
from ....backend.llm.credentials import ProviderCredentials, find_credentials
from ....backend.llm.providers import Provider
from ...transcripts import Transcript
from ...trial.context import Trial
from ...trial.servers import expand_mapping
from ..base import Agent
from ..conversation import record_provider_timeout
from ..skills import build_extra_instructions, install_native_skills, list_skill_directories
lazy from ...proxy.model_relay import ModelRelay, open_model_relay
lazy from ..discovery.observer import RequestObserver

TOOL_TIMEOUT_MARGIN_SECONDS = 5
"""Added to the trial's timeout to get a CLI's own tool timeout, so that the harness's deadline always comes first."""


class CliAgent(Agent):
    """An agent CLI. Its model requests pass through the model relay, so its process never has the real API key."""

    provider: Provider
    home_skill_directories: ClassVar[tuple[str, ...]] = ()
    """Where the CLI discovers skills, relative to HOME. Agent skills are installed in the first."""
    workspace_skill_directories: ClassVar[tuple[str, ...]] = ()
    """Where the CLI discovers a project's skills, relative to the workspace."""
    direct_tools_model: ClassVar[str | None] = None
    """A model name for which the CLI presents tools differently than for its default model. It is also inspected."""

    def get_credentials(self, environ: Mapping[str, str]) -> ProviderCredentials | None:
        """Return the key and base URL from the agent's `env` or else from `environ`, or None if there is no key.

        The agent's `env` takes precedence so that two arms can use different accounts or endpoints.
        """
        return find_credentials(self.provider, self.key_variables, expand_mapping(self.spec.env, environ), environ)

    def problems(self, suite: Suite, tasks: Sequence[Task], environ: Mapping[str, str]) -> Iterable[str]:
        credentials = self.get_credentials(environ)
        return credentials.check_key() if credentials else ()

    def run(self, trial: Trial) -> Transcript:
        credentials = self.get_credentials(trial.run_context.environ)
        assert credentials, "the preflight check requires a key"
        agent_env = trial.expand_env(self.spec.env)
        env_without_keys = {name: value for name, value in agent_env.items() if name not in self.key_variables}
        observer = RequestObserver(trial, self._install_skills(trial))
        if self.spec.skill_loading == "inline":
            instructions = build_extra_instructions(trial, self.spec)
        else:
            instructions = trial.scenario.system_prompt or ""
        with open_model_relay(trial, credentials) as relay:
            relay.request_callbacks.append(observer.observe_request)
            transcript = self.run_cli(trial, relay, trial.env | env_without_keys, instructions)
        observer.record_observations(transcript)
        if self.spec.skill_loading == "inline" and self.spec.skills:
            # An inline skill is always in the request, so the agent has no decision to measure.
            transcript.loaded_skills = None
        record_provider_timeout(transcript, relay.idle_timer.idle_seconds, trial)
        if relay.is_exhausted and (transcript.fault is None or transcript.fault.kind == "provider"):
            # The CLI reports the relay's refusal as a provider error. It is the agent's failure and is not retried.
            transcript.ending = "max_turns"
            transcript.fault = None
            transcript.add_note("the agent and its subagents made more model requests than maxTurns allows")
        elif relay.refusal:
            transcript.record_refusal(relay.refusal)
        else:
            transcript.classify_provider_fault(relay.last_status_code)
        return transcript

    def _install_skills(self, trial: Trial) -> list[Path]:
        """Install the skills of `trial`, and return the directories of all that the CLI can discover."""
        if not self.home_skill_directories:
            return []
        workspace_skills = list_skill_directories(trial.workdir, self.workspace_skill_directories)
        skills_to_copy = [] if self.can_discover_workspace_skills(trial) else workspace_skills
        install_native_skills(trial, self.spec, self.home_skill_directories[0], skills_to_copy)
        return [*list_skill_directories(trial.home, self.home_skill_directories), *workspace_skills]

    def can_discover_workspace_skills(self, trial: Trial) -> bool:
        """Return whether the CLI finds the skills in the workspace of `trial`. If not, they are copied to HOME.

        A CLI's project discovery is disabled if it would also load the operator's files from parent directories.
        """
        return False

    def build_extra_arguments(self, trial: Trial) -> list[str]:
        """Return the agent's `args`, with the placeholders of `trial` filled in."""
        return [trial.fill_placeholders(argument) for argument in self.spec.args]

    def run_cli(self, trial: Trial, relay: ModelRelay, env: dict[str, str], instructions: str) -> Transcript:
        """Configure and run the CLI.

        Args:
            trial: The trial to run.
            relay: Provides the base URL and the placeholder key to give to the CLI.
            env: The environment of the CLI's process, without API keys.
            instructions: Text to append to the CLI's system prompt. It may be empty.
        """
        raise NotImplementedError
