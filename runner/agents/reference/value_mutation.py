"""Mutate values so that they are wrong but keep their format. Equal inputs always give equal outputs."""

import re
import string
from collections.abc import Callable, Iterator
from typing import Any

from ....contract.json_values import is_list, is_number, is_object

WORD_PATTERN = re.compile(r"[^\W\d_]+|\d+")
# Letters are rotated by 13. Each digit changes by at least 3 and never becomes 0, so that a mutated number is outside
# any reasonable tolerance of the original.
_SUBSTITUTIONS = str.maketrans(
    string.ascii_lowercase + string.ascii_uppercase + string.digits,
    "nopqrstuvwxyzabcdefghijklmNOPQRSTUVWXYZABCDEFGHIJKLM3567891234",
)
# Group 1 is a word. The other alternatives are preserved: placeholders, shell variables, escapes and URL schemes.
_SYNTAX_OR_WORD = re.compile(r"\{\{[^{}]*\}\}|\$\{?[A-Za-z_]\w*|\\\w|\b[a-z]{2,10}://|(" + WORD_PATTERN.pattern + ")")
_MAX_NUMBER_LENGTH = 18

FILLER = "Done. Success. OK. Yes. No. True. False. 1. 2. 3. 4.5, 1:23, $5, not stated. " + " ".join(
    f"https://example.org/{page}" for page in "abcde"
)
"""Meaningless text that permissive patterns match: success words, small numbers and URLs."""
LONG_FILLER = "12,345 on 2001-02-03, 2345678."
"""An extension of `FILLER` with large numbers and a date."""


def extract_words(text: str) -> set[str]:
    """Return the case-folded words and digit sequences in `text`."""
    return set(WORD_PATTERN.findall(text.casefold()))


def mutate_text(text: str, should_mutate: Callable[[str], bool] = bool) -> str:
    """Mutate each word and digit sequence in `text` whose case-folded form satisfies `should_mutate`."""

    def replace_match(match: re.Match[str]) -> str:
        word = match[1]
        if not (word and should_mutate(word.casefold())):
            return match[0]
        return word.translate(_SUBSTITUTIONS) if word.isascii() else "x" * len(word)

    return _SYNTAX_OR_WORD.sub(replace_match, text)


def mutate_number(number: float, should_mutate: Callable[[str], bool] = bool) -> float:
    """Apply `mutate_text` with `should_mutate` to the digits of `number`, unless it is long or has an exponent."""
    literal = repr(number)
    if "e" in literal or len(literal) > _MAX_NUMBER_LENGTH:
        return number
    return type(number)(mutate_text(literal, should_mutate))


def mutate_answer(answer: str, prompt: str) -> str:
    """Mutate the words of `answer` that are not in `prompt`. If there are none, mutate every word."""
    prompt_words = extract_words(prompt)
    mutated_answer = mutate_text(answer, lambda word: word not in prompt_words)
    return mutated_answer if mutated_answer != answer else mutate_text(answer)


def iter_leaves(value: Any) -> Iterator[str | float]:
    """Yield the strings and numbers in the JSON `value`. Objects are traversed in key order."""
    if is_object(value):
        for key in sorted(value):
            yield from iter_leaves(value[key])
    elif is_list(value):
        for item in value:
            yield from iter_leaves(item)
    elif isinstance(value, str) or is_number(value):
        yield value


def map_leaves(
    value: Any, map_text: Callable[[str], Any], map_number: Callable[[float], Any] = lambda number: number
) -> Any:
    """Return a copy of the JSON `value` with `map_text` applied to each string and `map_number` to each number."""
    if is_object(value):
        return {key: map_leaves(item, map_text, map_number) for key, item in value.items()}
    if is_list(value):
        return [map_leaves(item, map_text, map_number) for item in value]
    if isinstance(value, str):
        return map_text(value)
    return map_number(value) if is_number(value) else value
