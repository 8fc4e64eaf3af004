"""Decodes the words in a tree-sitter-bash syntax tree."""

import codecs
import re
from collections.abc import Mapping

lazy from tree_sitter import Node

from .models import Word

SUBSTITUTION_TYPES = ("command_substitution", "process_substitution")
_VARIABLE = re.compile(r"\$(\w+|@)|\$\{(\w+|@)\}")
_PROGRAM_LOOKUP = re.compile(r"\$\(\s*(?:which|command -v)\s+([\w.-]+)\s*\)")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_DOUBLE_QUOTED_ESCAPE = re.compile(r'\\([\\"$`])')
_ANSI_ESCAPE = re.compile(r"""\\(?:[abfnrtv\\'"]|[0-3]?[0-7]{1,2}|x[0-9a-fA-F]{2}|u(?![dD])[0-9a-fA-F]{4})""")


def get_text(node: Node) -> str:
    """Return the source text of `node`."""
    return (node.text or b"").decode(errors="replace")


def decode_word(node: Node, variables: Mapping[str, str]) -> Word:
    """Remove the quotes from the word `node`, and expand the `variables` in it. Other expansions are preserved."""
    value = _decode_value(node, variables)
    return Word(value, value if "$(...)" in value else get_text(node))


def split_word(node: Node, variables: Mapping[str, str]) -> list[Word]:
    """Like `decode_word`, but split an unquoted variable into fields, as the shell does."""
    word = decode_word(node, variables)
    is_split = _VARIABLE.fullmatch(word.source) or word.source == '"$@"'
    if is_split and word.value != word.source:
        return [Word(field, field) for field in word.value.split()]
    return [word]


def _decode_value(node: Node, variables: Mapping[str, str]) -> str:
    text = get_text(node)
    match node.type:
        case "raw_string":
            return text[1:-1]
        case "ansi_c_string":
            return _ANSI_ESCAPE.sub(lambda escape: codecs.decode(escape[0], "unicode_escape"), text[2:-1])
        case "string":
            return _decode_string(node, variables)
        case "concatenation" | "command_name" | "translated_string":
            children = node.named_children if node.type == "translated_string" else node.children
            return "".join(_decode_value(child, variables) for child in children)
        case "simple_expansion" | "expansion":
            prefix, dollar, reference = text.partition("$")
            variable = _VARIABLE.fullmatch(dollar + reference)
            return prefix + variables.get(variable[1] or variable[2], variable[0]) if variable else text
        case "command_substitution" | "process_substitution":
            lookup = _PROGRAM_LOOKUP.fullmatch(text)
            return lookup[1] if lookup else text[: len(text) - len(text.lstrip())] + "$(...)"
        case _:
            return _ESCAPE.sub(r"\1", text)


def _decode_string(node: Node, variables: Mapping[str, str]) -> str:
    """Decode a double-quoted string. Its children omit some whitespace, so the literal parts are read by offset."""
    source = node.text or b""
    parts: list[str] = []
    position = source.index(b'"') + 1
    for child in node.named_children:
        if child.type != "string_content":
            literal = source[position : child.start_byte - node.start_byte].decode(errors="replace")
            parts += (_DOUBLE_QUOTED_ESCAPE.sub(r"\1", literal), _decode_value(child, variables))
            position = child.end_byte - node.start_byte
    return "".join(parts) + _DOUBLE_QUOTED_ESCAPE.sub(r"\1", source[position:-1].decode(errors="replace"))
