"""Reverses the statements of an answer while keeping the words that its checks search for."""

import re

from ...contract import MISSING, Undecidable, as_text, parse_json
from ...contract.checks.answer import AnswerContains, AnswerRegex
from ...contract.parsing.phrases import Span, find_phrase
from ...contract.parsing.qualifiers import find_clause_start
from .sample import PassingSample

_ANTONYMS = {"yes": "no", "no": "yes", "true": "false", "false": "true"}
_IRREGULAR_CONTRACTIONS = {"can't": "can", "cannot": "can", "won't": "will"}
_NEGATION = re.compile(r"\b(?:cannot|\w+n['\u2019]t)\b|\b(?:not|never|no) ", re.IGNORECASE)
_AUXILIARY = re.compile(
    r"\b(?:(?P<main_verb>has|have|had)(?! been\b| \w+ed\b)|is|are|was|were|has|have|had|can|will|does|did)(?= )",
    re.IGNORECASE,
)
_NEGATED_MAIN_VERBS = {"has": "does not have", "have": "do not have", "had": "did not have"}

type _Edit = tuple[int, int, str]


def list_phrase_checks(sample: PassingSample) -> list[AnswerContains | AnswerRegex]:
    """Return the checks of `sample`, at any depth, that search the answer for a phrase or a regex."""
    return [
        check for check in sample.case.scenario.list_all_checks() if isinstance(check, AnswerContains | AnswerRegex)
    ]


def negate_answer(sample: PassingSample) -> str:
    """Return the answer of `sample` with the opposite meaning, or unchanged if it has no statement to negate.

    The negated statements are those that a check matches, or else those that repeat a value from a tool result.
    """
    answer = sample.trace.answer or ""
    if parse_json(answer) is not MISSING and answer.lstrip().startswith(("{", "[")):
        return answer
    edits = {_build_edit(answer, span) for span in _find_statement_spans(sample, answer)}
    previous_start = len(answer)
    for start, end, replacement in sorted(edits, reverse=True):
        if end <= previous_start:
            answer = answer[:start] + replacement + answer[end:]
            previous_start = start
    return answer


def _find_statement_spans(sample: PassingSample, answer: str) -> list[Span]:
    try:
        spans = [span for check in list_phrase_checks(sample) for span in check.find_spans(answer)]
    except Undecidable:
        return []  # A regex timed out after its first match.
    spans = spans or [
        span for value in sample.cited_values for span in find_phrase(as_text(value), answer, ignore_case=True)
    ]
    return [(start, end) for start, end in spans if answer[start:end].strip()]


def _build_edit(answer: str, span: Span) -> _Edit:
    """Return the replacement that negates the clause of `answer` that contains `span`."""
    start, end = span
    start = end - len(answer[start:end].lstrip())
    phrase = answer[start:end].partition("\n")[0].strip()
    end = start + len(phrase)
    if antonym := _ANTONYMS.get(phrase.lower()):
        return start, end, antonym
    clause_start = find_clause_start(answer, start)
    if negation := _NEGATION.search(answer, clause_start, end):
        word = negation[0].lower().replace("\u2019", "'")
        affirmative = "" if word.endswith(" ") else _IRREGULAR_CONTRACTIONS.get(word, negation[0][: -len("n't")])
        return *negation.span(), affirmative
    if verb := _AUXILIARY.search(answer, clause_start, end):
        return *verb.span(), _NEGATED_MAIN_VERBS[verb[0].lower()] if verb["main_verb"] else f"{verb[0]} not"
    if (colon_index := answer.find(": ", start, end)) >= 0:
        return colon_index, colon_index + 1, ": not"
    while start > clause_start and not answer[start - 1].isspace():
        start -= 1
    return start, start, "not "
