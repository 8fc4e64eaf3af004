"""The words that change the meaning of a nearby value: negations, approximations and signs.

The vocabulary covers English and the most common terms of several other languages.
"""

import re
from typing import Literal

from .numbers import CURRENCY

type Approximation = Literal["about", "over", "under"]

_MAX_CLAUSE_LENGTH = 200
_MAX_QUALIFIER_LENGTH = 32
# A line that starts in lowercase and is not a key continues a wrapped sentence.
_STATEMENT_END = (
    r"[.!?;](?=\s)|\n(?![a-z][^:\n]{0,30}(?: \w+ |[.\n]|$))|[。\uff01\uff1f\uff0c]|,(?=[*_]*\s)"
    r"|\b(?i:but|and|because|so|while|although|though|however|aber|und|mais|pero)\b"
)
_STATEMENT_BOUNDARY = re.compile(_STATEMENT_END)
# Unlike a statement, a clause excludes its label, as in "No errors: delivered".
_CLAUSE_BOUNDARY = re.compile(rf"{_STATEMENT_END}|:(?=[*_]*\s)|[|()\u2014]|\s[-\u2013]\s")
_INTERRUPTED_NEGATION = re.compile(r"(?:\bnot|n['\u2019]t), [^,.]+, (?:been|be|yet)\b[^,.]*\Z", re.IGNORECASE)
_NEGATION_BEFORE = re.compile(
    r"\b(?:not(?! only| just)|no(?!\.? ?\d|\.)|never|neither|nor|cannot|none|nothing|without|unable|failed to|yet to"
    r"|nicht|kein\w*|nie|pas|jamais|non|nunca|não|niet|geen|inte|ikke|не|нет)\b|\Bn['\u2019]t\b|[未没沒]|不(?!过|仅)|~~\Z",
    re.IGNORECASE,
)
_NEGATION_AFTER = re.compile(
    r"[*_`\"']*(?:(?:[:?=]| \|)[*_ ]*(?:no|false|not yet)\b(?! \w)"
    r"| (?:is|was|are|were)(?: not|n['\u2019]t) (?:the|your|correct|right)\b"
    r"|(?:され|し)?(?:てい)?(?:ません|ない))",
    re.IGNORECASE,
)
_PENDING_PASSIVE = re.compile(
    r"(?:(?:\b(?:will|to|should|would|may|might)|['\u2019]ll)(?: \w+)? be|\bbeing"
    r"|\b(?:once|when|until|if|whether)\b.*(?:\bis|\bare|\bbeen|['\u2019]s)) [*_]*\Z",
    re.IGNORECASE,
)
_APPROXIMATION_BEFORE = re.compile(
    r"(?:(?P<over>\b(?:over|above|more than|at least|über|mehr als|plus de|más de|mais de|oltre|более)|[>≥]|超过)"
    r"|(?P<under>\b(?:under|below|less than|fewer than|nearly|almost|fast|knapp|presque|casi|quase|почти)|[<≤]|近)"
    r"|(?P<about>\b(?:about|around|roughly|approximately|approx\.?|some|close to|circa|ca\.|etwa|rund|ungefähr"
    r"|environ|près de|un[oa]s|aproximadamente|cerca de|alrededor de|ongeveer|około|asi|около|примерно|حوالي|약)"
    rf"|[~≈約约]|およそ))[*_ ]*-?(?:(?-i:[A-Z]{{0,2}}{CURRENCY}) ?)?\Z",
    re.IGNORECASE,
)
_APPROXIMATION_AFTER = re.compile(r"(?P<over>\+(?!\d)|\w?以上|[多余])|(?P<about> or so\b|-ish\b|\w?左右)")
_DECREASE = re.compile(
    r"\b(?:minus|negative|down|f[ae]ll(?:s|en)?|drop(?:s|ped)?|de(?:creas|clin)\w+|reduc\w+|shr[aiu]nk|los(?:s|ses|t)"
    r"|deficit|debt|debit\w*|ow(?:e[sd]?|ing)|overdra\w+|withdr[ae]w\w*|spent|paid|charged?|discount\w*|refund\w*"
    r"|deduct\w+|below|lower|less(?! than)|fewer(?! than)|south|west"
    r"|verlust\w*|rückgang|gesunken|sank|rabatt|moins|perte|baiss\w+|remise|menos|pérdida|cay[óo]|descuento"
    r"|минус|убыт\w+|сниз\w+)\b|[↓▼▲]|下降|下跌|减少|亏损|零下|減少|マイナス|赤字|감소|하락",
    re.IGNORECASE,
)
_HEMISPHERE = re.compile(r" ?°? ?[SW]\b")


def _find_segment_start(boundary: re.Pattern[str], text: str, index: int) -> int:
    window_start = max(index - _MAX_CLAUSE_LENGTH, 0)
    # The search continues past `index`, for the lookaheads in `boundary`.
    ends = (match.end() for match in boundary.finditer(text, window_start, index + _MAX_QUALIFIER_LENGTH))
    return max((end for end in ends if end <= index), default=window_start)


def find_clause_start(text: str, index: int) -> int:
    """Return the offset at which the clause that contains `text[index]` starts."""
    return _find_segment_start(_CLAUSE_BOUNDARY, text, index)


def find_negation(text: str, start: int, end: int) -> tuple[int, int] | None:
    """Return the span of `text[start:end]` together with the negation in its clause, or None if it is not negated."""
    before = _NEGATION_BEFORE.search(text, find_clause_start(text, start), start)
    if before := before or _INTERRUPTED_NEGATION.search(text, max(start - _MAX_CLAUSE_LENGTH, 0), start):
        return before.start(), end
    after = _NEGATION_AFTER.match(text, end)
    return (start, after.end()) if after else None


def is_asserted(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` is stated as a fact: it is not negated, asked about or predicted."""
    if find_negation(text, start, end):
        return False
    if text[start:end].lower().endswith("ed") and _PENDING_PASSIVE.search(text, find_clause_start(text, start), start):
        return False
    boundary = _CLAUSE_BOUNDARY.search(text[end : end + _MAX_CLAUSE_LENGTH] + " ")
    return not (boundary and boundary[0] in "?\uff1f")


def find_approximation(text: str, start: int, end: int) -> Approximation | None:
    """Return how the number at `text[start:end]` is qualified, as in "about 1,300" and "2M+"."""
    match = _APPROXIMATION_BEFORE.search(text, max(start - _MAX_QUALIFIER_LENGTH, 0), start)
    match = match or _APPROXIMATION_AFTER.match(text, end)
    if match is None:
        return None
    if match.lastgroup == "about":
        return "about"
    return "over" if match.lastgroup == "over" else "under"


def has_sign_in_words(text: str, start: int, end: int) -> bool:
    """Return whether the number at `text[start:end]` can be written with either sign, as in "a loss of 1,250"."""
    statement_start = _find_segment_start(_STATEMENT_BOUNDARY, text, start)
    boundary = _CLAUSE_BOUNDARY.search(text, end, end + _MAX_QUALIFIER_LENGTH)
    clause_end = boundary.start() if boundary else end + _MAX_QUALIFIER_LENGTH
    return bool(_HEMISPHERE.match(text, end) or _DECREASE.search(text, statement_start, clause_end))
