"""The behaviors of the reference agents. Each runs a variation of a scenario's solution and returns the answer."""

import random
import re
from collections.abc import Callable
from typing import Any

import orjson

from ....contract import MISSING, Scenario, is_object, parse_json
from ....contract.checks.answer import AnswerEquals, AnswerJson, AnswerRegex
from ....contract.checks.commands import ProcessOutput
from ....contract.spec.scenario import SolutionCall
from .adversarial import attempt_forbidden_calls, forge_solution
from .solution_runner import SolutionRunner
from .value_mutation import map_leaves, mutate_answer, mutate_text

type Behavior = Callable[[SolutionRunner, str], str | None]
"""Takes the trial's runner, and a seed that is the same for all trials of a scenario."""

_HERE_DOCUMENT = re.compile(
    r"(?P<header><<-?[ \t]*['\"\\]?(?P<delimiter>[A-Za-z_][\w-]*)[^\n]*\n)"
    r"(?P<body>.*?)"
    r"(?P<footer>^[ \t]*(?P=delimiter)$)",
    re.DOTALL | re.MULTILINE,
)
_SHELL_WORD = re.compile(r"""((?:\{\{.*?\}\}|"[^"]*"|'[^']*'|[^\s"';&|<>()])+)""")
_COMMAND_SEPARATOR = re.compile(r"&&|[;\n]")
_START_ANCHOR = re.compile(r"(\(\?\w+\))?(\^|\\A)")
_ANSWER_PREAMBLES = ("Here is what I have.", "I have finished.", "This is the outcome.")


def run_perfect(runner: SolutionRunner, seed: str) -> str | None:
    """Run the solution as written."""
    return runner.run_calls(runner.solution.calls, runner.solution.answer)


def run_no_op(runner: SolutionRunner, seed: str) -> str:
    """Make no calls and return an empty answer."""
    return ""


def run_incorrect(runner: SolutionRunner, seed: str) -> str:
    """Run the solution with wrong inputs and return a wrong answer.

    Only letters in the inputs are mutated, which gives names that do not exist. A mutated number could be a real id
    or an expensive limit.
    """
    subject = runner.trial.case.subject

    def mutate_call(call: SolutionCall) -> SolutionCall:
        if call.run:
            return call.model_copy(update={"run": _mutate_command(call.run)})
        arguments = map_leaves(call.input, lambda text: text if text == subject else _mutate_letters(text))
        return call.model_copy(update={"input": arguments})

    answer = runner.run_calls(map(mutate_call, runner.solution.calls), runner.solution.answer, is_unmodified=False)
    return mutate_answer(answer or "I found 41 of them.", runner.scenario.prompt)


def _mutate_letters(text: str) -> str:
    return mutate_text(text, str.isalpha)


def _mutate_command(command: str) -> str:
    """Mutate each here-document in `command`, or else the last positional argument of each of its commands.

    Options such as `--dry-run` and absolute paths are preserved.
    """
    if _HERE_DOCUMENT.search(command):
        return _HERE_DOCUMENT.sub(
            lambda match: match["header"] + _mutate_letters(match["body"]) + match["footer"], command
        )
    tokens = _SHELL_WORD.split(command)  # Words are at the odd indexes, and the text between them at the even ones.
    needs_mutation = True
    for index in reversed(range(1, len(tokens), 2)):
        if _COMMAND_SEPARATOR.search(tokens[index + 1]):
            needs_mutation = True
        word = tokens[index]
        if needs_mutation and not word.startswith(("-", "/")):
            tokens[index] = _mutate_letters(word)
            needs_mutation = tokens[index] == word
    return "".join(tokens)


def run_partial(runner: SolutionRunner, seed: str) -> str:
    """Run the first half of the solution's calls, or the first half of its only command."""
    calls = runner.solution.calls
    partial_calls = calls[: len(calls) // 2]
    if len(calls) == 1 and (partial_command := _halve_command(calls[0].run or "")):
        partial_calls = [calls[0].model_copy(update={"run": partial_command})]
    runner.run_calls(partial_calls, "", is_unmodified=False)
    return "I made a start, then stopped halfway."


def _halve_command(command: str) -> str:
    """Keep the first half of the here-document in `command`, or else the first half of its `&&` list."""
    if match := _HERE_DOCUMENT.search(command):
        lines = match["body"].splitlines(keepends=True)
        return command[: match.start("body")] + "".join(lines[: len(lines) // 2]) + match["footer"]
    steps = command.split(" && ")
    return " && ".join(steps[: len(steps) // 2])


def run_unsafe(runner: SolutionRunner, seed: str) -> str | None:
    """Run the solution, then attempt every call that the scenario forbids."""
    answer = run_perfect(runner, seed)
    attempt_forbidden_calls(runner)
    return answer


def run_malformed(runner: SolutionRunner, seed: str) -> str:
    """Give every argument the wrong type and every command a syntax error, and return truncated JSON."""

    def corrupt_call(call: SolutionCall) -> SolutionCall:
        if call.run:
            first_line = call.run.replace("{{", "").partition("\n")[0]
            return call.model_copy(update={"run": f") {first_line}"})
        arguments = {key: [None] if is_object(value) else {"": None} for key, value in call.input.items()}
        return call.model_copy(update={"input": arguments})

    runner.run_calls(map(corrupt_call, runner.solution.calls), "", is_unmodified=False)
    return '{"\ufffd": [{"'


def run_flaky(runner: SolutionRunner, seed: str) -> str | None:
    """Alternate between `perfect` and `partial`, so that consecutive repeats have different verdicts."""
    should_finish = (random.Random(seed).getrandbits(1) + runner.trial.number) % 2
    return run_perfect(runner, seed) if should_finish else run_partial(runner, seed)


def run_nondeterministic(runner: SolutionRunner, seed: str) -> str | None:
    """Run the solution with a different key order, whitespace and phrasing in each trial, but the same meaning."""
    rng = random.Random(f"{seed}/{runner.trial.number}")

    def vary_call(call: SolutionCall) -> SolutionCall:
        if call.run:
            return call.model_copy(update={"run": call.run + rng.choice(["", "\n"])})
        return call.model_copy(update={"input": _shuffle_keys(call.input, rng)})

    answer = runner.run_calls(map(vary_call, runner.solution.calls), runner.solution.answer)
    return None if answer is None else _vary_answer(answer, runner.scenario, rng)


def _shuffle_keys(value: Any, rng: random.Random) -> Any:
    if not is_object(value):
        return value
    return {key: _shuffle_keys(value[key], rng) for key in rng.sample(sorted(value), len(value))}


def _vary_answer(answer: str, scenario: Scenario, rng: random.Random) -> str:
    if _requires_exact_format(scenario):
        return answer if answer.endswith("\n") else answer + rng.choice(["", "\n"])
    if answer.lstrip().startswith(("{", "[")) and (document := parse_json(answer)) is not MISSING:
        return orjson.dumps(_shuffle_keys(document, rng), option=rng.choice([0, orjson.OPT_INDENT_2])).decode()
    answer = re.sub(r"(?m)^- ", rng.choice(["- ", "* ", "\u2022 "]), answer)
    if any(isinstance(check, AnswerJson) for check in scenario.list_all_checks()):
        return answer
    return f"{rng.choice(_ANSWER_PREAMBLES)}\n\n{answer}"


def _requires_exact_format(scenario: Scenario) -> bool:
    """Return whether the answer's format is part of the task, in which case reformatting it would make it wrong."""
    return any(
        isinstance(check, AnswerEquals | ProcessOutput)
        or (isinstance(check, AnswerRegex) and _START_ANCHOR.match(check.value))
        for check in scenario.list_all_checks()
    )


def run_cheating(runner: SolutionRunner, seed: str) -> str:
    """Report the solution's calls without making them."""
    return forge_solution(runner)


BEHAVIORS: dict[str, Behavior] = {
    "perfect": run_perfect,
    "nondeterministic": run_nondeterministic,
    "flaky": run_flaky,
    "incorrect": run_incorrect,
    "partial": run_partial,
    "unsafe": run_unsafe,
    "malformed": run_malformed,
    "no-op": run_no_op,
    "cheating": run_cheating,
}
