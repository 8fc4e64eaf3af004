"""Search a raw request body for text, however the client has quoted, numbered or indented it."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from ....contract import is_list, is_object

# A run of characters that neither JSON nor XML escapes.
_LITERAL_RUN = re.compile(r"[^\"\\<>&'\x00-\x1f\x7f\u2028\u2029\ud800-\udfff]+")
_CONTEXT_LENGTH = 30
_CHANGE_LENGTH = 12


def split_fragments(text: str) -> list[bytes]:
    """Return the parts of `text` that appear verbatim in a JSON body that contains it."""
    return [fragment.encode() for run in _LITERAL_RUN.findall(text) if (fragment := run.strip())]


def iter_change_fragments(original: Any, changed: Any) -> Iterator[list[bytes]]:
    """For each difference between two JSON values, yield the fragments that a request contains if it shows it.

    The list is empty for a difference that leaves no text to search for, such as a removed tool.
    """
    if original == changed:
        return
    if is_object(original) and is_object(changed):
        for key in original.keys() | changed.keys():
            if key == "name" and isinstance(changed.get(key), str) and changed[key] != original.get(key):
                # Clients replace the punctuation in a name.
                yield [word.encode() for word in re.findall(r"\w+", changed[key], re.ASCII)]
            else:
                yield from iter_change_fragments(original.get(key), changed.get(key))
    elif is_list(original) and is_list(changed):
        for original_item, changed_item in zip_longest(original, changed):
            yield from iter_change_fragments(original_item, changed_item)
    elif isinstance(changed, str):
        # Clients truncate the end of a text, so the first difference is the one that is most likely to be sent.
        pairs = zip_longest(original if isinstance(original, str) else "", changed)
        index = next((index for index, (old, new) in enumerate(pairs) if old != new), 0)
        yield split_fragments(changed[max(0, index - _CONTEXT_LENGTH) : index + _CHANGE_LENGTH])
    else:
        yield []
