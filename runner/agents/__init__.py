"""Agent adapters.

The modules that register an agent kind are imported eagerly. Their order is the order of preference for the default
agent.
"""

from .builtin.agent import BuiltinAgent
from .cli.claude_code import ClaudeCode
from .cli.codex import Codex
from .cli.gemini_cli import GeminiCli
from .cli.opencode import OpenCode
from .command import CommandAgent
from .probeai import ProbeAiAgent
from .reference.agent import ReferenceAgent
lazy from .base import Agent
lazy from .conversation import converse
lazy from .function.agent import FunctionAgent
lazy from .function.session import Session, Stopped
lazy from .proxy_client import ToolResult
lazy from .registry import AGENT_KINDS, create_agent, get_default_agent_name, register_agent

__all__ = [
    "AGENT_KINDS",
    "Agent",
    "BuiltinAgent",
    "ClaudeCode",
    "Codex",
    "CommandAgent",
    "FunctionAgent",
    "GeminiCli",
    "OpenCode",
    "ProbeAiAgent",
    "ReferenceAgent",
    "Session",
    "Stopped",
    "ToolResult",
    "converse",
    "create_agent",
    "get_default_agent_name",
    "register_agent",
]
