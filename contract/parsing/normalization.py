"""Removal of the differences between texts that a reader ignores: encoding, typography, whitespace and styling."""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property, lru_cache

from .numbers import WrittenNumber, find_numbers

ANSI_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\([A-Z])")
_REPLACEMENTS = (
    dict.fromkeys("\u2018\u2019\u201a\u201b\u2032\u02bc\u2039\u203a", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u2033\u00ab\u00bb", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
    | dict.fromkeys("\ufe0e\ufe0f\u0640", "")
    # The optional vowel marks of Hebrew and Arabic.
    | dict.fromkeys(map(chr, [*range(0x05B0, 0x05BE), *range(0x064B, 0x0653)]), "")
    | dict(zip("₀₁₂₃₄₅₆₇₈₉", "0123456789", strict=True))
    | {"℃": "°C", "℉": "°F"}
)
_IRREGULAR_TEXT = re.compile(
    r"(?P<padding>[ \u00a0\u202f](?=%|[:;!?](?:\s|$)))|(?P<whitespace>\s{2,}|[^\S ])|[A-Za-z]?[^\s\x00-\x7f]+"
)
_NON_BREAKING_SPACES = ("\u00a0", "\u2009", "\u202f")
_MARKUP = re.compile(
    r"(?<!`)(?P<ticks>`{1,3})(?!`)[^`\n]+(?P=ticks)(?!`)|(?P<escape>\\)[*_`$#.|\[\]()~>!+-]|(?P<run>\*+|_+)"
    r"|(?P<deleted>~~[^\s~][^~\n]{0,200}~~|(?<=\n)(?:> )+)"
    r"|(?P<entity>&(?:amp|lt|gt|quot|nbsp|#\d{2,5});)|(?<=\d)(?P<latex>\{,\}|\\,)(?=\d)|\n\s*\n"
)
_LINK = re.compile(r"\[([^\[\]\n]+)\]\([^\s()]+\)")

type _Edit = tuple[int, int, str]
"""The start and end offsets of a part of a text, and its replacement."""


@lru_cache(maxsize=8192)
def _normalize_character(character: str) -> str:
    if character in _REPLACEMENTS:
        return _REPLACEMENTS[character]
    category = unicodedata.category(character)
    if category == "Cf":
        return ""
    if category == "Nd":
        return str(int(character))
    # NFKC would join these to the adjacent word or number: 10² would be 102, and Acme™ would be AcmeTM.
    return character if category in ("No", "So") else unicodedata.normalize("NFKC", character)


def _iter_character_edits(text: str, *, ignore_case: bool) -> Iterator[_Edit]:
    for match in _IRREGULAR_TEXT.finditer(text):
        if match["padding"]:
            replacement = ""
        elif match["whitespace"]:
            # Only a single space can group digits, so all other whitespace stays distinct from it.
            replacement = " " if match[0] in _NON_BREAKING_SPACES else "\n"
        else:
            replacement = "".join(map(_normalize_character, match[0]))
            if match[0].endswith("\uff0c") and len(match[0]) == 1:
                replacement += " "  # A full-width comma between ASCII digits separates two numbers.
            if ignore_case:
                replacement = replacement.casefold().replace("i\u0307", "i")
            replacement = unicodedata.normalize("NFC", replacement)
        if replacement != match[0]:
            yield *match.span(), replacement


def _is_ascii_word_character(character: str) -> bool:
    return character.isascii() and character.isalnum()


def _iter_markup_edits(text: str) -> Iterator[_Edit]:
    """Yield the edits that remove the paired Markdown delimiters and decode the escapes in `text`, in any order."""
    openers: dict[str, int] = {}
    for match in _MARKUP.finditer(text):
        start, end = match.span()
        if ticks := match["ticks"]:
            yield start, start + len(ticks), ""
            yield end - len(ticks), end, ""
        elif match["escape"]:
            yield start, start + 1, ""
        elif match["deleted"]:
            yield start, end, ""  # Struck-through text, or the marker that continues a block quote.
        elif match["entity"]:
            yield start, end, html.unescape(match[0])
        elif match["latex"]:
            yield start, end, "," if match[0] == "{,}" else " "
        elif run := match["run"]:
            before = text[start - 1 : start] or " "
            after = text[end : end + 1] or " "
            is_inside_word = _is_ascii_word_character(before) and _is_ascii_word_character(after)
            if is_inside_word and (run != "**" or (before + after).isdecimal()):
                continue  # An identifier such as order_id, or an expression such as 2*3.
            if run in openers and not before.isspace():
                opener_start = openers.pop(run)
                yield opener_start, opener_start + len(run), ""
                yield start, end, ""
            elif not after.isspace() and not (run[0] == "_" and before.isalnum()):
                openers[run] = start
        else:
            openers.clear()


def _iter_link_edits(text: str) -> Iterator[_Edit]:
    """Yield the edits that replace each Markdown link in `text` with its label."""
    for link in _LINK.finditer(text):
        yield link.start(), link.start(1), ""
        yield link.end(1), link.end(), ""


class NormalizedText:
    """The normal form of a text, with a mapping from its offsets to those of the original.

    Attributes:
        original: The text before normalization.
        text: The normal form, in which ASCII letters keep their case and a line break differs from a space.
            An em dash is kept, because it is never a minus sign.
        key: The form to compare. It has the same offsets as `text`.
    """

    def __init__(
        self, original: str, *, ignore_case: bool, remove_markup: bool = True, remove_links: bool = False
    ) -> None:
        self.original = original
        self.text = original
        # For each pass, the (new start, new end, old start, old end) of each replacement.
        self._passes: list[list[tuple[int, int, int, int]]] = []
        self._apply_edits([(*match.span(), "") for match in ANSI_ESCAPE.finditer(original)])
        if remove_links:
            self._apply_edits(list(_iter_link_edits(self.text)))
        if remove_markup:
            self._apply_edits(sorted(_iter_markup_edits(self.text)))
        self._apply_edits(list(_iter_character_edits(self.text, ignore_case=ignore_case)))
        self.key = (self.text.lower() if ignore_case else self.text).replace("\n", " ").replace("\u2014", "-")

    @cached_property
    def numbers(self) -> list[WrittenNumber]:
        """The numbers in `text`."""
        return find_numbers(self.text)

    def to_original_span(self, start: int, end: int) -> tuple[int, int]:
        """Return the offsets in `original` of the non-empty range `text[start:end]`."""
        for replacements in reversed(self._passes):
            start = _map_character(replacements, start)[0]
            end = _map_character(replacements, end - 1)[1]
        return start, end

    def _apply_edits(self, edits: list[_Edit]) -> None:
        if not edits:
            return
        pieces: list[str] = []
        replacements: list[tuple[int, int, int, int]] = []
        old_position = new_position = 0
        for start, end, replacement in edits:
            pieces += (self.text[old_position:start], replacement)
            new_start = new_position + start - old_position
            old_position, new_position = end, new_start + len(replacement)
            replacements.append((new_start, new_position, start, end))
        self.text = "".join([*pieces, self.text[old_position:]])
        self._passes.append(replacements)


def _map_character(replacements: list[tuple[int, int, int, int]], index: int) -> tuple[int, int]:
    """Return the span that produced the character at `index`, before `replacements` were applied."""
    position = bisect_right(replacements, index, key=lambda replacement: replacement[0])
    if position:
        new_start, new_end, old_start, old_end = replacements[position - 1]
        if index < new_end and new_end - new_start != old_end - old_start:
            return old_start, old_end
        index += old_end - new_end
    return index, index + 1
