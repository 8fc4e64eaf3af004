"""The Gemini CLI, configured in the trial's empty HOME directory."""

import json
import re
from pathlib import Path
from typing import Any

from ....backend import Launch
from ....backend.llm.providers import GOOGLE
from ....contract import AgentSpec
from ...transcripts import Transcript
from ...trial.context import Trial
from ..conversation import converse
from ..home import write_home_file
from ..registry import register_agent
from ..skills import SKILLS_VARIABLE
from .base import TOOL_TIMEOUT_MARGIN_SECONDS, CliAgent
lazy from ...proxy.model_relay import ModelRelay
lazy from ...transcripts.gemini.stdout import GeminiCliParser
lazy from .relay_monitor import RelayMonitor

_MCP_ONLY_TOOL_SETTINGS = {"core": ["mcp_*", "activate_skill", "list_mcp_resources", "read_mcp_resource"]}
# This is a denylist, because an allowlist would replace the rule that permits redirection and command substitution.
_SHELL_TOOL_SETTINGS = {"exclude": ["google_web_search", "web_fetch", "invoke_agent", "write_todos"]}
# Unless stdout is blocking, Gemini CLI exits without draining a full pipe. The script then restores NODE_OPTIONS, so
# that the model's shell sees the suite's value.
_BLOCKING_STDOUT_SCRIPT = """
process.stdout._handle?.setBlocking?.(true);
process.env.NODE_OPTIONS = process.env.NODE_OPTIONS.replace(/ ?--require "[^"]*"$/, "");
if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS;
"""
_FILE_IMPORT = re.compile(r"(?<!\S)@[./A-Za-z]")


@register_agent("gemini-cli")
class GeminiCli(CliAgent):
    """Runs `gemini` for each user message, and resumes the session for follow-ups."""

    programs = ("gemini",)
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    provider = GOOGLE
    home_skill_directories = (".gemini/skills", ".agents/skills")
    workspace_skill_directories = (".gemini/skills", ".agents/skills")

    def can_discover_workspace_skills(self, trial: Trial) -> bool:
        return True

    def run_cli(self, trial: Trial, relay: ModelRelay, env: dict[str, str], instructions: str) -> Transcript:
        parser = GeminiCliParser(trial.home)
        monitor = RelayMonitor(relay, parser, trial.call_log.offered_tools, tool_prefix="mcp_")
        run_context = trial.run_context
        run_context.get_or_create("gemini env file", lambda: _create_empty_env_file(run_context.temp_directory))
        write_home_file(trial, ".gemini/settings.json", json.dumps(_build_settings(trial, self.spec)))
        if instructions:
            write_home_file(trial, ".gemini/GEMINI.md", _escape_file_imports(instructions))
        preload_path = write_home_file(trial, ".gemini/blocking-stdout.cjs", _BLOCKING_STDOUT_SCRIPT)
        env = env | {
            "GEMINI_API_KEY": relay.placeholder_key,
            "GOOGLE_GEMINI_BASE_URL": relay.url,
            "GEMINI_CLI_NO_RELAUNCH": "1",
            "NODE_OPTIONS": f'{env.get("NODE_OPTIONS", "")} --require "{preload_path}"'.lstrip(),
        }
        argv = ["gemini", "--output-format", "stream-json", "--skip-trust", "--approval-mode", "yolo"]
        # Without --model, a classifier selects a model for each prompt.
        argv.append(f"--model={self.spec.model or 'pro'}")
        argv += self.build_extra_arguments(trial)

        def build_launch(message_number: int) -> Launch:
            monitor.begin_process()
            resume_arguments = ["--resume", str(parser.session_id)] if message_number > 1 else []
            return Launch([*argv, *resume_arguments], trial.workdir, env)

        transcript = converse(trial, parser, build_launch, _encode_prompt)
        monitor.record_missing_servers()
        return transcript


def _escape_file_imports(text: str) -> str:
    """Wrap `text` in a code fence if it contains `@word`, which GEMINI.md treats as a file import outside code."""
    if not _FILE_IMPORT.search(text):
        return text
    longest_backtick_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * (longest_backtick_run + 3)
    return f"{fence}\n{text}\n{fence}"


def _encode_prompt(prompt: str) -> bytes:
    """Insert a space before a leading `/`. There is no other way to stop `/word` from running as a command."""
    return re.sub("^/", " /", prompt).encode()


def _create_empty_env_file(temp_directory: str) -> None:
    """Shadow the operator's `.gemini/.env`. Gemini CLI loads the nearest one in any parent of the workspace."""
    Path(temp_directory, ".gemini").mkdir()
    Path(temp_directory, ".gemini/.env").touch()


def _build_settings(trial: Trial, spec: AgentSpec) -> dict[str, Any]:
    has_inline_skills = spec.skills and spec.skill_loading == "inline"
    scenario = trial.scenario
    timeout_seconds = int(scenario.timeout_secs) + TOOL_TIMEOUT_MARGIN_SECONDS
    return {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {
            "enableAutoUpdate": False,
            "enableAutoUpdateNotification": False,
            "maxAttempts": 3,
            "plan": {"enabled": False},
            "topicUpdateNarration": False,
        },
        "advanced": {"ignoreLocalEnv": True},
        # The harness enforces the same limits for all agents.
        "model": {"disableLoopDetection": True},
        "context": {
            "memoryBoundaryMarkers": [],
            "fileFiltering": {"enableRecursiveFileSearch": False},
            # The file tools can access only the workspace and these directories.
            "includeDirectories": [trial.env[SKILLS_VARIABLE]] if has_inline_skills else [],
        },
        "hooksConfig": {"enabled": False},
        # Stdout omits a subagent's calls.
        "experimental": {"enableAgents": False},
        "tools": {
            **(_SHELL_TOOL_SETTINGS if scenario.allow_bash else _MCP_ONLY_TOOL_SETTINGS),
            "useRipgrep": False,
            "shell": {"enableInteractiveShell": False, "inactivityTimeout": timeout_seconds},
        },
        "mcpServers": {
            name: {"url": url, "type": "http", "trust": True, "timeout": timeout_seconds * 1000}
            for name, url in trial.mcp_urls.items()
        },
    }
