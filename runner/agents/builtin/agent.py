"""The `builtin` agent kind."""

from collections.abc import Iterable, Mapping, Sequence

from ....backend import Suite, Task
from ....backend.llm.providers import PROVIDERS
from ....backend.llm.selection import check_model, resolve_endpoint
from ...transcripts import Transcript, TranscriptParser
from ...trial.context import Trial
from ...trial.servers import expand_mapping
from ..base import Agent
from ..conversation import Conversation, record_provider_timeout
from ..registry import register_agent
from ..skills import build_extra_instructions
lazy from ..model_client import TrialModelClient
lazy from .tool_loop import ToolLoop
lazy from .tools import Toolset

_SYSTEM_PROMPT = (
    "You are an agent that carries out the user's task with the tools that you are given. "
    "When you are done, or need something from the user, reply without calling a tool."
)
_KEY_VARIABLES = {name for provider in PROVIDERS.values() for name in provider.key_variables}


@register_agent("builtin")
class BuiltinAgent(Agent):
    """Runs any supported model in a loop with the scenario's MCP tools and, if granted, a shell."""

    def problems(self, suite: Suite, tasks: Sequence[Task], environ: Mapping[str, str]) -> Iterable[str]:
        return check_model(self.spec.model, self._merge_environment(environ))

    def run(self, trial: Trial) -> Transcript:
        system_prompt = "\n\n".join(filter(None, [_SYSTEM_PROMPT, build_extra_instructions(trial, self.spec)]))
        conversation = Conversation(trial, TranscriptParser())
        endpoint = resolve_endpoint(self.spec.model, self._merge_environment(trial.run_context.environ))
        agent_env = trial.expand_env(self.spec.env)
        shell_env = trial.env | {name: value for name, value in agent_env.items() if name not in _KEY_VARIABLES}
        # The first trial also imports pydantic-ai here, which must not count toward the agent's timeout.
        with conversation.pause_deadline():
            toolset = Toolset(trial, conversation.parser, shell_env)
            client = TrialModelClient(trial, endpoint)
            loop = ToolLoop(conversation, client, toolset, system_prompt)
        transcript = loop.run_conversation()
        record_provider_timeout(transcript, client.idle_seconds, trial)
        return transcript

    def _merge_environment(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Override `environ` with the agent's `env`, so that two arms can use different accounts or endpoints."""
        return {**environ, **expand_mapping(self.spec.env, environ)}
