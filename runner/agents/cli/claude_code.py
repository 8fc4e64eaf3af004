"""The Claude Code CLI, isolated from the operator's settings, memory and MCP servers."""

import signal

from ....backend import Launch
from ....backend.llm.providers import ANTHROPIC
from ....contract import dump_canonical_json
from ...transcripts import Transcript
from ...trial.context import Trial
from ..conversation import converse
from ..home import append_to_home_file, find_workspace_file, get_agent_path, write_home_file
from ..registry import register_agent
from .base import TOOL_TIMEOUT_MARGIN_SECONDS, CliAgent
lazy from ...proxy.model_relay import ModelRelay
lazy from ...transcripts.claude_code import ClaudeCodeParser

_SHELL_TOOLS = ["Bash", "Read", "Write", "Edit", "Glob", "Grep", "Task"]
_DISCOVERY_TOOLS = ["ToolSearch", "Skill", "ListMcpResourcesTool", "ReadMcpResourceTool", "ReadMcpResourceDirTool"]
# Without a shell there is no sandbox, so a skill must not run commands either.
_NO_SHELL_SETTINGS = '{"disableAllHooks":true,"disableSkillShellExecution":true}'
_STREAMING_ARGUMENTS = ["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
_ISOLATION_ARGUMENTS = [
    "--setting-sources",
    # The trial's HOME. The `project` source would also load the files in the workspace's parent directories.
    "user",
    "--strict-mcp-config",
    "--permission-mode",
    "dontAsk",
]
_DEFAULT_ENV = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
    # With --add-dir, this loads the CLAUDE.md of the workspace.
    "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1",
    # The default of ten retries takes three minutes, and the harness also retries.
    "CLAUDE_CODE_MAX_RETRIES": "3",
}
_MCP_TIMEOUT_VARIABLES = ("MCP_TOOL_TIMEOUT", "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT")


@register_agent("claude-code")
class ClaudeCode(CliAgent):
    """Runs `claude -p` for each user message, and resumes the session for follow-ups."""

    programs = ("claude",)
    key_variables = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN")
    provider = ANTHROPIC
    home_skill_directories = (".claude/skills",)
    workspace_skill_directories = (".claude/skills",)

    def run_cli(self, trial: Trial, relay: ModelRelay, env: dict[str, str], instructions: str) -> Transcript:
        parser = ClaudeCodeParser()
        # Claude Code falls back to AGENTS.md in a project, but not in a directory from --add-dir.
        instruction_path = find_workspace_file(trial, ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"))
        if instruction_path and instruction_path.name == "AGENTS.md":
            append_to_home_file(trial, ".claude/CLAUDE.md", instruction_path)
        argv = self._build_argv(trial, instructions)
        timeout_ms = int(trial.scenario.timeout_secs * 1000) + TOOL_TIMEOUT_MARGIN_SECONDS * 1000
        timeout_env = dict.fromkeys(_MCP_TIMEOUT_VARIABLES, str(timeout_ms))
        relay_env = {"ANTHROPIC_BASE_URL": relay.url, relay.credentials.variable: relay.placeholder_key}
        env = _DEFAULT_ENV | timeout_env | env | relay_env
        env["CLAUDE_CONFIG_DIR"] = get_agent_path(trial, ".claude")
        if not self.spec.tool_search:
            env["ENABLE_TOOL_SEARCH"] = "false"

        def build_launch(message_number: int) -> Launch:
            resume_arguments = ["--resume", str(parser.session_id)] if message_number > 1 else []
            # SIGINT is the only signal after which Claude Code prints its final event, which has the usage.
            return Launch([*argv, *resume_arguments], trial.workdir, env, stop_signal=signal.SIGINT)

        return converse(trial, parser, build_launch, _encode_prompt)

    def _build_argv(self, trial: Trial, instructions: str) -> list[str]:
        scenario = trial.scenario
        builtin_tools = [*_DISCOVERY_TOOLS, *(_SHELL_TOOLS if scenario.allow_bash else ())]
        allowed_tools = [*builtin_tools, *(f"mcp__{server}" for server in trial.mcp_urls)]
        argv = ["claude", *_STREAMING_ARGUMENTS, *_ISOLATION_ARGUMENTS]
        argv += ["--mcp-config", trial.build_mcp_config().decode()]
        argv += ["--add-dir", trial.workdir]
        if not scenario.allow_bash:
            argv += ["--settings", _NO_SHELL_SETTINGS]
        argv += ["--tools", ",".join(builtin_tools)]
        argv += ["--allowedTools", ",".join(allowed_tools)]
        if self.spec.model:
            argv.append(f"--model={self.spec.model}")
        if instructions:
            argv += ["--append-system-prompt-file", write_home_file(trial, ".evals-instructions.md", instructions)]
        if scenario.max_cost_usd:
            # Output tokens appear only in the final event, which is too late for the harness to enforce the limit.
            argv += ["--max-budget-usd", f"{scenario.max_cost_usd:f}"]
        return argv + self.build_extra_arguments(trial)


def _encode_prompt(prompt: str) -> bytes:
    """Wrap `prompt` in a literal message. In plain text, `/word` would run a command and `@path` read a host file."""
    message = {"type": "user", "message": {"role": "user", "content": prompt}, "client_composed": True}
    return dump_canonical_json(message) + b"\n"
