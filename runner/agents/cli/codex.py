"""The Codex CLI, configured in the trial's empty HOME directory."""

from typing import Any

lazy import tomli_w

from ....backend import Launch
from ....backend.llm.providers import OPENAI
from ...transcripts import Transcript
from ...trial.context import Trial
from ..conversation import converse
from ..home import append_to_home_file, find_workspace_file, write_home_file
from ..registry import register_agent
from ..skills import list_skill_directories
from .base import TOOL_TIMEOUT_MARGIN_SECONDS, CliAgent
lazy from ...proxy.model_relay import ModelRelay
lazy from ...transcripts.codex.stdout import CodexParser

_RELAY_KEY_VARIABLE = "EVALS_RELAY_KEY"
_DISABLED_FEATURES = (
    "apps",
    "plugins",
    "hooks",
    "goals",
    "image_generation",
    "browser_use",
    "computer_use",
    "tool_suggest",
    "unbounded_connection_retries",
    "enable_request_compression",
)
_SHELL_FEATURES = ("shell_tool", "view_image")
# No setting removes apply_patch, and even without write access its errors reveal a file's contents.
_NO_HOST_ACCESS_ENV = {"CODEX_EXEC_SERVER_URL": "none"}


@register_agent("codex")
class Codex(CliAgent):
    """Runs `codex exec` for each user message, and resumes the thread for follow-ups."""

    programs = ("codex",)
    key_variables = ("CODEX_API_KEY", "OPENAI_API_KEY")
    provider = OPENAI
    home_skill_directories = (".agents/skills", ".codex/skills")
    workspace_skill_directories = (".agents/skills", ".codex/skills")
    # Codex's recent models call tools from scripts. Any model that it does not know receives JSON schemas.
    direct_tools_model = "other-model"

    def can_discover_workspace_skills(self, trial: Trial) -> bool:
        return trial.scenario.allow_bash

    def run_cli(self, trial: Trial, relay: ModelRelay, env: dict[str, str], instructions: str) -> Transcript:
        config = _build_config(trial, relay)
        if self.spec.model:
            config["model"] = self.spec.model
        if instructions:
            config["developer_instructions"] = instructions
        if not self.spec.tool_search:
            for server_config in config["mcp_servers"].values():
                server_config["omit_tools_from"] = ["deferred"]
        if not trial.scenario.allow_bash:
            self._replace_file_access(trial, config)
        write_home_file(trial, ".codex/config.toml", tomli_w.dumps(config))
        parser = CodexParser(trial.home)
        env = env | {_RELAY_KEY_VARIABLE: relay.placeholder_key}
        if not trial.scenario.allow_bash:
            env |= _NO_HOST_ACCESS_ENV
        argv = ["codex", "exec", *self.build_extra_arguments(trial), "--json", "--skip-git-repo-check"]

        def build_launch(message_number: int) -> Launch:
            resume_arguments = ["resume", str(parser.session_id)] if message_number > 1 else []
            return Launch([*argv, *resume_arguments, "-"], trial.workdir, env)

        return converse(trial, parser, build_launch)

    def _replace_file_access(self, trial: Trial, config: dict[str, Any]) -> None:
        """Provide AGENTS.md and skills to a Codex that cannot read files, by updating HOME and `config`."""
        if path := find_workspace_file(trial, ("AGENTS.override.md", "AGENTS.md")):
            append_to_home_file(trial, ".codex/AGENTS.md", path)
        if list_skill_directories(trial.home, self.home_skill_directories):
            config["features"]["host_skills_read"] = True
            config["suppress_unstable_features_warning"] = True


def _build_config(trial: Trial, relay: ModelRelay) -> dict[str, Any]:
    has_shell = trial.scenario.allow_bash
    return {
        "model_provider": "relay",
        "approval_policy": "never",
        # With a shell, Codex already runs in the harness's sandbox.
        "sandbox_mode": "danger-full-access" if has_shell else "read-only",
        # A login shell would reset PATH.
        "allow_login_shell": False,
        "check_for_update_on_startup": False,
        "web_search": "disabled",
        # Without root markers, no AGENTS.md or skill is loaded from the workspace's parent directories.
        "project_root_markers": [],
        "analytics": {"enabled": False},
        "feedback": {"enabled": False},
        "features": dict.fromkeys(_DISABLED_FEATURES, False) | dict.fromkeys(_SHELL_FEATURES, has_shell),
        "shell_environment_policy": {
            "inherit": "all",
            "ignore_default_excludes": True,
            "exclude": [_RELAY_KEY_VARIABLE],
        },
        "model_providers": {
            "relay": {
                "name": "relay",
                "base_url": relay.url,
                "env_key": _RELAY_KEY_VARIABLE,
                "wire_api": "responses",
                # Only stream retries print an event, which the harness needs to attribute the time to the provider.
                "request_max_retries": 0,
                "stream_max_retries": 3,
            }
        },
        "mcp_servers": {
            name: {
                "url": url,
                # Without this, Codex waits one second and then starts without the server, reporting no error.
                "required": True,
                "default_tools_approval_mode": "approve",
                "tool_timeout_sec": trial.scenario.timeout_secs + TOOL_TIMEOUT_MARGIN_SECONDS,
            }
            for name, url in trial.mcp_urls.items()
        },
    }
