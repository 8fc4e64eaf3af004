"""The intent of a change, and the acceptance criteria in its list items."""

import re
from pathlib import Path

from ...contract import UsageError
from ...contract.base import Record
from .documents import read_utf8_file

MAX_INTENT_BYTES = 64 * 1024
_LIST_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,9}[.)])\s+(?:\[[ xX]\](?:\s+|$))?(.*)")
_CODE_FENCE = re.compile(r"\s*(```|~~~)")
_BLANK_OR_THEMATIC_BREAK = re.compile(r"[-*_\s]*")


class Criterion(Record):
    """An acceptance criterion, with an ID such as `AC-1`."""

    id: str
    text: str


def read_intent(text: str | None, file: str | Path | None) -> str:
    """Return the intent with normalized line endings, or "" if there is none.

    Args:
        text: The value of `--intent`.
        file: The value of `--intent-file`.

    Raises:
        UsageError: Both are set, or the intent is not UTF-8 text of at most `MAX_INTENT_BYTES`.
    """
    if text is not None and file is not None:
        raise UsageError("pass --intent or --intent-file, not both")
    if file is not None:
        text = read_utf8_file(file, MAX_INTENT_BYTES)
    try:
        data = (text or "").encode()
    except UnicodeEncodeError:
        raise UsageError("--intent is not UTF-8 text") from None
    if len(data) > MAX_INTENT_BYTES:
        raise UsageError(f"--intent is larger than {MAX_INTENT_BYTES // 1024} KiB")
    if b"\0" in data:
        raise UsageError("the intent contains NUL characters; save it as UTF-8 text")
    return "\n".join(data.decode().splitlines()).strip()


def parse_criteria(intent: str) -> list[Criterion]:
    """Return one criterion for each Markdown list item in `intent`, including its indented continuation lines.

    List items inside code blocks are ignored.
    """
    items: list[list[str]] = []
    open_fence: str | None = None
    is_in_item = False
    for line in intent.splitlines():
        if fence := _CODE_FENCE.match(line):
            if open_fence is None:
                open_fence = fence[1]
            elif open_fence == fence[1]:
                open_fence = None
            is_in_item = False
        elif open_fence or _BLANK_OR_THEMATIC_BREAK.fullmatch(line):
            is_in_item = False
        elif item := _LIST_ITEM.fullmatch(line):
            items.append([item[1]])
            is_in_item = True
        elif is_in_item and line[0].isspace():
            items[-1].append(line)
        else:
            is_in_item = False
    texts = [" ".join(" ".join(lines).split()) for lines in items]
    return [Criterion(id=f"AC-{number}", text=text) for number, text in enumerate(filter(None, texts), 1)]
