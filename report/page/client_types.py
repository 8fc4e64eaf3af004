"""Generate the browser client's TypeScript declarations from `models`.

Run `python -m trace_evals.report.page.client_types` after changing a model.
"""

import json
from pathlib import Path
from types import NoneType
from typing import Any, Literal, NotRequired, TypeAliasType, Union, get_args, get_origin, get_type_hints, is_typeddict

from . import models

DECLARATIONS_PATH = Path(__file__).parent / "client" / "types.d.ts"
_HEADER = "// Generated from report/page/models.py by `make docs`. Do not edit.\n"
_PRIMITIVE_TYPES: dict[object, str] = {str: "string", int: "number", float: "number", bool: "boolean", NoneType: "null"}


def generate_declarations() -> str:
    """Return the contents of `types.d.ts`: one declaration for each class and type alias in `models`."""
    definitions = [
        value
        for value in vars(models).values()
        if isinstance(value, type | TypeAliasType) and value.__module__ == models.__name__
    ]
    return "\n".join([_HEADER, *map(_format_declaration, definitions)])


def _format_declaration(definition: Any) -> str:
    """Format a type alias as an alias, a TypedDict as an interface and a NamedTuple as a labeled tuple."""
    name = definition.__name__
    if isinstance(definition, TypeAliasType):
        return f"export type {name} = {_format_type(definition.__value__)};\n"

    fields = [_format_field(*field) for field in get_type_hints(definition, include_extras=True).items()]
    if is_typeddict(definition):
        lines = [f"export interface {name} {{", *(f"  {field};" for field in fields), "}"]
    else:
        lines = [f"export type {name} = [", *(f"  {field}," for field in fields), "];"]
    return "\n".join([f"/** {definition.__doc__} */", *lines, ""])


def _format_field(name: str, annotation: Any) -> str:
    if get_origin(annotation) is NotRequired:
        return f"{name}?: {_format_type(get_args(annotation)[0])}"
    return f"{name}: {_format_type(annotation)}"


def _format_type(annotation: Any) -> str:
    origin: object = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Literal:
        return " | ".join(map(json.dumps, arguments))
    if origin is Union:
        return " | ".join(map(_format_type, arguments))
    if origin is list:
        return f"Array<{_format_type(arguments[0])}>"
    if origin is tuple:
        return f"[{', '.join(map(_format_type, arguments))}]"
    if origin is dict:
        return f"Record<{', '.join(map(_format_type, arguments))}>"
    if annotation in _PRIMITIVE_TYPES:
        return _PRIMITIVE_TYPES[annotation]
    if getattr(annotation, "__module__", None) == models.__name__:
        return annotation.__name__
    if isinstance(annotation, TypeAliasType):
        return _format_type(annotation.__value__)
    raise TypeError(f"no TypeScript equivalent for {annotation!r}; define the type in {models.__name__}")


if __name__ == "__main__":
    DECLARATIONS_PATH.write_text(generate_declarations(), encoding="utf-8")
