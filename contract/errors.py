"""The exception hierarchy, and hints for error messages."""

from collections.abc import Iterable
lazy import difflib

_MAX_SUGGESTED_NAMES = 40


class EvalsError(Exception):
    """The base class of all exceptions that trace-evals defines."""


class UsageError(EvalsError):
    """Invalid usage or configuration, detected before any trial starts.

    Args:
        *problems: One message per error. Each states the cause and the fix.
    """

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class Undecidable(EvalsError):
    """A check lacks the evidence to pass or fail. Its status is `error`."""


def find_similar_name(name: str, known: Iterable[str]) -> str | None:
    """Return the item of `known` that `name` most likely misspells, ignoring case, or None if none is similar."""
    known_by_lowercase = {item.lower(): item for item in known}
    close_matches = difflib.get_close_matches(name.lower(), known_by_lowercase, n=1, cutoff=0.7)
    return known_by_lowercase[close_matches[0]] if close_matches else None


def suggest_name(name: str, known: Iterable[str]) -> str:
    """Return the hint for an unknown `name`: the closest match in `known`, or else a list of the valid names."""
    choices = sorted(known)
    if not choices:
        return "there are none"
    if similar_name := find_similar_name(name, choices):
        return f"did you mean '{similar_name}'?"
    if len(choices) > _MAX_SUGGESTED_NAMES:
        choices = [*choices[:_MAX_SUGGESTED_NAMES], "…"]
    return f"use one of: {', '.join(choices)}"
