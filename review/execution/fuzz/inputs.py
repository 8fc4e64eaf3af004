"""Generates seeded arguments for a function. Both revisions, and every later review, get the same ones."""

import json
import random
import re
from collections.abc import Iterable, Sequence
from typing import Any

from tree_sitter import Node

from ...syntax.nodes import get_node_text
from .parameters import Parameter
from .type_specs import TypeSpec

# The integers are small, because a function may loop up to its argument.
_INTEGERS = (0, 1, -1, 2, 3, 5, 7, 10, -10, 20, 100, 255)
_FLOATS = (0.0, 1.0, -1.0, 0.5, 1.5, 2.5, -0.5, 0.1, 99.99, 0.005, 1000.25)
_STRINGS = (
    *("", "a", " ", "abc", "Hello World", " padded ", "A-b_c"),
    *("0", "-12", "1.5", "a,b,,c", "a/../b", "é漢", "x\ny"),
)
_CONTAINER_SIZES = (0, 1, 1, 2, 2, 3, 3, 5)
_NUMBER_NODE_TYPES = ("integer", "float", "int_literal", "float_literal", "number")
_STRING_NODE_TYPES = ("string_content", "string_fragment", "interpreted_string_literal_content")
_MAX_NUMBER_CONSTANT = 10**9
_MAX_STRING_CONSTANT_LENGTH = 40
_MAX_GENERATED_STRING_LENGTH = 300
_ATTEMPTS_PER_CALL = 8
_OMIT_OPTIONAL_PROBABILITY = 0.3


class _PythonExpression(str):
    """Source code for a value that has no literal."""

    def __repr__(self) -> str:
        return str(self)


class _SetLiteral(list[Any]):
    """A set that is printed in generation order. The order of a real set would differ between reviews."""

    def __repr__(self) -> str:
        return "{" + ", ".join(map(repr, self)) + "}" if self else "set()"


def collect_constants(nodes: Iterable[Node]) -> set[float | str]:
    """Return the number and short string literals in the syntax trees `nodes`."""
    constants: set[float | str] = set()
    pending_nodes = list(nodes)
    while pending_nodes:
        node = pending_nodes.pop()
        pending_nodes += node.named_children
        if node.type in _NUMBER_NODE_TYPES:
            if re.fullmatch(r"[\d_]{1,15}(?:\.\d+)?", text := get_node_text(node)):
                constants.add(float(text.replace("_", "")))
        elif node.type in _STRING_NODE_TYPES and len(text := get_node_text(node)) <= _MAX_STRING_CONSTANT_LENGTH:
            constants.add(text)
    return constants


class InputGenerator:
    """A deterministic generator of argument lists.

    Args:
        seed: The random seed.
        constants: The literals in the function. Behavior tends to change at these values, so they and their neighbors
            are generated often.
    """

    def __init__(self, seed: int, constants: set[float | str]) -> None:
        self._random = random.Random(seed)
        self._number_constants = sorted(
            value for value in constants if isinstance(value, float) and value <= _MAX_NUMBER_CONSTANT
        )
        self._string_constants = sorted(value for value in constants if isinstance(value, str))
        self._numbers_in_call: list[float] = []

    def generate_calls(
        self, signatures: Sequence[Sequence[Parameter]], language: str, max_count: int
    ) -> list[tuple[str, ...]]:
        """Generate distinct calls, sorted by length.

        Args:
            signatures: The parameters of the constructor, if there is one, and of the function.
            language: Python arguments are written as Python source, and all others as JSON.
            max_count: The maximum number of calls. There are fewer if the types have few values.

        Returns:
            For each call, one comma-separated argument list for each signature.
        """
        calls: dict[tuple[str, ...], None] = {}
        for _ in range(max_count * _ATTEMPTS_PER_CALL):
            if len(calls) == max_count:
                break
            calls[tuple(self._generate_arguments(parameters, language) for parameters in signatures)] = None
        return sorted(calls, key=lambda call: len("".join(call)))

    def _generate_arguments(self, parameters: Sequence[Parameter], language: str) -> str:
        arguments: list[str] = []
        self._numbers_in_call = []
        has_omitted_argument = False
        for parameter in parameters:
            # Omitting an argument tests its default value, which may be what changed.
            if parameter.is_optional and (has_omitted_argument or self._random.random() < _OMIT_OPTIONAL_PROBABILITY):
                has_omitted_argument = True
                continue
            value = self._generate_value(parameter.type)
            literal = repr(value) if language == "python" else json.dumps(value, ensure_ascii=False, default=repr)
            arguments.append(f"{parameter.name}={literal}" if parameter.is_keyword else literal)
        return ", ".join(arguments)

    def _generate_number(self, defaults: Sequence[float], neighbor_distance: float) -> float:
        choose = self._random.choice
        sample = self._random.random()
        if sample < 0.15 and self._numbers_in_call:  # Equal arguments are also a boundary case.
            number = choose(self._numbers_in_call)
        elif sample < 0.55 and self._number_constants:
            number = choose(self._number_constants) + choose((0, 0, neighbor_distance, -neighbor_distance))
        elif sample < 0.85:
            number = choose(defaults)
        else:
            number = round(self._random.uniform(-50, 200), 2)
        self._numbers_in_call.append(number)
        return number

    def _generate_string(self) -> str:
        choose = self._random.choice
        sample = self._random.random()
        if sample < 0.3 and self._string_constants:
            return choose(self._string_constants)
        if 0.3 <= sample < 0.4:
            # A number in the function may be a length limit.
            lengths = [int(number) for number in self._number_constants if number <= _MAX_GENERATED_STRING_LENGTH]
            if lengths:
                return "x" * (choose(lengths) + choose((0, 1, -1)))
        if sample < 0.75:
            return choose(_STRINGS)
        return "".join(choose((*_STRINGS, *self._string_constants)) for _ in range(3))

    def _generate_record(self, spec: TypeSpec) -> Any:
        class_name, field_names = spec.value
        values = dict(zip(field_names, map(self._generate_value, spec.items), strict=True))
        if not class_name:
            return values
        arguments = ", ".join(f"{name}={value!r}" for name, value in values.items())
        return _PythonExpression(f"{class_name}({arguments})")

    def _generate_value(self, spec: TypeSpec) -> Any:
        # The size is drawn for every type. Changing the sequence of draws would change the inputs of a recorded seed.
        size = self._random.choice(_CONTAINER_SIZES)
        match spec.kind:
            case "int":
                min_value, max_value = spec.value
                return min(max(int(self._generate_number(_INTEGERS, 1)), min_value), max_value)
            case "float":
                return float(self._generate_number(_FLOATS, 0.5))
            case "str":
                return self._generate_string()
            case "bytes":
                return self._generate_string().encode()
            case "bool":
                return self._random.random() < 0.5
            case "union":
                return self._generate_value(self._random.choice(spec.items))
            case "list":
                return [self._generate_value(spec.items[0]) for _ in range(size)]
            case "variadic_tuple":
                return tuple(self._generate_value(spec.items[0]) for _ in range(size))
            case "set":
                return _SetLiteral(self._generate_value(spec.items[0]) for _ in range(size))
            case "tuple":
                return tuple(map(self._generate_value, spec.items))
            case "dict":
                keys = (self._generate_value(spec.items[0]) for _ in range(size))
                return {key: self._generate_value(spec.items[-1]) for key in keys if isinstance(key, str | int | float)}
            case "record":
                return self._generate_record(spec)
            case "enum_member":
                return _PythonExpression(spec.value)
            case "constant":
                return spec.value
