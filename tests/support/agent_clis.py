"""Helpers for the tests that run real agent CLIs."""

from .fakes.scripted_model import BuiltinCall

# Codex's default model writes scripts that call tools. gpt-5.5 calls them directly.
CLAUDE_AND_CODEX = ["claude-code", "codex"]
ALL_MODES = [*CLAUDE_AND_CODEX, "codex:gpt-5.5"]
GEMINI_AND_OPENCODE = ["gemini-cli", "opencode"]
SUBTASK = "SUBTASK: do your part."


def build_agent_flags(agents):
    """Return an `--agent` option for each of `agents`."""
    return [argument for agent in agents for argument in ("--agent", agent)]


def build_delegation_steps(agent):
    """Return the script steps with which `agent` delegates `SUBTASK` to a subagent and waits for it."""
    if agent == "claude-code":
        task = {"description": "A part", "prompt": SUBTASK, "subagent_type": "general-purpose"}
        return [BuiltinCall("Agent", task | {"run_in_background": False})]
    return [
        BuiltinCall("spawn_agent", {"task_name": "part", "message": SUBTASK, "fork_turns": "none"}, "collaboration"),
        BuiltinCall("wait_agent", {"timeout_ms": 120_000}, "collaboration"),
    ]
