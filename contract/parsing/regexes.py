"""User-written regular expressions. They accept JavaScript syntax and run with a timeout."""

import re
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, Field
lazy import regex

from ..errors import Undecidable
from ..json_values import quote_value

REGEX_TIMEOUT_SECONDS = 0.8
MAX_REPEATS = 100_000
_LITERAL = re.compile(r"[\w /:@-]+")
_TOKEN = re.compile(
    r"\\k<(?P<name>\w+)>|\\u\{(?P<code>[0-9a-fA-F]+)\}|\\[pPN]\{[^}]*\}|\\.|(?P<any_character>\[\^\])"
    r"|\[(?:\\.|[^\]\\])*\]|\{(?P<repeats>\d+)(?:,\d*)?\}|.",
    re.DOTALL,
)
_ATOM = r"(?:[^\\()\[\]{}*+?|^$]|\\[dDwWsS\W]|\[\^?(?:a-z|A-Z|0-9|[\w .,/:@])++-?\])"
_PIECE = rf"(?:{_ATOM}(?:[*+?]\??|\{{\d\d?\}})?|\\b|[|^$])"
# Compilation dominates the load time of a suite, so validation skips it for this always-valid subset of the syntax.
_TRIVIALLY_VALID = re.compile(rf"(?:\(\?i\))?(?:{_PIECE}|\((?:\?:)?{_PIECE}*+\)[*+?]?){{0,500}}+", re.ASCII)


class RegexTimeoutError(Undecidable):
    """A regex exceeded its timeout. Callers should not try it on more texts, since each could take as long."""


def _build_timeout_error(pattern: str) -> RegexTimeoutError:
    return RegexTimeoutError(f"the regex {quote_value(pattern)} timed out; simplify it to reduce backtracking")


def _translate_javascript_token(token: re.Match[str]) -> str:
    if token["name"]:
        return f"(?P={token['name']})"
    if token["code"]:
        return f"\\U{int(token['code'], 16):08x}"
    if token["any_character"]:
        return r"[\s\S]"
    # The regex package parses `{e}` as a fuzzy-match specifier. In JavaScript it is a literal.
    return r"\{" if token[0] == "{" else token[0]


def _compute_unrolled_size(pattern: str) -> int:
    """Return the token count of `pattern` after the regex package unrolls its counted repeats. Nested ones multiply."""
    group_sizes = [0]
    last_size = 0
    for token in _TOKEN.finditer(pattern):
        if token["repeats"]:
            last_size *= max(int(token["repeats"]) - 1, 0)
        elif token[0] == "(":
            group_sizes.append(0)
            continue
        elif token[0] == ")" and len(group_sizes) > 1:
            last_size = group_sizes.pop()
        else:
            last_size = 1
        group_sizes[-1] += last_size
    return sum(group_sizes)


@lru_cache(maxsize=8192)
def _compile_regex(pattern: str, ignore_case: bool) -> regex.Pattern[str]:
    if _compute_unrolled_size(pattern) > MAX_REPEATS:
        raise ValueError(f"the regex repeats more than {MAX_REPEATS:,} times; use + or * instead")
    try:
        return regex.compile(_TOKEN.sub(_translate_javascript_token, pattern), regex.IGNORECASE if ignore_case else 0)
    except (regex.error, RecursionError, OverflowError, KeyError) as error:
        raise ValueError(
            f"{quote_value(pattern)} is not a valid regex ({error}); escape a literal ( [ or * with \\"
        ) from None


def search_regex(
    pattern: str, text: str, *, ignore_case: bool = False, full_match: bool = False
) -> regex.Match[str] | None:
    """Return the first match of a user-written regex, or None.

    Args:
        pattern: The regex.
        text: The text to search.
        ignore_case: Match case-insensitively.
        full_match: Require the match to span all of `text`.

    Raises:
        RegexTimeoutError: The search exceeded `REGEX_TIMEOUT_SECONDS` or ran out of memory.
    """
    compiled = _compile_regex(pattern, ignore_case)
    find_match = compiled.fullmatch if full_match else compiled.search
    try:
        # The timeout measures the CPU time of the whole process, so hold the GIL to keep other threads out of it.
        return find_match(text, timeout=REGEX_TIMEOUT_SECONDS, concurrent=False)
    except TimeoutError, MemoryError:
        raise _build_timeout_error(pattern) from None


def list_regex_spans(pattern: str, text: str, *, ignore_case: bool = False) -> list[tuple[int, int]]:
    """Return the span of each match of `pattern` in `text`. The parameters and errors are those of `search_regex`."""
    matches = _compile_regex(pattern, ignore_case).finditer(text, timeout=REGEX_TIMEOUT_SECONDS, concurrent=False)
    try:
        return [match.span() for match in matches]
    except TimeoutError, MemoryError:
        raise _build_timeout_error(pattern) from None


@lru_cache(maxsize=8192)
def match_name(pattern: str, name: str) -> bool:
    """Return whether the regex `pattern` matches all of `name`."""
    if _LITERAL.fullmatch(pattern):
        return name == pattern
    return search_regex(pattern, name, full_match=True) is not None


def is_end_sensitive(pattern: str) -> bool:
    """Return whether appending text can invalidate a match of `pattern`, as with `done$` and `^(?!.*error)`."""
    return "(?!" in pattern or any(token[0] in ("$", r"\Z", r"\z") for token in _TOKEN.finditer(pattern))


def make_end_anchor_strict(pattern: str) -> str:
    """Rewrite each `$` in `pattern` to its JavaScript meaning, which does not match before a trailing newline."""
    return _TOKEN.sub(lambda token: r"\Z" if token[0] == "$" else token[0], pattern)


def replace_matches(pattern: str, text: str, replacement: str) -> str:
    """Replace each non-empty match of `pattern` in `text` with the literal `replacement`.

    Raises:
        RegexTimeoutError: The substitution timed out or ran out of memory. The timeout grows with the text.
    """
    timeout_seconds = REGEX_TIMEOUT_SECONDS + len(text) / 1e6
    compiled = _compile_regex(pattern, False)
    try:
        return compiled.sub(lambda match: replacement if match[0] else "", text, timeout=timeout_seconds)
    except TimeoutError, MemoryError:
        raise _build_timeout_error(pattern) from None


def validate_regex(pattern: str) -> str:
    """Return `pattern`, or raise `ValueError` if it does not compile."""
    if not _TRIVIALLY_VALID.fullmatch(pattern):
        _compile_regex(pattern, False)
    return pattern


Regex = Annotated[str, Field(min_length=1), AfterValidator(validate_regex)]
