"""The generation of fuzzer inputs from parameter types."""

import ast

import pytest

from trace_evals.review.execution.fuzz.declarations import find_declared_types
from trace_evals.review.execution.fuzz.inputs import InputGenerator
from trace_evals.review.execution.fuzz.parameters import parse_parameters
from trace_evals.review.execution.fuzz.type_specs import UnfuzzableError
from trace_evals.review.syntax.parser import parse_source

PYTHON_FUNCTION = (
    "def f(a: Optional[bytes], b: 'dict[str, list[int]]', c: Literal['x, y', 2], d: tuple[int, bool]): pass"
)


def generate_inputs(path, source_text, seed=1):
    """Return the generated argument lists for the first function in `source_text`."""
    source = parse_source(path, source_text)
    function_node = source.get_function_node(source.outline.functions[0])
    parameters = parse_parameters(function_node, source.language, find_declared_types(source.root))
    calls = InputGenerator(seed, set()).generate_calls([parameters], source.language, 40)
    return [argument_list for (argument_list,) in calls]


def test_inputs_are_determined_by_seed():
    inputs = generate_inputs("a.py", PYTHON_FUNCTION)
    assert inputs == generate_inputs("a.py", PYTHON_FUNCTION)
    assert inputs != generate_inputs("a.py", PYTHON_FUNCTION, seed=2)


def test_python_inputs_match_annotations():
    calls = map(ast.literal_eval, generate_inputs("a.py", PYTHON_FUNCTION))
    optional_values, dictionaries, literals, pairs = zip(*calls, strict=True)
    assert set(map(type, optional_values)) == {bytes, type(None)}
    assert {type(item) for dictionary in dictionaries for items in dictionary.values() for item in items} == {int}
    assert set(literals) == {"x, y", 2}
    assert {type(second) for _, second in pairs} == {bool}


def test_go_integers_stay_within_range_of_their_type():
    assert all(0 <= int(value) <= 255 for value in generate_inputs("a.go", "package a\nfunc f(a uint8) {}"))


@pytest.mark.parametrize(
    ("source_text", "expected_inputs"),
    [
        ("function f(a?: { on: boolean }) {}", {"", '{"on": true}', '{"on": false}'}),
        (
            "type On = 1 | 2\nexport interface A {\n  on: On\n  readonly n: null\n}\nfunction f(a: A) {}",
            {'{"on": 1, "n": null}', '{"on": 2, "n": null}'},
        ),
    ],
)
def test_typescript_inputs_cover_object_types(source_text, expected_inputs):
    assert set(generate_inputs("a.ts", source_text)) == expected_inputs


@pytest.mark.parametrize(
    ("path", "source_text", "expected_message"),
    [
        ("a.go", "package a\ntype N struct{ Next *N }\nfunc f(n N) {}", "recursive"),
        ("a.py", "def f(a: list[Basket]): pass", "the type Basket"),
    ],
)
def test_recursive_or_undeclared_type_is_unfuzzable(path, source_text, expected_message):
    with pytest.raises(UnfuzzableError, match=expected_message):
        generate_inputs(path, source_text)
