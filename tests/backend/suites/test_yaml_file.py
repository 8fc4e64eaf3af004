"""YAML parsing: scalar types, limits and error positions."""

import pytest
from support.suites import capture_errors

from trace_evals.backend import YamlFile
from trace_evals.backend.suites.yaml_parser import MAX_DEPTH
from trace_evals.backend.system.paths import MAX_FILE_BYTES
from trace_evals.contract import UsageError
from trace_evals.contract.base import resolve_scalars

WIDE_ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
DEEP_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(MAX_DEPTH))


@pytest.fixture
def parse_content(tmp_path):
    """A function that parses text or bytes as the file `f.yaml`, and raises recoverable errors too."""

    def parse_content(content):
        path = tmp_path / "f.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        file = YamlFile.read(path)
        if file.errors:
            raise UsageError(*file.errors)
        return resolve_scalars(file.data)

    return parse_content


@pytest.mark.parametrize("text", ["no", "on", "NO", "y", "12:30", "2025-01-01", "010", "1_000", "1.2.3", "١٢"])
def test_yaml_1_1_special_scalars_remain_strings(parse_content, text):
    assert parse_content(f"{text}: {text}") == {text: text}


def test_numbers_booleans_and_null_are_typed(parse_content):
    content = "[1, -2.5, 1e3, true, False, ~, null, '1', !!str 2, 1234567890123456789]"
    assert parse_content(content) == [1, -2.5, 1000, True, False, None, None, "1", "2", 1234567890123456789]


def test_anchors_and_merge_keys_are_resolved(parse_content):
    data = parse_content("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: &word w}\nc: {x: 3, <<: [*a, *b], again: *word}")
    assert data["c"] == {"x": 3, "y": 1, "z": "w", "again": "w"}


def test_bom_crlf_and_document_markers_are_accepted(parse_content):
    assert parse_content("\ufeff---\r\na: |\r\n  é\r\n  b\r\n---\r\n") == {"a": "é\nb\n"}


def test_file_larger_than_one_read_is_parsed_completely(parse_content):
    assert len(parse_content("- some words\n" * 10_000)) == 10_000


@pytest.mark.parametrize(
    ("content", "position", "expected_error"),
    [
        ("a: x\nb: y\na: z", "3:1", "'a' is repeated"),
        ("a: 1\nchecks:\nb: 2", "2:1", "'checks' is empty"),
        ("value: #tag", "1:1", "starts with #"),
        ("- {id: a, description: One, two}", "1:29", "unquoted comma"),
        ("a:\n\tb: 1", "2:1", "not tabs"),
        ('a: "\\d+"', "1:4", "single quotes"),
        ("a: 'open\nb: 1", "1:4", "close the quote"),
        ("```yaml\na: 1\n```", "1:1", "Markdown fence"),
        ("a:\u00a01\nb: 2", "2:2", "no-break space"),
        ("a: {{name}}", "1:5", "starts with {{"),
        ("a: *b", "1:4", "no earlier anchor"),
        ("a: &a [*a]", "1:8", "no earlier anchor"),
        ("a: !python/object x", "1:4", "YAML tag"),
        ("<<: text", "1:1", "mappings only"),
        ("a: 1\n---\nb: 2", "3:1", "second YAML document"),
        (b"a: 1\nb: caf\xe9\n", "2:1", "UTF-8"),
        pytest.param("- " * 100 + "x", f"1:{2 * MAX_DEPTH + 1}", "nested deeper", id="nested lists"),
        pytest.param("[" * 100_000, "1:", "nested deeper", id="nested brackets"),
        pytest.param(WIDE_ALIASES, "8:", "aliases expand", id="wide aliases"),
        pytest.param(DEEP_ALIASES, f"{MAX_DEPTH}:", "aliases expand", id="deep aliases"),
    ],
)
def test_invalid_yaml_gives_one_error_with_position(parse_content, content, position, expected_error):
    (error,) = capture_errors(lambda: parse_content(content))
    assert error.startswith(f"f.yaml:{position}")
    assert expected_error in error


def test_file_over_the_size_limit_is_rejected(tmp_path):
    path = tmp_path / "f.yaml"
    with path.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(UsageError, match="larger than the limit"):
        YamlFile.read(path)
