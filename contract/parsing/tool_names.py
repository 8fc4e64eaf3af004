"""The tool name patterns of checks, grants, approvals and faults.

A pattern is a name, a glob or a regex, and must match the whole name. It can select a server, as in `SERVER/TOOL` or
`mcp__SERVER__TOOL`.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated
lazy import difflib

from pydantic import AfterValidator, Field

from .globs import match_glob, validate_glob
from .regexes import search_regex, validate_regex

AGENT_TOOL_NAMES = frozenset(
    (
        *("Agent", "AskUserQuestion", "Bash", "BashOutput", "Edit", "ExitPlanMode", "Glob", "Grep", "KillShell"),
        *("MultiEdit", "NotebookEdit", "Read", "Skill", "Task", "TodoWrite", "ToolSearch", "WebFetch", "WebSearch"),
        *("Write", "apply_patch", "exec", "exec_command", "shell", "spawn_agent", "tool_search", "update_plan"),
        *("view_image", "wait_agent", "web_search", "write_stdin", "read_mcp_resource", "activate_skill", "glob"),
        *("google_web_search", "grep_search", "invoke_agent", "list_directory", "read_file", "replace", "web_fetch"),
        *("run_shell_command", "write_file", "write_todos", "bash", "edit", "grep", "read", "skill", "task"),
        *("todowrite", "webfetch", "websearch", "write"),
    )
)
"""The tools that Claude Code, Codex, Gemini CLI and OpenCode implement themselves."""

_MCP_PREFIX = "mcp__"
_LITERAL = re.compile(r"[\w /:@-]+")
_GLOB = re.compile(r"(?:[^\\()|^$+]|(?<=\[)\^)*")
# A `*` after a dot, an escape, a class or a group is a regex quantifier. Any other `*` is a glob wildcard.
_TOKEN = re.compile(
    r"(?:\\[pP]\{\w+\}|\\.|\[(?:\\.|[^\]\\])*\]|[.)])\*?|(?P<wildcard>\*+)|\{(?P<choices>(?![\d,]+\})[^{},]*,[^{}]*)\}|.",
    re.DOTALL,
)
_MIN_TYPO_SIMILARITY = 0.88
_MIN_WORD_SIMILARITY = 0.8


def _translate_token(token: re.Match[str]) -> str:
    if token["wildcard"]:
        return ".*"
    if token["choices"]:
        return f"(?:{'|'.join(map(to_tool_regex, token['choices'].split(',')))})"
    return f"[^{token[0][2:]}" if token[0].startswith("[!") else token[0]


def to_tool_regex(pattern: str) -> str:
    """Return `pattern` as a regex, with its glob wildcards and `{a,b}` alternatives translated."""
    return _TOKEN.sub(_translate_token, pattern)


@lru_cache(maxsize=1024)
def split_alternatives(pattern: str) -> tuple[str, ...]:
    """Split `pattern` at each `|` that is outside groups and classes. A leading `(?i)` is copied to each part."""
    flags = "(?i)" if pattern.startswith("(?i)") else ""
    alternatives = [flags]
    depth = 0
    for token in _TOKEN.finditer(pattern, len(flags)):
        depth += (token[0] == "(") - token[0].startswith(")")
        if token[0] == "|" and depth == 0:
            alternatives.append(flags)
        else:
            alternatives[-1] += token[0]
    return tuple(alternatives)


def _match_text(pattern: str, text: str) -> bool:
    if pattern == text or _LITERAL.fullmatch(pattern):
        return pattern == text
    if "?" in pattern and _GLOB.fullmatch(pattern) and match_glob(pattern, text):
        return True
    try:
        return search_regex(to_tool_regex(pattern), text, full_match=True) is not None
    except ValueError:  # A glob that is not a valid regex, such as `?et_order`.
        return False


def _iter_name_forms(pattern: str, name: str, server: str | None) -> Iterable[str]:
    """Yield the names of a tool to compare with `pattern`. A pattern without a server never matches a server's name."""
    yield name
    if server and "/" in pattern:
        yield f"{server}/{name}"
    if server and _MCP_PREFIX in pattern:
        yield f"{_MCP_PREFIX}{server}__{name}"
        if pattern == _MCP_PREFIX + server:
            yield pattern


@lru_cache(maxsize=8192)
def match_tool_name(pattern: str, name: str, server: str | None) -> bool:
    """Return whether `pattern` matches the tool `name` of `server`, which is None for an agent's own tool."""
    return any(
        _match_text(alternative, name_form)
        for alternative in split_alternatives(pattern)
        for name_form in _iter_name_forms(alternative, name, server)
    )


def is_exact_tool_name(pattern: str, name: str, server: str | None) -> bool:
    """Return whether `pattern` is the literal name of the tool `name` of `server`, with or without the server."""
    return pattern in (name, f"{server}/{name}", f"{_MCP_PREFIX}{server}__{name}")


def strip_server(pattern: str) -> str:
    """Return `pattern` without its `SERVER/` or `mcp__SERVER__` prefix."""
    return re.sub(rf"^(?:{_MCP_PREFIX}.+?__|[^/]+/)", "", pattern)


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name).casefold()


def _is_misspelled_word(word: str, name: str) -> bool:
    """Return whether `word` is similar to a word of the tool `name`, and is not that word with a prefix."""
    name_words = [name_word for name_word in re.split(r"[_.-]", name.casefold()) if not word.endswith(name_word)]
    return bool(difflib.get_close_matches(word, name_words, cutoff=_MIN_WORD_SIMILARITY))


def find_intended_name(pattern: str, names: Iterable[str], *, allow_typos: bool = True) -> str | None:
    """Return the one of `names` that `pattern` appears to misspell, or None.

    Args:
        pattern: A pattern without `|` that matches none of `names`.
        names: Tool names without their servers.
        allow_typos: Also accept a few wrong letters. Otherwise only case and separators may differ.
    """
    unqualified = strip_server(pattern)
    normalized = _normalize_name(unqualified.replace(".*", "*"))
    for name in sorted(names):
        candidate = _normalize_name(name)
        if name == unqualified:
            continue
        if candidate == normalized or ("*" in normalized and _match_text(normalized, candidate)):
            return name
        if allow_typos and "*" in normalized and _is_misspelled_word(normalized.strip("*"), name):
            return name
        # A name with another prefix or version number, as in `unpublish` or `search_v2`, is a different tool.
        is_other_tool = candidate.endswith(normalized) or normalized.endswith(candidate)
        if allow_typos and not is_other_tool and re.findall(r"\d+", candidate) == re.findall(r"\d+", normalized):
            similarity = difflib.SequenceMatcher(None, normalized, candidate).ratio()
            if similarity >= _MIN_TYPO_SIMILARITY:
                return name
    return None


def validate_tool_pattern(pattern: str) -> str:
    """Return `pattern`, or raise `ValueError` if it is neither a valid glob nor a valid regex."""
    if "?" in pattern and _GLOB.fullmatch(pattern):
        return validate_glob(pattern)
    validate_regex(to_tool_regex(pattern))
    return pattern


ToolPattern = Annotated[str, Field(min_length=1), AfterValidator(validate_tool_pattern)]
