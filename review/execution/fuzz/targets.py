"""Determines whether a changed function can be called on both revisions, and with which parameters."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from ...syntax.nodes import get_node_text
from ...syntax.outline import Function
from ...syntax.parser import ParsedSource
from ...vcs.diff import ChangedFile
from ..test_runners import get_ecosystem
from .declarations import find_declared_types
from .inputs import collect_constants
from .parameters import Parameter, get_field_parameters, parse_parameters
from .type_specs import UnfuzzableError

_ASSIGNMENT = re.compile(r"(?:export )?(?:const |var |let )?(\w+)[^=(\n]*=")


class ModifiedFunction(NamedTuple):
    """Both versions of a function that the change modifies."""

    file: ChangedFile
    old_source: ParsedSource
    old: Function
    new_source: ParsedSource
    new: Function


@dataclass(frozen=True, slots=True)
class FuzzTarget:
    """A function that accepts the same arguments on both revisions."""

    file: ChangedFile
    function: Function
    language: str
    signatures: list[list[Parameter]]
    """The function's parameters on the base. For a Python instance method, the constructor's come first."""
    constants: set[float | str]

    @property
    def has_inferred_types(self) -> bool:
        """Whether any parameter has no precise type annotation."""
        return any(parameter.is_inferred for signature in self.signatures for parameter in signature)

    def format_call(self, argument_lists: tuple[str, ...]) -> str:
        """Format a call as source text. `argument_lists` has one entry for each of `signatures`."""
        function = self.function
        if len(self.signatures) > 1:
            return f"{function.owner}({argument_lists[0]}).{function.name}({argument_lists[-1]})"
        return f"{function.symbol}({argument_lists[0]})"


def _parse_signatures(source: ParsedSource, function: Function) -> list[list[Parameter]]:
    declared_types = find_declared_types(source.root)
    parameters = parse_parameters(source.get_function_node(function), source.language, declared_types)
    if not function.owner or source.language == "go":
        return [parameters]
    decorators = get_node_text(source.get_function_node(function, outer=True)).partition("def ")[0]
    if source.language != "python" or "." in function.owner or re.search(r"property|\.setter", decorators):
        raise UnfuzzableError("properties, and methods of JavaScript classes or nested classes, are not supported")
    if "@staticmethod" in decorators:
        return [parameters]
    if "@classmethod" in decorators:
        return [parameters[1:]]
    constructor_symbol = f"{function.owner}.__init__"
    constructor = next((other for other in source.outline.functions if other.symbol == constructor_symbol), None)
    if constructor is None:
        return [get_field_parameters(function.owner, declared_types), parameters[1:]]
    constructor_parameters = parse_parameters(source.get_function_node(constructor), "python", declared_types)
    return [constructor_parameters[1:], parameters[1:]]


def _is_backward_compatible(old_parameters: list[Parameter], new_parameters: list[Parameter]) -> bool:
    """Return whether every valid call with `old_parameters` is also valid with `new_parameters`."""
    if len(new_parameters) < len(old_parameters):
        return False
    are_types_unchanged = all(
        old.type == new.type or old.is_inferred or new.is_inferred
        for old, new in zip(old_parameters, new_parameters, strict=False)
    )
    added_parameters = new_parameters[len(old_parameters) :]
    return are_types_unchanged and all(parameter.is_optional for parameter in added_parameters)


def _find_constants(function: ModifiedFunction) -> set[float | str]:
    """Return the literals in both versions of `function`, and in the module-level constants that they refer to."""
    nodes = [function.old_source.get_function_node(function.old), function.new_source.get_function_node(function.new)]
    identifiers = set(re.findall(r"\b[A-Za-z_]\w*", " ".join(map(get_node_text, nodes))))
    for source in (function.old_source, function.new_source):
        for statement in source.root.named_children:
            assignment = _ASSIGNMENT.match(get_node_text(statement))
            if assignment and assignment[1] in identifiers:
                nodes.append(statement)
    return collect_constants(nodes)


def build_fuzz_target(function: ModifiedFunction) -> FuzzTarget:
    """Build the fuzz target for `function`.

    Raises:
        UnfuzzableError: The function cannot be called with the same generated arguments on both revisions.
    """
    language = function.new_source.language
    if get_ecosystem(function.file.path) is None or function.old_source.language != language:
        raise UnfuzzableError("only Python, Go, JavaScript and TypeScript functions are supported")
    if language == "go" and function.new.name in ("main", "init"):
        raise UnfuzzableError("it is an entry point of the program")
    old_signatures = _parse_signatures(function.old_source, function.old)
    new_signatures = _parse_signatures(function.new_source, function.new)
    has_same_structure = len(old_signatures) == len(new_signatures)
    if not has_same_structure or not all(map(_is_backward_compatible, old_signatures, new_signatures, strict=True)):
        raise UnfuzzableError("its parameters changed")
    return FuzzTarget(function.file, function.new, language, old_signatures, _find_constants(function))
