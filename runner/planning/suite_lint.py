"""Finds the errors in a suite that only the runner can detect, such as references to unregistered names."""

from collections.abc import Iterator

from ...backend import Suite
from ...contract import UsageError, suggest_name
from ..agents.registry import AGENT_KINDS
from ..transcripts import FORMATS
from ..trial.collectors import COLLECTORS
from .variants import load_variant
lazy from ..agents.reference.templates import find_syntax_error


def lint_suite(suite: Suite) -> Iterator[str]:
    """Yield each error in `suite`, prefixed with its file, line and column."""
    yield from _lint_registered_names(suite)
    yield from _lint_variants(suite)
    yield from _lint_answer_templates(suite)


def _lint_registered_names(suite: Suite) -> Iterator[str]:
    file = suite.profile_file
    for index, name in enumerate(suite.profile.evidence):
        if name not in COLLECTORS:
            yield file.format_error(
                ["evidence", index], f"unknown collector '{name}'; {suggest_name(name, COLLECTORS)}"
            )
    for index, agent in enumerate(suite.profile.agents):
        for key, name, registry in (("kind", agent.kind, AGENT_KINDS), ("format", agent.format, FORMATS)):
            if name not in registry:
                message = f"unknown {key} '{name}'; {suggest_name(name, registry)}"
                yield file.format_error(["agents", index, key], message)


def _lint_variants(suite: Suite) -> Iterator[str]:
    for name in suite.profile.variants:
        try:
            load_variant(name, suite)
        except UsageError as error:
            yield from error.problems


def _lint_answer_templates(suite: Suite) -> Iterator[str]:
    for file in suite.files:
        for index, scenario in enumerate(file.data["scenarios"]):
            solution = scenario.get("solution")
            answer = solution.get("answer") if solution else None
            # The first test avoids importing Jinja for a plain answer.
            if answer and "{" in answer and (error := find_syntax_error(answer)):
                yield file.format_error(["scenarios", index, "solution", "answer"], f"not a valid template: {error}")
