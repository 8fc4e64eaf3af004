"""Splits a shell script by quoting context, and rewrites the constructs that tree-sitter-bash misparses."""

import re
import shlex
from collections.abc import Iterator
from typing import Literal, NamedTuple

type SegmentKind = Literal[
    "code",
    "comment",
    "extglob",
    "timed",
    "single",
    "ansi",
    "double",
    "backtick",
    "here-start",
    "here-body",
    "here-literal",
    "here-end",
]

STDIN_MARKER = "/dev/here-document/"
"""In a normalized script, an input redirection from this prefix is followed by the text that the command reads."""

_BACKTICKS = r"`(?P<backtick>(?:[^`\\]++|\\.)*+)`"
_QUOTED_TOKEN = re.compile(rf'{_BACKTICKS}|\\.|\$\(\(?|[^"`\\$]++|.', re.DOTALL)
_CODE_TOKEN = re.compile(
    rf"""{_BACKTICKS}|\$'(?P<ansi>(?:[^'\\]++|\\.)*+)'|'(?P<single>[^']*+)'|(?<![^\s;&|(])(?P<comment>\#[^\n]*+)"""
    r"""|<<<[ \t]*|<<(?P<strip>-?)[ \t]*(?P<delimiter>(?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|()<>'"\\])++)"""
    r"""|(?P<extglob>[?*+@!]\([\w-]*[*.|][\w*.|-]*\))|(?P<timed>time[ \t]+(?=\{\s|(?:for|while|if)\s))"""
    r"""|case(?=\s+\S+\s+in\s)|\\.|\$?\(\(?|\|\||<>|[\w./-]++|[ \t]++|.""",
    re.DOTALL,
)
_ASSIGNMENT_END = re.compile(r"(?:^|;)\s*\w+=[\w./-]*[ \t]+$")
_OPEN_LINE_END = re.compile(r"(?:[|&;({]|(?:^|[\s;])(?:do|then|else|in)|^[^(]*\)|^)\s*$")


class Segment(NamedTuple):
    """A token, or a text in one quoting context. The segments of a script concatenate to the script."""

    kind: SegmentKind
    text: str


def iter_segments(script: str, *, is_here_body: bool = False) -> Iterator[Segment]:
    """Split `script`. With `is_here_body`, it is the body of a here-document whose delimiter is not quoted."""
    contexts = ["here-body" if is_here_body else "code"]
    here_documents: list[re.Match[str]] = []
    position = 0
    while position < len(script):
        context = contexts[-1]
        is_quoted = context in ("double", "here-body")
        match = (_QUOTED_TOKEN if is_quoted else _CODE_TOKEN).match(script, position)
        assert match
        token = match[0]
        position = match.end()
        if match.lastgroup in ("backtick", "ansi", "single"):
            start, end = match.span(match.lastgroup)
            yield Segment("code", script[match.start() : start])
            yield Segment(match.lastgroup, script[start:end])
            yield Segment("code", token[-1])
        elif match.lastgroup in ("comment", "extglob", "timed"):
            yield Segment(match.lastgroup, token)
        elif match.lastgroup == "delimiter" and "arithmetic" not in contexts:
            here_documents.append(match)
            yield Segment("here-start", token)
        elif is_quoted and not token.startswith("$(") and (token != '"' or context == "here-body"):
            yield Segment("double" if context == "double" else "here-body", token)
        else:
            _update_contexts(contexts, token)
            yield Segment("code", token)
            while token == "\n" and here_documents:
                body, terminator = _read_here_document(script, position, here_documents.pop(0))
                yield from (body, terminator)
                position += len(body.text) + len(terminator.text)


def _update_contexts(contexts: list[str], token: str) -> None:
    context = contexts[-1]
    if (token, context) in (('"', "double"), (")", "parenthesis"), (")", "arithmetic"), ("esac", "case")):
        contexts.pop()
    elif token in ("((", "$(("):
        contexts += ("parenthesis", "arithmetic")
    elif token in ("(", "$("):
        contexts.append("parenthesis")
    elif token == '"':
        contexts.append("double")
    elif token == "case" and context != "case":
        contexts.append("case")


def _read_here_document(script: str, start: int, redirection: re.Match[str]) -> tuple[Segment, Segment]:
    """Return the body that begins at the offset `start` of `script`, and its terminator line."""
    delimiter = re.sub(r"""['"\\]""", "", redirection["delimiter"])
    indentation = r"\t*" if redirection["strip"] else ""
    terminator = re.compile(rf"^{indentation}{re.escape(delimiter)}(?:\n|\Z|(?=\)))", re.MULTILINE).search(
        script, start
    )
    kind = "here-body" if delimiter == redirection["delimiter"] else "here-literal"
    body = script[start : terminator.start() if terminator else len(script)]
    return Segment(kind, body), Segment("here-end", terminator[0] if terminator else "")


def parse_single_word(text: str) -> str | None:
    """Return `text` without its quotes if it is exactly one shell word, and otherwise None."""
    try:
        words = shlex.split(text)
    except ValueError:
        return None
    if len(words) != 1:
        return None
    # Unlike a shell, shlex keeps the backslash before `$` and a backtick in double quotes.
    escapes = (Segment("double", r"\$"), Segment("double", r"\`"))
    return shlex.split("".join(item.text[1:] if item in escapes else item.text for item in iter_segments(text)))[0]


def _is_literal_symbol(symbol: str, line_parts: list[str], next_text: str) -> bool:
    """Return whether `symbol`, between `line_parts` and `next_text`, is a literal `$` or the `[` program."""
    line = "".join(line_parts[-200:])
    if "[[" in line or "${" in line.rpartition("}")[2]:
        return False
    if symbol == "$":
        return not line.endswith("$") and next_text[:1] in ("", " ", "\n", ";", "/", "|")
    return next_text.isspace() and line[-1:] in ("", " ", "\t", ";", "(", "&", "|")


def normalize_script(script: str, *, is_here_body: bool = False) -> str:
    """Return a script with the same commands as `script`, in syntax that tree-sitter-bash 0.25 parses correctly.

    The grammar rejects or misreads many here-documents, adjacent backticks, a continuation inside a word, extended
    globs, `time` before a block, a lone `$`, `[ a \\< b ]`,
    a line that starts with a backslash, and the line after a pipeline of three commands.
    """
    parts: list[str] = []
    here_start_indexes: list[int] = []
    line_start_index = 0
    pipe_count = 0
    segments = list(iter_segments(script, is_here_body=is_here_body))
    for index, (kind, text) in enumerate(segments):
        next_kind, next_text = segments[index + 1] if index + 1 < len(segments) else ("code", "")
        if next_kind == "here-end":
            body = shlex.quote(text) if kind == "here-literal" else f'"{normalize_script(text, is_here_body=True)}"'
            parts[here_start_indexes.pop(0)] += body
        elif kind == "here-start":
            here_start_indexes.append(len(parts))
            parts.append(f"<{STDIN_MARKER}")
        elif kind == "backtick":
            parts[-1] = f"$( {normalize_script(re.sub(r'\\([`$\\])', r'\1', text))} )"
        elif kind in ("comment", "timed", "here-end") or (index and segments[index - 1].kind == "backtick"):
            continue
        elif kind == "extglob":
            parts.append(f"'{text}'")
        elif kind in ("single", "ansi"):
            parts.append(text)
        elif kind == "here-body":
            parts.append({'"': r"\"", r"\"": r"\\\"", "\\\n": ""}.get(text, text))
        elif kind == "code" and text == "\n":
            line = "".join(parts[line_start_index:])
            is_open = pipe_count < 2 or _OPEN_LINE_END.search(line[-200:])
            parts.append("\n " if is_open else " ;\n ")
            pipe_count = pipe_count if line.rstrip().endswith(("|", "&&")) else 0
            line_start_index = len(parts)
        elif kind == "code" and text in ("$", "[") and _is_literal_symbol(text, parts[line_start_index:], next_text):
            parts.append(f"'{text}'")
        elif (kind, text) == ("code", ">") and _ASSIGNMENT_END.search("".join(parts[line_start_index:][-50:])):
            # The grammar requires a program. Any words after the redirection are parsed as the next command.
            parts.append("; >")
        elif kind == "code" and text.startswith("<<<"):
            parts.append(f"<{STDIN_MARKER}")
        elif text != "\\\n":
            pipe_count += kind == "code" and text == "|"
            parts.append("<" if (kind, text) == ("code", "<>") else text)
    return "".join(parts)
