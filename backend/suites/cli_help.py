"""Append the parts of a CLI's help text that are relevant to a task to its prompt."""

import re
from collections.abc import Callable
from typing import NamedTuple

MAX_HELP_LENGTH = 4000
MAX_SUBCOMMANDS = 4
HELP_TIMEOUT_SECONDS = 10
_MAX_DEPTH = 3
_NAME_MATCH_WEIGHT = 3
_SUBCOMMAND_LINE_PATTERN = re.compile(r"^[ \t]+([a-z][\w-]*)[:*,]?(?: \S+)*?(?:  +|\t)(\S.*)$", re.MULTILINE)
_TERMINAL_STYLE_PATTERN = re.compile(r"\x1b\[[\d;]*m|.\x08")
_STOP_WORDS = frozenset(("the", "and", "for", "with", "that", "this", "from", "into", "all", "your", "then"))

type HelpReader = Callable[[str], str | None]
"""Runs a help command and returns its output, or None if it failed."""


class _Candidate(NamedTuple):
    """A command whose help may be included. The most relevant sorts first."""

    negated_relevance: int
    depth: int
    command: str


def append_help(prompt: str, cli: str, read_help: HelpReader) -> str | None:
    """Append the help of a CLI, and of the subcommands that match the task's keywords, to a prompt.

    Args:
        prompt: The prompt. Keywords are taken from the text after its first paragraph.
        cli: The command line of the CLI.
        read_help: Runs each help command.

    Returns:
        The extended prompt, or None if the CLI prints no help.
    """
    keywords = _extract_keywords(prompt.partition("\n\n")[2])
    pages: dict[str, str] = {}
    candidates = [_Candidate(0, 1, cli)]
    for _ in range(MAX_SUBCOMMANDS + 1):
        if not candidates:
            break
        _, depth, command = candidates.pop(0)
        text = _TERMINAL_STYLE_PATTERN.sub("", read_help(f"{command} --help") or "").strip()
        if not text or text in pages.values():
            continue
        pages[command] = text
        if depth >= _MAX_DEPTH:
            continue
        for name, summary in _SUBCOMMAND_LINE_PATTERN.findall(text):
            relevance = _NAME_MATCH_WEIGHT * len(keywords & _extract_keywords(name))
            relevance += len(keywords & _extract_keywords(summary))
            if relevance and name != command.split()[-1]:
                candidates.append(_Candidate(-relevance, depth + 1, f"{command} {name}"))
        candidates.sort()
    return f"{prompt}\n\nThe tool's help:\n\n{_format_pages(pages)}" if pages else None


def extract_help_text(exit_code: int | None, stdout: str, stderr: str) -> str | None:
    """Return the help text from a command's `stdout` or `stderr`, or None if it printed none.

    Some programs print their help and then exit with an error, so a nonzero `exit_code` is accepted with a usage line.
    """
    text = stdout if stdout.strip() else stderr
    if exit_code == 0 or (exit_code is not None and "usage" in text.lower()):
        return text
    return None


def _extract_keywords(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[a-z]{3,}", text.lower()) if word not in _STOP_WORDS}


def _format_pages(pages: dict[str, str]) -> str:
    """Truncate `pages` to `MAX_HELP_LENGTH` in total. Long pages receive the share that short pages do not use."""
    remaining_length = MAX_HELP_LENGTH
    truncated_pages = dict(pages)
    for index, command in enumerate(sorted(pages, key=lambda command: len(pages[command]))):
        max_length = remaining_length // (len(pages) - index)
        if len(pages[command]) > max_length:
            truncated_pages[command] = pages[command][:max_length].rsplit("\n", 1)[0] + "\n[cut]"
        remaining_length -= len(truncated_pages[command])
    return "\n\n".join(f"$ {command} --help\n{text}" for command, text in truncated_pages.items())
