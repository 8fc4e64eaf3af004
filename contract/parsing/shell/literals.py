"""Inserts values into a shell script so that no shell interprets them, including a nested one."""

import re
import shlex
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from .parser import parse_script
from .quoting import SegmentKind, iter_segments
from .wrappers import SCRIPT_RUNNER

type _Escape = Callable[[str], str]

# A marker is an ordinary word, so it passes unchanged through every level of quoting.
_MARKER = re.compile(r"@evals-value-(\d+)@")
_HERE_START = re.compile(r"""(?<!<)<<-?[ \t]*[\\'"]*(\w[\w.-]*)""")


def _escape_characters(characters: str, text: str) -> str:
    return re.sub(f"[{re.escape(characters)}]", r"\\\g<0>", text)


def _escape_in_single_quotes(text: str) -> str:
    return text.replace("'", "'\\''")


def _escape_in_comment(text: str) -> str:
    return text.replace("\n", " ")


_ESCAPES: dict[SegmentKind, _Escape] = {
    "code": shlex.quote,
    "comment": _escape_in_comment,
    "single": _escape_in_single_quotes,
    "ansi": partial(_escape_characters, "\\'"),
    "double": partial(_escape_characters, '\\"$`'),
    "backtick": partial(_escape_characters, "\\`"),
    "here-body": partial(_escape_characters, "\\$`"),
}


def _find_quoting(script: str, *, is_here_body: bool = False) -> dict[int, list[SegmentKind]]:
    """Return the quoting contexts around each marker in `script`, innermost first."""
    kinds_by_marker: dict[int, list[SegmentKind]] = {}
    markers = list(_MARKER.finditer(script))
    end = 0
    for kind, text in iter_segments(script, is_here_body=is_here_body):
        end += len(text)
        is_nested = kind == "backtick" or (kind == "here-body" and not is_here_body)
        nested = _find_quoting(text, is_here_body=kind == "here-body") if is_nested else {}
        while markers and markers[0].start() < end:
            index = int(markers.pop(0)[1])
            kinds_by_marker[index] = nested.get(index, [kind])
            if kind == "backtick":
                kinds_by_marker[index].append(kind)
    return kinds_by_marker


@lru_cache(maxsize=1024)
def _find_nested_quoting(script: str) -> dict[int, list[SegmentKind]]:
    """Like `_find_quoting`, including the contexts in the scripts that `script` passes to other shells."""
    kinds_by_marker = _find_quoting(script)
    inner_kinds: dict[int, list[SegmentKind]] = {}
    # Most commands start no other shell, and loading the grammar would slow them down.
    for nested_script in parse_script(script).nested_scripts if SCRIPT_RUNNER.search(script) else ():
        # A value that is a whole script is meant to be executed.
        if not _MARKER.fullmatch(nested_script.removeprefix("set -e\n").strip()):
            inner_kinds |= _find_nested_quoting(nested_script)
    return {index: [*inner_kinds.get(index, ()), *kinds] for index, kinds in kinds_by_marker.items()}


def _rename_delimiters(script: str, values: Sequence[str]) -> str:
    """Rename each here-document delimiter in `script` that a line of `values` matches, at any nesting level."""
    lines = {line.lstrip("\t") for value in values for line in value.split("\n")}
    for delimiter in sorted(lines.intersection(_HERE_START.findall(script))):
        new_delimiter = delimiter
        while new_delimiter in lines or new_delimiter in script:
            new_delimiter += "_"
        name = re.escape(delimiter)
        # In a nested script, a closing quote can follow the terminator.
        pattern = rf"""(<<-?[ \t]*[\\'"]*){name}(?![\w.-])|^(\t*){name}(?=$|[\\'")])"""
        script = re.sub(pattern, rf"\g<1>\g<2>{new_delimiter}", script, flags=re.MULTILINE)
    return script


def insert_literals(parts: Sequence[str], values: Sequence[str]) -> str:
    """Return the script that has one of `values`, escaped for its position, between each two of `parts`."""
    template = "".join(f"{part}@evals-value-{index}@" for index, part in enumerate(parts[:-1])) + parts[-1]
    if not values:
        return template
    kinds_by_marker = _find_nested_quoting(template)

    def escape_value(marker: re.Match[str]) -> str:
        value = values[int(marker[1])]
        for kind in kinds_by_marker[int(marker[1])]:
            value = _ESCAPES.get(kind, str)(value)
        return value

    return _MARKER.sub(escape_value, _rename_delimiters(template, values) if "<<" in template else template)
