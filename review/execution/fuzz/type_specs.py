"""Parses type annotations into specifications from which values can be generated."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from ....contract import EvalsError

type TypeKind = Literal[
    "int",
    "float",
    "str",
    "bytes",
    "bool",
    "constant",
    "enum_member",
    "union",
    "list",
    "set",
    "dict",
    "tuple",
    "variadic_tuple",
    "record",
]
type DeclaredTypes = Mapping[str, str]
"""The definition of each type that a file declares, by name."""


class TypeSpec(NamedTuple):
    """The set of values that a type allows."""

    kind: TypeKind
    items: tuple[TypeSpec, ...] = ()
    """The element types of a container, or the members of a union. A repeated member is generated more often."""
    value: Any = None
    """Depends on `kind`: a constant's value, an enum member's name, an integer's `(min, max)`, or a record's
    `(class_name, field_names)`."""


class UnfuzzableError(EvalsError):
    """No input can be generated for a function. The message has the reason."""


INT = TypeSpec("int", value=(-(2**53), 2**53))
FLOAT = TypeSpec("float")
STR = TypeSpec("str")
BOOL = TypeSpec("bool")
NONE = TypeSpec("constant")
INT_LIST = TypeSpec("list", (INT,))
STR_LIST = TypeSpec("list", (STR,))
STR_TO_INT_DICT = TypeSpec("dict", (STR, INT))
ANY = TypeSpec("union", (INT, INT, FLOAT, STR, INT_LIST, STR_LIST, STR_TO_INT_DICT))

_MAX_DEPTH = 6
_PRIMITIVE_TYPES = {
    "int": INT,
    "float": FLOAT,
    "float32": FLOAT,
    "float64": FLOAT,
    "number": TypeSpec("union", (INT, INT, FLOAT)),
    "str": STR,
    "string": STR,
    "bool": BOOL,
    "boolean": BOOL,
    "bytes": TypeSpec("bytes"),
    "None": NONE,
    "null": NONE,
    **dict.fromkeys(("Any", "any", "object", "unknown", "interface{}"), ANY),
    **{f"int{bits}": TypeSpec("int", value=(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": TypeSpec("int", value=(0, 2**bits - 1)) for bits in (8, 16, 32, 64)},
    "uint": TypeSpec("int", value=(0, 2**32)),
    "byte": TypeSpec("int", value=(0, 255)),
    "rune": TypeSpec("int", value=(0, 0xD7FF)),
}
_GENERIC_KINDS: dict[str, TypeKind] = {
    **dict.fromkeys(("list", "List", "Sequence", "Iterable", "Collection", "Array", "ReadonlyArray"), "list"),
    **dict.fromkeys(("dict", "Dict", "Mapping", "MutableMapping", "Record"), "dict"),
    "set": "set",
    "tuple": "tuple",
    "Tuple": "tuple",
    "Union": "union",
    "Literal": "union",
}


def _split_top_level(text: str, separators: str) -> list[str]:
    """Split `text` at the `separators` that are outside brackets and string literals."""
    pieces = [""]
    depth = 0
    for token in re.findall(r""""[^"]*"|'[^']*'|.""", text):
        if token in "[<({":
            depth += 1
        elif token in "]>)}":
            depth -= 1
        if not depth and token in separators:
            pieces.append("")
        else:
            pieces[-1] += token
    return [piece.strip() for piece in pieces if piece.strip()]


def _parse_literal(text: str) -> TypeSpec | None:
    if re.fullmatch(r"""(["'])[^"'\\]*\1""", text):
        return TypeSpec("constant", value=text[1:-1])
    if re.fullmatch(r"-?\d{1,15}", text):
        return TypeSpec("constant", value=int(text))
    return None


def _make_nullable(spec: TypeSpec) -> TypeSpec:
    return TypeSpec("union", (spec, spec, spec, NONE))


def parse_type(text: str, declared_types: DeclaredTypes, depth: int = 0) -> TypeSpec:
    """Parse a Python, Go or TypeScript type. Their notations are similar enough to share one parser.

    Args:
        text: The source text of the type.
        declared_types: The named types that `text` may refer to.
        depth: The nesting depth of `text`, which bounds the recursion.

    Raises:
        UnfuzzableError: The type is unsupported or recursive.
    """

    def parse_nested(nested_text: str) -> TypeSpec:
        return parse_type(nested_text, declared_types, depth + 1)

    if depth > _MAX_DEPTH:
        raise UnfuzzableError("a parameter's type is recursive, or nested too deeply")
    text = text.strip().removeprefix("readonly ").removeprefix("typing.")
    members = _split_top_level(text, "|")
    if len(members) > 1:
        return TypeSpec("union", tuple(parse_nested(member) for member in members if member != "undefined"))
    if spec := _PRIMITIVE_TYPES.get(text) or _parse_literal(text):
        return spec
    if text in declared_types:
        return parse_nested(declared_types[text])
    if "." in text and text in declared_types.get(text.partition(".")[0], "").split("|"):
        return TypeSpec("enum_member", value=text)
    if array := re.fullmatch(r"(?:\[\]|\.\.\.)(.+)|\((.+)\)\[\]|(.+)\[\]", text):
        return TypeSpec("list", (parse_nested(array[1] or array[2] or array[3]),))
    if go_map := re.fullmatch(r"map\[(\w+)\](.+)", text):
        return TypeSpec("dict", (parse_nested(go_map[1]), parse_nested(go_map[2])))
    if text.startswith("*"):
        return _make_nullable(parse_nested(text[1:]))
    if record := re.fullmatch(r"(\w*)\{(.*)\}", text):
        fields = [field.partition(":") for field in _split_top_level(record[2], ",;")]
        field_names = [name.rstrip("? ") for name, _, _ in fields]
        if all(name.isidentifier() for name in field_names):
            field_types = tuple(parse_nested(field_type) for _, _, field_type in fields)
            return TypeSpec("record", field_types, (record[1], field_names))
    if generic := re.fullmatch(r"(\w+)(?:[\[<](.+)[\]>])?", text):
        arguments = _split_top_level(generic[2] or "", ",")
        kind = _GENERIC_KINDS.get(generic[1])
        if generic[1] == "Optional" and arguments:
            return _make_nullable(parse_nested(arguments[0]))
        if kind == "tuple" and arguments[1:] in ([], ["..."]):
            return TypeSpec("variadic_tuple", (parse_nested(arguments[0]) if arguments else INT,))
        if kind and arguments:
            return TypeSpec(kind, tuple(map(parse_nested, arguments)))
        if kind == "dict":
            return STR_TO_INT_DICT
        if kind in ("list", "set"):
            return TypeSpec(kind, (INT,))
    raise UnfuzzableError(f"no value can be generated for the type {text or 'of a parameter'}")
