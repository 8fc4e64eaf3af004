"""The supported agent output formats."""

from ...contract import UsageError, suggest_name
from .atif.parser import AtifParser
from .claude_code import ClaudeCodeParser
from .codex.stdout import CodexParser
from .gemini.stdout import GeminiCliParser
from .openai import OpenAiParser
from .opencode import OpenCodeParser
from .parser import TranscriptParser
from .text import TextParser

FORMATS: dict[str, type[TranscriptParser]] = {
    "atif": AtifParser,
    "claude-code": ClaudeCodeParser,
    "codex": CodexParser,
    "gemini-cli": GeminiCliParser,
    "opencode": OpenCodeParser,
    "openai": OpenAiParser,
    "text": TextParser,
}


def create_parser(format: str, *, agent_home: str | None = None) -> TranscriptParser:
    """Create a parser for one conversation.

    Args:
        format: A key of `FORMATS`.
        agent_home: The agent's HOME directory, for formats that also have session files.

    Raises:
        UsageError: `format` is unknown.
    """
    if format not in FORMATS:
        raise UsageError(f"unknown format '{format}'; {suggest_name(format, FORMATS)}")
    return FORMATS[format](agent_home)
