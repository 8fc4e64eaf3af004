"""The OpenCode CLI, configured in the trial's empty HOME directory."""

import json
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ....backend import Launch, Suite, Task
from ....backend.llm.providers import ANTHROPIC, GOOGLE, OPENAI, Provider
from ....contract import AgentSpec
from ...transcripts import Transcript
from ...trial.context import Trial
from ..conversation import converse
from ..home import find_workspace_file, write_home_file
from ..registry import register_agent
from .base import TOOL_TIMEOUT_MARGIN_SECONDS, CliAgent
lazy from ...proxy.model_relay import ModelRelay
lazy from ...transcripts.opencode import OpenCodeParser
lazy from .relay_monitor import RelayMonitor


class _ProviderConfig(NamedTuple):
    """How OpenCode connects to one provider."""

    provider: Provider
    key_variables: tuple[str, ...]
    base_path: str
    """The path that OpenCode expects at the end of the base URL."""


_PROVIDER_CONFIGS = {
    "anthropic": _ProviderConfig(ANTHROPIC, ("ANTHROPIC_API_KEY",), "/v1"),
    "openai": _ProviderConfig(OPENAI, ("OPENAI_API_KEY",), ""),
    "google": _ProviderConfig(GOOGLE, ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "/v1beta"),
}
_DEFAULT_ENV = {
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_FREE_MODELS": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
    "OPENCODE_DISABLE_CLAUDE_CODE": "1",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",
}
# `task` is excluded, because stdout omits a subagent's calls.
_SHELL_PERMISSIONS = ("bash", "read", "edit", "external_directory")
_RIPGREP_PERMISSIONS = ("glob", "grep")
# OpenCode exits without waiting for a full pipe to drain. This is the largest capacity that Linux allows by default.
_STDOUT_PIPE_BYTES = 2**20
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_VERSION_TIMEOUT_SECONDS = 60
_CONFIG_DIRECTORY = ".config/opencode"
_RIPGREP_CACHE_PATH = ".cache/opencode/bin/rg"


@register_agent("opencode")
class OpenCode(CliAgent):
    """Runs `opencode run` for each user message. The model is `PROVIDER[/MODEL]`, by default `anthropic`."""

    programs = ("opencode",)
    home_skill_directories = (f"{_CONFIG_DIRECTORY}/skills",)
    workspace_skill_directories = (".claude/skills", ".agents/skills", ".opencode/skill", ".opencode/skills")

    def __init__(self, spec: AgentSpec) -> None:
        super().__init__(spec)
        self._provider_name, _, self._model_name = (spec.model or "anthropic").partition("/")
        if config := _PROVIDER_CONFIGS.get(self._provider_name):
            self.provider = config.provider
            self.key_variables = config.key_variables

    def problems(self, suite: Suite, tasks: Sequence[Task], environ: Mapping[str, str]) -> Iterable[str]:
        if self._provider_name not in _PROVIDER_CONFIGS:
            providers = ", ".join(_PROVIDER_CONFIGS)
            return [f"invalid model '{self.spec.model}'; write PROVIDER/MODEL, where PROVIDER is one of {providers}"]
        return super().problems(suite, tasks, environ)

    def run_cli(self, trial: Trial, relay: ModelRelay, env: dict[str, str], instructions: str) -> Transcript:
        parser = OpenCodeParser()
        monitor = RelayMonitor(relay, parser, trial.call_log.offered_tools)
        _prevent_plugin_download(trial)
        _prevent_ripgrep_download(trial)
        version = trial.run_context.get_or_create("OpenCode version", lambda: _read_version(trial, env))
        is_version_1 = version.startswith(("0.", "1."))
        config = self._build_config(trial, relay) | {"permission": _build_permissions(trial, env)}
        if not is_version_1:
            # By default OpenCode 2 calls MCP tools from a script, and does not print their results.
            config["mcp"] = {name: server | {"codemode": False} for name, server in config["mcp"].items()}
            # It does not wait for its MCP servers, but lists its tools again when it retries a request.
            relay.should_defer = monitor.should_defer_request
        # Project discovery is disabled, because it would also load the files in the workspace's parent directories.
        project_instructions = find_workspace_file(trial, ("AGENTS.md", "CLAUDE.md"))
        instruction_paths = [str(project_instructions)] if project_instructions else []
        if instructions:
            instruction_paths.append(write_home_file(trial, ".evals-instructions.md", instructions))
        config["instructions"] = instruction_paths
        config_path = write_home_file(trial, ".evals-opencode.json", json.dumps(config))
        env = _DEFAULT_ENV | env | {"OPENCODE_CONFIG": config_path}
        # Without --title, OpenCode makes an extra model request to generate one.
        argv = ["opencode", "run", "--format", "json", "--thinking", "--title", "task"]
        # OpenCode 2 has no --pure, and without --standalone it starts a background service.
        argv.append("--pure" if is_version_1 else "--standalone")
        argv += self.build_extra_arguments(trial)

        def build_launch(message_number: int) -> Launch:
            monitor.begin_process()
            resume_arguments = ["--session", str(parser.session_id)] if message_number > 1 else []
            return Launch([*argv, *resume_arguments], trial.workdir, env, stdout_pipe_bytes=_STDOUT_PIPE_BYTES)

        transcript = converse(trial, parser, build_launch)
        monitor.record_missing_servers()
        transcript.agent_version = version or transcript.agent_version
        return transcript

    def _build_config(self, trial: Trial, relay: ModelRelay) -> dict[str, Any]:
        base_url = relay.url + _PROVIDER_CONFIGS[self._provider_name].base_path
        options = {"baseURL": base_url, "apiKey": relay.placeholder_key}
        # Declaring the model lets OpenCode use one that is newer than its built-in list.
        models: dict[str, Any] = {self._model_name: {}} if self._model_name else {}
        timeout_ms = int(trial.scenario.timeout_secs * 1000) + TOOL_TIMEOUT_MARGIN_SECONDS * 1000
        config: dict[str, Any] = {
            "autoupdate": False,
            "snapshot": False,
            "formatter": False,
            "lsp": False,
            "share": "disabled",
            "enabled_providers": [self._provider_name],
            "provider": {self._provider_name: {"options": options, "models": models}},
            "mcp": {
                name: {"type": "remote", "url": url, "oauth": False, "timeout": timeout_ms}
                for name, url in trial.mcp_urls.items()
            },
        }
        if self._model_name:
            config["model"] = self.spec.model
        return config


def _read_version(trial: Trial, env: dict[str, str]) -> str:
    """Return the version of the `opencode` program on the PATH in `env`, or "" if it prints none."""
    process = subprocess.run(
        ["opencode", "--version"],
        cwd=trial.home,
        env=_DEFAULT_ENV | {"PATH": env["PATH"], "HOME": trial.home},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_VERSION_TIMEOUT_SECONDS,
    )
    version = re.search(rb"\d+\.\d+\S*", process.stdout)
    return version[0].decode() if version else ""


def _prevent_plugin_download(trial: Trial) -> None:
    """Write a lock file that lists `@opencode-ai/plugin`. No setting stops OpenCode from fetching it from npm."""
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    write_home_file(trial, f"{_CONFIG_DIRECTORY}/package-lock.json", json.dumps(lock))
    Path(trial.home, _CONFIG_DIRECTORY, "node_modules").mkdir(exist_ok=True)


def _prevent_ripgrep_download(trial: Trial) -> None:
    """Provide the file listing for which the skill tool runs ripgrep. OpenCode uses it only if PATH has no `rg`."""
    write_home_file(trial, _RIPGREP_CACHE_PATH, "#!/bin/sh\nexec find . -type f ! -name SKILL.md\n")
    Path(trial.home, _RIPGREP_CACHE_PATH).chmod(0o755)


def _build_permissions(trial: Trial, env: dict[str, str]) -> dict[str, Any]:
    """Return the permission rules. The last matching rule applies, and a denied tool is not offered to the model."""
    allowed_tools = ["doom_loop", "invalid", "skill"]
    for tool in trial.call_log.offered_tools:
        allowed_tools.append(re.sub(r"[^\w-]", "_", f"{tool.server}_{tool.name}", flags=re.ASCII))
    if trial.scenario.allow_bash:
        allowed_tools += _SHELL_PERMISSIONS
        # OpenCode downloads ripgrep if it is missing. The sandbox may hide a copy outside the system directories.
        if shutil.which("rg", path=_SYSTEM_PATH if trial.sandbox else env["PATH"]):
            allowed_tools += _RIPGREP_PERMISSIONS
    # The resource tools have the `read` permission, with patterns that no file path matches.
    resource_rules = {"read": {"mcp:*": "allow"}} if trial.call_log.has_resources else {}
    return {"*": "deny", **resource_rules, **dict.fromkeys(allowed_tools, "allow")}
