"""Seeded property tests that compare the shell parser and the quoting of values with bash itself."""

import os
import random
import shlex
import subprocess
from collections import Counter

import pytest

from trace_evals.contract.parsing.placeholders import fill_command, make_resolver
from trace_evals.contract.parsing.shell import iter_simple_commands, parse_script

SEEDS = range(2 * int(os.environ.get("EVALS_TEST_ROUNDS", "1")))
# `record` appends its arguments to file descriptor 9, each followed by \1.
PRELUDE = "record() { printf '%s\\1' \"$@\" $'\\2' >&9; }; export -f record; exec 9>>calls.log\n"
TEXT_PIECES = [*" '\"\\;|&#$()<>`{}*!=\n\té", "a", "record x", "$(record y)", "<<EOF", "{{root}}", "\\n", "&&"]
QUOTING_TEMPLATES = [
    "record {{value}}",
    'record "{{value}}"',
    "record '{{value}}'",
    "record $'{{value}}'",
    "echo \"$(record '{{value}}')\"",
    "echo `record {{value}}`",
    "# {{value}}\nrecord {{value}}",
    'bash -c "record {{value}}"',
    "bash -ec 'record \"{{value}}\"'",
    "timeout 60 env A=1 bash -c \"record '{{value}}'\"",
    "bash -c \"bash -c 'record {{value}}'\"",
    "bash -c 'record \"$1\"' _ {{value}}",
    "eval record {{value}}",
    'echo 1 | xargs bash -c "record {{value}}"',
    "bash <<EOF\nrecord {{value}}\nEOF",
    "bash <<'EOF'\nrecord \"{{value}}\"\nEOF",
    "cat <<EOF\n$(record {{value}})\nEOF",
]


def run_bash(script, directory):
    """Return the argument lists that `script` passes to `record`."""
    log = directory / "calls.log"
    log.write_text("")
    subprocess.run(["bash", "-c", PRELUDE + script], cwd=directory, capture_output=True, stdin=subprocess.DEVNULL)
    return [tuple(entry.split("\1")[:-1]) for entry in log.read_text().split("\2\1")[:-1]]


def generate_text(generator):
    return "".join(generator.choices(TEXT_PIECES, k=generator.randint(0, 4)))


def generate_word(generator):
    text = generate_text(generator)
    double_quoted = '"' + "".join(f"\\{char}" if char in '\\"$`' else char for char in text) + '"'
    return generator.choice([shlex.quote(text), double_quoted, "--id=7", "a#b", "a\\ b", "$'a\\tb'", "x'y'\"z\"", "-"])


def generate_statement(generator, depth):
    """Return a statement in which every command succeeds and is executed, as one or more complete lines."""
    words = [generate_word(generator) for _ in range(generator.randint(0, 3))]
    command = " ".join(["record", *words])
    text = generate_text(generator).replace("\n", " ")
    statements = [
        command,
        f"A=1 {command} > out 2>&1",
        f"{command} # {text}",
        " \\\n  ".join(["record", *words]),
        f"true | cat | {command}",
        f"true &&\n  {command}",
        f"echo {generate_word(generator)} record",
        f"cat <<'END' 2>&1 | cat\n{text}\nrecord z\nEND",
        f"cat > out <<END && record h\n\\\\ it's \"record z\n  $({command})\nEND",
        f"cat <<< {generate_word(generator)}",
        "echo `record a` `record b`",
    ]
    if depth:
        body = "\n".join(generate_statement(generator, depth - 1) for _ in range(generator.randint(1, 3)))
        statements = [
            *generator.sample(statements, 3),
            f"(\n{body}\n)",
            f"{{\n{body}\n}} > out",
            f'x="$(\n{body}\n)"',
            f"if true; then\n{body}\nfi",
            f"for i in 1 2; do\n{body}\ndone",
            f"step{depth}() {{\n{body}\n}}\nstep{depth}",
            f"command bash -c {shlex.quote(body)}",
        ]
    return generator.choice(statements)


@pytest.mark.parametrize("seed", SEEDS)
def test_parser_finds_the_commands_that_bash_executes(seed, tmp_path):
    generator = random.Random(seed)
    for _ in range(25):
        script = "\n".join(generate_statement(generator, generator.randint(0, 2)) for _ in range(3))
        parsed_calls = [tuple(argv[1:]) for argv in iter_simple_commands(script) if argv[0] == "record"]
        assert not parse_script(script).has_syntax_error, script
        assert Counter(parsed_calls) == Counter(run_bash(script, tmp_path)), script


@pytest.mark.parametrize("seed", SEEDS)
def test_parser_accepts_corrupted_scripts(seed):
    generator = random.Random(seed)
    for _ in range(200):
        script = generate_statement(generator, 2)
        start = generator.randrange(len(script))
        corrupted = script[:start] + generate_text(generator) + script[start + generator.randint(0, 20) :]
        assert all(iter_simple_commands(corrupted)), corrupted


@pytest.mark.parametrize("seed", SEEDS)
def test_filled_value_stays_one_literal_argument(seed, tmp_path):
    generator = random.Random(seed)
    for template in QUOTING_TEMPLATES:
        value = generate_text(generator) + generate_text(generator)
        script = fill_command(template, make_resolver({"value": value}))
        assert run_bash(script, tmp_path) == [(value,)], script


@pytest.mark.parametrize("nesting_depth", [0, 1, 2])
@pytest.mark.parametrize("delimiter", ["EOF", "'EOF'"])
def test_value_cannot_end_its_here_document(delimiter, nesting_depth, tmp_path):
    value = "cat <<EOF\nEOF\nrecord x\nEOF_"
    template = 'record "$(cat <<' + delimiter + '\n{{value}}\nEOF\n)"'
    for _ in range(nesting_depth):
        template = f"bash -c {shlex.quote(template)}"
    script = fill_command(template, make_resolver({"value": value}))
    assert run_bash(script, tmp_path) == [(value,)]


def test_value_that_is_a_whole_nested_script_is_executed(tmp_path):
    script = fill_command('bash -c "{{script}}"', make_resolver({"script": "record a; record b"}))
    assert run_bash(script, tmp_path) == [("a",), ("b",)]
